//! Reads a stream as people think of it: with the history that it inherits, and with renames applied.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use perftrail_bench::{Better, Metadata, Policy, SeriesKey};
use perftrail_model::{BranchPoints, LevelMatrix, Point, SavedRun, Stream, Timeline};
use perftrail_store::{Index, Vicinity};

use super::line::Line;
use crate::error::ServiceError;
use crate::validate::parse_policy;

/// Twice as many as a run is set beside, since a force push may have taken half of them off the branch.
const POINTS_BEFORE_A_RUN: usize = 40;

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

/// A branch's first run has no stream yet, so it is judged by the branch that its history starts from.
pub fn stream_of(index: &Index, run: &SavedRun) -> Result<Option<Stream>, ServiceError> {
    if let Some(own) = index.stream_of(run.project_id, &run.metadata)? {
        return Ok(Some(own));
    }
    let on_parent_branch = Metadata { branch: run.context.history_branch.clone(), ..run.metadata.clone() };
    Ok(index.stream_of(run.project_id, &on_parent_branch)?)
}

/// How much of a history to read.
#[derive(Clone, Copy)]
pub enum Extent {
    Whole,
    /// All of the stream's own points, after about so many that it inherits.
    Own {
        inherited: usize,
    },
    /// Its own points in this vicinity, and where those run out, as many that it inherits.
    Near(Vicinity),
}

impl Extent {
    pub fn latest(points: usize) -> Self {
        Self::Near(Vicinity::latest(points))
    }

    /// The points before a run, and a few after it. `stream` is the run's [`stream_of`].
    pub fn before(index: &Index, stream: &Stream, run: &SavedRun) -> Result<Self, ServiceError> {
        let ancestor = Line::of_run(run).time_of_fork(index, stream)?;
        let time = if stream.key.branch == run.metadata.branch {
            // Either commit may have been dated by a clock that is behind.
            ancestor.max(run.metadata.commit_time)
        } else {
            ancestor.or(run.metadata.commit_time)
        };
        Ok(Self::Near(Vicinity { time: time.unwrap_or_default(), points: POINTS_BEFORE_A_RUN }))
    }

    fn of_own_stream(self) -> Option<Vicinity> {
        if let Self::Near(vicinity) = self { Some(vicinity) } else { None }
    }

    /// `first` is the earliest point so far of the timeline that inherits from `source`.
    fn of_source(
        self,
        index: &Index,
        source: &Stream,
        first: Option<&Point>,
    ) -> Result<Option<Vicinity>, ServiceError> {
        let (Self::Own { inherited: points } | Self::Near(Vicinity { points, .. })) = self else {
            return Ok(None);
        };
        let Some(first) = first else { return Ok(Some(Vicinity::latest(points))) };
        let fork = Line::of_point(first).time_of_fork(index, source)?;
        Ok(Some(Vicinity { time: fork.unwrap_or(first.commit_time), points }))
    }
}

/// Follows `--history-branch` from branch to branch, and takes from each the points before the fork.
pub fn load(index: &Index, stream: &Stream, extent: Extent) -> Result<Timeline, ServiceError> {
    let mut timeline = Timeline::default();
    let mut next = Some(stream.clone());
    while let Some(source) = next.take()
        && !timeline.stream_ids.contains(&source.id)
    {
        let near = if source.id == stream.id {
            extent.of_own_stream()
        } else {
            extent.of_source(index, &source, timeline.points.first())?
        };
        let BranchPoints { mut points, off_branch, may_lack_older } = index.points(&source, near)?;
        let parent_branch = points.iter().rev().find_map(|point| point.context.history_branch.clone());
        if let Some(first) = timeline.points.first() {
            keep_before_fork(index, stream, &mut points, first)?;
        }
        if source.id == stream.id {
            timeline.off_branch = off_branch;
        } else {
            timeline.inherited += points.len();
        }
        timeline.points.splice(..0, points);
        timeline.stream_ids.push(source.id);
        timeline.may_lack_older = may_lack_older;
        if parent_branch.is_some() && !may_lack_older {
            next = index.stream_of(stream.project_id, &Metadata { branch: parent_branch, ..source.key })?;
        }
    }
    let latest_measured = timeline.points.iter().rev().find(|point| !point.context.is_imported);
    timeline.policy = parse_policy(latest_measured.and_then(|point| point.context.policy.as_deref()))?;
    Ok(timeline)
}

/// Keeps the points up to the nearest ancestor of `first`, or where none is known, those that are older.
fn keep_before_fork(
    index: &Index,
    stream: &Stream,
    points: &mut Vec<Point>,
    first: &Point,
) -> Result<(), ServiceError> {
    match Line::of_point(first).nearest_among(index, stream, points)? {
        Some(fork) => points.truncate(fork + 1),
        None => points.retain(|point| point.commit_time < first.commit_time),
    }
    Ok(())
}

/// The series whose recorded package and name are wanted, from all streams of a timeline.
///
/// The current name of each must start with one of `prefixes`, or else its recorded one.
pub fn find_series(
    index: &Index,
    timeline: &Timeline,
    prefixes: &[&str],
    is_wanted: impl Fn(&str, &str) -> bool,
) -> Result<Vec<StoredSeries>, ServiceError> {
    // A rename may give any series such a name.
    let prefixes = if timeline.policy.has_renames() { &[""] } else { prefixes };
    let mut found = Vec::new();
    for &stream_id in &timeline.stream_ids {
        let of_stream = index.find_series(stream_id, prefixes, &is_wanted)?;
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
