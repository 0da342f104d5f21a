//! Reads a stream as people think of it: with the history that it inherits, and with renames applied.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use perftrail_bench::{Better, Metadata, Policy, SeriesKey};
use perftrail_model::{LevelMatrix, Point, Stream, Timeline};
use perftrail_store::Index;

use crate::error::ServiceError;
use crate::validate::parse_policy;

/// A series as one stream stores it. Several may make up one series of a timeline, since a timeline spans
/// branches and renames.
pub struct StoredSeries {
    pub stream_id: u64,
    /// Its number within the stream.
    pub number: usize,
    /// Its name as it was recorded.
    pub key: SeriesKey,
}

impl StoredSeries {
    /// Picks the points that are of this series' stream. Also returns their indexes within `points`.
    pub fn own_points<'a>(&self, points: &'a [Point]) -> (Vec<usize>, Vec<&'a Point>) {
        points.iter().enumerate().filter(|(_, point)| point.stream_id == self.stream_id).unzip()
    }
}

/// Follows `--history-branch` from branch to branch, and takes from each the points before the fork.
pub fn load(index: &Index, stream: &Stream) -> Result<Timeline, ServiceError> {
    let streams = index.streams(stream.project_id)?;
    let mut timeline = Timeline::default();
    let mut next = Some(stream);
    while let Some(source) = next
        && !timeline.stream_ids.contains(&source.id)
    {
        let mut points = index.points(source.id)?;
        let parent_branch = points.iter().rev().find_map(|point| point.context.history_branch.clone());
        if let Some(fork) = timeline.points.first() {
            points.retain(|point| point.commit_time < fork.commit_time);
        }
        if source.id != stream.id {
            timeline.inherited += points.len();
        }
        timeline.points.splice(..0, points);
        timeline.stream_ids.push(source.id);

        let parent_key = parent_branch.map(|branch| Metadata { branch: Some(branch), ..source.key.clone() });
        next = streams.iter().find(|other| Some(&other.key) == parent_key.as_ref());
    }
    let latest_measured = timeline.points.iter().rev().find(|point| !point.context.is_imported);
    timeline.policy = parse_policy(latest_measured.and_then(|point| point.context.policy.as_deref()))?;
    Ok(timeline)
}

/// The series whose recorded package and name are wanted, from all streams of a timeline.
pub fn find_series(
    index: &Index,
    timeline: &Timeline,
    is_wanted: impl Fn(&str, &str) -> bool,
) -> Result<Vec<StoredSeries>, ServiceError> {
    let mut found = Vec::new();
    for &stream_id in &timeline.stream_ids {
        let of_stream = index.find_series(stream_id, &is_wanted)?;
        found.extend(of_stream.into_iter().map(|(number, key)| StoredSeries { stream_id, number, key }));
    }
    Ok(found)
}

/// The levels of all series at `points`, which are some of the timeline's.
///
/// Series that a rename would join stay apart if one point has both, since then they are different things.
/// That shows only while reading, which then starts again.
pub fn levels(index: &Index, timeline: &Timeline, points: &[Point]) -> Result<LevelMatrix, ServiceError> {
    let mut stored = Vec::new();
    for &stream_id in &timeline.stream_ids {
        stored.push((stream_id, index.series(stream_id)?));
    }
    let mut kept_apart = HashSet::new();
    loop {
        let mut series = IndexMap::new();
        let mut columns_by_stream = HashMap::new();
        for (stream_id, keys) in &stored {
            columns_by_stream
                .insert(*stream_id, assign_columns(&mut series, keys, &timeline.policy, &kept_apart));
        }
        let columns_by_point: Vec<&[usize]> =
            points.iter().map(|point| &*columns_by_stream[&point.stream_id]).collect();

        let mut matrix = LevelMatrix::new(series, points.len());
        let mut collisions = HashSet::new();
        index.visit_levels(points, |point, number, level| {
            if level.is_present()
                && let Some(&column) = columns_by_point[point].get(number)
                && matrix.replace(point, column, level).is_present()
            {
                collisions.insert(column);
            }
        })?;

        let known = kept_apart.len();
        kept_apart.extend(
            collisions.into_iter().filter_map(|column| Some(matrix.series.get_index(column)?.0.clone())),
        );
        if kept_apart.len() == known {
            return Ok(matrix);
        }
    }
}

/// Adds one stream's series to `series` under their current names, and returns the column of each.
fn assign_columns(
    series: &mut IndexMap<SeriesKey, Better>,
    stored: &[(SeriesKey, Better)],
    policy: &Policy,
    kept_apart: &HashSet<SeriesKey>,
) -> Vec<usize> {
    let mut columns = Vec::with_capacity(stored.len());
    for (key, better) in stored {
        let renamed = policy.renamed(key);
        let key = if kept_apart.contains(&renamed) { key.clone() } else { renamed };
        columns.push(series.insert_full(key, *better).0);
    }
    columns
}
