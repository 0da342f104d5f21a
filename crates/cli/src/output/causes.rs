//! The functions and lines behind a slowdown, as `explain`, `measure` and `bisect` show them.

use std::sync::Arc;

use anstyle::Style;
use perftrail_api::Documented;
use perftrail_api::documents;
use perftrail_bench::SeriesKey;
use perftrail_model::readable::{diff_amount, diff_basis, hunk_lines, name_in_verdict, short_name, verdict};
use perftrail_profile::diff::{Diff, Suspect};
use perftrail_text::table::{Cell, Table};
use serde::Serialize;

use super::page::Page;

/// Below a comparison, this many regressions are explained, each with this many functions.
const MAX_EXPLAINED: usize = 3;
const FUNCTIONS_BELOW_RESULTS: usize = 3;

/// The document of one result's explanation. Only the command line prints it.
#[derive(Serialize)]
pub struct Explained {
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
    summary: String,
    /// Its own `unit` is that of the profiles.
    diff: documents::Diff,
}

pub fn explained(diffs: &[(SeriesKey, Diff)]) -> Vec<Explained> {
    let document = |(series, diff): &(SeriesKey, Diff)| {
        let SeriesKey { pkg, name, unit } = series.clone();
        Explained { pkg, name, unit, summary: verdict(diff), diff: diff.to_document() }
    };
    diffs.iter().map(document).collect()
}

/// The verdict, the likeliest functions, and the first one's hunk. `series` is the result that is explained.
pub fn add_diff(page: &mut Page, diff: &Diff, series: Option<&SeriesKey>, max_functions: usize) {
    let suspects = diff.notable_functions(max_functions).into_iter();
    let rows = suspects.enumerate().map(|(rank, it)| suspect_cells(diff, it, series.filter(|_| rank == 0)));
    let headings = ["Benchmark", "Function", "Before", "After", "Change", "±", "Explains", "Where"];
    page.heading(heading(diff), Style::new());
    page.table(Table::new(&headings).with_rows(rows));
    if let Some(hunk) = diff.hunk() {
        page.diff(hunk_lines(diff, hunk));
    }
    if !diff.functions.is_empty() && diff.functions.iter().all(|suspect| suspect.is_edited == Some(false)) {
        page.line("The diff edits none of the functions in these profiles.");
    }
    page.line(diff_basis(diff));
}

/// Explains the worst regressions. One whose likeliest function has been shown already is left out.
pub fn add_diffs(page: &mut Page, diffs: &[(SeriesKey, Diff)]) {
    let mut shown = Vec::new();
    for (series, diff) in diffs {
        let likeliest = diff.functions.first().map(|first| short_name(&first.function.name));
        if shown.len() < MAX_EXPLAINED && !shown.contains(&likeliest) {
            shown.push(likeliest);
            add_diff(page, diff, Some(series), FUNCTIONS_BELOW_RESULTS);
        }
    }
}

/// The verdict quotes the cause in a code span, which a backtick in the name must not end.
fn heading(diff: &Diff) -> String {
    let Some(cause) = diff.cause() else { return verdict(diff) };
    let name = name_in_verdict(&cause.function.name);
    verdict(diff).replacen(&name, &name.replace('`', "'"), 1)
}

fn suspect_cells(diff: &Diff, suspect: &Suspect, series: Option<&SeriesKey>) -> [Cell; 8] {
    let function = &suspect.function;
    let amount = |value| diff_amount(diff, value);
    let mark = match (suspect.is_new, suspect.is_edited) {
        (true, Some(false)) if suspect.change > suspect.margin() => " (now called)",
        (true, None) => " (new)",
        (_, Some(true)) => " (edited)",
        _ => "",
    };
    let sign = if suspect.change > 0.0 { "+" } else { "" };
    let share = match suspect.share {
        Some(share) if suspect.is_cause => format!("{:.0}%", 100.0 * share),
        _ => "unclear".to_owned(),
    };
    let place = function.file.as_ref().map(|file| match function.line {
        Some(line) => format!("{file}:{line}"),
        None => file.to_string(),
    });
    [
        Cell::maybe(series, |series| Cell::text(format!("{} {}", series.name, series.unit))),
        Cell::text(format!("{}{mark}", short_name(&function.name))),
        Cell::figure(amount(suspect.baseline)),
        Cell::figure(amount(suspect.experiment)),
        Cell::figure(format!("{sign}{}", amount(suspect.change))),
        Cell::figure(amount(suspect.margin())),
        Cell::figure(share),
        Cell::maybe(place, Cell::text),
    ]
}
