//! Exact quantiles of the ratio of two independent, discrete quantities.
//!
//! All ratios form a table, with a row for each denominator and a column for each numerator. A small
//! table is handled by `counting`, and any other by `narrowing`. Both give the same answer.

mod counting;
mod narrowing;
mod table;

use std::ops::Range;

use self::counting::by_counting;
use self::narrowing::by_narrowing;
use self::table::Guide;
pub use self::table::Outcome;

/// Counting visits every cell, so larger tables are narrowed.
const MAX_COUNTED_CELLS: usize = 10_000;
/// Counting needs positive values whose products and quotients cannot overflow.
const COUNTABLE_VALUES: Range<f64> = 1e-100..1e100;
/// With less spread than this share of the ratio, buckets would be so narrow that rounding mixes them up.
const MIN_COUNTED_SPREAD: f64 = 1e-9;

/// For each of the ascending `levels`, the smallest ratio whose cumulative probability reaches it.
///
/// Over zero, the ratio is the numerator plus one, or minus one if it is negative.
pub fn ratio_quantiles(
    mut denominators: Vec<Outcome>,
    mut numerators: Vec<Outcome>,
    levels: [f64; 3],
) -> [f64; 3] {
    if let [denominator] = denominators[..]
        && let [numerator] = numerators[..]
        && denominator.value != 0.0
    {
        return [numerator.value / denominator.value; 3];
    }
    let guide = Guide::new(&denominators, &numerators);
    if denominators.len() * numerators.len() <= MAX_COUNTED_CELLS
        && guide.scale > MIN_COUNTED_SPREAD * guide.center
        && denominators.iter().chain(&numerators).all(|outcome| COUNTABLE_VALUES.contains(&outcome.value))
    {
        return by_counting(&denominators, &numerators, levels, &guide);
    }
    for outcomes in [&mut denominators, &mut numerators] {
        outcomes.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    }
    by_narrowing(&denominators, &numerators, levels, &guide)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_and_narrowing_agree() {
        for (size, spread) in [(3, 0.5), (20, 1e-6), (55, 0.01), (90, 30.0)] {
            let side = |level: f64, power: f64| {
                Vec::from_iter((0..size).map(|step| Outcome {
                    value: level * (1.0 + spread * f64::from(step).powf(power)),
                    probability: f64::from(2 * step + 1) / f64::from(size * size),
                }))
            };
            let below = side(7.0, 1.0);
            let above = side(9.0, 1.3);
            let levels = [0.025, 0.5, 0.975];
            let guide = Guide::new(&below, &above);
            assert_eq!(
                by_counting(&below, &above, levels, &guide),
                by_narrowing(&below, &above, levels, &guide)
            );
        }
    }
}
