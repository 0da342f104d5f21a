//! The page `runs`: the saved runs, and the form that compares any two commits.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use maud::{Markup, html};
use perftrail_model::readable::outcome;
use perftrail_model::{Run, RunFilter};

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::compared::commit_form;
use crate::dashboard::parts::forms::Field;
use crate::dashboard::parts::listing::{self, ListedRow, Listing};
use crate::dashboard::parts::{forms, instructions, navigation, text};
use crate::dashboard::view::View;
use crate::links::Params;
use crate::problem::Problem;

const RUNS_PER_PAGE: usize = 100;
/// A static site has them all on one page.
const MAX_RUNS_ON_A_STATIC_SITE: u32 = 1000;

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
    let matching = matching_runs(&context.view, &runs);
    let content = if context.is_static_site() {
        let listing =
            Listing::new(runs.iter().map(|run| ListedRow::new(run_row(context, run), &[&search_text(run)])));
        html! { div.toolbar { (listing::search_field()) } (run_table(listing.first_rows())) (listing.footer()) }
    } else {
        let (shown, pager) = navigation::paginate(context, &matching, RUNS_PER_PAGE)?;
        html! {
            div.toolbar { (commit_form(context, &matching, html! {})) (filter_form(context, &runs)) }
            @if !shown.is_empty() { (run_table(html! { @for run in shown { (run_row(context, run)) } })) }
            (pager)
        }
    };
    let body = html! {
        div.title { h1 { "Runs" } }
        (content)
        @if matching.is_empty() {
            (navigation::nothing_matches(context, "run", &[]))
            p.centred.faint {
                "There are runs of commits from "
                (text::date(earliest.metadata.commit_time.unwrap_or_default())) " to "
                (text::date(latest.metadata.commit_time.unwrap_or_default())) "."
            }
        }
        @if limit.is_some_and(|limit| runs.len() == limit as usize) {
            p.centred.faint { "Earlier runs are left out. " code { "perftrail runs" } " lists them all." }
        }
    };
    Ok(Page::new("Runs", body).with_script_if(context.is_static_site(), listing::SCRIPT))
}

fn matching_runs<'a>(view: &View, runs: &'a [Run]) -> Vec<&'a Run> {
    let has_facet = |run: &Run, facet: &Facet| {
        view.params.get(facet.key).is_none_or(|wanted| (facet.value)(run) == Some(wanted))
    };
    let is_in_time = |run: &Run| view.time.contains(run.metadata.commit_time.unwrap_or_default());
    runs.iter().filter(|run| FACETS.iter().all(|facet| has_facet(run, facet)) && is_in_time(run)).collect()
}

fn search_text(run: &Run) -> String {
    let mut texts = vec![format!("run {} {}", run.id, outcome(run)), text::stream_name(&run.metadata)];
    texts.extend(run.metadata.commit.iter().chain(&run.metadata.baseline_commit).cloned());
    if let Some(commit) = &run.commit {
        texts.extend(commit.subject.iter().chain(&commit.author).chain(&commit.tags).cloned());
    }
    texts.join(" ")
}

fn filter_form(context: &PageContext, runs: &[Run]) -> Markup {
    let fields = html! {
        @for facet in FACETS {
            @let values = runs.iter().filter_map(facet.value).collect::<BTreeSet<_>>();
            (Field::new(context, facet.key, facet.label).choice("All", values))
        }
        (forms::time_fields(context))
    };
    forms::filters(context, &[], fields)
}

fn run_table(rows: Markup) -> Markup {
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
            tbody #rows { (rows) }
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
            td.name {
                (commit(&metadata.commit))
                @if let Some(commit) = &run.commit { " " (text::commit_story(commit.subject.as_deref(), None, &commit.tags)) }
            }
            td.wide { (commit(&metadata.baseline_commit)) }
            td.wide.faint { (text::stream_name(metadata)) }
            td.bad[needs_attention] { (outcome(run)) }
        }
    }
}
