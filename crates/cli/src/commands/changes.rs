//! `perftrail changes`: the inbox, and triage.

use std::io::{self, Write};

use anyhow::Result;
use clap::Subcommand;
use perftrail_bench::readable;
use perftrail_service::history::{Change, ChangeFilter, ChangeList, ChangeOrder};
use perftrail_service::readable::{commit_range, headline, impact, short_name};
use perftrail_service::{Kind, RunFilter, State, Triage};

use super::runs::Selection;
use crate::args::{OutputArgs, StoreArgs, one_of};
use crate::client::Client;
use crate::output::{self, Page};
use crate::{Exit, with_query};
use perftrail_text::table::{Cell, Table, write_csv};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Every state, and not only the open changes
    #[arg(long)]
    all: bool,
    /// impact is an estimate: the cause's share of production, times its slowdown
    #[arg(long, default_value = "importance", value_parser = one_of::<ChangeOrder>(&["importance", "impact"]))]
    sort: ChangeOrder,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Show a change with its series
    Show { id: u64 },
    /// It is real, and the new normal
    Accept(Decision),
    /// It is a false alarm
    Dismiss(Decision),
    /// Put it back in the inbox
    Reopen(Decision),
}

#[derive(clap::Args)]
struct Decision {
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
    let client = Client::for_reading(&args.store)?;
    let decide = |Decision { id, note, link }: &Decision, state| {
        client
            .post(&format!("changes/{id}/triage"), &Triage { state, note: note.clone(), link: link.clone() })
    };
    let change: Change = match &args.command {
        None => return list(&client, args).map(|()| Exit::Done),
        Some(Command::Show { id }) => client.get(&format!("changes/{id}"))?,
        Some(Command::Accept(decision)) => decide(decision, State::Accepted)?,
        Some(Command::Dismiss(decision)) => decide(decision, State::Dismissed)?,
        Some(Command::Reopen(decision)) => decide(decision, State::Open)?,
    };
    if matches!(args.command, Some(Command::Reopen(_))) && change.state == State::Recovered {
        output::status("Its level has returned, so it stays out of the inbox.");
    }
    let changes = std::slice::from_ref(&change);
    output::print_document(
        args.output.format,
        &change,
        |out| write_rows(out, changes),
        || {
            let mut page = overview(changes);
            let shown = change.series.iter().take(args.output.limit.unwrap_or(50) as usize);
            if matches!(args.command, Some(Command::Show { .. })) {
                page.table(Table::new(&["Package", "Benchmark", "Unit", "Change", "Verdict"]).with_rows(
                    shown.map(|series| {
                        let verdict = Cell::label(format!(
                            "{}{}",
                            series.verdict,
                            if series.recovered { ", recovered since" } else { "" }
                        ));
                        [
                            Cell::text(&series.pkg),
                            Cell::text(&series.name),
                            Cell::text(&series.unit),
                            Cell::maybe(series.ratio.map(readable::ratio), Cell::figure),
                            verdict,
                        ]
                    }),
                ));
            }
            page
        },
    )?;
    Ok(Exit::Done)
}

fn list(client: &Client, args: &Args) -> Result<()> {
    let RunFilter { repository, branch, since, until, .. } = args.selection.filter();
    let list: ChangeList = client.get(with_query!(
        "changes",
        ChangeFilter {
            all: args.all,
            repository,
            branch,
            since,
            until,
            limit: args.output.limit,
            sort: args.sort
        }
    ))?;
    if list.changes.is_empty() {
        let hint =
            if args.all { "A series needs six points to show one" } else { "--all lists the settled ones" };
        output::status(format_args!(
            "No {}changes in {}. {hint}.",
            if args.all { "" } else { "open " },
            client.location
        ));
    }
    output::print_document(
        args.output.format,
        &list,
        |out| write_rows(out, &list.changes),
        || overview(&list.changes),
    )
}

fn overview(changes: &[Change]) -> Page {
    let headings = [
        "Id", "Kind", "State", "Commits", "Branch", "Machine", "Packages", "What", "Cause", "Cost", "Owners",
        "Note",
    ];
    Page::from(Table::new(&headings).with_rows(changes.iter().map(|change| {
        let style = if change.kind == Kind::Improvement { output::GOOD } else { output::BAD };
        let packages = if change.packages.len() > 2 {
            format!("{} packages", change.packages.len())
        } else {
            Vec::from_iter(change.packages.iter().map(|pkg| &**pkg)).join(", ")
        };
        [
            Cell::figure(change.id),
            Cell::label(change.kind.as_str()).styled(style),
            Cell::label(change.state.as_str()),
            Cell::text(commit_range(change)),
            Cell::maybe(change.branch.as_ref(), Cell::text),
            Cell::maybe(change.machine_type.as_ref(), Cell::text),
            Cell::text(packages),
            Cell::text(headline(change)),
            Cell::maybe(change.cause.as_ref(), |cause| Cell::text(short_name(&cause.function.name))),
            Cell::maybe(change.impact.as_ref().map(impact), Cell::label),
            Cell::text(Vec::from_iter(change.owners.iter().cloned()).join(" ")),
            Cell::text(Vec::from_iter(change.note.iter().chain(&change.link).cloned()).join(" ")),
        ]
    })))
}

/// One row for each series of each change.
fn write_rows(out: &mut dyn Write, changes: &[Change]) -> io::Result<()> {
    let headings = [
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
    let pairs = changes.iter().flat_map(|change| {
        (0..change.series.len().max(1)).map(move |index| (change, change.series.get(index)))
    });
    write_csv(
        out,
        &headings,
        pairs.map(|(change, series)| {
            let mut cells = vec![
                Cell::figure(change.id),
                Cell::label(change.kind.as_str()),
                Cell::label(change.state.as_str()),
                Cell::maybe(change.commit.as_ref(), Cell::text),
            ];
            cells.extend(
                [&change.previous_commit, &change.branch, &change.machine_type, &change.note]
                    .map(|text| Cell::maybe(text.as_ref(), Cell::text)),
            );
            cells.extend(series.into_iter().flat_map(|series| {
                [
                    Cell::text(&series.pkg),
                    Cell::text(&series.name),
                    Cell::text(&series.unit),
                    Cell::maybe(series.ratio, Cell::exact),
                    Cell::label(series.verdict),
                ]
            }));
            cells.resize_with(headings.len(), Cell::default);
            cells
        }),
    )
}
