//! How strongly the samples say that one part of a program changed against the rest.
//!
//! All evidence here is the natural logarithm of a Bayes factor, so pieces of it add up.

use super::amount::{Amount, COUNTED_NOISE, RUN_NOISE, SIDES};
use super::priors;
use super::scale::Scale;

/// Beyond this many samples a side, two runs differ more by the machine's mood than by chance.
const MAX_SAMPLES: f64 = 4000.0;
/// What counted instructions are worth.
const SAMPLES_IF_COUNTED: f64 = 4e6;
/// One side's lack of something means nothing unless about this many samples of it were to be expected.
pub const MIN_SAMPLES_FOR_ABSENCE: f64 = 4.0;
/// Something is new if the baseline has less than this share of what was to be expected.
const NEW_SHARE: f64 = 0.03;

/// Weighs amounts as counts of samples.
pub struct SampleCounter {
    /// What one sample of each side stands for.
    ticks: [f64; 2],
    /// The samples of each side in all.
    sizes: [f64; 2],
    /// By what share a part differs between two runs, beyond sampling.
    run_noise: f64,
    /// Where the scale is known: the counts of an imagined unchanged part, large enough to give the scale its
    /// known precision.
    known_reference: Option<[f64; 2]>,
}

impl SampleCounter {
    pub fn new(total: Amount, known: Option<Scale>) -> Self {
        let is_counted = known.is_some_and(|scale| scale.is_counted);
        let ticks = SIDES.map(|side| match is_counted {
            true => total.value[side] / SAMPLES_IF_COUNTED,
            false => (total.variance[side] / total.value[side]).max(total.value[side] / MAX_SAMPLES),
        });
        let run_noise = if is_counted { COUNTED_NOISE } else { RUN_NOISE };
        let known_reference = known.map(|scale| {
            let per_cost = SIDES.map(|side| 1.0 / (scale.factors[side] * ticks[side]));
            let variance = scale.variance + (run_noise / 2.0).powi(2);
            per_cost.map(|count| count * (1.0 / per_cost[0] + 1.0 / per_cost[1]) / variance)
        });
        // From zero, as for a first allocation, the baseline has no factor to speak of.
        let known_reference = known_reference.filter(|counts| counts.iter().all(|count| count.is_finite()));
        Self { ticks, sizes: SIDES.map(|side| total.value[side] / ticks[side]), run_noise, known_reference }
    }

    /// The evidence that `part` changed, and whether it grew. Unless the scale is known, `rest` gives it.
    pub fn of_change(&self, part: Amount, rest: Amount) -> (f64, bool) {
        self.between(self.counts(part), self.known_reference.unwrap_or_else(|| self.counts(rest)))
    }

    /// The evidence that two parts changed by different factors.
    pub fn of_difference(&self, one: Amount, other: Amount) -> f64 {
        self.between(self.counts(one), self.counts(other)).0
    }

    /// What speaks for the scale that is left once `changed` is taken out of `all`, against that of `all` itself.
    pub fn of_scale(&self, changed: Amount, all: Amount) -> f64 {
        match self.known_reference {
            Some(_) => 0.0,
            None => (priors::of_scale((all - changed).ratio()) / priors::of_scale(all.ratio())).ln(),
        }
    }

    /// Whether the baseline all but lacks an amount, and not just by chance.
    pub fn is_new(&self, amount: Amount) -> bool {
        let [baseline, experiment] = self.counts(amount);
        let expected = experiment * self.sizes[0] / self.sizes[1];
        experiment.min(expected) >= MIN_SAMPLES_FOR_ABSENCE && baseline < NEW_SHARE * expected
    }

    fn counts(&self, amount: Amount) -> [f64; 2] {
        SIDES.map(|side| (amount.value[side] / self.ticks[side]).max(0.0))
    }

    /// The likelihood ratio of a table of two by two counts, less the price of fitting a factor.
    fn between(&self, part: [f64; 2], rest: [f64; 2]) -> (f64, bool) {
        let both = [part[0] + rest[0], part[1] + rest[1]];
        let likelihood_ratio = log_likelihood(part) + log_likelihood(rest) - log_likelihood(both);
        // One over the variance that the logarithm of the factor has if nothing changed.
        let [part_size, rest_size, size] = [part, rest, both].map(|counts| counts[0] + counts[1]);
        let precision = part_size * rest_size * both[0] * both[1] / size.powi(3).max(f64::MIN_POSITIVE);
        let beyond_run_noise = 1.0 / (1.0 + self.run_noise.powi(2) * precision);
        let evidence = beyond_run_noise * likelihood_ratio - (beyond_run_noise * precision).ln_1p() / 2.0;
        (evidence, part[1] * rest[0] > part[0] * rest[1])
    }
}

/// Of the side that each sample is on, at the shares that the counts themselves have.
fn log_likelihood(counts: [f64; 2]) -> f64 {
    let size = counts[0] + counts[1];
    counts.iter().filter(|count| **count > 0.0).map(|count| count * (count / size).ln()).sum()
}
