//! Decides whether a comparison should fail a CI job.

use crate::row::{ROUNDING, Row};
use crate::verdict::Verdict;

/// The rule by which results fail a job. A muted result never does, and a derived one leaves it to its time.
#[derive(Debug, Clone)]
pub struct Gate {
    /// A regression counts when its ratio is further than this from 1. At 0, every regression counts.
    pub threshold_percent: f64,
    /// The verdicts that fail the job.
    pub fail_on: Vec<Verdict>,
}

/// What a [`Gate`] concludes about a whole comparison.
#[derive(Debug, PartialEq)]
pub enum GateOutcome {
    Passed,
    /// Nothing fails the gate, but this many results are inconclusive, so it has not passed either.
    Undecided(usize),
    /// This many regressions count. They take precedence over the other verdicts.
    Regressions(usize),
    /// No regression counts, but results have other verdicts of `fail_on`: this many of each.
    OtherVerdicts(Vec<(Verdict, usize)>),
    /// Nothing fails the gate, but no result could be compared either, so a pass would mean nothing.
    NothingJudged,
}

impl Gate {
    pub const DEFAULT_FAIL_ON: [Verdict; 2] = [Verdict::Regressed, Verdict::Failed];

    /// Whether this result fails the gate.
    pub fn counts(&self, row: &Row) -> bool {
        let exceeds_threshold =
            self.threshold_percent == 0.0 || row.distance() > self.threshold_percent / 100.0 + ROUNDING;
        self.fail_on.contains(&row.verdict)
            && row.muted.is_none()
            && row.derived_from.is_none()
            && (row.verdict != Verdict::Regressed || exceeds_threshold)
    }

    pub fn evaluate(&self, rows: &[Row]) -> GateOutcome {
        let mut failing = Vec::new();
        for verdict in Verdict::ALL.into_iter().filter(|verdict| self.fail_on.contains(verdict)) {
            let count = rows.iter().filter(|row| row.verdict == verdict && self.counts(row)).count();
            if count > 0 {
                failing.push((verdict, count));
            }
        }
        // A result that `measure` left undecided still rules out a slowdown of some size.
        let is_judged = |row: &Row| match row.verdict {
            Verdict::Inconclusive => row.detectable.is_some(),
            verdict => verdict.is_change() || verdict == Verdict::Unchanged,
        };
        let undecided = rows.iter().filter(|row| row.verdict == Verdict::Inconclusive && row.muted.is_none());
        match failing.first() {
            Some(&(Verdict::Regressed, count)) => GateOutcome::Regressions(count),
            Some(_) => GateOutcome::OtherVerdicts(failing),
            None if !rows.iter().any(is_judged) => GateOutcome::NothingJudged,
            None => match undecided.count() {
                0 => GateOutcome::Passed,
                count => GateOutcome::Undecided(count),
            },
        }
    }
}
