//! Records how far the index has read the archive's segments.

use std::collections::BTreeMap;

use rusqlite::{OptionalExtension, Transaction, params};

use super::index::SqliteIndex;
use crate::error::StoreError;
use crate::profiles::Mark;
use crate::segments::{Lane, SegmentKey};

impl SqliteIndex {
    pub fn mark(&self, mark: Mark) -> Result<i64, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached("SELECT value FROM marks WHERE mark = ?")?;
            Ok(query.query_row([mark as u8], |row| row.get(0)).optional()?.unwrap_or(0))
        })
    }

    /// Positions before the watermark are no longer needed, and are removed.
    pub fn raise_mark(&self, mark: Mark, value: i64) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            let sql = "INSERT INTO marks VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = max(value, ?2)";
            transaction.execute(sql, [mark as i64, value])?;
            if mark == Mark::Watermark {
                transaction.execute("DELETE FROM positions WHERE hour < ?", [value])?;
            }
            Ok(())
        })
    }

    pub fn segments_of(&self, lane: &Lane) -> Result<BTreeMap<u64, i64>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection
                .prepare_cached("SELECT sequence, expires FROM segments WHERE hour = ? AND node = ?")?;
            query.query_and_then(params![lane.hour, lane.node], |row| Ok(row.try_into()?))?.collect()
        })
    }

    pub fn last_segments(&self, first_hour: i64) -> Result<Vec<(SegmentKey, i64)>, StoreError> {
        self.database.read(|connection| {
            // Beside `max`, SQLite takes `expires` from the same row.
            let mut query = connection.prepare_cached(
                "SELECT hour, node, max(sequence), expires FROM segments
                 WHERE hour >= coalesce((SELECT max(hour) FROM segments WHERE hour < ?1), ?1)
                 GROUP BY hour, node",
            )?;
            let segments = query.query_and_then([first_hour], |row| {
                Ok((Lane { hour: row.get(0)?, node: row.get(1)? }.segment(row.get(2)?), row.get(3)?))
            })?;
            segments.collect()
        })
    }

    /// The sequence number of the last segment that has been read in a lane.
    pub fn position(&self, lane: &Lane) -> Result<Option<u64>, StoreError> {
        self.database.read(|connection| {
            let mut query =
                connection.prepare_cached("SELECT sequence FROM positions WHERE hour = ? AND node = ?")?;
            Ok(query.query_row(params![lane.hour, lane.node], |row| row.get(0)).optional()?)
        })
    }
}

/// Moves a lane's position to `key`, but only if it stands at `previous`, which is 0 for a new lane.
///
/// A position thus never jumps a segment, and one that was missed is found by the next reader.
pub fn advance(transaction: &Transaction, key: &SegmentKey, previous: u64) -> Result<(), StoreError> {
    // The first statement mentions `?4` only so that both take the same values.
    let sql = if previous == 0 {
        "INSERT OR IGNORE INTO positions SELECT ?1, ?2, ?3 WHERE ?4 = 0"
    } else {
        "UPDATE positions SET sequence = ?3 WHERE hour = ?1 AND node = ?2 AND sequence = ?4"
    };
    let mut statement = transaction.prepare_cached(sql)?;
    statement.execute(params![key.lane.hour, key.lane.node, key.sequence, previous])?;
    Ok(())
}
