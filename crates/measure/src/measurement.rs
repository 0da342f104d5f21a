//! A whole measurement: build, rounds, verdicts and profiles.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use perftrail_bench::{Comparison, Field, Log, PROFILES_FOLDER, Warning, WarningCode};
use walkdir::WalkDir;

use crate::checkouts::Checkouts;
use crate::edited::build_both;
use crate::instructions::Counter;
use crate::options::Options;
use crate::process::Runner;
use crate::profiling::profile_regressions;
use crate::reporter::{Progress, Reporter};
use crate::rounds::{Ending, Goal, run_rounds};
use crate::side::Side;
use crate::site::Site;
use crate::stopping::Judgement;
use crate::trials::Trials;
use crate::whole_runs::{CommandRounds, WholeRuns};
use crate::{harnesses, scripts};

/// The outcome of at least one complete round. Each array has the baseline first.
pub struct Measurement {
    /// The verdicts, with a warning if some are undecided or the rounds ended early. It has no metadata yet.
    pub comparison: Comparison,
    /// What the logs themselves say about the run, such as the CPU model.
    pub stated_metadata: BTreeMap<Field, String>,
    pub logs: [Vec<Log>; 2],
    /// Below each is the side's folder of profiles, if any were taken. They go along with the [`Checkouts`].
    pub folders: [PathBuf; 2],
    pub ending: Ending,
}

/// Builds both sides, runs the rounds, and profiles both sides if that is worthwhile.
///
/// Once a round is complete, a failed command or a signal is no error but the measurement's [`Ending`].
pub fn measure(
    options: &Options,
    checkouts: &Checkouts,
    runner: &Runner,
    reporter: &dyn Reporter,
) -> Result<Measurement> {
    let site = Site { options, checkouts, runner, reporter };
    checkouts.warn_of_absolute_paths(options.command);
    let (judgement, ending) =
        if options.has_own_command() { with_command(site)? } else { with_harness(site)? };

    if let Some(script) = options.profile_script
        && matches!(ending, Ending::Finished)
        && (judgement.comparison.summary.regressed > 0 || options.is_kept)
    {
        scripts::profile_both(&site, script);
    }
    let folders = Side::BOTH.map(|side| checkouts.side_path(side, ""));
    Ok(Measurement::new(judgement, folders, ending))
}

fn with_command(site: Site) -> Result<(Judgement, Ending)> {
    if site.options.build_script.is_some() {
        for side in Side::BOTH {
            site.reporter.progress(Progress::Building(side));
            scripts::build(&site, side)?;
        }
    }
    run_rounds(&site, &mut WholeRuns::new(site, CommandRounds::default()), Instant::now(), Goal::Verdicts)
}

fn with_harness(site: Site) -> Result<(Judgement, Ending)> {
    let harness = harnesses::choose(&site)?;
    let counter = Counter::for_mode(&site)?;
    let benchmarks = build_both(&site, &*harness)?;
    let started = Instant::now();
    let mut trials = Trials::plan(site, &*harness, &benchmarks, counter, &mut |_| None)?;
    let (judgement, ending) = run_rounds(&site, &mut trials, started, Goal::Verdicts)?;
    if site.options.profile_script.is_none() && matches!(ending, Ending::Finished) {
        profile_regressions(
            &site,
            &trials.trials,
            &judgement.comparison,
            site.options.budget.saturating_sub(started.elapsed()),
        );
    }
    Ok((judgement, ending))
}

impl Measurement {
    pub(crate) fn new(judgement: Judgement, folders: [PathBuf; 2], ending: Ending) -> Self {
        let Judgement { logs, mut comparison, stated_metadata, .. } = judgement;
        comparison.warnings.extend(unfinished_warning(&ending));
        Self { comparison, stated_metadata, logs, folders, ending }
    }

    /// Writes the logs and profiles to `folder/baseline` and `folder/experiment`, where `compare` finds them.
    pub fn write_raw_results(&self, folder: &Path) -> Result<()> {
        for side in Side::BOTH {
            self.write_side(side, &folder.join(side.to_string()))
                .with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        Ok(())
    }

    fn write_side(&self, side: Side, folder: &Path) -> Result<()> {
        for log in &self.logs[side as usize] {
            let (content, _) = log.content.open()?;
            write_file(&folder.join(&log.name), content)?;
        }
        let own_folder = &self.folders[side as usize];
        if !own_folder.join(PROFILES_FOLDER).exists() {
            return Ok(());
        }
        for entry in WalkDir::new(own_folder.join(PROFILES_FOLDER)) {
            let path = entry?.into_path();
            if path.is_file() {
                write_file(&folder.join(path.strip_prefix(own_folder)?), File::open(&path)?)?;
            }
        }
        Ok(())
    }
}

fn write_file(path: &Path, mut content: impl Read) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    io::copy(&mut content, &mut File::create(path)?)?;
    Ok(())
}

fn unfinished_warning(ending: &Ending) -> Option<Warning> {
    let cause = match ending {
        Ending::Finished => return None,
        Ending::Interrupted => "it was interrupted".to_owned(),
        Ending::Failed(error) => error.to_string(),
    };
    Some(Warning::new(WarningCode::Unfinished, format!("{cause}, so this covers only the rounds before")))
}
