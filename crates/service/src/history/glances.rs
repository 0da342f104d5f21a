//! Short stretches of many series at once, for small charts.

use std::collections::HashMap;

use jiff::Timestamp;
use perftrail_bench::SeriesKey;
use perftrail_store::{Level, Project, Stream};

use super::timeline::Timeline;
use crate::{Service, ServiceError};

const POINTS: usize = 48;

/// Which stretch of a series to show.
#[derive(Clone, Copy)]
pub enum Focus {
    Latest,
    /// The commit of this time, mostly with what led up to it.
    Commit(Timestamp),
    /// Both sides of a change at this time, as the detector saw them.
    Change(Timestamp),
}

#[derive(Debug, Default)]
pub struct Sparkline {
    /// Oldest first; NaN where there is none.
    pub values: Vec<f64>,
    pub are_ratios: bool,
    /// The position of the focus among `values`.
    pub mark: Option<usize>,
}

impl Service {
    /// In order of their first run.
    pub fn streams(&self, project: &Project) -> Result<Vec<Stream>, ServiceError> {
        Ok(self.index.streams(Some(project.id))?)
    }

    /// The series whose package and current name are wanted, each once, in the order of their logs.
    pub fn series_keys(
        &self,
        timeline: &Timeline,
        is_wanted: impl Fn(&str, &str) -> bool,
    ) -> Result<Vec<SeriesKey>, ServiceError> {
        let mut keys = indexmap::IndexSet::new();
        for source in &timeline.sources {
            let found = self.index.find_series(*source, |pkg, name| {
                is_wanted(pkg, &timeline.policy.current_name(Some(pkg), name))
            })?;
            keys.extend(found.iter().map(|(_, key)| timeline.policy.renamed(key)));
        }
        Ok(keys.into_iter().collect())
    }

    pub fn glances(
        &self,
        timeline: &Timeline,
        wanted: &[(SeriesKey, Focus)],
    ) -> Result<Vec<Sparkline>, ServiceError> {
        let policy = &timeline.policy;
        let mut members: HashMap<_, Vec<_>> =
            wanted.iter().map(|(key, _)| (policy.renamed(key), Vec::new())).collect();
        let names: std::collections::HashSet<_> = members.keys().map(|key| key.name.clone()).collect();
        for (source, stream_id) in timeline.sources.iter().enumerate() {
            let is_wanted = |pkg: &str, name: &str| names.contains(&*policy.current_name(Some(pkg), name));
            for (number, key) in self.index.find_series(*stream_id, is_wanted)? {
                members.entry(policy.renamed(&key)).and_modify(|found| found.push((source, number, key)));
            }
        }
        let stretches = timeline.stretches();
        let glance = |(key, focus): &(SeriesKey, Focus)| {
            let first_from = |time| timeline.points.partition_point(|(point, _)| point.commit_time < time);
            let (mark, ahead) = match *focus {
                Focus::Latest => (None, 0),
                Focus::Commit(time) => (Some(first_from(time)), POINTS / 6),
                Focus::Change(time) => (Some(first_from(time)), POINTS / 2),
            };
            let fixed = stretches.iter().find(|(range, baseline)| {
                matches!(focus, Focus::Change(_))
                    && baseline.is_some()
                    && mark.is_some_and(|mark| range.contains(&mark))
            });
            let within = fixed.map_or(0..timeline.points.len(), |(range, _)| range.clone());
            let end = mark.map_or(within.end, |mark| within.end.min(mark + 1 + ahead));
            let range = end.saturating_sub(POINTS).max(within.start)..end;
            let points = &timeline.points[range.clone()];

            let mut levels = vec![Level::ABSENT; points.len()];
            for (source, number, stored) in &members[&policy.renamed(key)] {
                let (positions, own): (Vec<_>, Vec<_>) = points
                    .iter()
                    .enumerate()
                    .filter(|(_, point)| point.1 == *source)
                    .map(|(position, point)| (position, &point.0))
                    .unzip();
                for (position, level) in positions.into_iter().zip(self.index.levels(&own, *number)?) {
                    // Where one point has two series that a rename joins, the one asked for counts.
                    if level.is_present() && (stored == key || !levels[position].is_present()) {
                        levels[position] = level;
                    }
                }
            }
            let are_ratios = fixed.is_some() && levels.iter().all(|level| level.value != 0.0)
                || levels.iter().all(|level| level.value.is_nan());
            let value = |(level, (point, _)): (&Level, &(perftrail_store::Point, usize))| match fixed {
                Some((_, baseline)) if point.baseline_commit.as_deref() != *baseline => f64::NAN,
                _ => f64::from(if are_ratios { level.center } else { level.value }),
            };
            let values = levels.iter().zip(points).map(value).collect();
            Ok(Sparkline {
                values,
                are_ratios,
                mark: mark.filter(|mark| range.contains(mark)).map(|mark| mark - range.start),
            })
        };
        wanted.iter().map(glance).collect()
    }
}
