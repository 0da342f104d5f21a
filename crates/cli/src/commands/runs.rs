//! `perftrail runs`: stored runs and their raw logs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use perftrail_api::{AsDocument, Client, ClientError};
use perftrail_bench::{Comparison, Field, SeriesKey, Verdict, readable};
use perftrail_influx::Points;
use perftrail_model::{ExplainQuery, ProfileFilter, Run, RunFilter, Side, StoredLog, is_safe_log_name};
use perftrail_profile::diff::Diff;
use perftrail_text::table::{Cell, Table, write_csv};
use perftrail_text::{count, excerpt};

use crate::args::{Format, OutputArgs};
use crate::exit::Exit;
use crate::filters::RunFilterArgs;
use crate::output::{self, Page};
use crate::publish::print_lines;
use crate::storage::StoreArgs;
use crate::view::ViewArgs;

/// Messages quote this much of a log's name.
const MAX_QUOTED_NAME_CHARS: usize = 200;

/// The arguments of `perftrail runs`. Without a subcommand, it lists the runs.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// List retracted runs too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: RunFilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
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

pub fn run(args: &Args) -> Result<Exit> {
    let client = args.store.client()?;
    match &args.command {
        None => list(&client, args)?,
        Some(Command::Show { id, view }) => show(&client, *id, view, &args.output)?,
        Some(Command::Logs { id, name, folder }) => {
            let logs = client.logs(*id)?;
            match (name, folder) {
                (Some(name), _) => print_log(&client, *id, find_log(&logs, name)?)?,
                (None, Some(folder)) => write_logs(&client, *id, &logs, folder)?,
                (None, None) => list_logs(logs, *id, args.output.format)?,
            }
        }
        Some(Command::Retract { id, note }) => retract(&client, *id, note.clone(), args.output.format)?,
    }
    Ok(Exit::Done)
}

fn list(client: &Client, args: &Args) -> Result<()> {
    let filter = RunFilter { all: args.all, limit: args.output.limit, ..args.filter.to_filter() };
    let list = client.runs(&filter)?;
    if list.runs.is_empty() {
        output::status(format_args!(
            "No runs found in {}; `perftrail compare BASELINE EXPERIMENT --save` adds one.",
            client.location
        ));
    }
    output::print_document(
        args.output.format,
        &AsDocument(&list),
        |out| write_rows(out, &list.runs),
        || page(&list.runs),
    )
}

fn show(client: &Client, id: u64, view: &ViewArgs, args: &OutputArgs) -> Result<()> {
    if args.format == Format::Influx {
        let mut points = Points::default();
        view.add_stored_points(client, id, &mut points)?;
        output::warnings(points.warnings());
        return print_lines(&points, args.limit);
    }
    let run = client.run(id)?;
    let mut comparison = client.comparison(id)?;
    view.apply(&mut comparison)?;
    if let Some(retraction) = &run.retracted {
        let note = retraction.note.as_deref().unwrap_or("no note");
        let by = retraction.by.as_ref().map_or(String::new(), |by| format!(" by {by}"));
        output::warning(format_args!("run {id} was retracted{by} at {:.0}: {note}", retraction.time));
    }
    let diff = if args.format == Format::Html { diff_of(client, id, &comparison)? } else { None };
    let options = output::comparison::Options {
        all: view.all,
        diffs: diff.as_slice(),
        with_metadata: true,
        retraction: run.retracted.as_ref(),
        ..Default::default()
    };
    output::comparison::print(&comparison, args, &options)
}

/// The cause of a run's regression, as its page in the dashboard has it.
fn diff_of(client: &Client, id: u64, comparison: &Comparison) -> Result<Option<(SeriesKey, Diff)>> {
    if comparison.summary.regressed == 0
        || !client.attachments(id)?.iter().any(|it| it.side == Side::Baseline)
    {
        return Ok(None);
    }
    let question = ExplainQuery { run: Some(id), ..ExplainQuery::default() };
    match client.explain(&question, &ProfileFilter::default(), None) {
        Ok(explanation) => Ok(explanation.series.map(|series| (series.key(), explanation.diff))),
        Err(ClientError::Refused(reason)) => {
            output::warning(format_args!("no cause is shown: {reason}"));
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

fn retract(client: &Client, id: u64, note: Option<String>, format: Format) -> Result<()> {
    let run = client.retract(id, note)?;
    let runs = std::slice::from_ref(&run);
    output::print_document(format, &AsDocument(&run), |out| write_rows(out, runs), || page(runs))?;
    output::status(format_args!(
        "Run {id} is retracted. Points that it has published stay in InfluxDB until a rerun replaces them."
    ));
    Ok(())
}

fn page(runs: &[Run]) -> Page {
    let headings =
        ["Run", "Committed (UTC)", "Repository", "Branch", "Commit", "Baseline", "Machine", "Results"];
    Table::new(&headings).with_rows(runs.iter().map(readable_cells)).into()
}

fn readable_cells(run: &Run) -> [Cell; 8] {
    let metadata = &run.metadata;
    let commit_cell = |commit| Cell::text(readable::commit(commit));
    [
        Cell::figure(run.id),
        Cell::maybe(metadata.commit_time, |time| Cell::label(time.strftime("%Y-%m-%d %H:%M"))),
        Cell::maybe(metadata.repository.as_ref(), Cell::text),
        Cell::maybe(metadata.branch.as_ref(), Cell::text),
        Cell::maybe(metadata.commit.as_deref(), commit_cell),
        Cell::maybe(metadata.baseline_commit.as_deref(), commit_cell),
        Cell::maybe(metadata.machine_type.as_ref(), Cell::text),
        Cell::label(perftrail_model::readable::outcome(run)),
    ]
}

/// The columns are the id, the metadata, the time of any retraction, and a count for each verdict.
fn write_rows(out: &mut dyn Write, runs: &[Run]) -> io::Result<()> {
    let mut headings = vec!["id".to_owned()];
    headings.extend(Field::all().map(Field::json_key));
    headings.extend(["tags", "retracted"].map(str::to_owned));
    headings.extend(Verdict::ALL.map(|verdict| verdict.to_string()));
    write_csv(out, &headings, runs.iter().map(|run| exact_cells(run, headings.len())))
}

fn exact_cells(run: &Run, columns: usize) -> Vec<Cell> {
    let tags: Vec<_> = run.metadata.tags.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let mut cells = vec![Cell::figure(run.id)];
    cells.extend(Field::all().map(|field| Cell::maybe(run.metadata.get(field), Cell::text)));
    cells.push(Cell::text(tags.join(",")));
    cells.push(Cell::maybe(run.retracted.as_ref(), |retraction| Cell::label(retraction.time)));
    if let Some(summary) = &run.summary {
        for (_, count) in summary.counts() {
            cells.push(Cell::figure(count));
        }
    }
    cells.resize_with(columns, Cell::default);
    cells
}

fn list_logs(logs: Vec<StoredLog>, id: u64, format: Format) -> Result<()> {
    let cells = |log: &StoredLog| [Cell::text(log.path()), Cell::figure(log.bytes), Cell::label(&log.sha256)];
    let csv = |out: &mut dyn Write| write_csv(out, &["name", "bytes", "sha256"], logs.iter().map(cells));
    output::print_document(format, &AsDocument(&logs), csv, || {
        let mut page =
            Page::from(Table::new(&["Name", "Bytes", "SHA-256"]).with_rows(logs.iter().map(cells)));
        page.line(format!("`perftrail runs logs {id} NAME` prints one; `--output DIR` writes them all."));
        page
    })
}

/// The one log that has `name` as its whole path, as its path within its side, or as its side.
fn find_log<'a>(logs: &'a [StoredLog], name: &str) -> Result<&'a StoredLog> {
    let is_named = |log: &&StoredLog| log.path() == name || log.name == name || log.side.to_string() == name;
    let matching: Vec<_> = logs.iter().filter(is_named).collect();
    match matching[..] {
        [log] => Ok(log),
        [] => {
            let name = excerpt(name, MAX_QUOTED_NAME_CHARS);
            bail!("the run has no log `{name}`; leave the name out to list them")
        }
        [first, ..] => bail!(
            "`{name}` fits {}; give a full name like `{}`, or --output DIR for all",
            count(matching.len(), "log"),
            first.path()
        ),
    }
}

fn print_log(client: &Client, run_id: u64, log: &StoredLog) -> Result<()> {
    let raw = client.raw_log(run_id, log)?;
    output::print(|out| out.write_all(&raw))
}

fn write_logs(client: &Client, run_id: u64, logs: &[StoredLog], folder: &Path) -> Result<()> {
    for log in logs {
        write_log(folder, log, &client.raw_log(run_id, log)?)?;
    }
    output::status(format_args!("Wrote {} to {}", count(logs.len(), "log"), folder.display()));
    Ok(())
}

/// Never overwrites a different file, nor trusts the server to send a name that stays within the folder.
fn write_log(folder: &Path, log: &StoredLog, raw: &[u8]) -> Result<()> {
    if !is_safe_log_name(&log.name) {
        let name = excerpt(&log.name, MAX_QUOTED_NAME_CHARS);
        bail!("refusing to write the log `{name}` outside {}", folder.display());
    }
    let path = folder.join(log.path());
    if path.exists() && !std::fs::read(&path).is_ok_and(|content| content == raw) {
        bail!("{} exists with other content; give an empty folder to --output", path.display());
    }
    let cannot_write = || format!("cannot write {}", path.display());
    std::fs::create_dir_all(path.parent().unwrap_or(folder)).with_context(cannot_write)?;
    std::fs::write(&path, raw).with_context(cannot_write)
}
