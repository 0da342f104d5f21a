//! Runs rounds until all is decided or the time is up.

use std::time::{Duration, Instant};

use anyhow::Result;
use perftrail_bench::{Log, Thresholds};

use crate::harness::BenchmarkKey;
use crate::process::Interrupted;
use crate::reporter::Progress;
use crate::site::Site;
use crate::stopping::{Judgement, Undecided, is_slowdown, judge};

/// This bounds the logs. It also keeps the names of the `pair-N` folders in order.
const MAX_ROUNDS: usize = 999;
/// A look reads all logs again. Before the next one, the rounds run for this many times as long as it took.
const ROUNDS_PER_LOOK_TIME: u32 = 10;

/// Why the rounds ended. After an early end, the complete rounds before it still count.
pub enum Ending {
    /// Every benchmark was decided, or the time or the number of rounds was used up.
    Finished,
    Interrupted,
    Failed(anyhow::Error),
}

impl Ending {
    pub(crate) fn after(error: anyhow::Error) -> Self {
        if error.is::<Interrupted>() { Self::Interrupted } else { Self::Failed(error) }
    }

    /// For a caller that has no use for rounds which ended early.
    pub fn into_result(self) -> Result<()> {
        match self {
            Self::Finished => Ok(()),
            Self::Interrupted => Err(Interrupted.into()),
            Self::Failed(error) => Err(error),
        }
    }
}

/// What the rounds are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Goal {
    /// A verdict on every benchmark.
    Verdicts,
    /// Once one slowdown is shown, only benchmarks that may well have one too get more rounds, for as long again.
    Slowdowns,
}

/// The benchmarks of both sides, as far as rounds are concerned.
pub(crate) trait Suite {
    /// Runs the `undecided` benchmarks once more, or without them, all. Beyond the first rounds, it may stop at the deadline.
    fn run_round(
        &mut self,
        round: usize,
        undecided: Option<&Undecided>,
        deadline: Option<Instant>,
    ) -> Result<()>;

    /// Runs one more round of one benchmark. If that fails, the error is either returned or left in the logs.
    fn run_benchmark(&mut self, benchmark: &BenchmarkKey, varies_layout: bool) -> Result<()>;

    /// Once the time is up, runs the few rounds that a shown slowdown still needs in order to count.
    fn confirm(&mut self, _undecided: &Undecided) -> Result<()> {
        Ok(())
    }

    /// Whether a round heeds its deadline.
    fn can_stop_midway(&self) -> bool;

    /// Each side's logs of the rounds so far.
    fn logs(&self, thresholds: &Thresholds) -> [Vec<Log>; 2];
}

/// Fails unless at least one round is complete. The budget counts from `started`.
pub(crate) fn run_rounds(
    site: &Site,
    suite: &mut dyn Suite,
    started: Instant,
    goal: Goal,
) -> Result<(Judgement, Ending)> {
    let mut thresholds = Thresholds { percent: site.options.threshold_percent, exceptions: Vec::new() };
    let ending = until_decided(site, suite, started, goal, &mut thresholds);
    site.reporter.progress(Progress::RoundsEnded);
    let ending = ending?;
    Ok((judge(|thresholds| suite.logs(thresholds), &mut thresholds, site.options)?, ending))
}

fn until_decided(
    site: &Site,
    suite: &mut dyn Suite,
    started: Instant,
    goal: Goal,
    thresholds: &mut Thresholds,
) -> Result<Ending> {
    let options = site.options;
    let min_rounds = options.mode.min_rounds();
    let mut budget = options.budget;
    let mut undecided = None;
    let mut next_look = started;
    for round in 1..=MAX_ROUNDS {
        let round_started = Instant::now();
        match suite.run_round(round, undecided.as_ref(), started.checked_add(budget)) {
            Ok(()) => {}
            Err(error) if round == 1 => return Err(error),
            Err(error) => return Ok(Ending::after(error)),
        }
        let round_time = round_started.elapsed();

        let look_started = Instant::now();
        // The first look decides nothing. It fails early if the sides have no benchmark in common.
        if round == 1 || round == min_rounds || (round > min_rounds && look_started >= next_look) {
            let Judgement { undecided: mut left, comparison, .. } =
                judge(|thresholds| suite.logs(thresholds), thresholds, options)?;
            let has_slowdown = comparison.results.iter().any(|row| is_slowdown(row, options));
            if goal == Goal::Slowdowns && round >= min_rounds && has_slowdown {
                left.retain(|_, doubt| doubt.leans_slower || doubt.may_be_far_slower);
                budget = budget.min(2 * started.elapsed());
            }
            next_look = Instant::now() + look_started.elapsed() * ROUNDS_PER_LOOK_TIME;
            if round >= min_rounds {
                let elapsed = started.elapsed();
                site.reporter.progress(Progress::Judged { rounds: round, elapsed, undecided: left.len() });
                if left.is_empty() {
                    return Ok(Ending::Finished);
                }
            }
            // A filter narrows a command's later runs too, once its first has shown the names.
            if round >= min_rounds || (options.filter.is_some() && !left.is_empty()) {
                undecided = Some(left);
            }
        }
        let next_round_time = if suite.can_stop_midway() { Duration::ZERO } else { round_time };
        if round >= min_rounds && started.elapsed() + next_round_time >= budget {
            break;
        }
    }
    let left = judge(|thresholds| suite.logs(thresholds), thresholds, options)?.undecided;
    Ok(suite.confirm(&left).map_or_else(Ending::after, |()| Ending::Finished))
}
