//! Profiles on runs, and what is derived from them.

use std::collections::HashSet;

use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Index, IndexWriter};
use crate::error::StoreError;
use crate::event::{Attachment, SavedRun};
use crate::sqlite::json_column;

/// A benchmark that spends `share` of its time in a function.
#[derive(Debug, Clone)]
pub struct Exercise {
    /// Its stable key.
    pub function: String,
    pub pkg: String,
    pub benchmark: String,
    pub run_id: u64,
    pub share: f64,
}

const LIVE_EXERCISES: &str =
    "exercises JOIN runs ON runs.id = run_id WHERE retraction IS NULL AND exercises.project_id = ?";

impl Index {
    pub fn attachments(&self, run_id: u64) -> Result<Vec<Attachment>, StoreError> {
        self.database.read(|connection| {
            let mut query =
                connection.prepare_cached("SELECT attachment FROM attachments WHERE run_id = ?")?;
            query.query_and_then([run_id], |row| json_column(row, "attachment"))?.collect()
        })
    }

    /// The latest other live run of the repository that has profiles, if `run` has any.
    pub fn stand_in_for(&self, run: &SavedRun) -> Result<Option<SavedRun>, StoreError> {
        let sql = "SELECT max(run_id) FROM attachments JOIN runs ON runs.id = run_id
            WHERE project_id = ?1 AND run_id != ?2 AND retraction IS NULL AND metadata ->> 'repository' = ?3
              AND EXISTS (SELECT 1 FROM attachments WHERE run_id = ?2)";
        let id: Option<u64> = self.database.read(|connection| {
            Ok(connection.query_row(
                sql,
                params![run.project_id, run.id, run.metadata.repository],
                |row| row.get(0),
            )?)
        })?;
        id.map(|id| self.saved_run(id)).transpose()
    }

    /// The greatest share first.
    pub fn exercises(&self, project_id: u64, function: &str) -> Result<Vec<Exercise>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(&format!("SELECT function, pkg, benchmark, run_id, share FROM {LIVE_EXERCISES} AND function = ? ORDER BY share DESC"))?;
            let exercise = |row: &rusqlite::Row| Ok(Exercise { function: row.get(0)?, pkg: row.get(1)?, benchmark: row.get(2)?, run_id: row.get(3)?, share: row.get(4)? });
            query.query_and_then(params![project_id, function], exercise)?.collect()
        })
    }

    pub fn exercised_functions(&self, project_id: u64) -> Result<HashSet<String>, StoreError> {
        self.database.read(|connection| {
            connection
                .prepare_cached(&format!("SELECT DISTINCT function FROM {LIVE_EXERCISES}"))?
                .query_and_then([project_id], |row| Ok(row.get(0)?))?
                .collect()
        })
    }

    pub fn memo<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        let text: Option<String> = self.database.read(|connection| {
            Ok(connection
                .prepare_cached("SELECT value FROM memos WHERE key = ?")?
                .query_row([key], |row| row.get(0))
                .optional()?)
        })?;
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    pub fn set_memo(&self, key: &str, value: &impl Serialize) -> Result<(), StoreError> {
        let text = serde_json::to_string(value)?;
        self.database.write(|transaction| {
            Ok(transaction.execute("INSERT OR REPLACE INTO memos VALUES (?, ?)", [key, &text]).map(drop)?)
        })
    }
}

impl IndexWriter<'_> {
    pub fn attach(
        &self,
        run: &SavedRun,
        attachment: &Attachment,
        exercises: &[Exercise],
    ) -> Result<(), StoreError> {
        let sql = self.transaction;
        sql.execute(
            "INSERT OR IGNORE INTO attachments VALUES (?, ?)",
            params![run.id, serde_json::to_string(attachment)?],
        )?;
        // Its changes may have a cause now.
        sql.execute(
            "UPDATE streams SET version = version + 1 WHERE project_id = ? AND key = ?",
            params![run.project_id, serde_json::to_string(&run.metadata.stream_key())?],
        )?;
        for of_benchmark in exercises.chunk_by(|a, b| (&a.pkg, &a.benchmark) == (&b.pkg, &b.benchmark)) {
            let place = params![run.project_id, of_benchmark[0].pkg, of_benchmark[0].benchmark, run.id];
            if sql.prepare_cached("SELECT 1 FROM exercises WHERE project_id = ? AND pkg = ? AND benchmark = ? AND run_id > ?")?.exists(place)? {
                continue;
            }
            sql.prepare_cached(
                "DELETE FROM exercises WHERE project_id = ? AND pkg = ? AND benchmark = ? AND run_id < ?",
            )?
            .execute(place)?;
            for Exercise { function, pkg, benchmark, run_id, share } in of_benchmark {
                sql.prepare_cached("INSERT OR REPLACE INTO exercises VALUES (?, ?, ?, ?, ?, ?)")?
                    .execute(params![run.project_id, function, pkg, benchmark, run_id, share])?;
            }
        }
        Ok(())
    }
}
