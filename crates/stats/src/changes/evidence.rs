//! Whether a step or a slope stands out from the noise right around it, which may not be the whole series'.

use super::unsorted_median;

const MIN_STEP: f64 = 0.005;
const MIN_DRIFT: f64 = 0.03;
const MIN_DRIFT_POINTS: usize = 20;

/// One level, with its outliers pulled in.
struct Level {
    values: Vec<f64>,
    spread: f64,
    n: f64,
    mean: f64,
}

impl Level {
    fn new(values: &[f64], series_spread: f64) -> Self {
        // A short level's own spread counts for little against this many points of the series'.
        const PRIOR_POINTS: f64 = 4.0;
        let (mut scratch, n) = (values.to_vec(), values.len() as f64);
        let median = unsorted_median(&mut scratch);
        scratch.iter_mut().for_each(|value| *value = (*value - median).abs());
        let own = 1.4826 * unsorted_median(&mut scratch);
        let spread = ((own * own * (n - 1.0) + series_spread * series_spread * PRIOR_POINTS)
            / (n - 1.0 + PRIOR_POINTS))
            .sqrt()
            .max(series_spread / 2.0);
        let values: Vec<_> =
            values.iter().map(|value| value.clamp(median - 2.5 * spread, median + 2.5 * spread)).collect();
        Self { mean: values.iter().sum::<f64>() / n, values, spread, n }
    }
}

pub fn robust_mean(values: &[f64], series_spread: f64) -> f64 {
    Level::new(values, series_spread).mean
}

pub struct Evidence {
    /// Below 1 when the step fails a test; the lower, the worse.
    pub margin: f64,
    pub t: f64,
}

/// For the step between two levels.
pub fn evidence(before: &[f64], after: &[f64], series_spread: f64, inflation: f64) -> Evidence {
    let [before, after] = [before, after].map(|values| Level::new(values, series_spread));
    let (size, n) = ((after.mean - before.mean).abs(), before.n + after.n);
    let line = Line::through(&[before.values, after.values].concat());
    let by_step = size * size * before.n * after.n / n;
    let variance = ((line.total - by_step) / (n - 2.0)).max(1e-18);

    let spreads =
        size / ((before.spread.powi(2) * before.n + after.spread.powi(2) * after.n) / n).min(variance).sqrt();
    let t = size / ((before.spread.powi(2) / before.n + after.spread.powi(2) / after.n) * inflation).sqrt();
    // A step must beat a straight line clearly, unless it is plain to the eye.
    let lead = (by_step - line.explained) / (variance * inflation) - if spreads > 4.0 { 0.0 } else { 4.0 };
    Evidence {
        margin: [size / MIN_STEP, spreads, t / 3.0, 1.0 + lead / 10.0]
            .into_iter()
            .fold(f64::INFINITY, f64::min),
        t,
    }
}

/// Whether a level slopes by more than wandering noise would.
pub fn drift(values: &[f64], series_spread: f64) -> bool {
    if values.len() < MIN_DRIFT_POINTS {
        return false;
    }
    let Level { values, n, mean, .. } = Level::new(values, series_spread);
    let line = Line::through(&values);
    let residuals: Vec<_> = (0..)
        .zip(values)
        .map(|(index, value)| value - mean - line.slope * (f64::from(index) - (n - 1.0) / 2.0))
        .collect();
    let squares = (line.total - line.explained).max(1e-18);
    let correlation =
        (residuals.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / squares + 4.0 / n).clamp(0.0, 0.9);
    let t_squared = line.explained / (squares / (n - 2.0)) * (1.0 - correlation) / (1.0 + correlation);
    (line.slope * n).abs() >= MIN_DRIFT.max(2.0 * series_spread) && t_squared >= 36.0
}

/// A least-squares line, with the sum of squares in all and the part that it explains.
struct Line {
    slope: f64,
    total: f64,
    explained: f64,
}

impl Line {
    fn through(values: &[f64]) -> Self {
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let products: f64 = (0..)
            .zip(values)
            .map(|(index, value)| (f64::from(index) - (n - 1.0) / 2.0) * (value - mean))
            .sum();
        let slope = products / (n * (n * n - 1.0) / 12.0);
        Self {
            slope,
            total: values.iter().map(|value| (value - mean).powi(2)).sum(),
            explained: slope * products,
        }
    }
}
