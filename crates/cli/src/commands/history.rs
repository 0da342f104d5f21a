//! `perftrail history`: a benchmark over time.

use std::io::{self, Write};

use anyhow::Result;
use perftrail_api::AsDocument;
use perftrail_bench::readable;
use perftrail_model::{HistoryPoint, HistoryQuery, HistorySeries, RunFilter};
use perftrail_text::count;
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
/// Stands in a sparkline for a disturbed run, whose value would flatten the rest.
const DISTURBED_MARK: char = '~';
const CSV_COLUMNS: [&str; 17] = [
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
    "disturbed",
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
    let headings = [
        "Package",
        "Benchmark",
        "Unit",
        "Branch",
        "Machine",
        "Tags",
        "Points",
        "History",
        "Range",
        "Latest",
        "At",
    ];
    let mut page = Page::from(Table::new(&headings).with_rows(history.iter().map(series_cells)));
    let shown = || history.iter().flat_map(shown_points);
    if shown().any(|point| point.baseline_moved) {
        page.line(format!("{BASELINE_MARK} marks where the baseline moved."));
    }
    if shown().any(|point| point.disturbed) {
        page.line(format!(
            "{DISTURBED_MARK} marks a run on a disturbed machine. The range leaves those out."
        ));
    }
    if let Some(most) = history.iter().map(|series| series.off_branch).max().filter(|most| *most > 0) {
        page.line(format!(
            "Left out: {} off the branch's first-parent line.",
            count(most, "measured commit")
        ));
    }
    page
}

fn shown_points(series: &HistorySeries) -> &[HistoryPoint] {
    &series.points[series.points.len().saturating_sub(SPARKLINE_POINTS)..]
}

fn series_cells(series: &HistorySeries) -> [Cell; 11] {
    let points = shown_points(series);
    // Imported points may have only ratios, and then the whole line shows ratios.
    let has_values = points.iter().all(|point| point.value.is_some());
    let level_of = |point: &HistoryPoint| {
        if has_values { point.value.map(|value| value.median) } else { point.ratio.map(|ratio| ratio.center) }
    };
    let drawn: Vec<_> = points.iter().filter(|point| level_of(point).is_some()).collect();
    let levels: Vec<_> = points.iter().filter(|point| !point.disturbed).filter_map(level_of).collect();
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
        Cell::text(
            series.tags.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" "),
        ),
        Cell::figure(series.points.len()),
        Cell::label(marked_sparkline(&levels, &drawn)),
        Cell::maybe(range, Cell::figure),
        Cell::maybe(drawn.last().copied().and_then(level_of), |latest| Cell::figure(shown(latest))),
        Cell::maybe(points.last(), |latest| Cell::text(readable::commit(&latest.commit))),
    ]
}

/// `levels` are those of the `points` that are not disturbed.
fn marked_sparkline(levels: &[f64], points: &[&HistoryPoint]) -> String {
    let sparkline = readable::sparkline(levels);
    let mut bars = sparkline.chars();
    let mut line = String::new();
    for point in points {
        if point.baseline_moved {
            line.push(BASELINE_MARK);
        }
        line.extend(if point.disturbed { Some(DISTURBED_MARK) } else { bars.next() });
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
        Cell::label(point.disturbed),
    ]
}
