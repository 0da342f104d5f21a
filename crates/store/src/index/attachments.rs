//! The profiles on runs, and which functions they show each benchmark to run.
//!
//! That coverage is in the table `exercises`, which holds only the latest profiled run of each benchmark.

use std::collections::HashSet;

use perftrail_model::{Attachment, Coverage, SavedRun};
use rusqlite::params;

use super::{Index, IndexWriter, stored_column};
use crate::error::StoreError;
use crate::forms::encode;

/// A project's coverage, without that of retracted runs.
const LIVE_COVERAGE: &str =
    "exercises JOIN runs ON runs.id = run_id WHERE retraction IS NULL AND exercises.project_id = ?";

impl Index {
    pub fn attachments(&self, run_id: u64) -> Result<Vec<Attachment>, StoreError> {
        self.select("SELECT attachment FROM attachments WHERE run_id = ?", [run_id], |row| {
            stored_column(row, "attachment")
        })
    }

    /// The run whose coverage counts once `run` is retracted: the latest other one of its repository that
    /// has profiles. None if `run` has no profiles itself.
    pub fn coverage_fallback(&self, run: &SavedRun) -> Result<Option<SavedRun>, StoreError> {
        let sql = "SELECT max(run_id) FROM attachments JOIN runs ON runs.id = run_id
            WHERE project_id = ?1 AND run_id != ?2 AND retraction IS NULL AND metadata ->> 'repository' = ?3
              AND EXISTS (SELECT 1 FROM attachments WHERE run_id = ?2)";
        let values = params![run.project_id, run.id, run.metadata.repository];
        let id: Option<u64> =
            self.database.read(|connection| Ok(connection.query_row(sql, values, |row| row.get(0))?))?;
        id.map(|id| self.saved_run(id)).transpose()
    }

    /// The benchmarks that run a function, the one with the greatest share first.
    pub fn coverage(&self, project_id: u64, function: &str) -> Result<Vec<Coverage>, StoreError> {
        let sql = format!(
            "SELECT function, pkg, benchmark, run_id, share FROM {LIVE_COVERAGE} AND function = ?
             ORDER BY share DESC"
        );
        self.select(&sql, params![project_id, function], |row| {
            Ok(Coverage {
                function: row.get(0)?,
                pkg: row.get(1)?,
                benchmark: row.get(2)?,
                run_id: row.get(3)?,
                share: row.get(4)?,
            })
        })
    }

    /// The stable keys of all functions that some benchmark runs.
    pub fn covered_functions(&self, project_id: u64) -> Result<HashSet<String>, StoreError> {
        self.select(&format!("SELECT DISTINCT function FROM {LIVE_COVERAGE}"), [project_id], |row| {
            Ok(row.get(0)?)
        })
    }
}

impl IndexWriter<'_> {
    /// `coverage` lists each benchmark's functions together.
    pub fn attach(
        &self,
        run: &SavedRun,
        attachment: &Attachment,
        coverage: &[Coverage],
    ) -> Result<(), StoreError> {
        self.transaction.execute(
            "INSERT OR IGNORE INTO attachments VALUES (?, ?)",
            params![run.id, encode(attachment)?],
        )?;
        // The stream's changes may have a cause now, so it has to be examined again.
        self.transaction.execute(
            "UPDATE streams SET version = version + 1 WHERE project_id = ? AND key = ?",
            params![run.project_id, encode(&run.metadata.stream_key())?],
        )?;
        for of_benchmark in coverage.chunk_by(|a, b| a.pkg == b.pkg && a.benchmark == b.benchmark) {
            self.replace_coverage(run, of_benchmark)?;
        }
        Ok(())
    }

    /// Replaces what earlier runs showed of one benchmark, unless a later run has done so.
    fn replace_coverage(&self, run: &SavedRun, of_benchmark: &[Coverage]) -> Result<(), StoreError> {
        const BENCHMARK: &str = "exercises WHERE project_id = ? AND pkg = ? AND benchmark = ?";
        let values = params![run.project_id, of_benchmark[0].pkg, of_benchmark[0].benchmark, run.id];
        if self
            .transaction
            .prepare_cached(&format!("SELECT 1 FROM {BENCHMARK} AND run_id > ?"))?
            .exists(values)?
        {
            return Ok(());
        }
        self.transaction
            .prepare_cached(&format!("DELETE FROM {BENCHMARK} AND run_id < ?"))?
            .execute(values)?;
        let mut insert =
            self.transaction.prepare_cached("INSERT OR REPLACE INTO exercises VALUES (?, ?, ?, ?, ?, ?)")?;
        for Coverage { function, pkg, benchmark, run_id, share } in of_benchmark {
            insert.execute(params![run.project_id, function, pkg, benchmark, run_id, share])?;
        }
        Ok(())
    }
}
