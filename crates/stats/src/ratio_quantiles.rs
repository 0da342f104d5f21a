//! Exact quantiles of the ratio of two independent, discrete quantities.
//!
//! All ratios form a table whose rows are sorted. One two-pointer pass tells how much probability
//! lies below a pivot, and each pass drops the ratios on the wrong side of it, so the table is
//! never built.

use std::ops::Range;

/// Rounding must not push a quantile past a ratio whose cumulative probability equals the level.
const LEVEL_SLACK: f64 = 1e-12;
/// Sorting this many ratios is cheaper than further passes.
const FEW: usize = 12;

#[derive(Clone, Copy)]
pub struct Outcome {
    pub value: f64,
    pub probability: f64,
}

/// For each level, the smallest ratio whose cumulative probability reaches it. Both lists ascend.
///
/// Over zero, the ratio is the numerator plus one, or minus one if it is negative.
pub fn ratio_quantiles(denominators: &[Outcome], numerators: &[Outcome], levels: [f64; 3]) -> [f64; 3] {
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
    let guide = Guide::new(denominators, numerators);
    levels.map(|level| select(denominators.iter().map(row).collect(), level, &guide))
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

/// A logistic distribution near the true one. It only suggests pivots, so it affects speed alone.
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
    let mut cells: Vec<_> = cells.collect();
    cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut quantile, mut reached) = (upper.0, lower.1);
    for (ratio, probability) in cells {
        (quantile, reached) = (ratio, reached + probability);
        if reached >= level - LEVEL_SLACK {
            break;
        }
    }
    quantile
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
