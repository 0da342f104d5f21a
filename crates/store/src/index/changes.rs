//! The inbox in the index, and what has been delivered where.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Index, IndexWriter, Stream};
use crate::error::StoreError;
use crate::event::{Anchor, Target, Triage};
use crate::sqlite::json_column;

/// `F` is what the service last found at the anchor.
pub struct StoredChange<F> {
    pub anchor: Anchor,
    pub triage: Option<Triage>,
    pub finding: Option<F>,
}

impl Index {
    pub fn changes<F: DeserializeOwned>(&self, stream_id: u64) -> Result<Vec<StoredChange<F>>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT anchor, triage, finding FROM changes WHERE stream_id = ? ORDER BY id",
            )?;
            let change = |row: &rusqlite::Row| {
                Ok(StoredChange {
                    anchor: json_column(row, "anchor")?,
                    triage: json_column(row, "triage")?,
                    finding: json_column(row, "finding")?,
                })
            };
            query.query_and_then([stream_id], change)?.collect()
        })
    }

    /// Each with its id.
    pub fn production_changes<F: DeserializeOwned>(
        &self,
        project_id: u64,
    ) -> Result<Vec<(u64, F, Option<Triage>)>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT id, finding, triage FROM production_changes WHERE project_id = ? ORDER BY id",
            )?;
            query
                .query_and_then([project_id], |row| {
                    Ok((row.get(0)?, json_column(row, "finding")?, json_column(row, "triage")?))
                })?
                .collect()
        })
    }

    pub fn last_change_id(&self) -> Result<u64, StoreError> {
        self.database.read(|connection| {
            Ok(connection.query_row("SELECT coalesce(max(id), 0) FROM (SELECT max(id) AS id FROM changes UNION SELECT max(id) FROM production_changes)", [], |row| row.get(0))?)
        })
    }

    /// Replaces a stream's findings, unless the stream has changed since it was read.
    pub fn set_findings(
        &self,
        stream: &Stream,
        findings: &[(u64, &impl Serialize)],
        quiet_second: Option<i64>,
    ) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            let update = "UPDATE streams SET examined_version = version, quiet_second = ? WHERE id = ? AND version = ?";
            if transaction.execute(update, params![quiet_second, stream.id, stream.version])? == 1 {
                transaction.execute("UPDATE changes SET finding = NULL WHERE stream_id = ?", [stream.id])?;
                for (id, finding) in findings {
                    transaction.prepare_cached("UPDATE changes SET finding = ? WHERE id = ?")?.execute(params![serde_json::to_string(finding)?, id])?;
                }
            }
            Ok(())
        })
    }

    pub fn delivered(&self, target: Target) -> Result<std::collections::HashSet<u64>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached("SELECT id FROM deliveries WHERE target = ?")?;
            query.query_and_then([serde_json::to_string(&target)?], |row| Ok(row.get(0)?))?.collect()
        })
    }
}

impl IndexWriter<'_> {
    pub fn put_anchor(
        &self,
        project_id: u64,
        stream_key: &perftrail_bench::Metadata,
        anchor: &Anchor,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO changes (id, stream_id, anchor) SELECT ?1, id, ?2 FROM streams WHERE project_id = ?3 AND key = ?4 ON CONFLICT DO UPDATE SET anchor = ?2";
        self.transaction.execute(
            upsert,
            params![
                anchor.id,
                serde_json::to_string(anchor)?,
                project_id,
                serde_json::to_string(stream_key)?
            ],
        )?;
        Ok(())
    }

    pub fn triage(&self, change_id: u64, triage: &Triage) -> Result<(), StoreError> {
        for table in ["changes", "production_changes"] {
            self.transaction.execute(
                &format!("UPDATE {table} SET triage = ? WHERE id = ?"),
                params![serde_json::to_string(triage)?, change_id],
            )?;
        }
        Ok(())
    }

    pub fn put_production_change(
        &self,
        project_id: u64,
        id: u64,
        finding: &serde_json::Value,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO production_changes (id, project_id, finding) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET finding = ?3";
        self.transaction.execute(upsert, params![id, project_id, finding.to_string()])?;
        Ok(())
    }

    pub fn add_delivery(&self, target: Target, id: u64) -> Result<(), StoreError> {
        self.transaction.execute(
            "INSERT OR IGNORE INTO deliveries VALUES (?, ?)",
            params![serde_json::to_string(&target)?, id],
        )?;
        Ok(())
    }
}
