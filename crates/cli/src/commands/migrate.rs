//! `perftrail migrate`: ClickHouse's schema, and moving the archive.

use anyhow::{Context, Result, anyhow};
use perftrail_service::clickhouse::{Client, MIGRATIONS, Migration, Schema};
use perftrail_service::migrate::{backward_target, forward_target};
use perftrail_service::{CopyCount, DataFolder, copy_archive};
use perftrail_text::table::Cell;
use perftrail_text::{count, grouped};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::args::{Format, OutputArgs};
use crate::exit::Exit;
use crate::output;
use crate::storage::DataArgs;

/// The arguments of `perftrail migrate`.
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
    let folder = DataFolder::locate_for_moving(&args.data.to_options())?;
    let runtime = Runtime::new()?;
    let connect = || -> Result<Client> {
        let settings = folder.storage.clickhouse.clone();
        let settings = settings.context("give --clickhouse; SQLite's indexes migrate by themselves")?;
        Ok(Client::new(settings, runtime.handle().clone())?)
    };
    let format = args.output.format;
    match &args.command {
        Command::Sql => print_sql(&folder)?,
        Command::Archive { url } => copy(&folder, url, &runtime)?,
        Command::Status => print_status(Schema::new(&connect()?).version()?, format)?,
        Command::Down { to, yes } => down(&Schema::new(&connect()?), *to, *yes, format)?,
        Command::Up { to } => {
            up(&Schema::new(&connect()?), *to, format)?;
            // A folder with data moves to ClickHouse only through `rebuild`.
            if !folder.leaves_data_behind() {
                folder.create()?;
                folder.remember()?;
            }
        }
    }
    Ok(Exit::Done)
}

fn copy(folder: &DataFolder, url: &str, runtime: &Runtime) -> Result<()> {
    let target = url.parse().map_err(|problem| anyhow!("{problem}"))?;
    let CopyCount { copied, total } =
        copy_archive(&folder.storage.archive, &target, runtime.handle().clone())?;
    output::status(format_args!(
        "Copied {} of {}; the target has them all",
        grouped(copied as u64),
        count(total, "object")
    ));
    Ok(())
}

fn up(schema: &Schema, to: Option<usize>, format: Format) -> Result<()> {
    let version = schema.version()?;
    migrate(schema, version, forward_target(version, to)?, format)
}

fn down(schema: &Schema, to: Option<usize>, may_drop_data: bool, format: Format) -> Result<()> {
    let version = schema.version()?;
    migrate(schema, version, backward_target(version, to, may_drop_data)?, format)
}

fn migrate(schema: &Schema, version: usize, target: usize, format: Format) -> Result<()> {
    output::check_plain_format(format)?;
    schema.migrate(version, target).context("a migration broke off; running it again is safe")?;
    print_status(target, format)
}

fn print_status(version: usize, format: Format) -> Result<()> {
    let migrations =
        (1..).zip(&MIGRATIONS).map(|(number, migration)| (number, migration.name, number <= version));
    let documents: Vec<_> = migrations
        .clone()
        .map(|(number, name, applied)| json!({"version": number, "name": name, "applied": applied}))
        .collect();
    let rows = migrations.map(|(number, name, applied)| {
        [Cell::figure(number), Cell::label(name), Cell::label(if applied { "applied" } else { "pending" })]
    });
    let document = json!({"version": version, "migrations": documents});
    output::print_table(
        format,
        &document,
        ["version", "name", "state"],
        ["Version", "Migration", "State"],
        rows,
    )
}

fn print_sql(folder: &DataFolder) -> Result<()> {
    let database = folder.storage.clickhouse.as_ref().map_or("default", |settings| settings.database());
    let cluster = folder.cluster.as_deref();
    output::print(|out| {
        let mut section = |title: &str, statements: Vec<String>| {
            writeln!(out, "-- {title}\n\n{};\n", statements.join(";\n\n"))
        };
        for migration in &MIGRATIONS {
            section(&format!("{}, forward", migration.name), migration.forward(database, cluster))?;
        }
        for migration in MIGRATIONS.iter().rev() {
            section(&format!("{}, backward", migration.name), migration.backward(database, cluster))?;
        }
        section("The record of applied migrations", Migration::ledger(database, cluster))
    })
}
