//! What one series shows by itself: steps, a drift, a failure or an absence.

use perftrail_bench::{Better, SeriesKey, Treatment, Verdict};
use perftrail_model::{ChangeKind, ChangedSeries, Level, Timeline};
use perftrail_stats::{Step, detect_changes};

use super::tuning::{MISSING_AFTER_POINTS, RECOVERED_REMAINDER, REGULAR_POINTS};

/// One series' share of a change.
pub struct Sighting {
    /// Every step is a `Regression` here. One that is better in all series becomes an improvement later.
    pub kind: ChangeKind,
    /// The first point that shows it.
    pub position: usize,
    /// The series' last point before that.
    pub previous: usize,
    pub series: ChangedSeries,
    /// A step's size in standard errors. It is infinite for what is no matter of chance.
    pub strength: f64,
}

/// Positions whose levels can be compared with each other.
pub struct ComparablePoints {
    positions: Vec<usize>,
    /// They share a baseline, so their ratios are read, which cancel the machine's drift.
    by_ratio: bool,
}

impl ComparablePoints {
    /// One set for each stretch of the timeline, without the stray points that have another baseline.
    pub fn of(timeline: &Timeline) -> Vec<Self> {
        let mut sets = Vec::new();
        for stretch in timeline.stretches() {
            let mut positions: Vec<_> = stretch.positions.collect();
            if stretch.fixed_baseline.is_some() {
                positions.retain(|&position| {
                    timeline.points[position].baseline_commit.as_deref() == stretch.fixed_baseline
                });
            }
            sets.push(Self { positions, by_ratio: stretch.fixed_baseline.is_some() });
        }
        sets
    }

    /// The positions at which a series has a value, and those values.
    fn signal(&self, levels: &[Level]) -> (Vec<usize>, Vec<f64>) {
        let value = |level: Level| f64::from(if self.by_ratio { level.ratio } else { level.value });
        self.positions
            .iter()
            .map(|&position| (position, value(levels[position])))
            .filter(|(_, value)| value.is_finite())
            .unzip()
    }
}

/// One series, with its level at each point of the timeline and the policy's word on it.
pub struct Series<'a> {
    pub key: &'a SeriesKey,
    pub better: Better,
    pub treatment: Treatment<'a>,
    pub levels: Vec<Level>,
}

impl Series<'_> {
    pub fn sightings(&self, comparable: &[ComparablePoints]) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        for points in comparable {
            let (positions, values) = points.signal(&self.levels);
            let changes = detect_changes(&values);
            sightings.extend(self.steps(&changes.steps, &positions));
            // Only a drift that is still going on, and for the worse, needs anyone.
            for drift in &changes.drifts {
                let is_ongoing = drift.end + 1 == values.len();
                let is_worse = self.verdict(drift.before, drift.after) == Verdict::Regressed;
                if is_ongoing && is_worse && self.counts(drift.before, drift.after) {
                    sightings.push(self.shift(
                        ChangeKind::Drift,
                        &positions,
                        drift.start,
                        drift.before,
                        drift.after,
                    ));
                }
            }
        }
        sightings.extend(self.absence());
        sightings
    }

    /// A step back to an earlier level marks that regression as recovered, and is no news in itself.
    fn steps(&self, steps: &[Step], positions: &[usize]) -> Vec<Sighting> {
        let mut found = Vec::<(Sighting, &Step)>::new();
        for step in steps.iter().filter(|step| self.counts(step.before, step.after)) {
            let mut is_only_a_return = false;
            for (Sighting { series, .. }, earlier) in &mut found {
                if series.verdict == Verdict::Regressed && !series.recovered {
                    // This is 0 at the old level, and 1 at the regressed one.
                    let remainder = (step.after - earlier.before) / (earlier.after - earlier.before);
                    series.recovered = remainder <= RECOVERED_REMAINDER;
                    is_only_a_return |= remainder.abs() <= RECOVERED_REMAINDER;
                }
            }
            if !is_only_a_return {
                let sighting =
                    self.shift(ChangeKind::Regression, positions, step.index, step.before, step.after);
                found.push((Sighting { strength: step.strength, ..sighting }, step));
            }
        }
        found.into_iter().map(|(sighting, _)| sighting).collect()
    }

    /// A failure that still stands, or a series that reported regularly and has stopped.
    fn absence(&self) -> Option<Sighting> {
        let last = self.levels.iter().rposition(|level| level.is_present())?;
        let in_a_row = |test: fn(Level) -> bool| {
            self.levels[..=last].iter().rev().take_while(|level| test(**level)).count()
        };
        let points_since = self.levels.len() - 1 - last;
        if points_since >= MISSING_AFTER_POINTS {
            if in_a_row(Level::is_present) < REGULAR_POINTS {
                return None;
            }
            return Some(self.sighting(ChangeKind::Missing, last + 1, last, Verdict::Removed));
        }
        let failures = in_a_row(Level::has_failed);
        if failures == 0 {
            return None;
        }
        let first = last + 1 - failures;
        Some(self.sighting(ChangeKind::Failure, first, first.saturating_sub(1), Verdict::Failed))
    }

    /// Whether a move is beyond the policy's threshold.
    fn counts(&self, before: f64, after: f64) -> bool {
        self.treatment.counts((after / before - 1.0).abs())
    }

    fn verdict(&self, before: f64, after: f64) -> Verdict {
        let has_risen = after > before;
        if has_risen == (self.better == Better::Lower) { Verdict::Regressed } else { Verdict::Improved }
    }

    /// A move between two levels that starts at `positions[index]`.
    fn shift(
        &self,
        kind: ChangeKind,
        positions: &[usize],
        index: usize,
        before: f64,
        after: f64,
    ) -> Sighting {
        let previous = positions[index.saturating_sub(1)];
        let mut sighting = self.sighting(kind, positions[index], previous, self.verdict(before, after));
        sighting.series.ratio = Some(after / before).filter(|ratio| ratio.is_finite());
        sighting
    }

    fn sighting(&self, kind: ChangeKind, position: usize, previous: usize, verdict: Verdict) -> Sighting {
        let SeriesKey { pkg, name, unit } = self.key.clone();
        let series = ChangedSeries { pkg, name, unit, ratio: None, verdict, recovered: false, cause: None };
        Sighting { kind, position, previous, series, strength: f64::INFINITY }
    }
}
