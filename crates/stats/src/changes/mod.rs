//! The change-point detector, which finds steps and drift in one series of measurements.
//!
//! 1. Segment under a capped squared loss, which shrugs off spikes (`grid`).
//! 2. Learn the series' own noise from the residuals, second modes included, and segment again (`noise`).
//! 3. Find the stretches that slope (`slopes`). If there are any, take them off and segment again.
//! 4. Drop the steps that are small against their neighbourhood (`steps`, `evidence`), and add those of
//!    levels that are short but plain (`short_levels`).
//! 5. Place the rest, each with the range that holds it (`placement`, `likelihood`).
//!
//! All constants are in `tuning`. Levels are passed around as *edges*: the index at which each level
//! starts, and then the length of the series.

mod evidence;
mod grid;
mod likelihood;
mod lines;
mod noise;
mod placement;
mod robust;
mod scale;
mod short_levels;
mod slopes;
mod steps;
#[cfg(test)]
mod tests;
mod tuning;

use std::ops::Range;

use self::grid::Grid;
use self::noise::{capped_losses, learned_losses, variance_inflation};
pub use self::placement::Place;
use self::scale::Scale;
use self::slopes::Slope;
use crate::summary::median_of;

/// A sudden, lasting change from one level to another.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    /// The likeliest index of the first point after the step.
    pub index: usize,
    pub place: Place,
    /// The median of the level that ends here.
    pub before: f64,
    /// The median of the level that starts here.
    pub after: f64,
    /// The size of the step in standard errors.
    pub strength: f64,
}

/// A slow change. It may start and end anywhere, and have steps within it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Drift {
    /// The index of the first point.
    pub start: usize,
    /// The index of the last point, which is part of the drift.
    pub end: usize,
    /// The level at the first point.
    pub before: f64,
    /// The level that the drift alone leads to, without any step within it.
    pub after: f64,
    /// The slope in standard errors.
    pub strength: f64,
}

/// All that the detector found in one series, each list in order of time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    pub steps: Vec<Step>,
    pub drifts: Vec<Drift>,
}

impl Changes {
    /// The index at which each level starts, and then `points`, the length of the series.
    pub fn edges(&self, points: usize) -> Vec<usize> {
        [0].into_iter().chain(self.steps.iter().map(|step| step.index)).chain([points]).collect()
    }
}

/// Finds the steps and drifts in `values`, which are finite and in order of time.
pub fn detect_changes(values: &[f64]) -> Changes {
    if values.len() < 2 * tuning::MIN_LEVEL_POINTS || values.iter().all(|value| *value == values[0]) {
        return Changes::default();
    }
    let scale = Scale::of(values);
    let mut scaled = scale.apply_to_all(values);
    let mut spread = noise::spread(&scaled).max(tuning::MIN_SPREAD);
    let (mut edges, mut inflation) = segment(&scaled, spread);

    let slopes = slopes::find(&scaled, &edges, spread, inflation);
    let trend = slopes::trend(&slopes, values.len());
    if !slopes.is_empty() {
        scaled.iter_mut().zip(&trend).for_each(|(value, trend)| *value -= trend);
        spread = noise::spread(&scaled).max(tuning::MIN_SPREAD);
        (edges, inflation) = segment(&scaled, spread);
    }
    let found = steps::settle(&scaled, edges, spread, inflation);

    // The level that some points have at the one of them that is next to a step.
    let level = |points: Range<usize>, at: usize| {
        if trend[points.clone()].iter().all(|other| *other == trend[at]) {
            return median_of(&values[points]);
        }
        scale.undo(median_of(&scaled[points]) + trend[at])
    };
    let mut steps = Vec::new();
    for (&[start, index, end], step) in steps::edges_of(&found, values.len()).array_windows().zip(found) {
        let (before, after) = (level(start..index, index - 1), level(index..end, index));
        let size = (scale.apply(after) - scale.apply(before)).abs();
        let is_remainder = slopes.iter().any(|slope| slope.may_leave(index, size, spread));
        if before != after && !is_remainder {
            steps.push(Step { index, place: step.place, before, after, strength: step.t });
        }
    }
    let drifts = slopes.chunk_by(Slope::is_continued_by).map(|parts| drift_of(parts, scale)).collect();
    Changes { steps, drifts }
}

/// The usual relative difference of a value from its level, whatever steps the series has.
pub fn usual_noise(values: &[f64]) -> f64 {
    noise::spread(&Scale::of(values).apply_to_all(values))
}

fn drift_of(parts: &[Slope], scale: Scale) -> Drift {
    Drift {
        start: parts[0].points.start,
        end: parts[parts.len() - 1].points.end - 1,
        before: scale.undo(parts[0].start),
        after: scale.undo(parts[0].start + slopes::rise(parts)),
        strength: slopes::strength(parts),
    }
}

/// Returns the edges of the levels that fit best, and the noise's [`variance_inflation`].
fn segment(scaled: &[f64], spread: f64) -> (Vec<usize>, f64) {
    let grid = Grid::new(scaled, spread);
    let ln_n = (scaled.len() as f64).ln();
    let first_penalty = tuning::FIRST_PENALTY_PER_LN_POINTS * ln_n + tuning::FIRST_PENALTY_BASE;
    let learned_penalty = tuning::LEARNED_PENALTY_PER_LN_POINTS * ln_n + tuning::LEARNED_PENALTY_BASE;

    let mut segments = grid.segment(&capped_losses(&grid), first_penalty as f32);
    let mut inflation = 1.0;
    for _ in 0..tuning::LEARNING_ROUNDS {
        inflation = variance_inflation(&grid, &segments);
        let next = grid.segment(&learned_losses(&grid, &segments), (learned_penalty * inflation) as f32);
        let is_settled = next == segments || next.len() == 1;
        segments = next;
        if is_settled {
            break;
        }
    }
    let edges = segments.iter().map(|segment| segment.start).chain([scaled.len()]).collect();
    (edges, inflation)
}
