//! Removes what has expired: rows first, so that an example never points at a deleted segment.

use rusqlite::params;

use super::SqliteIndex;
use crate::error::StoreError;
use crate::segments::{Lane, SegmentKey};

const DELETE_ROWS: [&str; 7] = [
    "DELETE FROM postings WHERE bucket_id IN (SELECT id FROM buckets WHERE expires <= ?)",
    "DELETE FROM rollups WHERE bucket_id IN (SELECT id FROM buckets WHERE expires <= ?)",
    "DELETE FROM parts WHERE id IN (SELECT part_id FROM members WHERE bucket_id IN (SELECT id FROM buckets WHERE expires <= ?))",
    "DELETE FROM members WHERE bucket_id IN (SELECT id FROM buckets WHERE expires <= ?)",
    "DELETE FROM buckets WHERE expires <= ?",
    "DELETE FROM profiles WHERE expires <= ?",
    "DELETE FROM spans WHERE expires <= ?",
];

impl SqliteIndex {
    /// Returns the segments that may now be deleted; they are listed until they are forgotten.
    pub fn expire(&self, today: i64) -> Result<Vec<SegmentKey>, StoreError> {
        let expired = |connection: &rusqlite::Connection| -> Result<Vec<_>, StoreError> {
            let mut query =
                connection.prepare_cached("SELECT hour, node, sequence FROM segments WHERE expires <= ?")?;
            query
                .query_and_then([today], |row| {
                    Ok(SegmentKey {
                        lane: Lane { hour: row.get(0)?, node: row.get(1)? },
                        sequence: row.get(2)?,
                    })
                })?
                .collect()
        };
        if self.database.read(expired)?.is_empty() {
            return Ok(Vec::new());
        }
        self.database.write(|transaction| {
            DELETE_ROWS.iter().try_for_each(|sql| transaction.execute(sql, [today]).map(drop))?;
            expired(transaction)
        })
    }

    pub fn forget_segments(&self, keys: &[SegmentKey]) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            let mut delete =
                transaction.prepare("DELETE FROM segments WHERE hour = ? AND node = ? AND sequence = ?")?;
            Ok(keys.iter().try_for_each(|key| {
                delete.execute(params![key.lane.hour, key.lane.node, key.sequence]).map(drop)
            })?)
        })
    }
}
