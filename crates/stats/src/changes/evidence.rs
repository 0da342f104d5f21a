//! Tests whether a step stands out from the noise right around it.
//!
//! That noise may differ from the whole series', because real noise changes its size over time.

use super::lines::Lines;
use super::robust::median_and_spread;
use super::tuning;

/// The points between two steps, with their outliers pulled in (winsorised).
struct Level {
    values: Vec<f64>,
    spread: f64,
    n: f64,
    mean: f64,
}

impl Level {
    fn new(values: &[f64], series_spread: f64) -> Self {
        let n = values.len() as f64;
        let (median, local_spread) = median_and_spread(values);
        let squares =
            local_spread * local_spread * (n - 1.0) + series_spread * series_spread * tuning::PRIOR_POINTS;
        let blended_spread = (squares / (n - 1.0 + tuning::PRIOR_POINTS)).sqrt();
        let spread = blended_spread.max(series_spread * tuning::MIN_LEVEL_SPREAD_SHARE);

        let reach = tuning::WINSOR_SPREADS * spread;
        let values: Vec<_> = values.iter().map(|value| value.clamp(median - reach, median + reach)).collect();
        Self { mean: values.iter().sum::<f64>() / n, values, spread, n }
    }
}

/// The mean of a level after its outliers are pulled in.
pub fn robust_mean(values: &[f64], series_spread: f64) -> f64 {
    Level::new(values, series_spread).mean
}

/// How well the two levels beside a step support it.
pub struct Evidence {
    /// The step's worst score in its four tests. Below 1 it fails; the lower, the worse.
    pub margin: f64,
    /// The size of the step in standard errors.
    pub t: f64,
}

impl Evidence {
    /// `inflation` is the factor by which correlated noise raises the variance of a mean.
    pub fn for_step(before: &[f64], after: &[f64], series_spread: f64, inflation: f64) -> Self {
        let before = Level::new(before, series_spread);
        let after = Level::new(after, series_spread);
        let size = (after.mean - before.mean).abs();
        let n = before.n + after.n;

        let values = [before.values, after.values].concat();
        let line = Lines::of(&values).through(0..values.len());
        let explained_by_step = size * size * before.n * after.n / n;
        let residual_variance = ((line.total - explained_by_step) / (n - 2.0)).max(tuning::MIN_VARIANCE);

        let pooled_variance = (before.spread.powi(2) * before.n + after.spread.powi(2) * after.n) / n;
        let spreads = size / pooled_variance.min(residual_variance).sqrt();

        let variance_of_size = before.spread.powi(2) / before.n + after.spread.powi(2) / after.n;
        let t = size / (variance_of_size * inflation).sqrt();

        let lead = (explained_by_step - line.explained) / (residual_variance * inflation);
        let min_lead = if spreads > tuning::OBVIOUS_STEP_SPREADS { 0.0 } else { tuning::MIN_LEAD_OVER_LINE };

        let scores = [
            size / tuning::MIN_STEP,
            spreads / tuning::MIN_STEP_SPREADS,
            t / tuning::MIN_STEP_STANDARD_ERRORS,
            1.0 + (lead - min_lead) / tuning::LEAD_PER_MARGIN,
        ];
        Self { margin: scores.into_iter().fold(f64::INFINITY, f64::min), t }
    }
}
