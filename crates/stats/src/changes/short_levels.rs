//! Levels that are too short for the segmentation, yet plain to see in a series that has no other stray points.

use std::ops::Range;

use super::tuning::{self, MIN_LEVEL_POINTS};
use crate::summary::median_of;

/// Adds to `edges` those of each excursion: a level that a revert ended, which is too short to pay for two steps.
pub fn add_excursions(values: &[f64], edges: &mut Vec<usize>, spread: f64) {
    let mut added = Vec::new();
    for &[start, end] in edges.array_windows() {
        if let Some(block) = only_stray_block(values, &[start, end], spread)
            && block.len() >= MIN_LEVEL_POINTS
            && start + MIN_LEVEL_POINTS <= block.start
            && block.end + MIN_LEVEL_POINTS <= end
        {
            added.extend([block.start, block.end]);
        }
    }
    edges.extend(added);
    edges.sort_unstable();
}

/// The one or two points at a step that lie between its levels, and far from both. They show two steps.
pub fn landing(values: &[f64], [start, index, end]: [usize; 3], spread: f64) -> Option<Range<usize>> {
    let block = only_stray_block(values, &[start, index, end], spread)?;
    let is_at_step = block.start <= index && index <= block.end;
    if !is_at_step
        || block.len() >= MIN_LEVEL_POINTS
        || block.start <= start
        || block.end + MIN_LEVEL_POINTS > end
    {
        return None;
    }
    let before = median_of(&values[start..block.start]);
    let after = median_of(&values[block.end..end]);
    // A single point must be too large to be a blip.
    let least = if block.len() == 1 { tuning::MIN_LONE_LANDING } else { 0.0 };
    let far = stray_distance(spread).max(least);
    let between = before.min(after) + far..before.max(after) - far;
    values[block.clone()].iter().all(|value| between.contains(value)).then_some(block)
}

fn stray_distance(spread: f64) -> f64 {
    (tuning::STRAY_SPREADS * spread).max(tuning::MIN_STEP)
}

/// The points that are far from their levels, if they are all next to each other and agree. Otherwise the series
/// has spikes or a second mode, and these may be more of that.
fn only_stray_block(values: &[f64], edges: &[usize], spread: f64) -> Option<Range<usize>> {
    let far = stray_distance(spread);
    let mut strays = Vec::new();
    for &[start, end] in edges.array_windows() {
        if values[start..end].iter().all(|value| (value - values[start]).abs() <= far / 2.0) {
            continue;
        }
        let level = median_of(&values[start..end]);
        strays.extend((start..end).filter(|&index| (values[index] - level).abs() > far));
    }
    let block = *strays.first()?..strays.last()? + 1;
    let agrees = |value: &f64| (value - values[block.start]).abs() < far / 2.0;
    (block.len() == strays.len() && values[block.clone()].iter().all(agrees)).then_some(block)
}
