//! Records how far the index has read the archive's segments.

use rusqlite::{OptionalExtension, Transaction, params};

use super::index::SqliteIndex;
use crate::error::StoreError;
use crate::segments::{Lane, SegmentKey};

impl SqliteIndex {
    /// The hour, counted from 1970, before which all segments have been read.
    pub fn watermark(&self) -> Result<i64, StoreError> {
        self.database.read(|connection| {
            Ok(connection.prepare_cached("SELECT hour FROM watermark")?.query_row([], |row| row.get(0))?)
        })
    }

    /// The watermark never falls. Positions before it are no longer needed, and are removed.
    pub fn raise_watermark(&self, hour: i64) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            transaction.execute("UPDATE watermark SET hour = max(hour, ?)", [hour])?;
            transaction.execute("DELETE FROM positions WHERE hour < ?", [hour])?;
            Ok(())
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
