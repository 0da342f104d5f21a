//! Finds the moments in which nothing else runs on the machine.
//!
//! A round in turns scatters several times less in such a moment, so it is worth dozens of disturbed ones.

use std::fs;
use std::time::{Duration, Instant};

/// A machine that has been busy for this long is not waited for.
const PATIENCE: Duration = Duration::from_secs(8);

/// Remembers when the machine was last calm.
#[derive(Default)]
pub(crate) struct CalmWatch {
    last_calm: Option<Instant>,
}

impl CalmWatch {
    /// Whether the caller is the only runnable thread. A system that does not tell counts as calm.
    pub fn is_calm(&mut self) -> bool {
        let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let is_calm = runnable_threads(&load).is_none_or(|threads| threads <= 1);
        if is_calm {
            self.last_calm = Some(Instant::now());
        }
        is_calm
    }

    /// Whether another calm moment can be expected soon.
    pub fn is_worth_waiting(&self) -> bool {
        self.last_calm.is_some_and(|moment| moment.elapsed() < PATIENCE)
    }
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
