//! What the rounds of one pair of commits show.

use super::levels::Estimate;
use crate::sequential::{ConfidenceSequence, NoisePrior, Tuning};
use crate::summary::median_of;

/// Fewer rounds show nothing and rule out nothing.
const MIN_ROUNDS: usize = 6;
/// The chance that a pair of equal commits is ever shown to differ.
const SHOWING_ERROR_RATE: f64 = 0.002;
/// The chance that the interval which rules a slowdown out ever misses the truth.
const RULING_OUT_ERROR_RATE: f64 = 0.01;
/// An estimate whose standard error is this share of the limit is taken at its word.
const PRECISE_SHARE: f64 = 0.1;
/// The median of the distance between two normal values, in standard deviations.
const MEDIAN_DISTANCE: f64 = 0.954;
/// The standard error of a median over that of a mean.
const MEDIAN_INEFFICIENCY: f64 = 1.2;

/// Whether a pair differs by at least some limit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Slower,
    NotSlower,
    Undecided,
}

/// It may be asked again after every round.
pub fn verdict(losses: &[f64], limit: f64) -> Verdict {
    if losses.len() < MIN_ROUNDS {
        return Verdict::Undecided;
    }
    let sequence = ConfidenceSequence::of(losses, NoisePrior::default());
    let is_shown = sequence.center > sequence.reach(SHOWING_ERROR_RATE, Tuning::LargeEffects);
    let is_ruled_out = sequence.center + sequence.reach(RULING_OUT_ERROR_RATE, Tuning::SmallEffects) < limit;
    let is_precise = losses.len() >= 2 * MIN_ROUNDS && sequence.standard_error() < PRECISE_SHARE * limit;
    if is_shown && sequence.center >= limit {
        Verdict::Slower
    } else if is_ruled_out || (is_precise && sequence.center < limit) {
        Verdict::NotSlower
    } else {
        Verdict::Undecided
    }
}

/// The standard deviation of one round, from all pairs together. Some pair must have two rounds.
pub fn shared_noise<'a>(pairs: impl Iterator<Item = &'a Vec<f64>>) -> f64 {
    let distances: Vec<_> =
        pairs.flat_map(|losses| losses.windows(2).map(|two| (two[1] - two[0]).abs())).collect();
    median_of(&distances) / MEDIAN_DISTANCE
}

/// A pair counts as no quieter than the others, since a few rounds can agree by chance.
pub fn estimate(losses: &Vec<f64>, shared: f64) -> Estimate {
    let noise = if losses.len() > 1 { shared_noise([losses].into_iter()).max(shared) } else { shared };
    Estimate { center: median_of(losses), error: MEDIAN_INEFFICIENCY * noise / (losses.len() as f64).sqrt() }
}
