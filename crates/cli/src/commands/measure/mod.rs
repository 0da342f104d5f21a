//! `perftrail measure`: two revisions, run in pairs and judged as pairs.

mod checkouts;
mod process;
mod rounds;

use std::collections::BTreeMap;
use std::path::{Component, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use perftrail_bench::{Comparison, Field, Warning, WarningCode, readable};
use perftrail_service::Side;
use perftrail_service::explain::Target;
use perftrail_text::{count, parse_duration};

use self::checkouts::Checkouts;
use self::process::{Interrupted, Runner};
use self::rounds::{Ending, Measured, Plan};
use crate::args::{Format, OutputArgs, StoreArgs, non_empty};
use crate::beside::Beside;
use crate::client::Client;
use crate::gating::{DEFAULT_THRESHOLD, GateArgs};
use crate::inputs::Input;
use crate::metadata::MetadataArgs;
use crate::metadata::base::merge_base;
use crate::output::pull_request;
use crate::saving::{ContextArgs, save};
use crate::view::ViewArgs;
use crate::{Exit, beside, output};

#[derive(clap::Args)]
#[command(
    after_help = "In COMMAND, {undecided} becomes a regular expression for the benchmarks that still need rounds.\n\n\
    Exit codes: 0 passed; 1 a regression; 2 bad usage, or a command failed; 3 nothing judged, interrupted, or another verdict of --fail-on."
)]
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
    #[arg(long, env = "PERFTRAIL_BUDGET", value_name = "DURATION", default_value = "10m", value_parser = budget)]
    budget: Duration,
    /// Give up on a build or a run that takes longer
    #[arg(long, env = "PERFTRAIL_TIMEOUT", value_name = "DURATION", default_value = "30m", value_parser = parse_duration)]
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
    check(args)?;
    match measure(args) {
        Err(error) if error.is::<Interrupted>() => {
            output::status("Interrupted before a round was complete");
            Ok(Exit::Unjudged)
        }
        Err(error) => {
            // An earlier comment must not go on saying that all is well.
            args.gate
                .announce(&pull_request::failure(&format!("{error:#}")))
                .unwrap_or_else(|other| output::warning(format_args!("{other:#}")));
            Err(error)
        }
        done => done,
    }
}

fn measure(args: &Args) -> Result<Exit> {
    let (gate, (context, policy), runner) =
        (args.gate.gate(Some(DEFAULT_THRESHOLD)), args.context.load()?, Runner::new(args.timeout)?);
    // Whatever could refuse the result does so before the long part.
    let client = args.save.then(|| Client::for_writing(&args.store)).transpose()?;
    let baseline = non_empty(&args.baseline).map_or_else(
        || merge_base(non_empty(&args.base_branch), "--baseline").map(|base| base.commit),
        |name| Ok(name.to_owned()),
    )?;
    let checkouts = Checkouts::new(&baseline)?;
    if args.save && checkouts.is_dirty {
        bail!("--save files the result under a commit, so commit your changes first");
    }
    let gather = |stated: &BTreeMap<Field, &str>| {
        let mut gathered = args.metadata.gather(stated)?;
        gathered.offer(Field::Commit, Some(&checkouts.head), "git")?;
        gathered.offer(Field::BaselineCommit, Some(&checkouts.baseline), "git")?;
        gathered.add_surroundings().map(|()| gathered.metadata)
    };
    let so_far = gather(&BTreeMap::new())?;
    if args.save {
        so_far.check_complete(true)?;
    }
    let changes = if checkouts.is_dirty { " with its uncommitted changes" } else { "" };
    output::status(format_args!(
        "Measuring {}{changes} against {}",
        readable::commit(&checkouts.head),
        readable::commit(&checkouts.baseline)
    ));
    checkouts.warn_of_paths(&args.command);
    for (side, build) in Side::BOTH.into_iter().filter_map(|side| Some((side, args.build.as_ref()?))) {
        output::status(format_args!("Building the {}", side.as_str()));
        runner
            .run(checkouts.command(side, &shell(build)))
            .with_context(|| format!("the {}'s build failed", side.as_str()))?;
    }
    let threshold = gate.as_ref().map_or(0.0, |gate| gate.threshold_percent);
    let plan = Plan {
        command: &args.command,
        results: args.results.as_deref(),
        budget: args.budget,
        threshold,
        policy: &policy,
        view: &args.view,
    };
    let measured = rounds::run(&plan, &checkouts, &runner)?;
    let (mut comparison, stated) = plan.judge(&measured.logs)?;
    let undecided = plan.undecided(&comparison).len();
    let Measured { logs, ending } = measured;

    let mut inputs = logs.map(|logs| Input { label: String::new(), logs, profiles: Vec::new() });
    let is_worth_profiling = matches!(ending, Ending::Finished)
        && (comparison.summary.regressed > 0 || args.save || args.folder.is_some());
    for (side, command) in Side::BOTH
        .into_iter()
        .filter_map(|side| Some((side, args.profile.as_ref().filter(|_| is_worth_profiling)?)))
    {
        inputs[side as usize].profiles.extend(take_profile(side, command, &checkouts, &runner));
    }
    let profiles = beside::load(inputs.each_ref().map(|input| &input.profiles[..]));
    let kept = args.folder.iter().try_for_each(|folder| keep(folder, &inputs));
    comparison.metadata = gather(&stated.iter().map(|(field, value)| (*field, value.as_str())).collect())?;
    let saved = client
        .map(|client| save(&client, Side::BOTH.into_iter().zip(inputs), &comparison.metadata, &context))
        .transpose();
    if let Ok(Some(saved)) = &saved {
        (comparison.run_id, comparison.url) = (saved.run_id, saved.url.clone());
    }
    beside::name_causes(&mut comparison, &profiles);
    note_undecided(&mut comparison, undecided, threshold);
    let early_end = match &ending {
        Ending::Finished => None,
        Ending::Interrupted => Some("it was interrupted".to_owned()),
        Ending::Failed(error) => Some(error.to_string()),
    };
    comparison.warnings.extend(early_end.map(|cause| {
        Warning::new(WarningCode::Unfinished, format!("{cause}, so this covers only the rounds before"))
    }));
    output::comparison::print(&comparison, &args.output, args.view.all, false, gate.as_ref())?;
    let exit = args.gate.conclude(gate.as_ref(), &comparison);
    let failure = match (ending, kept.and(saved).and(exit)) {
        (Ending::Failed(error), _) | (_, Err(error)) => error,
        (Ending::Interrupted, Ok(Exit::Done)) => return Ok(Exit::Unjudged),
        (_, Ok(exit)) => return Ok(exit),
    };
    output::error(format_args!("{failure:#}"));
    Ok(Exit::Failure)
}

fn check(args: &Args) -> Result<()> {
    // It is deleted before each run.
    let is_inside = |path: &PathBuf| {
        path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            && path.file_name().is_some()
    };
    match () {
        () if !args.results.iter().all(is_inside) => {
            bail!("--results is a path below the current folder, since each side has its own")
        }
        () if args.profile.as_ref().is_some_and(|command| !command.contains("{profile}")) => {
            bail!("--profile must write to {{profile}}, like `go test -bench . -cpuprofile {{profile}}`")
        }
        () if args
            .folder
            .as_ref()
            .is_some_and(|folder| folder.read_dir().is_ok_and(|mut files| files.next().is_some())) =>
        {
            bail!("--output is not empty; give a new folder")
        }
        () if args.output.format == Format::Influx => {
            bail!("give --save, and publish with `perftrail influx push`")
        }
        () => args.folder.iter().try_for_each(std::fs::create_dir_all).context("cannot create --output"),
    }
}

fn budget(text: &str) -> Result<Duration, perftrail_text::TimeError> {
    if matches!(text, "0" | "0s") { Ok(Duration::ZERO) } else { parse_duration(text) }
}

fn shell(script: &str) -> [String; 3] {
    ["sh", "-c", script].map(str::to_owned)
}

/// The measurement stands without it, so a failure is a warning.
fn take_profile(side: Side, script: &str, checkouts: &Checkouts, runner: &Runner) -> Option<Beside> {
    output::status(format_args!("Profiling the {}", side.as_str()));
    let path = checkouts.scratch(&format!("{}.profile", side.as_str()));
    let mut command =
        checkouts.command(side, &shell(&script.replace("{profile}", "\"$PERFTRAIL_PROFILE_FILE\"")));
    command.env("PERFTRAIL_PROFILE_FILE", &path);
    runner
        .run(command)
        .inspect_err(|error| {
            output::warning(format_args!("the {} was not profiled: {error:#}", side.as_str()))
        })
        .ok()?;
    Some(Beside { path, target: Target { name: Some("profile".to_owned()), ..Target::default() } })
}

fn keep(folder: &std::path::Path, inputs: &[Input; 2]) -> Result<()> {
    for (side, input) in Side::BOTH.into_iter().zip(inputs) {
        let write = |name: &str, mut source: Box<dyn std::io::Read>| {
            let path = folder.join(side.as_str()).join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            std::io::copy(&mut source, &mut std::fs::File::create(path)?).map(drop)
        };
        let logs = input.logs.iter().try_for_each(|log| write(&log.name, log.content.open()?.0));
        let profiles = || {
            input.profiles.iter().try_for_each(|own| {
                write(&format!("{}/profile", beside::FOLDER), Box::new(std::fs::File::open(&own.path)?))
            })
        };
        logs.and_then(|()| profiles()).with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    Ok(())
}

fn note_undecided(comparison: &mut Comparison, undecided: usize, threshold: f64) {
    if undecided > 0 {
        let message = format!(
            "a regression beyond {threshold}% is neither shown nor ruled out for {}; raise --budget, or use a quieter machine",
            count(undecided, "benchmark")
        );
        comparison.warnings.push(Warning::new(WarningCode::Undecided, message));
    }
}
