//! What both ways of searching the table of ratios share.

/// Rounding must not push a quantile past a ratio whose cumulative probability equals the level.
pub const LEVEL_SLACK: f64 = 1e-12;
/// The scale of a logistic distribution over its standard deviation, which is about √3/π.
const LOGISTIC_SCALE: f64 = 0.55;

/// One value that a discrete quantity can take, with its probability.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub value: f64,
    pub probability: f64,
}

/// A logistic distribution near that of the ratio.
///
/// It only suggests buckets and pivots, so it affects speed alone.
pub struct Guide {
    pub center: f64,
    pub scale: f64,
}

impl Guide {
    pub fn new(denominators: &[Outcome], numerators: &[Outcome]) -> Self {
        let (denominator, denominator_variance) = mean_and_relative_variance(denominators);
        let (numerator, numerator_variance) = mean_and_relative_variance(numerators);
        let center = numerator / denominator;
        let scale = LOGISTIC_SCALE * center.abs() * (denominator_variance + numerator_variance).sqrt();
        Self { center, scale }
    }
}

fn mean_and_relative_variance(outcomes: &[Outcome]) -> (f64, f64) {
    let mean: f64 = outcomes.iter().map(|outcome| outcome.probability * outcome.value).sum();
    let squares = outcomes.iter().map(|outcome| outcome.probability * (outcome.value / mean - 1.0).powi(2));
    (mean, squares.sum())
}

/// The smallest of `ratios` whose cumulative probability reaches `level`, or else the largest.
///
/// `reached` is the probability of all the ratios that are smaller than these.
pub fn first_to_reach(level: f64, mut reached: f64, mut ratios: Vec<Outcome>) -> Option<f64> {
    ratios.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    for ratio in &ratios {
        reached += ratio.probability;
        if reached >= level - LEVEL_SLACK {
            return Some(ratio.value);
        }
    }
    ratios.last().map(|ratio| ratio.value)
}
