//! Ranks the blamed functions, and decides which of them can be called a cause.

use std::cmp::Ordering;

use perftrail_stats::NOISE_FLOOR;

use super::amount::Amount;
use super::blame::Blamed;
use super::calls::Calls;
use super::merge::MergedTree;
use crate::tree::TreeFunction;

/// How many functions a diff lists.
const MAX_SUSPECTS: usize = 100;
/// The share of the slowdown that a function must explain to be called its cause.
const MIN_CAUSE_SHARE: f64 = 0.25;
/// A function that the baseline lacks is new only if this share of its cost is growth. Otherwise its time
/// mostly moved there, as after a rename.
const MIN_NEW_SHARE: f64 = 0.75;
/// The least share of all instructions by which a cause has grown.
const COUNTED_FLOOR: f64 = 0.005;
/// Sets the threshold of [`significant_z`], so that about 1% of comparisons have a false cause.
const FALSE_CAUSE_FACTOR: f64 = 15.0;

/// A function that may explain a diff.
///
/// Its figures cover what it answers for: its own code, the library code that it calls, and the functions
/// that it calls more often.
#[derive(Debug, Clone)]
pub struct Suspect {
    pub function: TreeFunction,
    /// The cost of what it answers for, in the baseline.
    pub baseline: f64,
    /// The cost of what it answers for, in the experiment.
    pub experiment: f64,
    /// How much that cost grew, without time that only moved between functions.
    pub change: f64,
    /// The standard error of `change`.
    pub error: f64,
    /// The share of the slowdown that `change` explains; `None` if there is no slowdown.
    pub share: Option<f64>,
    /// Its total, with all that it calls, over the same in the baseline; `None` for a new function.
    pub ratio: Option<f64>,
    /// Its change is beyond chance, and explains at least a quarter of the slowdown.
    pub is_cause: bool,
    /// The baseline does not have it, and its time did not just move there from another function.
    pub is_new: bool,
}

impl Suspect {
    /// The `±` of `change`. It is two standard errors, which is about a 95% interval.
    pub fn margin(&self) -> f64 {
        2.0 * self.error
    }
}

/// What suspects are sorted by, the greatest first. The fields count in their order.
#[derive(PartialEq, PartialOrd)]
struct Rank {
    is_cause: bool,
    is_blamable_growth: bool,
    /// The change, discounted by how much of it could be error.
    trusted_change: f64,
}

/// Gives the likeliest causes, the likeliest first. `total` is the cost of the whole scaled tree.
pub fn rank(merged: &MergedTree, calls: &Calls, total: Amount, blamed: Vec<Blamed>) -> Vec<Suspect> {
    let slowdown = total.change();
    let noise_floor = if total.is_counted { COUNTED_FLOOR } else { NOISE_FLOOR } * total.baseline();
    let candidates = blamed.iter().filter(|blamed| blamed.amount.experiment() >= noise_floor).count();
    let needed_z = significant_z(candidates);
    let function_totals = calls.totals_by_function();

    let mut ranked = Vec::with_capacity(blamed.len());
    for Blamed { function: index, amount, change } in blamed {
        let function = &merged.functions[index];
        let function_total = function_totals[index];
        let error = calls.standard_error(&amount);
        let share = if slowdown > 0.0 { Some(change / slowdown.max(change)) } else { None };
        let is_cause = function.is_blamable
            && change >= (needed_z * error).max(noise_floor)
            && slowdown >= noise_floor
            && share.is_some_and(|share| share >= MIN_CAUSE_SHARE);
        let rank = Rank {
            is_cause,
            is_blamable_growth: function.is_blamable && change > 0.0,
            trusted_change: change.powi(3) / (change.powi(2) + error * error).max(f64::MIN_POSITIVE),
        };
        let suspect = Suspect {
            function: function.shown.clone(),
            baseline: (amount.experiment() - change).max(0.0),
            experiment: amount.experiment(),
            change,
            error,
            share,
            ratio: if function_total.baseline() > 0.0 { Some(function_total.ratio()) } else { None },
            is_cause,
            is_new: function_total.baseline() == 0.0 && change >= MIN_NEW_SHARE * amount.experiment(),
        };
        ranked.push((rank, suspect));
    }
    ranked.sort_by(|(a, _), (b, _)| b.partial_cmp(a).unwrap_or(Ordering::Equal));
    ranked.into_iter().take(MAX_SUSPECTS).map(|(_, suspect)| suspect).collect()
}

/// How many standard errors a change needs to be beyond chance. It grows with the number of functions that
/// are large enough to be a cause, since each is another chance of a false one.
fn significant_z(candidates: usize) -> f64 {
    (2.0 * (FALSE_CAUSE_FACTOR * candidates.max(2) as f64).ln()).sqrt()
}
