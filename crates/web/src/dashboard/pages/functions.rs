//! The page `functions`: the functions that cost most in the profiles that match the filters.

use std::collections::BTreeSet;

use axum::response::Response;
use maud::{Markup, html};
use perftrail_model::readable::{self, amount};
use perftrail_model::{FunctionList, FunctionQuery, FunctionStats, ProfileFilter, Trend};
use perftrail_profile::Unit;
use perftrail_service::ServiceError;
use perftrail_text::grouped;
use perftrail_text::table::{Cell, write_csv};

use crate::dashboard::context::PageContext;
use crate::dashboard::layout::Page;
use crate::dashboard::parts::forms::Field;
use crate::dashboard::parts::navigation::{self, sort_heading};
use crate::dashboard::parts::profiles::{self, PERCENTILE_NAMES, ProfileScope, percentile_values};
use crate::dashboard::parts::{activity, instructions, text};
use crate::dashboard::{charts, download};
use crate::links::Params;
use crate::problem::Problem;

const FUNCTIONS_PER_PAGE: u32 = 50;

pub fn page(context: &PageContext) -> Result<Page, Problem> {
    let scope = ProfileScope::load(context)?;
    if scope.values.first_day.is_none() {
        return Ok(Page::new("Functions", instructions::no_profiles(context)));
    }
    let form = scope.form(context, &["show", "sort"], Field::new(context, "q", "Search").search());
    let title = |subtitle| profiles::title_with_tabs(context, "functions", "Functions", subtitle);
    let Some(sample_type) = &scope.sample_type else {
        return Ok(Page::new("Functions", html! { (title(html! {})) (form) (scope.no_match(context, &[])) }));
    };
    let PageContext { service, project, view, .. } = context;
    let query = function_query(&context.params)?;
    let (list, obstacle) = match service.explainer.functions(project, &view.profiles, &query) {
        Ok(list) => (list, None),
        Err(ServiceError::Conflict(reason)) => (FunctionList::default(), Some(reason)),
        Err(error) => return Err(error.into()),
    };
    let stored_profiles = service.profiles.open()?;
    let trends = stored_profiles.trends(project, &view.profiles, &list)?;
    let activity = stored_profiles.activity(project, &view.profiles, sample_type)?;

    let body = html! {
        (title(html! { @if obstacle.is_none() { (text::name(&sample_type.name)) " " (readable::extent(&list)) } }))
        (form)
        (activity::card(&activity))
        div.toolbar { (tabs(context)) @if obstacle.is_none() { (csv_link(context)) } }
        @if let Some(reason) = &obstacle {
            section.empty { p { (text::sentence(reason)) } }
        } @else if list.functions.is_empty() {
            (navigation::nothing_matches(context, "function", &[]))
            (found_elsewhere(context, &query, &list)?)
        } @else {
            (function_table(context, &list.functions, &trends, sample_type.unit))
            (pager(context, query.cursor, list.next_cursor.as_deref()))
            p.faint {
                "A function is charged with its own code and the library code that it calls. "
                "Percentiles and the trend are per profile, and percentiles are within 1%."
            }
        }
    };
    Ok(Page::new("Functions", body))
}

/// Links to the sample types in which a search that found nothing does find a function, be it a library's.
fn found_elsewhere(
    context: &PageContext,
    query: &FunctionQuery,
    list: &FunctionList,
) -> Result<Markup, Problem> {
    let Some(search) = &query.search else { return Ok(html! {}) };
    let any_one =
        FunctionQuery { search: Some(search.clone()), all: true, limit: Some(1), ..FunctionQuery::default() };
    let stored_profiles = context.service.profiles.open()?;
    let mut links = Vec::new();
    for name in &list.sample_types {
        let filter = ProfileFilter { sample_type: Some(name.clone()), ..context.view.profiles.clone() };
        if !stored_profiles.functions(&context.project, &filter, &any_one)?.functions.is_empty() {
            let link = context
                .link("functions", Params::of("q", search).with("show", "all").with("sample_type", name));
            links.push(html! { li { a href=[link] { (text::name(name)) } } });
        }
    }
    Ok(html! {
        @if !links.is_empty() {
            h2 { "Among all functions, there are matches in" }
            ul.chips { @for link in links { (link) } }
        }
    })
}

/// Serves `functions.csv`: every function that the page's filters leave, in the page's order.
pub fn download_csv(context: &PageContext) -> Result<Response, Problem> {
    let query = FunctionQuery { limit: None, cursor: None, ..function_query(&context.params)? };
    let list = context.service.explainer.functions(&context.project, &context.view.profiles, &query)?;
    let headings =
        [&["package", "name", "unit", "charged", "self", "total", "profiles"][..], &PERCENTILE_NAMES]
            .concat();
    let cells = |FunctionStats { function, percentiles }: &FunctionStats| {
        let usage = function.usage;
        let mut cells = vec![Cell::text(&function.package), Cell::text(&function.name)];
        cells
            .extend([Cell::maybe(list.unit, |unit| Cell::label(unit.as_str())), Cell::figure(usage.charged)]);
        cells.extend([usage.own, usage.total].map(|value| Cell::maybe(usage.known(value), Cell::figure)));
        cells.push(Cell::figure(percentiles.profiles));
        cells.extend(percentile_values(percentiles).map(Cell::figure));
        cells
    };
    download::csv("functions.csv", |out| write_csv(out, &headings, list.functions.iter().map(cells)))
}

fn function_query(params: &Params) -> Result<FunctionQuery, Problem> {
    Ok(FunctionQuery {
        search: params.get_owned("q"),
        sort: params.variant("sort")?.unwrap_or_default(),
        all: params.get("show") == Some("all"),
        uncovered: params.get("show") == Some("uncovered"),
        limit: Some(FUNCTIONS_PER_PAGE),
        cursor: params.parsed("cursor")?,
        ..FunctionQuery::default()
    })
}

fn tabs(context: &PageContext) -> Markup {
    let tab = |value: &str, title: &str| navigation::tab(context, "show", value, html! { (title) });
    html! {
        nav.tabs aria-label="Which functions" {
            (tab("", "Application"))
            (tab("all", "All"))
            @if context.offers("runs") { (tab("uncovered", "Without a benchmark")) }
        }
    }
}

fn csv_link(context: &PageContext) -> Markup {
    let link = context.link("functions.csv", context.params.only(&["q", "show", "sort"]));
    html! { a href=[link] { "Download CSV" } }
}

fn function_table(
    context: &PageContext,
    functions: &[FunctionStats],
    trends: &[Trend],
    unit: Unit,
) -> Markup {
    // All trends are drawn over the same steps of time, so that the rows can be compared.
    let steps: BTreeSet<&i64> = trends.iter().flat_map(Trend::keys).collect();
    let greatest = functions.iter().map(|stats| stats.function.usage.charged).max().unwrap_or(0);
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
                    (function_row(context, stats, unit, greatest, trend_chart(trend, &steps)))
                }
            }
        } }
    }
}

/// `greatest` is the most that a function on the page is charged with.
fn function_row(
    context: &PageContext,
    stats: &FunctionStats,
    unit: Unit,
    greatest: i64,
    trend_chart: Markup,
) -> Markup {
    let function = &stats.function;
    let usage = &function.usage;
    html! {
        tr {
            td.name { (profiles::linked_function(context, &function.package, &function.name)) }
            td.figure { (text::with_bar(usage.charged as f64 / greatest.max(1) as f64, &amount(usage.charged, unit))) }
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
    let previous = cursor.and_then(|cursor| link(cursor.checked_sub(FUNCTIONS_PER_PAGE)));
    navigation::pager(previous, None, next_cursor.and_then(|next| link(next.parse().ok())))
}
