//! `perftrail check`: a pull request's results against the history of its merge base.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};
use perftrail_api::Client;
use perftrail_bench::{Comparison, Sides, Warning, WarningCode, compare};
use perftrail_ci::merge_base;
use perftrail_measure::Mode;
use perftrail_measure::git::{self, MergeBase, SHALLOW_REMEDY};
use perftrail_model::{Ancestry, Checked, ProfileTarget, Side};
use perftrail_service::read_profiles;
use perftrail_service::sidecar::{LoadedProfile, name_causes};

use crate::args::{Format, OutputArgs, non_empty};
use crate::confirming::{Confirmation, is_hidden_by_noise, suggest_measuring};
use crate::exit::Exit;
use crate::gating::{DEFAULT_THRESHOLD, GateArgs};
use crate::inputs::{Input, print_contents};
use crate::measuring::MeasuringArgs;
use crate::metadata::{MetadataArgs, print_sources};
use crate::output;
use crate::saving::ContextArgs;
use crate::storage::StoreArgs;
use crate::view::ViewArgs;

/// The arguments of `perftrail check`.
#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 passed; 1 a regression; 2 bad usage or input; \
    3 no comparable history, a disturbed machine, or another verdict of --fail-on.")]
pub struct Args {
    /// Results or folders of them; - for standard input
    #[arg(required_unless_present = "command")]
    results: Vec<PathBuf>,
    /// Measure the flagged benchmarks again, against the merge base and interleaved, and go by that
    #[arg(long, env = "PERFTRAIL_CONFIRM")]
    confirm: bool,
    /// With --confirm, what runs all the benchmarks once [default: the project's harness]
    #[arg(last = true)]
    command: Vec<OsString>,
    /// The branch to find the merge base with, unless --baseline-commit is given [default: the pull
    /// request's, else the default branch]
    #[arg(long, env = "PERFTRAIL_BASE_BRANCH", value_name = "BRANCH")]
    base_branch: Option<String>,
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
    if args.output.format == Format::Influx {
        bail!("a check has no points to publish; choose another --format");
    }
    let gate = if args.confirm {
        args.gate.to_measuring_gate(DEFAULT_THRESHOLD)
    } else {
        args.gate.to_gate(Some(DEFAULT_THRESHOLD))
    };
    let (context, policy) = args.context.load()?;
    let (results, command) = args.results_and_command();
    if args.confirm {
        args.measuring.check(&command, Mode::Time)?;
    }
    let input = Input::load_all(&results)?;
    let sides = Sides::without_baseline(&input.label, &input.logs)?;
    print_contents(&sides, [&input]);
    let mut sourced = args.metadata.gather(&sides.stated_metadata())?;
    sourced.add_environment()?;
    let base = match sourced.metadata.baseline_commit.take() {
        Some(commit) => MergeBase { commit, branch: args.base_branch.clone() },
        None => merge_base(non_empty(&args.base_branch), "--baseline-commit")?,
    };
    print_sources(&sourced);

    // The store has no git, so it is told which commits count as the merge base's history.
    let ancestry = Ancestry { commits: git::with_ancestors(&base.commit), branch: base.branch };
    let client = args.store.client()?;
    let Checked { mut comparison, baseline_run_ids } =
        client.check(&sourced.metadata, &context, &ancestry, &input.logs)?;

    // Warnings about the logs are made anew here, where the files have the user's names.
    keep_history_warnings(&mut comparison.warnings);
    comparison.warnings.extend(compare(sides).warnings);
    args.view.apply(&mut comparison)?;
    if let Err(error) = add_causes(&mut comparison, &input, &client, &baseline_run_ids) {
        output::warning(format_args!("no cause is named: {error:#}"));
    }
    if args.confirm
        && let Some(gate) = &gate
    {
        let baseline = &base.commit;
        Confirmation { args: &args.measuring, command: &command, baseline, gate, policy: &policy }
            .apply(&mut comparison);
    }
    let view = output::comparison::Options { all: args.view.all, gate: gate.as_ref(), ..Default::default() };
    output::comparison::print(&comparison, &args.output, &view)?;
    let exit = args.gate.conclude(gate.as_ref(), &comparison, &[]);
    if !args.confirm {
        suggest_measuring(gate.as_ref(), &comparison, Some(&base.commit));
    }
    let is_interrupted = comparison.warnings.iter().any(|warning| warning.code == WarningCode::Unfinished);
    let is_disturbed = gate.as_ref().is_some_and(|gate| is_hidden_by_noise(&comparison, gate));
    match exit? {
        Exit::Done if is_disturbed => {
            output::status(
                "This run cannot be judged, since the machine was slow. Run it again, or add --confirm.",
            );
            Ok(Exit::Unjudged)
        }
        Exit::Done if is_interrupted => Ok(Exit::Unjudged),
        exit => Ok(exit),
    }
}

impl Args {
    /// What follows `--` is a command only with `--confirm`, and after some results. Otherwise it is results.
    fn results_and_command(&self) -> (Vec<PathBuf>, Vec<String>) {
        if self.confirm && !self.results.is_empty() {
            let command = self.command.iter().map(|word| word.to_string_lossy().into_owned());
            return (self.results.clone(), command.collect());
        }
        (self.results.iter().cloned().chain(self.command.iter().map(PathBuf::from)).collect(), Vec::new())
    }
}

/// Keeps the store's warnings about the history, and adds what it cannot know: that the clone is shallow.
fn keep_history_warnings(warnings: &mut Vec<Warning>) {
    use WarningCode::{DisturbedMachine, NoHistory, OlderBaseline, ShortHistory};
    warnings.retain(|warning| {
        matches!(warning.code, NoHistory | OlderBaseline | ShortHistory | DisturbedMachine)
    });
    if let Some(warning) = warnings.iter_mut().find(|warning| warning.code == NoHistory)
        && git::is_shallow()
    {
        warning.message += &format!("; also, {SHALLOW_REMEDY}");
    }
}

/// Compares the profiles next to the results with those that are attached to the baseline's runs.
fn add_causes(
    comparison: &mut Comparison,
    input: &Input,
    client: &Client,
    baseline_runs: &[u64],
) -> Result<()> {
    let experiment = input.load_profiles();
    let mut baseline = Vec::new();
    if comparison.summary.regressed > 0 && !input.profiles.is_empty() {
        for &run_id in baseline_runs {
            baseline.extend(fetch_profiles(client, run_id)?);
        }
    }
    output::warnings(name_causes(comparison, &[baseline, experiment], None).warnings);
    Ok(())
}

/// The profiles of the commit that a run measured, which is the run's experiment.
fn fetch_profiles(client: &Client, run_id: u64) -> Result<Vec<LoadedProfile>> {
    let mut loaded = Vec::new();
    for attachment in client.attachments(run_id)? {
        if attachment.side != Side::Experiment {
            continue;
        }
        let raw = client.raw_attachment(&attachment)?;
        let profiles = read_profiles(&raw, &attachment.in_app, true)?;
        let target = ProfileTarget {
            pkg: Some(attachment.pkg),
            benchmark: Some(attachment.benchmark),
            ..ProfileTarget::default()
        };
        loaded.push(LoadedProfile { target, profiles });
    }
    Ok(loaded)
}
