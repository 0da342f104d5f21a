//! One function: over time, its distribution, its neighbours and its examples.

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use perftrail_profile::{CallTree, Unit};
use perftrail_service::profiles::FunctionOverview;
use perftrail_service::readable::amount;
use perftrail_service::{Example, ExampleQuery, Filter, Percentiles, ServiceError};
use perftrail_text::{count, grouped};

use super::charts::{Axis, Plot};
use super::functions::{self, FILTERS, function_name, function_params};
use super::layout::Page;
use super::{Visit, example_params, function_usage, parts};
use crate::problem::Problem;

const EXAMPLES_A_PAGE: u32 = 20;
const BARS: usize = 36;
const NEIGHBOURS: usize = 8;
/// The settings that a click on a chart makes.
const PICK: [&str; 5] = ["from", "to", "min", "max", "cursor"];

pub fn page(visit: &Visit) -> Result<Page, Problem> {
    let (profiles, filter) = (visit.service.profiles()?, functions::filter(visit)?);
    let known = profiles.filter_values(&visit.project)?;
    let typed: String = visit.params.required("function")?;
    let toolbar = html! { div.toolbar { (parts::filters(visit, &["function"], functions::filter_fields(visit, &known, &[]))) } };
    let overview = match profiles.overview(&visit.project, &filter, &typed) {
        Err(ServiceError::NotFound(reason)) => return outside_production(visit, &typed, &reason),
        other => other?.filter(|overview| !overview.course.points.is_empty()),
    };
    let Some(overview) = overview else {
        return Ok(Page::new(
            parts::name(&typed),
            html! { div.title { h1 { (typed) } } (toolbar) (functions::no_match(visit, &known, &["function"])) },
        ));
    };
    let (function, unit) = (&overview.function, overview.sample_type.unit);
    let (from, to) = (visit.params.time("from")?, visit.params.time("to")?);
    let picked =
        Filter { since: filter.since.max(from), until: filter.until.into_iter().chain(to).min(), ..filter };
    let query = ExampleQuery {
        order: visit.params.named("order")?.unwrap_or_default(),
        min: visit.params.parsed("min")?,
        max: visit.params.parsed("max")?,
        limit: Some(EXAMPLES_A_PAGE),
        cursor: visit.params.parsed("cursor")?,
    };
    let (examples, next) = profiles.examples_of(&visit.project, &picked, &overview, &query)?;
    let (tree, neighbours) = profiles.neighbours(&visit.project, &overview, &examples)?;
    let spread = Percentiles::from(&overview.course.overall);
    let merged = function_params(visit.params.only(&FILTERS), &function.package, &function.name)
        .with("sample_type", &overview.sample_type.name);
    let place = tree
        .functions
        .iter()
        .find(|other| (&other.package, &other.name) == (&function.package, &function.name))
        .and_then(|own| Some((own.file.as_ref()?, own.line)));
    let body = html! {
        div.title {
            h1 { (functions::short_name(&function.package, &function.name)) }
            p.faint { (function.package) }
            @if let Some((file, line)) = place.filter(|(file, _)| **file != function.package) { p.faint { code { (file) @if let Some(line) = line { ":" (line) } } } }
            a.button href=[visit.link("profile", merged)] { "Merged flame graph" }
        }
        (toolbar)
        dl.figures {
            div { dt { "Profiles" } dd { (grouped(spread.profiles)) } }
            @for (title, value) in [("p50", spread.p50), ("p75", spread.p75), ("p95", spread.p95), ("p99", spread.p99)] { div { dt { (title) } dd { (amount(value, unit)) } } }
        }
        div.columns.uneven { (course(visit, &overview, from)) (distribution(visit, &overview, query.min)) }
        (function_usage::section(visit, &function.package, &function.name)?.unwrap_or_default())
        section #examples {
            div.toolbar {
                h2 {
                    "Examples"
                    @if let Some((min, max)) = query.min.zip(query.max) { " from " (amount(min, unit)) " to " (amount(max, unit)) }
                    @if let Some(from) = from { " from " (parts::moment(from)) @if let Some(to) = to { " to " (parts::moment(to)) } }
                }
                @if from.is_some() || query.min.is_some() { a href=[visit.link("function", visit.params.without(&PICK))] { "Show all" } }
                nav.tabs aria-label="Order" { @for (value, title) in [("", "Worst"), ("typical", "Typical"), ("latest", "Latest")] { (parts::tab(visit, "order", value, html! { (title) })) } }
            }
            (example_table(visit, &overview, &examples))
            @if let Some(next) = next { nav.pager aria-label="Pages" { a rel="next" href=[visit.changing("cursor", next).map(|link| link + "#examples")] { "Next →" } } }
        }
        @if neighbours.total > 0 {
            div.columns {
                (neighbour_table(visit, &tree, "Called by", "Nothing: it is a root", &neighbours.callers, neighbours.total))
                (neighbour_table(visit, &tree, "Spends it in", "Its own code", &neighbours.callees, neighbours.total))
            }
            p.faint { "Callers and callees are from the first " (count(tree.profiles, "example")) " above." }
        }
    };
    Ok(Page::new(parts::name(&function.name), body))
}

/// The page of a function that only benchmarks know.
fn outside_production(visit: &Visit, typed: &str, reason: &str) -> Result<Page, Problem> {
    // Both the package and the name may hold colons.
    for (package, name) in
        typed.match_indices(':').take(8).map(|(colon, _)| (&typed[..colon], &typed[colon + 1..]))
    {
        if let Some(section) = function_usage::section(visit, package, name)? {
            let body = html! { div.title { h1 { (functions::short_name(package, name)) } p.faint { (package) } } p.faint { "No production profile has this function." } (section) };
            return Ok(Page::new(parts::name(name), body));
        }
    }
    Err(Problem::new(StatusCode::NOT_FOUND, reason))
}

/// A column of a chart that lists the profiles behind it.
fn column(
    visit: &Visit,
    plot: &Plot,
    (left, right): (f64, f64),
    pick: [(&str, String); 2],
    is_picked: bool,
    label: &str,
    content: Markup,
) -> Markup {
    let params =
        pick.into_iter().fold(visit.params.without(&PICK), |params, (key, value)| params.with(key, value));
    let width = format!("{:.2}%", 100.0 * (plot.x.share(right) - plot.x.share(left)));
    html! {
        a.column href=[visit.link("function", params).map(|link| link + "#examples")] aria-current=[is_picked.then_some("true")] {
            title { (label) }
            rect x=(plot.left(left)) width=(width) height="100%" {}
            (content)
        }
    }
}

fn course(visit: &Visit, overview: &FunctionOverview, picked: Option<Timestamp>) -> Markup {
    let (course, unit) = (&overview.course, overview.sample_type.unit);
    let step = course.step_seconds as f64;
    let start = |time: Timestamp| time.as_second() as f64;
    let x = Axis::over(course.points.iter().flat_map(|point| [start(point.time), start(point.time) + step]));
    let plot = Plot {
        x,
        y: Axis::for_levels(course.points.iter().map(|point| point.percentiles.p99 as f64).chain([0.0])),
    };
    type Line = (&'static str, fn(&Percentiles) -> i64);
    let lines: [Line; 4] = [
        ("p50", |spread| spread.p50),
        ("p75", |spread| spread.p75),
        ("p95", |spread| spread.p95),
        ("p99", |spread| spread.p99),
    ];
    let named = overview.releases.iter().filter_map(|release| Some((release.first, release.name.as_ref()?)));
    let releases = named
        .rev()
        .take(40)
        .map(|(first, name)| (start(first), "quiet", perftrail_text::excerpt(name, 24), None));
    html! {
        figure.card {
            figcaption {
                h2 { (parts::name(&overview.sample_type.name)) " per profile" }
                span.legend { @for (index, (title, _)) in lines.iter().enumerate() { span class={ "key series-" (index) } { (title) } } }
            }
            div.plot { svg {
                (plot.axes(&x.time_ticks(), |value| amount(value as i64, unit)))
                (plot.paths(html! {
                    @for (index, (_, value)) in lines.iter().enumerate().rev() {
                        (plot.line(&format!("series-{index}"), &Vec::from_iter(course.points.iter().map(|point| (start(point.time) + step / 2.0, value(&point.percentiles) as f64)))))
                    }
                }))
                (plot.rules(releases.collect()))
                @for point in &course.points {
                    @let end = point.time + SignedDuration::from_secs(course.step_seconds) - SignedDuration::from_micros(1);
                    @let figures = lines.map(|(title, value)| format!("{title} {}", amount(value(&point.percentiles), unit))).join(", ");
                    @let label = format!("{}: {figures}; {}", point.time.strftime("%Y-%m-%d %H:%M"), count(point.percentiles.profiles as usize, "profile"));
                    (column(visit, &plot, (start(point.time), start(point.time) + step), [("from", point.time.to_string()), ("to", end.to_string())], picked == Some(point.time), &label, html! {}))
                }
            } }
        }
    }
}

fn distribution(visit: &Visit, overview: &FunctionOverview, picked: Option<i64>) -> Markup {
    let (bars, unit) = (overview.course.overall.histogram(BARS), overview.sample_type.unit);
    let tallest = bars.iter().map(|(_, profiles)| *profiles).max().unwrap_or(0);
    let plot =
        Plot { x: Axis::over([0.0, bars.len().max(8) as f64]), y: Axis::over([0.0, 1.05 * tallest as f64]) };
    let ticks = bars.iter().enumerate().skip(bars.len() / 12).step_by(bars.len().div_ceil(4).max(2));
    let ticks: Vec<_> = ticks
        .map(|(index, (range, _))| (index as f64 + 0.5, amount(range.start().midpoint(*range.end()), unit)))
        .collect();
    html! {
        figure.card #distribution {
            figcaption { h2 { "Distribution" } span.faint { "profiles; click a bar to list them" } }
            div.plot { svg {
                (plot.axes(&ticks, |value| if value.fract() == 0.0 { grouped(value as u64) } else { String::new() }))
                @for (index, (range, profiles)) in bars.iter().enumerate().filter(|(_, (_, profiles))| *profiles > 0) {
                    @let (left, height) = (index as f64, (*profiles as f64).max(0.012 * plot.y.high));
                    @let label = format!("{} to {}: {}", amount(*range.start(), unit), amount(*range.end(), unit), count(*profiles as usize, "profile"));
                    @let bar = html! { rect.bar x=(plot.left(left + 0.08)) width=(plot.left(0.84)) y=(plot.top(height)) height=(plot.top(plot.y.high - height)) {} };
                    (column(visit, &plot, (left, left + 1.0), [("min", range.start().to_string()), ("max", range.end().to_string())], picked == Some(*range.start()), &label, bar))
                }
            } }
        }
    }
}

fn example_table(visit: &Visit, overview: &FunctionOverview, examples: &[Example]) -> Markup {
    let (function, unit) = (&overview.function, overview.sample_type.unit);
    let text = |text: &Option<String>| parts::name(text.as_deref().unwrap_or_default());
    html! {
        @if examples.is_empty() {
            p.faint { "No profile with this function is within these bounds." }
        } @else {
            div.scroll { table {
                thead { tr { th { "Start (UTC)" } th.figure { "Charged" } th.figure.wide { "Longest" } th.figure.wide { "Stretches" } th { "Transaction" } th.wide { "Release" } th.wide { "Kind" } } }
                tbody {
                    @for example in examples {
                        tr {
                            @let own = visit.link("profile", example_params(example, &overview.sample_type.name, &function.package, &function.name));
                            td.whole { a href=[if example.is_stored { own } else { example.url.clone() }] { (parts::moment(example.start)) } }
                            @for (class, value) in [("figure", example.sum), ("figure wide", example.max)] { td class=(class) { (amount(value, unit)) } }
                            td.figure.wide { (amount(example.count as i64, Unit::Samples)) }
                            td.name { (text(&example.transaction_name)) }
                            td.wide { (text(&example.release)) }
                            td.wide.faint { @if example.is_continuous { "continuous" } @else if example.transaction_name.is_some() { "transaction" } @else { "profile" } }
                        }
                    }
                }
            } }
        }
    }
}

fn neighbour_table(
    visit: &Visit,
    tree: &CallTree,
    title: &str,
    none: &str,
    shares: &[(Option<usize>, i64)],
    total: i64,
) -> Markup {
    html! {
        section {
            h2 { (title) }
            div.scroll { table { tbody {
                @for (function, value) in shares.iter().take(NEIGHBOURS) {
                    tr {
                        td.name { @match function.map(|index| &tree.functions[index]) { Some(other) => (function_name(visit, &other.package, &other.name)), None => span.faint { (none) } } }
                        td.figure { (parts::share(*value as f64 / total as f64)) }
                    }
                }
            } } }
        }
    }
}
