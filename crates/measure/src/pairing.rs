//! Measures any two builds against each other, and can go on with them later.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use perftrail_bench::{Comparison, Log, PROFILES_FOLDER, SeriesKey, Sides, Thresholds};

use crate::builds::{Build, Builder};
use crate::checkouts::Checkouts;
use crate::harness::BenchmarkKey;
use crate::options::Options;
use crate::profiling::profile_regressions;
use crate::rounds::{Ending, Goal, Suite, run_rounds};
use crate::scripts;
use crate::side::Side;
use crate::site::Site;
use crate::stopping::Judgement;
use crate::trial::PausedTrial;
use crate::trials::Trials;
use crate::whole_runs::{CommandRounds, WholeRuns};

/// The baseline's commit and the experiment's.
pub(crate) type Commits = [String; 2];

/// The rounds of the pairs that have been measured so far.
#[derive(Default)]
pub(crate) struct Pairings {
    trials: BTreeMap<BenchmarkKey, BTreeMap<Commits, PausedTrial>>,
    commands: BTreeMap<Commits, CommandRounds>,
}

/// Two builds while they are measured.
pub(crate) struct Pairing<'a> {
    site: Site<'a>,
    suite: AnySuite<'a>,
}

enum AnySuite<'a> {
    Trials(Trials<'a>),
    Command(WholeRuns<'a>),
}

impl Pairings {
    /// Lets `measure` add rounds to those that the two builds have had, of the benchmarks that the options' filter takes.
    pub fn open<T>(
        &mut self,
        builder: &Builder,
        builds: [&Build; 2],
        options: &Options,
        measure: impl FnOnce(&mut Pairing) -> Result<T>,
    ) -> Result<T> {
        let commits = builds.map(|build| build.worktree.commit.clone());
        let checkouts = Checkouts::of(builds.map(|build| &build.worktree));
        let reporter = builder.repository.reporter;
        let site = Site { options, checkouts: &checkouts, runner: builder.runner, reporter };
        let listed = builds.map(|build| build.benchmarks.clone());
        let suite = match &builder.harness {
            Some(harness) => {
                let earlier = &mut |key: &BenchmarkKey| self.take_trial(key, &commits);
                AnySuite::Trials(Trials::plan(site, &**harness, &listed, builder.counter, earlier)?)
            }
            None => {
                AnySuite::Command(WholeRuns::new(site, self.commands.remove(&commits).unwrap_or_default()))
            }
        };
        let mut pairing = Pairing { site, suite };
        let outcome = measure(&mut pairing);
        match pairing.suite {
            AnySuite::Trials(suite) => {
                for trial in suite.trials {
                    self.trials.entry(trial.key()).or_default().insert(commits.clone(), trial.pause());
                }
            }
            AnySuite::Command(suite) => drop(self.commands.insert(commits, suite.done)),
        }
        outcome
    }

    /// Keeps one trial of each benchmark, for a caller that measures no pair twice.
    pub fn forget_all_but_designs(&mut self) {
        self.commands.clear();
        for trials in self.trials.values_mut() {
            while trials.len() > 1 {
                trials.pop_last();
            }
        }
    }

    /// A new pair runs a benchmark as the pair that knows it best does, so that all ratios are of one kind.
    fn take_trial(&mut self, benchmark: &BenchmarkKey, commits: &Commits) -> Option<PausedTrial> {
        let trials = self.trials.get_mut(benchmark)?;
        let own = trials.remove(commits);
        own.or_else(|| trials.values().max_by_key(|trial| trial.rounds()).map(PausedTrial::without_rounds))
    }
}

impl Pairing<'_> {
    /// Runs one round of a series' benchmark, and returns its difference. It fails if a side gives no value.
    pub fn run_series(&mut self, series: &SeriesKey, varies_layout: bool) -> Result<f64> {
        let thresholds = Thresholds { percent: self.site.options.threshold_percent, exceptions: Vec::new() };
        // Before the first round there are no logs to read.
        let known = differences(&self.suite().logs(&thresholds), series).unwrap_or_default();
        let (runner, benchmark) = (self.site.runner, (series.pkg.to_string(), series.name.to_string()));
        runner.impatiently(|| self.suite().run_benchmark(&benchmark, varies_layout))?;
        let all = differences(&self.suite().logs(&thresholds), series)?;
        // A trial that changes its design starts again, so it may have fewer rounds than before.
        let latest = all.last().filter(|_| all != known);
        latest.copied().with_context(|| format!("{} gave no {}", series.name, series.unit))
    }

    /// Runs rounds of all its benchmarks, as a measurement does.
    pub fn run_rounds(&mut self, goal: Goal) -> Result<(Judgement, Ending)> {
        let site = self.site;
        run_rounds(&site, self.suite(), Instant::now(), goal)
    }

    /// Profiles the regressions, and returns a folder for each side that has its profiles below it.
    pub fn profile(&self, comparison: &Comparison, spare: Duration) -> Result<[PathBuf; 2]> {
        match (self.site.options.profile_script, &self.suite) {
            (Some(script), _) => scripts::profile_both(&self.site, script),
            (None, AnySuite::Trials(suite)) => {
                profile_regressions(&self.site, &suite.trials, comparison, spare)
            }
            (None, AnySuite::Command(_)) => {}
        }
        // A build may be a side of another pair too.
        let set_aside = |side| {
            let folder = self.site.checkouts.repository().new_folder()?;
            let profiles = self.site.checkouts.side_path(side, PROFILES_FOLDER);
            if profiles.exists() {
                fs::rename(profiles, folder.join(PROFILES_FOLDER))?;
            }
            anyhow::Ok(folder)
        };
        Ok([set_aside(Side::Baseline)?, set_aside(Side::Experiment)?])
    }

    fn suite(&mut self) -> &mut dyn Suite {
        match &mut self.suite {
            AnySuite::Trials(suite) => suite,
            AnySuite::Command(suite) => suite,
        }
    }
}

/// See [`Sides::differences`].
pub(crate) fn differences([baseline, experiment]: &[Vec<Log>; 2], series: &SeriesKey) -> Result<Vec<f64>> {
    Ok(Sides::read(("the baseline", baseline), ("the experiment", experiment))?.differences(series))
}
