//! Finds the moments in which nothing else runs on the machine.
//!
//! A round in turns scatters several times less in such a moment, so it is worth dozens of disturbed ones.

use std::time::{Duration, Instant};
use std::{fs, thread};

/// A machine that has been busy for this long is not waited for.
const PATIENCE: Duration = Duration::from_secs(15);
/// For a moment after a process has ended, the system is still cleaning up. A calm outlasts this many of these.
const BLIP: Duration = Duration::from_micros(500);
const MAX_BLIPS: usize = 4;

/// Remembers when the machine was calm.
#[derive(Default)]
pub(crate) struct CalmWatch {
    last_calm: Option<Instant>,
    was_calm: bool,
    calm_looks: usize,
    busy_looks: usize,
}

impl CalmWatch {
    /// Whether the caller is the only runnable thread.
    pub fn look(&mut self) -> bool {
        let mut is_calm = runs_alone();
        for _ in 0..MAX_BLIPS {
            if self.was_calm && !is_calm {
                thread::sleep(BLIP);
                is_calm = runs_alone();
            }
        }
        if is_calm {
            self.last_calm = Some(Instant::now());
            self.calm_looks += 1;
        } else {
            self.busy_looks += 1;
        }
        self.was_calm = is_calm;
        is_calm
    }

    /// Whether another calm moment can be expected soon.
    pub fn is_worth_waiting(&self) -> bool {
        self.last_calm.is_some_and(|moment| moment.elapsed() < PATIENCE)
    }

    /// Whether calm moments come, but too seldom to let one pass.
    pub fn is_scarce(&self) -> bool {
        self.is_worth_waiting() && 2 * self.busy_looks >= self.calm_looks
    }
}

/// A system that does not tell counts as calm.
fn runs_alone() -> bool {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    runnable_threads(&load).is_none_or(|threads| threads <= 1)
}

/// Three load averages are followed by `RUNNABLE/ALL`.
fn runnable_threads(load: &str) -> Option<u32> {
    load.split(' ').nth(3)?.split_once('/')?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runnable_threads_follow_the_averages() {
        assert_eq!(runnable_threads("2.25 1.76 0.86 3/129 31198\n"), Some(3));
        assert_eq!(runnable_threads(""), None);
    }
}
