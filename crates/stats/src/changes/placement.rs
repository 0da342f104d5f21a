//! Moves steps to their likeliest point, and says how sure that point is.

use std::ops::RangeInclusive;

use super::evidence::robust_mean;
use super::likelihood::{BellNoise, LearnedNoise, Noise};
use super::tuning::{self, DOUBTFUL_POINTS, MAX_MOVE_POINTS, MIN_LEVEL_POINTS, MIN_MOVE_POINTS};

const _: () = assert!(DOUBTFUL_POINTS <= MIN_LEVEL_POINTS);

/// Where the first point after a step may be.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    /// The indexes that hold it with 95% confidence.
    pub likely: RangeInclusive<usize>,
    /// Those that the series does not rule out. Other series may show that the step is at one of them.
    pub possible: RangeInclusive<usize>,
}

impl Place {
    /// The place of a step that leaves no doubt.
    pub fn at(index: usize) -> Self {
        Self { likely: index..=index, possible: index..=index }
    }
}

/// Moves the inner `edges`, which are the starts of the levels and then the end of the last, and returns the
/// place of each. Edges stay a level's length apart, but a place may say that a level is shorter.
pub fn place(values: &[f64], edges: &mut [usize], spread: f64, inflation: f64) -> Vec<Place> {
    let levels = edges.array_windows().map(|&[start, end]| robust_mean(&values[start..end], spread));
    let means: Vec<_> = levels.collect();

    let first_residuals = residuals(values, edges, &means);
    let variance =
        first_residuals.iter().map(|residual| residual * residual).sum::<f64>() / values.len() as f64;
    let learned = LearnedNoise::fit(&sure_residuals(first_residuals, edges, spread), spread, inflation);
    let places = move_steps(values, edges, &means, variance * inflation, &learned);
    match BellNoise::fit(&residuals(values, edges, &means), means.len()) {
        Some(bell) => move_steps(values, edges, &means, variance * inflation, &bell),
        None => places,
    }
}

fn residuals(values: &[f64], edges: &[usize], means: &[f64]) -> Vec<f64> {
    let levels = edges.array_windows().zip(means);
    levels
        .flat_map(|(&[start, end], mean)| values[start..end].iter().map(move |value| value - mean))
        .collect()
}

/// A point on the wrong side of a step must not teach that such residuals are usual.
fn sure_residuals(mut residuals: Vec<f64>, edges: &[usize], spread: f64) -> Vec<f64> {
    for &step in &edges[1..edges.len() - 1] {
        for residual in &mut residuals[step - DOUBTFUL_POINTS..step + DOUBTFUL_POINTS] {
            if residual.abs() > tuning::LOSS_CAP_SPREADS * spread {
                *residual = f64::NAN;
            }
        }
    }
    residuals.retain(|residual| !residual.is_nan());
    residuals
}

fn move_steps(
    values: &[f64],
    edges: &mut [usize],
    means: &[f64],
    variance: f64,
    noise: &impl Noise,
) -> Vec<Place> {
    let mut places = Vec::new();
    for (step, &[before, after]) in (1..).zip(means.array_windows()) {
        let (start, end) = (edges[step - 1], edges[step + 1]);
        let reach = tuning::MOVE_POINTS_PER_VARIANCE * variance / (after - before).powi(2);
        let reach = (reach as usize).clamp(MIN_MOVE_POINTS, MAX_MOVE_POINTS);
        let first = (start + 1).max(edges[step].saturating_sub(reach));
        let last = (end - 1).min(edges[step] + reach);
        let chances = Chances::of(values, first..=last, [before, after], noise);
        edges[step] =
            chances.likeliest(first.max(start + MIN_LEVEL_POINTS)..=last.min(end - MIN_LEVEL_POINTS));
        places.push(chances.place());
    }
    places
}

/// The probability that a step is at each of some indexes.
struct Chances {
    first: usize,
    /// They add up to 1.
    shares: Vec<f64>,
}

impl Chances {
    fn of(
        values: &[f64],
        indexes: RangeInclusive<usize>,
        [before, after]: [f64; 2],
        noise: &impl Noise,
    ) -> Self {
        let first = *indexes.start();
        // Losses count from that of having all these points at the later level.
        let mut loss_of_earlier_points = 0.0;
        let mut losses = Vec::new();
        for index in indexes {
            let loss =
                |previous: f64, level: f64| noise.loss(values[index - 1] - previous, values[index] - level);
            let at_later_level = loss(after, after);
            losses.push(loss_of_earlier_points + loss(before, after) - at_later_level);
            loss_of_earlier_points += loss(before, before) - at_later_level;
        }
        let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
        let mut shares: Vec<_> = losses.iter().map(|loss| (least - loss).exp()).collect();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        Self { first, shares }
    }

    fn likeliest(&self, among: RangeInclusive<usize>) -> usize {
        let share = |index: usize| self.shares[index - self.first];
        let fallback = *among.start();
        among.max_by(|&a, &b| share(a).total_cmp(&share(b))).unwrap_or(fallback)
    }

    fn place(&self) -> Place {
        Place {
            likely: self.without(tuning::UNLIKELY_SHARE),
            possible: self.without(tuning::IMPOSSIBLE_SHARE),
        }
    }

    /// The indexes that remain when the least likely ends, of this much probability in all, are cut off.
    fn without(&self, mut spare: f64) -> RangeInclusive<usize> {
        let (mut low, mut high) = (0, self.shares.len() - 1);
        while low < high && self.shares[low].min(self.shares[high]) <= spare {
            if self.shares[low] < self.shares[high] {
                spare -= self.shares[low];
                low += 1;
            } else {
                spare -= self.shares[high];
                high -= 1;
            }
        }
        self.first + low..=self.first + high
    }
}
