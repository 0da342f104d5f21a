//! The median and spread of unsorted values, in linear time.

use super::tuning::SPREAD_PER_MEDIAN_DEVIATION;

/// Reorders `values`, which must not be empty.
pub fn unsorted_median(values: &mut [f64]) -> f64 {
    let is_even = values.len().is_multiple_of(2);
    let (lower, &mut upper, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    if is_even { upper.midpoint(lower.iter().copied().fold(f64::MIN, f64::max)) } else { upper }
}

pub fn median_of(values: &[f64]) -> f64 {
    unsorted_median(&mut values.to_vec())
}

/// The spread is the median absolute deviation, scaled to be the standard deviation of normal noise.
pub fn median_and_spread(values: &[f64]) -> (f64, f64) {
    let mut scratch = values.to_vec();
    let median = unsorted_median(&mut scratch);
    for value in &mut scratch {
        *value = (*value - median).abs();
    }
    (median, SPREAD_PER_MEDIAN_DEVIATION * unsorted_median(&mut scratch))
}
