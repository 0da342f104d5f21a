//! A comparison's results as HTML, for its page and for the self-contained report.

use maud::{Markup, html};
use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Comparison, Estimate, Geomean, Row};
use perftrail_text::{count, grouped};

use super::charts;
use super::layout::sentence;
use super::parts::{self, tone};

const MAX_GEOMEANS: usize = 150;

/// The class and title of each column, and the key of the order that it sorts by.
const COLUMNS: [(&str, &str, Option<&str>); 9] = [
    ("verdict", "Verdict", Some("")),
    ("", "Benchmark", Some("name")),
    ("wide", "Unit", None),
    ("figure wide", "Baseline", None),
    ("figure wide", "Experiment", Some("value")),
    ("figure", "Change", Some("change")),
    ("wide", "95% interval", None),
    ("", "History", None),
    ("figure wide", "p", Some("p")),
];

/// What a row links to, and the chart of its past.
pub struct Surroundings {
    pub history: Markup,
    pub history_link: Option<String>,
    pub samples_link: Option<String>,
}

pub fn sort(rows: &mut [&Row], key: &str) {
    let by = |rows: &mut [&Row], figure: fn(&Row) -> Option<f64>| {
        rows.sort_by(|a, b| figure(a).unwrap_or(f64::INFINITY).total_cmp(&figure(b).unwrap_or(f64::INFINITY)))
    };
    match key {
        "name" => rows.sort_by(|a, b| (&a.pkg, &a.name).cmp(&(&b.pkg, &b.name))),
        "value" => by(rows, |row| Some(-row.experiment?.median)),
        "change" => by(rows, |row| {
            row.medians().map(|_| if row.is_worse() { -row.distance() } else { row.distance() })
        }),
        "p" => by(rows, |row| row.p),
        _ => rows.sort_by(|a, b| a.cmp_importance(b)),
    }
}

pub fn orders() -> impl Iterator<Item = &'static str> {
    COLUMNS.into_iter().filter_map(|(.., key)| key)
}

/// `sorter` makes the heading of a sortable column from its class, title and key.
pub fn table(sorter: impl Fn(&str, &str, &str) -> Markup, rows: Markup) -> Markup {
    html! {
        div.scroll { table.results {
            thead { tr { @for (class, title, key) in COLUMNS { @if let Some(key) = key { (sorter(class, title, key)) } @else { th class=(class) { (title) } } } } }
            tbody { (rows) }
        } }
    }
}

pub fn row(row: &Row, packages: &Packages, around: Surroundings) -> Markup {
    let side =
        |side: Option<Estimate>| side.map(|side| readable::estimate(&side, &row.unit)).unwrap_or_default();
    let interval = readable::change_interval(row).zip(row.low.zip(row.center).zip(row.high));
    html! {
        tr {
            td.verdict { span class={ "badge " (tone(row.verdict)) } { (row.verdict) } }
            td.name {
                a href=[&around.history_link] { (parts::name(&row.name)) } " "
                span.faint { (parts::name(packages.short(&row.pkg))) span.narrow { " " (parts::name(&row.unit)) } }
                @if let Some(note) = &row.note { small { (note) } }
                @if let Some(cause) = &row.cause { small { "Cause: " (parts::name(cause)) } }
                @if let Some(reason) = &row.muted { small { "Muted: " (parts::name(reason)) } }
            }
            td.wide { (parts::name(&row.unit)) }
            td.figure.wide { (side(row.baseline)) }
            td.figure.wide { a href=[&around.samples_link.as_ref().filter(|_| row.experiment.is_some())] { (side(row.experiment)) } }
            td class={ "figure " (tone(row.verdict)) } { @if let Some(change) = readable::change(row) { a href=[&around.samples_link] { (change) } } }
            td.wide { @if let Some((label, ((low, center), high))) = interval { (charts::interval([low, center, high], tone(row.verdict), &label)) } }
            td { (around.history) }
            td.figure.wide { (row.p.map(readable::p_value).unwrap_or_default()) }
        }
    }
}

/// Each verdict that occurs, as the value and label of a tab.
pub fn verdict_tabs(comparison: &Comparison) -> Vec<(&'static str, Markup)> {
    let label = |title: &str, class: &str, count: usize| html! { span class=(class) { (title) } " " span.count { (grouped(count as u64)) } };
    let counts = comparison.summary.counts().filter(|(_, count)| *count > 0);
    let tabs =
        counts.map(|(verdict, count)| (verdict.as_str(), label(verdict.as_str(), tone(verdict), count)));
    [("", label("all", "", comparison.summary.total))].into_iter().chain(tabs).collect()
}

pub fn warnings(comparison: &Comparison) -> Markup {
    html! {
        @if !comparison.warnings.is_empty() {
            details.notice open[comparison.warnings.len() <= 2] {
                summary { (count(comparison.warnings.len(), "warning")) }
                ul {
                    @for warning in &comparison.warnings {
                        li {
                            @if let Some(file) = &warning.file { code { (file) @if let Some(line) = warning.line { ":" (line) } } " " }
                            (sentence(&warning.message))
                        }
                    }
                }
            }
        }
    }
}

/// Those that moved most come first. `link` leads to a package's results.
pub fn geomeans(
    comparison: &Comparison,
    packages: &Packages,
    link: impl Fn(&str) -> Option<String>,
) -> Markup {
    let mut ranked: Vec<(&Geomean, f64)> =
        comparison.geomeans.iter().filter_map(|geomean| Some((geomean, geomean.ratio?))).collect();
    ranked.sort_by(|a, b| b.1.ln().abs().total_cmp(&a.1.ln().abs()));
    let chip = |&(geomean, ratio): &(&Geomean, f64)| {
        html! {
            li {
                a href=[link(&geomean.pkg)] { @if geomean.pkg.is_empty() { "no package" } @else { (parts::name(packages.short(&geomean.pkg))) } }
                " " span.faint { (parts::name(&geomean.unit)) } " " span.figure title=(count(geomean.n, "benchmark")) { (readable::ratio(ratio)) }
            }
        }
    };
    let (first, rest) = ranked
        .split_at(ranked.iter().take(8).filter(|(_, ratio)| *ratio != 1.0).count().max(ranked.len().min(1)));
    html! {
        @if !first.is_empty() {
            section.geomeans {
                h2 { "Geomeans by package" }
                ul.chips { @for entry in first { (chip(entry)) } }
                @if !rest.is_empty() {
                    details {
                        summary { (grouped(rest.len() as u64)) " that moved less" }
                        ul.chips { @for entry in rest.iter().take(MAX_GEOMEANS) { (chip(entry)) } }
                        @if rest.len() > MAX_GEOMEANS { p.faint { "The JSON of this comparison has the others." } }
                    }
                }
            }
        }
    }
}
