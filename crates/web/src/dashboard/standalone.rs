//! A comparison as one HTML file that needs no server.
//!
//! A browser is slow to lay out thousands of rows. So the table holds only the first ones, and all rows go
//! into the file as text, from which `report.js` shows those that the reader searches, sorts or pages to.

use std::collections::BTreeMap;

use maud::{Markup, PreEscaped, html};
use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Comparison, Row};
use perftrail_text::count;
use serde::{Serialize, Serializer};

use super::assets::{STYLE, digest};
use super::parts::results::{self, RowExtras};
use super::parts::text;
use super::{charts, layout};

const SCRIPT: &str = include_str!("../../assets/report.js");
/// This many rows show even without the script, which some hosts of CI artifacts block.
const ROWS_PER_PAGE: usize = 200;

/// A row of the table as the script gets it. In JSON it is an array, which keeps the file small.
struct RenderedRow {
    html: String,
    /// The tab that lists it besides that of all results. A derived row has none.
    tab: &'static str,
    /// The lower-case text that a search looks in.
    search_text: String,
}

impl Serialize for RenderedRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.html, self.tab, &self.search_text).serialize(serializer)
    }
}

/// Renders a comparison as a whole HTML document, with its stylesheet and script inline.
pub fn comparison_report(comparison: &Comparison) -> String {
    let summary = &comparison.summary;
    let title = format!("{}: {}", count(summary.total, "result"), readable::summary(summary));
    let packages = Packages::of(comparison.results.iter().map(|row| &*row.pkg));
    let content = html! {
        div.title { h1 { (title) } }
        (facts(comparison))
        (results::warnings(comparison))
        (results::geomeans(comparison, &packages, |_| None))
        (toolbar(comparison))
        (scripted_table(comparison, &packages))
    };
    let policy = format!(
        "default-src 'none'; script-src '{}'; style-src '{}'; img-src data:; base-uri 'none'",
        digest(SCRIPT),
        digest(STYLE)
    );
    let head = html! { meta http-equiv="Content-Security-Policy" content=(policy); };
    layout::self_contained(&title, head, content)
}

fn facts(comparison: &Comparison) -> Markup {
    let metadata = &comparison.metadata;
    let dashboard_url = comparison.url.as_ref().filter(|url| url.starts_with("http"));
    html! {
        p.facts {
            @if let Some(commit) = &metadata.commit {
                span { (text::commits(None, metadata.baseline_commit.as_deref(), commit)) }
            }
            span { (text::stream_name(metadata)) }
            @if let Some(url) = dashboard_url { span { a href=(url) { "Open in the dashboard" } } }
        }
    }
}

fn toolbar(comparison: &Comparison) -> Markup {
    html! {
        div.toolbar {
            nav.tabs aria-label="Verdict" {
                @for (value, label) in results::verdict_tabs(comparison) {
                    a href="#" data-verdict=(value) { (label) }
                }
            }
            div.filters { label.grow { "Search" input #search type="search"; } }
        }
    }
}

/// The table with its first rows, followed by the data of all rows and the script that shows them.
fn scripted_table(comparison: &Comparison, packages: &Packages) -> Markup {
    let rows: Vec<_> = comparison.results.iter().map(|row| render_row(row, packages)).collect();
    let orders: BTreeMap<_, _> =
        results::sort_keys().map(|key| (key, sorted_indices(&comparison.results, key))).collect();
    let first_rows = html! {
        @for &index in orders[results::BY_IMPORTANCE].iter().take(ROWS_PER_PAGE) {
            (PreEscaped(&rows[index].html))
        }
    };
    let sort_heading = |class: &str, title: &str, key: &str| {
        html! { th class=(class) { a href="#" data-sort=(key) { (title) } } }
    };
    let has_history = comparison.results.iter().any(|row| row.history.is_some());
    let data = serde_json::json!({"rows": rows, "orders": orders, "pageSize": ROWS_PER_PAGE});
    html! {
        div.without-history[!has_history] { (results::table(sort_heading, first_rows)) }
        p.pager {
            span #shown.faint role="status" { (count(rows.len().min(ROWS_PER_PAGE), "result")) " shown" }
            button #more hidden { "Show more" }
        }
        (text::script_data(&data))
        script type="module" { (PreEscaped(SCRIPT)) }
    }
}

fn render_row(row: &Row, packages: &Packages) -> RenderedRow {
    let extras = RowExtras { sparkline: sparkline(row), history_link: None, samples_link: None };
    RenderedRow {
        html: results::row(row, packages, extras).into_string(),
        tab: if row.derived_from.is_some() { "" } else { row.verdict.as_str() },
        search_text: format!("{} {} {}", row.pkg, row.name, row.unit).to_lowercase(),
    }
}

/// The row's history, which ends in a dot for the experiment if that is on the same scale.
fn sparkline(row: &Row) -> Markup {
    let Some(history) = &row.history else { return html! {} };
    let mut values: Vec<f64> = history.values.iter().copied().map(f64::from).collect();
    let mut mark = None;
    if !history.are_ratios
        && let Some(experiment) = row.experiment
    {
        mark = Some(values.len());
        values.push(experiment.median);
    }
    charts::sparkline(&values, mark, text::verdict_class(row.verdict), "History")
}

/// The positions of `rows`, in the order that `key` sorts them in.
fn sorted_indices(rows: &[Row], key: &str) -> Vec<usize> {
    let mut sorted: Vec<&Row> = rows.iter().collect();
    results::sort(&mut sorted, key);
    sorted.into_iter().filter_map(|row| rows.element_offset(row)).collect()
}
