//! What a stream's history shows: one finding for each cause, not for each series.

use perftrail_stats::NOISE_FLOOR;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use perftrail_bench::{Better, SeriesKey, Treatment, Verdict};
use perftrail_stats::detect_changes;
use perftrail_store::{Kind, Level};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::timeline::{Matrix, Timeline};
use crate::explain::Cause;

/// A step is often placed a point or two off in a noisy series.
pub const NEARBY: usize = 2;
/// A series is missing after this many points without it, so that a partial upload is no alarm.
const MISSING_AFTER: usize = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    /// The first point that shows it.
    pub position: usize,
    pub commit: String,
    pub commit_time: Timestamp,
    pub previous_commit: Option<String>,
    /// The worst first.
    pub series: Vec<ChangedSeries>,
    pub owners: BTreeSet<String>,
    pub is_recovered: bool,
    pub machine_may_be_the_cause: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ChangedSeries {
    pub pkg: Arc<str>,
    pub name: Arc<str>,
    pub unit: Arc<str>,
    /// The level after over the level before; null from zero.
    pub ratio: Option<f64>,
    pub verdict: Verdict,
    /// The level has returned since.
    pub recovered: bool,
    /// Known only where there are profiles from before and after.
    #[serde(default)]
    pub cause: Option<Cause>,
}

/// One series' share of a finding.
struct Sighting {
    kind: Kind,
    position: usize,
    previous: usize,
    series: ChangedSeries,
    /// Of a step; infinite for what is no matter of chance.
    strength: f64,
}

impl ChangedSeries {
    /// The size of the change, on which twice and half weigh the same.
    pub fn size(&self) -> f64 {
        self.ratio.map_or(std::f64::consts::LN_2, |ratio| ratio.abs().ln().abs().min(3.0))
    }

    pub fn key(&self) -> SeriesKey {
        SeriesKey { pkg: self.pkg.clone(), name: self.name.clone(), unit: self.unit.clone() }
    }
}

/// Also returns when the job will count as quiet, if that is still to come.
pub fn examine(timeline: &Timeline, matrix: &Matrix, now: Timestamp) -> (Vec<Finding>, Option<Timestamp>) {
    let comparable = |(range, fixed): (Range<usize>, Option<&str>)| {
        let has_baseline = |position: &usize| {
            fixed.is_none() || timeline.points[*position].0.baseline_commit.as_deref() == fixed
        };
        (Vec::from_iter(range.filter(has_baseline)), fixed.is_some())
    };
    let stretches: Vec<_> = timeline.stretches().into_iter().map(comparable).collect();
    let sight = |index: usize| {
        let Some((key, better)) = matrix.series.get_index(index) else { return Vec::new() };
        let treatment = timeline.policy.treatment(&key.pkg, &key.name, &key.unit);
        if treatment.mute.is_some() {
            return Vec::new();
        }
        let (levels, series) =
            (matrix.levels_of(index), Series { key, better: treatment.better.unwrap_or(*better), treatment });
        let shifts =
            stretches.iter().flat_map(|(positions, by_ratio)| series.shifts(&levels, positions, *by_ratio));
        shifts
            .chain(series.absence(&levels))
            .filter(|sighting| sighting.position >= timeline.inherited)
            .collect()
    };
    let mut groups = BTreeMap::<_, Vec<Sighting>>::new();
    for sighting in
        (0..matrix.series.len()).into_par_iter().with_min_len(64).flat_map_iter(sight).collect::<Vec<_>>()
    {
        // A drift has no sharp start, so all of a stream's are one finding.
        groups
            .entry((sighting.kind, if sighting.kind == Kind::Drift { 0 } else { sighting.position }))
            .or_default()
            .push(sighting);
    }
    gather_strays(&mut groups);
    groups.values_mut().for_each(|sightings| {
        drop_what_chance_explains(sightings, matrix.series.len(), timeline.points.len())
    });
    groups.retain(|_, sightings| !sightings.is_empty());

    let timings = matrix.series.keys().filter(|key| &*key.unit == "sec/op").count();
    let mut findings: Vec<_> =
        groups.into_values().map(|sightings| finding(timeline, sightings, timings)).collect();
    let quiet_from = quiet_from(timeline);
    if quiet_from.is_some_and(|time| time <= now) {
        findings.push(at(timeline, Kind::Quiet, timeline.points.len() - 1, None));
    }
    (findings, quiet_from.filter(|time| *time > now))
}

struct Series<'a> {
    key: &'a SeriesKey,
    better: Better,
    treatment: Treatment<'a>,
}

impl Series<'_> {
    fn shifts(&self, levels: &[Level], positions: &[usize], by_ratio: bool) -> Vec<Sighting> {
        let signal =
            positions.iter().map(|&position| (position, levels[position])).map(|(position, level)| {
                (position, f64::from(if by_ratio { level.center } else { level.value }))
            });
        let (positions, values): (Vec<_>, Vec<_>) = signal.filter(|(_, value)| value.is_finite()).unzip();
        let changes = detect_changes(&values);
        let counts = |before: f64, after: f64| self.treatment.counts((after / before - 1.0).abs());
        let shift = |kind, index: usize, before: f64, after: f64| {
            let verdict = if (after > before) == (self.better == Better::Lower) {
                Verdict::Regressed
            } else {
                Verdict::Improved
            };
            self.sighting(
                kind,
                positions[index],
                positions[index.saturating_sub(1)],
                Some(after / before).filter(|ratio| ratio.is_finite()),
                verdict,
            )
        };

        let (mut sightings, mut levels_before) = (Vec::<Sighting>::new(), Vec::new());
        for step in changes.steps.iter().filter(|step| counts(step.before, step.after)) {
            let sighting = Sighting {
                strength: step.strength,
                ..shift(Kind::Regression, step.index, step.before, step.after)
            };
            let mut is_only_a_return = false;
            for (earlier, (before, after)) in
                sightings.iter_mut().zip(&levels_before).filter(|(earlier, _)| {
                    earlier.series.verdict == Verdict::Regressed && !earlier.series.recovered
                })
            {
                // 0 at the old level, and 1 at the regressed one.
                let remaining = (step.after - before) / (after - before);
                earlier.series.recovered = remaining <= 0.25;
                is_only_a_return |= f64::abs(remaining) <= 0.25;
            }
            if !is_only_a_return {
                sightings.push(sighting);
                levels_before.push((step.before, step.after));
            }
        }
        let drifts = changes
            .drifts
            .iter()
            .filter(|drift| drift.end + 1 == values.len() && counts(drift.before, drift.after));
        sightings.extend(
            drifts
                .map(|drift| shift(Kind::Drift, drift.start, drift.before, drift.after))
                .filter(|drift| drift.series.verdict == Verdict::Regressed),
        );
        sightings
    }

    /// A failure that still stands, or a series that reported regularly and has stopped.
    fn absence(&self, levels: &[Level]) -> Option<Sighting> {
        let last = levels.iter().rposition(|level| level.is_present())?;
        if levels.len() - last > MISSING_AFTER {
            let was_regular =
                levels[..=last].iter().rev().take_while(|level| level.is_present()).nth(2).is_some();
            return was_regular.then(|| self.sighting(Kind::Missing, last + 1, last, None, Verdict::Removed));
        }
        let first = last + 1 - levels[..=last].iter().rev().take_while(|level| level.has_failed()).count();
        (first <= last)
            .then(|| self.sighting(Kind::Failure, first, first.saturating_sub(1), None, Verdict::Failed))
    }

    fn sighting(
        &self,
        kind: Kind,
        position: usize,
        previous: usize,
        ratio: Option<f64>,
        verdict: Verdict,
    ) -> Sighting {
        let SeriesKey { pkg, name, unit } = self.key.clone();
        Sighting {
            kind,
            position,
            previous,
            strength: f64::INFINITY,
            series: ChangedSeries { pkg, name, unit, ratio, verdict, recovered: false, cause: None },
        }
    }
}

/// A few series that step next to where many do belong to that step.
fn gather_strays(groups: &mut BTreeMap<(Kind, usize), Vec<Sighting>>) {
    for stray in Vec::from_iter(groups.keys().copied().filter(|(kind, _)| *kind == Kind::Regression)) {
        let near = groups.range((stray.0, stray.1.saturating_sub(NEARBY))..=(stray.0, stray.1 + NEARBY));
        let host = near
            .filter(|(_, many)| many.len() >= 3 * groups[&stray].len())
            .max_by_key(|(_, many)| many.len())
            .map(|(host, _)| *host);
        if let Some((host, strays)) = host.and_then(|host| Some((host, groups.remove(&stray)?))) {
            groups.entry(host).or_default().extend(strays);
        }
    }
}

/// Even a rare false step fills the inbox of a large suite. So a step must be shared by more series
/// than chance gives at one commit, or stand out among all the points of the suite.
fn drop_what_chance_explains(sightings: &mut Vec<Sighting>, series: usize, points: usize) {
    const FALSE_STEPS_PER_POINT: f64 = 0.0005;
    const BEYOND_DOUBT: f64 = 12.0;
    let by_chance = FALSE_STEPS_PER_POINT * series as f64;
    if sightings.len() as f64 <= by_chance + 4.0 * by_chance.sqrt() + 2.0 {
        let needed = (2.0 * (100.0 * (series * points) as f64).ln()).sqrt();
        sightings.retain(|sighting| {
            sighting.strength >= if sighting.series.size() >= NOISE_FLOOR { needed } else { BEYOND_DOUBT }
        });
    }
}

fn finding(timeline: &Timeline, sightings: Vec<Sighting>, timings: usize) -> Finding {
    let Sighting { kind, position, previous, .. } = sightings[0];
    let series: Vec<_> = sightings.into_iter().map(|sighting| sighting.series).collect();
    let regressed = || series.iter().filter(|series| series.verdict == Verdict::Regressed);
    let moved = |verdict| {
        series.iter().filter(|series| series.verdict == verdict && &*series.unit == "sec/op").count()
    };
    let most_one_way = moved(Verdict::Regressed).max(moved(Verdict::Improved));
    let kind =
        if kind == Kind::Regression && regressed().next().is_none() { Kind::Improvement } else { kind };
    Finding {
        machine_may_be_the_cause: most_one_way >= 10 && most_one_way * 5 >= timings * 4,
        series,
        ..at(timeline, kind, position, (previous < position).then_some(previous))
    }
    .summed_up(timeline)
}

impl Finding {
    /// With the order, owners and recovery that follow from its series.
    pub fn summed_up(mut self, timeline: &Timeline) -> Self {
        self.series.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(b.size().total_cmp(&a.size())));
        self.owners = self
            .series
            .iter()
            .flat_map(|series| timeline.policy.treatment(&series.pkg, &series.name, &series.unit).owners)
            .cloned()
            .collect();
        let regressed = || self.series.iter().filter(|series| series.verdict == Verdict::Regressed);
        self.is_recovered = regressed().next().is_some() && regressed().all(|series| series.recovered);
        self
    }
}

fn at(timeline: &Timeline, kind: Kind, position: usize, previous: Option<usize>) -> Finding {
    let (point, previous_commit) =
        (&timeline.points[position].0, previous.map(|previous| timeline.points[previous].0.commit.clone()));
    let (commit, commit_time) = (point.commit.clone(), point.commit_time);
    Finding {
        kind,
        position,
        commit,
        commit_time,
        previous_commit,
        series: Vec::new(),
        owners: BTreeSet::new(),
        is_recovered: false,
        machine_may_be_the_cause: false,
    }
}

/// Three of its usual gaps after a job's last run, and at least four days, which spans a weekend.
fn quiet_from(timeline: &Timeline) -> Option<Timestamp> {
    let own = &timeline.points[timeline.inherited..];
    let mut gaps: Vec<_> = own
        .windows(2)
        .rev()
        .take(20)
        .map(|pair| pair[1].0.commit_time.duration_since(pair[0].0.commit_time))
        .collect();
    gaps.sort_unstable();
    let usual = *gaps.get(gaps.len() / 2).filter(|_| gaps.len() >= 4)?;
    let last_run =
        own.iter().filter(|(point, _)| !point.context.is_imported).map(|(point, _)| point.run_time).max()?;
    last_run.checked_add((usual * 3).max(SignedDuration::from_hours(96))).ok()
}
