//! Duets: both sides run at once on one core, and their CPU times are compared.
//!
//! The system switches between the two every few milliseconds, so both meet the same machine. That makes the
//! ratio about ten times tighter than turns do on a busy one. But CPU time is blind to waiting and to
//! parallelism, so only a benchmark that is one busy thread on both sides gets duets.

use anyhow::{Context, Result, bail};
use perftrail_bench::{TIME, involves_time};

use crate::cores::any_core;
use crate::first_runs::FirstRuns;
use crate::harness::{Reading, Work};
use crate::subject::{Run, Subject};

/// The timed CPU seconds of each side. Most of the noise is that of starting a process, so one duet of this
/// length says more than two of half of it.
const DUET_SECONDS: f64 = 0.05;
/// Where the harness tells the CPU time of its timed part, that part lasts this many times the start, so
/// that the sides' parts overlap.
const OVERLAP_PER_START: f64 = 0.4;
/// Otherwise the process's CPU time is taken. The work is this many times a start that is subtracted…
const WORK_PER_SUBTRACTED_START: f64 = 4.0;
/// …or this many times a start that is left in.
const WORK_PER_IGNORED_START: f64 = 25.0;
/// The run that stands for the start has at least this many iterations. With one, Go would set up only once.
const START_ITERATIONS: u64 = 2;
/// It also fills the heap this many times. Touching memory for the first time is no cost of an operation,
/// and would make a slowdown of 10% read as 5%.
const START_HEAP_FILLS: f64 = 1.2;
/// The noise of such a start is subtracted along with it, so the rest of the run lasts this many times as long.
const WORK_PER_FILLED_START: f64 = 2.5;
/// A start is subtracted only if the full run has this many times its fewest iterations, within the seconds below.
const ITERATIONS_PER_START: f64 = 6.0;
const MAX_SUBTRACTING_SECONDS: f64 = 0.3;
/// A start that would need more work than this is better left out of the timing by turns.
const MAX_SECONDS: f64 = 2.0;
/// The first duet can make the later ones this many times longer.
const MAX_LENGTHENING: u64 = 4;
/// A start is of no use unless the full run did this many times its iterations.
const MIN_GROWTH: f64 = 1.5;
/// If less of a process's time is timed, its CPU time is too much that of the untimed work.
const MIN_TIMED_SHARE: f64 = 0.9;
/// That is judged after this many duets. A share is rough, so it is enough if a quarter of the runs reach it.
const DUETS_FOR_SHARE: usize = 5;

/// How one benchmark's duets run.
#[derive(Clone)]
pub(crate) struct Duet {
    pub work: Work,
    /// The work of a second, short duet, which measures what the process costs besides its operations.
    start: Option<Work>,
    /// A run of the baseline alone, which tells how many bytes or items an operation handles.
    solo: Reading,
    timed_shares: Vec<f64>,
}

/// Whether a unit is a throughput, and so follows from the time.
fn is_rate(unit: &str) -> bool {
    matches!(unit, "B/s" | "ops/s")
}

impl Duet {
    /// The error says why duets do not suit the benchmark.
    pub fn plan(first: &FirstRuns) -> Result<Self, &'static str> {
        let solo = &first.reading;
        let is_other_time = |unit: &str| unit != TIME && !is_rate(unit) && involves_time(unit);
        if !first.is_one_busy_thread() {
            return Err(first.obstacle());
        }
        if solo.has_own_clock
            || solo.value(TIME).is_none()
            || solo.values.iter().any(|it| is_other_time(&it.unit))
        {
            return Err("it reports times of its own");
        }
        let start_iterations = first.least_iterations.max(START_ITERATIONS as f64);
        let subtracting_seconds = ITERATIONS_PER_START * start_iterations * first.operation_seconds;
        let subtracts_start =
            solo.operation_cpu_seconds.is_none() && subtracting_seconds <= MAX_SUBTRACTING_SECONDS;
        let needed_seconds = if solo.operation_cpu_seconds.is_some() {
            OVERLAP_PER_START * first.start_seconds
        } else if subtracts_start {
            subtracting_seconds.max(WORK_PER_SUBTRACTED_START * first.start_seconds)
        } else {
            WORK_PER_IGNORED_START * first.start_seconds
        };
        if needed_seconds > MAX_SECONDS.max(first.operation_seconds) {
            return Err("it is slow to start");
        }
        let filling = Work::lasting(START_HEAP_FILLS * first.heap_fill_seconds, first.operation_seconds);
        let start = subtracts_start.then_some(Work::of(filling.iterations.max(START_ITERATIONS)));
        let seconds = needed_seconds.max(DUET_SECONDS).max(first.collection_seconds());
        let work = Work::lasting(seconds + filling.seconds, first.operation_seconds);
        Ok(Self { work, start, solo: solo.clone(), timed_shares: Vec::new() })
    }

    /// Runs one duet. In its readings, times and rates are by CPU time. An error means that turns must do.
    pub fn run(&mut self, subject: &Subject, work: Work, layout: u32) -> Result<[Reading; 2]> {
        let core = any_core().context("no core can be chosen")?;
        let run_both =
            |work| subject.duet(work, layout, core).context("it fails when both sides run at once");
        let runs = run_both(work)?;
        let starts = self.start.map(run_both).transpose()?.map_or([None, None], |starts| starts.map(Some));

        let mut readings = [Reading::default(), Reading::default()];
        let start_seconds = starts.iter().flatten().map(|start| start.cpu_seconds).reduce(f64::min);
        let is_first = self.timed_shares.is_empty();
        for ((reading, run), start) in readings.iter_mut().zip(runs).zip(starts) {
            let cpu_seconds = match run.reading.operation_cpu_seconds {
                Some(seconds) => seconds,
                None => self.cpu_seconds_of_operation(&run, start.as_ref()),
            };
            *reading = self.by_cpu_time(run.reading, cpu_seconds);
        }
        if is_first && let Some(start_seconds) = start_seconds {
            self.lengthen(&readings, start_seconds);
        }
        let well_timed = self.timed_shares.iter().filter(|share| **share >= MIN_TIMED_SHARE).count();
        if self.timed_shares.len() == 2 * DUETS_FOR_SHARE && 4 * well_timed < self.timed_shares.len() {
            bail!("much of its work is not timed");
        }
        Ok(readings)
    }

    /// The first runs overrate an operation that allocates, since all of their memory is new.
    fn lengthen(&mut self, readings: &[Reading; 2], start_seconds: f64) {
        let operation_seconds = readings.iter().filter_map(|reading| reading.value(TIME)).reduce(f64::max);
        if let Some((start, operation_seconds)) = self.start.zip(operation_seconds) {
            let seconds = DUET_SECONDS.max(WORK_PER_FILLED_START * start_seconds);
            let needed = start.iterations + Work::lasting(seconds, operation_seconds).iterations;
            self.work.iterations = needed.clamp(self.work.iterations, MAX_LENGTHENING * self.work.iterations);
        }
    }

    fn cpu_seconds_of_operation(&mut self, run: &Run, start: Option<&Run>) -> f64 {
        // A harness that chooses its own iterations may have done too few for a difference.
        let is_small = |start: &&Run| {
            MIN_GROWTH * start.reading.iterations <= run.reading.iterations
                && start.cpu_seconds < run.cpu_seconds
        };
        let start = start.filter(is_small);
        let beyond_start = |figure: fn(&Run) -> f64| figure(run) - start.map_or(0.0, figure);
        let timed_seconds = beyond_start(|run| run.reading.timed_seconds);
        self.timed_shares.push(timed_seconds / beyond_start(|run| run.wall_seconds).max(f64::MIN_POSITIVE));
        beyond_start(|run| run.cpu_seconds) / beyond_start(|run| run.reading.iterations)
    }

    fn by_cpu_time(&self, mut reading: Reading, cpu_seconds: f64) -> Reading {
        for value in &mut reading.values {
            if value.unit == TIME {
                value.mean = cpu_seconds;
            } else if is_rate(&value.unit) {
                let amount =
                    self.solo.value(&value.unit).zip(self.solo.value(TIME)).map(|(rate, time)| rate * time);
                value.mean = amount.unwrap_or(1.0) / cpu_seconds;
            }
        }
        reading
    }
}
