//! Whether a comparison should fail a job.

use crate::comparison::Row;
use crate::verdict::{ROUNDING, Verdict};

#[derive(Debug, Clone)]
pub struct Gate {
    /// A regression counts when its ratio is further than this from 1.
    pub threshold_percent: f64,
    pub fail_on: Vec<Verdict>,
}

#[derive(Debug, PartialEq)]
pub enum GateOutcome {
    Passed,
    Regressions(usize),
    /// How many results met each other verdict of `fail_on`.
    OtherVerdicts(Vec<(Verdict, usize)>),
    NothingJudged,
}

impl Gate {
    pub const DEFAULT_FAIL_ON: [Verdict; 2] = [Verdict::Regressed, Verdict::Failed];

    /// Whether this result fails the gate.
    pub fn counts(&self, row: &Row) -> bool {
        let passes_threshold =
            self.threshold_percent == 0.0 || row.distance() > self.threshold_percent / 100.0 + ROUNDING;
        self.fail_on.contains(&row.verdict)
            && row.muted.is_none()
            && (row.verdict != Verdict::Regressed || passes_threshold)
    }

    pub fn evaluate(&self, rows: &[Row]) -> GateOutcome {
        let count = |verdict| rows.iter().filter(|row| row.verdict == verdict && self.counts(row)).count();
        let listed = Verdict::ALL.into_iter().filter(|verdict| self.fail_on.contains(verdict));
        let met: Vec<_> =
            listed.map(|verdict| (verdict, count(verdict))).filter(|(_, count)| *count > 0).collect();
        let is_judged = |row: &Row| {
            matches!(
                row.verdict,
                Verdict::Regressed | Verdict::Improved | Verdict::Suspect | Verdict::Unchanged
            )
        };
        match met.first() {
            Some(&(Verdict::Regressed, count)) => GateOutcome::Regressions(count),
            Some(_) => GateOutcome::OtherVerdicts(met),
            None if rows.iter().any(is_judged) => GateOutcome::Passed,
            None => GateOutcome::NothingJudged,
        }
    }
}
