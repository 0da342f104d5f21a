//! `perftrail compare`: read, judge, save, print, publish, gate.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use perftrail_bench::{Comparison, Metadata, Sides, WarningCode, compare};
use perftrail_influx::Points;
use perftrail_service::Side;
use perftrail_service::sidecar::name_causes;

use crate::args::{Format, OutputArgs, StoreArgs};
use crate::client::Client;
use crate::gating::GateArgs;
use crate::inputs::{Input, is_stdin};
use crate::metadata::{MetadataArgs, print_sources};
use crate::publish::{InfluxArgs, Publisher, print_lines};
use crate::saving::{ContextArgs, save};
use crate::view::ViewArgs;
use crate::{Exit, output};

/// The arguments of `perftrail compare`.
#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 done; 1 the gate found a regression; \
    2 bad usage, bad input or an undelivered publish; \
    3 the gate could judge nothing, or met another verdict of --fail-on.")]
pub struct Args {
    /// The old results: the output of a benchmark harness, a folder of them, or - for standard input
    baseline: PathBuf,
    /// The new results
    experiment: PathBuf,
    /// Keep the raw logs and the comparison in the store
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    influx: InfluxArgs,
    #[command(flatten)]
    context: ContextArgs,
    #[command(flatten)]
    metadata: MetadataArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    if is_stdin(&args.baseline) && is_stdin(&args.experiment) {
        bail!("only one side can be standard input; give the other as a file");
    }
    let gate = args.gate.to_gate(None);
    let publisher = args.influx.publisher()?;
    let (context, policy) = args.context.load()?;
    let wants_points = publisher.is_some() || args.output.format == Format::Influx;

    let open = if args.save { Input::load } else { Input::open };
    let baseline = open(&args.baseline)?;
    let experiment = open(&args.experiment)?;
    let sides = Sides::read((&baseline.label, &baseline.logs), (&experiment.label, &experiment.logs))?;
    let metadata = gather_metadata(args, &sides, wants_points)?;
    let mut comparison = Comparison { metadata, ..compare(sides) };
    policy.apply(&mut comparison);
    args.view.apply(&mut comparison)?;

    let profiles = [baseline.load_profiles(), experiment.load_profiles()];
    let client = if args.save { Some(Client::for_writing(&args.store)?) } else { None };
    if let Some(client) = &client {
        let inputs = [(Side::Baseline, baseline), (Side::Experiment, experiment)];
        let saved = save(client, inputs, &comparison.metadata, &context)?;
        adopt_from_store(&mut comparison, saved);
    }
    output::warnings(name_causes(&mut comparison, &profiles));

    if args.output.format == Format::Influx {
        output::warnings(&comparison.warnings);
    } else {
        let view =
            output::comparison::Options { all: args.view.all, gate: gate.as_ref(), ..Default::default() };
        output::comparison::print(&comparison, &args.output, &view)?;
    }
    // A comment that cannot be delivered does not hold back the points.
    let exit = args.gate.conclude(gate.as_ref(), &comparison);
    if wants_points {
        publish(args, &comparison, client.as_ref(), publisher)?;
    }
    exit
}

/// Only a run that is saved or published needs complete metadata, for which git and the CI system are asked.
fn gather_metadata(args: &Args, sides: &Sides, wants_points: bool) -> Result<Metadata> {
    let mut sourced = args.metadata.gather(&sides.stated_metadata())?;
    if args.save || wants_points {
        sourced.complete(true)?;
        if !args.save {
            sourced.default_run_time_to_now()?;
        }
        print_sources(&sourced);
    }
    sourced.add_defaults()?;
    Ok(sourced.metadata)
}

/// Takes over what only the store knows: the run's identity, and the history of each result.
///
/// The rest stays as it is, since the store has other names for the files, and may have an earlier policy.
fn adopt_from_store(comparison: &mut Comparison, saved: Comparison) {
    let histories: HashMap<_, _> = saved.results.iter().map(|row| (row.key(), &row.history)).collect();
    comparison.set_beside_history(|row| histories.get(&row.key()).copied()?.clone());
    let store_warnings =
        saved.warnings.into_iter().filter(|warning| warning.code == WarningCode::CachedBaseline);
    comparison.warnings.extend(store_warnings);
    comparison.metadata = saved.metadata;
    comparison.run_id = saved.run_id;
    comparison.url = saved.url;
}

/// Sends the comparison's points to InfluxDB, or prints them for `--format influx`.
fn publish(
    args: &Args,
    comparison: &Comparison,
    client: Option<&Client>,
    publisher: Option<Publisher>,
) -> Result<()> {
    let mut points = Points::default();
    match client.zip(comparison.run_id) {
        Some((client, id)) => args.view.add_stored_points(client, id, &mut points)?,
        None => points.add(comparison, comparison.metadata.commit_time.unwrap_or_default()),
    }
    output::warnings(points.warnings());

    let Some(publisher) = publisher else { return print_lines(&points, args.output.limit) };
    if args.output.format == Format::Influx {
        output::warning("nothing was sent to --influx-host: --format influx prints the points instead");
        return print_lines(&points, args.output.limit);
    }
    publisher.deliver(&mut points).map_err(|error| match comparison.run_id {
        Some(id) => anyhow!("{error}. The run is saved: `perftrail influx push {id}` repeats the publish"),
        None => error,
    })
}
