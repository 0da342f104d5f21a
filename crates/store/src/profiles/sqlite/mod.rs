//! The SQLite index of profiles.
//!
//! A profile's rows are packed into one blob, a *part*, because decoding a row costs a tenth of
//! stepping to it in SQLite. Parts that no filter tells apart share a daily *bucket*, whose
//! *rollup* sums them. Narrow *postings* lead from a function to its parts.

mod buckets;
mod examples;
mod functions;
mod joins;
mod packing;
mod positions;
mod retention;
mod stored;
mod trends;
mod write;

use std::path::Path;

use crate::error::StoreError;
use crate::sqlite::Database;

const MIGRATIONS: &[&str] = &[
    include_str!("../../../migrations/profiles/001_functions.sql"),
    include_str!("../../../migrations/profiles/002_summaries.sql"),
];

pub struct SqliteIndex {
    database: Database,
}

impl SqliteIndex {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { database: Database::open(path, MIGRATIONS)? })
    }

    pub fn copy_over(&self, target: &Path) -> Result<(), StoreError> {
        self.database.copy_over(target)
    }

    /// Rollups are kept up with each write.
    pub fn roll_up(&self, _hour: i64) -> Result<(), StoreError> {
        Ok(())
    }
}
