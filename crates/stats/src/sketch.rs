//! A mergeable summary of whole numbers, whose quantiles are within 0.8% of the true ones.
//!
//! Each doubling has 64 equal buckets, and numbers below 128 have one each. Bucket numbers are
//! stored, so this layout must stay.

const PRECISION_BITS: u32 = 6;

#[derive(Debug, Clone, Default)]
pub struct Sketch {
    /// Zero is common and far from the other values, so it stays out of `counts`.
    zeros: u64,
    first: i32,
    counts: Vec<u32>,
}

impl Sketch {
    pub fn add(&mut self, value: i64) {
        let size = value.unsigned_abs();
        let shift = (size >> PRECISION_BITS).checked_ilog2().unwrap_or(0);
        let bucket = ((shift << PRECISION_BITS) + (size >> shift) as u32) as i32;
        self.add_bucket(if value < 0 { -bucket } else { bucket }, 1);
    }

    /// With [`Self::buckets`], merges one sketch into another.
    pub fn add_bucket(&mut self, bucket: i32, count: u64) {
        const SPARE: i32 = 16;
        if bucket == 0 {
            self.zeros += count;
            return;
        }
        if self.counts.is_empty() {
            self.first = bucket;
        } else if bucket < self.first {
            self.counts.splice(..0, std::iter::repeat_n(0, (self.first - bucket + SPARE) as usize));
            self.first = bucket - SPARE;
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
        let (negative, positive) =
            (all().take_while(|(bucket, _)| *bucket < 0), all().filter(|(bucket, _)| *bucket > 0));
        negative.chain([(0, self.zeros)]).chain(positive).filter(|(_, count)| *count > 0)
    }

    pub fn count(&self) -> u64 {
        self.zeros + self.counts.iter().map(|&count| u64::from(count)).sum::<u64>()
    }

    /// By nearest rank, for ascending percentages; 0 when empty.
    pub fn percentiles<const N: usize>(&self, percents: [u64; N]) -> [i64; N] {
        let (count, mut buckets) = (self.count(), self.buckets());
        let (mut bucket, mut seen) = (0, 0);
        percents.map(|percent| {
            while seen * 100 < percent * count
                && let Some((next, more)) = buckets.next()
            {
                (bucket, seen) = (next, seen + more);
            }
            middle_of(bucket)
        })
    }
}

fn middle_of(bucket: i32) -> i64 {
    let shift = (bucket.unsigned_abs() >> PRECISION_BITS).saturating_sub(1).min(57);
    let least = u64::from(bucket.unsigned_abs() - (shift << PRECISION_BITS)) << shift;
    i64::try_from(least + (1 << shift) / 2).unwrap_or(i64::MAX) * i64::from(bucket.signum())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn merged_percentiles_are_within_one_percent(mut values in prop::collection::vec((any::<i64>(), 0..64).prop_map(|(value, shift)| value >> shift), 1..80)) {
            let (mut merged, mut other) = (Sketch::default(), Sketch::default());
            values.iter().enumerate().for_each(|(index, &value)| if index % 2 == 0 { merged.add(value) } else { other.add(value) });
            other.buckets().for_each(|(bucket, count)| merged.add_bucket(bucket, count));

            values.sort_unstable();
            let percents = [1, 50, 75, 99, 100];
            for (percent, found) in percents.into_iter().zip(merged.percentiles(percents)) {
                let exact = values[(values.len() * percent as usize).div_ceil(100) - 1] as f64;
                prop_assert!((found as f64 - exact).abs() <= 0.008 * exact.abs(), "{found} for {exact}");
            }
        }
    }
}
