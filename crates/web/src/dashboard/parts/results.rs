//! A comparison's results as HTML, for its page and for the single-file report.

use maud::{Markup, html};
use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Comparison, Estimate, Geomean, Row, Verdict};
use perftrail_model::Retraction;
use perftrail_text::{count, grouped};

use super::text::{self, verdict_class};
use crate::dashboard::charts::{self, Interval};

/// The key of the default order.
const BY_IMPORTANCE: &str = "";

/// More warnings than this start folded, so that they do not push the results out of sight.
const MAX_UNFOLDED_WARNINGS: usize = 2;
const MAX_UNFOLDED_GEOMEANS: usize = 8;
const MAX_FOLDED_GEOMEANS: usize = 150;
/// A reader notices if a change and the ratio of the medians beside it differ by this share.
const VISIBLE_GAP: f64 = 0.05;

/// The heading of a column in the table of results.
struct Column {
    /// `figure` aligns the column to the right, and `wide` hides it on narrow screens.
    class: &'static str,
    title: &'static str,
    /// The key that [`sort`] takes for this column, if it can be sorted by.
    sort_key: Option<&'static str>,
}

/// The cells of [`row`] are in this order, and `parts.css` hides columns by their position.
const COLUMNS: [Column; 9] = [
    Column { class: "verdict", title: "Verdict", sort_key: Some(BY_IMPORTANCE) },
    Column { class: "", title: "Benchmark", sort_key: Some("name") },
    Column { class: "wide", title: "Unit", sort_key: None },
    Column { class: "figure wide", title: "Baseline", sort_key: None },
    Column { class: "figure wide", title: "Experiment", sort_key: Some("value") },
    Column { class: "figure", title: "Change", sort_key: Some("change") },
    Column { class: "wide", title: "95% interval", sort_key: None },
    Column { class: "", title: "History", sort_key: None },
    Column { class: "figure wide", title: "p", sort_key: Some("p") },
];

/// The parts of a row that differ between the dashboard and the single-file report.
pub struct RowExtras {
    pub sparkline: Markup,
    pub history_link: Option<String>,
    pub samples_link: Option<String>,
}

/// Whether a run only recorded results. Without a baseline they have no verdicts, unless they failed.
pub fn is_recorded(comparison: &Comparison) -> bool {
    comparison.run_id.is_some() && comparison.metadata.baseline_commit.is_none()
}

pub fn sort_keys() -> impl Iterator<Item = &'static str> {
    COLUMNS.into_iter().filter_map(|column| column.sort_key)
}

/// Sorts by a column's key, with the largest, worst or most significant first. Any other key is the default.
pub fn sort(rows: &mut [&Row], key: &str) {
    match key {
        "name" => rows.sort_by(|a, b| (&a.pkg, &a.name).cmp(&(&b.pkg, &b.name))),
        "value" => sort_by_number(rows, |row| Some(-row.experiment?.median)),
        "change" => sort_by_number(rows, improvement),
        "p" => sort_by_number(rows, |row| row.p),
        _ => rows.sort_by(|a, b| a.cmp_importance(b)),
    }
}

/// Sorts in ascending order, with the rows that lack the number last.
fn sort_by_number(rows: &mut [&Row], number: fn(&Row) -> Option<f64>) {
    let rank = |row: &Row| number(row).unwrap_or(f64::INFINITY);
    rows.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
}

/// The size of a row's change, which is negative if it got worse. A row that lacks a side has none.
fn improvement(row: &Row) -> Option<f64> {
    row.medians()?;
    Some(if row.is_worse() { -row.distance() } else { row.distance() })
}

/// The table around `rows`. `sort_heading` makes a sortable column's heading from its class, title and key.
pub fn table(sort_heading: impl Fn(&str, &str, &str) -> Markup, rows: Markup) -> Markup {
    html! {
        div.scroll { table.results {
            thead { tr {
                @for Column { class, title, sort_key } in COLUMNS {
                    @match sort_key {
                        Some(key) => (sort_heading(class, title, key)),
                        None => th class=(class) { (title) },
                    }
                }
            } }
            tbody #rows { (rows) }
        } }
    }
}

pub fn row(row: &Row, packages: &Packages, is_recorded: bool, extras: RowExtras) -> Markup {
    let class = verdict_class(row.verdict);
    let estimate =
        |side: Option<Estimate>| side.map(|side| readable::estimate(&side, &row.unit)).unwrap_or_default();
    let experiment_link = if row.experiment.is_some() { extras.samples_link.as_ref() } else { None };
    let badge = html! { span class={ "badge " (class) } { (row.verdict) } };
    let detectable = readable::detectable(row).map(|least| format!("Detectable: {least}"));
    html! {
        tr {
            td.verdict { @if !is_recorded { (badge) } }
            td.name {
                @if is_recorded && row.verdict == Verdict::Failed { (badge) " " }
                a href=[&extras.history_link] { (text::name(&row.name)) } " "
                span.faint {
                    (text::name(packages.short(&row.pkg)))
                    span.narrow { " " (text::name(&row.unit)) }
                }
                @if let Some(note) = &row.note { small { (note) } }
                @if let (Some(detectable), Verdict::Inconclusive) = (&detectable, row.verdict) { small { (detectable) } }
                @if belies_its_medians(row) { small { "The change is that of paired rounds, not of these medians" } }
                @if let Some(unit) = &row.derived_from { small { "Follows from " (unit) } }
                @if let Some(cause) = &row.cause { small { "Cause: " (text::name(cause)) } }
                @if let Some(reason) = &row.muted { small { "Muted: " (text::name(reason)) } }
            }
            td.wide { (text::name(&row.unit)) }
            td.figure.wide { (estimate(row.baseline)) }
            td.figure.wide { a href=[experiment_link] { (estimate(row.experiment)) } }
            td class={ "figure " (class) } title=[&detectable] {
                @if let Some(change) = readable::change(row) { a href=[&extras.samples_link] { (change) } }
            }
            td.wide { (interval_chart(row).unwrap_or_default()) }
            td { (extras.sparkline) }
            td.figure.wide { (row.p.map(readable::p_value).unwrap_or_default()) }
        }
    }
}

fn belies_its_medians(row: &Row) -> bool {
    let of_medians = row.baseline.zip(row.experiment).map(|(before, after)| after.median / before.median);
    row.ratio
        .zip(of_medians)
        .is_some_and(|(ratio, of_medians)| (ratio / of_medians - 1.0).abs() > VISIBLE_GAP)
}

fn interval_chart(row: &Row) -> Option<Markup> {
    let label = readable::change_interval(row)?;
    let ratio = Interval { low: row.low?, center: row.center?, high: row.high? };
    Some(charts::ratio_interval(ratio, verdict_class(row.verdict), &label))
}

/// The value and label of the tab for all results, and of a tab for each verdict that occurs.
pub fn verdict_tabs(comparison: &Comparison) -> Vec<(&'static str, Markup)> {
    let label = |title: &str, class: &str, results: usize| {
        html! { span class=(class) { (title) } " " span.count { (grouped(results as u64)) } }
    };
    let mut tabs = vec![("", label("all", "", comparison.summary.total))];
    for (verdict, results) in comparison.summary.counts() {
        if results > 0 && !(is_recorded(comparison) && verdict == Verdict::Added) {
            tabs.push((verdict.as_str(), label(verdict.as_str(), verdict_class(verdict), results)));
        }
    }
    tabs
}

pub fn warnings(comparison: &Comparison) -> Markup {
    let warnings = &comparison.warnings;
    if warnings.is_empty() {
        return html! {};
    }
    html! {
        details.notice open[warnings.len() <= MAX_UNFOLDED_WARNINGS] {
            summary { (count(warnings.len(), "warning")) }
            ul {
                @for warning in warnings {
                    li {
                        @if let Some(file) = &warning.file {
                            code { (file) @if let Some(line) = warning.line { ":" (line) } } " "
                        }
                        (text::sentence(&warning.message))
                    }
                }
            }
        }
    }
}

pub fn retraction_notice(retraction: Option<&Retraction>) -> Markup {
    html! {
        @if let Some(retraction) = retraction {
            p.notice {
                "This run was retracted " @if let Some(by) = &retraction.by { "by " (by) " " } "on " (text::date(retraction.time)) ". "
                (retraction.note.as_deref().unwrap_or_default())
            }
        }
    }
}

/// The geomean of each package and unit, those that moved most first. `package_link` leads to its results.
pub fn geomeans(
    comparison: &Comparison,
    packages: &Packages,
    package_link: impl Fn(&str) -> Option<String>,
) -> Markup {
    let mut ranked: Vec<(&Geomean, f64)> =
        comparison.geomeans.iter().filter_map(|geomean| Some((geomean, geomean.ratio?))).collect();
    if ranked.is_empty() {
        return html! {};
    }
    // On a logarithmic scale, a halving is as large a move as a doubling.
    ranked.sort_by(|(_, a), (_, b)| b.ln().abs().total_cmp(&a.ln().abs()));
    let moved = ranked.iter().take(MAX_UNFOLDED_GEOMEANS).filter(|(_, ratio)| *ratio != 1.0).count();
    let (unfolded, folded) = ranked.split_at(moved.max(1));
    let chips = |geomeans: &[(&Geomean, f64)]| {
        html! {
            ul.chips {
                @for (geomean, ratio) in geomeans {
                    (geomean_chip(geomean, *ratio, packages, package_link(&geomean.pkg)))
                }
            }
        }
    };
    html! {
        section.geomeans {
            h2 { "Geomeans by package" }
            (chips(unfolded))
            @if !folded.is_empty() {
                details {
                    summary { (grouped(folded.len() as u64)) " that moved less" }
                    (chips(&folded[..folded.len().min(MAX_FOLDED_GEOMEANS)]))
                    @if folded.len() > MAX_FOLDED_GEOMEANS {
                        p.faint { "The JSON of this comparison has the others." }
                    }
                }
            }
        }
    }
}

fn geomean_chip(geomean: &Geomean, ratio: f64, packages: &Packages, link: Option<String>) -> Markup {
    html! {
        li {
            a href=[link] {
                @if geomean.pkg.is_empty() { "no package" }
                @else { (text::name(packages.short(&geomean.pkg))) }
            }
            " " span.faint { (text::name(&geomean.unit)) }
            " " span.figure title=(count(geomean.n, "benchmark")) { (readable::ratio(ratio)) }
        }
    }
}
