//! A function beyond its production profiles: the changes that it caused, and the benchmarks that run it.

use std::collections::hash_map::{Entry, HashMap};

use maud::{Markup, html};
use perftrail_model::readable::{commit_range, headline};
use perftrail_model::{Attachment, Change, Coverage, Side};
use perftrail_service::FunctionInBenchmarks;

use crate::dashboard::context::PageContext;
use crate::dashboard::parts::text;
use crate::links::Params;
use crate::problem::Problem;

const MAX_ROWS: usize = 20;

/// There is no section if neither a change nor a benchmark has the function.
pub fn section(context: &PageContext, function: &FunctionInBenchmarks) -> Result<Option<Markup>, Problem> {
    let FunctionInBenchmarks { changes, coverage } = function;
    if changes.is_empty() && coverage.is_empty() {
        return Ok(None);
    }
    let shown = &coverage[..coverage.len().min(MAX_ROWS)];
    let mut attachments_by_run = HashMap::new();
    for benchmark in shown {
        if let Entry::Vacant(entry) = attachments_by_run.entry(benchmark.run_id) {
            entry.insert(context.service.runs.attachments(&context.project, benchmark.run_id)?);
        }
    }
    Ok(Some(html! {
        div.columns #benchmarks {
            section {
                h2 { "Changes in the inbox that it caused" }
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
                        @for benchmark in shown {
                            (benchmark_row(context, benchmark, &attachments_by_run[&benchmark.run_id]))
                        }
                    } } }
                }
            }
        }
    }))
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

/// The row links to the benchmark's results in the run that profiled it, and to that profile.
fn benchmark_row(context: &PageContext, coverage: &Coverage, attachments: &[Attachment]) -> Markup {
    let search = format!("{} {}", coverage.pkg, coverage.benchmark);
    let link = context.link("compare", Params::of("run", coverage.run_id).with("q", search.trim()));
    // A profile without a benchmark's name covers its whole package.
    let name = if coverage.benchmark.is_empty() { "All" } else { &coverage.benchmark };
    let is_its_profile =
        |it: &&Attachment| it.side == Side::Experiment && it.covers(&coverage.pkg, &coverage.benchmark);
    let profile_link = attachments.iter().find(is_its_profile).and_then(|attachment| {
        let params = Params::of("run", coverage.run_id).with("file", &attachment.sha256);
        // Production's filters mean nothing to a run's profile.
        context.exact_link("profile", params.or(&context.params.only(&["function"])))
    });
    html! {
        tr {
            td.name { a href=[link] { (text::name(name)) } " " span.faint { (text::name(&coverage.pkg)) } }
            td.figure { (text::share(coverage.share)) }
            td.whole { @if let Some(link) = profile_link { a href=(link) { "Its profile" } } }
        }
    }
}
