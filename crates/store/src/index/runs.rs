//! Runs in the index.

use jiff::Timestamp;
use perftrail_bench::{Comparison, Metadata, Row, Summary};
use rusqlite::{OptionalExtension, Params, params};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::history::Point;
use super::{Index, IndexWriter};
use crate::archive::ZSTD_LEVEL;
use crate::error::StoreError;
use crate::event::{Retraction, SavedRun, StoredLog};
use crate::sqlite::json_column;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub id: u64,
    pub metadata: Metadata,
    pub summary: Option<Summary>,
    pub retracted: Option<Retraction>,
    /// Why there is no summary: a log in the archive could not be read.
    pub damage: Option<String>,
    /// It came from another tool, and has no samples.
    pub imported: bool,
    #[serde(skip)]
    pub nanosecond: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunFilter {
    pub repository: Option<String>,
    pub branch: Option<String>,
    /// The earliest commit time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// The latest commit time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    /// Include retracted runs.
    #[serde(default)]
    pub all: bool,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<u32>,
    pub limit: Option<u32>,
}

impl Run {
    pub fn is_publishable(&self) -> bool {
        self.metadata.baseline_commit.is_some() && !self.imported
    }
}

impl Index {
    pub fn next_run_id(&self) -> Result<u64, StoreError> {
        self.database.read(|connection| {
            Ok(connection.query_row("SELECT coalesce(max(id), 0) + 1 FROM runs", [], |row| row.get(0))?)
        })
    }

    /// The latest saved first.
    pub fn runs(&self, project_id: u64, filter: &RunFilter) -> Result<Vec<Run>, StoreError> {
        let [since, until] = [filter.since, filter.until].map(|time| time.map(Timestamp::as_second));
        self.select_runs(
            "project_id = ?1 AND (?2 IS NULL OR repository = ?2) AND (?3 IS NULL OR branch = ?3)
             AND (?4 IS NULL OR commit_second >= ?4) AND (?5 IS NULL OR commit_second <= ?5)
             AND (?6 OR retraction IS NULL) AND (?7 IS NULL OR id < ?7)
             ORDER BY id DESC LIMIT coalesce(?8, -1)",
            params![
                project_id,
                filter.repository,
                filter.branch,
                since,
                until,
                filter.all,
                filter.cursor,
                filter.limit
            ],
        )
    }

    pub fn run(&self, project_id: u64, id: u64) -> Result<Option<Run>, StoreError> {
        Ok(self.select_runs("project_id = ? AND id = ?", [project_id, id.min(i64::MAX as u64)])?.pop())
    }

    /// Retracted runs do not count: saving their logs again makes a new run.
    pub fn run_with_identity(&self, project_id: u64, identity: &str) -> Result<Option<Run>, StoreError> {
        Ok(self
            .select_runs(
                "project_id = ? AND identity = ? AND retraction IS NULL",
                params![project_id, identity],
            )?
            .pop())
    }

    /// A run as its event has it.
    pub fn saved_run(&self, id: u64) -> Result<SavedRun, StoreError> {
        self.database.read(|connection| {
            connection.query_row_and_then(
                "SELECT project_id, identity, nanosecond, metadata, logs, context FROM runs WHERE id = ?",
                [id],
                |row| {
                    let (metadata, logs, context) = (
                        json_column(row, "metadata")?,
                        json_column(row, "logs")?,
                        json_column(row, "context")?,
                    );
                    Ok(SavedRun {
                        id,
                        project_id: row.get(0)?,
                        identity: row.get(1)?,
                        nanosecond: row.get(2)?,
                        metadata,
                        logs,
                        context,
                    })
                },
            )
        })
    }

    /// The other live runs of a run's commit and stream, oldest first.
    pub fn siblings(&self, run: &SavedRun) -> Result<Vec<SavedRun>, StoreError> {
        let condition =
            "project_id = ? AND id != ? AND retraction IS NULL AND metadata ->> 'commit' = ? ORDER BY id";
        let of_commit = self.select_runs(condition, params![run.project_id, run.id, run.metadata.commit])?;
        of_commit
            .iter()
            .filter(|other| other.metadata.stream_key() == run.metadata.stream_key())
            .map(|other| self.saved_run(other.id))
            .collect()
    }

    pub fn damaged_runs(&self) -> Result<Vec<Run>, StoreError> {
        self.select_runs("damage IS NOT NULL ORDER BY id", [])
    }

    /// For a damaged run whose logs are back in the archive.
    pub fn repair_run(
        &self,
        run: &SavedRun,
        comparison: &Comparison,
        point: Option<(&Point, &[Row])>,
    ) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            let index = IndexWriter { transaction };
            index.set_comparison(run.id, comparison)?;
            index.set_point(run.project_id, &run.metadata, point, false)
        })
    }

    pub fn run_logs(&self, id: u64) -> Result<Vec<StoredLog>, StoreError> {
        self.database.read(|connection| {
            connection.query_row_and_then("SELECT logs FROM runs WHERE id = ?", [id], |row| {
                json_column(row, "logs")
            })
        })
    }

    pub fn comparison(&self, run_id: u64) -> Result<Option<Comparison>, StoreError> {
        let compressed: Option<Vec<u8>> = self.database.read(|connection| {
            Ok(connection
                .query_row("SELECT document FROM comparisons WHERE run_id = ?", [run_id], |row| row.get(0))
                .optional()?)
        })?;
        compressed.map(|compressed| Ok(serde_json::from_slice(&zstd::decode_all(&*compressed)?)?)).transpose()
    }

    fn select_runs(&self, condition: &'static str, values: impl Params) -> Result<Vec<Run>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(&format!(
                "SELECT id, metadata, summary, retraction, damage, nanosecond, context ->> 'is_imported' IS TRUE AS imported FROM runs WHERE {condition}"
            ))?;
            let rows = query.query_and_then(values, |row| {
                Ok(Run {
                    id: row.get("id")?,
                    metadata: json_column(row, "metadata")?,
                    summary: json_column(row, "summary")?,
                    retracted: json_column(row, "retraction")?,
                    damage: row.get("damage")?,
imported: row.get("imported")?,
                    nanosecond: row.get("nanosecond")?,
                })
            })?;
            rows.collect()
        })
    }
}

impl IndexWriter<'_> {
    /// `outcome` is the run's comparison, or why its logs could not be read.
    pub fn add_run(&self, run: &SavedRun, outcome: Result<&Comparison, &str>) -> Result<(), StoreError> {
        let metadata = &run.metadata;
        self.transaction.execute(
            "INSERT INTO runs (id, project_id, identity, commit_second, repository, branch, metadata, logs, nanosecond, damage, context)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                run.id,
                run.project_id,
                run.identity,
                metadata.commit_time.map(Timestamp::as_second),
                metadata.repository,
                metadata.branch,
                serde_json::to_string(metadata)?,
                serde_json::to_string(&run.logs)?,
                run.nanosecond,
outcome.err(),
serde_json::to_string(&run.context)?,
            ],
        )?;
        outcome.map_or(Ok(()), |comparison| self.set_comparison(run.id, comparison))
    }

    fn set_comparison(&self, id: u64, comparison: &Comparison) -> Result<(), StoreError> {
        let document = zstd::bulk::compress(&serde_json::to_vec(comparison)?, ZSTD_LEVEL)?;
        self.transaction
            .execute("INSERT OR REPLACE INTO comparisons VALUES (?, ?)", params![id, document])?;
        let summary = serde_json::to_string(&comparison.summary)?;
        self.transaction
            .execute("UPDATE runs SET summary = ?, damage = NULL WHERE id = ?", params![summary, id])?;
        Ok(())
    }

    pub fn retract_run(&self, id: u64, retraction: &Retraction) -> Result<(), StoreError> {
        self.transaction.execute(
            "UPDATE runs SET retraction = ? WHERE id = ?",
            params![serde_json::to_string(retraction)?, id],
        )?;
        self.transaction.execute("DELETE FROM exercises WHERE run_id = ?", [id])?;
        Ok(())
    }
}
