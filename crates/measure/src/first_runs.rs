//! Learns from a benchmark's first runs what its rounds have to allow for.

use anyhow::Result;

use crate::activity::Activity;
use crate::cores::any_core;
use crate::harness::{Purpose, Reading, Work};
use crate::side::Side;
use crate::subject::{Run, Subject};

/// The timed seconds of a slice. A shorter one would mostly pay for starting its process.
const SLICE_SECONDS: f64 = 0.02;
/// The timed seconds of a run whose threads are counted.
const PROBE_SECONDS: f64 = 0.03;
/// A slice or a probe also lasts at least this share of its process's start.
const SHARE_OF_START: f64 = 0.3;
/// The first estimate of an operation's time is rough, so the iterations grow by at most this factor at once.
const MAX_GROWTH: f64 = 10_000.0;
const MAX_PROBES: usize = 6;
/// Of those, this many may have their full length.
const MAX_FULL_PROBES: usize = 3;
/// Fewer handovers than this may be the harness's own.
const MIN_HANDOVERS: f64 = 16.0;
/// From this many bytes a second, collecting them is a cost that a run must include.
const HEAVY_ALLOCATION: f64 = 100e6;
/// Such a run fills the heap this many times, for at most the seconds below each.
const HEAP_FILLS: f64 = 2.0;
const MAX_HEAP_FILL_SECONDS: f64 = 1.0;

/// What the first runs have shown of a benchmark. Each figure is that of the side for which it is larger.
#[derive(Clone)]
pub(crate) struct FirstRuns {
    pub operation_seconds: f64,
    /// The CPU time of a process outside its timed part.
    pub start_seconds: f64,
    /// The fewest iterations that the harness does.
    pub least_iterations: f64,
    /// The time from one garbage collection to the next, or 0 if it allocates little.
    pub heap_fill_seconds: f64,
    /// The baseline's latest.
    pub reading: Reading,
    activity: [Activity; 2],
    hands_over_work: bool,
}

impl FirstRuns {
    /// For a benchmark that only one side can run, `sides` names that one twice.
    pub fn learn(subject: &Subject, sides: [Side; 2]) -> Result<Self> {
        let first = Side::in_turns(|at| subject.solo(sides[at as usize], Work::of(1), 0, Purpose::First))?;
        let mut learned = Self {
            operation_seconds: larger(&first, |run| run.reading.timed_seconds / run.reading.iterations),
            start_seconds: larger(&first, |run| (run.cpu_seconds - run.reading.timed_seconds).max(0.0)),
            least_iterations: larger(&first, |run| run.reading.iterations),
            heap_fill_seconds: 0.0,
            reading: first[0].reading.clone(),
            activity: Default::default(),
            hands_over_work: false,
        };
        let probes = learned.probe(subject, sides)?;
        let bytes_per_second =
            larger(&probes, |run| run.reading.value("B/op").unwrap_or(0.0)) / learned.operation_seconds;
        if bytes_per_second >= HEAVY_ALLOCATION {
            let heap_bytes = larger(&first, |run| run.reading.heap_bytes.unwrap_or(0.0));
            learned.heap_fill_seconds = (heap_bytes / bytes_per_second).min(MAX_HEAP_FILL_SECONDS);
        }
        let [baseline, _] = probes;
        learned.reading = baseline.reading;
        Ok(learned)
    }

    /// Runs both sides until an operation's time is known, and whether each is one busy thread.
    fn probe(&mut self, subject: &Subject, sides: [Side; 2]) -> Result<[Run; 2]> {
        let seconds = PROBE_SECONDS.max(SHARE_OF_START * self.start_seconds);
        let mut iterations = self.least_iterations;
        let mut probes = 0;
        let mut full_probes = 0;
        loop {
            let wanted = Work::lasting(seconds, self.operation_seconds);
            let work = wanted.times((MAX_GROWTH * iterations / wanted.iterations as f64).min(1.0));
            let mut activity = self.activity.clone();
            let runs =
                Side::in_turns(|at| subject.probe(sides[at as usize], work, &mut activity[at as usize]))?;
            iterations = larger(&runs, |run| run.reading.iterations);
            self.operation_seconds = larger(&runs, |run| run.reading.timed_seconds / run.reading.iterations);
            probes += 1;
            self.hands_over_work |= runs.iter().any(|run| hands_over_work(&run.reading));
            // In a short run, the threads of the harness's start would count as the benchmark's.
            if larger(&runs, |run| run.reading.timed_seconds) >= seconds / 2.0 {
                self.activity = activity;
                full_probes += 1;
            }
            if self.is_one_busy_thread() {
                // On a busy machine, its CPU time is the better guide.
                let cpu_seconds = larger(&runs, |run| run.cpu_seconds / run.reading.iterations);
                self.operation_seconds = self.operation_seconds.min(cpu_seconds);
                return Ok(runs);
            }
            let is_hopeless = self.hands_over_work
                || self.activity.iter().any(Activity::is_clearly_not)
                || any_core().is_none();
            if (is_hopeless && full_probes > 0) || full_probes == MAX_FULL_PROBES || probes == MAX_PROBES {
                return Ok(runs);
            }
        }
    }

    /// On a busy machine the first runs overrate an operation, which would keep every slice too short.
    pub fn revise(&mut self, readings: &[Reading; 2]) {
        let [baseline, experiment] =
            readings.each_ref().map(|reading| reading.timed_seconds / reading.iterations);
        self.operation_seconds = self.operation_seconds.min(baseline.max(experiment));
    }

    pub fn is_one_busy_thread(&self) -> bool {
        !self.hands_over_work && self.activity.iter().all(Activity::is_one_busy_thread)
    }

    /// What keeps a side from being one busy thread.
    pub fn obstacle(&self) -> &'static str {
        let otherwise =
            if self.hands_over_work { "it runs in parallel" } else { "its threads could not be watched" };
        self.activity.iter().find_map(Activity::obstacle).unwrap_or(otherwise)
    }

    /// How long a run must last to include the garbage collector.
    pub fn collection_seconds(&self) -> f64 {
        HEAP_FILLS * self.heap_fill_seconds
    }

    /// The work of a run in turns.
    pub fn slice(&self) -> Work {
        Work::lasting(self.slice_seconds(), self.operation_seconds)
    }

    /// About how long a round in turns takes.
    pub fn turn_seconds(&self) -> f64 {
        2.0 * (self.start_seconds + self.slice_seconds())
    }

    fn slice_seconds(&self) -> f64 {
        let wanted = SLICE_SECONDS.max(SHARE_OF_START * self.start_seconds).max(self.collection_seconds());
        wanted.max(self.operation_seconds)
    }
}

/// On a busy machine, a runtime may do small parallel tasks all on one thread. Only it can tell of them then.
fn hands_over_work(reading: &Reading) -> bool {
    reading.handovers >= MIN_HANDOVERS.max(reading.iterations / 2.0)
}

fn larger(runs: &[Run; 2], figure: impl Fn(&Run) -> f64) -> f64 {
    figure(&runs[0]).max(figure(&runs[1]))
}
