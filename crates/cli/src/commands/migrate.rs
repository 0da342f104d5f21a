//! `perftrail migrate`: ClickHouse's schema, and moving the archive.

use anyhow::{Context, Result, anyhow, bail};
use perftrail_service::clickhouse::{Client, MIGRATIONS, Migration, Schema};
use perftrail_text::table::{Cell, Table, write_csv};
use perftrail_text::{count, grouped};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::args::{Format, OutputArgs};
use crate::storage::{Chosen, DataArgs};
use crate::{Exit, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    data: DataArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the migrations, and whether --clickhouse has them
    Status,
    /// Apply migrations to --clickhouse
    Up {
        /// Stop after this one [default: the last]
        #[arg(long, value_name = "N")]
        to: Option<usize>,
    },
    /// Undo migrations
    Down {
        /// Keep this many [default: all but the last that is applied]
        #[arg(long, value_name = "N")]
        to: Option<usize>,
        /// Agree that data is dropped; `perftrail rebuild` reads it from the archive again
        #[arg(long)]
        yes: bool,
    },
    /// Print every forward and backward statement; needs no server
    Sql,
    /// Copy the archive to a bucket or folder. Repeating it copies only what is new
    Archive {
        /// Like s3://BUCKET/PREFIX
        url: String,
    },
}

pub fn run(args: &Args) -> Result<Exit> {
    let (chosen, runtime) = (args.data.choose_anew()?, Runtime::new()?);
    let client = || {
        let settings = chosen
            .storage
            .clickhouse
            .clone()
            .context("give --clickhouse; SQLite's indexes migrate by themselves")?;
        anyhow::Ok(Client::new(settings, runtime.handle().clone())?)
    };
    match &args.command {
        Command::Sql => print_sql(&chosen)?,
        Command::Archive { url } => {
            let target = url.parse().map_err(|problem| anyhow!("{problem}"))?;
            let (copied, all) =
                perftrail_service::copy_archive(&chosen.storage.archive, &target, runtime.handle().clone())?;
            output::status(format_args!(
                "Copied {} of {}; the target has them all",
                grouped(copied as u64),
                count(all, "object")
            ));
        }
        Command::Status => print_status(Schema::new(&client()?).version()?, args.output.format)?,
        Command::Up { to } => {
            let (client, target) = (client()?, to.unwrap_or(MIGRATIONS.len()));
            let version = Schema::new(&client).version()?;
            if !(version..=MIGRATIONS.len()).contains(&target) {
                bail!(
                    "ClickHouse has {version} of {} migrations; give a --to between those, or use `migrate down`",
                    MIGRATIONS.len()
                );
            }
            walk(&client, version, target, args.output.format)?;
            if !chosen.leaves_data_behind() {
                chosen.create_folder().and_then(|()| chosen.remember())?;
            }
        }
        Command::Down { to, yes } => {
            let client = client()?;
            let version = Schema::new(&client).version()?;
            let target = to.unwrap_or(version.saturating_sub(1));
            let undone = MIGRATIONS.get(target..version).with_context(|| {
                format!("ClickHouse has only {}; give a lower --to", count(version, "migration"))
            })?;
            if let Some(migration) = undone.iter().find(|migration| migration.drops_data_going_back() && !yes)
            {
                bail!(
                    "undoing {} drops data; give --yes to do so. `perftrail migrate sql` shows the statements",
                    migration.name
                );
            }
            walk(&client, version, target, args.output.format)?;
        }
    }
    Ok(Exit::Done)
}

fn walk(client: &Client, mut version: usize, target: usize, format: Format) -> Result<()> {
    output::check_plain_format(format)?;
    while version != target {
        version = Schema::new(client)
            .step(version, target)
            .context("a migration broke off; running it again is safe")?;
    }
    print_status(version, format)
}

fn print_status(version: usize, format: Format) -> Result<()> {
    let numbered =
        || (1..).zip(&MIGRATIONS).map(|(number, migration)| (number, migration.name, number <= version));
    let migrations = Vec::from_iter(
        numbered()
            .map(|(number, name, applied)| json!({"version": number, "name": name, "applied": applied})),
    );
    let rows = || {
        numbered().map(|(number, name, applied)| {
            [
                Cell::figure(number),
                Cell::label(name),
                Cell::label(if applied { "applied" } else { "pending" }),
            ]
        })
    };
    output::print_document(
        format,
        &json!({"version": version, "migrations": migrations}),
        |out| write_csv(out, &["version", "name", "state"], rows()),
        || Table::new(&["Version", "Migration", "State"]).with_rows(rows()).into(),
    )
}

fn print_sql(chosen: &Chosen) -> Result<()> {
    let (database, cluster) = (
        chosen.storage.clickhouse.as_ref().map_or("default", |settings| settings.database()),
        chosen.cluster.as_deref(),
    );
    let forward = MIGRATIONS
        .iter()
        .map(|migration| (format!("{}, forward", migration.name), migration.forward(database, cluster)));
    let backward = MIGRATIONS
        .iter()
        .rev()
        .map(|migration| (format!("{}, backward", migration.name), migration.backward(database, cluster)));
    let ledger = ("The record of applied migrations".to_owned(), Migration::ledger(database, cluster));
    output::print(|out| {
        forward.chain(backward).chain([ledger]).try_for_each(|(title, statements)| {
            writeln!(out, "-- {title}\n\n{};\n", statements.join(";\n\n"))
        })
    })
}
