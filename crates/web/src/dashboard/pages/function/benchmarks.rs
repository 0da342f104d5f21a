//! A function beyond its production profiles: the changes that it caused, and the benchmarks that run it.

use maud::{Markup, html};
use perftrail_model::readable::{commit_range, headline};
use perftrail_model::{Change, Coverage};
use perftrail_service::FunctionInBenchmarks;

use crate::dashboard::context::PageContext;
use crate::dashboard::parts::text;
use crate::links::Params;

const MAX_ROWS: usize = 20;

/// There is no section if neither a change nor a benchmark has the function.
pub fn section(context: &PageContext, function: &FunctionInBenchmarks) -> Option<Markup> {
    let FunctionInBenchmarks { changes, coverage } = function;
    if changes.is_empty() && coverage.is_empty() {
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
                @if coverage.is_empty() {
                    p.faint { "None that has been profiled." }
                } @else {
                    div.scroll { table { tbody {
                        @for benchmark in coverage.iter().take(MAX_ROWS) { (benchmark_row(context, benchmark)) }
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
            td.whole.faint { (change.state()) }
        }
    }
}

/// The row links to the benchmark's results in the run that profiled it.
fn benchmark_row(context: &PageContext, coverage: &Coverage) -> Markup {
    let search = format!("{} {}", coverage.pkg, coverage.benchmark);
    let link = context.link("compare", Params::of("run", coverage.run_id).with("q", search.trim()));
    // A profile without a benchmark's name covers its whole package.
    let name = if coverage.benchmark.is_empty() { "All" } else { &coverage.benchmark };
    html! {
        tr {
            td.name { a href=[link] { (text::name(name)) } " " span.faint { (text::name(&coverage.pkg)) } }
            td.figure { (text::share(coverage.share)) }
        }
    }
}
