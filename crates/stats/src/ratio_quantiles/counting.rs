//! Quantiles of a small table: all ratios are counted into buckets, and only a quantile's bucket is sorted.

use super::table::{Guide, LEVEL_SLACK, Outcome, first_to_reach};

/// A bucket's number fits in a byte, so that `memchr` can find its cells.
const BUCKETS: usize = 256;
/// At this width the buckets reach five of the guide's scales each way. The outermost take all the rest.
const BUCKETS_PER_SCALE: f64 = 24.0;
/// Neighbours often share a bucket, and with one tally each addition would wait for the one before.
const TALLIES_PER_BUCKET: usize = 4;
/// Adding 2^52 rounds a number into its lowest bits. Unlike a cast, that compiles to vector instructions.
const ROUND_INTO_LOW_BITS: f64 = (1_u64 << 52) as f64;

/// All values must be positive. The lists can be in any order.
pub fn by_counting(
    denominators: &[Outcome],
    numerators: &[Outcome],
    levels: [f64; 3],
    guide: &Guide,
) -> [f64; 3] {
    let (buckets, probabilities) = fill_buckets(denominators, numerators, guide);
    let ratio_at = |cell: usize| {
        let denominator = denominators[cell / numerators.len()];
        let numerator = numerators[cell % numerators.len()];
        Outcome {
            value: numerator.value / denominator.value,
            probability: denominator.probability * numerator.probability,
        }
    };
    let mut bucket = 0;
    let mut below = 0.0;
    levels.map(|level| {
        while bucket < u8::MAX && below + probabilities[usize::from(bucket)] < level - LEVEL_SLACK {
            below += probabilities[usize::from(bucket)];
            bucket += 1;
        }
        let ratios = memchr::memchr_iter(bucket, &buckets).map(ratio_at).collect();
        first_to_reach(level, below, ratios).unwrap_or(guide.center)
    })
}

/// Returns the bucket of each cell, row by row, and the probability in each bucket.
fn fill_buckets(
    denominators: &[Outcome],
    numerators: &[Outcome],
    guide: &Guide,
) -> (Vec<u8>, [f64; BUCKETS]) {
    let width = guide.scale / BUCKETS_PER_SCALE;
    let offset = guide.center / width - (BUCKETS / 2) as f64;
    let values: Vec<_> = numerators.iter().map(|numerator| numerator.value).collect();
    let mut buckets = vec![0_u8; denominators.len() * numerators.len()];
    let mut tallies = [[0.0; TALLIES_PER_BUCKET]; BUCKETS];
    for (denominator, row) in denominators.iter().zip(buckets.chunks_mut(numerators.len())) {
        let factor = (denominator.value * width).recip();
        for (bucket, value) in row.iter_mut().zip(&values) {
            let position = (value * factor - offset).clamp(0.0, (BUCKETS - 1) as f64);
            *bucket = (position + ROUND_INTO_LOW_BITS).to_bits() as u8;
        }
        for (column, (bucket, numerator)) in row.iter().zip(numerators).enumerate() {
            tallies[usize::from(*bucket)][column % TALLIES_PER_BUCKET] +=
                denominator.probability * numerator.probability;
        }
    }
    (buckets, tallies.map(|[a, b, c, d]| (a + b) + (c + d)))
}
