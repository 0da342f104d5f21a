//! A function beyond its production profiles: the changes that it caused, and the benchmarks that run it.

use maud::{Markup, html};
use perftrail_service::Exercise;
use perftrail_service::explain::FunctionInBenchmarks;
use perftrail_service::history::Change;
use perftrail_service::readable::{commit_range, headline};

use crate::dashboard::context::PageContext;
use crate::dashboard::parts::text;
use crate::links::Params;

const MAX_ROWS: usize = 20;

/// There is no section if neither a change nor a benchmark has the function.
pub fn section(context: &PageContext, function: &FunctionInBenchmarks) -> Option<Markup> {
    let FunctionInBenchmarks { changes, exercises } = function;
    if changes.is_empty() && exercises.is_empty() {
        return None;
    }
    Some(html! {
        div.columns #benchmarks {
            section {
                h2 { "Changes that it caused" }
                @if changes.is_empty() {
                    p.faint { "None." }
                } @else {
                    div.scroll { table { tbody {
                        @for change in changes.iter().take(MAX_ROWS) { (change_row(context, change)) }
                    } } }
                }
            }
            section {
                h2 { "Benchmarks that run it, and its share of each" }
                @if exercises.is_empty() {
                    p.faint { "None that has been profiled." }
                } @else {
                    div.scroll { table { tbody {
                        @for exercise in exercises.iter().take(MAX_ROWS) { (benchmark_row(context, exercise)) }
                    } } }
                }
            }
        }
    })
}

fn change_row(context: &PageContext, change: &Change) -> Markup {
    let link = context.link("change", Params::of("id", change.id));
    html! {
        tr {
            td.name {
                a href=[link] { (text::name(&headline(change))) }
                " " span.faint { (text::name(&commit_range(change))) }
            }
            td.whole.faint { (change.state.as_str()) }
        }
    }
}

/// The row links to the benchmark's results in the run that profiled it.
fn benchmark_row(context: &PageContext, exercise: &Exercise) -> Markup {
    let search = format!("{} {}", exercise.pkg, exercise.benchmark);
    let link = context.link("compare", Params::of("run", exercise.run_id).with("q", search.trim()));
    // A profile without a benchmark's name covers its whole package.
    let name = if exercise.benchmark.is_empty() { "All" } else { &exercise.benchmark };
    html! {
        tr {
            td.name { a href=[link] { (text::name(name)) } " " span.faint { (text::name(&exercise.pkg)) } }
            td.figure { (text::share(exercise.share)) }
        }
    }
}
