//! `perftrail history`: a benchmark over time.

use std::io::{self, Write};

use anyhow::Result;
use perftrail_api::AsDocument;
use perftrail_bench::readable;
use perftrail_model::{HistoryPoint, HistoryQuery, HistorySeries, RunFilter};
use perftrail_text::table::{Cell, Table, write_csv};

use crate::args::OutputArgs;
use crate::exit::Exit;
use crate::filters::RunFilterArgs;
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// A series' line for people covers this many of its latest points.
const SPARKLINE_POINTS: usize = 60;
/// Stands in a sparkline before each point whose baseline is another than that of the point before.
const BASELINE_MARK: char = '│';
const CSV_COLUMNS: [&str; 16] = [
    "repository",
    "branch",
    "machine_type",
    "pkg",
    "name",
    "unit",
    "commit",
    "commit_time",
    "baseline_commit",
    "n",
    "median",
    "median_low",
    "median_high",
    "low",
    "center",
    "high",
];

/// The arguments of `perftrail history`.
#[derive(clap::Args)]
pub struct Args {
    /// A benchmark, with or without its -N ending; a parent also finds its sub-benchmarks
    name: String,
    /// Only in this package
    #[arg(long)]
    pkg: Option<String>,
    /// Only this unit, like sec/op
    #[arg(long)]
    unit: Option<String>,
    #[command(flatten)]
    filter: RunFilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let RunFilter { repository, branch, since, until, .. } = args.filter.to_filter();
    let query = HistoryQuery {
        name: args.name.clone(),
        pkg: args.pkg.clone(),
        unit: args.unit.clone(),
        repository,
        branch,
        since,
        until,
        limit: args.output.limit,
        exact: false,
    };
    let history = args.store.client()?.history(&query)?;
    if history.is_empty() {
        output::status("The benchmark has no points in this time, or all its runs are retracted.");
    }
    output::print_document(
        args.output.format,
        &AsDocument(&history),
        |out| write_rows(out, &history),
        || page(&history),
    )?;
    Ok(Exit::Done)
}

fn page(history: &[HistorySeries]) -> Page {
    let headings =
        ["Package", "Benchmark", "Unit", "Branch", "Machine", "Points", "History", "Range", "Latest", "At"];
    let mut page = Page::from(Table::new(&headings).with_rows(history.iter().map(series_cells)));
    if history.iter().flat_map(|series| &series.points).any(|point| point.baseline_moved) {
        page.line(format!("{BASELINE_MARK} marks where the baseline moved."));
    }
    page
}

fn series_cells(series: &HistorySeries) -> [Cell; 10] {
    let points = &series.points[series.points.len().saturating_sub(SPARKLINE_POINTS)..];
    // Imported points may have only ratios, and then the whole line shows ratios.
    let has_values = points.iter().all(|point| point.value.is_some());
    let mut levels = Vec::new();
    let mut baseline_moves = Vec::new();
    for point in points {
        let level = if has_values {
            point.value.map(|value| value.median)
        } else {
            point.ratio.map(|ratio| ratio.center)
        };
        if let Some(level) = level {
            levels.push(level);
            baseline_moves.push(point.baseline_moved);
        }
    }
    let shown =
        |level| if has_values { readable::value(level, &series.unit) } else { readable::ratio(level) };
    let least = levels.iter().copied().reduce(f64::min);
    let most = levels.iter().copied().reduce(f64::max);
    let range = least.zip(most).map(|(least, most)| format!("{} to {}", shown(least), shown(most)));
    [
        Cell::text(&series.pkg),
        Cell::text(&series.name),
        Cell::text(&series.unit),
        Cell::maybe(series.branch.as_ref(), Cell::text),
        Cell::maybe(series.machine_type.as_ref(), Cell::text),
        Cell::figure(series.points.len()),
        Cell::label(marked_sparkline(&levels, &baseline_moves)),
        Cell::maybe(range, Cell::figure),
        Cell::maybe(levels.last(), |latest| Cell::figure(shown(*latest))),
        Cell::maybe(points.last(), |latest| Cell::text(readable::commit(&latest.commit))),
    ]
}

fn marked_sparkline(levels: &[f64], baseline_moves: &[bool]) -> String {
    let mut line = String::new();
    for (bar, &has_moved) in readable::sparkline(levels).chars().zip(baseline_moves) {
        if has_moved {
            line.push(BASELINE_MARK);
        }
        line.push(bar);
    }
    line
}

/// One row for each point of each series.
fn write_rows(out: &mut dyn Write, history: &[HistorySeries]) -> io::Result<()> {
    let rows = history.iter().flat_map(|series| series.points.iter().map(|point| exact_cells(series, point)));
    write_csv(out, &CSV_COLUMNS, rows)
}

fn exact_cells(series: &HistorySeries, point: &HistoryPoint) -> [Cell; CSV_COLUMNS.len()] {
    [
        Cell::maybe(series.repository.as_ref(), Cell::text),
        Cell::maybe(series.branch.as_ref(), Cell::text),
        Cell::maybe(series.machine_type.as_ref(), Cell::text),
        Cell::text(&series.pkg),
        Cell::text(&series.name),
        Cell::text(&series.unit),
        Cell::text(&point.commit),
        Cell::label(point.commit_time),
        Cell::maybe(point.baseline_commit.as_ref(), Cell::text),
        Cell::maybe(point.value, |value| Cell::figure(value.n)),
        Cell::maybe(point.value, |value| Cell::exact(value.median)),
        Cell::maybe(point.value.and_then(|value| value.low), Cell::exact),
        Cell::maybe(point.value.and_then(|value| value.high), Cell::exact),
        Cell::maybe(point.ratio, |ratio| Cell::exact(ratio.low)),
        Cell::maybe(point.ratio, |ratio| Cell::exact(ratio.center)),
        Cell::maybe(point.ratio, |ratio| Cell::exact(ratio.high)),
    ]
}
