//! Moves steps to their likeliest point where the noise is bell-shaped.
//!
//! The grid and the learned density give robustness at some cost in precision. Plain noise, perhaps
//! correlated, needs neither.

use super::grid::MIN_LENGTH;
use super::unsorted_median;

const MAX_MOVE: usize = 8;

/// `edges` are the starts of the levels, and the end of the last.
pub fn refine(values: &[f64], edges: &mut [usize], series_spread: f64) {
    let n = values.len() as f64;
    let means: Vec<_> = edges
        .windows(2)
        .map(|two| super::evidence::robust_mean(&values[two[0]..two[1]], series_spread))
        .collect();
    let residuals: Vec<_> = edges
        .windows(2)
        .zip(&means)
        .flat_map(|(two, mean)| values[two[0]..two[1]].iter().map(move |value| value - mean))
        .collect();
    let moment = |power| residuals.iter().map(|residual| residual.powi(power)).sum::<f64>() / n;
    let variance = moment(2);
    // Fitting each level takes about 1/n off the correlation.
    let correlation = (residuals.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / (variance * n)
        + means.len() as f64 / n)
        .clamp(0.0, 0.8);

    let center = unsorted_median(&mut residuals.clone());
    let typical = 1.4826
        * unsorted_median(&mut Vec::from_iter(residuals.iter().map(|residual| (residual - center).abs())));
    let has_spikes = variance.sqrt() >= 1.2 * typical;
    let has_two_modes = moment(4) <= 2.2 * variance * variance && correlation <= 0.3;
    if has_spikes || has_two_modes {
        return;
    }
    // Of what the previous point does not foretell, under Student's distribution.
    let loss = |index: usize, previous_level: f64, level: f64| {
        let surprise = values[index] - level - correlation * (values[index - 1] - previous_level);
        (surprise * surprise / (15.0 * variance * (1.0 - correlation * correlation))).ln_1p()
    };
    for step in 1..edges.len() - 1 {
        let (before, after) = (means[step - 1], means[step]);
        let (mut moved_to_before, mut best) = (0.0, (f64::INFINITY, edges[step]));
        for index in (edges[step - 1] + MIN_LENGTH).max(edges[step].saturating_sub(MAX_MOVE))
            ..=(edges[step + 1] - MIN_LENGTH).min(edges[step] + MAX_MOVE)
        {
            let total = moved_to_before + loss(index, before, after) - loss(index, after, after);
            best = if total < best.0 { (total, index) } else { best };
            moved_to_before += loss(index, before, before) - loss(index, after, after);
        }
        edges[step] = best.1;
    }
}
