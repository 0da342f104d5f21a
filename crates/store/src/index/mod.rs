//! The SQLite index of the event log.

mod access;
mod attachments;
mod changes;
mod history;
mod runs;

use std::path::Path;

use rusqlite::{Connection, Transaction};

pub use self::access::TokenState;
pub use self::attachments::Exercise;
pub use self::changes::StoredChange;
pub use self::history::{Figures, Level, Point, Stream};
pub use self::runs::{Run, RunFilter};
use crate::error::StoreError;
use crate::sqlite::Database;

const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/index/001_runs.sql"),
    include_str!("../../migrations/index/002_access.sql"),
    include_str!("../../migrations/index/003_history.sql"),
    include_str!("../../migrations/index/004_causes.sql"),
];

pub struct Index {
    database: Database,
}

/// Changes that commit together with the position of the event that caused them.
pub struct IndexWriter<'a> {
    transaction: &'a Transaction<'a>,
}

impl Index {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { database: Database::open(path, MIGRATIONS)? })
    }

    /// The number of the last event that the index holds.
    pub fn position(&self) -> Result<u64, StoreError> {
        self.database.read(position)
    }

    /// Applies event `number`, unless another thread or process has done so meanwhile.
    pub fn apply(
        &self,
        number: u64,
        change: impl FnOnce(&IndexWriter) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            if position(transaction)? + 1 == number {
                change(&IndexWriter { transaction })?;
                transaction.execute("UPDATE position SET event = ?", [number])?;
            }
            Ok(())
        })
    }

    pub fn copy_over(&self, target: &Path) -> Result<(), StoreError> {
        self.database.copy_over(target)
    }
}

fn position(connection: &Connection) -> Result<u64, StoreError> {
    Ok(connection.prepare_cached("SELECT event FROM position")?.query_row([], |row| row.get(0))?)
}
