//! The bootstrap distribution of a ratio of medians, computed instead of sampled.
//!
//! The median of a resample is one order statistic, or the mean of two, with probabilities that
//! depend on n alone. Each side is thus a short sorted list of possible medians, their ratios form
//! a table whose rows are sorted, and a quantile is a weighted selection in that table.

use std::collections::HashMap;

use crate::distributions::{binomial_at_least, ln_choose};

/// Outcomes less likely than this are left out; at 100,000 samples they add up to under 1e-9.
const NEGLIGIBLE: f64 = 1e-15;
/// Rounding must not push a quantile past an outcome whose cumulative probability equals the level.
const LEVEL_SLACK: f64 = 1e-12;

/// The 2.5, 50 and 97.5% points of the ratio.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RatioInterval {
    pub low: f64,
    pub center: f64,
    pub high: f64,
}

/// Remembers the probabilities for each sample size; reuse one across comparisons.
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

#[derive(Clone, Copy)]
struct Outcome {
    median: f64,
    probability: f64,
}

impl Bootstrap {
    /// Where a resampled baseline is 0, the ratio is the experiment plus one (minus one if negative):
    /// Go's rule, which its dashboard expects.
    pub fn ratio_of_medians(&mut self, baseline: &[f64], experiment: &[f64]) -> RatioInterval {
        let table = RatioTable::new(self.outcomes(baseline), self.outcomes(experiment));
        RatioInterval { low: table.quantile(0.025), center: table.quantile(0.5), high: table.quantile(0.975) }
    }

    fn outcomes(&mut self, sorted: &[f64]) -> Vec<Outcome> {
        if sorted.first() == sorted.last() {
            return vec![Outcome { median: sorted[0], probability: 1.0 }];
        }
        let pairs = self.rank_pairs.entry(sorted.len()).or_insert_with(|| rank_pairs(sorted.len()));
        let mut outcomes: Vec<_> = pairs
            .iter()
            .map(|pair| Outcome {
                median: sorted[pair.lower].midpoint(sorted[pair.upper]),
                probability: pair.probability,
            })
            .collect();
        outcomes.sort_unstable_by(|a, b| a.median.total_cmp(&b.median));
        outcomes.dedup_by(|next, kept| {
            let same = next.median == kept.median;
            kept.probability += if same { next.probability } else { 0.0 };
            same
        });
        outcomes
    }
}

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

/// One row for each baseline outcome, one column for each experiment outcome.
struct RatioTable {
    baseline: Vec<Outcome>,
    experiment: Vec<Outcome>,
    /// The probability of the columns before each index.
    cumulative: Vec<f64>,
}

/// The columns of one row that may still hold the quantile.
struct Candidates {
    baseline: Outcome,
    start: usize,
    split: usize,
    end: usize,
}

impl RatioTable {
    fn new(baseline: Vec<Outcome>, experiment: Vec<Outcome>) -> Self {
        let mut cumulative = vec![0.0; experiment.len() + 1];
        for (index, outcome) in experiment.iter().enumerate() {
            cumulative[index + 1] = cumulative[index] + outcome.probability;
        }
        Self { baseline, experiment, cumulative }
    }

    /// Ratios ascend with `column`: rows of a negative baseline are read from the right.
    fn ratio(&self, baseline: f64, column: usize) -> f64 {
        if baseline > 0.0 {
            self.experiment[column].median / baseline
        } else if baseline < 0.0 {
            self.experiment[self.experiment.len() - 1 - column].median / baseline
        } else {
            let experiment = self.experiment[column].median;
            experiment + if experiment < 0.0 { -1.0 } else { 1.0 }
        }
    }

    fn probability(&self, baseline: Outcome, start: usize, end: usize) -> f64 {
        let columns = self.experiment.len();
        let (start, end) =
            if baseline.median < 0.0 { (columns - end, columns - start) } else { (start, end) };
        baseline.probability * (self.cumulative[end] - self.cumulative[start])
    }

    /// The smallest ratio whose cumulative probability reaches `level`.
    fn quantile(&self, level: f64) -> f64 {
        let whole_row = |&baseline| Candidates { baseline, start: 0, split: 0, end: self.experiment.len() };
        let mut rows: Vec<_> = self.baseline.iter().map(whole_row).collect();
        let (mut wanted, mut undecided) = (level - LEVEL_SLACK, 1.0);
        loop {
            let (least, most) = rows.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), row| {
                (
                    least.min(self.ratio(row.baseline.median, row.start)),
                    most.max(self.ratio(row.baseline.median, row.end - 1)),
                )
            });
            if least >= most {
                return least;
            }
            // Any pivot in `least..most` leaves candidates on both sides; interpolating saves passes.
            let share = (wanted / undecided).clamp(0.2, 0.8);
            let guess = least.max(f64::MIN) * (1.0 - share) + most.min(f64::MAX) * share;
            let below = self.split(&mut rows, if (least..most).contains(&guess) { guess } else { least });
            if below >= wanted {
                rows.iter_mut().for_each(|row| row.end = row.split);
                undecided = below;
            } else {
                rows.iter_mut().for_each(|row| row.start = row.split);
                (wanted, undecided) = (wanted - below, undecided - below);
            }
            rows.retain(|row| row.start < row.end);
        }
    }

    /// Splits each row after its last ratio up to `pivot`; returns the probability of the left parts.
    fn split(&self, rows: &mut [Candidates], pivot: f64) -> f64 {
        let (mut column, mut below) = (0_usize, 0.0);
        for row in rows {
            // Neighbouring rows split near each other, so the walk is linear in total.
            column = column.clamp(row.start, row.end);
            while column < row.end && self.ratio(row.baseline.median, column) <= pivot {
                column += 1;
            }
            while column > row.start && self.ratio(row.baseline.median, column - 1) > pivot {
                column -= 1;
            }
            row.split = column;
            below += self.probability(row.baseline, row.start, column);
        }
        below
    }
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
