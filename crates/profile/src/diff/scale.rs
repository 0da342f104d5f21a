//! Brings both sides to one scale, so that profiling one of them for longer does not look like a slowdown.

use super::amount::{Amount, BASELINE, EXPERIMENT, SIDES};
use super::calls::Calls;

/// How many of the heaviest functions decide the typical ratio. The time to find it grows with the square.
const MAX_VOTERS: usize = 200;
/// What it costs, in squared standard errors, to call a function slower. That is less than to call it
/// faster, as a slowdown is the likelier reason for a diff. It settles the case of one slower among two.
const COST_OF_SLOWER: f64 = 6.0;
const COST_OF_FASTER: f64 = 9.0;

/// What makes the two sides' values comparable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis {
    /// A benchmark measured this cost per operation for each side, and each side's total is scaled to it.
    Operation([f64; 2]),
    /// The same for instructions per operation, where the profiles count each one.
    Instructions([f64; 2]),
    /// The sources' weights already make each side the cost of one transaction.
    Transaction,
    /// Nothing else is known, so most functions are assumed to cost the same on both sides.
    TypicalFunction,
}

/// The factor for each side's values.
struct Scale {
    factors: [f64; 2],
    /// How uncertain the ratio of the factors is, as a relative variance.
    variance: f64,
}

/// Scales the calls, and returns the factor of each side.
pub fn apply(calls: &mut Calls, basis: Basis, relative_variance_of_totals: f64) -> [f64; 2] {
    let total = calls.total();
    let Scale { factors, variance } = match basis {
        Basis::Operation(measured) | Basis::Instructions(measured) => {
            Scale { factors: SIDES.map(|side| measured[side] / total.value[side]), variance: 0.0 }
        }
        Basis::Transaction => Scale { factors: [1.0; 2], variance: relative_variance_of_totals },
        Basis::TypicalFunction => typical_scale(calls.charged_by_function(), total),
    };
    for call in &mut calls.nodes {
        call.self_amount = call.self_amount.scaled(factors);
        call.self_amount.is_counted = matches!(basis, Basis::Instructions(_));
    }
    calls.scale_variance = variance;
    factors
}

/// Finds the ratio between the sides under which the fewest functions have changed.
///
/// The candidates are each function's own ratio, and the pooled ratio of the functions that agree with it.
fn typical_scale(functions: Vec<Amount>, total: Amount) -> Scale {
    let voters = heaviest(functions, total);
    let mut candidates = Vec::new();
    for ratio in voters.iter().filter_map(usable_ratio) {
        candidates.push(ratio);
        candidates.extend(usable_ratio(&sum_of_agreeing(&voters, ratio)));
    }
    let cost_of = |ratio: f64| voters.iter().map(|voter| disagreement(voter, ratio)).sum::<f64>();
    let costs = candidates.into_iter().map(|ratio| (cost_of(ratio), ratio));
    let ratio = costs.min_by(|(a, _), (b, _)| a.total_cmp(b)).map_or(total.ratio(), |(_, ratio)| ratio);

    let unchanged = sum_of_agreeing(&voters, ratio);
    let variances = SIDES.map(|side| unchanged.variance[side] / unchanged.value[side].powi(2));
    let variance = variances.into_iter().filter(|variance| variance.is_finite()).sum();
    Scale { factors: [1.0, 1.0 / ratio], variance }
}

fn heaviest(mut functions: Vec<Amount>, total: Amount) -> Vec<Amount> {
    let share = |function: &Amount, side: usize| function.value[side] / total.value[side];
    let weight = |function: &Amount| share(function, BASELINE) + share(function, EXPERIMENT);
    functions.retain(|function| function.baseline() + function.experiment() > 0.0);
    functions.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    functions.truncate(MAX_VOTERS);
    functions
}

/// How badly a function fits a ratio: its squared z-score, but no more than the cost of calling it changed.
fn disagreement(voter: &Amount, ratio: f64) -> f64 {
    let z = voter.z_against(ratio);
    (z * z).min(if z > 0.0 { COST_OF_SLOWER } else { COST_OF_FASTER })
}

fn sum_of_agreeing(voters: &[Amount], ratio: f64) -> Amount {
    let agreeing = voters.iter().filter(|voter| disagreement(voter, ratio) < COST_OF_SLOWER);
    agreeing.fold(Amount::default(), |sum, voter| sum + *voter)
}

/// An amount that is missing on one side says nothing about the scale.
fn usable_ratio(amount: &Amount) -> Option<f64> {
    let ratio = amount.ratio();
    (ratio.is_finite() && ratio > 0.0).then_some(ratio)
}
