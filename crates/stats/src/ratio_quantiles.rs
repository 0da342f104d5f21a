//! Exact quantiles of the ratio of two independent, discrete quantities.
//!
//! All ratios form a table. A small one is counted into buckets, of which only those with a quantile
//! are sorted. In a large one the rows are sorted: one two-pointer pass tells how much probability
//! lies below a pivot, and each pass drops the ratios on the wrong side of it, so the table is
//! never built.

use std::ops::Range;

/// Rounding must not push a quantile past a ratio whose cumulative probability equals the level.
const LEVEL_SLACK: f64 = 1e-12;
/// Sorting this many ratios is cheaper than further passes.
const FEW: usize = 12;

const MAX_COUNTED_CELLS: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Outcome {
    pub value: f64,
    pub probability: f64,
}

/// For each level, the smallest ratio whose cumulative probability reaches it.
///
/// Over zero, the ratio is the numerator plus one, or minus one if it is negative.
pub fn ratio_quantiles(
    mut denominators: Vec<Outcome>,
    mut numerators: Vec<Outcome>,
    levels: [f64; 3],
) -> [f64; 3] {
    if let ([below], [above]) = (&denominators[..], &numerators[..])
        && below.value != 0.0
    {
        return [above.value / below.value; 3];
    }
    let guide = Guide::new(&denominators, &numerators);
    let is_ordinary = |outcome: &Outcome| (1e-100..1e100).contains(&outcome.value);
    if denominators.len() * numerators.len() <= MAX_COUNTED_CELLS
        && guide.scale > 1e-9 * guide.center
        && denominators.iter().chain(&numerators).all(is_ordinary)
    {
        return by_counting(&denominators, &numerators, levels, &guide);
    }
    for outcomes in [&mut denominators, &mut numerators] {
        outcomes.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    }
    by_narrowing(&denominators, &numerators, levels, &guide)
}

fn by_counting(
    denominators: &[Outcome],
    numerators: &[Outcome],
    levels: [f64; 3],
    guide: &Guide,
) -> [f64; 3] {
    // The outermost buckets take whatever lies further out.
    let (width, columns) = (guide.scale / 24.0, numerators.len());
    let offset = guide.center / width - 128.0;
    let values = Vec::from_iter(numerators.iter().map(|numerator| numerator.value));
    // Neighbours often share a bucket, and with one tally each would wait for the one before.
    let (mut buckets, mut tallies) = (vec![0_u8; denominators.len() * columns], [[0.0; 4]; 256]);
    for (denominator, row) in denominators.iter().zip(buckets.chunks_mut(columns)) {
        let factor = (denominator.value * width).recip();
        // Adding 2^52 rounds into the lowest bits. Unlike a cast, that compiles to vector instructions.
        row.iter_mut().zip(&values).for_each(|(bucket, value)| {
            *bucket = ((value * factor - offset).clamp(0.0, 255.0) + 2_f64.powi(52)).to_bits() as u8
        });
        for (column, (bucket, numerator)) in row.iter().zip(numerators).enumerate() {
            tallies[usize::from(*bucket)][column % 4] += denominator.probability * numerator.probability;
        }
    }
    let masses = tallies.map(|[a, b, c, d]| (a + b) + (c + d));
    let (mut bucket, mut below) = (0, 0.0);
    levels.map(|level| {
        while bucket < u8::MAX && below + masses[usize::from(bucket)] < level - LEVEL_SLACK {
            (below, bucket) = (below + masses[usize::from(bucket)], bucket + 1);
        }
        let cell = |index: usize| {
            let (denominator, numerator) = (denominators[index / columns], numerators[index % columns]);
            (numerator.value / denominator.value, denominator.probability * numerator.probability)
        };
        first_to_reach(level, below, memchr::memchr_iter(bucket, &buckets).map(cell).collect())
            .unwrap_or(guide.center)
    })
}

/// Of ratios with their probabilities, which follow others that add up to `reached`.
fn first_to_reach(level: f64, mut reached: f64, mut cells: Vec<(f64, f64)>) -> Option<f64> {
    cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let found = cells.iter().find(|(_, probability)| {
        reached += probability;
        reached >= level - LEVEL_SLACK
    });
    found.or(cells.last()).map(|(ratio, _)| *ratio)
}

/// Both lists ascend.
fn by_narrowing(
    denominators: &[Outcome],
    numerators: &[Outcome],
    levels: [f64; 3],
    guide: &Guide,
) -> [f64; 3] {
    // Each sign of denominator has its own columns, arranged so that the ratios ascend.
    let needed_by = |sign: fn(f64) -> bool| {
        let is_needed = denominators.iter().any(|denominator| sign(denominator.value));
        numerators.iter().copied().filter(move |_| is_needed)
    };
    let away_from_zero = |outcome: Outcome| Outcome {
        value: outcome.value + if outcome.value < 0.0 { -1.0 } else { 1.0 },
        ..outcome
    };
    let over_positive = Columns::new(needed_by(|value| value > 0.0));
    let over_negative = Columns::new(needed_by(|value| value < 0.0).rev());
    let over_zero = Columns::new(needed_by(|value| value == 0.0).map(away_from_zero));
    let row = |&Outcome { value, probability }| {
        let (columns, divisor) = match value {
            0.0 => (&over_zero, 1.0),
            ..0.0 => (&over_negative, value),
            _ => (&over_positive, value),
        };
        Row { columns: &columns.0, divisor, probability, undecided: 0..numerators.len(), split: 0 }
    };
    levels.map(|level| select(denominators.iter().map(row).collect(), level, guide))
}

/// Each numerator with the probability of those before it, and a last entry for the total.
struct Columns(Vec<(f64, f64)>);

impl Columns {
    fn new(outcomes: impl Iterator<Item = Outcome>) -> Self {
        let mut columns = Vec::with_capacity(outcomes.size_hint().1.unwrap_or(0) + 1);
        let total = outcomes.fold(0.0, |before, outcome| {
            columns.push((outcome.value, before));
            before + outcome.probability
        });
        columns.push((f64::NAN, total));
        Self(columns)
    }
}

struct Row<'a> {
    columns: &'a [(f64, f64)],
    divisor: f64,
    probability: f64,
    /// The columns that may still hold the quantile.
    undecided: Range<usize>,
    split: usize,
}

impl Row<'_> {
    fn ratio(&self, column: usize) -> f64 {
        self.columns[column].0 / self.divisor
    }

    fn probability_of(&self, columns: Range<usize>) -> f64 {
        self.probability * (self.columns[columns.end].1 - self.columns[columns.start].1)
    }
}

/// A logistic distribution near the true one. It only suggests buckets and pivots, so it affects speed alone.
struct Guide {
    center: f64,
    scale: f64,
}

impl Guide {
    fn new(denominators: &[Outcome], numerators: &[Outcome]) -> Self {
        let [(below, below_variance), (above, above_variance)] = [denominators, numerators].map(|outcomes| {
            let mean: f64 = outcomes.iter().map(|outcome| outcome.probability * outcome.value).sum();
            (
                mean,
                outcomes
                    .iter()
                    .map(|outcome| outcome.probability * (outcome.value / mean - 1.0).powi(2))
                    .sum::<f64>(),
            )
        });
        let center = above / below;
        Self { center, scale: 0.55 * center.abs() * (below_variance + above_variance).sqrt() }
    }
}

fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

fn select(mut rows: Vec<Row>, level: f64, guide: &Guide) -> f64 {
    // The last pivots on either side of the quantile, with their cumulative probabilities.
    let (mut lower, mut upper) = ((f64::NEG_INFINITY, 0.0), (f64::INFINITY, 1.0));
    let mut pivot = guide.center + guide.scale * logit(level);
    let mut candidates = rows.iter().map(|row| row.undecided.len()).sum::<usize>();
    let mut made_progress = true;
    while candidates > FEW {
        if !made_progress || !pivot.is_finite() {
            let least = rows.iter().map(|row| row.ratio(row.undecided.start)).fold(f64::INFINITY, f64::min);
            let most =
                rows.iter().map(|row| row.ratio(row.undecided.end - 1)).fold(f64::NEG_INFINITY, f64::max);
            if least >= most {
                return least;
            }
            // Any pivot in `least..most` leaves candidates on both sides.
            pivot = Some(least.max(f64::MIN).midpoint(most.min(f64::MAX)))
                .filter(|middle| (least..most).contains(middle))
                .unwrap_or(least);
        }
        let reached = lower.1 + split(&mut rows, pivot);
        let is_above = reached >= level - LEVEL_SLACK;
        *(if is_above { &mut upper } else { &mut lower }) = (pivot, reached);

        let before = std::mem::take(&mut candidates);
        rows.retain_mut(|row| {
            *(if is_above { &mut row.undecided.end } else { &mut row.undecided.start }) = row.split;
            candidates += row.undecided.len();
            !row.undecided.is_empty()
        });
        made_progress = candidates < before;
        pivot = if lower.0.is_finite() && upper.0.is_finite() {
            lower.0 + (upper.0 - lower.0) * ((level - lower.1) / (upper.1 - lower.1)).clamp(0.1, 0.9)
        } else {
            // Overshooting a little encloses the quantile from the other side.
            pivot
                + guide.scale * (1.3 * (logit(level) - logit(reached)) + if is_above { -0.03 } else { 0.03 })
        };
    }

    let cells = rows.iter().flat_map(|row| {
        row.undecided.clone().map(|column| (row.ratio(column), row.probability_of(column..column + 1)))
    });
    first_to_reach(level, lower.1, cells.collect()).unwrap_or(upper.0)
}

/// Splits each row after its last ratio up to `pivot`; returns the probability of the left parts.
fn split(rows: &mut [Row], pivot: f64) -> f64 {
    let (mut column, mut below) = (0_usize, 0.0);
    for row in rows {
        // Neighbouring rows split near each other, so the walk is linear in total.
        let Range { start, end } = row.undecided;
        let entry = column.max(start).min(end);
        column = entry;
        while column < end && row.ratio(column) <= pivot {
            column += 1;
        }
        while column <= entry && column > start && row.ratio(column - 1) > pivot {
            column -= 1;
        }
        row.split = column;
        below += row.probability_of(start..column);
    }
    below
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
            let (below, above, levels) = (side(7.0, 1.0), side(9.0, 1.3), [0.025, 0.5, 0.975]);
            let guide = Guide::new(&below, &above);
            assert_eq!(
                by_counting(&below, &above, levels, &guide),
                by_narrowing(&below, &above, levels, &guide)
            );
        }
    }
}
