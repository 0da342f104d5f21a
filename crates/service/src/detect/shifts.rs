//! The steps and drifts of one series, at the positions of its timeline.

use std::ops::{Range, RangeInclusive};

use perftrail_bench::Better;
use perftrail_model::{ChangeKind, Level, LevelMatrix, Timeline};
use perftrail_stats::{Drift, Step, detect_changes, median_of};

use super::tuning::{
    BLIND_POINTS, MEDIAN_ONLY_POINTS, MIN_SHARE_MEASURED, NEAR_LEVEL_SHARE, POINTS_BESIDE_A_STEP,
};
use crate::noise::{Conditions, Reading, Readings, Source};

/// A move from one level to another. Its fields are those of a `Sighting`.
pub struct Shift {
    pub kind: ChangeKind,
    pub span: RangeInclusive<usize>,
    pub possible: RangeInclusive<usize>,
    pub before: f64,
    pub after: f64,
    pub strength: f64,
    pub needs_the_suite: bool,
}

/// The sets of a timeline's points whose levels can be compared with each other.
pub struct Comparable<'a> {
    /// One for each stretch of the timeline, without the stray points that have another baseline.
    stretches: Vec<Conditions<'a>>,
    /// The positions at which a stretch follows another.
    seams: Vec<usize>,
    /// The medians of all points. Only they can show a step at a seam.
    across_seams: Option<Conditions<'a>>,
}

impl<'a> Comparable<'a> {
    pub fn of(timeline: &'a Timeline, is_disturbed: &'a [bool], levels: &LevelMatrix) -> Self {
        let points = &timeline.points;
        let conditions = |positions, source| Conditions::of(points, is_disturbed, levels, positions, source);
        let mut stretches = Vec::new();
        let mut seams = Vec::new();
        for stretch in timeline.stretches() {
            seams.extend(Some(stretch.positions.start).filter(|start| *start > 0));
            let mut positions: Vec<_> = stretch.positions.collect();
            if stretch.fixed_baseline.is_some() {
                positions.retain(|&position| {
                    points[position].baseline_commit.as_deref() == stretch.fixed_baseline
                });
            }
            let source = if stretch.fixed_baseline.is_some() { Source::Ratios } else { Source::Medians };
            stretches.push(conditions(positions, source));
        }
        let across_seams =
            (!seams.is_empty()).then(|| conditions((0..points.len()).collect(), Source::Medians));
        Self { stretches, seams, across_seams }
    }

    /// In the order of their ends.
    pub fn shifts(&self, unit: &str, better: Better, levels: &[Level]) -> Vec<Shift> {
        let shifts_in = |conditions| shifts_in(conditions, &conditions.read(unit, better, levels));
        let mut shifts: Vec<_> = self.stretches.iter().flat_map(shifts_in).collect();
        for step in self.across_seams.iter().flat_map(shifts_in) {
            let is_known =
                |other: &Shift| other.kind == step.kind && overlap(&other.possible, &step.possible);
            let is_at_seam = |&seam: &usize| {
                overlap(&step.span, &(seam.saturating_sub(BLIND_POINTS)..=seam + BLIND_POINTS))
            };
            if step.kind == ChangeKind::Regression
                && self.seams.iter().any(is_at_seam)
                && !shifts.iter().any(is_known)
            {
                shifts.push(step);
            }
        }
        shifts.sort_by_key(|shift| *shift.span.end());
        shifts
    }
}

pub fn overlap(a: &RangeInclusive<usize>, b: &RangeInclusive<usize>) -> bool {
    a.start() <= b.end() && b.start() <= a.end()
}

fn shifts_in(conditions: &Conditions, series: &Readings) -> Vec<Shift> {
    let changes = detect_changes(&conditions.without_moods(series));
    let position = |index: usize| series.calm[index].position;
    let mut shifts = Vec::new();
    // `share` is how much of the shift lies between the two sides.
    let mut add_if_measured = |shift: Shift, sides: [&[Reading]; 2], share: f64| {
        if was_measured(series, sides, share * (shift.after - shift.before)) {
            let measured = series.cost(median_value(sides[1]) / median_value(sides[0]));
            let went_with_suite = !series.is_exact && conditions.went_with_suite(sides, measured);
            shifts.push(Shift { needs_the_suite: shift.needs_the_suite || went_with_suite, ..shift });
        }
    };

    let edges = changes.edges(series.calm.len());
    for (step, &[start, index, end]) in changes.steps.iter().zip(edges.array_windows()) {
        // The step may as well be at any point that was left out right before its first one.
        let positions = |indexes: &RangeInclusive<usize>| {
            narrowed(position(indexes.start() - 1) + 1..=position(*indexes.end()), step, conditions, series)
        };
        let Step { before, after, strength, .. } = *step;
        let (span, possible) = (positions(&step.place.likely), positions(&step.place.possible));
        let possible = *span.start().min(possible.start())..=*span.end().max(possible.end());
        let cost = series.cost(after / before);
        let slower_level = if cost > 0.0 { &series.calm[index..end] } else { &series.calm[start..index] };
        let needs_the_suite = series.is_timing && conditions.may_be_bursts(slower_level, cost.abs());
        let shift =
            Shift { kind: ChangeKind::Regression, span, possible, before, after, strength, needs_the_suite };
        if !series.is_timing || conditions.has_outlasted_scatter(slower_level, cost.abs()) {
            let level = without_drifts(start..end, index, &changes.drifts);
            add_if_measured(shift, [&series.calm[level.start..index], &series.calm[index..level.end]], 1.0);
        }
    }
    for Drift { start, end, before, after, strength } in changes.drifts {
        let (kind, span) = (ChangeKind::Drift, position(start)..=position(end));
        let shift =
            Shift { kind, possible: span.clone(), span, before, after, strength, needs_the_suite: false };
        // A step within the drift must not hide it, so only its longest part without one counts here.
        let longest_part = edges
            .array_windows()
            .map(|&[from, to]| from.max(start)..to.min(end + 1))
            .max_by_key(ExactSizeIterator::len)
            .unwrap_or_default();
        let part = &series.calm[longest_part];
        let quarter = part.len().div_ceil(4);
        let share = (part.len() - quarter) as f64 / (end - start) as f64;
        add_if_measured(shift, [&part[..quarter], &part[part.len() - quarter..]], share);
    }
    shifts
}

/// The part of `around` that is level on both sides of the step at `index`. On a slope that is only a few points.
fn without_drifts(around: Range<usize>, index: usize, drifts: &[Drift]) -> Range<usize> {
    let earlier_end = drifts.iter().filter(|drift| drift.start < index).map(|drift| drift.end).max();
    let later_start = drifts.iter().filter(|drift| drift.end >= index).map(|drift| drift.start).min();
    let start = earlier_end.unwrap_or(0).min(index.saturating_sub(POINTS_BESIDE_A_STEP));
    let end = later_start.unwrap_or(usize::MAX).max(index + POINTS_BESIDE_A_STEP);
    start.max(around.start)..end.min(around.end)
}

fn median_value(side: &[Reading]) -> f64 {
    median_of(&side.iter().map(|reading| reading.value).collect::<Vec<_>>())
}

/// Taking off a mood also moves the series that it did not touch, so a shift must show in what was measured. And
/// noise only slows, so it must show in the best samples of the best runs too, unless it has held for long.
fn was_measured(series: &Readings, [before, after]: [&[Reading]; 2], rise: f64) -> bool {
    let best_quartile = |side: &[Reading]| {
        let mut bests: Vec<_> = side.iter().map(|reading| reading.best).collect();
        bests.sort_unstable_by(|a, b| series.better.loss(*a).total_cmp(&series.better.loss(*b)));
        bests[(bests.len() - 1) / 4]
    };
    let shows =
        |level: &dyn Fn(&[Reading]) -> f64| (level(after) - level(before)) / rise >= MIN_SHARE_MEASURED;
    let has_held_long = before.len().min(after.len()) >= MEDIAN_ONLY_POINTS;
    series.is_exact || shows(&median_value) && (has_held_long || shows(&best_quartile))
}

/// Disturbed runs within a step's span still say something. Noise only slows, so one that reaches the faster
/// level is on that side of the step, and one that is slower than noise can explain is on the other.
fn narrowed(
    span: RangeInclusive<usize>,
    step: &Step,
    conditions: &Conditions,
    series: &Readings,
) -> RangeInclusive<usize> {
    if !series.is_timing || conditions.source == Source::Ratios {
        return span;
    }
    let (start, end) = span.into_inner();
    let within = || series.disturbed.iter().filter(|reading| (start..end).contains(&reading.position));
    let (before, after) = (series.cost(step.before), series.cost(step.after));
    let near_faster_level = before.min(after) + NEAR_LEVEL_SHARE * (after - before).abs();
    let is_fast = |reading: &&Reading| series.cost(reading.value) <= near_faster_level;
    if after < before {
        return start..=within().find(is_fast).map_or(end, |reading| reading.position);
    }
    let start = within().rfind(is_fast).map_or(start, |reading| reading.position + 1);
    let is_beyond = |reading: &&Reading| conditions.is_beyond_reach(series, reading);
    let beyond = within().rev().take_while(|reading| reading.position >= start).take_while(is_beyond);
    // A single one may be a freak of noise.
    let beyond: Vec<_> = beyond.collect();
    start..=if let [_, .., first] = beyond[..] { first.position } else { end }
}
