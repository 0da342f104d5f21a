//! `perftrail history`: a benchmark over time.

use anyhow::Result;
use perftrail_bench::readable;
use perftrail_service::RunFilter;
use perftrail_service::history::{History, HistoryPoint, HistoryQuery, HistorySeries};

use super::runs::Selection;
use crate::args::{OutputArgs, StoreArgs};
use crate::client::Client;
use crate::output::{self, Page};
use crate::{Exit, with_query};
use perftrail_text::table::{Cell, Table, write_csv};

const SPARKLINE_POINTS: usize = 60;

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
    selection: Selection,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let RunFilter { repository, branch, since, until, .. } = args.selection.filter();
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
    let history: History = Client::for_reading(&args.store)?.get(with_query!("history", &query))?;
    if history.series.is_empty() {
        output::status("The benchmark has no points in this time, or all its runs are retracted.");
    }
    let headings = [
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
    let rows =
        history.series.iter().flat_map(|series| series.points.iter().map(move |point| exact(series, point)));
    output::print_document(
        args.output.format,
        &history,
        |out| write_csv(out, &headings, rows),
        || page(&history),
    )?;
    Ok(Exit::Done)
}

fn page(history: &History) -> Page {
    let headings =
        ["Package", "Benchmark", "Unit", "Branch", "Machine", "Points", "History", "Range", "Latest", "At"];
    let mut page = Page::from(Table::new(&headings).with_rows(history.series.iter().map(|series| {
        let points = &series.points[series.points.len().saturating_sub(SPARKLINE_POINTS)..];
        // Imported points may have only ratios.
        let has_values = points.iter().all(|point| point.value.is_some());
        let level = |point: &HistoryPoint| {
            if has_values {
                point.value.map(|value| value.median)
            } else {
                point.ratio.map(|ratio| ratio.center)
            }
        };
        let shown = |level: f64| {
            if has_values { readable::value(level, &series.unit) } else { readable::ratio(level) }
        };
        let (moves, levels): (Vec<_>, Vec<_>) =
            points.iter().filter_map(|point| Some((point.baseline_moved, level(point)?))).unzip();
        let line = readable::sparkline(&levels)
            .chars()
            .zip(moves)
            .map(|(bar, moved)| if moved { format!("│{bar}") } else { bar.to_string() })
            .collect::<String>();
        let range = levels.iter().copied().reduce(f64::min).zip(levels.iter().copied().reduce(f64::max));
        [
            Cell::text(&series.pkg),
            Cell::text(&series.name),
            Cell::text(&series.unit),
            Cell::maybe(series.branch.as_ref(), Cell::text),
            Cell::maybe(series.machine_type.as_ref(), Cell::text),
            Cell::figure(series.points.len()),
            Cell::label(line),
            Cell::maybe(range, |(least, most)| Cell::figure(format!("{} to {}", shown(least), shown(most)))),
            Cell::maybe(levels.last(), |latest| Cell::figure(shown(*latest))),
            Cell::maybe(points.last(), |latest| Cell::text(readable::commit(&latest.commit))),
        ]
    })));
    if history.series.iter().flat_map(|series| &series.points).any(|point| point.baseline_moved) {
        page.line("│ marks where the baseline moved.");
    }
    page
}

fn exact(series: &HistorySeries, point: &HistoryPoint) -> Vec<Cell> {
    let mut cells = Vec::from(
        [&series.repository, &series.branch, &series.machine_type]
            .map(|text| Cell::maybe(text.as_ref(), Cell::text)),
    );
    cells.extend([&*series.pkg, &series.name, &series.unit, &point.commit].map(Cell::text));
    cells.extend([
        Cell::label(point.commit_time),
        Cell::maybe(point.baseline_commit.as_ref(), Cell::text),
        Cell::maybe(point.value, |value| Cell::figure(value.n)),
    ]);
    let value = point.value.map_or([None; 3], |value| [Some(value.median), value.low, value.high]);
    let ratio = point.ratio.map_or([None; 3], |ratio| [ratio.low, ratio.center, ratio.high].map(Some));
    cells.extend(value.into_iter().chain(ratio).map(|figure| Cell::maybe(figure, Cell::exact)));
    cells
}
