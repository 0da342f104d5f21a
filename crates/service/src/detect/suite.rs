//! What a whole stream shows: one change for each commit and kind, and not one for each series.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perftrail_bench::{Policy, Verdict};
use perftrail_model::{Change, ChangeKind, ChangedSeries, LevelMatrix, Timeline};
use perftrail_stats::NOISE_FLOOR;
use rayon::prelude::*;

use super::series::{ComparablePoints, Series, Sighting};
use super::tuning::{
    BEYOND_DOUBT, CHANCE_DEVIATIONS, CHANCE_MARGIN, FALSE_STEPS_PER_POINT, HISTORIES_PER_FALSE_ALARM,
    HOST_TO_STRAYS, MACHINE_MIN_PERCENT, MACHINE_MIN_TIMINGS, MIN_QUIET, MIN_RHYTHM_GAPS, NEARBY_POINTS,
    QUIET_AFTER_GAPS, RHYTHM_GAPS,
};

/// A thread takes at least this many series at once, since one series is quick.
const MIN_SERIES_PER_BATCH: usize = 64;
const TIMING_UNIT: &str = "sec/op";

/// Sightings by their kind and position. Each group becomes one change.
type Groups = BTreeMap<(ChangeKind, usize), Vec<Sighting>>;

/// What a stream shows at one moment.
pub struct Findings {
    /// They have no ids and no causes yet.
    pub changes: Vec<Change>,
    /// When the job will count as quiet unless another run comes, if that is still to come.
    pub quiet_from: Option<Timestamp>,
}

/// `levels` has every point of the timeline.
pub fn find_changes(timeline: &Timeline, levels: &LevelMatrix, now: Timestamp) -> Findings {
    let mut groups = Groups::new();
    for sighting in all_sightings(timeline, levels) {
        // A drift has no sharp start, so all of a stream's are one change.
        let position = if sighting.kind == ChangeKind::Drift { 0 } else { sighting.position };
        groups.entry((sighting.kind, position)).or_default().push(sighting);
    }
    gather_strays(&mut groups);

    let timings = levels.series.keys().filter(|key| &*key.unit == TIMING_UNIT).count();
    let mut changes = Vec::new();
    for mut sightings in groups.into_values() {
        drop_what_chance_explains(&mut sightings, levels.series.len(), timeline.points.len());
        if !sightings.is_empty() {
            changes.push(change_of(sightings, timeline, timings));
        }
    }

    let quiet_from = quiet_from(timeline);
    if quiet_from.is_some_and(|time| time <= now) {
        changes.push(change_at(ChangeKind::Quiet, timeline, timeline.points.len() - 1));
        return Findings { changes, quiet_from: None };
    }
    Findings { changes, quiet_from }
}

/// Sets what follows from a change's series: their order, their owners, and whether all have recovered.
pub fn sum_up(change: &mut Change, policy: &Policy) {
    change.series.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(b.size().total_cmp(&a.size())));
    let owners_of = |series: &ChangedSeries| policy.treatment(&series.pkg, &series.name, &series.unit).owners;
    change.owners = change.series.iter().flat_map(owners_of).cloned().collect();
    let regressed: Vec<_> =
        change.series.iter().filter(|series| series.verdict == Verdict::Regressed).collect();
    change.is_recovered = !regressed.is_empty() && regressed.iter().all(|series| series.recovered);
}

fn all_sightings(timeline: &Timeline, levels: &LevelMatrix) -> Vec<Sighting> {
    let comparable = ComparablePoints::of(timeline);
    let of_column = |column: usize| {
        let Some((key, better)) = levels.series.get_index(column) else { return Vec::new() };
        let treatment = timeline.policy.treatment(&key.pkg, &key.name, &key.unit);
        if treatment.mute.is_some() {
            return Vec::new();
        }
        let better = treatment.better.unwrap_or(*better);
        Series { key, better, treatment, levels: levels.column(column) }.sightings(&comparable)
    };
    (0..levels.series.len())
        .into_par_iter()
        .with_min_len(MIN_SERIES_PER_BATCH)
        .flat_map_iter(of_column)
        // What happened in the inherited points is in the inbox of their own branch.
        .filter(|sighting| sighting.position >= timeline.inherited)
        .collect()
}

/// A few series that step next to where many do belong to that step.
fn gather_strays(groups: &mut Groups) {
    let steps: Vec<_> = groups.keys().copied().filter(|(kind, _)| *kind == ChangeKind::Regression).collect();
    for (kind, position) in steps {
        let needed = HOST_TO_STRAYS * groups[&(kind, position)].len();
        let host = groups
            .range((kind, position.saturating_sub(NEARBY_POINTS))..=(kind, position + NEARBY_POINTS))
            .filter(|(_, sightings)| sightings.len() >= needed)
            .max_by_key(|(_, sightings)| sightings.len());
        if let Some((&host, _)) = host
            && let Some(strays) = groups.remove(&(kind, position))
        {
            groups.entry(host).or_default().extend(strays);
        }
    }
}

/// Even a rare false step fills the inbox of a large suite. So a step must be shared by more series than
/// chance gives at one commit, or stand out among all the points of the suite.
fn drop_what_chance_explains(sightings: &mut Vec<Sighting>, series: usize, points: usize) {
    let by_chance = FALSE_STEPS_PER_POINT * series as f64;
    if sightings.len() as f64 > by_chance + CHANCE_DEVIATIONS * by_chance.sqrt() + CHANCE_MARGIN {
        return;
    }
    // The greatest of n normal values is about √(2 ln n).
    let tries = HISTORIES_PER_FALSE_ALARM * (series * points) as f64;
    let beyond_chance = (2.0 * tries.ln()).sqrt();
    sightings.retain(|sighting| {
        let needed = if sighting.series.size() >= NOISE_FLOOR { beyond_chance } else { BEYOND_DOUBT };
        sighting.strength >= needed
    });
}

/// `timings` is how many series of the stream are timings. The first sighting gives the change its place.
fn change_of(sightings: Vec<Sighting>, timeline: &Timeline, timings: usize) -> Change {
    let Sighting { kind, position, previous, .. } = sightings[0];
    let mut change = change_at(kind, timeline, position);
    change.series = sightings.into_iter().map(|sighting| sighting.series).collect();
    if previous < position {
        change.previous_commit = Some(timeline.points[previous].commit.clone());
    }
    if kind == ChangeKind::Regression
        && change.series.iter().all(|series| series.verdict != Verdict::Regressed)
    {
        change.kind = ChangeKind::Improvement;
    }
    change.machine_may_be_the_cause = nearly_all_moved_one_way(&change.series, timings);
    sum_up(&mut change, &timeline.policy);
    change
}

fn change_at(kind: ChangeKind, timeline: &Timeline, position: usize) -> Change {
    let point = &timeline.points[position];
    Change { position, commit: Some(point.commit.clone()), ..Change::new(kind, point.commit_time) }
}

fn nearly_all_moved_one_way(series: &[ChangedSeries], timings: usize) -> bool {
    let moved = |verdict| {
        series.iter().filter(|series| series.verdict == verdict && &*series.unit == TIMING_UNIT).count()
    };
    let most = moved(Verdict::Regressed).max(moved(Verdict::Improved));
    most >= MACHINE_MIN_TIMINGS && 100 * most >= MACHINE_MIN_PERCENT * timings
}

/// None for a job without a rhythm, and for a history that was only imported.
fn quiet_from(timeline: &Timeline) -> Option<Timestamp> {
    let own_points = &timeline.points[timeline.inherited..];
    let mut gaps: Vec<_> = own_points
        .windows(2)
        .rev()
        .take(RHYTHM_GAPS)
        .map(|pair| pair[1].commit_time.duration_since(pair[0].commit_time))
        .collect();
    if gaps.len() < MIN_RHYTHM_GAPS {
        return None;
    }
    gaps.sort_unstable();
    let longest_gap = MIN_QUIET.max(gaps[gaps.len() / 2] * QUIET_AFTER_GAPS);
    let last_run =
        own_points.iter().filter(|point| !point.context.is_imported).map(|point| point.run_time).max()?;
    last_run.checked_add(longest_gap).ok()
}
