//! A stream as people think of it: with the history that it inherited, and with renames applied.

use std::ops::Range;

use indexmap::IndexMap;
use perftrail_bench::{Better, Metadata, Policy, SeriesKey};
use perftrail_store::{Level, Point, Stream};

use crate::{Service, ServiceError};

/// Fewer points against one baseline are too few to show a step.
const MIN_FIXED_BASELINE: usize = 6;

pub struct Timeline {
    /// Oldest first, each with the index of its source.
    pub points: Vec<(Point, usize)>,
    /// How many of the first points are inherited from another branch.
    pub inherited: usize,
    /// That of the latest commit.
    pub policy: Policy,
    /// The ids of the streams that the points are from; its own first.
    pub sources: Vec<u64>,
}

/// The levels of each renamed series at some points.
pub struct Matrix {
    pub series: IndexMap<SeriesKey, Better>,
    levels: Vec<Level>,
    width: usize,
}

impl Service {
    pub(super) fn timeline(&self, stream: &Stream) -> Result<Timeline, ServiceError> {
        let streams = self.index.streams(Some(stream.project_id))?;
        let mut timeline =
            Timeline { points: Vec::new(), inherited: 0, policy: Policy::default(), sources: Vec::new() };
        let mut source = Some(stream);
        while let Some(stream) = source.filter(|stream| !timeline.sources.contains(&stream.id)) {
            let points = self.index.points(stream.id)?;
            let parent = points
                .iter()
                .rev()
                .find_map(|point| point.context.history_branch.clone())
                .map(|branch| Metadata { branch: Some(branch), ..stream.key.clone() });
            let fork = timeline.points.first().map(|(first, _)| first.commit_time);
            let earlier: Vec<_> = points
                .into_iter()
                .filter(|point| fork.is_none_or(|fork| point.commit_time < fork))
                .map(|point| (point, timeline.sources.len()))
                .collect();
            timeline.inherited += if timeline.sources.is_empty() { 0 } else { earlier.len() };
            timeline.points.splice(..0, earlier);

            timeline.sources.push(stream.id);
            source = streams.iter().find(|other| Some(&other.key) == parent.as_ref());
        }
        let latest = timeline.points.iter().rev().find(|(point, _)| !point.context.is_imported);
        timeline.policy = policy_of(latest.and_then(|(point, _)| point.context.policy.as_deref()))?;
        Ok(timeline)
    }

    pub(super) fn matrix(&self, timeline: &Timeline, range: Range<usize>) -> Result<Matrix, ServiceError> {
        let mut series = IndexMap::new();
        let mut row_of =
            |(key, better): &(SeriesKey, Better)| series.insert_full(timeline.policy.renamed(key), *better).0;
        let of_source =
            |source: &u64| Ok(Vec::from_iter(self.index.series(*source)?.iter().map(&mut row_of)));
        let rows = timeline.sources.iter().map(of_source).collect::<Result<Vec<_>, ServiceError>>()?;

        let (points, width) = (&timeline.points[range], series.len());
        let mut levels = vec![Level::ABSENT; points.len() * width];
        self.index.read_levels(
            &Vec::from_iter(points.iter().map(|(point, _)| point)),
            |position, number, level| {
                if let Some(row) = rows[points[position].1].get(number).filter(|_| level.is_present()) {
                    levels[position * width + row] = level;
                }
            },
        )?;
        Ok(Matrix { series, levels, width })
    }
}

impl Matrix {
    pub fn levels_of(&self, series: usize) -> Vec<Level> {
        self.levels.iter().skip(series).step_by(self.width).copied().collect()
    }
}

impl Timeline {
    /// The stretches within which levels are comparable, and whether their ratios are the signal.
    ///
    /// Against a fixed baseline the ratios cancel the machine's drift, and a new baseline starts a
    /// new stretch. Where baselines keep changing, only the experiment's own values say anything.
    pub fn stretches(&self) -> Vec<(Range<usize>, bool)> {
        let (mut stretches, mut start) = (Vec::<(Range<usize>, bool)>::new(), 0);
        for same in self.points.chunk_by(|a, b| a.0.baseline_commit == b.0.baseline_commit) {
            let (end, is_fixed) =
                (start + same.len(), same[0].0.baseline_commit.is_some() && same.len() >= MIN_FIXED_BASELINE);
            match stretches.last_mut() {
                Some((last, false)) if !is_fixed => last.end = end,
                _ => stretches.push((start..end, is_fixed)),
            }
            start = end;
        }
        stretches
    }
}

pub fn policy_of(text: Option<&str>) -> Result<Policy, ServiceError> {
    Policy::parse(text.unwrap_or_default()).map_err(ServiceError::Invalid)
}
