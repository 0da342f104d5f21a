//! Keeps the readings of each meter in the order of time, and what was settled for each.

use rusqlite::{Connection, OptionalExtension, Params, Transaction, params};

use super::index::SqliteIndex;
use super::parts::PartWriter;
use super::stored::load_profile_and_span;
use crate::error::StoreError;
use crate::profiles::new_part::NewPart;
use crate::profiles::{Difference, PartRows, ProfileInfo, Reading};

impl SqliteIndex {
    pub fn unsettled_readings(&self, meter: Option<&str>) -> Result<Vec<Reading>, StoreError> {
        let condition = "INDEXED BY unsettled_readings WHERE duration IS NULL AND (?1 IS NULL OR meter = ?1)
                         ORDER BY meter, start, key LIMIT 1000";
        self.database.read(|connection| select_readings(connection, condition, [meter]))
    }

    pub fn readings_around(&self, reading: &Reading, limit: usize) -> Result<[Vec<Reading>; 2], StoreError> {
        let ProfileInfo { start, id, .. } = &reading.profile.info;
        let values = params![reading.meter, start, id, limit];
        let earlier = "WHERE meter = ? AND (start, key) < (?, ?) ORDER BY start DESC, key DESC LIMIT ?";
        let later = "WHERE profile_id IN (
                         SELECT profile_id FROM readings WHERE meter = ? AND (start, key) > (?, ?)
                         ORDER BY start, key LIMIT ?
                     ) AND duration IS NOT NULL";
        self.database.read(|connection| {
            Ok([select_readings(connection, earlier, values)?, select_readings(connection, later, values)?])
        })
    }

    /// It does nothing if another thread or process has settled the reading meanwhile.
    pub fn settle_reading(
        &self,
        reading: &Reading,
        difference: &Difference,
        parts: &[PartRows],
    ) -> Result<(), StoreError> {
        let info = &reading.profile.info;
        self.database.write(|transaction| {
            let mut update = transaction.prepare_cached(
                "UPDATE readings SET base = ?, duration = ?
                 WHERE meter = ? AND start = ? AND key = ? AND duration IS NULL
                 RETURNING profile_id",
            )?;
            let values = params![difference.base, difference.duration, reading.meter, info.start, info.id];
            let Some(profile_id) = update.query_row(values, |row| row.get(0)).optional()? else {
                return Ok(());
            };
            let mut writer = PartWriter::new(transaction);
            for part in NewPart::of_profile(info, parts) {
                writer.add_part(&part, profile_id, None)?;
            }
            writer.finish()
        })
    }

    pub fn difference_of(&self, reading: &Reading) -> Result<Option<Difference>, StoreError> {
        let info = &reading.profile.info;
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT base, duration FROM readings WHERE meter = ? AND start = ? AND key = ? AND duration IS NOT NULL",
            )?;
            let difference = |row: &rusqlite::Row| Ok(Difference { base: row.get(0)?, duration: row.get(1)? });
            Ok(query.query_row(params![reading.meter, info.start, info.id], difference).optional()?)
        })
    }
}

pub fn insert_reading(
    transaction: &Transaction,
    profile_id: i64,
    meter: &str,
    info: &ProfileInfo,
) -> Result<(), StoreError> {
    let mut insert = transaction.prepare_cached("INSERT INTO readings VALUES (?, ?, ?, ?, NULL, NULL)")?;
    insert.execute(params![profile_id, meter, info.start, info.id])?;
    Ok(())
}

fn select_readings(
    connection: &Connection,
    clauses: &'static str,
    values: impl Params,
) -> Result<Vec<Reading>, StoreError> {
    let mut query =
        connection.prepare_cached(&format!("SELECT meter, profile_id FROM readings {clauses}"))?;
    let readings = query.query_and_then(values, |row| {
        Ok(Reading {
            meter: row.get(0)?,
            profile: load_profile_and_span(connection, row.get(1)?, None)?.profile,
        })
    })?;
    readings.collect()
}
