//! Brings both sides to one scale.

use super::Basis;
use super::calls::{Amount, Calls};

const MAX_VOTERS: usize = 200;
/// In squared standard errors, what it costs to call a function changed. A slowdown is the likelier
/// reason for a comparison, which settles the case of one slower function among two.
const COST_OF_SLOWER: f64 = 6.0;
const COST_OF_FASTER: f64 = 9.0;

/// Returns the factor of each side.
pub fn apply(calls: &mut Calls, basis: Basis, variance_of_totals: f64) -> [f64; 2] {
    let totals = calls.totals()[0].value;
    let (factors, variance) = match basis {
        Basis::Operation(measured) => ([0, 1].map(|side| measured[side] / totals[side]), 0.0),
        Basis::Transaction => ([1.0; 2], variance_of_totals),
        Basis::TypicalFunction => typical(calls.charged(), totals),
    };
    calls.nodes.iter_mut().for_each(|call| call.own = call.own.scaled(factors));
    calls.scale_variance = variance;
    factors
}

/// The ratio under which the fewest functions have changed, and its relative variance.
fn typical(mut voters: Vec<Amount>, totals: [f64; 2]) -> ([f64; 2], f64) {
    voters.retain(|voter| voter.value[0] + voter.value[1] > 0.0);
    voters.sort_by(|a, b| {
        (b.value[0] / totals[0] + b.value[1] / totals[1])
            .total_cmp(&(a.value[0] / totals[0] + a.value[1] / totals[1]))
    });
    voters.truncate(MAX_VOTERS);
    let cost_of = |voter: &Amount, ratio: f64| {
        let z = voter.z_against(ratio);
        (z * z).min(if z > 0.0 { COST_OF_SLOWER } else { COST_OF_FASTER })
    };
    let agreeing = |ratio: f64| {
        voters
            .iter()
            .filter(|voter| cost_of(voter, ratio) < COST_OF_SLOWER)
            .fold(Amount::default(), |sum, voter| sum + *voter)
    };
    let ratio_of = |amount: &Amount| {
        Some(amount.value[1] / amount.value[0]).filter(|ratio| ratio.is_finite() && *ratio > 0.0)
    };
    let candidates = voters
        .iter()
        .filter_map(ratio_of)
        .flat_map(|ratio| [Some(ratio), ratio_of(&agreeing(ratio))])
        .flatten();
    let costed =
        candidates.map(|ratio| (voters.iter().map(|voter| cost_of(voter, ratio)).sum::<f64>(), ratio));
    let ratio = costed.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(totals[1] / totals[0], |(_, ratio)| ratio);
    let unchanged = agreeing(ratio);
    let variance = (0..2)
        .map(|side| unchanged.variance[side] / unchanged.value[side].powi(2))
        .filter(|part| part.is_finite())
        .sum();
    ([1.0, 1.0 / ratio], variance)
}
