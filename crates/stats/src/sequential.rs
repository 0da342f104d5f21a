//! Intervals that stay valid however often they are looked at, for measurements that stop when they are sure.
//!
//! An ordinary interval that is checked after every round is wrong at some point far more often than its
//! level says. A *confidence sequence* is wider, and has its level for all rounds together. This one is
//! Lai's mixture of t-tests, applied to a trimmed mean.

use crate::trimmed::TrimmedMean;

/// Up to this many differences, none is trimmed, since a few could agree by chance. Of the further ones, a
/// quarter is trimmed from each end.
const UNTRIMMED: usize = 6;
/// The least standard deviation that differences are taken to have, as coarse ones can all agree.
const MIN_NOISE: f64 = 0.001;
/// The most degrees of freedom that other series can lend.
const MAX_SHARED_DEGREES: f64 = 12.0;
/// A series with more than this many times the shared variance is of another kind, and borrows nothing.
const MAX_VARIANCE_RATIO: f64 = 4.0;

/// What is known of a series' noise from elsewhere. It counts like `degrees` further differences.
#[derive(Debug, Clone, Copy, Default)]
pub struct NoisePrior {
    pub variance: f64,
    pub degrees: f64,
}

impl NoisePrior {
    /// The noise that the series have in common. The more their variances differ, the less it counts.
    ///
    /// Only the first differences of each are used, so further rounds of one series change no other's verdict.
    pub fn shared_by<'a>(series: impl IntoIterator<Item = &'a [f64]>) -> Self {
        /// The mean and variance of ln(s²/σ²), for a variance s² with five degrees of freedom.
        const LOG_BIAS: f64 = -0.213;
        const LOG_VARIANCE: f64 = 0.490;

        let first_variance = |differences: &[f64]| {
            let first = ConfidenceSequence::of(differences.get(..UNTRIMMED)?, Self::default());
            Some(first.variance.ln())
        };
        let logarithms: Vec<_> = series.into_iter().filter_map(first_variance).collect();
        let count = logarithms.len() as f64;
        if count < 2.0 {
            return Self::default();
        }
        let mean = logarithms.iter().sum::<f64>() / count;
        let scatter = logarithms.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let true_scatter = (scatter - LOG_VARIANCE).max(0.0);
        let degrees = (2.0 / true_scatter).min(MAX_SHARED_DEGREES).min(count - 1.0);
        Self { variance: (mean - LOG_BIAS).exp(), degrees }
    }
}

/// What the differences within pairs say so far about their true centre.
#[derive(Debug, Clone, Copy)]
pub struct ConfidenceSequence {
    pub center: f64,
    /// The variance that `center` would have after a single difference.
    variance: f64,
    degrees: f64,
    count: f64,
}

/// The size of effect, in standard deviations, for which a sequence is narrowest. Any choice is valid.
#[derive(Debug, Clone, Copy)]
pub enum Tuning {
    /// For showing a plain change within a few rounds, against long odds.
    LargeEffects,
    /// For ruling out a change that is about as large as the noise.
    SmallEffects,
}

impl ConfidenceSequence {
    /// There must be at least one difference. With only one, the interval is unbounded.
    pub fn of(differences: &[f64], prior: NoisePrior) -> Self {
        let count = differences.len() as f64;
        let mut sorted = differences.to_vec();
        sorted.sort_by(f64::total_cmp);
        let trimmed = TrimmedMean::new(&sorted, sorted.len().saturating_sub(UNTRIMMED) / 4);
        let mut variance = (trimmed.variance * count).max(MIN_NOISE.powi(2));
        let mut degrees = trimmed.degrees;
        if variance <= MAX_VARIANCE_RATIO * prior.variance {
            let pooled = (variance * degrees + prior.variance * prior.degrees) / (degrees + prior.degrees);
            // Others can vouch that a series is as quiet as it looks, but not that it is quieter.
            variance = variance.max(pooled);
            degrees += prior.degrees;
        }
        Self { center: trimmed.mean, variance, degrees, count }
    }

    pub(crate) fn standard_error(&self) -> f64 {
        (self.variance / self.count).sqrt()
    }

    /// How far the interval reaches each way. The truth ever lies outside with probability `error_rate`.
    pub fn reach(&self, error_rate: f64, tuning: Tuning) -> f64 {
        let spread = self.mixture_spread(tuning);
        let bound = (spread / error_rate.powi(2)).powf(1.0 / (self.degrees + 1.0));
        if bound >= spread || self.degrees == 0.0 {
            return f64::INFINITY;
        }
        let t_squared = self.degrees * (bound - 1.0) / (1.0 - bound / spread);
        (t_squared * self.variance / self.count).sqrt()
    }

    /// The least error rate at which the interval leaves out 0.
    pub fn p(&self, tuning: Tuning) -> f64 {
        let spread = self.mixture_spread(tuning);
        let t_squared = self.center.powi(2) * self.count / self.variance;
        let odds = (self.degrees + t_squared) / (self.degrees + t_squared / spread);
        (spread.sqrt() / odds.powf((self.degrees + 1.0) / 2.0)).min(1.0)
    }

    fn mixture_spread(&self, tuning: Tuning) -> f64 {
        let effect_variance = match tuning {
            Tuning::LargeEffects => 16.0,
            Tuning::SmallEffects => 1.0,
        };
        1.0 + self.count * effect_variance
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p_is_the_error_rate_at_which_the_interval_touches_zero() {
        let sequence =
            ConfidenceSequence::of(&[0.11, 0.08, 0.12, 0.1, 0.13, 0.07, 0.1], NoisePrior::default());
        for tuning in [Tuning::LargeEffects, Tuning::SmallEffects] {
            assert!((sequence.reach(sequence.p(tuning), tuning) - sequence.center).abs() < 1e-9);
        }
    }

    #[test]
    fn one_difference_rules_out_nothing() {
        let sequence = ConfidenceSequence::of(&[0.5], NoisePrior::default());
        assert_eq!(sequence.reach(0.05, Tuning::SmallEffects), f64::INFINITY);
        assert_eq!(sequence.p(Tuning::LargeEffects), 1.0);
    }

    #[test]
    fn a_noisy_series_borrows_nothing_from_quiet_ones() {
        let quiet = [0.01, -0.01, 0.0, 0.01, -0.01, 0.0];
        let noisy = quiet.map(|difference| 10.0 * difference);
        let prior = NoisePrior::shared_by([&quiet[..]; 30]);
        let reach =
            |series: &[f64], prior| ConfidenceSequence::of(series, prior).reach(0.001, Tuning::LargeEffects);
        assert!(reach(&quiet, prior) < reach(&quiet, NoisePrior::default()));
        assert_eq!(reach(&noisy, prior), reach(&noisy, NoisePrior::default()));
    }
}
