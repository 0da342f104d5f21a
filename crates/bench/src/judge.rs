//! Turns evidence into verdicts, with the whole suite in view.
//!
//! With p ≤ 0.05 alone, a large suite would raise hundreds of false alarms. A change is confirmed only if
//! it is also large enough, and survives a correction for the number of results. Otherwise it is a suspect.

use perftrail_stats::{NOISE_FLOOR, benjamini_hochberg_cutoff, smallest_p};

use crate::row::{ROUNDING, Row};
use crate::verdict::Verdict;

/// The largest p at which a result stands out.
const SIGNIFICANCE: f64 = 0.05;
/// The expected share of false alarms among the confirmed changes.
const FALSE_DISCOVERY_RATE: f64 = 0.01;
/// The fewest samples a side with which the rank test can reach [`SIGNIFICANCE`].
pub(crate) const MIN_SAMPLES: usize = 4;
/// A change within this many times its series' usual noise between runs is at most a suspect.
pub(crate) const NOISE_MULTIPLE: f64 = 3.0;

/// What is known about one row besides its figures, which decides the rule that it is judged by.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Evidence {
    /// Only one side has the result.
    OneSided,
    /// The result is a counter without noise, so any difference is real.
    Exact,
    TooFewSamples,
    /// The result is noisy, and was tested.
    Sampled {
        /// The p that is corrected for the size of the suite. It comes from another test than [`Row::p`],
        /// since ranks cannot give a p that is small enough.
        suite_p: f64,
        /// A smaller change is at most a suspect.
        min_change: f64,
    },
}

impl Evidence {
    pub fn sampled(suite_p: f64) -> Self {
        Self::Sampled { suite_p, min_change: NOISE_FLOOR }
    }
}

/// Whether samples of these sizes could reach [`SIGNIFICANCE`]. A large side can make up for a small one.
pub(crate) fn enough_samples(baseline: usize, experiment: usize) -> bool {
    let fewer = baseline.min(experiment);
    fewer >= MIN_SAMPLES || (fewer >= 2 && smallest_p(baseline, experiment) <= SIGNIFICANCE)
}

/// Sets the verdict of each row, from the evidence at the same index.
pub(crate) fn judge(rows: &mut [Row], evidence: &[Evidence]) {
    let tested = evidence.iter().filter_map(|evidence| match evidence {
        Evidence::Sampled { suite_p, .. } => Some(*suite_p),
        _ => None,
    });
    let cutoff = benjamini_hochberg_cutoff(tested.collect(), FALSE_DISCOVERY_RATE);
    for (row, evidence) in rows.iter_mut().zip(evidence) {
        row.verdict = verdict(row, *evidence, cutoff);
    }
}

fn verdict(row: &Row, evidence: Evidence, cutoff: Option<f64>) -> Verdict {
    match evidence {
        Evidence::OneSided if row.baseline.is_some() => Verdict::Removed,
        Evidence::OneSided => Verdict::Added,
        Evidence::TooFewSamples => Verdict::Inconclusive,
        Evidence::Exact => match row.medians() {
            Some((baseline, experiment)) if baseline != experiment => row.verdict_if_changed(),
            _ => Verdict::Unchanged,
        },
        Evidence::Sampled { suite_p, min_change } => {
            let moved_by = |change: f64| row.distance() >= change - ROUNDING;
            let stands_out = row.p.is_some_and(|p| p <= SIGNIFICANCE) && moved_by(NOISE_FLOOR);
            if !stands_out {
                Verdict::Unchanged
            } else if moved_by(min_change) && cutoff.is_some_and(|cutoff| suite_p <= cutoff) {
                row.verdict_if_changed()
            } else {
                Verdict::Suspect
            }
        }
    }
}
