//! The page `inbox`: a card for each change that was detected, in tabs by the state of its triage.

use std::collections::BTreeSet;

use maud::{Markup, html};
use perftrail_model::{Change, ChangeFilter};
use perftrail_service::UpdateScope;

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::change_card::{ChangeHistory, card};
use crate::dashboard::parts::{forms, instructions, navigation};
use crate::links::Params;
use crate::problem::Problem;

const CHANGES_PER_PAGE: usize = 25;
const DEFAULT_STATE: &str = "open";
/// Each tab's value of the parameter `state`, and its title.
const STATE_TABS: [(&str, &str); 5] = [
    ("open", "Open"),
    ("accepted", "Accepted"),
    ("dismissed", "Dismissed"),
    ("recovered", "Recovered"),
    ("all", "All"),
];
/// Each value of the parameter `sort`, and its label.
const ORDERS: [(&str, &str); 2] = [("", "Importance"), ("impact", "Estimated cost in production")];

/// A property of changes that the inbox can be filtered by, with the parameter `key`.
struct Facet {
    key: &'static str,
    label: &'static str,
    /// A change may have several values, and matches if one of them does.
    values: fn(&Change) -> Vec<&str>,
}

const FACETS: [Facet; 5] = [
    Facet { key: "repository", label: "Repository", values: |change| as_strs(&change.stream.repository) },
    Facet { key: "branch", label: "Branch", values: |change| as_strs(&change.stream.branch) },
    Facet { key: "machine", label: "Machine", values: |change| as_strs(&change.stream.machine_type) },
    Facet { key: "pkg", label: "Package", values: packages },
    Facet { key: "owner", label: "Owner", values: |change| as_strs(&change.owners) },
];

fn packages(change: &Change) -> Vec<&str> {
    change.series.iter().map(|series| &*series.pkg).collect()
}

fn as_strs<'a, T: AsRef<str> + 'a>(values: impl IntoIterator<Item = &'a T>) -> Vec<&'a str> {
    values.into_iter().map(T::as_ref).collect()
}

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    // Changes in all states are fetched, since every tab shows its count.
    let sort = context.params.variant("sort")?.unwrap_or_default();
    let filter = ChangeFilter { all: true, sort, ..ChangeFilter::default() };
    context.service.inbox_updater.update(&context.project, UpdateScope::Everything)?;
    let changes = context.service.inbox.list(&context.project, &filter)?;
    if changes.is_empty() && context.service.history.stream(&context.project, None)?.is_none() {
        return Ok(Page::new("Inbox", instructions::no_runs(context)));
    }
    let state = context.params.get("state").unwrap_or(DEFAULT_STATE);
    let matching: Vec<_> = changes.iter().filter(|change| matches_facets(&context.params, change)).collect();
    let listed: Vec<_> = matching.iter().copied().filter(|change| is_in_state(change, state)).collect();
    let (shown, pager) = navigation::paginate(context, &listed, CHANGES_PER_PAGE)?;
    let histories = ChangeHistory::load_for_cards(context, shown)?;

    let is_filtered = matching.len() < changes.len();
    let body = html! {
        div.title { h1 { "Inbox" } }
        div.toolbar { (state_tabs(context, &matching)) (filter_form(context, &changes)) }
        @for (change, history) in shown.iter().zip(&histories) { (card(context, change, history)) }
        (pager)
        @if listed.is_empty() {
            @if is_filtered { (navigation::nothing_matches(context, "change", &["state"])) }
            @else { (empty_tab(context, state)) }
        }
    };
    Ok(Page::new("Inbox", body))
}

fn matches_facets(params: &Params, change: &Change) -> bool {
    FACETS
        .iter()
        .all(|facet| params.get(facet.key).is_none_or(|wanted| (facet.values)(change).contains(&wanted)))
}

fn is_in_state(change: &Change, state: &str) -> bool {
    state == "all" || change.state().to_string() == state
}

fn state_tabs(context: &PageContext, changes: &[&Change]) -> Markup {
    html! {
        nav.tabs aria-label="State" {
            @for (state, title) in STATE_TABS {
                @let value = if state == DEFAULT_STATE { "" } else { state };
                @let count = changes.iter().filter(|change| is_in_state(change, state)).count();
                (navigation::tab(context, "state", value, html! { (title) " " span.count { (count) } }))
            }
        }
    }
}

/// The form is left out if no field has anything to choose between.
fn filter_form(context: &PageContext, changes: &[Change]) -> Markup {
    let fields = html! {
        @for facet in FACETS {
            @let values = changes.iter().flat_map(facet.values).collect::<BTreeSet<_>>();
            (forms::filter_select(context, facet.key, facet.label, "All", values))
        }
        @if changes.iter().any(|change| change.impact.is_some()) {
            (forms::select(context, "sort", "Order", ORDERS))
        }
    };
    if fields.0.is_empty() {
        return html! {};
    }
    forms::filters(context, &["state"], fields)
}

fn empty_tab(context: &PageContext, state: &str) -> Markup {
    let heading = if state == "open" { "Nothing needs your attention" } else { "No change is in this state" };
    html! {
        section.empty {
            h2 { (heading) }
            p {
                "A step shows here once a series has six points and has held its new level for three. "
                a href=[context.link("benchmarks", Params::default())] { "See the benchmarks" } "."
            }
        }
    }
}
