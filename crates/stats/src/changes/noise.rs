//! Describes a series' noise: its spread, its correlation, and what each residual should cost.
//!
//! A residual is the distance of a point from its level. Losses are tables in the layout of [`Grid::index`].

use std::f64::consts::{PI, TAU};

use super::grid::{Grid, Segment};
use super::tuning::{self, CELLS_PER_SPREAD};
use crate::summary::unsorted_median;

/// Estimates the noise's standard deviation from the differences of neighbours, which steps hardly touch.
pub fn spread(values: &[f64]) -> f64 {
    let mut distances: Vec<_> = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    let moves = || distances.iter().copied().filter(|distance| *distance > 0.0);
    let Some(smallest_move) = moves().reduce(f64::min) else { return 0.0 };
    // Coarse values mostly tie, and are as noisy as they flicker.
    let flicker = tuning::FLICKER_WEIGHT * moves().count() as f64 / distances.len() as f64;
    let floor = smallest_move * flicker.min(tuning::MAX_FLICKER);
    (unsorted_median(&mut distances) / tuning::NORMAL_MEDIAN_DISTANCE).max(floor)
}

/// The negative log of a normal density, with a cap so that spikes cost little.
pub fn capped_losses(grid: &Grid) -> Vec<f32> {
    let loss = |index| spreads_from_level(grid, index).min(tuning::LOSS_CAP_SPREADS).powi(2) / 2.0;
    (0..grid.table_size()).map(|index| loss(index) as f32).collect()
}

/// The negative log of the residuals' smoothed density, plus a heavy tail for what has not been seen.
pub fn learned_losses(grid: &Grid, segments: &[Segment]) -> Vec<f32> {
    let kernel = kernel(grid.cells.len() as f64);
    let reach = kernel.len() - 1;
    let mut density: Vec<_> =
        (0..grid.table_size()).map(|index| tail_density(spreads_from_level(grid, index))).collect();
    for (index, count) in histogram(grid, segments).into_iter().enumerate() {
        if count > 0.0 {
            for near in index.saturating_sub(reach)..density.len().min(index + reach + 1) {
                density[near] += count * kernel[index.abs_diff(near)];
            }
        }
    }
    // `Grid::segment` needs losses that are not negative.
    density.into_iter().map(|density| (density as f32).min(1.0).recip().ln()).collect()
}

/// The density that one of `n` residuals adds at each distance in cells: half of a normal bell.
fn kernel(n: f64) -> Vec<f64> {
    let narrowing = (n / tuning::BANDWIDTH_REFERENCE_POINTS).powf(tuning::BANDWIDTH_EXPONENT);
    let bandwidth = tuning::BANDWIDTH_SPREADS * CELLS_PER_SPREAD * narrowing;
    let reach = (tuning::KERNEL_REACH_WIDTHS * bandwidth) as usize + 1;
    let bell = |distance: usize| (-0.5 * (distance as f64 / bandwidth).powi(2)).exp();
    (0..=reach).map(|distance| bell(distance) / (bandwidth * TAU.sqrt() * n)).collect()
}

/// The density for each cell of a Cauchy distribution that is flat far out.
fn tail_density(spreads: f64) -> f64 {
    let widths = (spreads / tuning::TAIL_WIDTH_SPREADS).min(tuning::TAIL_REACH_WIDTHS);
    tuning::TAIL_SHARE / (PI * tuning::TAIL_WIDTH_SPREADS * CELLS_PER_SPREAD * (1.0 + widths * widths))
}

/// The factor by which correlated noise raises the variance of a mean.
///
/// It is (1 + ρ)/(1 − ρ), where ρ is the lag-one rank correlation of the residuals.
pub fn variance_inflation(grid: &Grid, segments: &[Segment]) -> f64 {
    let n = grid.cells.len() as f64;
    // Each count becomes the average rank of its residuals, measured from the middle rank.
    let mut ranks = histogram(grid, segments);
    let mut seen = 0.0;
    for entry in &mut ranks {
        let count = *entry;
        seen += count;
        *entry = seen - count / 2.0 - n / 2.0;
    }

    let mut previous = 0.0;
    let mut products = 0.0;
    let mut squares = 0.0;
    for index in residuals(grid, segments) {
        let rank = ranks[index];
        products += previous * rank;
        squares += rank * rank;
        previous = rank;
    }
    if squares == 0.0 {
        return 1.0;
    }
    // Fitting each level takes about 1/n off the correlation.
    let bias = segments.len() as f64 / n;
    let correlation = (products / squares + bias).clamp(0.0, tuning::MAX_PENALTY_CORRELATION);
    (1.0 + correlation) / (1.0 - correlation)
}

/// Each point's residual as an index into a table, in order of time.
fn residuals<'a>(grid: &'a Grid, segments: &'a [Segment]) -> impl Iterator<Item = usize> {
    segments.iter().flat_map(|segment| {
        grid.cells[segment.start..segment.end].iter().map(|&cell| grid.index(cell, segment.level))
    })
}

/// A table of how many points have each residual.
fn histogram(grid: &Grid, segments: &[Segment]) -> Vec<f64> {
    let mut counts = vec![0.0; grid.table_size()];
    residuals(grid, segments).for_each(|index| counts[index] += 1.0);
    counts
}

fn spreads_from_level(grid: &Grid, index: usize) -> f64 {
    index.abs_diff(grid.size - 1) as f64 / CELLS_PER_SPREAD
}
