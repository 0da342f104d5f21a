//! Summaries of one sample.

use std::sync::OnceLock;

use crate::distributions::binomial_at_least;

/// Below this, even the whole range covers the median with less than 95% confidence.
pub const MIN_SAMPLES_FOR_INTERVAL: usize = 6;

pub fn median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// Of values in any order; 0 for none.
pub fn median_of(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    if sorted.is_empty() { 0.0 } else { median(&sorted) }
}

/// The commonest value; the smallest of several.
pub fn mode(sorted: &[f64]) -> f64 {
    sorted.chunk_by(|a, b| a == b).rev().max_by_key(|equal| equal.len()).map_or(f64::NAN, |equal| equal[0])
}

/// The narrowest central pair of order statistics that covers the median with 95% confidence.
pub fn median_interval(sorted: &[f64]) -> Option<(f64, f64)> {
    static KNOWN: [OnceLock<Option<(usize, usize)>>; 128] = [const { OnceLock::new() }; 128];
    let n = sorted.len();
    let (low, high) =
        KNOWN.get(n).map_or_else(|| interval_ranks(n), |known| *known.get_or_init(|| interval_ranks(n)))?;
    Some((sorted[low - 1], sorted[high - 1]))
}

fn interval_ranks(n: usize) -> Option<(usize, usize)> {
    if n < MIN_SAMPLES_FOR_INTERVAL {
        return None;
    }
    // Ranks count from 1. The interval holds the median when `low..high` samples lie below it.
    let ranks = |width: usize| {
        let low = (n + 1 - width) / 2;
        (low, low + width)
    };
    let coverage = |width| {
        let (low, high) = ranks(width);
        binomial_at_least(low, n, 0.5) - binomial_at_least(high, n, 0.5)
    };
    // The normal approximation is never more than one rank too wide.
    let narrowest = (1.959 * (n as f64).sqrt()) as usize;
    (narrowest..n).find(|&width| coverage(width) >= 0.95).map(ranks)
}

/// The geometric mean, unless there are no values or one is not positive.
pub fn geomean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (count, log_sum) =
        values.into_iter().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value.ln()));
    log_sum.is_finite().then(|| (log_sum / count).exp()).filter(|mean| mean.is_finite())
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
            let (low, high) = (low as usize, high as usize);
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
