//! A comparison as one HTML file that needs no server.

use maud::{Markup, PreEscaped, html};
use perftrail_bench::readable::{self, Packages};
use perftrail_bench::{Comparison, Row, SeriesKey};
use perftrail_model::Retraction;
use perftrail_model::readable::verdict;
use perftrail_profile::diff::Diff;
use perftrail_text::count;

use super::assets::{LIST_SCRIPT, STYLE, digest};
use super::parts::results::{self, RowExtras};
use super::parts::{listed_results, suspects, text};
use super::{charts, layout};

/// What a report shows.
pub struct Report<'a> {
    pub comparison: &'a Comparison,
    pub retraction: Option<&'a Retraction>,
    /// The regressions that profiles explain.
    pub diffs: &'a [(SeriesKey, Diff)],
}

/// Renders a comparison as a whole HTML document, with its stylesheet and script inline.
pub fn comparison_report(&Report { comparison, retraction, diffs }: &Report) -> String {
    let title = title(comparison);
    let packages = Packages::of(comparison.results.iter().map(|row| &*row.pkg));
    let has_history = comparison.results.iter().any(|row| row.history.is_some());
    let extras =
        |_, row: &Row| RowExtras { sparkline: sparkline(row), history_link: None, samples_link: None };
    let content = html! {
        div.title { h1 { (title) } }
        (facts(comparison))
        (results::retraction_notice(retraction))
        (results::warnings(comparison))
        (results::geomeans(comparison, &packages, |_| None))
        div.without-history[!has_history] { (listed_results::section(comparison, &packages, extras)) }
        @for (series, diff) in diffs {
            h2 { (text::name(&series.name)) " " (text::name(&series.unit)) ": " (text::sentence(&verdict(diff))) }
            (suspects::table(diff, |_| None))
            (suspects::hunk(diff, None))
        }
        script { (PreEscaped(&*LIST_SCRIPT)) }
    };
    let policy = format!(
        "default-src 'none'; script-src '{}'; style-src '{}'; img-src data:; base-uri 'none'",
        digest(&LIST_SCRIPT),
        digest(STYLE)
    );
    let head = html! { meta http-equiv="Content-Security-Policy" content=(policy); };
    layout::self_contained(&title, head, content)
}

fn title(comparison: &Comparison) -> String {
    let results = count(comparison.summary.total, "result");
    if results::is_recorded(comparison) {
        return format!("{results} recorded");
    }
    format!("{results}: {}", readable::summary(&comparison.summary))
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
