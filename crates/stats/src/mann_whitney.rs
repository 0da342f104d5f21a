//! The two-sided Mann-Whitney U test, with average ranks for ties.
//!
//! U counts the pairs in which the baseline's value is the larger, a tie counting half. The code
//! works with 2U, which is whole. A *split* is one way to deal all values to two samples of the given
//! sizes; the exact test counts the splits whose U is at least as extreme as the one observed.

use std::cell::RefCell;

use crate::distributions::{ln_choose, normal_two_sided};

// benchstat's limits for the exact test, kept so that both tools print the same p.
const MAX_EXACT: usize = 50;
const MAX_EXACT_WITH_TIES: usize = 25;

/// The p of the test: twice the smaller tail, capped at 1.
pub fn mann_whitney_p(baseline: &[f64], experiment: &[f64]) -> f64 {
    if baseline == experiment {
        return 1.0;
    }
    let mut n1 = baseline.len();
    let mut n2 = experiment.len();
    let (ties, mut twice_u) = tie_sizes_and_twice_u(baseline, experiment);
    if twice_u == n1 * n2 {
        return 1.0;
    }
    // Counting takes longer the larger U is, so the samples swap roles if that makes it smaller.
    if twice_u > n1 * n2 {
        twice_u = 2 * n1 * n2 - twice_u;
        std::mem::swap(&mut n1, &mut n2);
    }
    let has_ties = ties.len() < n1 + n2;
    let max_exact = if has_ties { MAX_EXACT_WITH_TIES } else { MAX_EXACT };
    if n1.max(n2) > max_exact {
        return approximate_p(n1, n2, &ties, twice_u);
    }
    let ways = if has_ties {
        ways_with_ties(n1, n2, &ties, twice_u)
    } else {
        ways_without_ties(n1, n2, twice_u / 2)
    };
    let splits = choose(n1 + n2, n1);
    let at_most: f64 = ways.iter().sum();
    let at_least = splits - at_most + ways[ways.len() - 1];
    (2.0 * at_most.min(at_least) / splits).min(1.0)
}

/// The p of two samples of these sizes that do not overlap at all.
pub fn smallest_p(n1: usize, n2: usize) -> f64 {
    (2.0 * (-ln_choose(n1 + n2, n1)).exp()).min(1.0)
}

/// Walks both samples in order, and returns the size of each group of equal values, and 2U.
fn tie_sizes_and_twice_u(baseline: &[f64], experiment: &[f64]) -> (Vec<usize>, usize) {
    let mut ties = Vec::with_capacity(baseline.len() + experiment.len());
    let mut twice_u = 0;
    // How many values of the baseline, and of the experiment, lie below the current one.
    let mut i = 0;
    let mut j = 0;
    while let Some(value) = baseline.get(i).into_iter().chain(experiment.get(j)).copied().reduce(f64::min) {
        let count_equal = |rest: &[f64]| rest.iter().take_while(|&&other| other == value).count();
        let from_baseline = count_equal(&baseline[i..]);
        let from_experiment = count_equal(&experiment[j..]);
        twice_u += from_baseline * (2 * j + from_experiment);
        ties.push(from_baseline + from_experiment);
        i += from_baseline;
        j += from_experiment;
    }
    (ties, twice_u)
}

fn choose(n: usize, k: usize) -> f64 {
    (1..=k).fold(1.0, |product, i| product * (n - k + i) as f64 / i as f64)
}

/// How many splits give each U up to `u`.
fn ways_without_ties(n1: usize, n2: usize, u: usize) -> Vec<f64> {
    thread_local! {
        /// The last sizes and their counts, since a suite's results mostly have the same sizes.
        static LAST: RefCell<([usize; 2], Vec<f64>)> = RefCell::default();
    }
    let sizes = [n1.min(n2), n1.max(n2)];
    LAST.with_borrow_mut(|(last_sizes, ways)| {
        if *last_sizes != sizes || ways.len() <= u {
            *last_sizes = sizes;
            *ways = gaussian_binomial(n1, n2, u);
        }
        ways[..=u].to_vec()
    })
}

/// The coefficients up to the power `u` of ∏ (1 − q^(n2 + i))/(1 − q^i) for i in `1..=n1`.
///
/// The coefficient of q^U is the number of splits that give U.
fn gaussian_binomial(n1: usize, n2: usize, u: usize) -> Vec<f64> {
    let mut ways = vec![0_i128; u + 1];
    ways[0] = 1;
    for i in 1..=n1 {
        for power in (n2 + i..=u).rev() {
            ways[power] -= ways[power - n2 - i];
        }
        for power in i..=u {
            ways[power] += ways[power - i];
        }
    }
    ways.into_iter().map(|count| count as f64).collect()
}

/// How many splits give each 2U up to `twice_u`, dealing out one group of equal values at a time.
fn ways_with_ties(n1: usize, n2: usize, ties: &[usize], twice_u: usize) -> Vec<f64> {
    // Row k holds the splits that have given k values to the first sample.
    let width = twice_u + 1;
    let mut table = vec![0.0; (n1 + 1) * width];
    table[0] = 1.0;
    let mut dealt = 0_usize;
    for &size in ties {
        for first in (dealt.saturating_sub(n2)..=dealt.min(n1)).rev() {
            let second = dealt - first;
            let (done, later) = table.split_at_mut((first + 1) * width);
            // Each value still to be dealt to the first sample will beat all that the second has now.
            let reachable = width.saturating_sub(2 * second * (n1 - first));
            let source = &done[first * width..][..reachable.min(2 * first * second + 1)];
            for taken in (second + size).saturating_sub(n2).max(1)..=size.min(n1 - first) {
                let added = taken * (2 * second + size - taken);
                let choices = if taken == size { 1.0 } else { choose(size, taken) };
                let target = &mut later[(taken - 1) * width..][added.min(width)..width];
                for (ways, earlier) in target.iter_mut().zip(source) {
                    *ways += choices * earlier;
                }
            }
        }
        dealt += size;
    }
    table.split_off(n1 * width)
}

/// The normal approximation, with corrections for ties and for continuity.
fn approximate_p(n1: usize, n2: usize, ties: &[usize], twice_u: usize) -> f64 {
    let pairs = (n1 * n2) as f64;
    let pooled = (n1 + n2) as f64;
    let tie_term: f64 = ties.iter().map(|&size| (size as f64).powi(3) - size as f64).sum();
    let variance = pairs / 12.0 * (pooled + 1.0 - tie_term / (pooled * (pooled - 1.0)));
    normal_two_sided(((pairs - twice_u as f64) / 2.0 - 0.5) / variance.sqrt())
}
