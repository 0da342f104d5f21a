//! Tests whether a step or a slope stands out from the noise right around it.
//!
//! That noise may differ from the whole series', because real noise changes its size over time.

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

        let line = Line::through(&[before.values, after.values].concat());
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

/// Whether a level slopes by more than wandering noise would.
pub fn is_drifting(values: &[f64], series_spread: f64) -> bool {
    if values.len() < tuning::MIN_DRIFT_POINTS {
        return false;
    }
    let Level { values, n, mean, .. } = Level::new(values, series_spread);
    let line = Line::through(&values);
    let residuals: Vec<_> =
        (0..).zip(values).map(|(index, value)| value - mean - line.slope * from_middle(index, n)).collect();
    let squares = (line.total - line.explained).max(tuning::MIN_VARIANCE);
    let products: f64 = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum();
    let correlation =
        (products / squares + tuning::DRIFT_CORRELATION_BIAS / n).clamp(0.0, tuning::MAX_DRIFT_CORRELATION);
    let t_squared = line.explained / (squares / (n - 2.0)) * (1.0 - correlation) / (1.0 + correlation);

    let min_rise = tuning::MIN_DRIFT.max(tuning::MIN_DRIFT_SPREADS * series_spread);
    (line.slope * n).abs() >= min_rise && t_squared >= tuning::MIN_DRIFT_STANDARD_ERRORS.powi(2)
}

/// A least-squares line through evenly spaced points.
struct Line {
    slope: f64,
    /// The points' sum of squares around their mean.
    total: f64,
    /// The part of `total` that the line accounts for.
    explained: f64,
}

impl Line {
    fn through(values: &[f64]) -> Self {
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let products: f64 =
            (0..).zip(values).map(|(index, value)| from_middle(index, n) * (value - mean)).sum();
        // The sum of the squares of `from_middle`, in closed form.
        let index_squares = n * (n * n - 1.0) / 12.0;
        let slope = products / index_squares;
        let total = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { slope, total, explained: slope * products }
    }
}

/// How far an index is from the middle of `n` points.
fn from_middle(index: i32, n: f64) -> f64 {
    f64::from(index) - (n - 1.0) / 2.0
}
