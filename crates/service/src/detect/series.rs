//! What one series shows by itself: steps, drifts, a failure or an absence.

use std::ops::{Range, RangeInclusive};

use perftrail_bench::{ALLOCATIONS, Better, SeriesKey, Treatment, Verdict, is_stray_bytes};
use perftrail_model::{ChangeKind, ChangedSeries, Level, LevelMatrix};

use super::shifts::{Comparable, Shift};
use super::tuning::{MAX_RECOVERED_CHANGE, MISSING_AFTER_POINTS, RECOVERED_REMAINDER, REGULAR_POINTS};

/// One series' share of a change.
pub struct Sighting {
    /// Every step is a `Regression` here. One that is better in all series becomes an improvement later.
    pub kind: ChangeKind,
    /// The positions that hold the first point to show it, with 95% confidence. For a drift, its whole length.
    pub span: RangeInclusive<usize>,
    /// The positions that the series does not rule out.
    pub possible: RangeInclusive<usize>,
    pub series: ChangedSeries,
    /// A step's size in standard errors. It is infinite for what is no matter of chance.
    pub strength: f64,
    /// A mood or a burst could do this to one series, so it counts only as part of a broad change.
    pub needs_the_suite: bool,
}

/// One series, with its level at each point of the timeline and the policy's word on it.
pub struct Series<'a> {
    pub key: &'a SeriesKey,
    pub better: Better,
    pub treatment: Treatment<'a>,
    pub levels: Vec<Level>,
    /// All series of the timeline.
    pub suite: &'a LevelMatrix,
}

impl Series<'_> {
    pub fn sightings(&self, comparable: &Comparable) -> Vec<Sighting> {
        let mut shifts = comparable.shifts(&self.key.unit, self.better, &self.levels);
        shifts.retain(|shift| !self.is_stray_bytes(shift));
        let mut sightings = self.unless_returns(shifts);
        // Only a drift for the worse needs anyone.
        sightings
            .retain(|found| found.kind != ChangeKind::Drift || found.series.verdict == Verdict::Regressed);
        sightings.extend(self.absence());
        sightings
    }

    /// Goes by the medians on either side, since a shift's own levels may be ratios to a baseline.
    fn is_stray_bytes(&self, Shift { span, .. }: &Shift) -> bool {
        let either_side = |levels: &[Level]| {
            let value = |level: &Level| level.value.is_finite().then_some(f64::from(level.value));
            let before = levels[..(*span.start()).max(1)].iter().rev().find_map(value)?;
            Some((before, levels[*span.end()..].iter().find_map(value)?))
        };
        let allocations = || {
            let key = SeriesKey { unit: ALLOCATIONS.into(), ..self.key.clone() };
            let (before, after) = either_side(&self.suite.column(self.suite.series.get_index_of(&key)?))?;
            Some(before.max(after))
        };
        let values = either_side(&self.levels);
        values.is_some_and(|(before, after)| is_stray_bytes(&self.key.unit, before, after, allocations))
    }

    /// A move back to an earlier level marks that regression as recovered, and is no news in itself.
    fn unless_returns(&self, shifts: Vec<Shift>) -> Vec<Sighting> {
        let mut found = Vec::<(Sighting, Range<f64>)>::new();
        let mut level = None;
        for shift in shifts {
            // Shifts may be in ratios to different baselines, so each carries on from where the last one ended.
            let scale = level.map(|level| level / shift.before).filter(|scale: &f64| scale.is_normal());
            let moved = scale.unwrap_or(1.0) * shift.before..scale.unwrap_or(1.0) * shift.after;
            level = Some(moved.end);
            if !self.treatment.counts((shift.after / shift.before - 1.0).abs()) {
                continue;
            }
            let mut is_only_a_return = false;
            for (Sighting { series, .. }, earlier) in &mut found {
                if series.verdict == Verdict::Regressed && !series.recovered {
                    // This is 0 at the old level, and 1 at the regressed one.
                    let remainder = (moved.end - earlier.start) / (earlier.end - earlier.start);
                    let is_near = remainder.abs() <= RECOVERED_REMAINDER
                        && (earlier.start == 0.0
                            || (moved.end / earlier.start - 1.0).abs() <= MAX_RECOVERED_CHANGE);
                    series.recovered = is_near || remainder <= 0.0;
                    is_only_a_return |= is_near;
                }
            }
            if !is_only_a_return {
                found.push((self.sighting_of(shift), moved));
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
            let was_regular = in_a_row(Level::is_present) >= REGULAR_POINTS;
            return was_regular.then(|| self.fact(ChangeKind::Missing, last + 1, Verdict::Removed));
        }
        let failures = in_a_row(Level::has_failed);
        (failures > 0).then(|| self.fact(ChangeKind::Failure, last + 1 - failures, Verdict::Failed))
    }

    fn sighting_of(
        &self,
        Shift { kind, span, possible, before, after, strength, needs_the_suite }: Shift,
    ) -> Sighting {
        let verdict =
            if self.better.is_worse(before, after) { Verdict::Regressed } else { Verdict::Improved };
        let ratio = Some(after / before).filter(|ratio| ratio.is_finite());
        Sighting { kind, span, possible, series: self.changed(verdict, ratio), strength, needs_the_suite }
    }

    fn fact(&self, kind: ChangeKind, position: usize, verdict: Verdict) -> Sighting {
        let (span, possible) = (position..=position, position..=position);
        Sighting {
            kind,
            span,
            possible,
            series: self.changed(verdict, None),
            strength: f64::INFINITY,
            needs_the_suite: false,
        }
    }

    fn changed(&self, verdict: Verdict, ratio: Option<f64>) -> ChangedSeries {
        let SeriesKey { pkg, name, unit } = self.key.clone();
        ChangedSeries { pkg, name, unit, ratio, verdict, recovered: false, cause: None }
    }
}
