//! Tells whether a benchmark waits or runs in parallel, by counting its runnable threads as it runs.
//!
//! CPU time cannot tell that on a busy machine, where two threads that each get half of a core look like one.
//! A thread that is ready to run counts here whether or not it has a core.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::time::{Duration, Instant};

/// How often the threads are counted.
pub(crate) const INTERVAL: Duration = Duration::from_micros(300);
/// Fewer counts than this say too little.
const MIN_COUNTS: usize = 30;
/// Up to these shares of the counts, a benchmark computes on one thread.
const MAX_WAITING: f64 = 0.012;
const MAX_PARALLEL: f64 = 0.15;
/// At this many times those shares, further counts would not change the answer.
const CLEAR_EXCESS: f64 = 4.0;
/// On a busy machine, a runtime's threads queue for a core only to find nothing to do. A thread has work
/// if it goes on to use this much CPU time before it sleeps.
const MIN_WORK: Duration = Duration::from_micros(250);

/// What the threads of one run were doing at each count.
#[derive(Default)]
pub(crate) struct ThreadCounts {
    moments: Vec<Instant>,
    threads: BTreeMap<OsString, Vec<ThreadState>>,
}

#[derive(Debug, Clone, Copy)]
struct ThreadState {
    /// An index of `moments`.
    count: usize,
    is_runnable: bool,
    cpu_time: Duration,
}

/// What the threads of a benchmark did in each of its observed runs.
#[derive(Debug, Default, Clone)]
pub(crate) struct Activity {
    runs: Vec<Tally>,
}

/// Of a run's counts, how many found no runnable thread, and how many found several at work.
#[derive(Debug, Default, Clone, Copy)]
struct Tally {
    counts: usize,
    waiting: usize,
    parallel: usize,
}

impl ThreadCounts {
    /// Adds nothing if the process has ended, or the system has no `/proc`.
    pub fn observe(&mut self, process: u32) {
        let Ok(threads) = fs::read_dir(format!("/proc/{process}/task")) else { return };
        let read = |thread: fs::DirEntry| {
            // The line starts `ID (NAME) STATE`, and the name may hold any character.
            let stat = fs::read_to_string(thread.path().join("stat")).ok()?;
            let state = stat.rsplit_once(") ")?.1.chars().next()?;
            let schedule = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            let cpu_time = Duration::from_nanos(schedule.split(' ').next()?.parse().ok()?);
            Some((thread.file_name(), state, cpu_time))
        };
        let states: Vec<_> = threads.flatten().filter_map(read).collect();
        if states.is_empty() || states.iter().any(|(_, state, _)| *state == 'Z') {
            return;
        }
        for (thread, state, cpu_time) in states {
            let state = ThreadState { count: self.moments.len(), is_runnable: state == 'R', cpu_time };
            self.threads.entry(thread).or_default().push(state);
        }
        self.moments.push(Instant::now());
    }

    /// At each count, how many threads were runnable, and how many of those had work to do.
    fn runnable_and_working(&self) -> Vec<(usize, usize)> {
        let mut counts = vec![(0, 0); self.moments.len()];
        for states in self.threads.values() {
            for stretch in states.split_inclusive(|state| !state.is_runnable) {
                let last_cpu_time = stretch[stretch.len() - 1].cpu_time;
                for state in stretch.iter().filter(|state| state.is_runnable) {
                    counts[state.count].0 += 1;
                    counts[state.count].1 += usize::from(state.cpu_time + MIN_WORK <= last_cpu_time);
                }
            }
        }
        counts
    }
}

impl Activity {
    /// Takes the counts of a run's last `timed_seconds`, which leaves out its start and its set-up.
    pub fn add(&mut self, counts: &ThreadCounts, timed_seconds: f64) {
        let Some(end) = counts.moments.last() else { return };
        let untimed = counts.moments.partition_point(|at| (*end - *at).as_secs_f64() > timed_seconds);
        let mut tally = Tally::default();
        for (runnable, working) in counts.runnable_and_working().into_iter().skip(untimed) {
            tally.counts += 1;
            tally.waiting += usize::from(runnable == 0);
            tally.parallel += usize::from(working > 1);
        }
        self.runs.push(tally);
        self.runs.sort_by_key(|run| run.waiting);
    }

    pub fn is_one_busy_thread(&self) -> bool {
        self.has_enough_counts() && self.obstacle().is_none()
    }

    pub fn is_clearly_not(&self) -> bool {
        let clearly_waits = self.runs.len() > 1 && self.waiting_share() >= CLEAR_EXCESS * MAX_WAITING;
        self.has_enough_counts() && (clearly_waits || self.parallel_share() >= CLEAR_EXCESS * MAX_PARALLEL)
    }

    /// What keeps the benchmark from being one busy thread, if that is known.
    pub fn obstacle(&self) -> Option<&'static str> {
        if !self.has_enough_counts() {
            None
        } else if self.parallel_share() > MAX_PARALLEL {
            Some("it runs in parallel")
        } else if self.waiting_share() > MAX_WAITING {
            Some("it waits")
        } else {
            None
        }
    }

    fn has_enough_counts(&self) -> bool {
        self.runs.iter().map(|run| run.counts).sum::<usize>() >= MIN_COUNTS
    }

    /// Of several runs, the one that waited most is left out, since the system stalls any program at times.
    fn waiting_share(&self) -> f64 {
        let kept = if self.runs.len() > 1 { &self.runs[..self.runs.len() - 1] } else { &self.runs };
        share(kept, |run| run.waiting)
    }

    fn parallel_share(&self) -> f64 {
        share(&self.runs, |run| run.parallel)
    }
}

fn share(runs: &[Tally], part: fn(&Tally) -> usize) -> f64 {
    let counts: usize = runs.iter().map(|run| run.counts).sum();
    runs.iter().map(part).sum::<usize>() as f64 / counts.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs of 100 counts, with one thread that sleeps in this many of each.
    fn sleeping(sleeps: &[usize]) -> Activity {
        let mut activity = Activity::default();
        for &sleeps in sleeps {
            let state = |count| ThreadState { count, is_runnable: count >= sleeps, cpu_time: Duration::ZERO };
            let threads = [("1".into(), (0..100).map(state).collect())].into();
            activity.add(&ThreadCounts { moments: vec![Instant::now(); 100], threads }, 1.0);
        }
        activity
    }

    #[test]
    fn one_stall_is_not_waiting_but_a_pause_in_every_run_is() {
        assert!(!sleeping(&[30]).is_one_busy_thread() && !sleeping(&[30]).is_clearly_not());
        assert!(sleeping(&[30, 0]).is_one_busy_thread());
        assert_eq!(sleeping(&[4, 3, 5]).obstacle(), Some("it waits"));
    }
}
