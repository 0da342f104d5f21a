//! The slowest functions, and the filters that all pages about profiles share.

use maud::{Markup, html};
use perftrail_service::profiles::{FilterValues, Trend};
use perftrail_service::readable::amount;
use perftrail_service::{Filter, FunctionQuery};
use perftrail_text::{count, grouped};

use super::layout::Page;
use super::{Params, Visit, charts, parts, setup};
use crate::problem::Problem;

const FUNCTIONS_A_PAGE: u32 = 50;
pub const FILTERS: [&str; 7] =
    ["since", "until", "release", "environment", "service", "transaction", "sample_type"];

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let (profiles, filter) = (visit.service.profiles()?, filter(visit)?);
    let known = profiles.filter_values(&visit.project)?;
    if known.first_day.is_none() {
        return Ok(Page::new("Functions", setup::no_profiles(visit)));
    }
    let query = FunctionQuery {
        search: visit.params.text("q"),
        sort: visit.params.named("sort")?.unwrap_or_default(),
        all: visit.params.get("show") == Some("all"),
        uncovered: visit.params.get("show") == Some("uncovered"),
        limit: Some(FUNCTIONS_A_PAGE),
        cursor: visit.params.parsed("cursor")?,
    };
    let list = visit.service.functions(&visit.project, &filter, &query)?;
    let trends = profiles.trends(&visit.project, &filter, &list)?;
    let steps = std::collections::BTreeSet::from_iter(trends.iter().flat_map(Trend::keys));
    let trend = |trend: &Trend| {
        let mean =
            |step: &&i64| trend.get(step).map_or(f64::NAN, |sums| sums.charged as f64 / sums.profiles as f64);
        charts::spark(&Vec::from_iter(steps.iter().map(mean)), None, "quiet", "Mean per profile, over time")
    };
    let at = |cursor: Option<u32>| {
        visit.link("functions", visit.params.clone().maybe("cursor", cursor.filter(|cursor| *cursor > 0)))
    };
    let fields =
        html! { (parts::search(visit, "Search")) (filter_fields(visit, &known, &list.sample_types)) };
    let body = html! {
        div.title {
            h1 { "Functions" }
            @if let Some(sample_type) = &list.sample_type {
                p.faint { (parts::name(sample_type)) " in " (count(list.profiles as usize, "profile")) }
                a.button href=[visit.link("profile", visit.params.only(&FILTERS))] { "Merged flame graph" }
                @if known.releases.len() > 1 { a.button href=[visit.link("releases", Params::default())] { "Compare releases" } }
            }
        }
        div.toolbar {
            nav.tabs aria-label="Which functions" { (parts::tab(visit, "show", "", html! { "Application" })) (parts::tab(visit, "show", "all", html! { "All" })) @if visit.offers("runs") { (parts::tab(visit, "show", "uncovered", html! { "Without a benchmark" })) } }
            (parts::filters(visit, &["show", "sort"], fields))
        }
        @match list.unit {
            None => (no_match(visit, &known, &[])),
            Some(_) if list.functions.is_empty() => (parts::nothing_matches(visit, "function", &[])),
            Some(unit) => {
                div.scroll { table {
                    thead { tr {
                        (parts::sorter(visit, "", "Function", "name"))
                        (parts::sorter(visit, "figure", "Charged", ""))
                        @for (title, key) in [("Self", "self"), ("Total", "total"), ("Profiles", "profiles"), ("p50", "p50"), ("p75", "p75"), ("p95", "p95"), ("p99", "p99")] { (parts::sorter(visit, "figure wide", title, key)) }
                        th { "Trend" }
                    } }
                    tbody {
                        @for (stats, own_trend) in list.functions.iter().zip(&trends) {
                            @let (function, spread) = (&stats.function, stats.percentiles);
                            tr {
                                td.name { (function_name(visit, &function.package, &function.name)) }
                                td.figure { (amount(function.usage.charged, unit)) }
                                @for value in [function.usage.own, function.usage.total] { td.figure.wide { @if !function.usage.is_summary { (amount(value, unit)) } } }
                                td.figure.wide { (grouped(spread.profiles)) }
                                @for value in [spread.p50, spread.p75, spread.p95, spread.p99] { td.figure.wide { (amount(value, unit)) } }
                                td { (trend(own_trend)) }
                            }
                        }
                    }
                } }
                nav.pager aria-label="Pages" {
                    @if let Some(cursor) = query.cursor { a rel="prev" href=[at(cursor.checked_sub(FUNCTIONS_A_PAGE))] { "← Previous" } }
                    @if let Some(next) = &list.next_cursor { a rel="next" href=[at(next.parse().ok())] { "Next →" } }
                }
                p.faint { "A function is charged with its own code and the library code that it calls. Percentiles and the trend are per profile." }
            },
        }
    };
    Ok(Page::new("Functions", body))
}

pub fn filter(visit: &Visit) -> Result<Filter, Problem> {
    let params = &visit.params;
    let [release, environment, service, transaction, sample_type] =
        ["release", "environment", "service", "transaction", "sample_type"].map(|key| params.text(key));
    Ok(Filter {
        since: params.time("since")?,
        until: params.time("until")?,
        release,
        environment,
        service,
        transaction,
        sample_type,
    })
}

pub fn filter_fields(visit: &Visit, known: &FilterValues, sample_types: &[String]) -> Markup {
    html! {
        (parts::time_fields(visit))
        (parts::select(visit, "release", "Release", "All", &known.releases))
        (parts::select(visit, "environment", "Environment", "All", &known.environments))
        (parts::select(visit, "service", "Service", "All", &known.services))
        (parts::select(visit, "transaction", "Transaction", "All", &known.transactions))
        (parts::select(visit, "sample_type", "Sample type", "The commonest", sample_types))
    }
}

/// Says where the data is. The settings `kept` stay in the link to it.
pub fn no_match(visit: &Visit, known: &FilterValues, kept: &[&str]) -> Markup {
    html! {
        section.empty {
            h2 { "No profile matches" }
            @if let Some((first, last)) = known.first_day.zip(known.last_day) {
                p { "There are profiles " a href=[visit.link(visit.page, visit.params.only(kept))] { "from " (parts::day(first)) " to " (parts::day(last)) } "." }
            }
        }
    }
}

/// The setting that names one function exactly.
pub fn function_params(params: Params, package: &str, name: &str) -> Params {
    params.with("function", format_args!("{package}:{name}"))
}

/// A link to its page under the same filters.
pub fn function_name(visit: &Visit, package: &str, name: &str) -> Markup {
    html! {
        a href=[visit.link("function", function_params(visit.params.only(&FILTERS), package, name))] { (parts::name(short_name(package, name))) }
        " " span.faint { (parts::name(package)) }
    }
}

/// Go's names hold their package already.
pub fn short_name<'a>(package: &str, name: &'a str) -> &'a str {
    name.strip_prefix(package)
        .and_then(|rest| rest.strip_prefix('.'))
        .filter(|_| !package.is_empty())
        .unwrap_or(name)
}
