//! Opens the index of profiles when it is first needed, so that commands about benchmarks do not pay for it.

use std::sync::{Mutex, OnceLock, PoisonError};

use perftrail_store::Archive;
use tokio::runtime::Handle;

use super::reader::Profiles;
use super::writer::ProfileWriter;
use crate::clock::Clock;
use crate::error::ServiceError;
use crate::storage::Storage;

/// The way to a storage's profiles.
pub struct ProfileStore {
    storage: Storage,
    archive: Archive,
    runtime: Handle,
    clock: Clock,
    opened: OnceLock<Opened>,
    /// Opening can fail, so `OnceLock` alone cannot make other threads wait for it.
    opening: Mutex<()>,
}

struct Opened {
    reader: Profiles,
    writer: ProfileWriter,
}

impl ProfileStore {
    pub(crate) fn new(storage: Storage, archive: Archive, runtime: Handle, clock: Clock) -> Self {
        Self { storage, archive, runtime, clock, opened: OnceLock::new(), opening: Mutex::default() }
    }

    /// The first call creates the index if need be, and lets it catch up with the archive.
    pub fn open(&self) -> Result<&Profiles, ServiceError> {
        Ok(&self.opened()?.reader)
    }

    /// Indexes what other writers or a crash have left, and removes what has expired. Damage is logged.
    pub fn upkeep(&self) -> Result<(), ServiceError> {
        upkeep(self.writer()?)
    }

    /// Makes queries on the past quick. It may take long, and no answer depends on it.
    pub fn roll_up(&self) -> Result<(), ServiceError> {
        self.writer()?.roll_up()
    }

    /// As [`Self::open`], but it creates no index where there is none.
    pub(crate) fn open_if_any(&self) -> Result<Option<&Profiles>, ServiceError> {
        if self.storage.clickhouse.is_none() && !self.storage.profiles_file().exists() {
            return Ok(None);
        }
        self.open().map(Some)
    }

    pub(crate) fn writer(&self) -> Result<&ProfileWriter, ServiceError> {
        Ok(&self.opened()?.writer)
    }

    fn opened(&self) -> Result<&Opened, ServiceError> {
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let _turn = self.opening.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(opened) = self.opened.get() {
            return Ok(opened);
        }
        let writer =
            ProfileWriter::open(&self.storage, self.archive.clone(), &self.runtime, self.clock.clone())?;
        upkeep(&writer)?;
        let reader = Profiles { archive: self.archive.clone(), index: writer.index.clone() };
        Ok(self.opened.get_or_init(|| Opened { reader, writer }))
    }
}

fn upkeep(writer: &ProfileWriter) -> Result<(), ServiceError> {
    for damage in writer.upkeep()? {
        tracing::warn!("{damage}");
    }
    Ok(())
}
