//! The level that a series has at a commit, however young that level is.

use perftrail_stats::{NOISE_FLOOR, detect_changes, median_of, usual_noise};

use crate::judge::NOISE_MULTIPLE;
use crate::metric::{Better, involves_time};
use crate::results::SeriesKey;
use crate::row::Estimate;

/// With fewer points, the noise between runs is unknown, and only a large and clear change counts.
pub(crate) const MIN_POINTS: usize = 5;
/// A timing that happened to be steady so far is still not exact.
const MIN_NOISE: f64 = 0.005;
/// One or two points leave their level only by this many times the usual noise.
const NEW_LEVEL_NOISE_MULTIPLE: f64 = 6.0;
/// It takes this many timings that held still to show that the machine did.
const MIN_CONTROLS: usize = 5;

/// The history of one series, up to the commit that serves as the baseline.
pub struct Past {
    pub key: SeriesKey,
    pub better: Better,
    /// The series' last point.
    pub latest: Estimate,
    /// False if that commit lacks the series, and `latest` is from before it.
    pub is_current: bool,
    /// The value at each commit whose run can be trusted, oldest first, ending with the latest.
    pub values: Vec<f64>,
    /// The same at the next few commits of the branch, which tell whether a new level has held.
    pub later: Vec<f64>,
    /// How many runs `latest` is from.
    pub latest_runs: usize,
}

impl Past {
    /// The usual relative difference between runs. None while there are too few.
    pub(crate) fn noise(&self) -> Option<f64> {
        (self.values.len() >= MIN_POINTS).then(|| usual_noise(&self.values).max(MIN_NOISE))
    }

    pub(crate) fn last_values(&self, most: usize) -> &[f64] {
        &self.values[self.values.len().saturating_sub(most)..]
    }

    /// Whether the series has been seen to repeat one value exactly, as a counter does.
    pub(crate) fn is_steady(&self) -> bool {
        // History is kept in single precision.
        let is_latest = |value: &f64| *value as f32 == self.latest.median as f32;
        let was_repeated = self.values.len() >= 2 || self.latest.low.is_some();
        let recent = self.last_values(MIN_POINTS);
        // Samples that all agree show a new value at once, if the counter has moved only this once.
        let has_just_moved = self.latest.low.is_some()
            && recent.chunk_by(|a, b| a == b).count() <= 2
            && recent.len() == MIN_POINTS;
        was_repeated
            && (recent.iter().all(is_latest) || has_just_moved)
            && self.latest.low == self.latest.high
    }

    /// The values of the level that holds at the latest point, sorted.
    ///
    /// The detector waits for three points. Here two that agree will do, and one if it is plain to see.
    pub(crate) fn present_level(&self, noise: f64, suite_held_still: bool) -> Vec<f64> {
        let points = self.values.len();
        let steps = detect_changes(&[&self.values[..], &self.later].concat()).steps;
        let start = steps.iter().rfind(|step| step.index < points).map_or(0, |step| step.index);
        let mut level = &self.values[start..];

        if let [settled @ .., previous, latest] = level
            && !settled.is_empty()
        {
            let distance = (latest / median_of(settled)).ln().abs();
            let agrees = |other: &f64| {
                (other / latest).ln().abs() < (NOISE_FLOOR + NOISE_MULTIPLE * noise).min(distance / 3.0)
            };
            let is_plain = || {
                (suite_held_still || self.latest_runs > 1) && self.outruns(&level[..level.len() - 1], noise)
            };
            if distance > new_level_distance(noise) {
                if agrees(previous) {
                    level = self.last_values(2);
                } else if self.later.first().map_or_else(is_plain, agrees) {
                    level = self.last_values(1);
                }
            }
        }
        let mut level = level.to_vec();
        level.sort_by(f64::total_cmp);
        level
    }

    /// Whether even the slow end of the latest point's interval beats every point of a level. Noise only slows.
    fn outruns(&self, level: &[f64], noise: f64) -> bool {
        let Some((low, high)) = self.latest.interval() else { return false };
        let slow_end = if self.better == Better::Lower { high } else { low };
        let is_beaten =
            |earlier: &f64| self.better.loss((earlier / slow_end).ln()) > new_level_distance(noise);
        level.iter().all(is_beaten)
    }
}

/// How far one or two points must be from their level to start another, as a logarithm.
pub(crate) fn new_level_distance(noise: f64) -> f64 {
    NEW_LEVEL_NOISE_MULTIPLE * noise
}

/// Whether most timings kept their level at the latest point. One that did not was then moved by the commit, and
/// not by a faster machine.
pub(crate) fn suite_held_still(suite: &[Past]) -> bool {
    let held_still = |past: &Past| {
        let [.., previous, latest] = past.values[..] else { return None };
        Some((latest / previous).ln().abs() <= new_level_distance(past.noise()?))
    };
    let timings: Vec<_> =
        suite.iter().filter(|past| involves_time(&past.key.unit)).filter_map(held_still).collect();
    let controls = timings.iter().filter(|held_still| **held_still).count();
    controls >= MIN_CONTROLS && 2 * controls > timings.len()
}
