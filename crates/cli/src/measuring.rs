//! What `measure` and `check --confirm` share: the flags of a measurement, and showing its progress.

use std::cell::Cell;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::ProgressBar;
use perftrail_bench::{Gate, Log, Policy, readable};
use perftrail_measure::{Checkouts, HarnessKind, Mode, Options, Progress, Reporter};
use perftrail_service::sidecar::SidecarProfile;
use perftrail_text::{TimeError, count, parse_duration, printable};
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
    budget: Option<Duration>,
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
    let mut inputs = logs.map(|logs| Input { label: String::new(), logs, profiles: Vec::new() });
    for (input, folder) in inputs.iter_mut().zip(folders) {
        input.profiles = SidecarProfile::find(folder)?;
    }
    Ok(inputs)
}

/// Shows a measurement's progress on standard error, with a spinner during the rounds.
pub struct Terminal {
    spinner: ProgressBar,
    /// The fewest undecided benchmarks that have been reported. A look that leaves no fewer is no news.
    fewest_undecided: Cell<usize>,
}

impl Default for Terminal {
    fn default() -> Self {
        Self { spinner: ProgressBar::new_spinner(), fewest_undecided: Cell::new(usize::MAX) }
    }
}

impl Reporter for Terminal {
    fn progress(&self, progress: Progress) {
        match progress {
            Progress::Building(side) => self.note(&format!("Building the {side}")),
            Progress::Command(command) => self.note(&format!("  {command}")),
            Progress::Planned { benchmark, design, command } => {
                self.note(&format!("{benchmark} runs in {design}: {command}"));
            }
            Progress::Running { round, what } => {
                self.spinner.set_message(format!("Round {round}: {}", printable(what)));
            }
            Progress::Judged { rounds, elapsed, undecided } if undecided < self.fewest_undecided.get() => {
                self.fewest_undecided.set(undecided);
                let seconds = elapsed.as_secs_f64();
                let undecided = count(undecided, "benchmark");
                self.note(&format!("After {rounds} rounds in {seconds:.0} s: {undecided} undecided"));
            }
            Progress::Judged { .. } => {}
            Progress::RoundsEnded => self.spinner.finish_and_clear(),
            Progress::Profiling(what) => self.note(&format!("Profiling {what}")),
        }
    }

    fn note(&self, message: &str) {
        self.spinner.suspend(|| output::status(message));
    }

    fn warning(&self, message: &str) {
        self.spinner.suspend(|| output::warning(message));
    }
}
