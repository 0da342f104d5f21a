//! A suite whose harness is known, so that each benchmark runs on its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail};
use perftrail_bench::{Log, MeasuredBenchmark, MeasurementLog, Thresholds, matches_filter, readable};
use perftrail_text::excerpt;

use crate::calm::CalmWatch;
use crate::harness::{Benchmark, BenchmarkKey, Harness};
use crate::instructions::Counter;
use crate::output::telling_line;
use crate::process::Interrupted;
use crate::reporter::Progress;
use crate::rounds::Suite;
use crate::schedule::Schedule;
use crate::side::Side;
use crate::site::Site;
use crate::stopping::Undecided;
use crate::subject::{FailedIn, Skipped, Subject};
use crate::trial::{LAYOUTS, PausedTrial, Trial, empty_record, record_alone};

/// Once this many trials are planned, they stand for all. First rounds of up to this long need no warning.
const TRIALS_FOR_FORECAST: usize = 3;
const LONG: Duration = Duration::from_secs(120);
/// How soon to look again whether the machine is calm.
const CALM_INTERVAL: Duration = Duration::from_millis(5);

/// The trials of all benchmarks that both sides can run, and the records of the others.
pub(crate) struct Trials<'a> {
    site: Site<'a>,
    counter: Option<Counter>,
    pub trials: Vec<Trial<'a>>,
    /// The records of the benchmarks that get no more rounds, since a side lacks them, skips them or failed.
    ended: [Vec<MeasuredBenchmark>; 2],
    /// For each program of the experiment that was tried, whether it could be built in other layouts.
    has_layouts: BTreeMap<PathBuf, bool>,
    calm: CalmWatch,
}

impl<'a> Trials<'a> {
    /// Does the first runs of every benchmark that the filter takes, unless `earlier` has its trial.
    pub fn plan(
        site: Site<'a>,
        harness: &'a dyn Harness,
        listed: &'a [Vec<Benchmark>; 2],
        counter: Option<Counter>,
        earlier: &mut dyn FnMut(&BenchmarkKey) -> Option<PausedTrial>,
    ) -> Result<Self> {
        let mut suite = Self {
            site,
            counter,
            trials: Vec::new(),
            ended: Default::default(),
            has_layouts: BTreeMap::new(),
            calm: CalmWatch::default(),
        };
        let matched = match_up(listed, &site)?;
        let mut has_warned = false;
        for &sides in &matched {
            has_warned = has_warned || suite.warn_if_long(matched.len());
            suite.calm.look();
            match sides {
                [Some(baseline), Some(experiment)] => {
                    let subject = Subject { site, harness, benchmarks: [baseline, experiment] };
                    if let Some(paused) = earlier(&(experiment.pkg.clone(), experiment.name.clone())) {
                        suite.trials.push(Trial::resume(subject, paused));
                        continue;
                    }
                    if counter.is_some() {
                        harness
                            .counting(experiment)
                            .map_err(|error| error.context(experiment.name.clone()))?;
                    }
                    match Trial::plan(subject, counter) {
                        Ok(trial) => suite.trials.push(trial),
                        Err(error) => suite.record_failure(&subject, error)?,
                    }
                }
                [Some(only), None] => {
                    suite.record_alone(&Subject { site, harness, benchmarks: [only; 2] }, Side::Baseline)?
                }
                [None, Some(only)] => {
                    suite.record_alone(&Subject { site, harness, benchmarks: [only; 2] }, Side::Experiment)?
                }
                [None, None] => {}
            }
        }
        Ok(suite)
    }

    /// The first rounds ignore the budget, so the user hears early if they take long. Returns whether they do.
    fn warn_if_long(&self, benchmarks: usize) -> bool {
        if self.trials.len() < TRIALS_FOR_FORECAST {
            return false;
        }
        let rounds = self.site.options.mode.min_rounds();
        let round_seconds: f64 = self.trials.iter().map(|trial| trial.first_runs.turn_seconds()).sum();
        let seconds = round_seconds * (rounds * benchmarks) as f64 / self.trials.len() as f64;
        let is_long = seconds > self.site.options.budget.max(LONG).as_secs_f64();
        if is_long {
            self.site.reporter.warning(&format!(
                "{benchmarks} benchmarks need {rounds} rounds each, which may take {} or more, whatever the \
                 budget; --filter runs fewer",
                readable::rough_duration(seconds)
            ));
        }
        is_long
    }

    fn record_alone(&mut self, subject: &Subject, side: Side) -> Result<()> {
        let record = match record_alone(subject, side, self.counter) {
            Ok(record) => Some(record),
            Err(error) => self.failed_record(subject, error)?.1,
        };
        self.ended[side as usize].extend(record);
        Ok(())
    }

    /// A benchmark that fails on one side is a result, and the other side's value still counts.
    fn record_failure(&mut self, subject: &Subject, error: Error) -> Result<()> {
        let (side, record) = self.failed_record(subject, error)?;
        self.ended[side as usize].extend(record);
        self.record_alone(subject, side.other())
    }

    /// Shows a side's failure, and makes its record. A skipped benchmark has none. Any other error is passed on.
    fn failed_record(&self, subject: &Subject, error: Error) -> Result<(Side, Option<MeasuredBenchmark>)> {
        let side = match error.downcast_ref() {
            Some(FailedIn(side)) if !error.is::<Interrupted>() => *side,
            _ => return Err(error),
        };
        if error.is::<Skipped>() {
            self.site.reporter.warning(&format!("{} skips itself in the {side}", subject.name()));
            return Ok((side, None));
        }
        self.site.reporter.warning(&format!("{}: {error:#}", subject.name()));
        let failure = Some(telling_line(&error.root_cause().to_string()));
        Ok((side, Some(MeasuredBenchmark { failure, ..empty_record(subject.benchmarks[side as usize]) })))
    }

    /// Adds a round to a trial. Returns false if it failed, and was removed.
    fn run_trial(&mut self, index: usize) -> Result<bool> {
        let Err(error) = self.trials[index].run_round() else { return Ok(true) };
        let subject = self.trials[index].subject;
        if matches!(error.downcast_ref(), Some(FailedIn(Side::Baseline))) && self.trials[index].rounds() > 0 {
            // Without its rounds it would count as new, and a slowdown in them would pass.
            self.failed_record(&subject, error)?;
            for (records, record) in self.ended.iter_mut().zip(&self.trials[index].records) {
                records.push(record.clone());
            }
        } else {
            self.record_failure(&subject, error)?;
        }
        self.trials.remove(index);
        Ok(false)
    }

    fn schedule(&mut self, round: usize, undecided: Option<&Undecided>, has_time: bool) -> Result<Schedule> {
        let is_calm_scarce = has_time && self.calm.is_scarce();
        let Some(undecided) = undecided.filter(|_| round > self.site.options.mode.min_rounds()) else {
            return Ok(Schedule::up_to(round, &self.trials, is_calm_scarce));
        };
        for index in 0..self.trials.len() {
            if undecided.get(&self.trials[index].key()).is_some_and(|doubt| doubt.looks_slower) {
                self.vary_layout(index)?;
            }
        }
        Ok(Schedule::for_doubts(undecided, &self.trials, is_calm_scarce))
    }

    /// Lets a trial's rounds take other layouts in turn, which are built once for each program.
    fn vary_layout(&mut self, index: usize) -> Result<()> {
        let trial = &mut self.trials[index];
        if trial.varies_layout || trial.records[0].layouts == 1 {
            return Ok(());
        }
        let program = &trial.subject.benchmarks[1].program;
        if !self.has_layouts.contains_key(program) {
            self.has_layouts.insert(program.clone(), build_layouts(&trial.subject)?);
        }
        trial.varies_layout = self.has_layouts[program];
        if !trial.varies_layout {
            trial.records.iter_mut().for_each(|record| record.layouts = 1);
        }
        Ok(())
    }
}

impl Suite for Trials<'_> {
    fn run_round(
        &mut self,
        round: usize,
        undecided: Option<&Undecided>,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let min_rounds = self.site.options.mode.min_rounds();
        let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        let mut schedule = self.schedule(round, undecided, has_time())?;
        let mut has_run = false;
        while !schedule.is_done() && (round <= min_rounds || has_time()) {
            let lacks_verdict =
                round == min_rounds && self.trials.iter().any(|trial| trial.rounds() < min_rounds);
            match schedule.take_next(&self.trials, &mut self.calm, has_time()) {
                Some(index) => {
                    self.site
                        .reporter
                        .progress(Progress::Running { round, what: self.trials[index].subject.name() });
                    if !self.run_trial(index)? {
                        schedule.remove(index);
                    }
                    has_run = true;
                }
                // The next round may have other work for the wait.
                None if has_run && !lacks_verdict => break,
                None => self.site.runner.pause(CALM_INTERVAL)?,
            }
        }
        Ok(())
    }

    fn run_benchmark(&mut self, benchmark: &BenchmarkKey, varies_layout: bool) -> Result<()> {
        let Some(index) = self.trials.iter().position(|trial| trial.key() == *benchmark) else {
            return Ok(());
        };
        if varies_layout {
            self.vary_layout(index)?;
        }
        while self.trials[index].prefers_calm() && !self.calm.look() && self.calm.is_worth_waiting() {
            self.site.runner.pause(CALM_INTERVAL)?;
        }
        self.run_trial(index)?;
        Ok(())
    }

    fn confirm(&mut self, undecided: &Undecided) -> Result<()> {
        // A trial that fails is removed, which moves only those after it.
        for index in (0..self.trials.len()).rev() {
            if undecided.get(&self.trials[index].key()).is_some_and(|doubt| doubt.is_shown) {
                self.vary_layout(index)?;
                while self.trials[index].lacks_layouts() && self.run_trial(index)? {}
            }
        }
        Ok(())
    }

    fn can_stop_midway(&self) -> bool {
        true
    }

    fn logs(&self, thresholds: &Thresholds) -> [Vec<Log>; 2] {
        let settings =
            self.trials.first().map(|trial| trial.first_runs.reading.settings.clone()).unwrap_or_default();
        [0, 1].map(|side| {
            let paired =
                self.trials.iter().map(|trial| &trial.records[side]).filter(|it| !it.series.is_empty());
            let log = MeasurementLog {
                thresholds: thresholds.clone(),
                settings: settings.clone(),
                benchmarks: paired.chain(&self.ended[side]).cloned().collect(),
                round_seconds: None,
            };
            vec![log.to_log()]
        })
    }
}

/// Pairs the sides' benchmarks by package and name, in the experiment's order.
fn match_up<'a>(listed: &'a [Vec<Benchmark>; 2], site: &Site) -> Result<Vec<[Option<&'a Benchmark>; 2]>> {
    let key = |benchmark: &'a Benchmark| (&benchmark.pkg, &benchmark.name);
    let by_key =
        listed.each_ref().map(|side| side.iter().map(|it| (key(it), it)).collect::<BTreeMap<_, _>>());
    let Some(example) = listed[1].first() else {
        bail!("the experiment has no benchmarks below this folder")
    };
    let mut seen = BTreeSet::new();
    let mut keys: Vec<_> =
        listed[1].iter().chain(&listed[0]).map(key).filter(|key| seen.insert(*key)).collect();
    if let Some(filter) = site.options.filter {
        keys.retain(|(pkg, name)| matches_filter(filter, pkg, name));
        if keys.is_empty() {
            bail!(
                "--filter `{filter}` matches no benchmark; their names are like `{}`",
                excerpt(&example.name, 80)
            );
        }
    }
    Ok(keys.iter().map(|key| by_key.each_ref().map(|side| side.get(key).copied())).collect())
}

/// Returns whether that worked. If not, the verdicts rest on the first layout.
fn build_layouts(subject: &Subject) -> Result<bool> {
    let Subject { site, harness, benchmarks } = subject;
    site.reporter
        .note(&format!("{} looks slower; confirming that in other layouts of the code", subject.name()));
    for (layout, side) in (1..LAYOUTS).flat_map(|layout| Side::BOTH.map(|side| (layout, side))) {
        let program = benchmarks[side as usize].program_in(layout);
        if site.checkouts.has_built(side, &program) {
            continue;
        }
        match harness.build_layout(site, side, benchmarks[side as usize], layout) {
            Ok(()) => site.checkouts.note_built(side, program),
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => {
                site.reporter.warning(&format!("no other layout was built, so one must do: {error:#}"));
                return Ok(false);
            }
        }
    }
    Ok(true)
}
