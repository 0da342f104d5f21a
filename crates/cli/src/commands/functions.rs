//! `perftrail functions`: the slowest functions, or one over time.

use std::io::{self, Write};
use std::time::Duration;

use anstyle::Style;
use anyhow::Result;
use perftrail_api::{AsDocument, Client};
use perftrail_model::readable::{amount, extent};
use perftrail_model::{
    FunctionGroup, FunctionList, FunctionQuery, FunctionSeries, FunctionSort, FunctionStats, Percentiles,
};
use perftrail_profile::{Meaning, Unit};
use perftrail_text::table::{Cell, Table, write_csv};
use perftrail_text::{grouped, parse_duration};

use crate::args::{OutputArgs, max_rows, one_of};
use crate::exit::Exit;
use crate::filters::ProfileFilterArgs;
use crate::output::profiles::{USAGE_COLUMNS, package_cell, sanitised, unit_cell, usage_cells};
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// People see this many functions, unless `--limit` says otherwise.
const SCREENFUL: u32 = 20;
const ROWS_PER_GROUP: u32 = 3;
/// The length of the longest bar in a series, in characters.
const BAR_WIDTH: f64 = 20.0;
const PERCENTILE_COLUMNS: [&str; 5] = ["profiles", "p50", "p75", "p95", "p99"];
const SORT_KEYS: &[&str] =
    &["charged", "self", "total", "count", "max", "profiles", "p50", "p75", "p95", "p99", "name"];

/// The arguments of `perftrail functions`.
#[derive(clap::Args)]
pub struct Args {
    /// Only functions whose name or package contains this
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// What to rank by
    #[arg(long, default_value = "charged", value_parser = one_of::<FunctionSort>(SORT_KEYS))]
    sort: FunctionSort,
    /// Include library code and waiting
    #[arg(long)]
    all: bool,
    /// Only functions that no profiled benchmark runs
    #[arg(long)]
    uncovered: bool,
    /// Rank apart for each value of this label
    #[arg(long, value_name = "KEY", conflicts_with = "uncovered")]
    group_by: Option<String>,
    /// Continue a list from its next_cursor
    #[arg(long)]
    cursor: Option<u32>,
    /// Show this one function over time instead
    #[arg(
        long,
        value_name = "FUNCTION",
        conflicts_with_all = ["search", "sort", "all", "uncovered", "group_by", "cursor"]
    )]
    series: Option<String>,
    /// The step of --series, like 15m or 1d [default: up to 60 round steps]
    #[arg(long, value_name = "DURATION", requires = "series", value_parser = parse_duration)]
    step: Option<Duration>,
    #[command(flatten)]
    filter: ProfileFilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let client = args.store.client()?;
    match &args.series {
        Some(function) => print_series(&client, args, function)?,
        None => print_list(&client, args)?,
    }
    Ok(Exit::Done)
}

fn print_list(client: &Client, args: &Args) -> Result<()> {
    let query = FunctionQuery {
        search: args.search.clone(),
        sort: args.sort,
        all: args.all,
        uncovered: args.uncovered,
        group_by: args.group_by.clone(),
        limit: args.output.limit_for_people(if args.group_by.is_some() { ROWS_PER_GROUP } else { SCREENFUL }),
        cursor: args.cursor,
        needs_only_sums: false,
    };
    let list = client.functions(&args.filter.to_filter()?, &query)?;
    // The unit comes from the profiles, so without one there were none.
    if list.unit.is_none() {
        args.filter.explain_no_match(client)?;
    } else if list.functions.is_empty() && args.all {
        output::status("No function matches.");
    } else if list.functions.is_empty() {
        output::status("No application function matches; --all includes library code and waiting.");
    }
    let page = || list_page(&list, args);
    output::print_document(args.output.format, &AsDocument(&list), |out| write_list_csv(out, &list), page)
}

/// With groups, the rows are theirs, and each has its group's value last.
fn write_list_csv(out: &mut dyn Write, list: &FunctionList) -> io::Result<()> {
    let headings = [&USAGE_COLUMNS[..], &PERCENTILE_COLUMNS, &["unit", "sample_type", "group"]].concat();
    let rows = listed_functions(list).into_iter().map(|(group, stats)| {
        let mut cells = usage_cells(&stats.function);
        cells.extend(exact_percentiles(&stats.percentiles));
        cells.extend([unit_cell(list.unit), Cell::maybe(list.sample_type.as_ref(), Cell::text)]);
        cells.push(Cell::maybe(group, |group| Cell::text(&group.value)));
        cells
    });
    write_csv(out, &headings, rows)
}

fn listed_functions(list: &FunctionList) -> Vec<(Option<&FunctionGroup>, &FunctionStats)> {
    if list.groups.is_empty() {
        return list.functions.iter().map(|stats| (None, stats)).collect();
    }
    list.groups
        .iter()
        .flat_map(|group| group.functions.iter().map(move |stats| (Some(group), stats)))
        .collect()
}

fn list_page(list: &FunctionList, args: &Args) -> Page {
    let mut page = Page::default();
    let Some(unit) = list.unit else { return page };
    if list.functions.is_empty() {
        return page;
    }
    let kind = if args.all { "All functions" } else { "Application functions" };
    let sample_type = sanitised(list.sample_type.as_deref().unwrap_or_default());
    page.heading(format!("{kind} {}, by {sample_type}", extent(list)), Style::new());

    let headings = [
        "Label", "In all", "Charged", "Self", "Total", "Profiles", "p50", "p75", "p95", "p99", "Function",
        "Package",
    ];
    let rows = listed_functions(list).into_iter().map(|(group, stats)| {
        let starting = group.filter(|group| std::ptr::eq(&group.functions[0], stats));
        let mut cells = vec![
            Cell::maybe(starting, |group| Cell::text(&group.value)),
            Cell::maybe(starting, |group| Cell::figure(amount(group.total, unit))),
        ];
        cells.extend(function_cells(stats, unit));
        cells
    });
    page.table(Table::new(&headings).with_rows(rows));

    let more = if list.next_cursor.is_some() { " --limit shows more." } else { "" };
    page.line(format!("`perftrail examples FUNCTION` lists the profiles behind one.{more}"));
    if list.sample_types.len() > 1 {
        let names: Vec<_> = list.sample_types.iter().map(|name| sanitised(name)).collect();
        page.line(format!("--sample-type takes {}.", names.join(", ")));
    }
    page
}

fn function_cells(stats: &FunctionStats, unit: Unit) -> Vec<Cell> {
    let function = &stats.function;
    let usage = function.usage;
    let amount_cell = |value| Cell::figure(amount(value, unit));
    let mut cells = vec![
        amount_cell(usage.charged),
        Cell::maybe(usage.known(usage.own), amount_cell),
        Cell::maybe(usage.known(usage.total), amount_cell),
    ];
    cells.extend(readable_percentiles(&stats.percentiles, unit));
    cells.extend([Cell::text(&function.name), package_cell(&function.package, &function.name)]);
    cells
}

fn print_series(client: &Client, args: &Args, function: &str) -> Result<()> {
    let step_seconds = args.step.map(|step| step.as_secs());
    let mut series = client.function_series(function, &args.filter.to_filter()?, step_seconds)?;
    // A limit keeps the latest points.
    let excess = series.points.len().saturating_sub(max_rows(args.output.limit));
    series.points.drain(..excess);
    if series.points.is_empty() {
        args.filter.explain_no_match(client)?;
    }
    let page = || series_page(&series);
    output::print_document(
        args.output.format,
        &AsDocument(&series),
        |out| write_series_csv(out, &series),
        page,
    )
}

fn write_series_csv(out: &mut dyn Write, series: &FunctionSeries) -> io::Result<()> {
    let headings = [&["time", "charged"][..], &PERCENTILE_COLUMNS, &["unit", "sample_type"]].concat();
    let rows = series.points.iter().map(|point| {
        let mut cells = vec![Cell::label(point.time), Cell::figure(point.charged)];
        cells.extend(exact_percentiles(&point.percentiles));
        cells.extend([unit_cell(series.unit), Cell::maybe(series.sample_type.as_ref(), Cell::text)]);
        cells
    });
    write_csv(out, &headings, rows)
}

/// A row for each step of time, which ends in a bar for its 75th percentile.
fn series_page(series: &FunctionSeries) -> Page {
    let Some(unit) = series.unit else { return Page::default() };
    let highest = series.points.iter().map(|point| point.percentiles.p75).max().unwrap_or(0).max(1);
    let rows = series.points.iter().map(|point| {
        let bar_length = (BAR_WIDTH * point.percentiles.p75 as f64 / highest as f64).round() as usize;
        let mut cells = vec![
            Cell::label(point.time.strftime("%Y-%m-%d %H:%M:%S")),
            Cell::figure(amount(point.charged, unit)),
        ];
        cells.extend(readable_percentiles(&point.percentiles, unit));
        cells.push(Cell::label("█".repeat(bar_length)));
        cells
    });
    let figure = if series.meaning == Some(Meaning::Snapshot) { "mean" } else { "sum" };
    let sample_type = sanitised(series.sample_type.as_deref().unwrap_or_default());
    let mut page = Page::default();
    page.heading(format!("The {figure} of {sample_type} in each step"), Style::new());
    page.table(
        Table::new(&["From (UTC)", "Charged", "Profiles", "p50", "p75", "p95", "p99", "p75"]).with_rows(rows),
    );
    page
}

fn exact_percentiles(&Percentiles { profiles, p50, p75, p95, p99 }: &Percentiles) -> [Cell; 5] {
    [profiles as i64, p50, p75, p95, p99].map(Cell::figure)
}

fn readable_percentiles(
    &Percentiles { profiles, p50, p75, p95, p99 }: &Percentiles,
    unit: Unit,
) -> [Cell; 5] {
    [grouped(profiles), amount(p50, unit), amount(p75, unit), amount(p95, unit), amount(p99, unit)]
        .map(Cell::figure)
}
