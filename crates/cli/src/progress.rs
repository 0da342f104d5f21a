//! Shows how a measurement is getting on.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use indicatif::ProgressBar;
use perftrail_bench::readable;
use perftrail_measure::{Progress, Reporter};
use perftrail_text::{count, printable};

use crate::output;

/// Shows a measurement's progress on standard error, with a spinner during the rounds.
pub struct Terminal {
    spinner: ProgressBar,
    /// The fewest undecided benchmarks that have been reported. A look that leaves no fewer is no news.
    fewest_undecided: Cell<usize>,
    /// With many commits, the steps of each only pass through the spinner, and nothing is said twice.
    has_many_commits: bool,
    said: RefCell<HashSet<String>>,
}

impl Default for Terminal {
    fn default() -> Self {
        Self {
            spinner: ProgressBar::new_spinner(),
            fewest_undecided: Cell::new(usize::MAX),
            has_many_commits: false,
            said: RefCell::default(),
        }
    }
}

impl Terminal {
    pub fn for_many_commits() -> Self {
        Self { has_many_commits: true, ..Self::default() }
    }

    pub fn say(&self, message: &str) {
        self.spinner.suspend(|| output::status(message));
    }

    /// Takes the spinner away for good.
    pub fn clear(&self) {
        self.spinner.finish_and_clear();
    }

    fn is_news(&self, message: &str) -> bool {
        !self.has_many_commits || self.said.borrow_mut().insert(message.to_owned())
    }
}

impl Reporter for Terminal {
    fn progress(&self, progress: Progress) {
        match progress {
            Progress::BuildingCommit(commit) => {
                self.spinner.set_message(format!("Building {}", readable::commit(commit)))
            }
            Progress::Running { round, what } => {
                self.spinner.set_message(format!("Round {round}: {}", printable(what)));
            }
            Progress::Profiling(what) => self.say(&format!("Profiling {what}")),
            _ if self.has_many_commits => {}
            Progress::Building(side) => self.say(&format!("Building the {side}")),
            Progress::Command(command) => self.say(&format!("  {command}")),
            Progress::Planned { benchmark, design, command } => {
                self.say(&format!("{benchmark} runs in {design}: {command}"));
            }
            Progress::Judged { rounds, elapsed, undecided } if undecided < self.fewest_undecided.get() => {
                self.fewest_undecided.set(undecided);
                let seconds = elapsed.as_secs_f64();
                let undecided = count(undecided, "benchmark");
                self.say(&format!("After {rounds} rounds in {seconds:.0} s: {undecided} undecided"));
            }
            Progress::Judged { .. } => {}
            Progress::RoundsEnded => self.clear(),
        }
    }

    fn note(&self, message: &str) {
        if self.is_news(message) {
            self.say(message);
        }
    }

    fn warning(&self, message: &str) {
        if self.is_news(message) {
            self.spinner.suspend(|| output::warning(message));
        }
    }
}
