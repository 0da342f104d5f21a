//! Deleted and lost things in the index.

use perftrail_model::Deletion;
use rusqlite::params;

use super::{Index, IndexWriter, stored_column};
use crate::error::StoreError;
use crate::event::Extent;
use crate::forms::encode;

/// One event may open a change for each series. After a lost one, this many ids are left out.
const CHANGES_IN_A_LOST_EVENT: u64 = 1000;

/// The order matters: rows that are found through another table go before that table's own.
const DELETE_PROJECT: [&str; 14] = [
    "DELETE FROM comparisons WHERE run_id IN (SELECT id FROM runs WHERE project_id = ?1)",
    "DELETE FROM attachments WHERE run_id IN (SELECT id FROM runs WHERE project_id = ?1)",
    "DELETE FROM runs WHERE project_id = ?1",
    "DELETE FROM levels WHERE point_id IN (
         SELECT points.id FROM points JOIN streams ON streams.id = stream_id WHERE project_id = ?1)",
    "DELETE FROM figures WHERE point_id IN (
         SELECT points.id FROM points JOIN streams ON streams.id = stream_id WHERE project_id = ?1)",
    "DELETE FROM points WHERE stream_id IN (SELECT id FROM streams WHERE project_id = ?1)",
    "DELETE FROM series WHERE stream_id IN (SELECT id FROM streams WHERE project_id = ?1)",
    "DELETE FROM changes WHERE stream_id IN (SELECT id FROM streams WHERE project_id = ?1)",
    "DELETE FROM streams WHERE project_id = ?1",
    "DELETE FROM production_changes WHERE project_id = ?1",
    "DELETE FROM exercises WHERE project_id = ?1",
    "DELETE FROM commits WHERE project_id = ?1",
    "UPDATE tokens SET is_revoked = TRUE WHERE project_id = ?1",
    // No real name has a space, so its own is free again.
    "INSERT INTO projects (id, name, is_deleted) VALUES (?1, 'deleted ' || ?1, TRUE)
     ON CONFLICT (id) DO UPDATE SET name = excluded.name, is_deleted = TRUE",
];

/// A deletion, with the number of its event.
pub struct DeletionEvent {
    pub number: u64,
    pub deletion: Deletion,
    pub extent: Extent,
}

impl Index {
    /// Those after event `after`, the oldest first.
    pub fn deletions(&self, after: u64) -> Result<Vec<DeletionEvent>, StoreError> {
        self.select(
            "SELECT event, deletion, extent FROM deletions WHERE event > ? ORDER BY event",
            [after],
            |row| {
                Ok(DeletionEvent {
                    number: row.get("event")?,
                    deletion: stored_column(row, "deletion")?,
                    extent: serde_json::from_str(&row.get::<_, String>("extent")?)?,
                })
            },
        )
    }

    pub fn deleted_project_ids(&self) -> Result<Vec<u64>, StoreError> {
        self.select("SELECT id FROM projects WHERE is_deleted", [], |row| Ok(row.get(0)?))
    }
}

impl IndexWriter<'_> {
    pub fn add_deletion(&self, number: u64, deletion: &Deletion, extent: &Extent) -> Result<(), StoreError> {
        let values = params![number, encode(deletion)?, serde_json::to_string(extent)?];
        self.transaction.execute("INSERT INTO deletions VALUES (?, ?, ?)", values)?;
        let Extent::Project { last_run_id, last_change_id, .. } = *extent else { return Ok(()) };
        self.spend_ids(last_run_id, last_change_id, 0)?;
        for sql in DELETE_PROJECT {
            self.transaction.execute(sql, [deletion.project_id])?;
        }
        // A cause names functions, and its key does not tell whose they are.
        self.transaction.execute("DELETE FROM memos WHERE key LIKE 'cause %'", [])?;
        Ok(())
    }

    /// `last_ids` are those of the runs, the changes and the tokens so far. See [`Event::Lost`](crate::Event).
    pub fn pass_lost_event(
        &self,
        revoked_tokens: Option<&[u64]>,
        last_ids: [u64; 3],
    ) -> Result<(), StoreError> {
        let [run, change, token] = last_ids;
        self.spend_ids(run + 1, change + CHANGES_IN_A_LOST_EVENT, token + 1)?;
        match revoked_tokens {
            Some(ids) => ids.iter().try_for_each(|id| self.revoke_token(*id)),
            None => (1..=token).try_for_each(|id| self.revoke_token(id)),
        }
    }

    fn spend_ids(&self, run: u64, change: u64, token: u64) -> Result<(), StoreError> {
        let sql = "UPDATE spent_ids SET run = max(run, ?), change = max(change, ?), token = max(token, ?)";
        self.transaction.execute(sql, [run, change, token])?;
        Ok(())
    }
}
