//! Summaries of one sample.

use std::sync::OnceLock;

use crate::distributions::binomial_at_least;

/// Below this, even the whole range covers the median with less than 95% confidence.
pub const MIN_SAMPLES_FOR_INTERVAL: usize = 6;
const CONFIDENCE: f64 = 0.95;
/// The normal quantile for [`CONFIDENCE`], rounded down so that the search starts narrow enough.
const NORMAL_QUANTILE: f64 = 1.959;
/// The interval's ranks are remembered for samples smaller than this, which nearly all are.
const CACHED_SIZES: usize = 128;

/// The ranks of an interval's ends, counted from 1.
#[derive(Clone, Copy)]
struct Ranks {
    low: usize,
    high: usize,
}

pub fn median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The median of values in any order, or 0 if there are none.
pub fn median_of(values: &[f64]) -> f64 {
    if values.is_empty() { 0.0 } else { unsorted_median(&mut values.to_vec()) }
}

/// In linear time. It reorders `values`, which must not be empty.
pub(crate) fn unsorted_median(values: &mut [f64]) -> f64 {
    let is_even = values.len().is_multiple_of(2);
    let (lower, &mut upper, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    if is_even { upper.midpoint(lower.iter().copied().fold(f64::MIN, f64::max)) } else { upper }
}

/// The commonest value, or the smallest of several that are equally common.
pub fn mode(sorted: &[f64]) -> f64 {
    // `max_by_key` returns the last of equal maxima, so the runs are walked backwards.
    let longest_run = sorted.chunk_by(|a, b| a == b).rev().max_by_key(|run| run.len());
    longest_run.map_or(f64::NAN, |run| run[0])
}

/// The narrowest central pair of order statistics that covers the median with 95% confidence.
pub fn median_interval(sorted: &[f64]) -> Option<(f64, f64)> {
    static CACHE: [OnceLock<Option<Ranks>>; CACHED_SIZES] = [const { OnceLock::new() }; CACHED_SIZES];
    let n = sorted.len();
    let ranks = match CACHE.get(n) {
        Some(cached) => (*cached.get_or_init(|| interval_ranks(n)))?,
        None => interval_ranks(n)?,
    };
    Some((sorted[ranks.low - 1], sorted[ranks.high - 1]))
}

fn interval_ranks(n: usize) -> Option<Ranks> {
    if n < MIN_SAMPLES_FOR_INTERVAL {
        return None;
    }
    // The normal approximation is never more than one rank too wide.
    let narrowest = (NORMAL_QUANTILE * (n as f64).sqrt()) as usize;
    for width in narrowest..n {
        let low = (n + 1 - width) / 2;
        let high = low + width;
        // The interval holds the median when `low..high` samples lie below it.
        let coverage = binomial_at_least(low, n, 0.5) - binomial_at_least(high, n, 0.5);
        if coverage >= CONFIDENCE {
            return Some(Ranks { low, high });
        }
    }
    None
}

/// The geometric mean, unless there are no values or one is not positive.
pub fn geomean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut count = 0.0;
    let mut log_sum = 0.0;
    for value in values {
        count += 1.0;
        log_sum += value.ln();
    }
    let mean = (log_sum / count).exp();
    if log_sum.is_finite() && mean.is_finite() { Some(mean) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interval_ranks(n: u32) -> Option<(f64, f64)> {
        median_interval(&(1..=n).map(f64::from).collect::<Vec<_>>())
    }

    #[test]
    fn interval_ranks_are_benchstats() {
        assert_eq!(interval_ranks(5), None);
        assert_eq!(interval_ranks(6), Some((1.0, 6.0)));
        assert_eq!(interval_ranks(8), Some((1.0, 7.0)));
        assert_eq!(interval_ranks(10), Some((2.0, 9.0)));
        assert_eq!(interval_ranks(20), Some((6.0, 15.0)));
        assert_eq!(interval_ranks(100_000), Some((49_690.0, 50_310.0)));
    }

    #[test]
    fn no_narrower_interval_would_cover() {
        let mut pascal = vec![1.0];
        for n in 1..300 {
            pascal = (0..=n)
                .map(|k| {
                    (pascal.get(k).unwrap_or(&0.0) + pascal.get(k.wrapping_sub(1)).unwrap_or(&0.0)) / 2.0
                })
                .collect();
            let Some((low, high)) = interval_ranks(n as u32) else { continue };
            let low = low as usize;
            let high = high as usize;
            assert!(pascal[low..high].iter().sum::<f64>() >= 0.95, "n = {n}");
            assert!(
                pascal.windows(high - low - 1).all(|window| window.iter().sum::<f64>() < 0.95),
                "n = {n}"
            );
        }
    }

    #[test]
    fn central_values() {
        assert_eq!(median(&[1.0, 2.0, 4.0, 9.0]), 3.0);
        assert_eq!(median(&[f64::MAX, f64::MAX]), f64::MAX);
        assert_eq!(mode(&[1.0, 2.0, 2.0, 3.0, 3.0]), 2.0);
    }

    #[test]
    fn geomean_needs_positive_values() {
        assert!((geomean([2.0, 8.0]).unwrap() - 4.0).abs() < 1e-12);
        assert_eq!(geomean([2.0, 0.0]), None);
        assert_eq!(geomean([2.0, -1.0]), None);
        assert_eq!(geomean([]), None);
    }
}
