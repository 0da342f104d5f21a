//! What a series' noise is like. Losses are tables in the layout of [`Grid::index`].

use super::grid::{CELLS_PER_SPREAD, Grid, Segment};
use super::unsorted_median;

/// From the differences between neighbours, which steps hardly touch.
pub fn spread(values: &[f64]) -> f64 {
    // The median distance between two independent standard normal values.
    const NORMAL_DISTANCE: f64 = 0.954;
    let mut distances: Vec<_> = values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    let moves = || distances.iter().copied().filter(|distance| *distance > 0.0);
    let Some(tick) = moves().reduce(f64::min) else { return 0.0 };
    // Coarse values mostly tie, and are as noisy as they flicker.
    let flicker = tick * (1.5 * moves().count() as f64 / distances.len() as f64).min(0.6);
    (unsorted_median(&mut distances) / NORMAL_DISTANCE).max(flicker)
}

pub fn capped_losses(grid: &Grid) -> Vec<f32> {
    (0..grid.table_size())
        .map(|index| (spreads_from_level(grid, index).min(3.0).powi(2) / 2.0) as f32)
        .collect()
}

/// The negative log of the residuals' smoothed density, plus a heavy tail for what has not been seen.
pub fn learned_losses(grid: &Grid, segments: &[Segment]) -> Vec<f32> {
    const TAIL_SHARE: f64 = 0.03;
    const TAIL_WIDTH: f64 = 3.0;
    let n = grid.cells.len() as f64;
    let bandwidth = 0.8 * CELLS_PER_SPREAD * (n / 100.0).powf(-0.1);
    let reach = (4.0 * bandwidth) as usize + 1;
    let bell = |distance: usize| {
        (-0.5 * (distance as f64 / bandwidth).powi(2)).exp() / (bandwidth * std::f64::consts::TAU.sqrt() * n)
    };
    let kernel: Vec<_> = (0..=reach).map(bell).collect();

    let tail = |index| {
        let distance = (spreads_from_level(grid, index) / TAIL_WIDTH).min(4.0);
        TAIL_SHARE / (std::f64::consts::PI * TAIL_WIDTH * CELLS_PER_SPREAD * (1.0 + distance * distance))
    };
    let mut density: Vec<_> = (0..grid.table_size()).map(tail).collect();
    for (index, count) in histogram(grid, segments).into_iter().enumerate().filter(|(_, count)| *count > 0.0)
    {
        for near in index.saturating_sub(reach)..density.len().min(index + reach + 1) {
            density[near] += count * kernel[index.abs_diff(near)];
        }
    }
    density.into_iter().map(|density| (density as f32).min(1.0).recip().ln()).collect()
}

/// (1 + ρ)/(1 − ρ), where ρ is the lag-one rank correlation of the residuals.
pub fn variance_inflation(grid: &Grid, segments: &[Segment]) -> f64 {
    let (n, mut seen) = (grid.cells.len() as f64, 0.0);
    let centred_rank = |count: f64| {
        seen += count;
        seen - count / 2.0 - n / 2.0
    };
    let ranks: Vec<_> = histogram(grid, segments).into_iter().map(centred_rank).collect();
    let (mut previous, mut products, mut squares) = (0.0, 0.0, 0.0);
    for rank in residuals(grid, segments).map(|index| ranks[index]) {
        (previous, products, squares) = (rank, products + previous * rank, squares + rank * rank);
    }
    // Fitting each level takes about 1/n off the correlation.
    let correlation =
        if squares == 0.0 { 0.0 } else { (products / squares + segments.len() as f64 / n).clamp(0.0, 0.7) };
    (1.0 + correlation) / (1.0 - correlation)
}

fn residuals<'a>(grid: &'a Grid, segments: &'a [Segment]) -> impl Iterator<Item = usize> {
    segments.iter().flat_map(|segment| {
        grid.cells[segment.start..segment.end].iter().map(|&cell| grid.index(cell, segment.level))
    })
}

fn histogram(grid: &Grid, segments: &[Segment]) -> Vec<f64> {
    let mut counts = vec![0.0; grid.table_size()];
    residuals(grid, segments).for_each(|index| counts[index] += 1.0);
    counts
}

fn spreads_from_level(grid: &Grid, index: usize) -> f64 {
    index.abs_diff(grid.size - 1) as f64 / CELLS_PER_SPREAD
}
