//! The changes that the inbox's filters leave, in the inbox's order.

use std::collections::BTreeSet;

use maud::{Markup, html};
use perftrail_model::{Change, ChangeFilter, ChangeOrder, ChangeState, readable};
use perftrail_service::UpdateScope;

use super::forms::{self, Field, Search};
use super::text;
use crate::dashboard::context::PageContext;
use crate::links::Params;
use crate::problem::Problem;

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
    Facet { key: "pkg", label: "Package", values: |change| Vec::from_iter(change.packages()) },
    Facet { key: "owner", label: "Owner", values: |change| as_strs(&change.owners) },
];

fn as_strs<'a, T: AsRef<str> + 'a>(values: impl IntoIterator<Item = &'a T>) -> Vec<&'a str> {
    values.into_iter().map(T::as_ref).collect()
}

/// All changes of a project. Their order ignores their states, so that a decision moves none of them.
pub struct ChangeList {
    pub all: Vec<Change>,
    /// For each change, whether the filters other than the state leave it.
    matches: Vec<bool>,
}

/// Whether a page shows the changes' cost in production, which takes a look at a week of profiles.
#[derive(PartialEq)]
pub enum Impacts {
    Shown,
    OnlyToSort,
}

impl ChangeList {
    pub fn load(context: &PageContext, impacts: Impacts) -> Result<Self, Problem> {
        let PageContext { service, project, view, .. } = context;
        let scope = if context.is_static_site() { UpdateScope::Everything } else { UpdateScope::AtOnce };
        service.inbox_updater.update(project, scope)?;
        let order = view.params.variant("sort")?.unwrap_or_default();
        let mut all = if impacts == Impacts::Shown || order == ChangeOrder::Impact {
            service.inbox.list(project, &ChangeFilter::every_state())?
        } else {
            service.inbox.without_impacts(project, &ChangeFilter::every_state())?
        };
        all.sort_by_cached_key(|change| change.rank(order));

        let search = view.params.get("find").map(Search::for_text);
        let is_match = |change: &Change| {
            let has_value = |facet: &Facet| {
                view.params.get(facet.key).is_none_or(|wanted| (facet.values)(change).contains(&wanted))
            };
            FACETS.iter().all(has_value)
                && search.as_ref().is_none_or(|it| it.matches(&[&search_text(change)]))
        };
        Ok(Self { matches: all.iter().map(is_match).collect(), all })
    }

    pub fn is_filtered(&self) -> bool {
        self.matches.contains(&false)
    }

    /// The changes of the current tab.
    pub fn listed(&self, context: &PageContext) -> Vec<&Change> {
        self.matching(state(context)).collect()
    }

    /// Where a change is among all, be it listed or not.
    pub fn position(&self, id: u64) -> Option<usize> {
        self.all.iter().position(|change| change.id == id)
    }

    /// The id of the first open change after this one, or else before it.
    pub fn next_open(&self, id: u64) -> Option<u64> {
        let start = self.position(id)?;
        let mut others = (start + 1..self.all.len()).chain(0..start);
        let next =
            others.find(|&other| self.matches[other] && self.all[other].state() == ChangeState::Open)?;
        Some(self.all[next].id)
    }

    fn matching(&self, state: &str) -> impl Iterator<Item = &Change> {
        let matching = self.all.iter().zip(&self.matches).filter(|(_, matches)| **matches);
        matching
            .map(|(change, _)| change)
            .filter(move |change| state == "all" || change.state().to_string() == state)
    }

    /// `triage.js` replaces them after each decision, since they have counts.
    pub fn state_tabs(&self, context: &PageContext) -> Markup {
        html! {
            nav #states.tabs aria-label="State" {
                @for (value, title) in STATE_TABS {
                    @let in_link = if value == DEFAULT_STATE { "" } else { value };
                    @let link = context.exact_link("inbox", context.view.params.clone().with("state", in_link));
                    a href=[link] aria-current=[(value == state(context)).then_some("true")] {
                        (title) " " span.count { (self.matching(value).count()) }
                    }
                }
            }
        }
    }

    pub fn filter_form(&self, context: &PageContext) -> Markup {
        let fields = html! {
            (Field::new(context, "find", "Search").search())
            @for facet in FACETS {
                (Field::new(context, facet.key, facet.label).choice("All", self.choices(&facet)))
            }
            @if self.all.iter().any(|change| change.impact.is_some()) {
                (Field::new(context, "sort", "Order").select(ORDERS))
            }
        };
        forms::filters(context, &[], fields)
    }

    /// A value that all changes share is no choice.
    fn choices(&self, facet: &Facet) -> BTreeSet<&str> {
        let values: BTreeSet<_> = self.all.iter().flat_map(facet.values).collect();
        let is_shared = values.len() == 1 && self.all.iter().all(|change| !(facet.values)(change).is_empty());
        if is_shared { BTreeSet::new() } else { values }
    }
}

pub fn state<'a>(context: &'a PageContext) -> &'a str {
    context.view.params.get("state").unwrap_or(DEFAULT_STATE)
}

pub fn change_link(context: &PageContext, id: u64) -> Option<String> {
    context.link("change", Params::of("id", id))
}

/// All that a search of the inbox looks in.
pub fn search_text(change: &Change) -> String {
    let mut texts = vec![format!("#{} {}", change.id, change.kind), readable::headline(change)];
    texts.extend([readable::commit_range(change), text::stream_name(&change.stream)]);
    texts.extend(change.cause().map(|cause| cause.function.name.to_string()));
    texts.extend(change.owners.iter().chain(&change.triage.note).cloned());
    for candidate in &change.candidates {
        texts.push(candidate.commit.clone());
        texts.extend(candidate.subject.iter().chain(&candidate.author).chain(&candidate.tags).cloned());
    }
    let benchmarks: BTreeSet<&str> = change.series.iter().flat_map(|it| [&*it.pkg, &*it.name]).collect();
    texts.extend(benchmarks.into_iter().map(str::to_owned));
    texts.join(" ")
}
