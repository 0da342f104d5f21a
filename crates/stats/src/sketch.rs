//! A mergeable summary of whole numbers, whose quantiles are within 0.8% of the true ones.
//!
//! Each doubling has 64 equal buckets, and numbers below 128 have one each. Bucket numbers are
//! stored, so this layout must stay.

use std::ops::RangeInclusive;

/// A bucket keeps this many bits of a value after its leading one.
const PRECISION_BITS: u32 = 6;
/// The most low bits that a bucket can drop from a value of 64 bits.
const MAX_SHIFT: u32 = u64::BITS - 1 - PRECISION_BITS;
/// Growing downwards moves all counts, so this many buckets more are added each time.
const SPARE_BUCKETS: i32 = 16;

/// A histogram with logarithmic buckets. A negative value's bucket is that of its size, negated.
#[derive(Debug, Clone, Default)]
pub struct Sketch {
    /// Zero is common and far from the other values, so it stays out of `counts`.
    zeros: u64,
    /// The bucket that `counts` starts with.
    first: i32,
    counts: Vec<u32>,
}

impl Sketch {
    pub fn add(&mut self, value: i64) {
        self.add_bucket(Self::bucket_of(value), 1);
    }

    /// The value that stands for a bucket, which is its middle.
    pub fn value_of(bucket: i32) -> i64 {
        let (least, width) = extent_of(bucket);
        i64::try_from(least + width / 2).unwrap_or(i64::MAX) * i64::from(bucket.signum())
    }

    /// The bucket that holds a value. Buckets are in the same order as their values.
    pub fn bucket_of(value: i64) -> i32 {
        let size = value.unsigned_abs();
        let shift = (size >> PRECISION_BITS).checked_ilog2().unwrap_or(0);
        let bucket = ((shift << PRECISION_BITS) + (size >> shift) as u32) as i32;
        if value < 0 { -bucket } else { bucket }
    }

    /// With [`Self::buckets`], merges one sketch into another.
    pub fn add_bucket(&mut self, bucket: i32, count: u64) {
        if bucket == 0 {
            self.zeros += count;
            return;
        }
        if self.counts.is_empty() {
            self.first = bucket;
        } else if bucket < self.first {
            let first = bucket - SPARE_BUCKETS;
            self.counts.splice(..0, std::iter::repeat_n(0, (self.first - first) as usize));
            self.first = first;
        }
        let index = (bucket - self.first) as usize;
        if index >= self.counts.len() {
            self.counts.resize(index + 1, 0);
        }
        self.counts[index] = self.counts[index].saturating_add(count as u32);
    }

    /// The buckets that are in use, ascending, with their counts.
    pub fn buckets(&self) -> impl Iterator<Item = (i32, u64)> {
        let all = || (self.first..).zip(self.counts.iter().map(|&count| u64::from(count)));
        let negative = all().take_while(|(bucket, _)| *bucket < 0);
        let positive = all().filter(|(bucket, _)| *bucket > 0);
        negative.chain([(0, self.zeros)]).chain(positive).filter(|(_, count)| *count > 0)
    }

    pub fn count(&self) -> u64 {
        self.zeros + self.counts.iter().map(|&count| u64::from(count)).sum::<u64>()
    }

    /// Up to `most` neighbouring bars of about equal ratio, and one for zero and below if there are
    /// such values. Each bar's count is exactly that of the values within its range.
    pub fn histogram(&self, most: usize) -> Vec<(RangeInclusive<i64>, u64)> {
        let (others, positive): (Vec<_>, Vec<_>) = self.buckets().partition(|(bucket, _)| *bucket <= 0);
        let bar = |first: i32, last: i32, among: &[(i32, u64)]| {
            let within = among.iter().filter(|(bucket, _)| (first..=last).contains(bucket));
            (ends_of(first)[0]..=ends_of(last)[1], within.map(|(_, count)| count).sum())
        };
        let mut bars = Vec::new();
        if let Some(&(first, _)) = others.first() {
            bars.push(bar(first, 0, &others));
        }
        if let Some((&(first, _), &(last, _))) = positive.first().zip(positive.last()) {
            let width = ((last - first + 1) as usize).div_ceil(most);
            for start in (first..=last).step_by(width) {
                bars.push(bar(start, last.min(start + width as i32 - 1), &positive));
            }
        }
        bars
    }

    /// The percentiles by nearest rank, all 0 for an empty sketch. `percents` must ascend.
    pub fn percentiles<const N: usize>(&self, percents: [u64; N]) -> [i64; N] {
        let count = self.count();
        let mut buckets = self.buckets();
        let mut bucket = 0;
        let mut seen = 0;
        percents.map(|percent| {
            while seen * 100 < percent * count
                && let Some((next, more)) = buckets.next()
            {
                bucket = next;
                seen += more;
            }
            Self::value_of(bucket)
        })
    }
}

/// The least and the greatest value of a bucket.
fn ends_of(bucket: i32) -> [i64; 2] {
    let (least, width) = extent_of(bucket);
    let [near, far] = [least, least + (width - 1)].map(|size| i64::try_from(size).unwrap_or(i64::MAX));
    if bucket < 0 { [-far, -near] } else { [near, far] }
}

/// The least absolute value in a bucket, and how many values the bucket spans.
fn extent_of(bucket: i32) -> (u64, u64) {
    let shift = (bucket.unsigned_abs() >> PRECISION_BITS).saturating_sub(1).min(MAX_SHIFT);
    (u64::from(bucket.unsigned_abs() - (shift << PRECISION_BITS)) << shift, 1 << shift)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Values in which every order of magnitude is equally likely.
    fn any_size() -> impl Strategy<Value = i64> {
        (any::<i64>(), 0..64).prop_map(|(value, shift)| value >> shift)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn merged_percentiles_are_within_one_percent(mut values in prop::collection::vec(any_size(), 1..80)) {
            let mut merged = Sketch::default();
            let mut other = Sketch::default();
            for (index, &value) in values.iter().enumerate() {
                if index % 2 == 0 { merged.add(value) } else { other.add(value) }
            }
            for (bucket, count) in other.buckets() {
                merged.add_bucket(bucket, count);
            }

            values.sort_unstable();
            let percents = [1, 50, 75, 99, 100];
            for (percent, found) in percents.into_iter().zip(merged.percentiles(percents)) {
                let exact = values[(values.len() * percent as usize).div_ceil(100) - 1] as f64;
                prop_assert!((found as f64 - exact).abs() <= 0.008 * exact.abs(), "{found} for {exact}");
            }
        }
    }

    #[test]
    fn a_bar_counts_exactly_the_values_in_its_range() {
        let values: Vec<i64> = (0..500).map(|n| n * n * n % 90_001 * 37 - 400).chain([0, -9000]).collect();
        let mut sketch = Sketch::default();
        values.iter().for_each(|value| sketch.add(*value));
        let bars = sketch.histogram(24);
        assert!((20..=25).contains(&bars.len()));
        assert_eq!(bars.iter().map(|(_, count)| count).sum::<u64>(), 502);
        for (range, count) in bars {
            assert_eq!(values.iter().filter(|value| range.contains(value)).count() as u64, count);
        }
    }
}
