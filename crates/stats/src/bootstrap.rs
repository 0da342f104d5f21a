//! The bootstrap distribution of a ratio of medians, computed instead of sampled.
//!
//! The median of a resample is one order statistic, or the mean of two, with probabilities that
//! depend on n alone. Each side is thus a short list of possible medians.

use std::collections::HashMap;

use crate::distributions::{binomial_at_least, ln_choose};
use crate::ratio_quantiles::{Outcome, ratio_quantiles};

/// Outcomes less likely than this are left out; at 100,000 samples they add up to under 1e-9.
const NEGLIGIBLE: f64 = 1e-15;
/// The cumulative probabilities of a [`RatioInterval`]'s three points.
const LEVELS: [f64; 3] = [0.025, 0.5, 0.975];

/// A 95% confidence interval of a ratio: the 2.5, 50 and 97.5% points of its bootstrap distribution.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RatioInterval {
    pub low: f64,
    pub center: f64,
    pub high: f64,
}

/// A calculator of bootstrap intervals. It caches the probabilities for each sample size, so reuse one.
#[derive(Default)]
pub struct Bootstrap {
    rank_pairs: HashMap<usize, Vec<RankPair>>,
}

/// The two middle ranks of a resample, counted from 0 in the original sample.
struct RankPair {
    lower: usize,
    upper: usize,
    probability: f64,
}

impl Bootstrap {
    /// The interval of the experiment's median over the baseline's.
    ///
    /// Where a resampled baseline is 0, the ratio is the experiment plus one (minus one if negative):
    /// Go's rule, which its dashboard expects.
    pub fn ratio_of_medians(&mut self, baseline: &[f64], experiment: &[f64]) -> RatioInterval {
        let baseline = self.resampled_medians(baseline);
        let experiment = self.resampled_medians(experiment);
        let [low, center, high] = ratio_quantiles(baseline, experiment, LEVELS);
        RatioInterval { low, center, high }
    }

    /// The medians that a resample can have, with their probabilities.
    fn resampled_medians(&mut self, sorted: &[f64]) -> Vec<Outcome> {
        if sorted.first() == sorted.last() {
            return vec![Outcome { value: sorted[0], probability: 1.0 }];
        }
        let pairs = self.rank_pairs.entry(sorted.len()).or_insert_with(|| rank_pairs(sorted.len()));
        let mut outcomes: Vec<_> = pairs
            .iter()
            .map(|pair| Outcome {
                value: sorted[pair.lower].midpoint(sorted[pair.upper]),
                probability: pair.probability,
            })
            .collect();
        // Only equal samples make many outcomes equal, so only then is it worth sorting to merge them.
        if sorted.array_windows().any(|[a, b]| a == b) {
            outcomes.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
        }
        outcomes.dedup_by(|next, kept| {
            let is_same = next.value == kept.value;
            if is_same {
                kept.probability += next.probability;
            }
            is_same
        });
        outcomes
    }
}

/// The middle ranks that a resample of `n` values can have, without the negligible ones.
fn rank_pairs(n: usize) -> Vec<RankPair> {
    let half = n.div_ceil(2);
    let share = |count: usize| count as f64 / n as f64;
    // ln P(`half` draws all fall among `count` values), and the same with the outermost of them drawn.
    let ln_within = |count: usize| half as f64 * share(count).ln();
    let ln_touching =
        |count: usize| ln_within(count) + (-(ln_within(count - 1) - ln_within(count)).exp_m1()).ln();
    // Further than 5·√n ranks from the middle is ten standard deviations away.
    let reach = 5 * (n.isqrt() + 1);

    let mut pairs = Vec::new();
    for lower in half.saturating_sub(reach)..n.min(half + reach) {
        // The probability that both middle ranks are `lower`.
        let mut alone =
            binomial_at_least(half, n, share(lower + 1)) - binomial_at_least(half, n, share(lower));
        if n.is_multiple_of(2) {
            // The middle ranks differ when exactly half of the draws lie at or below `lower`.
            let ln_lower_half = ln_choose(n, half) + ln_touching(lower + 1);
            alone -= (ln_lower_half + ln_within(n - lower - 1)).exp();
            let apart = (lower + 1..n).map(|upper| RankPair {
                lower,
                upper,
                probability: (ln_lower_half + ln_touching(n - upper)).exp(),
            });
            pairs.extend(apart.take_while(|pair| pair.probability >= NEGLIGIBLE));
        }
        if alone >= NEGLIGIBLE {
            pairs.push(RankPair { lower, upper: lower, probability: alone });
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_add_up_to_one_at_every_size() {
        for n in (2..70).chain([999, 1000, 99_999, 100_000]) {
            let total: f64 = rank_pairs(n).iter().map(|pair| pair.probability).sum();
            assert!((total - 1.0).abs() < 1e-8, "n = {n}: {total}");
        }
    }
}
