//! Quantiles of a large table, which is never built.
//!
//! Each row's ratios ascend, so one two-pointer pass tells how much probability lies below a pivot. Each
//! pass drops the ratios on the wrong side of its pivot, until few enough are left to sort.

use std::ops::Range;

use super::table::{Guide, LEVEL_SLACK, Outcome, first_to_reach};

/// Sorting this many ratios is cheaper than further passes.
const FEW_RATIOS: usize = 12;
/// An interpolated pivot stays this far between its bounds, so that each pass narrows them.
const INTERPOLATION_LIMITS: Range<f64> = 0.1..0.9;
/// Until the quantile is enclosed, a pivot moves this many times as far as the guide says, to get past it.
const OVERSHOOT_FACTOR: f64 = 1.3;
/// It also moves this many of the guide's scales further, in case it was very near already.
const OVERSHOOT_SCALES: f64 = 0.03;

/// A numerator, with the probability of those in earlier columns. A last column holds only the total.
struct Column {
    numerator: f64,
    probability_before: f64,
}

/// The ratios that have one denominator, ascending.
struct Row<'a> {
    columns: &'a [Column],
    divisor: f64,
    probability: f64,
    /// The columns that may still hold the quantile.
    undecided: Range<usize>,
    /// The first column whose ratio is above the latest pivot.
    split: usize,
}

impl Row<'_> {
    fn ratio(&self, column: usize) -> f64 {
        self.columns[column].numerator / self.divisor
    }

    fn probability_of(&self, columns: Range<usize>) -> f64 {
        let before = |column: usize| self.columns[column].probability_before;
        self.probability * (before(columns.end) - before(columns.start))
    }
}

/// A pivot that has been tried, with the probability of all ratios up to it.
#[derive(Clone, Copy)]
struct Bound {
    ratio: f64,
    reached: f64,
}

/// Both lists must ascend.
pub fn by_narrowing(
    denominators: &[Outcome],
    numerators: &[Outcome],
    levels: [f64; 3],
    guide: &Guide,
) -> [f64; 3] {
    // Each sign of denominator that occurs has its own columns, arranged so that the ratios ascend.
    let numerators_over = |has_sign: fn(f64) -> bool| {
        let is_needed = denominators.iter().any(|denominator| has_sign(denominator.value));
        let needed = if is_needed { numerators } else { &[] };
        needed.iter().copied()
    };
    let over_positive = columns(numerators_over(|value| value > 0.0));
    let over_negative = columns(numerators_over(|value| value < 0.0).rev());
    let over_zero = columns(numerators_over(|value| value == 0.0).map(away_from_zero));
    let row = |&Outcome { value, probability }| {
        let (columns, divisor) = match value {
            0.0 => (&over_zero, 1.0),
            ..0.0 => (&over_negative, value),
            _ => (&over_positive, value),
        };
        Row { columns, divisor, probability, undecided: 0..numerators.len(), split: 0 }
    };
    levels.map(|level| quantile(denominators.iter().map(row).collect(), level, guide))
}

/// What stands for a numerator's ratio over zero.
fn away_from_zero(outcome: Outcome) -> Outcome {
    let shift = if outcome.value < 0.0 { -1.0 } else { 1.0 };
    Outcome { value: outcome.value + shift, ..outcome }
}

fn columns(numerators: impl ExactSizeIterator<Item = Outcome>) -> Vec<Column> {
    let mut columns = Vec::with_capacity(numerators.len() + 1);
    let mut probability_before = 0.0;
    for numerator in numerators {
        columns.push(Column { numerator: numerator.value, probability_before });
        probability_before += numerator.probability;
    }
    columns.push(Column { numerator: f64::NAN, probability_before });
    columns
}

fn quantile(mut rows: Vec<Row>, level: f64, guide: &Guide) -> f64 {
    let mut lower = Bound { ratio: f64::NEG_INFINITY, reached: 0.0 };
    let mut upper = Bound { ratio: f64::INFINITY, reached: 1.0 };
    let mut pivot = guide.center + guide.scale * logit(level);
    let mut candidates: usize = rows.iter().map(|row| row.undecided.len()).sum();
    let mut made_progress = true;
    while candidates > FEW_RATIOS {
        if !made_progress || !pivot.is_finite() {
            let (least, most) = undecided_extremes(&rows);
            if least >= most {
                return least;
            }
            // Any pivot in `least..most` leaves candidates on both sides.
            let middle = least.max(f64::MIN).midpoint(most.min(f64::MAX));
            pivot = if (least..most).contains(&middle) { middle } else { least };
        }
        let reached = lower.reached + split_rows(&mut rows, pivot);
        let pivot_is_above = reached >= level - LEVEL_SLACK;
        if pivot_is_above {
            upper = Bound { ratio: pivot, reached };
        } else {
            lower = Bound { ratio: pivot, reached };
        }

        let remaining = drop_wrong_side(&mut rows, pivot_is_above);
        made_progress = remaining < candidates;
        candidates = remaining;

        if lower.ratio.is_finite() && upper.ratio.is_finite() {
            pivot = interpolate(lower, upper, level);
        } else {
            let overshoot = if pivot_is_above { -OVERSHOOT_SCALES } else { OVERSHOOT_SCALES };
            pivot += guide.scale * (OVERSHOOT_FACTOR * (logit(level) - logit(reached)) + overshoot);
        }
    }

    let mut ratios = Vec::with_capacity(candidates);
    for row in &rows {
        for column in row.undecided.clone() {
            let probability = row.probability_of(column..column + 1);
            ratios.push(Outcome { value: row.ratio(column), probability });
        }
    }
    first_to_reach(level, lower.reached, ratios).unwrap_or(upper.ratio)
}

/// The least and the greatest ratio that may still be the quantile.
fn undecided_extremes(rows: &[Row]) -> (f64, f64) {
    let least = rows.iter().map(|row| row.ratio(row.undecided.start)).fold(f64::INFINITY, f64::min);
    let most = rows.iter().map(|row| row.ratio(row.undecided.end - 1)).fold(f64::NEG_INFINITY, f64::max);
    (least, most)
}

/// Splits each row after its last ratio up to `pivot`, and returns the probability of the left parts.
fn split_rows(rows: &mut [Row], pivot: f64) -> f64 {
    let mut column = 0_usize;
    let mut below = 0.0;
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

/// Keeps the side of each split that can hold the quantile, and returns how many ratios are left.
fn drop_wrong_side(rows: &mut Vec<Row>, pivot_is_above: bool) -> usize {
    let mut remaining = 0;
    rows.retain_mut(|row| {
        if pivot_is_above {
            row.undecided.end = row.split;
        } else {
            row.undecided.start = row.split;
        }
        remaining += row.undecided.len();
        !row.undecided.is_empty()
    });
    remaining
}

fn interpolate(lower: Bound, upper: Bound, level: f64) -> f64 {
    let share = (level - lower.reached) / (upper.reached - lower.reached);
    let share = share.clamp(INTERPOLATION_LIMITS.start, INTERPOLATION_LIMITS.end);
    lower.ratio + (upper.ratio - lower.ratio) * share
}

/// The quantile function of the standard logistic distribution.
fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}
