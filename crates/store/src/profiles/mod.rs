//! The SQLite index of profiles. Each method is one whole query or change.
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
mod query;
mod retention;
mod stored;
mod trends;
mod write;

use std::path::Path;

pub use self::query::{
    Course, Cursor, Example, ExampleOrder, ExampleQuery, Filter, FilterValues, FunctionQuery, FunctionStats,
    Percentiles, Release, SeriesPoint, Sort, Sums, Trend,
};
pub use self::stored::{Part, ProfileInfo, StoredProfile, timestamp};
pub use self::write::{Entry, IndexedSegment};
use crate::error::StoreError;
use crate::sqlite::Database;

const MIGRATIONS: &[&str] = &[include_str!("../../migrations/profiles/001_functions.sql")];

pub const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;

pub struct ProfileIndex {
    database: Database,
}

impl ProfileIndex {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { database: Database::open(path, MIGRATIONS)? })
    }

    pub fn copy_over(&self, target: &Path) -> Result<(), StoreError> {
        self.database.copy_over(target)
    }
}
