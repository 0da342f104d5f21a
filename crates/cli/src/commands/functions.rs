//! `perftrail functions`: the slowest functions, or one over time.

use anstyle::Style;
use anyhow::{Result, bail};
use perftrail_profile::Unit;
use perftrail_service::profiles::{FilterValues, FunctionList, Series};
use perftrail_service::{Filter, FunctionQuery, Percentiles, Sort};
use perftrail_text::{count, grouped};

use crate::args::{OutputArgs, StoreArgs, TimeArgs, non_empty, one_of};
use crate::client::Client;
use crate::output::usage::{USAGE_COLUMNS, package_cell, plain, unit_cell, usage_cells};
use crate::output::{self, Page};
use crate::{Exit, with_query};
use perftrail_service::readable::amount;
use perftrail_text::table::{Cell, Table, write_csv};

const PERCENTILE_COLUMNS: [&str; 5] = ["profiles", "p50", "p75", "p95", "p99"];

#[derive(clap::Args)]
pub struct Args {
    /// Only functions whose name or package contains this
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// What to rank by
    #[arg(long, default_value = "charged", value_parser = one_of::<Sort>(&["charged", "self", "total", "count", "max", "profiles", "p50", "p75", "p95", "p99", "name"]))]
    sort: Sort,
    /// Include library code and waiting
    #[arg(long)]
    all: bool,
    /// Only functions that no profiled benchmark runs
    #[arg(long)]
    uncovered: bool,
    /// Continue a list from its next_cursor
    #[arg(long)]
    cursor: Option<u32>,
    /// Show this one function over time instead
    #[arg(long, value_name = "FUNCTION", conflicts_with_all = ["search", "sort", "all", "uncovered", "cursor"])]
    series: Option<String>,
    /// The step of --series, like 15m or 1d [default: up to 60 round steps]
    #[arg(long, value_name = "DURATION", requires = "series", value_parser = perftrail_text::parse_duration)]
    step: Option<std::time::Duration>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Which profiles")]
pub struct FilterArgs {
    #[command(flatten)]
    time: TimeArgs,
    /// Only of this release
    #[arg(long)]
    release: Option<String>,
    /// Only of this environment
    #[arg(long)]
    environment: Option<String>,
    /// Only of this service
    #[arg(long)]
    service: Option<String>,
    /// Only within this transaction; continuous profiles are clipped to it
    #[arg(long)]
    transaction: Option<String>,
    /// Like cpu, wall or alloc_space [default: the commonest]
    #[arg(long, value_name = "TYPE")]
    sample_type: Option<String>,
}

impl FilterArgs {
    pub fn filter(&self) -> Filter {
        let texts = [&self.release, &self.environment, &self.service, &self.transaction, &self.sample_type];
        let [release, environment, service, transaction, sample_type] =
            texts.map(|text| non_empty(text).map(str::to_owned));
        Filter {
            since: self.time.since,
            until: self.time.until,
            release,
            environment,
            service,
            transaction,
            sample_type,
        }
    }

    /// Says that no profile matches, and what would.
    pub fn explain_empty(&self, client: &Client) -> Result<()> {
        if self.time.since.zip(self.time.until).is_some_and(|(since, until)| since > until) {
            bail!("--since is later than --until, so nothing can match");
        }
        let known: FilterValues = client.get("filters")?;
        let filter = self.filter();
        let filters = [
            ("--release", &filter.release, known.releases),
            ("--environment", &filter.environment, known.environments),
            ("--service", &filter.service, known.services),
            ("--transaction", &filter.transaction, known.transactions),
        ];
        let Some((first, last)) = known.first_day.zip(known.last_day) else {
            output::status(format_args!(
                "No profiles in {} yet; add one with `perftrail profile add FILE`, or send them to `perftrail serve`.",
                client.location
            ));
            return Ok(());
        };
        output::status(format_args!(
            "No profile matches. There are profiles on the days from {} to {}; a date alone means 00:00 UTC.",
            first.strftime("%Y-%m-%d"),
            last.strftime("%Y-%m-%d")
        ));
        for (flag, _, values) in filters
            .iter()
            .filter(|(_, given, values)| given.as_ref().is_some_and(|given| !values.contains(given)))
        {
            output::status(format_args!(
                "Known values of {flag}: {}",
                if values.is_empty() { "none".to_owned() } else { values.join(", ") }
            ));
        }
        Ok(())
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let client = Client::for_reading(&args.store)?;
    match &args.series {
        Some(function) => series(&client, args, function)?,
        None => list(&client, args)?,
    }
    Ok(Exit::Done)
}

fn list(client: &Client, args: &Args) -> Result<()> {
    let query = FunctionQuery {
        search: args.search.clone(),
        sort: args.sort,
        all: args.all,
        uncovered: args.uncovered,
        limit: args.output.limit_for_people(20),
        cursor: args.cursor,
    };
    let list: FunctionList = client.get(with_query!("functions", args.filter.filter(), &query))?;
    match list.unit {
        None => args.filter.explain_empty(client)?,
        Some(_) if list.functions.is_empty() && !args.all => {
            output::status("No application function matches; --all includes library code and waiting.")
        }
        Some(_) if list.functions.is_empty() => output::status("No function matches."),
        Some(_) => {}
    }
    let csv = |out: &mut dyn std::io::Write| {
        let rows = list.functions.iter().map(|stats| {
            usage_cells(&stats.function)
                .into_iter()
                .chain(exact(&stats.percentiles))
                .chain([unit_cell(list.unit)])
                .collect::<Vec<_>>()
        });
        write_csv(out, &[&USAGE_COLUMNS[..], &PERCENTILE_COLUMNS, &["unit"]].concat(), rows)
    };
    output::print_document(args.output.format, &list, csv, || {
        let mut page = Page::default();
        let Some(unit) = list.unit.filter(|_| !list.functions.is_empty()) else { return page };
        let kind = if args.all { "All functions" } else { "Application functions" };
        page.heading(
            format!(
                "{kind} in {}, by {}",
                count(list.profiles as usize, "profile"),
                plain(list.sample_type.as_deref().unwrap_or_default())
            ),
            Style::new(),
        );
        let headings =
            ["Charged", "Self", "Total", "Profiles", "p50", "p75", "p95", "p99", "Function", "Package"];
        page.table(Table::new(&headings).with_rows(list.functions.iter().map(|stats| {
            let function = &stats.function;
            let usage = function.usage;
            let sums = [Some(usage.charged), usage.known(usage.own), usage.known(usage.total)]
                .map(|value| Cell::maybe(value, |value| Cell::figure(amount(value, unit))));
            let names = [Cell::text(&function.name), package_cell(&function.package, &function.name)];
            sums.into_iter().chain(readable(&stats.percentiles, unit)).chain(names).collect::<Vec<_>>()
        })));
        let more = if list.next_cursor.is_some() { " --limit shows more." } else { "" };
        page.line(format!("`perftrail examples FUNCTION` lists the profiles behind one.{more}"));
        if let [_, _, ..] = &list.sample_types[..] {
            page.line(format!(
                "--sample-type takes {}.",
                list.sample_types.iter().map(|name| plain(name)).collect::<Vec<_>>().join(", ")
            ));
        }
        page
    })
}

fn series(client: &Client, args: &Args, function: &str) -> Result<()> {
    let step = args.step.map(|step| step.as_secs().to_string());
    let mut series: Series = client.get(with_query!(
        "functions/series",
        [("function", Some(function)), ("step_seconds", step.as_deref())],
        args.filter.filter()
    ))?;
    series.points.drain(
        ..series.points.len().saturating_sub(args.output.limit.map_or(usize::MAX, |limit| limit as usize)),
    );
    if series.points.is_empty() {
        args.filter.explain_empty(client)?;
    }
    let csv = |out: &mut dyn std::io::Write| {
        let cells = |point: &perftrail_service::SeriesPoint| {
            [Cell::label(point.time), Cell::figure(point.charged)]
                .into_iter()
                .chain(exact(&point.percentiles))
                .chain([unit_cell(series.unit)])
                .collect::<Vec<_>>()
        };
        write_csv(
            out,
            &[&["time", "charged"][..], &PERCENTILE_COLUMNS, &["unit"]].concat(),
            series.points.iter().map(cells),
        )
    };
    output::print_document(args.output.format, &series, csv, || {
        let Some(unit) = series.unit.filter(|_| !series.points.is_empty()) else { return Page::default() };
        let highest = series.points.iter().map(|point| point.percentiles.p75).max().unwrap_or(0).max(1);
        Page::from(
            Table::new(&["From (UTC)", "Charged", "Profiles", "p50", "p75", "p95", "p99", "p75"]).with_rows(
                series.points.iter().map(|point| {
                    let start = [
                        Cell::label(point.time.strftime("%Y-%m-%d %H:%M:%S")),
                        Cell::figure(amount(point.charged, unit)),
                    ];
                    let bar = Cell::label(
                        "█".repeat((20.0 * point.percentiles.p75 as f64 / highest as f64).round() as usize),
                    );
                    start
                        .into_iter()
                        .chain(readable(&point.percentiles, unit))
                        .chain([bar])
                        .collect::<Vec<_>>()
                }),
            ),
        )
    })
}

fn exact(&Percentiles { profiles, p50, p75, p95, p99 }: &Percentiles) -> [Cell; 5] {
    [profiles as i64, p50, p75, p95, p99].map(Cell::figure)
}

fn readable(
    &Percentiles { profiles, p50, p75, p95, p99 }: &Percentiles,
    unit: Unit,
) -> impl Iterator<Item = Cell> {
    [grouped(profiles)]
        .into_iter()
        .chain([p50, p75, p95, p99].map(|value| amount(value, unit)))
        .map(Cell::figure)
}
