//! Turns evidence into verdicts, with the whole suite in view.
//!
//! With p ≤ 0.05 alone, a large suite would raise hundreds of false alarms. A change is confirmed only if
//! it is also large enough, and survives a correction for the number of results. Otherwise it is a suspect.

use foldhash::HashMap;
use perftrail_stats::{NOISE_FLOOR, benjamini_hochberg_cutoff, smallest_p, student_critical};

use crate::metric::Better;
use crate::row::{ROUNDING, Row, finite};
use crate::verdict::Verdict;

/// The largest p at which a result stands out.
const SIGNIFICANCE: f64 = 0.05;
/// The expected share of false alarms among the confirmed changes.
const FALSE_DISCOVERY_RATE: f64 = 0.01;
/// The fewest samples a side with which the rank test can reach [`SIGNIFICANCE`].
pub(crate) const MIN_SAMPLES: usize = 4;
/// Addresses and hash seeds move a count by less than this between runs.
const COUNTING_SLACK: f64 = 0.005;
/// A change within this many times its series' usual noise between runs is at most a suspect.
pub const NOISE_MULTIPLE: f64 = 3.0;

/// What is known about one row besides its figures, which decides the rule that it is judged by.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Evidence {
    /// Only one side has the result.
    OneSided,
    /// The result is a counter without noise, so any difference is real.
    Exact,
    /// The result is a counter, but one run cannot show that it repeats exactly.
    CountedOnce,
    TooFewSamples,
    /// The result is noisy, and was tested.
    Sampled {
        /// The p that is corrected for the size of the suite. It comes from another test than [`Row::p`],
        /// since ranks cannot give a p that is small enough.
        suite_p: f64,
        /// A smaller change is at most a suspect.
        min_change: f64,
        precision: Precision,
    },
}

/// How finely the test behind a row's `suite_p` tells the sides apart.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Precision {
    /// The standard error of the ratio's logarithm.
    pub error: f64,
    pub degrees: f64,
    /// A change of this many standard errors counts, whatever the size of the suite.
    pub certain_errors: f64,
}

impl Precision {
    pub fn of_t_test(error: f64, degrees: f64) -> Self {
        Self { error, degrees, certain_errors: f64::INFINITY }
    }
}

impl Evidence {
    pub fn sampled(suite_p: f64, precision: Precision) -> Self {
        Self::Sampled { suite_p, min_change: NOISE_FLOOR, precision }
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
    let tested: Vec<_> = tested.collect();
    let mut lone_change = LoneChange::among(tested.len());
    let cutoff = benjamini_hochberg_cutoff(tested, FALSE_DISCOVERY_RATE);
    for (row, evidence) in rows.iter_mut().zip(evidence) {
        row.verdict = verdict(row, *evidence, cutoff);
        row.detectable = lone_change.detectable(row.better, *evidence);
    }
}

/// What it takes for a result to be confirmed as the only change in its suite.
struct LoneChange {
    p: f64,
    /// The t that gives `p`, by whole degrees of freedom. Each takes a search.
    critical_values: HashMap<u32, f64>,
}

impl LoneChange {
    fn among(tested: usize) -> Self {
        /// The tests try up to three trims, and multiply their p by that.
        const TRIMS: f64 = 3.0;
        Self { p: FALSE_DISCOVERY_RATE / (TRIMS * tested as f64), critical_values: HashMap::default() }
    }

    fn detectable(&mut self, better: Better, evidence: Evidence) -> Option<f64> {
        let (min_change, precision) = match evidence {
            Evidence::OneSided | Evidence::TooFewSamples => return None,
            Evidence::Exact => return Some(1.0),
            Evidence::CountedOnce => return Some(1.0 + better.loss(COUNTING_SLACK)),
            Evidence::Sampled { min_change, precision, .. } => (min_change, precision),
        };
        let degrees = precision.degrees.round().max(1.0);
        let critical =
            *self.critical_values.entry(degrees as u32).or_insert_with(|| student_critical(self.p, degrees));
        let loss = critical.min(precision.certain_errors) * precision.error;
        let change = better.loss(loss).exp_m1().abs().max(min_change);
        finite(1.0 + better.loss(change))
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
        Evidence::CountedOnce if row.distance() >= COUNTING_SLACK => row.verdict_if_changed(),
        Evidence::CountedOnce => Verdict::Unchanged,
        Evidence::Sampled { suite_p, min_change, .. } => {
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
