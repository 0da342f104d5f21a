//! Moves steps to their likeliest point where the noise is bell-shaped.
//!
//! The grid and the learned density give robustness at some cost in precision. Plain noise, perhaps
//! correlated, needs neither.

use super::evidence::robust_mean;
use super::robust::median_and_spread;
use super::tuning::{self, MAX_MOVE_POINTS, MIN_LEVEL_POINTS};

/// Noise with one mode and no spikes, in which each residual carries on a share of the one before.
struct BellNoise {
    variance: f64,
    correlation: f64,
}

impl BellNoise {
    /// Returns `None` if the residuals, left by fitting this many `levels`, have another shape.
    fn fit(residuals: &[f64], levels: usize) -> Option<Self> {
        let n = residuals.len() as f64;
        let moment = |power| residuals.iter().map(|residual| residual.powi(power)).sum::<f64>() / n;
        let variance = moment(2);
        let products: f64 = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum();
        // Fitting each level takes about 1/n off the correlation.
        let bias = levels as f64 / n;
        let correlation = (products / (variance * n) + bias).clamp(0.0, tuning::MAX_PLACEMENT_CORRELATION);

        let (_, spread) = median_and_spread(residuals);
        let has_spikes = variance.sqrt() >= tuning::SPIKY_DEVIATION_RATIO * spread;
        let has_two_modes = moment(4) <= tuning::MAX_BIMODAL_KURTOSIS * variance * variance
            && correlation <= tuning::MAX_BIMODAL_CORRELATION;
        if has_spikes || has_two_modes { None } else { Some(Self { variance, correlation }) }
    }

    /// The loss, under Student's distribution, of the part of a residual that the last one does not predict.
    fn loss(&self, previous_residual: f64, residual: f64) -> f64 {
        let Self { variance, correlation } = *self;
        let surprise = residual - correlation * previous_residual;
        let scale = tuning::PLACEMENT_DEGREES_OF_FREEDOM * variance * (1.0 - correlation * correlation);
        (surprise * surprise / scale).ln_1p()
    }
}

/// Moves the inner `edges`, which are the starts of the levels and then the end of the last.
pub fn refine(values: &[f64], edges: &mut [usize], series_spread: f64) {
    let levels = || edges.array_windows().map(|&[start, end]| &values[start..end]);
    let means: Vec<_> = levels().map(|level| robust_mean(level, series_spread)).collect();
    let mut residuals = Vec::with_capacity(values.len());
    for (level, mean) in levels().zip(&means) {
        residuals.extend(level.iter().map(|value| value - mean));
    }
    let Some(noise) = BellNoise::fit(&residuals, means.len()) else { return };

    let loss = |index: usize, previous_level: f64, level: f64| {
        noise.loss(values[index - 1] - previous_level, values[index] - level)
    };
    for step in 1..edges.len() - 1 {
        let before = means[step - 1];
        let after = means[step];
        let earliest = (edges[step - 1] + MIN_LEVEL_POINTS).max(edges[step].saturating_sub(MAX_MOVE_POINTS));
        let latest = (edges[step + 1] - MIN_LEVEL_POINTS).min(edges[step] + MAX_MOVE_POINTS);
        // Losses count from that of having all these points at the later level.
        let mut loss_of_earlier_points = 0.0;
        let mut least = f64::INFINITY;
        for index in earliest..=latest {
            let total = loss_of_earlier_points + loss(index, before, after) - loss(index, after, after);
            if total < least {
                least = total;
                edges[step] = index;
            }
            loss_of_earlier_points += loss(index, before, before) - loss(index, after, after);
        }
    }
}
