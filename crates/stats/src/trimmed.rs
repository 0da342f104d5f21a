//! A test of location that reaches far smaller p than ranks can, and still shrugs off outliers.

use crate::distributions::student_two_sided;
use crate::mann_whitney::mann_whitney_p;

/// Yuen's test with 0, 10 and 20% trimmed from each end: the best p, times the number tried.
///
/// No trimming has the most power on clean samples, and more trimming survives more outliers.
/// Positive samples are compared as logarithms, since their noise grows with their level.
/// The samples count as fewer by the factor `variance_inflation`; see [`crate::SerialCorrelation`].
pub fn trimmed_means_p(baseline: &[f64], experiment: &[f64], variance_inflation: f64) -> f64 {
    if baseline.len() < 2 || experiment.len() < 2 {
        return 1.0;
    }
    if baseline.first() == baseline.last() && experiment.first() == experiment.last() {
        return if baseline[0] == experiment[0] { 1.0 } else { 0.0 };
    }
    let positive = baseline[0] > 0.0 && experiment[0] > 0.0;
    let scaled =
        |sorted: &[f64]| -> Vec<f64> { sorted.iter().map(|&x| if positive { x.ln() } else { x }).collect() };
    let (baseline, experiment) = (scaled(baseline), scaled(experiment));

    let mut trims =
        [0, 1, 2].map(|tenths| (baseline.len() * tenths / 10, experiment.len() * tenths / 10)).to_vec();
    trims.dedup();
    let p_with = |&(from_baseline, from_experiment): &(usize, usize)| {
        let (a, b) =
            (TrimmedMean::new(&baseline, from_baseline), TrimmedMean::new(&experiment, from_experiment));
        let variance = a.variance + b.variance;
        let degrees =
            1.0 / ((a.variance / variance).powi(2) / a.degrees + (b.variance / variance).powi(2) / b.degrees);
        let t = (a.mean - b.mean) / (variance * variance_inflation).sqrt();
        // Trimming can remove all the spread of coarse counts. Their ranks still tell how sure that is.
        if variance == 0.0 && t.is_infinite() {
            return Some(mann_whitney_p(&baseline, &experiment));
        }
        // Below this p is over a third, which three tries make 1.
        let is_hopeless = trims.len() == 3 && t.abs() < 0.96;
        (t.is_finite() && degrees.is_finite() && !is_hopeless)
            .then(|| student_two_sided(t, degrees / variance_inflation))
    };
    (trims.iter().filter_map(p_with).fold(1.0, f64::min) * trims.len() as f64).min(1.0)
}

/// Whether sorted differences within pairs centre on 0: the best p of three trims, times three.
///
/// A burst of load spoils whole pairs, in either direction, so the trims go further than above.
pub fn paired_p(sorted: &[f64]) -> f64 {
    const MIN_PAIR_NOISE: f64 = 0.002;
    let p_with = |tenths: usize| {
        let trim = sorted.len() * tenths / 10;
        let TrimmedMean { mean, variance, degrees } =
            (sorted.len() >= 2 * trim + 3).then(|| TrimmedMean::new(sorted, trim))?;
        // Coarse values can agree exactly. If all do, that is strong evidence, but where trimming made
        // them agree, they tell only as much as their signs.
        let variance =
            if trim == 0 { variance.max(MIN_PAIR_NOISE.powi(2) / sorted.len() as f64) } else { variance };
        let of_signs = || if mean == 0.0 { 1.0 } else { 0.5_f64.powf(degrees) };
        Some(if variance > 0.0 { student_two_sided(mean / variance.sqrt(), degrees) } else { of_signs() })
    };
    ([0, 2, 3].into_iter().filter_map(p_with).fold(1.0, f64::min) * 3.0).min(1.0)
}

struct TrimmedMean {
    mean: f64,
    variance: f64,
    degrees: f64,
}

impl TrimmedMean {
    fn new(sorted: &[f64], trim: usize) -> Self {
        let kept = &sorted[trim..sorted.len() - trim];
        let (least, most, count) = (kept[0], kept[kept.len() - 1], kept.len() as f64);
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
        let p = trimmed_means_p(&[0.0, 2.0], &[4.0, 6.0], 1.0);
        assert!((p - (1.0 - f64::sqrt(0.8))).abs() < 1e-12, "{p}");
    }

    #[test]
    fn outliers_do_not_hide_a_shift() {
        let baseline = [98.0, 99.0, 99.5, 100.0, 100.0, 100.5, 101.0, 102.0, 190.0, 400.0];
        let experiment = [127.0, 128.0, 129.0, 130.0, 130.0, 130.5, 131.0, 131.5, 132.0, 133.0];
        assert!(trimmed_means_p(&baseline, &experiment, 1.0) < 1e-8);
    }

    #[test]
    fn one_outlier_does_not_hide_a_counters_step() {
        let experiment = [128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 128.0, 4096.0];
        assert!(trimmed_means_p(&[64.0; 10], &experiment, 1.0) < 1e-4);
    }

    #[test]
    fn a_flickering_counter_is_no_certainty() {
        let mostly_one = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0];
        let mostly_two = [1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0];
        assert!(trimmed_means_p(&mostly_one, &mostly_two, 1.0) > 0.01);
    }
}
