//! The passing changes of a machine's speed, from how the whole suite moves.

use perftrail_stats::{detect_changes, median_of};

use super::series::{Readings, shared_cost};
use super::tuning::{
    BEYOND_MOODS, MAX_SPELL_POINTS, MIN_MOOD_RANGE, MIN_TIMINGS_FOR_MOODS, PASSING_MOOD_POINTS,
    POINTS_PER_FREAK_MOOD, SUITE_STEP_MARGIN,
};

/// How much slower than usual the machine was in each calm run.
pub struct Moods {
    /// A cost for each position of the timeline.
    pub costs: Vec<f64>,
    /// What the suite cost at each position, moods and lasting changes alike. It is NaN where that is unknown.
    pub suite_costs: Vec<f64>,
    /// From the best mood that has come and gone to the worst. It is 0 for a steady machine.
    pub range: f64,
}

impl Moods {
    pub fn of(timings: &[Readings], points: usize) -> Self {
        let (positions, suite) = suite_costs(timings, points);
        let mut moods = Self { costs: vec![0.0; points], suite_costs: vec![f64::NAN; points], range: 0.0 };
        positions.iter().zip(&suite).for_each(|(&position, &cost)| moods.suite_costs[position] = cost);
        if suite.is_empty() {
            return moods;
        }
        let changes = detect_changes(&suite.iter().map(|cost| cost.exp()).collect::<Vec<_>>());
        let mut edges = changes.edges(suite.len());

        // A drift of the whole suite is reported like any other, so it must not be taken off as a mood.
        let mut flat = suite.clone();
        for drift in &changes.drifts {
            let rise = (drift.after / drift.before).ln();
            for (index, cost) in flat.iter_mut().enumerate().skip(drift.start) {
                *cost -=
                    rise * (index.min(drift.end) - drift.start) as f64 / (drift.end - drift.start) as f64;
            }
        }
        let range = range_of_spells(&suite).max(range_of_returning_levels(&flat, &edges));
        if range < MIN_MOOD_RANGE {
            return moods;
        }
        moods.range = range;
        drop_steps_within_moods(&flat, &mut edges, range);
        for &[start, end] in edges.array_windows() {
            let level = median_of(&flat[start..end]);
            let first = if start > 0 { start + SUITE_STEP_MARGIN } else { start };
            let last = if end < flat.len() { end.saturating_sub(SUITE_STEP_MARGIN) } else { end };
            for index in first..last {
                moods.costs[positions[index]] = flat[index] - level;
            }
        }
        moods
    }
}

/// The calm positions with enough timings, and what most of those cost there over their own medians.
fn suite_costs(timings: &[Readings], points: usize) -> (Vec<usize>, Vec<f64>) {
    let mut by_position = vec![Vec::new(); points];
    for series in timings.iter().filter(|series| !series.calm.is_empty()) {
        let usual = median_of(&series.calm_values());
        for reading in &series.calm {
            by_position[reading.position].push(series.cost(reading.value / usual));
        }
    }
    let with_enough =
        by_position.iter_mut().enumerate().filter(|(_, costs)| costs.len() >= MIN_TIMINGS_FOR_MOODS);
    with_enough.map(|(position, costs)| (position, shared_cost(costs))).unzip()
}

/// From the fast spells that have come and gone to the slow ones. A spell is a row of points on one side of their
/// neighbours' median, so steps and slopes make none. The greatest may have been a commit and its revert.
fn range_of_spells(costs: &[f64]) -> f64 {
    let over_neighbours = |index: usize| {
        let half = MAX_SPELL_POINTS.min(index).min(costs.len() - 1 - index);
        costs[index] - median_of(&costs[index - half..=index + half])
    };
    let residuals: Vec<_> = (0..costs.len()).map(over_neighbours).collect();
    let usual_peak = |sign: f64| {
        let spells = residuals.split(|residual| sign * residual <= 0.0);
        let mut peaks: Vec<_> =
            spells.map(|spell| spell.iter().fold(0.0, |peak, one| one.abs().max(peak))).collect();
        peaks.sort_unstable_by(|a, b| b.total_cmp(a));
        peaks.get(1 + costs.len() / POINTS_PER_FREAK_MOOD).copied().unwrap_or(0.0)
    };
    usual_peak(1.0) + usual_peak(-1.0)
}

/// A slower level that passed may have been a commit and its revert. Two of them are the machine's habit.
fn range_of_returning_levels(costs: &[f64], edges: &[usize]) -> f64 {
    let levels: Vec<_> = edges.array_windows().map(|&[start, end]| median_of(&costs[start..end])).collect();
    let mut heights: Vec<_> =
        levels.array_windows().map(|&[before, level, after]| level - before.max(after)).collect();
    heights.sort_unstable_by(|a, b| b.total_cmp(a));
    heights.get(1).map_or(0.0, |height| height.max(0.0))
}

/// Removes from `edges` the steps that a mood can explain, the weakest first.
fn drop_steps_within_moods(costs: &[f64], edges: &mut Vec<usize>, range: f64) {
    let margin = |&[start, index, end]: &[usize; 3]| {
        let size = (median_of(&costs[index..end]) - median_of(&costs[start..index])).abs();
        let held = (index - start).min(end - index) as f64;
        size / (BEYOND_MOODS * range * (PASSING_MOOD_POINTS / held).min(1.0).sqrt())
    };
    while let Some((weakest, least)) =
        edges.array_windows().map(margin).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
        && least < 1.0
    {
        edges.remove(weakest + 1);
    }
}
