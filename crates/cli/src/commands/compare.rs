//! `perftrail compare`: read, judge, save, print, publish, gate.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use perftrail_api::Client;
use perftrail_bench::{Comparison, Metadata, Policy, Sides, WarningCode, compare};
use perftrail_ci::is_in_merge_queue;
use perftrail_influx::Points;
use perftrail_model::{RunContext, Saved, Side};
use perftrail_service::sidecar::name_causes;

use crate::args::{Format, OutputArgs};
use crate::confirming::suggest_measuring;
use crate::exit::Exit;
use crate::gating::GateArgs;
use crate::inputs::{Input, is_stdin, print_contents};
use crate::metadata::{MetadataArgs, print_sources};
use crate::output;
use crate::publish::{InfluxArgs, Publisher, print_lines};
use crate::saving::{ContextArgs, save, user_labels};
use crate::storage::StoreArgs;
use crate::view::ViewArgs;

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
    let inputs = [open(&args.baseline)?, open(&args.experiment)?];
    if let Some(choice) = inputs[0].choice.as_ref().filter(|_| args.baseline == args.experiment) {
        bail!("both sides are the latest run in {}. {choice}", inputs[0].label);
    }
    let sides = read_sides(&inputs)?;
    print_contents(&sides, &inputs);
    let metadata = gather_metadata(args, &sides, wants_points)?;
    let is_interleaved = sides.is_interleaved();
    let profiles = inputs.each_ref().map(Input::load_profiles);

    let mut client = None;
    let mut comparison = if args.save {
        check_before_saving(sides, &args.view)?;
        let client = client.insert(args.store.client_for_saving()?);
        compare_in_store(client, &inputs, &metadata, &context, &policy)?
    } else {
        Comparison { metadata, ..compare_here(sides, &policy) }
    };
    args.view.apply(&mut comparison)?;
    output::warnings(name_causes(&mut comparison, &profiles, None).warnings);

    if args.output.format == Format::Influx {
        output::warnings(&comparison.warnings);
    } else {
        let view =
            output::comparison::Options { all: args.view.all, gate: gate.as_ref(), ..Default::default() };
        output::comparison::print(&comparison, &args.output, &view)?;
    }
    // A comment that cannot be delivered does not hold back the points.
    let exit = args.gate.conclude(gate.as_ref(), &comparison, &[]);
    if !is_interleaved {
        suggest_measuring(gate.as_ref(), &comparison, comparison.metadata.baseline_commit.as_deref());
    }
    if wants_points {
        publish(args, &comparison, client.as_ref(), publisher)?;
    }
    exit
}

/// Only a run that is saved or published needs complete metadata, for which git and the CI system are asked.
fn gather_metadata(args: &Args, sides: &Sides, wants_points: bool) -> Result<Metadata> {
    let mut sourced = args.metadata.gather(&sides.stated_metadata())?;
    if args.save || wants_points {
        sourced.complete(true, sides.project_name())?;
        // A saved run gets its default time from the service, so that a retry is known as the same run.
        if !args.save {
            sourced.default_run_time_to_now()?;
        }
        print_sources(&sourced);
    }
    sourced.add_defaults()?;
    Ok(sourced.metadata)
}

fn read_sides([baseline, experiment]: &[Input; 2]) -> Result<Sides> {
    Ok(Sides::read((&baseline.label, &baseline.logs), (&experiment.label, &experiment.logs))?)
}

fn compare_here(sides: Sides, policy: &Policy) -> Comparison {
    let mut comparison = compare(sides);
    policy.apply(&mut comparison);
    comparison
}

/// A mistyped filter must fail before anything is saved. This also frees the sides, since the store reads
/// the logs itself.
fn check_before_saving(sides: Sides, view: &ViewArgs) -> Result<()> {
    if let Some(filter) = &view.filter {
        sides.check_filter(filter)?;
    }
    Ok(())
}

/// Saves the run. Its logs are compared once: by the store if the run is new, and otherwise here.
fn compare_in_store(
    client: &Client,
    inputs: &[Input; 2],
    metadata: &Metadata,
    context: &RunContext,
    policy: &Policy,
) -> Result<Comparison> {
    let [baseline, experiment] = inputs;
    let sides = [(Side::Baseline, baseline), (Side::Experiment, experiment)];
    let Saved { value: mut saved, is_new } = save(client, &sides, metadata, context)?;
    if is_new {
        let labels = user_labels(&sides);
        saved.relabel_warnings(&labels);
        saved.relabel_notes(&labels);
        return Ok(saved);
    }
    // The stored verdicts are those of the first save, and the policy may have changed since.
    let mut comparison = compare_here(read_sides(inputs)?, policy);
    adopt_from_store(&mut comparison, saved);
    Ok(comparison)
}

/// Takes over what only the store knows: the run's identity, and the history of each result.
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
    if is_in_merge_queue(&comparison.metadata) {
        output::warning("nothing is published from a merge queue, whose commit may never reach the branch");
        return Ok(());
    }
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
