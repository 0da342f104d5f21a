//! A comparison in each of its formats, led by what matters.

use anstyle::Style;
use anyhow::Result;
use perftrail_api::AsDocument;
use perftrail_bench::readable::Packages;
use perftrail_bench::{Comparison, Gate, Geomean, NOISE_FLOOR, SeriesKey, Verdict, readable, write_rows};
use perftrail_model::Retraction;
use perftrail_profile::diff::Diff;
use perftrail_text::count;
use perftrail_web::{Report, comparison_report};
use serde::Serialize;

use super::causes::{Explained, add_diffs, explained};
use super::comparison_tables::{
    by_importance, geomean_table, metadata_table, section_heading, verdict_table,
};
use super::page::Page;
use super::{junit, pull_request, stderr, stdout};
use crate::args::{Format, OutputArgs};

/// Up to this many results fit on a screen, so that none needs to be hidden.
const SCREENFUL: usize = 30;

/// What a command adds to the plain view of a comparison.
#[derive(Default)]
pub struct Options<'a> {
    /// Text lists every result and geomean, however many there are.
    pub all: bool,
    /// Text ends with the run's metadata.
    pub with_metadata: bool,
    /// Markdown and JUnit say what passed and failed this gate, and tables what could have been shown.
    pub gate: Option<&'a Gate>,
    /// The regressions that are explained down to their lines.
    pub diffs: &'a [(SeriesKey, Diff)],
    /// HTML says that the run was withdrawn, since a file is read without the command's warnings.
    pub retraction: Option<&'a Retraction>,
}

/// The API's document, with what only a measurement knows.
#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    comparison: AsDocument<'a, Comparison>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    explanations: Vec<Explained>,
}

/// Prints the comparison, and then its warnings.
pub fn print(comparison: &Comparison, args: &OutputArgs, options: &Options) -> Result<()> {
    let limited = args.limit.map(|limit| most_important(comparison, limit as usize));
    let comparison = limited.as_ref().unwrap_or(comparison);
    let print_text = |text: String| stdout::print(|out| out.write_all(text.as_bytes()));
    match args.format {
        Format::Html => {
            let report = Report { comparison, retraction: options.retraction, diffs: options.diffs };
            print_text(comparison_report(&report))?
        }
        Format::Junit => print_text(junit::report(comparison, options.gate))?,
        Format::Markdown => print_text(pull_request::report(comparison, options.gate, options.diffs))?,
        format => stdout::print_document(
            format,
            &Document { comparison: AsDocument(comparison), explanations: explained(options.diffs) },
            |out| write_rows(out, &comparison.results),
            || page(comparison, options),
        )?,
    }
    stderr::warnings(&comparison.warnings);
    Ok(())
}

/// The comparison with only its most important results. Its summary still counts them all.
fn most_important(comparison: &Comparison, limit: usize) -> Comparison {
    let mut ranked = by_importance(comparison);
    ranked.sort_by_key(|row| row.derived_from.is_some());
    let results = ranked.into_iter().take(limit).cloned().collect();
    Comparison { results, ..comparison.clone() }
}

fn page(comparison: &Comparison, options: &Options) -> Page {
    let summary = &comparison.summary;
    let lists_everything = options.all || summary.total <= SCREENFUL;
    let mut listed = by_importance(comparison);
    listed.retain(|row| match row.verdict {
        Verdict::Unchanged => lists_everything,
        Verdict::Inconclusive => lists_everything || summary.inconclusive <= SCREENFUL,
        _ => options.all || row.derived_from.is_none(),
    });
    let packages = Packages::of(comparison.results.iter().map(|row| &*row.pkg));

    let mut page = Page::default();
    page.heading(format!("{}: {}", count(summary.total, "result"), readable::summary(summary)), Style::new());
    for rows in listed.chunk_by(|a, b| a.verdict == b.verdict) {
        let verdict = rows[0].verdict;
        let (title, style) = section_heading(verdict);
        page.heading(title, style);
        page.table(verdict_table(verdict, rows, &packages, options.gate.is_some()));
    }

    let geomeans: Vec<_> = comparison
        .geomeans
        .iter()
        .filter(|geomean| is_notable(geomean, options.all, lists_everything))
        .collect();
    if !geomeans.is_empty() {
        let title = if lists_everything { "Geomeans" } else { "Geomeans that moved by 2% or more" };
        page.heading(title, Style::new());
        page.table(geomean_table(&geomeans, &packages));
    }

    let hidden = summary.total - listed.len();
    if hidden > 0 {
        let is_limited = comparison.results.len() < summary.total;
        let remedy = if is_limited { "drop --limit to see more" } else { "--all lists them" };
        page.line(format!("{} not shown; {remedy}.", count(hidden, "result")));
    }
    add_diffs(&mut page, options.diffs);
    if options.with_metadata {
        page.table(metadata_table(&comparison.metadata));
    }
    page
}

fn is_notable(geomean: &Geomean, all: bool, lists_everything: bool) -> bool {
    let Some(ratio) = geomean.ratio else { return false };
    // Counters that stay put would bury the rest, even in a small comparison.
    let has_moved = if lists_everything { ratio != 1.0 } else { (ratio - 1.0).abs() >= NOISE_FLOOR };
    geomean.n > 1 && (all || has_moved)
}
