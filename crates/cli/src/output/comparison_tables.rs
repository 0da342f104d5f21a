//! The tables of a comparison, which the terminal and the pull request's report share.

use std::collections::HashSet;

use anstyle::Style;
use perftrail_bench::readable::Packages;
use perftrail_bench::{Comparison, Estimate, Geomean, Metadata, Row, Verdict, readable};
use perftrail_text::table::{Cell, Table};

use super::page::{BAD, DOUBTFUL, GOOD};

const RESULT_HEADINGS: [&str; 15] = [
    "Package",
    "Benchmark",
    "Unit",
    "Baseline",
    "Experiment",
    "Change",
    "95% interval",
    "Detectable",
    "p",
    "n",
    "History",
    "Noise",
    "Cause",
    "Muted",
    "Note",
];

/// The results, the most important first. Those of one verdict stay together.
pub fn by_importance(comparison: &Comparison) -> Vec<&Row> {
    let mut rows: Vec<_> = comparison.results.iter().collect();
    rows.sort_by(|a, b| a.cmp_importance(b));
    rows
}

/// The title and colour of the section that lists one verdict's results.
pub fn section_heading(verdict: Verdict) -> (&'static str, Style) {
    match verdict {
        Verdict::Regressed => ("Regressed", BAD),
        Verdict::Failed => ("Failed", BAD),
        Verdict::Suspect => ("Suspect (chance could explain these: rerun them)", DOUBTFUL),
        Verdict::Improved => ("Improved", GOOD),
        Verdict::Removed => ("Removed (only in the baseline)", Style::new()),
        Verdict::Added => ("Added (only in the experiment)", Style::new()),
        Verdict::Inconclusive => ("Inconclusive (a change is neither shown nor ruled out)", DOUBTFUL),
        Verdict::Unchanged => ("Unchanged", Style::new()),
    }
}

/// The table of a section, whose rows all have this verdict. A gate also says what it could have shown.
pub fn verdict_table(verdict: Verdict, rows: &[&Row], packages: &Packages, is_gate: bool) -> Table {
    if verdict == Verdict::Failed {
        return failure_table(rows, packages);
    }
    let (_, style) = section_heading(verdict);
    Table::new(&RESULT_HEADINGS).with_rows(rows.iter().map(|row| result_cells(row, packages, style, is_gate)))
}

fn result_cells(row: &Row, packages: &Packages, change_style: Style, is_gate: bool) -> [Cell; 15] {
    let estimate_cell = |estimate: Estimate| Cell::figure(readable::estimate(&estimate, &row.unit));
    let origin = row.derived_from.as_ref().map(|unit| format!("follows from {unit}"));
    let noise = row.history.as_ref().and_then(|history| history.noise);
    [
        Cell::text(packages.short(&row.pkg)),
        Cell::text(&row.name),
        Cell::text(&row.unit),
        Cell::maybe(row.baseline, estimate_cell),
        Cell::maybe(row.experiment, estimate_cell),
        Cell::maybe(readable::change(row), Cell::figure).styled(change_style),
        Cell::maybe(readable::change_interval(row), Cell::figure),
        Cell::maybe(if is_gate { readable::detectable(row) } else { None }, Cell::figure),
        Cell::maybe(row.p.map(readable::p_value), Cell::figure),
        Cell::figure(sample_counts(row)),
        Cell::maybe(history_sparkline(row), Cell::label),
        Cell::maybe(noise, |noise| Cell::figure(format!("± {:.1}%", 100.0 * noise))),
        Cell::maybe(row.cause.as_ref(), Cell::text),
        Cell::maybe(row.muted.as_ref(), Cell::text),
        Cell::maybe(row.note.as_deref().or(origin.as_deref()), Cell::text),
    ]
}

/// `10` if both sides have ten samples, and `10+8` if they differ.
fn sample_counts(row: &Row) -> String {
    let mut counts: Vec<_> =
        row.baseline.iter().chain(&row.experiment).map(|side| side.n.to_string()).collect();
    counts.dedup();
    counts.join("+")
}

/// The stored history, followed by the experiment where that is on the same scale.
fn history_sparkline(row: &Row) -> Option<String> {
    let history = row.history.as_ref()?;
    let mut values: Vec<_> = history.values.iter().copied().map(f64::from).collect();
    if !history.are_ratios {
        values.extend(row.experiment.map(|experiment| experiment.median));
    }
    Some(readable::sparkline(&values))
}

/// One line for a benchmark, since all of its units fail together.
fn failure_table(rows: &[&Row], packages: &Packages) -> Table {
    let mut seen = HashSet::new();
    let benchmarks = rows.iter().filter(|row| seen.insert((&row.pkg, &row.name)));
    let cells = benchmarks.map(|row| {
        [
            Cell::text(packages.short(&row.pkg)),
            Cell::text(&row.name),
            Cell::maybe(row.note.as_ref(), Cell::text),
        ]
    });
    Table::new(&["Package", "Benchmark", "Reason"]).with_rows(cells)
}

pub(super) fn geomean_table(geomeans: &[&Geomean], packages: &Packages) -> Table {
    Table::new(&["Package", "Unit", "Change", "Benchmarks"]).with_rows(geomeans.iter().map(|geomean| {
        let change = Cell::maybe(geomean.ratio.map(readable::ratio), Cell::figure);
        [Cell::text(packages.short(&geomean.pkg)), Cell::text(&geomean.unit), change, Cell::figure(geomean.n)]
    }))
}

pub(super) fn metadata_table(metadata: &Metadata) -> Table {
    let rows = metadata.entries().map(|(key, value)| [Cell::text(key), Cell::text(value)]);
    Table::new(&["Metadata", "Value"]).with_rows(rows)
}
