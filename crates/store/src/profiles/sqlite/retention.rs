//! Removes what has expired.
//!
//! The rows go first, so that an example never points at a deleted segment. The caller then deletes the
//! segments from the archive, and only after that are they forgotten, so a crash leaves none behind.

use rusqlite::{Connection, params};

use super::deletion::remove_rows;
use super::index::SqliteIndex;
use crate::error::StoreError;
use crate::segments::{Lane, SegmentKey};

impl SqliteIndex {
    /// Removes the rows that expire by `today`, and returns the segments that may now be deleted. Each call
    /// returns them again, until they are passed to [`Self::forget_segments`].
    pub fn expire(&self, today: i64) -> Result<Vec<SegmentKey>, StoreError> {
        // Usually nothing has expired, and a read finds that out without waiting for the write lock.
        if self.database.read(|connection| expired_segments(connection, today))?.is_empty() {
            return Ok(Vec::new());
        }
        self.database.write(|transaction| {
            remove_rows(transaction, "expires <= ?1", today)?;
            expired_segments(transaction, today)
        })
    }

    pub fn forget_segments(&self, keys: &[SegmentKey]) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            let mut delete =
                transaction.prepare("DELETE FROM segments WHERE hour = ? AND node = ? AND sequence = ?")?;
            for key in keys {
                delete.execute(params![key.lane.hour, key.lane.node, key.sequence])?;
            }
            Ok(())
        })
    }
}

fn expired_segments(connection: &Connection, today: i64) -> Result<Vec<SegmentKey>, StoreError> {
    let mut query =
        connection.prepare_cached("SELECT hour, node, sequence FROM segments WHERE expires <= ?")?;
    let keys = query.query_and_then([today], |row| {
        Ok(SegmentKey { lane: Lane { hour: row.get(0)?, node: row.get(1)? }, sequence: row.get(2)? })
    })?;
    keys.collect()
}
