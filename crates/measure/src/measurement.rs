//! A whole measurement: build, rounds, verdicts and profiles.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use perftrail_bench::{Comparison, Field, Log, PROFILES_FOLDER, Warning, WarningCode};
use perftrail_text::count;

use crate::checkouts::Checkouts;
use crate::options::Options;
use crate::process::Runner;
use crate::reporter::{Progress, Reporter};
use crate::rounds::{Ending, Rounds};
use crate::scripts;
use crate::side::Side;
use crate::stopping::{Judgement, judge};

/// The outcome of at least one complete round. Each array has the baseline first.
pub struct Measurement {
    /// The verdicts, with a warning if some are undecided or the rounds ended early. It has no metadata yet.
    pub comparison: Comparison,
    /// What the logs themselves say about the run, such as the CPU model.
    pub stated_metadata: BTreeMap<Field, String>,
    pub logs: [Vec<Log>; 2],
    /// The profiles that were taken. The files are deleted along with the [`Checkouts`].
    pub profiles: [Option<PathBuf>; 2],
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
    checkouts.warn_of_absolute_paths(options.command);
    if let Some(script) = options.build_script {
        for side in Side::BOTH {
            reporter.progress(Progress::Building(side));
            scripts::build(side, script, checkouts, runner)?;
        }
    }

    let outcome = Rounds { options, checkouts, runner, reporter }.run();
    reporter.progress(Progress::RoundsEnded);
    let (logs, ending) = outcome?;
    let Judgement { mut comparison, stated_metadata, undecided } = judge(&logs, options)?;
    comparison.warnings.extend(undecided_warning(undecided.len(), options.threshold_percent));
    comparison.warnings.extend(unfinished_warning(&ending));

    let mut profiles = [None, None];
    if let Some(script) = options.profile_script
        && matches!(ending, Ending::Finished)
        && (comparison.summary.regressed > 0 || options.always_profile)
    {
        for side in Side::BOTH {
            reporter.progress(Progress::Profiling(side));
            match scripts::profile(side, script, checkouts, runner) {
                Ok(path) => profiles[side as usize] = Some(path),
                // The verdicts stand without a profile.
                Err(error) => reporter.warning(&format!("the {side} was not profiled: {error:#}")),
            }
        }
    }
    Ok(Measurement { comparison, stated_metadata, logs, profiles, ending })
}

impl Measurement {
    /// Writes the logs and profiles to `folder/baseline` and `folder/experiment`, where `compare` finds them.
    pub fn write_raw_results(&self, folder: &Path) -> Result<()> {
        for side in Side::BOTH {
            self.write_side(side, &folder.join(side.to_string()))
                .with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        Ok(())
    }

    fn write_side(&self, side: Side, folder: &Path) -> io::Result<()> {
        for log in &self.logs[side as usize] {
            let (content, _) = log.content.open()?;
            write_file(&folder.join(&log.name), content)?;
        }
        if let Some(profile) = &self.profiles[side as usize] {
            write_file(&folder.join(PROFILES_FOLDER).join("profile"), File::open(profile)?)?;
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

fn undecided_warning(undecided: usize, threshold_percent: f64) -> Option<Warning> {
    if undecided == 0 {
        return None;
    }
    let message = format!(
        "a regression beyond {threshold_percent}% is neither shown nor ruled out for {}; \
         raise --budget, or use a quieter machine",
        count(undecided, "benchmark")
    );
    Some(Warning::new(WarningCode::Undecided, message))
}

fn unfinished_warning(ending: &Ending) -> Option<Warning> {
    let cause = match ending {
        Ending::Finished => return None,
        Ending::Interrupted => "it was interrupted".to_owned(),
        Ending::Failed(error) => error.to_string(),
    };
    Some(Warning::new(WarningCode::Unfinished, format!("{cause}, so this covers only the rounds before")))
}
