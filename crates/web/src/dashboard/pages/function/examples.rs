//! The list of profiles in which a function occurs, which a click on one of its charts narrows.

use jiff::Timestamp;
use maud::{Markup, html};
use perftrail_model::readable::amount;
use perftrail_model::{Cursor, Example, ExampleQuery, ProfileFilter, TimeMatch};
use perftrail_profile::Unit;
use perftrail_service::FunctionOverview;

use crate::dashboard::context::PageContext;
use crate::dashboard::parts::{navigation, profiles, text};
use crate::dashboard::view::TimeRange;
use crate::links::Params;
use crate::problem::Problem;

const EXAMPLES_PER_PAGE: u32 = 20;
/// Each value of the parameter `order`, and the title of its tab.
const ORDERS: [(&str, &str); 3] = [("", "Worst"), ("typical", "Typical"), ("latest", "Latest")];

/// Which examples the page lists. Unlike the page's filters, it leaves the charts as they are.
pub struct Selection {
    /// With `to`, the span of time that was clicked in the chart over time.
    pub from: Option<Timestamp>,
    to: Option<Timestamp>,
    /// Its `min` and `max` are those of the bar that was clicked in the distribution.
    pub query: ExampleQuery,
}

impl Selection {
    pub fn parse(context: &PageContext) -> Result<Self, Problem> {
        let params = &context.params;
        let TimeRange { since: from, until: to } =
            TimeRange::read(params, ["from", "to"], &context.bad_fields);
        Ok(Self {
            from,
            to,
            query: ExampleQuery {
                order: params.variant("order")?.unwrap_or_default(),
                min: params.parsed("min")?,
                max: params.parsed("max")?,
                limit: Some(EXAMPLES_PER_PAGE),
                cursor: params.parsed("cursor")?,
            },
        })
    }

    /// Limits `filter` to the profiles that start in the selected time, since the chart places each by its start.
    pub fn narrow(&self, filter: ProfileFilter) -> ProfileFilter {
        let until = filter.until.into_iter().chain(self.to).min();
        if self.from <= filter.since {
            return ProfileFilter { until, ..filter };
        }
        ProfileFilter { since: self.from, until, time_match: TimeMatch::Starts, ..filter }
    }
}

/// The page's parameters without what a click on a chart selected.
pub fn without_selection(params: &Params) -> Params {
    params.without(&["from", "to", "min", "max", "cursor"])
}

/// Makes a link to this page open at the list.
pub fn scrolled_to_examples(link: Option<String>) -> Option<String> {
    Some(link? + "#examples")
}

pub fn section(
    context: &PageContext,
    overview: &FunctionOverview,
    selection: &Selection,
    examples: &[Example],
    next_cursor: Option<Cursor>,
) -> Markup {
    let is_narrowed = selection.from.is_some() || selection.query.min.is_some();
    html! {
        section #examples {
            div.toolbar {
                (heading(selection, overview.sample_type.unit))
                @if is_narrowed {
                    a href=[context.link("function", without_selection(&context.params))] { "Show all" }
                }
                nav.tabs aria-label="Order" {
                    @for (value, title) in ORDERS {
                        (navigation::tab(context, "order", value, html! { (title) }))
                    }
                }
            }
            @if examples.is_empty() { p.faint { "No profile with this function is within these bounds." } }
            @else { (table(context, overview, examples)) }
            @if let Some(cursor) = next_cursor {
                @let link = scrolled_to_examples(context.link_with("cursor", cursor));
                (navigation::pager(None, None, link))
            }
        }
    }
}

fn heading(selection: &Selection, unit: Unit) -> Markup {
    html! {
        h2 {
            "Examples"
            @if let Some((min, max)) = selection.query.min.zip(selection.query.max) {
                " from " (amount(min, unit)) " to " (amount(max, unit))
            }
            @if let Some(from) = selection.from {
                " from " (text::date_time(from))
                @if let Some(to) = selection.to { " to " (text::date_time(to)) }
            }
        }
    }
}

fn table(context: &PageContext, overview: &FunctionOverview, examples: &[Example]) -> Markup {
    // A format without a timeline has one stretch in each profile, which says nothing.
    let has_stretches = examples.iter().any(|example| example.count > 1);
    html! {
        div.scroll { table {
            thead { tr {
                th { "Start (UTC)" }
                th.figure { "Charged" }
                @if has_stretches { th.figure.wide { "Longest" } th.figure.wide { "Stretches" } }
                th { "Transaction" }
                th.wide { "Release" }
                th.wide { "Kind" }
            } }
            tbody { @for example in examples { (row(context, overview, example, has_stretches)) } }
        } }
    }
}

fn row(context: &PageContext, overview: &FunctionOverview, example: &Example, has_stretches: bool) -> Markup {
    let FunctionOverview { function, sample_type, .. } = overview;
    let link = profiles::example_link(context, example, &sample_type.name, &function.package, &function.name);
    let kind = if example.is_continuous {
        "continuous"
    } else if example.transaction_name.is_some() {
        "transaction"
    } else {
        "profile"
    };
    html! {
        tr {
            td.whole { a href=[link] { (text::date_time(example.start)) } }
            td.figure { (amount(example.sum, sample_type.unit)) }
            @if has_stretches {
                td.figure.wide { (amount(example.max, sample_type.unit)) }
                td.figure.wide { (amount(example.count as i64, Unit::Samples)) }
            }
            td.name { (text::name(example.transaction_name.as_deref().unwrap_or_default())) }
            td.wide { (text::name(example.release.as_deref().unwrap_or_default())) }
            td.wide.faint { (kind) }
        }
    }
}
