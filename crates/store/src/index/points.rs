//! Reads a stream's points in the order of its branch: all of them, or only those near one time.

use jiff::Timestamp;
use perftrail_model::{BranchPoints, Point, Stream, in_branch_order};
use rusqlite::{OptionalExtension, Params, params};

use super::{Commits, Index, stored_column};
use crate::error::StoreError;

/// Clocks differ and jobs finish out of order, so a vicinity also has this many points after its time.
const LATER_POINTS: usize = 10;
/// It has the points that were saved last too, since those know best where the branch is.
const LAST_SAVED_POINTS: usize = 3;
/// Ancestry orders a vicinity's points as far as this many commits reach, and commit times order the rest.
const MAX_COMMITS_FOLLOWED: usize = 1000;

/// The points of a stream around one time. Reading them costs the same however long the history is.
#[derive(Clone, Copy)]
pub struct Vicinity {
    pub time: Timestamp,
    /// How many points up to that time it has, of which at least half are still on the branch.
    pub points: usize,
}

impl Vicinity {
    pub fn latest(points: usize) -> Self {
        Self { time: Timestamp::MAX, points }
    }
}

impl Index {
    /// In the order of the stream's branch, whatever the order in which they were saved.
    pub fn points(&self, stream: &Stream, near: Option<Vicinity>) -> Result<BranchPoints, StoreError> {
        self.read_commits(stream.project_id, stream.key.repository.as_deref(), |commits| {
            commits.points(stream.id, near)
        })
    }
}

impl Commits<'_> {
    /// The commit time of a stream's point, if it has one for this commit.
    pub fn time_of_point(&self, stream_id: u64, hash: &str) -> Result<Option<Timestamp>, StoreError> {
        let sql = "SELECT commit_second FROM points WHERE stream_id = ? AND hash = ?";
        let mut query = self.connection.prepare_cached(sql)?;
        let second = query.query_row(params![stream_id, hash], |row| row.get(0)).optional()?;
        Ok(second.and_then(|second| Timestamp::from_second(second).ok()))
    }

    pub(super) fn points(&self, stream_id: u64, near: Option<Vicinity>) -> Result<BranchPoints, StoreError> {
        let Some(Vicinity { time, points: asked }) = near else {
            let points = self.select_points(stream_id, "stream_id = ?", [stream_id])?;
            return in_branch_order(points, |commit| self.predecessor(commit));
        };
        // Force pushes may have taken most of them off the branch.
        let mut wanted = asked;
        loop {
            let found = self.points_near(stream_id, Vicinity { time, points: wanted })?;
            let early = found.points.iter().filter(|point| point.commit_time.as_second() <= time.as_second());
            if !found.may_lack_older || 2 * early.count() >= asked {
                return Ok(found);
            }
            wanted *= 2;
        }
    }

    fn points_near(&self, stream_id: u64, near: Vicinity) -> Result<BranchPoints, StoreError> {
        let Vicinity { time, points: wanted } = near;
        let points = self.select_points(
            stream_id,
            "id IN (
                 SELECT id FROM (SELECT id FROM points WHERE stream_id = ?1 AND commit_second <= ?2
                                 ORDER BY commit_second DESC, id DESC LIMIT ?3)
                 UNION ALL
                 SELECT id FROM (SELECT id FROM points WHERE stream_id = ?1 AND commit_second > ?2
                                 ORDER BY commit_second, id LIMIT ?4)
                 UNION ALL
                 SELECT id FROM (SELECT id FROM points WHERE stream_id = ?1 ORDER BY id DESC LIMIT ?5))",
            params![stream_id, time.as_second(), wanted, LATER_POINTS, LAST_SAVED_POINTS],
        )?;
        let is_early = |point: &&Point| point.commit_time.as_second() <= time.as_second();
        let may_lack_older = points.iter().filter(is_early).count() >= wanted;
        let mut followed = 0;
        let ordered = in_branch_order(points, |commit| {
            followed += 1;
            if followed > MAX_COMMITS_FOLLOWED { Ok(None) } else { self.predecessor(commit) }
        })?;
        Ok(BranchPoints { may_lack_older, ..ordered })
    }

    fn select_points(
        &self,
        stream_id: u64,
        condition: &'static str,
        values: impl Params,
    ) -> Result<Vec<Point>, StoreError> {
        let mut query =
            self.connection.prepare_cached(&format!("SELECT id, point FROM points WHERE {condition}"))?;
        let rows = query.query_and_then(values, |row| {
            Ok(Point { id: row.get(0)?, stream_id, ..stored_column(row, "point")? })
        })?;
        rows.collect()
    }
}
