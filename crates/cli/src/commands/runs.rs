//! `perftrail runs`: stored runs and their raw logs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use perftrail_bench::{Comparison, Field, Verdict, readable};
use perftrail_influx::Points;
use perftrail_service::{Run, RunFilter, RunList, RunLogs, StoredLog, is_safe_log_name};
use perftrail_text::{count, excerpt};
use perftrail_web::Retract;

use crate::args::{Format, OutputArgs, StoreArgs, TimeArgs};
use crate::client::Client;
use crate::output::{self, Page};
use crate::publish::print_lines;
use crate::view::ViewArgs;
use crate::{Exit, with_query};
use perftrail_text::table::{Cell, Table, write_csv};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// List retracted runs too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

/// Which runs a command is about. Times are commit times.
#[derive(clap::Args)]
pub struct Selection {
    /// Only runs of this repository
    #[arg(long, value_name = "NAME")]
    repository: Option<String>,
    /// Only runs of this branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    #[command(flatten)]
    time: TimeArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Show a run's comparison
    Show {
        id: u64,
        #[command(flatten)]
        view: ViewArgs,
    },
    /// List a run's raw logs, print one, or write them all to a folder
    Logs {
        id: u64,
        /// Print this log: its listed name, or just `baseline` or `experiment`
        name: Option<String>,
        /// Write the logs to DIR/baseline and DIR/experiment
        #[arg(long = "output", value_name = "DIR", conflicts_with = "name")]
        folder: Option<PathBuf>,
    },
    /// Withdraw a bad run; its logs are kept
    Retract {
        id: u64,
        /// Why
        #[arg(long)]
        note: Option<String>,
    },
}

impl Selection {
    pub fn filter(&self) -> RunFilter {
        let (repository, branch) = (self.repository.clone(), self.branch.clone());
        RunFilter {
            repository,
            branch,
            since: self.time.since,
            until: self.time.until,
            ..RunFilter::default()
        }
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let client = Client::for_reading(&args.store)?;
    match &args.command {
        None => list(&client, args)?,
        Some(Command::Show { id, view }) => show(&client, *id, view, &args.output)?,
        Some(Command::Logs { id, name, folder }) => {
            let logs: RunLogs = client.get(&format!("runs/{id}/logs"))?;
            let fetch = |log: &StoredLog| client.get_bytes(&format!("runs/{id}/logs/{}", log.sha256));
            match (name, folder) {
                (Some(name), _) => fetch(named_log(&logs.logs, name)?)
                    .and_then(|raw| output::print(|out| out.write_all(&raw)))?,
                (_, Some(folder)) => {
                    logs.logs.iter().try_for_each(|log| write_log(folder, log, &fetch(log)?))?;
                    output::status(format_args!(
                        "Wrote {} to {}",
                        count(logs.logs.len(), "log"),
                        folder.display()
                    ));
                }
                _ => list_logs(&logs, *id, args.output.format)?,
            }
        }
        Some(Command::Retract { id, note }) => {
            let run: Run = client.post(&format!("runs/{id}/retract"), &Retract { note: note.clone() })?;
            let runs = std::slice::from_ref(&run);
            output::print_document(
                args.output.format,
                &run,
                |out| write_rows(out, runs),
                || run_table(runs).into(),
            )?;
            output::status(format_args!(
                "Run {id} is retracted. Points that it has published stay in InfluxDB until a rerun replaces them."
            ));
        }
    }
    Ok(Exit::Done)
}

fn list(client: &Client, args: &Args) -> Result<()> {
    let list: RunList = client.get(with_query!(
        "runs",
        &RunFilter { all: args.all, limit: args.output.limit, ..args.selection.filter() }
    ))?;
    if list.runs.is_empty() {
        output::status(format_args!(
            "No runs found in {}; `perftrail compare BASELINE EXPERIMENT --save` adds one.",
            client.location
        ));
    }
    let page = || run_table(&list.runs).into();
    output::print_document(args.output.format, &list, |out| write_rows(out, &list.runs), page)
}

fn show(client: &Client, id: u64, view: &ViewArgs, args: &OutputArgs) -> Result<()> {
    if args.format == Format::Influx {
        let mut points = Points::default();
        view.add_stored_points(client, id, &mut points)?;
        points.warnings().iter().for_each(output::warning);
        return print_lines(&points, args.limit);
    }
    let run: Run = client.get(&format!("runs/{id}"))?;
    let mut comparison: Comparison = client.get(&format!("runs/{id}/comparison"))?;
    view.apply(&mut comparison)?;
    if let Some(retraction) = run.retracted {
        output::warning(format_args!(
            "run {id} was retracted at {:.0}: {}",
            retraction.time,
            retraction.note.as_deref().unwrap_or("no note")
        ));
    }
    output::comparison::print(&comparison, args, view.all, true, None)
}

fn run_table(runs: &[Run]) -> Table {
    let short = |commit: &Option<String>| {
        Cell::maybe(commit.as_deref(), |commit| Cell::text(readable::commit(commit)))
    };
    Table::new(&[
        "Run",
        "Committed (UTC)",
        "Repository",
        "Branch",
        "Commit",
        "Baseline",
        "Machine",
        "Results",
    ])
    .with_rows(runs.iter().map(|run| {
        let metadata = &run.metadata;
        [
            Cell::figure(run.id),
            Cell::maybe(metadata.commit_time, |time| Cell::label(time.strftime("%Y-%m-%d %H:%M"))),
            Cell::maybe(metadata.repository.as_ref(), Cell::text),
            Cell::maybe(metadata.branch.as_ref(), Cell::text),
            short(&metadata.commit),
            short(&metadata.baseline_commit),
            Cell::maybe(metadata.machine_type.as_ref(), Cell::text),
            Cell::label(perftrail_service::readable::outcome(run)),
        ]
    }))
}

fn write_rows(out: &mut dyn Write, runs: &[Run]) -> io::Result<()> {
    let mut headings = vec!["id".to_owned()];
    headings.extend(Field::all().map(Field::json_key));
    headings.extend(
        ["tags", "retracted"].into_iter().chain(Verdict::ALL.map(Verdict::as_str)).map(str::to_owned),
    );
    write_csv(
        out,
        &headings,
        runs.iter().map(|run| {
            let mut cells = vec![Cell::figure(run.id)];
            cells.extend(Field::all().map(|field| Cell::maybe(run.metadata.get(field), Cell::text)));
            cells.push(Cell::text(
                run.metadata
                    .tags
                    .iter()
                    .map(|(key, value)| format!("{key}={value}"))
                    .collect::<Vec<_>>()
                    .join(","),
            ));
            cells.push(Cell::maybe(run.retracted.as_ref(), |retraction| Cell::label(retraction.time)));
            cells.extend(
                run.summary.iter().flat_map(|summary| summary.counts()).map(|(_, count)| Cell::figure(count)),
            );
            cells.resize_with(headings.len(), Cell::default);
            cells
        }),
    )
}

fn list_logs(logs: &RunLogs, id: u64, format: Format) -> Result<()> {
    let rows = || {
        logs.logs
            .iter()
            .map(|log| [Cell::text(log.path()), Cell::figure(log.bytes), Cell::label(&log.sha256)])
    };
    output::print_document(
        format,
        logs,
        |out| write_csv(out, &["name", "bytes", "sha256"], rows()),
        || {
            let mut page = Page::from(Table::new(&["Name", "Bytes", "SHA-256"]).with_rows(rows()));
            page.line(format!("`perftrail runs logs {id} NAME` prints one; `--output DIR` writes them all."));
            page
        },
    )
}

fn named_log<'a>(logs: &'a [StoredLog], name: &str) -> Result<&'a StoredLog> {
    let matching: Vec<_> = logs
        .iter()
        .filter(|log| log.path() == name || log.name == name || log.side.as_str() == name)
        .collect();
    match matching[..] {
        [log] => Ok(log),
        [] => bail!("the run has no log `{}`; leave the name out to list them", excerpt(name, 200)),
        [first, ..] => bail!(
            "`{name}` fits {}; give a full name like `{}`, or --output DIR for all",
            count(matching.len(), "log"),
            first.path()
        ),
    }
}

/// Never overwrites a different file.
fn write_log(folder: &Path, log: &StoredLog, raw: &[u8]) -> Result<()> {
    if !is_safe_log_name(&log.name) {
        bail!("refusing to write the log `{}` outside {}", excerpt(&log.name, 200), folder.display());
    }
    let path = folder.join(log.path());
    if path.exists() && std::fs::read(&path).ok().as_deref() != Some(raw) {
        bail!("{} exists with other content; give an empty folder to --output", path.display());
    }
    let write =
        || std::fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| std::fs::write(&path, raw));
    write().with_context(|| format!("cannot write {}", path.display()))
}
