//! A stream as people think of it: with the history that it inherited, and with renames applied.

use std::collections::HashSet;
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
    pub fn timeline(&self, stream: &Stream) -> Result<Timeline, ServiceError> {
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

    /// Series that a rename would join stay apart if one point has both: they are different things.
    pub(super) fn matrix(&self, timeline: &Timeline, range: Range<usize>) -> Result<Matrix, ServiceError> {
        let stored = timeline
            .sources
            .iter()
            .map(|source| self.index.series(*source))
            .collect::<Result<Vec<_>, _>>()?;
        let (points, mut kept_apart) = (&timeline.points[range], HashSet::new());
        loop {
            let mut series = IndexMap::new();
            let mut row_of = |(key, better): &(SeriesKey, Better)| {
                let renamed =
                    Some(timeline.policy.renamed(key)).filter(|renamed| !kept_apart.contains(renamed));
                series.insert_full(renamed.unwrap_or_else(|| key.clone()), *better).0
            };
            let rows: Vec<Vec<_>> =
                stored.iter().map(|source| source.iter().map(&mut row_of).collect()).collect();

            let (width, mut collisions) = (series.len(), HashSet::new());
            let mut levels = vec![Level::ABSENT; points.len() * width];
            self.index.read_levels(
                &Vec::from_iter(points.iter().map(|(point, _)| point)),
                |position, number, level| {
                    if let Some(&row) = rows[points[position].1].get(number).filter(|_| level.is_present())
                        && std::mem::replace(&mut levels[position * width + row], level).is_present()
                    {
                        collisions.insert(row);
                    }
                },
            )?;
            let known = kept_apart.len();
            kept_apart
                .extend(collisions.into_iter().filter_map(|row| Some(series.get_index(row)?.0.clone())));
            if kept_apart.len() == known {
                return Ok(Matrix { series, levels, width });
            }
        }
    }
}

impl Matrix {
    pub fn levels_of(&self, series: usize) -> Vec<Level> {
        self.levels.iter().skip(series).step_by(self.width).copied().collect()
    }
}

impl Timeline {
    /// The repository's web page, as the latest run that knew it gave it.
    pub fn repository_url(&self) -> Option<&str> {
        self.points.iter().rev().find_map(|(point, _)| point.context.repository_url.as_deref())
    }

    /// The stretches within which levels are comparable, each with its fixed baseline if it has one.
    ///
    /// Against a fixed baseline the ratios cancel the machine's drift, and a new baseline starts a
    /// new stretch. Where baselines keep changing, only the experiment's own values say anything.
    pub fn stretches(&self) -> Vec<(Range<usize>, Option<&str>)> {
        let baseline = |position: usize| self.points[position].0.baseline_commit.as_deref();
        let (mut stretches, mut start) = (Vec::<(Range<usize>, Option<&str>)>::new(), 0);
        while start < self.points.len() {
            // A stray point or two with another baseline do not end the stretch.
            let next_alike = |last: &usize| {
                (last + 1..self.points.len()).take(3).find(|&next| baseline(next) == baseline(start))
            };
            let alike: Vec<_> = std::iter::successors(Some(start), next_alike)
                .take(if baseline(start).is_some() { usize::MAX } else { 1 })
                .collect();
            let fixed = baseline(start).filter(|_| alike.len() >= MIN_FIXED_BASELINE);
            let end = 1 + if fixed.is_some() { alike[alike.len() - 1] } else { start };
            match stretches.last_mut() {
                Some((last, None)) if fixed.is_none() => last.end = end,
                _ => stretches.push((start..end, fixed)),
            }
            start = end;
        }
        stretches
    }
}

pub fn policy_of(text: Option<&str>) -> Result<Policy, ServiceError> {
    Policy::parse(text.unwrap_or_default()).map_err(ServiceError::Invalid)
}
