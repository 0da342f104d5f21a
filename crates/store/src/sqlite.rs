//! A SQLite file that threads and processes share, with numbered migrations.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use serde::de::DeserializeOwned;

use crate::error::StoreError;

const BUSY_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Database {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    /// Queues this process's writers, which SQLite would make poll, and keeps their cache warm.
    writer: Mutex<Connection>,
}

impl Database {
    /// Applies the migrations that the file lacks; `user_version` counts those that it has.
    pub fn open(path: &Path, migrations: &[&str]) -> Result<Self, StoreError> {
        let database =
            Self { path: path.to_owned(), idle: Mutex::default(), writer: Mutex::new(connect(path)?) };
        let known = migrations.len() as u32;
        let version =
            |connection: &Connection| match connection
                .pragma_query_value(None, "user_version", |row| row.get(0))?
            {
                found if found > known => {
                    Err(StoreError::TooNew { what: path.display().to_string(), found, known })
                }
                found => Ok(found),
            };
        let is_behind = {
            let writer = database.writer.lock().unwrap_or_else(PoisonError::into_inner);
            let is_behind = version(&writer)? < known;
            if is_behind {
                enable_wal(&writer)?;
            }
            is_behind
        };
        if is_behind {
            database.write(|transaction| {
                migrations[version(transaction)? as usize..]
                    .iter()
                    .try_for_each(|sql| transaction.execute_batch(sql))?;
                Ok(transaction.pragma_update(None, "user_version", known)?)
            })?;
        }
        Ok(database)
    }

    /// All of the query's statements see the same state.
    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let connection = reused.map_or_else(|| connect(&self.path), Ok)?;
        connection.prepare_cached("BEGIN")?.execute([])?;
        let value = query(&connection)?;
        connection.prepare_cached("COMMIT")?.execute([])?;
        idle().push(connection);
        Ok(value)
    }

    pub fn write<T>(
        &self,
        change: impl FnOnce(&Transaction) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = change(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    /// Replaces the content of the file at `target` in one transaction, so that a running server
    /// sees either the old index or the new one. A file that is no database any more is deleted first.
    pub fn copy_over(&self, target: &Path) -> Result<(), StoreError> {
        let copy = |source: &Connection| -> Result<(), StoreError> {
            let mut destination = connect(target)?;
            enable_wal(&destination)?;
            let backup = Backup::new(source, &mut destination)?;
            while backup.step(-1)? != StepResult::Done {}
            Ok(())
        };
        match self.read(copy) {
            Err(StoreError::Index(error))
                if matches!(
                    error.sqlite_error_code(),
                    Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)
                ) =>
            {
                for suffix in ["", "-wal", "-shm"] {
                    let mut file = target.as_os_str().to_owned();
                    file.push(suffix);
                    if Path::new(&file).exists() {
                        std::fs::remove_file(&file).map_err(StoreError::folder(&file))?;
                    }
                }
                self.read(copy)
            }
            done => done,
        }
    }
}

fn connect(path: &Path) -> Result<Connection, StoreError> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Losing the last commits in a power cut is harmless: they are read from the archive again.
    connection.execute_batch("PRAGMA page_size = 8192; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY;")?;
    // A long read under load grows the log, which would otherwise never shrink.
    connection.pragma_update(None, "journal_size_limit", 32 << 20)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

/// This switch ignores the busy timeout when two processes create the file at once.
fn enable_wal(connection: &Connection) -> Result<(), StoreError> {
    let started = std::time::Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            done => return Ok(done?),
        }
    }
}

/// Reads a column of JSON, in which SQL's null is JSON's.
pub fn json_column<T: DeserializeOwned>(row: &rusqlite::Row, name: &str) -> Result<T, StoreError> {
    Ok(serde_json::from_str(row.get::<_, Option<String>>(name)?.as_deref().unwrap_or("null"))?)
}
