//! Finds streams. A project may have one for each of thousands of pull requests, so no page reads them all.

use perftrail_bench::Metadata;
use perftrail_model::Stream;
use rusqlite::{Params, params};

use super::{Index, stored_column};
use crate::error::StoreError;
use crate::forms::encode;

impl Index {
    /// In the order of their first runs.
    pub fn streams(&self, project_id: u64) -> Result<Vec<Stream>, StoreError> {
        self.select_streams("project_id = ? ORDER BY id", [project_id])
    }

    /// Without an id, the project's first stream.
    pub fn stream(&self, project_id: u64, id: Option<u64>) -> Result<Option<Stream>, StoreError> {
        // The id may come from a user, and SQLite's integers are signed.
        let mut found = match id.map(|id| id.min(i64::MAX as u64)) {
            Some(id) => self.select_streams("project_id = ? AND id = ?", [project_id, id])?,
            None => self.select_streams("+project_id = ? ORDER BY id LIMIT 1", [project_id])?,
        };
        Ok(found.pop())
    }

    /// The first stream of a branch, or if it has some without own tags, the first of those.
    pub fn stream_on(&self, project_id: u64, branch: &str) -> Result<Option<Stream>, StoreError> {
        let condition = "project_id = ? AND key ->> 'branch' = ?
                         ORDER BY EXISTS (SELECT 1 FROM json_each(streams.key, '$.tags')), id LIMIT 1";
        Ok(self.select_streams(condition, params![project_id, branch])?.pop())
    }

    /// The stream that a run with this metadata belongs to.
    pub fn stream_of(&self, project_id: u64, metadata: &Metadata) -> Result<Option<Stream>, StoreError> {
        let key = encode(&metadata.stream_key())?;
        Ok(self.select_streams("project_id = ? AND key = ?", params![project_id, key])?.pop())
    }

    /// None for a change in production, and for an id that no change of the project has.
    pub fn stream_of_change(&self, project_id: u64, change_id: u64) -> Result<Option<Stream>, StoreError> {
        let condition = "project_id = ? AND id = (SELECT stream_id FROM changes WHERE id = ?)";
        Ok(self.select_streams(condition, [project_id, change_id.min(i64::MAX as u64)])?.pop())
    }

    /// The first stream of the repository that `stream` is of.
    pub fn first_stream_beside(&self, stream: &Stream) -> Result<Option<Stream>, StoreError> {
        // The plus keeps SQLite from reading the whole project through its index.
        let condition = "+project_id = ? AND key ->> 'repository' = ? ORDER BY id LIMIT 1";
        Ok(self.select_streams(condition, params![stream.project_id, stream.key.repository])?.pop())
    }

    /// Those that have changed since they were examined, or are not as quiet at `now_second` as they were then.
    pub fn unexamined_streams(&self, project_id: u64, now_second: i64) -> Result<Vec<Stream>, StoreError> {
        let condition = "project_id = ?1 AND (version != examined_version OR quiet_second < ?2 OR quiet_since > ?2) ORDER BY id";
        self.select_streams(condition, params![project_id, now_second])
    }

    /// Those that showed a change when they were last examined.
    pub fn streams_with_changes(&self, project_id: u64) -> Result<Vec<Stream>, StoreError> {
        let condition = "+project_id = ? AND id IN (SELECT stream_id FROM changes WHERE finding IS NOT NULL)";
        self.select_streams(condition, [project_id])
    }

    fn select_streams(
        &self,
        condition: &'static str,
        values: impl Params,
    ) -> Result<Vec<Stream>, StoreError> {
        let sql = format!(
            "SELECT id, project_id, key, version, version = examined_version AS is_examined, quiet_second, announces
             FROM streams WHERE {condition}"
        );
        self.select(&sql, values, |row| {
            Ok(Stream {
                id: row.get("id")?,
                project_id: row.get("project_id")?,
                key: stored_column(row, "key")?,
                version: row.get("version")?,
                is_examined: row.get("is_examined")?,
                quiet_second: row.get("quiet_second")?,
                announces: row.get("announces")?,
            })
        })
    }
}
