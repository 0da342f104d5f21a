//! Tests of location that reach far smaller p than ranks can, and still shrug off outliers.

use crate::distributions::student_two_sided;
use crate::mann_whitney::mann_whitney_p;

/// How many tenths are trimmed from each end of a sample. No trimming has the most power on clean samples,
/// and more trimming survives more outliers.
const TRIMMED_TENTHS: [usize; 3] = [0, 1, 2];
/// The same for pairs. A burst of load spoils whole pairs, in either direction, so these go further.
const PAIRED_TRIMMED_TENTHS: [usize; 3] = [0, 2, 3];
/// Below this t, p is over a third, which three tries make 1. Computing it can then be skipped.
const HOPELESS_T: f64 = 0.96;
/// A trim that leaves fewer pairs than this is not tried.
const MIN_KEPT_PAIRS: usize = 3;
/// The least standard deviation that untrimmed differences are taken to have, as coarse ones can all agree.
const MIN_PAIR_NOISE: f64 = 0.002;

/// The outcome of [`trimmed_means_test`].
#[derive(Debug, Clone, Copy)]
pub struct TrimmedTest {
    pub p: f64,
    /// The standard error of the relative difference, under the trim that makes it least.
    pub error: f64,
    /// The degrees of freedom of `error`.
    pub degrees: f64,
}

/// Yuen's test with 0, 10 and 20% trimmed from each end: the best p, times the number of trims tried.
///
/// Positive samples are compared as logarithms, since their noise grows with their level.
/// The samples count as fewer by the factor `variance_inflation`; see [`crate::SerialCorrelation`].
pub fn trimmed_means_test(baseline: &[f64], experiment: &[f64], variance_inflation: f64) -> TrimmedTest {
    let mut test = TrimmedTest { p: 1.0, error: f64::INFINITY, degrees: 1.0 };
    if baseline.len() < 2 || experiment.len() < 2 {
        return test;
    }
    if baseline.first() == baseline.last() && experiment.first() == experiment.last() {
        return TrimmedTest { p: if baseline[0] == experiment[0] { 1.0 } else { 0.0 }, error: 0.0, ..test };
    }
    let is_positive = baseline[0] > 0.0 && experiment[0] > 0.0;
    let scaled = |sorted: &[f64]| -> Vec<f64> {
        if is_positive { sorted.iter().map(|value| value.ln()).collect() } else { sorted.to_vec() }
    };
    let baseline = scaled(baseline);
    let experiment = scaled(experiment);

    // In small samples, several shares come to the same number of values.
    let mut trims =
        TRIMMED_TENTHS.map(|tenths| (baseline.len() * tenths / 10, experiment.len() * tenths / 10)).to_vec();
    trims.dedup();
    let mut best_p = 1.0_f64;
    for &(baseline_trim, experiment_trim) in &trims {
        let a = TrimmedMean::new(&baseline, baseline_trim);
        let b = TrimmedMean::new(&experiment, experiment_trim);
        let variance = a.variance + b.variance;
        // The Welch-Satterthwaite degrees of freedom.
        let degrees =
            1.0 / ((a.variance / variance).powi(2) / a.degrees + (b.variance / variance).powi(2) / b.degrees);
        let error = (variance * variance_inflation).sqrt();
        let t = (a.mean - b.mean) / error;
        let relative_error = if is_positive { error } else { error / a.mean.abs() };
        if relative_error < test.error {
            test.error = relative_error;
            test.degrees = (degrees / variance_inflation).max(1.0);
        }
        let is_hopeless = trims.len() == TRIMMED_TENTHS.len() && t.abs() < HOPELESS_T;
        if variance == 0.0 && t.is_infinite() {
            // Trimming can remove all the spread of coarse counts. Their ranks still tell how sure that is.
            best_p = best_p.min(mann_whitney_p(&baseline, &experiment));
        } else if t.is_finite() && degrees.is_finite() && !is_hopeless {
            best_p = best_p.min(student_two_sided(t, degrees / variance_inflation));
        }
    }
    TrimmedTest { p: (best_p * trims.len() as f64).min(1.0), ..test }
}

/// Tests whether the differences within pairs centre on 0: the best p of three trims, times three.
pub fn paired_p(sorted: &[f64]) -> f64 {
    let mut best_p = 1.0_f64;
    for tenths in PAIRED_TRIMMED_TENTHS {
        let trim = sorted.len() * tenths / 10;
        if sorted.len() >= 2 * trim + MIN_KEPT_PAIRS {
            best_p = best_p.min(one_sample_p(sorted, trim));
        }
    }
    (best_p * PAIRED_TRIMMED_TENTHS.len() as f64).min(1.0)
}

/// A t-test against 0, with `trim` values left out at each end.
fn one_sample_p(sorted: &[f64], trim: usize) -> f64 {
    let TrimmedMean { mean, mut variance, degrees } = TrimmedMean::new(sorted, trim);
    // Coarse values can agree exactly. If all do, that is strong evidence, but where trimming made
    // them agree, they tell only as much as their signs.
    if trim == 0 {
        variance = variance.max(MIN_PAIR_NOISE.powi(2) / sorted.len() as f64);
    }
    if variance > 0.0 {
        student_two_sided(mean / variance.sqrt(), degrees)
    } else if mean == 0.0 {
        1.0
    } else {
        0.5_f64.powf(degrees)
    }
}

/// The mean of a sample without its outermost values.
pub(crate) struct TrimmedMean {
    pub mean: f64,
    /// The squared standard error of `mean`.
    pub variance: f64,
    /// The degrees of freedom of `variance`.
    pub degrees: f64,
}

impl TrimmedMean {
    pub fn new(sorted: &[f64], trim: usize) -> Self {
        let kept = &sorted[trim..sorted.len() - trim];
        let least = kept[0];
        let most = kept[kept.len() - 1];
        let count = kept.len() as f64;
        // Measured from `least`, equal values have a variance of exactly zero.
        let winsorised = || sorted.iter().map(|value| value.clamp(least, most) - least);
        let winsorised_mean = winsorised().sum::<f64>() / sorted.len() as f64;
        let squares: f64 = winsorised().map(|value| (value - winsorised_mean).powi(2)).sum();
        Self {
            mean: kept.iter().sum::<f64>() / count,
            variance: squares / (count * (count - 1.0)),
            degrees: count - 1.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_samples_get_welchs_test() {
        // Means 1 and 5, each with variance 1: t = √8 on two degrees of freedom.
        let p = trimmed_means_test(&[0.0, 2.0], &[4.0, 6.0], 1.0).p;
        assert!((p - (1.0 - f64::sqrt(0.8))).abs() < 1e-12, "{p}");
    }

    #[test]
    fn outliers_do_not_hide_a_shift() {
        let baseline = [98.0, 99.0, 99.5, 100.0, 100.0, 100.5, 101.0, 102.0, 190.0, 400.0];
        let experiment = [127.0, 128.0, 129.0, 130.0, 130.0, 130.5, 131.0, 131.5, 132.0, 133.0];
        assert!(trimmed_means_test(&baseline, &experiment, 1.0).p < 1e-8);
    }

    #[test]
    fn one_outlier_does_not_hide_a_counters_step() {
        let experiment = [128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 4096.0];
        assert!(trimmed_means_test(&[64.0; 10], &experiment, 1.0).p < 1e-4);
    }

    #[test]
    fn a_flickering_counter_is_no_certainty() {
        let mostly_one = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0];
        let mostly_two = [1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0];
        assert!(trimmed_means_test(&mostly_one, &mostly_two, 1.0).p > 0.01);
    }
}
