//! `perftrail influx`: stored runs and InfluxDB.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use perftrail_influx::Points;
use perftrail_service::{Publication, RunList};

use super::runs::Selection;
use crate::args::StoreArgs;
use crate::client::Client;
use crate::publish::InfluxArgs;
use crate::{Exit, output, with_query};

#[derive(Subcommand)]
pub enum Command {
    /// Publish saved runs. Repeating it is safe: points are replaced, never doubled
    Push(PushArgs),
    /// Take in the `benchmark-result` points of a server or a file. Repeating it is safe
    Import(super::import::Args),
}

#[derive(clap::Args)]
pub struct PushArgs {
    /// The runs to publish [default: all that are not retracted]
    #[arg(value_name = "RUN_ID", conflicts_with_all = ["repository", "branch", "since", "until"])]
    ids: Vec<u64>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    influx: InfluxArgs,
}

pub fn run(command: &Command) -> Result<Exit> {
    match command {
        Command::Push(args) => push(args),
        Command::Import(args) => super::import::run(args),
    }
}

fn push(args: &PushArgs) -> Result<Exit> {
    let publisher = args.influx.publisher()?.context("give --influx-host, the InfluxDB to publish to")?;
    let client = Client::for_reading(&args.store)?;
    let mut ids = args.ids.clone();
    if ids.is_empty() {
        ids.extend(
            client
                .get::<RunList>(with_query!("runs", args.selection.filter()))?
                .runs
                .iter()
                .rev()
                .filter(|run| run.is_publishable())
                .map(|run| run.id),
        );
    }
    if ids.is_empty() {
        bail!(
            "there are no runs to publish in {}; save one with `perftrail compare --save`, or check --data and the filters",
            client.location
        );
    }

    let (mut points, mut published, mut exit) = (Points::default(), HashSet::new(), Exit::Done);
    for id in ids {
        if published.contains(&id) {
            continue;
        }
        match client.get::<Publication>(&format!("runs/{id}/publication")) {
            Ok(publication) => {
                points.add(&publication.comparison, publication.time);
                publisher.deliver(&mut points).with_context(|| format!("stopped at run {id}"))?;
                published.extend(publication.run_ids);
            }
            // One unreadable run does not hold back the others.
            Err(error) => {
                output::error(error);
                exit = Exit::Failure;
            }
        }
    }
    points.warnings().iter().for_each(output::warning);
    Ok(exit)
}
