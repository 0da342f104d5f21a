//! The SQLite index of the event log. Each file here adds the queries of one topic, and the tables are in
//! `migrations/index`.

mod access;
mod attachments;
mod changes;
mod commits;
mod history;
mod memos;
mod runs;
mod streams;

use std::path::Path;

use rusqlite::{Connection, Row, Transaction};

pub use self::commits::Commits;
pub use self::history::PointResults;
pub use self::memos::{CauseInputs, ProductionExamination};
use crate::error::StoreError;
use crate::forms::{self, Stored};
use crate::sqlite::Database;

const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/index/001_runs.sql"),
    include_str!("../../migrations/index/002_access.sql"),
    include_str!("../../migrations/index/003_history.sql"),
    include_str!("../../migrations/index/004_causes.sql"),
    include_str!("../../migrations/index/005_ancestry.sql"),
    include_str!("../../migrations/index/006_bisections.sql"),
];

/// What follows from the events up to its position: projects, tokens, runs, histories and the inbox.
pub struct Index {
    database: Database,
}

/// Makes the changes that commit together with the position of the event that caused them.
pub struct IndexWriter<'a> {
    transaction: &'a Transaction<'a>,
}

impl Index {
    /// Refuses a file of a newer release, without migrating an older one.
    pub fn check_not_newer(path: &Path) -> Result<(), StoreError> {
        Database::check_not_newer(path, MIGRATIONS)
    }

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

    /// Replaces the index at `target`, which a server may be using, with this one.
    pub fn copy_over(&self, target: &Path) -> Result<(), StoreError> {
        self.database.copy_over(target)
    }

    /// Runs a query that gives one number.
    fn number(&self, sql: &str) -> Result<u64, StoreError> {
        self.database
            .read(|connection| Ok(connection.prepare_cached(sql)?.query_row([], |row| row.get(0))?))
    }

    /// Runs a query, and makes a value of each row.
    fn select<T, List: FromIterator<T>>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        read_row: impl FnMut(&Row) -> Result<T, StoreError>,
    ) -> Result<List, StoreError> {
        self.database
            .read(|connection| connection.prepare_cached(sql)?.query_and_then(values, read_row)?.collect())
    }
}

fn position(connection: &Connection) -> Result<u64, StoreError> {
    Ok(connection.prepare_cached("SELECT event FROM position")?.query_row([], |row| row.get(0))?)
}

/// Reads a column that holds a stored form. SQL's null counts as JSON's.
fn stored_column<T: Stored>(row: &Row, name: &str) -> Result<T, StoreError> {
    let json = row.get_ref(name)?.as_str_or_null().map_err(rusqlite::Error::from)?;
    Ok(forms::decode(json.unwrap_or("null"))?)
}
