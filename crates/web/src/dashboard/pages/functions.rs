//! The page `functions`: the functions that cost most in the profiles that match the filters.

use std::collections::BTreeSet;

use maud::{Markup, html};
use perftrail_model::readable::{self, amount};
use perftrail_model::{FilterValues, FunctionList, FunctionQuery, FunctionStats, Trend};
use perftrail_profile::Unit;
use perftrail_text::grouped;

use crate::dashboard::charts;
use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::navigation::{self, sort_heading};
use crate::dashboard::parts::profiles::{self, FILTER_KEYS, PERCENTILE_NAMES, percentile_values};
use crate::dashboard::parts::{forms, instructions, text};
use crate::links::Params;
use crate::problem::Problem;

const FUNCTIONS_PER_PAGE: u32 = 50;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let stored_profiles = context.service.profiles.open()?;
    let filter = profiles::filter(&context.params)?;
    let filter_values = stored_profiles.filter_values(&context.project)?;
    if filter_values.first_day.is_none() {
        return Ok(Page::new("Functions", instructions::no_profiles(context)));
    }
    let query = function_query(&context.params)?;
    let list = context.service.explainer.functions(&context.project, &filter, &query)?;
    let trends = stored_profiles.trends(&context.project, &filter, &list)?;

    let body = html! {
        (title(context, &list, &filter_values))
        (toolbar(context, &list, &filter_values))
        @match list.unit {
            // The list has a unit as soon as any profile matches.
            None => (profiles::no_match(context, &filter_values, &[])),
            Some(_) if list.functions.is_empty() => (navigation::nothing_matches(context, "function", &[])),
            Some(unit) => {
                (function_table(context, &list.functions, &trends, unit))
                (pager(context, query.cursor, list.next_cursor.as_deref()))
                p.faint {
                    "A function is charged with its own code and the library code that it calls. "
                    "Percentiles and the trend are per profile."
                }
            },
        }
    };
    Ok(Page::new("Functions", body))
}

fn function_query(params: &Params) -> Result<FunctionQuery, Problem> {
    Ok(FunctionQuery {
        search: params.get_owned("q"),
        sort: params.variant("sort")?.unwrap_or_default(),
        all: params.get("show") == Some("all"),
        uncovered: params.get("show") == Some("uncovered"),
        group_by: None,
        limit: Some(FUNCTIONS_PER_PAGE),
        cursor: params.parsed("cursor")?,
    })
}

fn title(context: &PageContext, list: &FunctionList, filter_values: &FilterValues) -> Markup {
    html! {
        div.title {
            h1 { "Functions" }
            @if let Some(sample_type) = &list.sample_type {
                p.faint { (text::name(sample_type)) " " (readable::extent(list)) }
                a.button href=[context.link("profile", context.params.only(&FILTER_KEYS))] {
                    "Merged flame graph"
                }
                @if filter_values.releases.len() > 1 {
                    a.button href=[context.link("releases", context.params.only(&["environment", "service", "labels", "sample_type"]))] { "Compare releases" }
                }
            }
        }
    }
}

fn toolbar(context: &PageContext, list: &FunctionList, filter_values: &FilterValues) -> Markup {
    let tab = |value: &str, title: &str| navigation::tab(context, "show", value, html! { (title) });
    let fields = html! {
        (forms::search_field(context, "Search"))
        (profiles::filter_fields(context, filter_values, &list.sample_types))
    };
    html! {
        div.toolbar {
            nav.tabs aria-label="Which functions" {
                (tab("", "Application"))
                (tab("all", "All"))
                @if context.offers("runs") { (tab("uncovered", "Without a benchmark")) }
            }
            (forms::filters(context, &["show", "sort"], fields))
        }
    }
}

fn function_table(
    context: &PageContext,
    functions: &[FunctionStats],
    trends: &[Trend],
    unit: Unit,
) -> Markup {
    // All trends are drawn over the same steps of time, so that the rows can be compared.
    let steps: BTreeSet<&i64> = trends.iter().flat_map(Trend::keys).collect();
    html! {
        div.scroll { table {
            thead { tr {
                (sort_heading(context, "", "Function", "name"))
                (sort_heading(context, "figure", "Charged", ""))
                (sort_heading(context, "figure wide", "Self", "self"))
                (sort_heading(context, "figure wide", "Total", "total"))
                (sort_heading(context, "figure wide", "Profiles", "profiles"))
                @for name in PERCENTILE_NAMES { (sort_heading(context, "figure wide", name, name)) }
                th { "Trend" }
            } }
            tbody {
                @for (stats, trend) in functions.iter().zip(trends) {
                    (function_row(context, stats, unit, trend_chart(trend, &steps)))
                }
            }
        } }
    }
}

fn function_row(context: &PageContext, stats: &FunctionStats, unit: Unit, trend_chart: Markup) -> Markup {
    let function = &stats.function;
    let usage = &function.usage;
    html! {
        tr {
            td.name { (profiles::linked_function(context, &function.package, &function.name)) }
            td.figure { (amount(usage.charged, unit)) }
            // Of a profile that arrived as a summary, only the charged amount is known.
            @for value in [usage.own, usage.total] {
                td.figure.wide { @if !usage.is_summary { (amount(value, unit)) } }
            }
            td.figure.wide { (grouped(stats.percentiles.profiles)) }
            @for value in percentile_values(&stats.percentiles) { td.figure.wide { (amount(value, unit)) } }
            td { (trend_chart) }
        }
    }
}

fn trend_chart(trend: &Trend, steps: &BTreeSet<&i64>) -> Markup {
    let mean_at = |step: &i64| match trend.get(step) {
        Some(sums) => sums.charged as f64 / sums.profiles as f64,
        None => f64::NAN,
    };
    let means: Vec<f64> = steps.iter().copied().map(mean_at).collect();
    charts::sparkline(&means, None, "quiet", "Mean per profile, over time")
}

/// A cursor is the number of functions before the page, so the previous page's can be worked out.
fn pager(context: &PageContext, cursor: Option<u32>, next_cursor: Option<&str>) -> Markup {
    let link = |cursor: Option<u32>| {
        let after_first_page = cursor.filter(|cursor| *cursor > 0);
        context.link("functions", context.params.clone().maybe("cursor", after_first_page))
    };
    html! {
        nav.pager aria-label="Pages" {
            @if let Some(cursor) = cursor {
                a rel="prev" href=[link(cursor.checked_sub(FUNCTIONS_PER_PAGE))] { "← Previous" }
            }
            @if let Some(next) = next_cursor { a rel="next" href=[link(next.parse().ok())] { "Next →" } }
        }
    }
}
