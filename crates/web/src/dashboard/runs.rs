//! The saved runs, and the way to compare any two commits.

use std::collections::BTreeSet;

use maud::html;
use perftrail_bench::readable;
use perftrail_service::{Run, RunFilter};

use super::layout::Page;
use super::{Params, Visit, parts, setup};
use crate::problem::Problem;

const RUNS_A_PAGE: usize = 100;
const SUGGESTED_COMMITS: usize = 200;

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let mut all = visit.service.runs(&visit.project, &RunFilter { all: true, ..RunFilter::default() })?.runs;
    all.sort_by_key(|run| std::cmp::Reverse(run.metadata.commit_time));
    let (Some(latest), Some(first)) = (all.first(), all.last()) else {
        return Ok(Page::new("Runs", setup::no_runs(visit)));
    };
    type Facet = (&'static str, &'static str, fn(&Run) -> Option<&str>);
    let facets: [Facet; 3] = [
        ("repository", "Repository", |run| run.metadata.repository.as_deref()),
        ("branch", "Branch", |run| run.metadata.branch.as_deref()),
        ("machine", "Machine", |run| run.metadata.machine_type.as_deref()),
    ];
    let (since, until) = (visit.params.time("since")?, visit.params.time("until")?);
    let listed: Vec<_> = all
        .iter()
        .filter(|run| {
            facets
                .iter()
                .all(|(key, _, value)| visit.params.get(key).is_none_or(|wanted| value(run) == Some(wanted)))
        })
        .filter(|run| {
            run.metadata.commit_time >= since && (until.is_none() || run.metadata.commit_time <= until)
        })
        .collect();
    let (shown, pager) = parts::paged(visit, &listed, RUNS_A_PAGE)?;
    let commits: indexmap::IndexSet<_> = listed
        .iter()
        .filter(|run| !run.imported)
        .filter_map(|run| run.metadata.commit.as_deref())
        .take(SUGGESTED_COMMITS)
        .collect();
    let fields = html! {
        @for (key, label, value) in facets { (parts::select(visit, key, label, "All", BTreeSet::from_iter(all.iter().filter_map(value)))) }
        (parts::time_fields(visit))
    };
    let commit = |commit: &Option<String>| html! { @if let Some(commit) = commit { (parts::commits(None, None, commit)) } };
    let body = html! {
        div.title { h1 { "Runs" } }
        @if visit.site.is_none() { div.toolbar {
            form.filters action="compare" {
                @for (key, label) in [("baseline", "Baseline commit"), ("experiment", "Experiment commit")] {
                    label { (label) input name=(key) list="commits" required autocomplete="off"; }
                }
                datalist #commits { @for commit in commits { option value=(readable::commit(commit)); } }
                button.primary { "Compare" }
            }
            (parts::filters(visit, &[], fields))
        } }
        @if listed.is_empty() {
            (parts::nothing_matches(visit, "run", &[]))
            p.centred.faint { "There are runs of commits from " (parts::day(first.metadata.commit_time.unwrap_or_default())) " to " (parts::day(latest.metadata.commit_time.unwrap_or_default())) "." }
        } @else {
            div.scroll { table {
                thead { tr { th { "Run" } th.wide { "Committed (UTC)" } th { "Commit" } th.wide { "Baseline" } th.wide { "Branch and machine" } th { "Results" } } }
                tbody {
                    @for run in shown {
                        tr {
                            td.whole { a href=[visit.link("compare", Params::of("run", run.id))] { "Run " (run.id) } }
                            td.wide.whole { (parts::moment(run.metadata.commit_time.unwrap_or_default())) }
                            td { (commit(&run.metadata.commit)) }
                            td.wide { (commit(&run.metadata.baseline_commit)) }
                            td.wide.faint { (parts::stream_name(&run.metadata)) }
                            td.bad[run.retracted.is_none() && run.summary.as_ref().is_none_or(|summary| summary.regressed + summary.failed > 0)] { (perftrail_service::readable::outcome(run)) }
                        }
                    }
                }
            } }
        }
        (pager)
    };
    Ok(Page::new("Runs", body))
}
