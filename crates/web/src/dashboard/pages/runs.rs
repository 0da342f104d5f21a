//! The page `runs`: the saved runs, and the form that compares any two commits.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexSet;
use maud::{Markup, html};
use perftrail_bench::readable;
use perftrail_model::readable::outcome;
use perftrail_model::{Run, RunFilter};

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::{forms, instructions, navigation, text};
use crate::links::Params;
use crate::problem::Problem;

const RUNS_PER_PAGE: usize = 100;
/// Each page of the list reads all of its runs, and a static site has every page.
const MAX_RUNS_ON_A_STATIC_SITE: u32 = 1000;
const MAX_SUGGESTED_COMMITS: usize = 200;

/// A property of runs that the page can be filtered by, with the parameter `key`.
struct Facet {
    key: &'static str,
    label: &'static str,
    value: fn(&Run) -> Option<&str>,
}

const FACETS: [Facet; 3] = [
    Facet { key: "repository", label: "Repository", value: |run| run.metadata.repository.as_deref() },
    Facet { key: "branch", label: "Branch", value: |run| run.metadata.branch.as_deref() },
    Facet { key: "machine", label: "Machine", value: |run| run.metadata.machine_type.as_deref() },
];

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    // All runs are fetched, since the filters offer the values of all.
    let limit = context.is_static_site().then_some(MAX_RUNS_ON_A_STATIC_SITE);
    let filter = RunFilter { all: true, limit, ..RunFilter::default() };
    let mut runs = context.service.runs.list(&context.project, &filter)?.runs;
    runs.sort_by_key(|run| Reverse(run.metadata.commit_time));
    let (Some(latest), Some(earliest)) = (runs.first(), runs.last()) else {
        return Ok(Page::new("Runs", instructions::no_runs(context)));
    };
    let matching = matching_runs(&context.params, &runs)?;
    let (shown, pager) = navigation::paginate(context, &matching, RUNS_PER_PAGE)?;

    let body = html! {
        div.title { h1 { "Runs" } }
        @if !context.is_static_site() {
            div.toolbar { (compare_form(&matching)) (filter_form(context, &runs)) }
        }
        @if matching.is_empty() {
            (navigation::nothing_matches(context, "run", &[]))
            p.centred.faint {
                "There are runs of commits from "
                (text::date(earliest.metadata.commit_time.unwrap_or_default())) " to "
                (text::date(latest.metadata.commit_time.unwrap_or_default())) "."
            }
        } @else {
            (run_table(context, shown))
        }
        (pager)
        @if limit.is_some_and(|limit| runs.len() == limit as usize) {
            p.centred.faint { "Earlier runs are left out. " code { "perftrail runs" } " lists them all." }
        }
    };
    Ok(Page::new("Runs", body))
}

fn matching_runs<'a>(params: &Params, runs: &'a [Run]) -> Result<Vec<&'a Run>, Problem> {
    let since = params.time("since")?;
    let until = params.time("until")?;
    let has_facet = |run: &Run, facet: &Facet| {
        params.get(facet.key).is_none_or(|wanted| (facet.value)(run) == Some(wanted))
    };
    // `None` orders before any time, so an absent `since` lets every run through.
    let is_in_time = |run: &Run| {
        run.metadata.commit_time >= since && (until.is_none() || run.metadata.commit_time <= until)
    };
    Ok(runs
        .iter()
        .filter(|run| FACETS.iter().all(|facet| has_facet(run, facet)) && is_in_time(run))
        .collect())
}

/// The form suggests no imported runs, which have no samples to compare.
fn compare_form(runs: &[&Run]) -> Markup {
    let suggestions: IndexSet<&str> = runs
        .iter()
        .filter(|run| !run.imported)
        .filter_map(|run| run.metadata.commit.as_deref())
        .take(MAX_SUGGESTED_COMMITS)
        .collect();
    html! {
        form.filters action="compare" {
            @for (key, label) in [("baseline", "Baseline commit"), ("experiment", "Experiment commit")] {
                label { (label) input name=(key) list="commits" required autocomplete="off"; }
            }
            datalist #commits { @for commit in suggestions { option value=(readable::commit(commit)); } }
            button.primary { "Compare" }
        }
    }
}

fn filter_form(context: &PageContext, runs: &[Run]) -> Markup {
    let fields = html! {
        @for facet in FACETS {
            @let values = runs.iter().filter_map(facet.value).collect::<BTreeSet<_>>();
            (forms::filter_select(context, facet.key, facet.label, "All", values))
        }
        (forms::time_fields(context))
    };
    forms::filters(context, &[], fields)
}

fn run_table(context: &PageContext, runs: &[&Run]) -> Markup {
    html! {
        div.scroll { table {
            thead { tr {
                th { "Run" }
                th.wide { "Committed (UTC)" }
                th { "Commit" }
                th.wide { "Baseline" }
                th.wide { "Branch and machine" }
                th { "Results" }
            } }
            tbody { @for run in runs { (run_row(context, run)) } }
        } }
    }
}

fn run_row(context: &PageContext, run: &Run) -> Markup {
    let metadata = &run.metadata;
    let commit = |commit: &Option<String>| {
        html! { @if let Some(commit) = commit { (text::commits(None, None, commit)) } }
    };
    let needs_attention = run.retracted.is_none()
        && run.summary.as_ref().is_none_or(|summary| summary.regressed + summary.failed > 0);
    html! {
        tr {
            td.whole { a href=[context.link("compare", Params::of("run", run.id))] { "Run " (run.id) } }
            td.wide.whole { (text::date_time(metadata.commit_time.unwrap_or_default())) }
            td { (commit(&metadata.commit)) }
            td.wide { (commit(&metadata.baseline_commit)) }
            td.wide.faint { (text::stream_name(metadata)) }
            td.bad[needs_attention] { (outcome(run)) }
        }
    }
}
