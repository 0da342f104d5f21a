//! A function beyond its profiles: the changes that it caused, and the benchmarks that run it.

use maud::{Markup, html};
use perftrail_service::readable::{commit_range, headline};

use super::{Params, Visit, parts};
use crate::problem::Problem;

const MAX_ROWS: usize = 20;

/// None if no benchmark or change knows the function.
pub fn section(visit: &Visit, package: &str, name: &str) -> Result<Option<Markup>, Problem> {
    let found = visit.service.function_in_benchmarks(&visit.project, package, name)?;
    Ok((!found.changes.is_empty() || !found.exercises.is_empty()).then(|| html! {
        div.columns #benchmarks {
            section {
                h2 { "Changes that it caused" }
                @if found.changes.is_empty() { p.faint { "None." } } @else {
                    div.scroll { table { tbody {
                        @for change in found.changes.iter().take(MAX_ROWS) {
                            tr {
                                td.name { a href=[visit.link("change", Params::of("id", change.id))] { (parts::name(&headline(change))) } " " span.faint { (parts::name(&commit_range(change))) } }
                                td.whole.faint { (change.state.as_str()) }
                            }
                        }
                    } } }
                }
            }
            section {
                h2 { "Benchmarks that run it, and its share of each" }
                @if found.exercises.is_empty() { p.faint { "None that has been profiled." } } @else {
                    div.scroll { table { tbody {
                        @for exercise in found.exercises.iter().take(MAX_ROWS) {
                            @let search = Params::of("run", exercise.run_id).with("q", format!("{} {}", exercise.pkg, exercise.benchmark).trim());
                            tr {
                                td.name { a href=[visit.link("compare", search)] { @if exercise.benchmark.is_empty() { "All" } @else { (parts::name(&exercise.benchmark)) } } " " span.faint { (parts::name(&exercise.pkg)) } }
                                td.figure { (parts::share(exercise.share)) }
                            }
                        }
                    } } }
                }
            }
        }
    }))
}
