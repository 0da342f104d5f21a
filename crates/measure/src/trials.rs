//! A suite whose harness is known, so that each benchmark runs on its own.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail};
use perftrail_bench::{Log, MeasuredBenchmark, MeasurementLog, Thresholds, matches_filter};
use perftrail_text::excerpt;

use crate::calm::CalmWatch;
use crate::harness::{Benchmark, Harness};
use crate::instructions::Counter;
use crate::process::Interrupted;
use crate::reporter::Progress;
use crate::rounds::Suite;
use crate::side::Side;
use crate::site::Site;
use crate::stopping::Undecided;
use crate::subject::{FailedIn, Subject};
use crate::trial::{LAYOUTS, Trial, empty_record, record_alone};

/// A failure's reason is the first line of its output with one of these words, in lower case.
const TELLING_WORDS: [&str; 5] = ["panic", "error", "_test.go:", "assert", "fatal"];
/// A benchmark that leans to a regression gets this many rounds for each one of the others.
const ROUNDS_IF_SLOWER: usize = 4;
/// Where calm moments are scarce, one that prefers them may get this many times as many while they last.
const CALM_FACTOR: usize = 4;
/// How soon to look again whether the machine is calm.
const CALM_INTERVAL: Duration = Duration::from_millis(5);

/// The trials of all benchmarks that both sides can run, and the records of the others.
pub(crate) struct Trials<'a> {
    site: Site<'a>,
    counter: Option<Counter>,
    pub trials: Vec<Trial<'a>>,
    /// The benchmarks that a side lacks, or that failed.
    unpaired: [Vec<MeasuredBenchmark>; 2],
    /// For each program of the experiment that was tried, whether it could be built in other layouts.
    has_layouts: BTreeMap<PathBuf, bool>,
    calm: CalmWatch,
}

impl<'a> Trials<'a> {
    /// Does the first runs of every benchmark that the filter takes.
    pub fn plan(
        site: Site<'a>,
        harness: &'a dyn Harness,
        listed: &'a [Vec<Benchmark>; 2],
        counter: Option<Counter>,
    ) -> Result<Self> {
        let mut suite = Self {
            site,
            counter,
            trials: Vec::new(),
            unpaired: Default::default(),
            has_layouts: BTreeMap::new(),
            calm: CalmWatch::default(),
        };
        for sides in match_up(listed, &site)? {
            suite.calm.look();
            match sides {
                [Some(baseline), Some(experiment)] => {
                    let subject = Subject { site, harness, benchmarks: [baseline, experiment] };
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

    fn record_alone(&mut self, subject: &Subject, side: Side) -> Result<()> {
        let record = match record_alone(subject, side, self.counter) {
            Ok(record) => record,
            Err(error) => self.failed_record(subject, error)?.1,
        };
        self.unpaired[side as usize].push(record);
        Ok(())
    }

    /// A benchmark that fails on one side is a result, and the other side's value still counts.
    fn record_failure(&mut self, subject: &Subject, error: Error) -> Result<()> {
        let (side, record) = self.failed_record(subject, error)?;
        self.unpaired[side as usize].push(record);
        self.record_alone(subject, side.other())
    }

    /// Shows a side's failure, and makes its record. Any other error is passed on.
    fn failed_record(&self, subject: &Subject, error: Error) -> Result<(Side, MeasuredBenchmark)> {
        let side = match error.downcast_ref() {
            Some(FailedIn(side)) if !error.is::<Interrupted>() => *side,
            _ => return Err(error),
        };
        self.site.reporter.warning(&format!("{}: {error:#}", subject.name()));
        let message = error.root_cause().to_string();
        let is_telling = |line: &&str| TELLING_WORDS.iter().any(|word| line.to_lowercase().contains(word));
        let reason = message.lines().skip(1).find(is_telling).or(message.split(". It").next());
        let failure = reason.map(|reason| reason.trim().to_owned());
        Ok((side, MeasuredBenchmark { failure, ..empty_record(subject.benchmarks[side as usize]) }))
    }

    /// How many rounds each trial may get before the next look.
    fn shares(&mut self, round: usize, undecided: Option<&Undecided>, has_time: bool) -> Result<Vec<usize>> {
        let calm_factor = if has_time && self.calm.is_scarce() { CALM_FACTOR } else { 1 };
        let factor = |trial: &Trial| if trial.prefers_calm() { calm_factor } else { 1 };
        let Some(undecided) = undecided.filter(|_| round > self.site.options.mode.min_rounds()) else {
            return Ok(self
                .trials
                .iter()
                .map(|trial| (factor(trial) * round).saturating_sub(trial.rounds()))
                .collect());
        };
        let mut shares = Vec::new();
        for index in 0..self.trials.len() {
            let record = &self.trials[index].records[0];
            let doubt = undecided.get(&(record.pkg.clone(), record.name.clone()));
            if doubt.is_some_and(|doubt| doubt.looks_slower) {
                self.vary_layout(index)?;
            }
            let share = doubt.map_or(0, |doubt| if doubt.leans_slower { ROUNDS_IF_SLOWER } else { 1 });
            shares.push(factor(&self.trials[index]) * share);
        }
        Ok(shares)
    }

    /// The trial whose round is next. Calm moments go to those that prefer them, and busy ones to the others.
    /// Where `may_wait`, there is none if only the first kind is left and the machine should soon be calm again.
    fn next_trial(&mut self, shares: &[usize], may_wait: bool) -> Option<usize> {
        let is_calm = self.calm.look();
        let waits = may_wait && !is_calm && self.calm.is_worth_waiting();
        let due = self.trials.iter().enumerate().filter(|(index, _)| shares[*index] > 0);
        let ready = due.filter(|(_, trial)| !(waits && trial.prefers_calm()));
        let urgency = |(index, trial): &(usize, &Trial)| {
            (trial.prefers_calm() == is_calm, Reverse(trial.rounds() / shares[*index]))
        };
        ready.max_by_key(urgency).map(|(index, _)| index)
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
        let mut shares = self.shares(round, undecided, has_time())?;
        let mut has_run = false;
        while shares.iter().any(|&share| share > 0) && (round <= min_rounds || has_time()) {
            let lacks_verdict =
                round == min_rounds && self.trials.iter().any(|trial| trial.rounds() < min_rounds);
            let index = match self.next_trial(&shares, has_time()) {
                Some(index) => index,
                // The next round may have other work for the wait.
                None if has_run && !lacks_verdict => break,
                None => {
                    thread::sleep(CALM_INTERVAL);
                    continue;
                }
            };
            let subject = self.trials[index].subject;
            self.site.reporter.progress(Progress::Running { round, what: subject.name() });
            shares[index] -= 1;
            has_run = true;
            if let Err(error) = self.trials[index].run_round() {
                self.record_failure(&subject, error)?;
                self.trials.remove(index);
                shares.remove(index);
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
                benchmarks: paired.chain(&self.unpaired[side]).cloned().collect(),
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
        match harness.build_layout(site, side, benchmarks[side as usize], layout) {
            Ok(()) => {}
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => {
                site.reporter.warning(&format!("no other layout was built, so one must do: {error:#}"));
                return Ok(false);
            }
        }
    }
    Ok(true)
}
