//! A comparison as one file that needs no server.

use maud::{PreEscaped, html};
use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Comparison, Row};
use perftrail_text::count;

use super::assets::{STYLE, digest};
use super::results::{self, Surroundings};
use super::{charts, layout, parts};

const SCRIPT: &str = include_str!("../../assets/report.js");
/// These show without the script, which some hosts of artifacts block.
const ROWS_A_PAGE: usize = 200;

pub fn comparison_report(comparison: &Comparison) -> String {
    let metadata = &comparison.metadata;
    let packages = Packages::of(comparison.results.iter().map(|row| &*row.pkg));
    let render = |row: &Row| {
        let history = html! {
            @if let Some(past) = &row.history {
                @let now = row.experiment.map(|side| side.median).filter(|_| !past.are_ratios);
                @let values = Vec::from_iter(past.values.iter().copied().map(f64::from).chain(now));
                (charts::spark(&values, now.map(|_| values.len() - 1), parts::tone(row.verdict), "History"))
            }
        };
        results::row(row, &packages, Surroundings { history, history_link: None, samples_link: None })
    };
    // A browser is slow to lay out thousands of rows, so the script keeps them as text until they show.
    let rows: Vec<_> = comparison
        .results
        .iter()
        .map(|row| {
            (render(row).0, row.verdict, format!("{} {} {}", row.pkg, row.name, row.unit).to_lowercase())
        })
        .collect();
    let order = |key| {
        let mut sorted = Vec::from_iter(&comparison.results);
        results::sort(&mut sorted, key);
        (key, Vec::from_iter(sorted.into_iter().filter_map(|row| comparison.results.element_offset(row))))
    };
    let orders: std::collections::BTreeMap<_, _> = results::orders().map(order).collect();
    let first = html! { @for &index in orders[""].iter().take(ROWS_A_PAGE) { (PreEscaped(&rows[index].0)) } };
    let sorter = |class: &str, title: &str, key: &str| html! { th class=(class) { a href="#" data-sort=(key) { (title) } } };
    let has_history = comparison.results.iter().any(|row| row.history.is_some());
    let title =
        format!("{}: {}", count(comparison.summary.total, "result"), readable::summary(&comparison.summary));
    let content = html! {
        div.title { h1 { (title) } }
        p.facts {
            @if let Some(commit) = &metadata.commit { span { (parts::commits(None, metadata.baseline_commit.as_deref(), commit)) } }
            span { (parts::stream_name(metadata)) }
            @if let Some(url) = comparison.url.as_ref().filter(|url| url.starts_with("http")) { span { a href=(url) { "Open in the dashboard" } } }
        }
        (results::warnings(comparison))
        (results::geomeans(comparison, &packages, |_| None))
        div.toolbar {
            nav.tabs aria-label="Verdict" { @for (value, label) in results::verdict_tabs(comparison) { a href="#" data-verdict=(value) { (label) } } }
            div.filters { label.grow { "Search" input #search type="search"; } }
        }
        div.without-history[!has_history] { (results::table(sorter, first)) }
        p.pager { span #shown.faint role="status" { (count(rows.len().min(ROWS_A_PAGE), "result")) " shown" } button #more hidden { "Show more" } }
        (parts::script_data(&serde_json::json!({"rows": rows, "orders": orders, "pageSize": ROWS_A_PAGE})))
        script type="module" { (PreEscaped(SCRIPT)) }
    };
    let policy = format!(
        "default-src 'none'; script-src '{}'; style-src '{}'; img-src data:; base-uri 'none'",
        digest(SCRIPT),
        digest(STYLE)
    );
    layout::self_contained(
        &title,
        html! { meta http-equiv="Content-Security-Policy" content=(policy); },
        content,
    )
}
