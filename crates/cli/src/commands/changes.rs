//! `perftrail changes`: the inbox, and triage.

use std::io::{self, Write};

use anyhow::Result;
use clap::Subcommand;
use perftrail_api::{AsDocument, Client};
use perftrail_bench::readable;
use perftrail_model::readable::{
    bisect_command, bisection, commit_range, headline, impact, short_name, slowed_by, suspects,
};
use perftrail_model::{
    Candidate, Change, ChangeFilter, ChangeKind, ChangeOrder, ChangeState, ChangedSeries, Culprit, RunFilter,
    TriageEdit,
};
use perftrail_text::table::{Cell, Table, write_csv};

use crate::args::{OutputArgs, one_of};
use crate::exit::Exit;
use crate::filters::RunFilterArgs;
use crate::output::{self, Page};
use crate::storage::StoreArgs;

/// People see this many of a change's series and candidates, unless `--limit` says otherwise.
const SHOWN_ROWS: u32 = 50;
/// A change in more packages than this shows only their number.
const MAX_NAMED_PACKAGES: usize = 2;
const CSV_COLUMNS: [&str; 13] = [
    "id",
    "kind",
    "state",
    "commit",
    "previous_commit",
    "branch",
    "machine_type",
    "note",
    "pkg",
    "name",
    "unit",
    "ratio",
    "verdict",
];

/// The arguments of `perftrail changes`. Without a subcommand, it lists the inbox.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Every state, and not only the open changes
    #[arg(long)]
    all: bool,
    /// impact is an estimate: the cause's share of production, times its slowdown
    #[arg(
        long,
        default_value = "importance",
        value_parser = one_of::<ChangeOrder>(&["importance", "impact"])
    )]
    sort: ChangeOrder,
    #[command(flatten)]
    filter: RunFilterArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Show a change with its series and the commits that may have caused it
    Show { id: u64 },
    /// It is real, and the new normal
    Accept(TriageArgs),
    /// It is a false alarm
    Dismiss(TriageArgs),
    /// Put it back in the inbox
    Reopen(TriageArgs),
}

/// The arguments of the subcommands that decide about one change.
#[derive(clap::Args)]
struct TriageArgs {
    id: u64,
    /// Why
    #[arg(long)]
    note: Option<String>,
    /// A ticket or pull request
    #[arg(long, value_name = "URL")]
    link: Option<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    output::check_plain_format(args.output.format)?;
    let client = args.store.client()?;
    match &args.command {
        None => list(&client, args)?,
        Some(Command::Show { id }) => show(&client, *id, &args.output)?,
        Some(Command::Accept(change)) => triage(&client, change, ChangeState::Accepted, &args.output)?,
        Some(Command::Dismiss(change)) => triage(&client, change, ChangeState::Dismissed, &args.output)?,
        Some(Command::Reopen(change)) => triage(&client, change, ChangeState::Open, &args.output)?,
    }
    Ok(Exit::Done)
}

fn list(client: &Client, args: &Args) -> Result<()> {
    let RunFilter { repository, branch, since, until, .. } = args.filter.to_filter();
    let filter = ChangeFilter {
        all: args.all,
        repository,
        branch,
        since,
        until,
        limit: args.output.limit,
        sort: args.sort,
    };
    let changes = client.changes(&filter)?;
    if changes.is_empty() {
        let location = &client.location;
        if args.all {
            output::status(format_args!("No changes in {location}. A series needs six points to show one."));
        } else {
            output::status(format_args!("No open changes in {location}. --all lists the settled ones."));
        }
    }
    let page = || overview(&changes);
    output::print_document(args.output.format, &AsDocument(&changes), |out| write_rows(out, &changes), page)
}

fn show(client: &Client, id: u64, args: &OutputArgs) -> Result<()> {
    let change = client.change(id)?;
    let changes = std::slice::from_ref(&change);
    let page = || {
        let limit = args.limit.unwrap_or(SHOWN_ROWS) as usize;
        let rows = change.distinct_series().iter().take(limit).map(series_cells);
        let mut page = overview(changes);
        page.table(Table::new(&["Package", "Benchmark", "Unit", "Change", "Verdict"]).with_rows(rows));
        if let Some(bisection) = change.bisection.as_ref().filter(|_| change.culprit().is_some()) {
            let headings = ["Culprit", "Subject", "Author", "Slows", "Cause", "Run"];
            page.table(Table::new(&headings).with_rows(bisection.culprits.iter().map(culprit_cells)));
        } else if suspects(&change).is_some() {
            let rows = change.candidates.iter().take(limit);
            page.table(
                Table::new(&["Candidate", "Subject", "Author", "Tags", "Link"])
                    .with_rows(rows.map(candidate_cells)),
            );
        }
        if change.distinct_series().len().max(change.candidates.len()) > limit {
            page.line(format!("Each table shows its first {limit} rows; --limit shows more."));
        }
        page
    };
    output::print_document(args.format, &AsDocument(&change), |out| write_rows(out, changes), page)
}

fn triage(client: &Client, args: &TriageArgs, state: ChangeState, output: &OutputArgs) -> Result<()> {
    let triage = TriageEdit {
        state: Some(state),
        note: args.note.clone(),
        link: args.link.clone(),
        ..Default::default()
    };
    let change = client.triage(args.id, &triage)?;
    if state == ChangeState::Open && change.state() == ChangeState::Recovered {
        output::status("Its level has returned, so it stays out of the inbox.");
    }
    let changes = std::slice::from_ref(&change);
    output::print_document(
        output.format,
        &AsDocument(&change),
        |out| write_rows(out, changes),
        || overview(changes),
    )
}

/// A line for each change.
fn overview(changes: &[Change]) -> Page {
    let headings = [
        "Id",
        "Kind",
        "State",
        "Commits",
        "Candidates",
        "Branch",
        "Machine",
        "Packages",
        "What",
        "Cause",
        "Bisected",
        "Cost",
        "Owners",
        "Note",
    ];
    let mut page = Page::from(Table::new(&headings).with_rows(changes.iter().map(overview_cells)));
    let commands = changes.iter().filter_map(bisect_command).map(|command| [Cell::text(command)]);
    page.table(Table::new(&["To find the commit"]).with_rows(commands));
    page
}

fn overview_cells(change: &Change) -> [Cell; 14] {
    let style = if change.kind == ChangeKind::Improvement { output::GOOD } else { output::BAD };
    let packages = change.packages();
    let packages = if packages.len() > MAX_NAMED_PACKAGES {
        format!("{} packages", packages.len())
    } else {
        Vec::from_iter(packages).join(", ")
    };
    let owners: Vec<_> = change.owners.iter().cloned().collect();
    let triage = &change.triage;
    let decider = triage.decided.as_ref().and_then(|it| it.by.as_ref()).map(|name| format!("by {name}"));
    let note_and_link: Vec<_> = triage.note.iter().chain(&triage.link).cloned().chain(decider).collect();
    [
        Cell::figure(change.id),
        Cell::label(change.kind).styled(style),
        Cell::label(change.state()),
        Cell::text(commit_range(change)),
        Cell::maybe(suspects(change), Cell::text),
        Cell::maybe(change.stream.branch.as_ref(), Cell::text),
        Cell::maybe(change.stream.machine_type.as_ref(), Cell::text),
        Cell::text(packages),
        Cell::text(headline(change)),
        Cell::maybe(change.cause(), |cause| Cell::text(short_name(&cause.function.name))),
        Cell::maybe(bisection(change), Cell::text),
        Cell::maybe(change.impact.as_ref().map(impact), Cell::label),
        Cell::text(owners.join(" ")),
        Cell::text(note_and_link.join(" ")),
    ]
}

fn candidate_cells(candidate: &Candidate) -> [Cell; 5] {
    [
        Cell::text(readable::commit(&candidate.commit)),
        Cell::maybe(candidate.subject.as_ref(), Cell::text),
        Cell::maybe(candidate.author.as_ref(), Cell::text),
        Cell::text(candidate.tags.join(" ")),
        Cell::maybe(candidate.url.as_ref(), Cell::text),
    ]
}

fn culprit_cells(culprit: &Culprit) -> [Cell; 6] {
    let [commit, subject, author, ..] = candidate_cells(&culprit.commit);
    let cause = Cell::maybe(culprit.cause.as_ref(), |cause| Cell::text(short_name(&cause.function.name)));
    [commit, subject, author, Cell::text(slowed_by(culprit)), cause, Cell::figure(culprit.run_id)]
}

fn series_cells(series: &ChangedSeries) -> [Cell; 5] {
    let recovery = if series.recovered { ", recovered since" } else { "" };
    [
        Cell::text(&series.pkg),
        Cell::text(&series.name),
        Cell::text(&series.unit),
        Cell::maybe(series.ratio.map(readable::ratio), Cell::figure),
        Cell::label(format!("{}{recovery}", series.verdict)),
    ]
}

/// One row for each series of each change. A change without series still gets one.
fn write_rows(out: &mut dyn Write, changes: &[Change]) -> io::Result<()> {
    let rows = changes.iter().flat_map(|change| {
        (0..change.series.len().max(1)).map(|index| exact_cells(change, change.series.get(index)))
    });
    write_csv(out, &CSV_COLUMNS, rows)
}

fn exact_cells(change: &Change, series: Option<&ChangedSeries>) -> [Cell; CSV_COLUMNS.len()] {
    [
        Cell::figure(change.id),
        Cell::label(change.kind),
        Cell::label(change.state()),
        Cell::maybe(change.commit.as_ref(), Cell::text),
        Cell::maybe(change.previous_commit.as_ref(), Cell::text),
        Cell::maybe(change.stream.branch.as_ref(), Cell::text),
        Cell::maybe(change.stream.machine_type.as_ref(), Cell::text),
        Cell::maybe(change.triage.note.as_ref(), Cell::text),
        Cell::maybe(series, |series| Cell::text(&series.pkg)),
        Cell::maybe(series, |series| Cell::text(&series.name)),
        Cell::maybe(series, |series| Cell::text(&series.unit)),
        Cell::maybe(series.and_then(|series| series.ratio), Cell::exact),
        Cell::maybe(series, |series| Cell::label(series.verdict)),
    ]
}
