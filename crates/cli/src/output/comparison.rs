//! A comparison, led by what matters.

use perftrail_stats::NOISE_FLOOR;
use std::collections::HashSet;

use anstyle::Style;
use anyhow::Result;
use perftrail_bench::readable::Packages;
use perftrail_bench::{Comparison, Estimate, Gate, Geomean, Metadata, Row, Verdict, readable, write_rows};
use perftrail_text::count;

use super::{BAD, DOUBTFUL, GOOD, Page, print_document, warning};
use crate::args::{Format, OutputArgs};
use perftrail_text::table::{Cell, Table};

/// Up to this many results, everything is listed.
const SMALL: usize = 30;

pub fn print(
    comparison: &Comparison,
    args: &OutputArgs,
    all: bool,
    with_metadata: bool,
    gate: Option<&Gate>,
) -> Result<()> {
    let limited;
    let comparison = match args.limit {
        Some(limit) => {
            let results = by_importance(comparison).into_iter().take(limit as usize).cloned().collect();
            limited = Comparison { results, ..comparison.clone() };
            &limited
        }
        None => comparison,
    };
    let write = |text: String| super::print(|out| out.write_all(text.as_bytes()));
    match args.format {
        Format::Html => write(perftrail_web::comparison_report(comparison))?,
        Format::Junit => write(super::junit::report(comparison, gate))?,
        Format::Markdown => write(super::pull_request::report(comparison, gate))?,
        format => print_document(
            format,
            comparison,
            |out| write_rows(out, &comparison.results),
            || {
                let mut page = page(comparison, all);
                if with_metadata {
                    page.table(metadata_table(&comparison.metadata));
                }
                page
            },
        )?,
    }
    comparison.warnings.iter().for_each(warning);
    Ok(())
}

pub(super) fn by_importance(comparison: &Comparison) -> Vec<&Row> {
    let mut rows: Vec<_> = comparison.results.iter().collect();
    rows.sort_by(|a, b| a.cmp_importance(b));
    rows
}

fn page(comparison: &Comparison, all: bool) -> Page {
    let summary = &comparison.summary;
    let everything = all || summary.total <= SMALL;
    let is_listed = |row: &&Row| match row.verdict {
        Verdict::Unchanged => everything,
        Verdict::Inconclusive => everything || summary.inconclusive <= SMALL,
        _ => true,
    };
    let listed: Vec<_> = by_importance(comparison).into_iter().filter(is_listed).collect();
    let packages = Packages::of(comparison.results.iter().map(|row| &*row.pkg));

    let mut page = Page::default();
    page.heading(format!("{}: {}", count(summary.total, "result"), readable::summary(summary)), Style::new());
    for rows in listed.chunk_by(|a, b| a.verdict == b.verdict) {
        let (title, style) = section(rows[0].verdict);
        page.heading(title, style);
        page.table(if rows[0].verdict == Verdict::Failed {
            failures(rows, &packages)
        } else {
            results(rows, &packages, style)
        });
    }

    // Counters that stay put would bury the rest.
    let is_notable = |geomean: &&Geomean| {
        geomean.n > 1
            && geomean.ratio.is_some_and(|ratio| {
                all || ratio != 1.0 && (everything || (ratio - 1.0).abs() >= NOISE_FLOOR)
            })
    };
    let geomeans: Vec<_> = comparison.geomeans.iter().filter(is_notable).collect();
    if !geomeans.is_empty() {
        page.heading(if everything { "Geomeans" } else { "Geomeans that moved by 2% or more" }, Style::new());
        page.table(geomean_table(&geomeans, &packages));
    }
    match summary.total - listed.len() {
        0 => {}
        hidden if comparison.results.len() < summary.total => {
            page.line(format!("{} not shown; drop --limit to see more.", count(hidden, "result")))
        }
        hidden => page.line(format!("{} not shown; --all lists them.", count(hidden, "result"))),
    }
    page
}

pub(super) fn section(verdict: Verdict) -> (&'static str, Style) {
    match verdict {
        Verdict::Regressed => ("Regressed", BAD),
        Verdict::Failed => ("Failed", BAD),
        Verdict::Suspect => ("Suspect (chance could explain these: rerun them)", DOUBTFUL),
        Verdict::Improved => ("Improved", GOOD),
        Verdict::Removed => ("Removed (only in the baseline)", Style::new()),
        Verdict::Added => ("Added (only in the experiment)", Style::new()),
        Verdict::Inconclusive => ("Inconclusive (too few samples)", Style::new()),
        Verdict::Unchanged => ("Unchanged", Style::new()),
    }
}

pub(super) fn results(rows: &[&Row], packages: &Packages, style: Style) -> Table {
    let headings = [
        "Package",
        "Benchmark",
        "Unit",
        "Baseline",
        "Experiment",
        "Change",
        "95% interval",
        "p",
        "n",
        "History",
        "Noise",
        "Cause",
        "Muted",
    ];
    Table::new(&headings).with_rows(rows.iter().map(|row| {
        let side = |side: Option<Estimate>| {
            Cell::maybe(side, |side| Cell::figure(readable::estimate(&side, &row.unit)))
        };
        let mut counts: Vec<_> =
            row.baseline.iter().chain(&row.experiment).map(|side| side.n.to_string()).collect();
        counts.dedup();
        [
            Cell::text(packages.short(&row.pkg)),
            Cell::text(&row.name),
            Cell::text(&row.unit),
            side(row.baseline),
            side(row.experiment),
            Cell::maybe(readable::change(row), Cell::figure).styled(style),
            Cell::maybe(readable::change_interval(row), Cell::figure),
            Cell::maybe(row.p.map(readable::p_value), Cell::figure),
            Cell::figure(counts.join("+")),
            Cell::maybe(row.history.as_ref(), |past| {
                let values = past
                    .values
                    .iter()
                    .copied()
                    .map(f64::from)
                    .chain(row.experiment.map(|side| side.median).filter(|_| !past.are_ratios));
                Cell::label(readable::sparkline(&Vec::from_iter(values)))
            }),
            Cell::maybe(row.history.as_ref().and_then(|past| past.noise), |noise| {
                Cell::figure(format!("± {:.1}%", 100.0 * noise))
            }),
            Cell::maybe(row.cause.as_ref(), Cell::text),
            Cell::maybe(row.muted.as_ref(), Cell::text),
        ]
    }))
}

/// One line for a benchmark, since all of its units fail together.
pub(super) fn failures(rows: &[&Row], packages: &Packages) -> Table {
    let mut seen = HashSet::new();
    let benchmarks = rows.iter().filter(|row| seen.insert((&row.pkg, &row.name)));
    let cells = |row: &&Row| {
        [
            Cell::text(packages.short(&row.pkg)),
            Cell::text(&row.name),
            Cell::maybe(row.note.as_ref(), Cell::text),
        ]
    };
    Table::new(&["Package", "Benchmark", "Reason"]).with_rows(benchmarks.map(cells))
}

pub(super) fn geomean_table(geomeans: &[&Geomean], packages: &Packages) -> Table {
    Table::new(&["Package", "Unit", "Change", "Benchmarks"]).with_rows(geomeans.iter().map(|geomean| {
        let change = Cell::maybe(geomean.ratio.map(readable::ratio), Cell::figure);
        [Cell::text(packages.short(&geomean.pkg)), Cell::text(&geomean.unit), change, Cell::figure(geomean.n)]
    }))
}

fn metadata_table(metadata: &Metadata) -> Table {
    let rows = metadata.entries().map(|(key, value)| [Cell::text(key), Cell::text(value)]);
    Table::new(&["Metadata", "Value"]).with_rows(rows)
}
