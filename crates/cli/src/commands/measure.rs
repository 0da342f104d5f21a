//! `perftrail measure`: runs the benchmarks of two revisions against each other, and gates on the result.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use perftrail_api::Client;
use perftrail_bench::{Comparison, Field, Metadata};
use perftrail_ci::merge_base;
use perftrail_measure::{Checkouts, Ending, Interrupted, Measurement, Mode, Options, Runner, measure};
use perftrail_model::{RunContext, Side};

use crate::args::{Format, OutputArgs, non_empty};
use crate::exit::Exit;
use crate::gating::{DEFAULT_THRESHOLD, GateArgs};
use crate::inputs::Input;
use crate::measuring::{MeasuringArgs, ModeArgs, announce, as_inputs, explain_with_patch, patch_if_needed};
use crate::metadata::MetadataArgs;
use crate::output;
use crate::output::pull_request;
use crate::progress::Terminal;
use crate::saving::{ContextArgs, save};
use crate::storage::StoreArgs;
use crate::view::ViewArgs;

/// The threshold for instructions, in percent. Their counts repeat far better than times do.
const COUNTED_THRESHOLD: f64 = 1.0;

/// The arguments of `perftrail measure`.
#[derive(clap::Args)]
#[command(after_help = "Without COMMAND, it runs the benchmarks of Go, Criterion, pytest-benchmark or \
    Google Benchmark by itself. In COMMAND, {undecided} becomes a regular expression for the benchmarks \
    that still need rounds.\n\n\
    Exit codes: 0 no regression was shown; 1 a regression; 2 bad usage, or a command failed; \
    3 nothing judged, interrupted, or another verdict of --fail-on.")]
pub struct Args {
    /// The revision to compare with [default: the merge base]
    #[arg(long, env = "PERFTRAIL_BASELINE", value_name = "REF")]
    baseline: Option<String>,
    /// The branch to find the merge base with [default: the pull request's, else the default branch]
    #[arg(long, env = "PERFTRAIL_BASE_BRANCH", value_name = "BRANCH")]
    base_branch: Option<String>,
    #[command(flatten)]
    mode: ModeArgs,
    /// Keep the raw results in this new folder, for `perftrail compare DIR/baseline DIR/experiment`
    #[arg(long = "output", value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Keep the raw results and the comparison in the store
    #[arg(long)]
    save: bool,
    /// What runs all the benchmarks once [default: the harness runs them one at a time]
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    measuring: MeasuringArgs,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    store: StoreArgs,
    #[command(flatten)]
    context: ContextArgs,
    #[command(flatten)]
    metadata: MetadataArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    check_arguments(args)?;
    if let Some(folder) = &args.folder {
        std::fs::create_dir_all(folder).context("cannot create --output")?;
    }
    match measure_and_report(args) {
        Ok(exit) => Ok(exit),
        Err(error) if error.is::<Interrupted>() => {
            output::status("Interrupted before a round was complete");
            Ok(Exit::Unjudged)
        }
        Err(error) => {
            // An earlier comment must not go on saying that all is well.
            let report = pull_request::failure(&format!("{error:#}"));
            if let Err(undelivered) = args.gate.report_to_github(&report) {
                output::warning(format_args!("{undelivered:#}"));
            }
            Err(error)
        }
    }
}

fn check_arguments(args: &Args) -> Result<()> {
    args.measuring.check(&args.command, args.mode.mode)?;
    if let Some(folder) = &args.folder
        && folder.read_dir().is_ok_and(|mut files| files.next().is_some())
    {
        bail!("--output is not empty; give a new folder");
    }
    if args.output.format == Format::Influx {
        bail!("give --save, and publish with `perftrail influx push`");
    }
    Ok(())
}

fn measure_and_report(args: &Args) -> Result<Exit> {
    // Whatever could refuse the result does so before the long part.
    let threshold = if args.mode.mode == Mode::Instructions { COUNTED_THRESHOLD } else { DEFAULT_THRESHOLD };
    let gate = args.gate.to_measuring_gate(threshold);
    let (context, policy) = args.context.load()?;
    let runner = Runner::new(args.measuring.timeout)?;
    let client = if args.save { Some(args.store.client_for_saving()?) } else { None };
    let terminal = Terminal::default();
    let checkouts = Checkouts::new(&baseline_revision(args)?, &terminal)?;
    if args.save && checkouts.is_dirty {
        bail!("--save files the result under a commit, so commit your changes first");
    }
    let metadata_so_far = gather_metadata(args, &checkouts, &BTreeMap::new())?;
    if args.save {
        metadata_so_far.check_complete(true)?;
    }

    announce(&checkouts);
    let options = Options {
        mode: args.mode.mode,
        is_kept: args.save || args.folder.is_some(),
        filter: args.view.filter.as_ref(),
        ..args.measuring.options(&args.command, gate.as_ref(), &policy)
    };
    let measurement = measure(&options, &checkouts, &runner, &terminal)?;

    // The measurement took long, so it is printed even if it cannot be written or saved.
    let written = args.folder.as_ref().map_or(Ok(()), |folder| measurement.write_raw_results(folder));
    let Measurement { mut comparison, stated_metadata, logs, folders, ending } = measurement;
    let inputs = as_inputs(logs, &folders)?;
    // Only now are there logs, which may state metadata of their own.
    comparison.metadata = gather_metadata(args, &checkouts, &stated_metadata)?;
    let patch = patch_if_needed(&comparison, &inputs, [&checkouts.baseline, checkouts.experiment()]);
    let context = RunContext { patch, ..context };
    let saved = client.map_or(Ok(()), |client| save_run(&client, &inputs, &mut comparison, &context));
    let diffs = explain_with_patch(&mut comparison, &inputs, context.patch.as_deref());
    let view = output::comparison::Options {
        all: args.view.all,
        gate: gate.as_ref(),
        diffs: &diffs,
        ..Default::default()
    };
    output::comparison::print(&comparison, &args.output, &view)?;
    let gated = args.gate.conclude(gate.as_ref(), &comparison, &diffs);
    Ok(final_exit(ending, written.and(saved).and(gated)))
}

fn baseline_revision(args: &Args) -> Result<String> {
    match non_empty(&args.baseline) {
        Some(revision) => Ok(revision.to_owned()),
        None => Ok(merge_base(non_empty(&args.base_branch), "--baseline")?.commit),
    }
}

fn gather_metadata(
    args: &Args,
    checkouts: &Checkouts,
    from_logs: &BTreeMap<Field, String>,
) -> Result<Metadata> {
    let from_logs = from_logs.iter().map(|(field, value)| (*field, value.as_str())).collect();
    let mut sourced = args.metadata.gather(&from_logs)?;
    sourced.offer(Field::Commit, Some(&checkouts.head), "git")?;
    sourced.offer(Field::BaselineCommit, Some(&checkouts.baseline), "git")?;
    sourced.add_environment()?;
    Ok(sourced.metadata)
}

/// Saves the logs, and gives the comparison its run's id and link.
fn save_run(
    client: &Client,
    [baseline, experiment]: &[Input; 2],
    comparison: &mut Comparison,
    context: &RunContext,
) -> Result<()> {
    let inputs = [(Side::Baseline, baseline), (Side::Experiment, experiment)];
    let saved = save(client, &inputs, &comparison.metadata, context)?.value;
    comparison.run_id = saved.run_id;
    comparison.url = saved.url;
    Ok(())
}

/// A failure is printed here and not returned, since that would replace the pull request's report.
fn final_exit(ending: Ending, gated: Result<Exit>) -> Exit {
    match (ending, gated) {
        (Ending::Failed(error), _) | (_, Err(error)) => {
            output::error(format_args!("{error:#}"));
            Exit::Failure
        }
        // The rounds that are missing might have shown a regression.
        (Ending::Interrupted, Ok(Exit::Done)) => Exit::Unjudged,
        (_, Ok(exit)) => exit,
    }
}
