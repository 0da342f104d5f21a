//! Tells whether a benchmark waits or runs in parallel, by counting its runnable threads as it runs.
//!
//! CPU time cannot tell that on a busy machine, where two threads that each get half of a core look like one.
//! A thread that is ready to run counts here whether or not it has a core.

use std::fs;
use std::time::{Duration, Instant};

/// How often the threads are counted.
pub(crate) const INTERVAL: Duration = Duration::from_micros(300);
/// Fewer counts than this say too little.
const MIN_COUNTS: usize = 40;
/// Up to these shares of the counts, a benchmark computes on one thread. A runtime's own threads wake at times.
const MAX_WAITING: f64 = 0.012;
const MAX_PARALLEL: f64 = 0.1;
/// At this many times those shares, further counts would not change the answer.
const CLEAR_EXCESS: f64 = 6.0;

/// The counts of one run, each with its moment.
#[derive(Default)]
pub(crate) struct ThreadCounts(Vec<(Instant, usize)>);

/// How often a benchmark had no runnable thread, and how often several, over all of its observed runs.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Activity {
    counts: usize,
    waiting: usize,
    parallel: usize,
}

impl ThreadCounts {
    /// Adds nothing if the process has ended, or the system has no `/proc`.
    pub fn observe(&mut self, process: u32) {
        let Ok(threads) = fs::read_dir(format!("/proc/{process}/task")) else { return };
        let state_of = |thread: fs::DirEntry| {
            // The line starts `ID (NAME) STATE`, and the name may hold any character.
            let stat = fs::read_to_string(thread.path().join("stat")).ok()?;
            stat.rsplit_once(") ")?.1.chars().next()
        };
        let states: Vec<_> = threads.flatten().filter_map(state_of).collect();
        if !states.is_empty() && !states.contains(&'Z') {
            self.0.push((Instant::now(), states.iter().filter(|state| **state == 'R').count()));
        }
    }
}

impl Activity {
    /// Takes the counts of a run's last `timed_seconds`, which leaves out its start and its set-up.
    pub fn add(&mut self, ThreadCounts(counts): &ThreadCounts, timed_seconds: f64) {
        let Some((end, _)) = counts.last() else { return };
        for (_, runnable) in counts.iter().filter(|(at, _)| (*end - *at).as_secs_f64() <= timed_seconds) {
            self.counts += 1;
            self.waiting += usize::from(*runnable == 0);
            self.parallel += usize::from(*runnable > 1);
        }
    }

    pub fn is_one_busy_thread(&self) -> bool {
        self.counts >= MIN_COUNTS && self.excess() <= 1.0
    }

    pub fn is_clearly_not(&self) -> bool {
        self.counts >= MIN_COUNTS && self.excess() >= CLEAR_EXCESS
    }

    /// What keeps the benchmark from being one busy thread, if that is known.
    pub fn obstacle(&self) -> Option<&'static str> {
        if self.counts < MIN_COUNTS {
            None
        } else if self.share(self.parallel) > MAX_PARALLEL {
            Some("it runs in parallel")
        } else if self.share(self.waiting) > MAX_WAITING {
            Some("it waits")
        } else {
            None
        }
    }

    fn excess(&self) -> f64 {
        (self.share(self.waiting) / MAX_WAITING).max(self.share(self.parallel) / MAX_PARALLEL)
    }

    fn share(&self, counts: usize) -> f64 {
        counts as f64 / self.counts as f64
    }
}
