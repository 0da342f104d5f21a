//! Shares the time between two looks among the trials.

use std::cmp::Reverse;

use crate::calm::CalmWatch;
use crate::stopping::Undecided;
use crate::trial::Trial;

/// A benchmark that leans to a regression gets this many rounds for each one of the others.
const ROUNDS_IF_SLOWER: usize = 4;
/// Where calm moments are scarce, one that prefers them may get this many times as many while they last.
const CALM_FACTOR: usize = 4;

/// How many more rounds each trial may get before the next look.
pub(crate) struct Schedule {
    shares: Vec<usize>,
}

impl Schedule {
    /// Brings every trial up to this many rounds.
    pub fn up_to(rounds: usize, trials: &[Trial], is_calm_scarce: bool) -> Self {
        let share = |trial| (factor(trial, is_calm_scarce) * rounds).saturating_sub(trial.rounds());
        Self { shares: trials.iter().map(share).collect() }
    }

    /// Spends the time where the doubt is.
    pub fn for_doubts(undecided: &Undecided, trials: &[Trial], is_calm_scarce: bool) -> Self {
        let share = |trial: &Trial| match undecided.get(&trial.key()) {
            None => 0,
            Some(doubt) if doubt.leans_slower => ROUNDS_IF_SLOWER * factor(trial, is_calm_scarce),
            Some(_) => factor(trial, is_calm_scarce),
        };
        Self { shares: trials.iter().map(share).collect() }
    }

    pub fn is_done(&self) -> bool {
        self.shares.iter().all(|&share| share == 0)
    }

    /// Takes the trial whose round is next. Calm moments go to those that prefer them, and busy ones to the
    /// others. Where `may_wait`, there is none if only the first kind is left and the calm should soon return.
    pub fn take_next(&mut self, trials: &[Trial], calm: &mut CalmWatch, may_wait: bool) -> Option<usize> {
        let is_calm = calm.look();
        let waits = may_wait && !is_calm && calm.is_worth_waiting();
        let is_ready = |&index: &usize| self.shares[index] > 0 && !(waits && trials[index].prefers_calm());
        let urgency = |&index: &usize| {
            (trials[index].prefers_calm() == is_calm, Reverse(trials[index].rounds() / self.shares[index]))
        };
        let next = (0..trials.len()).filter(is_ready).max_by_key(urgency)?;
        self.shares[next] -= 1;
        Some(next)
    }

    /// For a trial that is removed from the list.
    pub fn remove(&mut self, trial: usize) {
        self.shares.remove(trial);
    }
}

fn factor(trial: &Trial, is_calm_scarce: bool) -> usize {
    if is_calm_scarce && trial.prefers_calm() { CALM_FACTOR } else { 1 }
}
