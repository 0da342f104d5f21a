//! Tells from the profiles alone that a function was edited: its costly lines are no longer where they were.

use super::amount::{Amount, BASELINE, EXPERIMENT, SIDES};
use super::evidence::MIN_SAMPLES_FOR_ABSENCE;
use super::merge::{MergedTree, Place};

/// The lines that are gone must have had this share of the function's cost.
const MIN_GONE_SHARE: f64 = 0.2;
/// A function with more sampled lines than this is not searched for the shift that fits best.
const MAX_LINES: usize = 300;

/// Marks those functions by their index. `total` is the cost of both sides, which tells what a sample weighs.
pub fn rewritten_functions(merged: &MergedTree, total: Amount) -> Vec<bool> {
    let ticks = SIDES.map(|side| total.variance[side] / total.value[side]);
    merged
        .functions
        .values()
        .map(|function| function.shown.in_app && is_rewritten(&function.places, ticks))
        .collect()
}

fn is_rewritten(places: &[Place; 2], ticks: [f64; 2]) -> bool {
    let [old, new] = places;
    let [old_cost, new_cost] = places.each_ref().map(|place| place.costs.values().sum::<f64>());
    let fewer_samples = (old_cost / ticks[BASELINE]).min(new_cost / ticks[EXPERIMENT]);
    let is_telling = |cost: f64| fewer_samples * cost / old_cost >= MIN_SAMPLES_FOR_ABSENCE;
    let telling: Vec<_> = old.costs.iter().filter(|(_, cost)| is_telling(**cost)).collect();
    let Some(&(&first, _)) = telling.first().filter(|_| new.costs.len() <= MAX_LINES) else { return false };

    let gone_after = |shift: i64| {
        let is_gone = |line: u32| {
            u32::try_from(i64::from(line) + shift).map_or(true, |it| !new.costs.contains_key(&it))
        };
        telling.iter().filter(|(line, _)| is_gone(**line)).map(|(_, cost)| **cost).sum::<f64>()
    };
    // An edit above the function moves all its lines alike.
    let shifts: Vec<_> = match old.start.zip(new.start) {
        Some((old, new)) => vec![i64::from(new) - i64::from(old)],
        None => new.costs.keys().map(|line| i64::from(*line) - i64::from(first)).chain([0]).collect(),
    };
    shifts.into_iter().all(|shift| gone_after(shift) >= MIN_GONE_SHARE * old_cost)
}
