//! The spread of unsorted values, in linear time.

use super::tuning::SPREAD_PER_MEDIAN_DEVIATION;
use crate::summary::unsorted_median;

/// The spread is the median absolute deviation, scaled to be the standard deviation of normal noise.
pub fn median_and_spread(values: &[f64]) -> (f64, f64) {
    let mut scratch = values.to_vec();
    let median = unsorted_median(&mut scratch);
    for value in &mut scratch {
        *value = (*value - median).abs();
    }
    (median, SPREAD_PER_MEDIAN_DEVIATION * unsorted_median(&mut scratch))
}
