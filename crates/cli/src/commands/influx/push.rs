//! `perftrail influx push`: publishes saved runs.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use perftrail_api::Client;
use perftrail_influx::Points;

use crate::exit::Exit;
use crate::filters::RunFilterArgs;
use crate::output;
use crate::publish::InfluxArgs;
use crate::storage::StoreArgs;

/// The arguments of `perftrail influx push`.
#[derive(clap::Args)]
pub struct Args {
    /// The runs to publish [default: all that are not retracted]
    #[arg(value_name = "RUN_ID", conflicts_with_all = ["repository", "branch", "since", "until"])]
    ids: Vec<u64>,
    #[command(flatten)]
    filter: RunFilterArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    influx: InfluxArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let publisher = args.influx.publisher()?.context("give --influx-host, the InfluxDB to publish to")?;
    let client = args.store.client()?;
    let ids = if args.ids.is_empty() { publishable_runs(&client, &args.filter)? } else { args.ids.clone() };
    if ids.is_empty() {
        bail!(
            "there are no runs to publish in {}; \
             save one with `perftrail compare --save`, or check --data and the filters",
            client.location
        );
    }

    let mut points = Points::default();
    // Reruns of the same commits share their points, so publishing one of them publishes them all.
    let mut published = HashSet::new();
    let mut exit = Exit::Done;
    for id in ids {
        if published.contains(&id) {
            continue;
        }
        match client.publication(id) {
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
    output::warnings(points.warnings());
    Ok(exit)
}

/// The ids of the runs that match and can be published, the oldest first.
fn publishable_runs(client: &Client, filter: &RunFilterArgs) -> Result<Vec<u64>> {
    let list = client.runs(&filter.to_filter())?;
    Ok(list.runs.iter().rev().filter(|run| run.is_publishable()).map(|run| run.id).collect())
}
