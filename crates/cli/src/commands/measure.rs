//! `perftrail measure`: runs the benchmarks of two revisions in turns, and gates on the result.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use perftrail_api::Client;
use perftrail_bench::{Comparison, Field, Gate, Log, Metadata, Policy, readable};
use perftrail_ci::merge_base;
use perftrail_measure::{
    Checkouts, Ending, Interrupted, Measurement, Options, Progress, Reporter, Runner, measure,
};
use perftrail_model::{ProfileTarget, RunContext, Side};
use perftrail_service::sidecar::{SidecarProfile, name_causes};
use perftrail_text::{TimeError, count, parse_duration};

use crate::args::{Format, OutputArgs, non_empty};
use crate::exit::Exit;
use crate::gating::{DEFAULT_THRESHOLD, GateArgs};
use crate::inputs::Input;
use crate::metadata::MetadataArgs;
use crate::output;
use crate::output::pull_request;
use crate::saving::{ContextArgs, save};
use crate::storage::StoreArgs;
use crate::view::ViewArgs;

/// The arguments of `perftrail measure`.
#[derive(clap::Args)]
#[command(after_help = "In COMMAND, {undecided} becomes a regular expression for the benchmarks \
    that still need rounds.\n\n\
    Exit codes: 0 passed; 1 a regression; 2 bad usage, or a command failed; \
    3 nothing judged, interrupted, or another verdict of --fail-on.")]
pub struct Args {
    /// The revision to compare with [default: the merge base]
    #[arg(long, env = "PERFTRAIL_BASELINE", value_name = "REF")]
    baseline: Option<String>,
    /// The branch to find the merge base with [default: the pull request's, else the default branch]
    #[arg(long, env = "PERFTRAIL_BASE_BRANCH", value_name = "BRANCH")]
    base_branch: Option<String>,
    /// A shell command that runs once on each side, before any measuring
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// The file or folder that the command writes its results to [default: its standard output]
    #[arg(long, value_name = "PATH")]
    results: Option<PathBuf>,
    /// Beyond the first six rounds, start none that would end later than this
    #[arg(
        long,
        env = "PERFTRAIL_BUDGET",
        value_name = "DURATION",
        default_value = "10m",
        value_parser = budget
    )]
    budget: Duration,
    /// Give up on a build or a run that takes longer
    #[arg(
        long,
        env = "PERFTRAIL_TIMEOUT",
        value_name = "DURATION",
        default_value = "30m",
        value_parser = parse_duration
    )]
    timeout: Duration,
    /// A shell command that writes a profile to {profile}; it runs once on each side, to name the cause
    #[arg(long, value_name = "COMMAND")]
    profile: Option<String>,
    /// Keep the raw results in this new folder, for `perftrail compare DIR/baseline DIR/experiment`
    #[arg(long = "output", value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Keep the raw results and the comparison in the store
    #[arg(long)]
    save: bool,
    /// What runs the benchmarks once
    #[arg(last = true, required = true)]
    command: Vec<String>,
    #[command(flatten)]
    view: ViewArgs,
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
    // This also guards the user's files, since the path is deleted before each run.
    if args.results.as_deref().is_some_and(|path| !is_below_current_folder(path)) {
        bail!("--results is a path below the current folder, since each side has its own");
    }
    if args.profile.as_ref().is_some_and(|command| !command.contains("{profile}")) {
        bail!("--profile must write to {{profile}}, like `go test -bench . -cpuprofile {{profile}}`");
    }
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

fn is_below_current_folder(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        && path.file_name().is_some()
}

fn measure_and_report(args: &Args) -> Result<Exit> {
    // Whatever could refuse the result does so before the long part.
    let gate = args.gate.to_gate(Some(DEFAULT_THRESHOLD));
    let (context, policy) = args.context.load()?;
    let runner = Runner::new(args.timeout)?;
    let client = if args.save { Some(args.store.client_for_saving()?) } else { None };
    let terminal = Terminal { spinner: ProgressBar::new_spinner() };
    let checkouts = Checkouts::new(&baseline_revision(args)?, &terminal)?;
    if args.save && checkouts.is_dirty {
        bail!("--save files the result under a commit, so commit your changes first");
    }
    let metadata_so_far = gather_metadata(args, &checkouts, &BTreeMap::new())?;
    if args.save {
        metadata_so_far.check_complete(true)?;
    }

    let changes = if checkouts.is_dirty { " with its uncommitted changes" } else { "" };
    output::status(format_args!(
        "Measuring {}{changes} against {}",
        readable::commit(&checkouts.head),
        readable::commit(&checkouts.baseline)
    ));
    let measurement = measure(&options(args, gate.as_ref(), &policy), &checkouts, &runner, &terminal)?;

    // The measurement took long, so it is printed even if it cannot be written or saved.
    let written = args.folder.as_ref().map_or(Ok(()), |folder| measurement.write_raw_results(folder));
    let Measurement { mut comparison, stated_metadata, logs, profiles, ending } = measurement;
    let inputs = as_inputs(logs, profiles);
    let profiles = inputs.each_ref().map(Input::load_profiles);
    // Only now are there logs, which may state metadata of their own.
    comparison.metadata = gather_metadata(args, &checkouts, &stated_metadata)?;
    let saved = client.map_or(Ok(()), |client| save_run(&client, &inputs, &mut comparison, &context));
    output::warnings(name_causes(&mut comparison, &profiles));
    let view = output::comparison::Options { all: args.view.all, gate: gate.as_ref(), ..Default::default() };
    output::comparison::print(&comparison, &args.output, &view)?;
    let gated = args.gate.conclude(gate.as_ref(), &comparison);
    Ok(final_exit(ending, written.and(saved).and(gated)))
}

fn baseline_revision(args: &Args) -> Result<String> {
    match non_empty(&args.baseline) {
        Some(revision) => Ok(revision.to_owned()),
        None => Ok(merge_base(non_empty(&args.base_branch), "--baseline")?.commit),
    }
}

fn options<'a>(args: &'a Args, gate: Option<&Gate>, policy: &'a Policy) -> Options<'a> {
    Options {
        command: &args.command,
        build_script: args.build.as_deref(),
        profile_script: args.profile.as_deref(),
        always_profile: args.save || args.folder.is_some(),
        results: args.results.as_deref(),
        budget: args.budget,
        threshold_percent: gate.map_or(0.0, |gate| gate.threshold_percent),
        policy,
        filter: args.view.filter.as_ref(),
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

/// The two sides as `compare` would read them from `--output`. A profile covers all of its side's benchmarks.
fn as_inputs(logs: [Vec<Log>; 2], profiles: [Option<PathBuf>; 2]) -> [Input; 2] {
    let mut inputs = logs.map(|logs| Input { label: String::new(), logs, profiles: Vec::new() });
    for (input, profile) in inputs.iter_mut().zip(profiles) {
        if let Some(path) = profile {
            let target = ProfileTarget { name: Some("profile".to_owned()), ..ProfileTarget::default() };
            input.profiles.push(SidecarProfile { path, target });
        }
    }
    inputs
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

/// Unlike other durations, a budget may be zero, which asks for the fewest rounds.
fn budget(text: &str) -> Result<Duration, TimeError> {
    if matches!(text, "0" | "0s") { Ok(Duration::ZERO) } else { parse_duration(text) }
}

/// Shows a measurement's progress on standard error, with a spinner during the rounds.
struct Terminal {
    spinner: ProgressBar,
}

impl Reporter for Terminal {
    fn progress(&self, progress: Progress) {
        match progress {
            Progress::Building(side) => output::status(format_args!("Building the {side}")),
            Progress::Running { round, side } => {
                self.spinner.set_message(format!("Round {round}: the {side}"))
            }
            Progress::Judged { rounds, elapsed, undecided } => {
                let seconds = elapsed.as_secs_f64();
                let undecided = count(undecided, "benchmark");
                let message = format!("After {rounds} rounds in {seconds:.0} s: {undecided} undecided");
                self.spinner.suspend(|| output::status(message));
            }
            Progress::RoundsEnded => self.spinner.finish_and_clear(),
            Progress::Profiling(side) => output::status(format_args!("Profiling the {side}")),
        }
    }

    fn warning(&self, message: &str) {
        output::warning(message);
    }
}
