//! What the commands that measure share: their flags, and explaining the result.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use perftrail_bench::{Comparison, Gate, Log, Policy, SeriesKey, readable};
use perftrail_measure::{Checkouts, HarnessKind, Mode, Options, source_diff};
use perftrail_profile::diff::{Diff, Patch};
use perftrail_service::sidecar::{SidecarProfile, name_causes};
use perftrail_text::{TimeError, parse_duration};
use strum::VariantNames;

use crate::inputs::Input;
use crate::output;

/// A known harness runs short slices, whereas a command runs the whole suite in each round.
const HARNESS_BUDGET: Duration = Duration::from_secs(60);
const COMMAND_BUDGET: Duration = Duration::from_secs(600);

/// The flags that say how benchmarks are built and run.
#[derive(clap::Args)]
#[command(next_help_heading = "Measuring")]
pub struct MeasuringArgs {
    /// What runs the benchmarks; `command` times COMMAND itself [default: recognised from the files]
    #[arg(
        long,
        env = "PERFTRAIL_HARNESS",
        value_parser = PossibleValuesParser::new(HarnessKind::VARIANTS).try_map(|name| name.parse::<HarnessKind>())
    )]
    harness: Option<HarnessKind>,
    /// A shell command that runs once on each side, before any measuring
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// The file or folder that COMMAND writes its results to [default: its standard output]
    #[arg(long = "results", value_name = "PATH")]
    results_path: Option<PathBuf>,
    /// Beyond the first six rounds, start none after this long [default: 1m, or 10m with a COMMAND]
    #[arg(long, env = "PERFTRAIL_BUDGET", value_name = "DURATION", value_parser = budget)]
    pub budget: Option<Duration>,
    /// Give up on a build or a run that takes longer
    #[arg(
        long,
        env = "PERFTRAIL_TIMEOUT",
        value_name = "DURATION",
        default_value = "30m",
        value_parser = parse_duration
    )]
    pub timeout: Duration,
    /// A shell command that writes a profile to {profile}; it runs once on each side, to name the cause
    #[arg(long, value_name = "COMMAND")]
    profile: Option<String>,
}

/// The flag that says what is measured.
#[derive(clap::Args)]
pub struct ModeArgs {
    /// What to measure; instructions repeat on any machine, and have a default threshold of 1
    #[arg(
        long,
        env = "PERFTRAIL_MODE",
        default_value = "time",
        value_parser = PossibleValuesParser::new(Mode::VARIANTS).try_map(|name| name.parse::<Mode>())
    )]
    pub mode: Mode,
}

impl MeasuringArgs {
    /// Refuses flags that do not go together. `command` is what follows `--`.
    pub fn check(&self, command: &[String], mode: Mode) -> Result<()> {
        // This also guards the user's files, since the path is deleted before each run.
        if self.results_path.as_deref().is_some_and(|path| !is_below_current_folder(path)) {
            bail!("--results is a path below the current folder, since each side has its own");
        }
        if self.profile.as_ref().is_some_and(|command| !command.contains("{profile}")) {
            bail!("--profile must write to {{profile}}, like `go test -bench . -cpuprofile {{profile}}`");
        }
        let runs_own_suite = self.harness.is_none() && !command.is_empty();
        match self.harness {
            Some(HarnessKind::Command) if command.is_empty() => {
                bail!("--harness command times a program; give that after `--`")
            }
            Some(harness) if harness != HarnessKind::Command && !command.is_empty() => {
                bail!(
                    "--harness {harness} chooses its own commands; leave out either it or the one after `--`"
                )
            }
            _ if runs_own_suite && mode == Mode::Instructions => bail!(
                "--mode instructions must know what one operation is; leave out the command, \
                 or count all of it with --harness command"
            ),
            _ if !runs_own_suite && self.results_path.is_some() => {
                bail!("--results is for a command after `--` that runs the benchmarks; leave it out")
            }
            _ => Ok(()),
        }
    }

    /// The options for timing every benchmark, without keeping the results.
    pub fn options<'a>(
        &'a self,
        command: &'a [String],
        gate: Option<&Gate>,
        policy: &'a Policy,
    ) -> Options<'a> {
        let runs_own_suite = self.harness.is_none() && !command.is_empty();
        Options {
            command,
            harness: self.harness,
            mode: Mode::Time,
            build_script: self.build.as_deref(),
            profile_script: self.profile.as_deref(),
            is_kept: false,
            results: self.results_path.as_deref(),
            budget: self.budget.unwrap_or(if runs_own_suite { COMMAND_BUDGET } else { HARNESS_BUDGET }),
            threshold_percent: gate.map_or(0.0, |gate| gate.threshold_percent),
            policy,
            filter: None,
        }
    }
}

fn is_below_current_folder(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        && path.file_name().is_some()
}

/// Unlike other durations, a budget may be zero, which asks for the fewest rounds.
fn budget(text: &str) -> Result<Duration, TimeError> {
    if matches!(text, "0" | "0s") { Ok(Duration::ZERO) } else { parse_duration(text) }
}

pub fn announce(checkouts: &Checkouts) {
    let changes = if checkouts.is_dirty { " with its uncommitted changes" } else { "" };
    output::status(format_args!(
        "Measuring {}{changes} against {}",
        readable::commit(&checkouts.head),
        readable::commit(&checkouts.baseline)
    ));
}

/// The two sides of a measurement as `compare` would read them from `--output`.
pub fn as_inputs(logs: [Vec<Log>; 2], folders: &[PathBuf; 2]) -> Result<[Input; 2]> {
    let mut inputs = logs.map(Input::of_logs);
    for (input, folder) in inputs.iter_mut().zip(folders) {
        input.profiles = SidecarProfile::find(folder)?;
    }
    Ok(inputs)
}

/// Git's diff between a measurement's two commits, if it has a regression that profiles may explain.
pub fn patch_if_needed(
    comparison: &Comparison,
    inputs: &[Input; 2],
    [old, new]: [&str; 2],
) -> Option<String> {
    if !can_be_explained(comparison, inputs) {
        return None;
    }
    source_diff(old, new)
        .inspect_err(|error| output::warning(format_args!("no lines are shown: {error:#}")))
        .ok()
}

/// Names the causes of a measurement's regressions, and returns what the profiles say.
pub fn explain_with_patch(
    comparison: &mut Comparison,
    inputs: &[Input; 2],
    patch: Option<&str>,
) -> Vec<(SeriesKey, Diff)> {
    if !can_be_explained(comparison, inputs) {
        return Vec::new();
    }
    let profiles = inputs.each_ref().map(Input::load_profiles);
    let causes = name_causes(comparison, &profiles, patch.map(Patch::parse).as_ref());
    output::warnings(causes.warnings);
    causes.diffs
}

fn can_be_explained(comparison: &Comparison, inputs: &[Input; 2]) -> bool {
    comparison.summary.regressed > 0 && inputs.iter().any(|input| !input.profiles.is_empty())
}
