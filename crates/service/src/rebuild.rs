//! Remakes the indexes from the archive, or copies the archive.

use std::sync::Arc;

use jiff::Timestamp;
use perftrail_store::profiles::SqliteIndex;
use perftrail_store::{Archive, ArchiveLocation, CopyCount, Index, StoreError};
use tempfile::TempDir;
use tokio::runtime::Handle;

use crate::clock::Clock;
use crate::error::ServiceError;
use crate::journal::Journal;
use crate::profiles::ProfileWriter;
use crate::storage::Storage;

/// What the new indexes hold.
#[derive(Debug)]
pub struct Rebuilt {
    pub runs: u64,
    pub profiles: u64,
    /// One message for each object that could not be read. All else is in the new indexes.
    pub damage: Vec<String>,
}

/// Builds new indexes next to the old ones, which stay in use until the new ones are complete.
///
/// ClickHouse is shared with other servers, so it is only given what it lacks.
pub fn rebuild(storage: &Storage, runtime: Handle) -> Result<Rebuilt, ServiceError> {
    check_present(&storage.archive)?;
    // Any other fault of the indexes is what a rebuild is there to repair.
    storage.check_not_newer()?;
    let scratch_folder = TempDir::with_prefix_in("rebuild-", &storage.folder)
        .map_err(|cause| StoreError::Folder { path: storage.folder.clone(), cause })?;
    let scratch = Storage { folder: scratch_folder.path().to_owned(), ..storage.clone() };

    let archive = Archive::open(&storage.archive, runtime.clone())?;
    let index = Arc::new(Index::open(&scratch.index_file())?);
    Journal::resume(archive.clone(), index.clone(), storage.profiles_only)?;
    let open_profiles =
        |storage| ProfileWriter::open(storage, archive.clone(), &runtime, Clock::new(Timestamp::now));
    let profiles = open_profiles(&scratch)?;
    let mut damage = profiles.read_everything()?;
    for run in index.damaged_runs()? {
        damage.push(format!("run {}: {}", run.id, run.damage.unwrap_or_default()));
    }

    index.copy_over(&storage.index_file())?;
    if storage.clickhouse.is_none() {
        SqliteIndex::open(&scratch.profiles_file())?.copy_over(&storage.profiles_file())?;
        // A server may have taken in more meanwhile.
        damage.extend(open_profiles(storage)?.upkeep()?);
    }
    Ok(Rebuilt { runs: index.next_run_id()? - 1, profiles: profiles.index.profile_count()?, damage })
}

/// Copies the objects that `target` lacks, so repeating it copies only what is new.
pub fn copy_archive(
    source: &ArchiveLocation,
    target: &ArchiveLocation,
    runtime: Handle,
) -> Result<CopyCount, ServiceError> {
    check_present(source)?;
    let source = Archive::open(source, runtime.clone())?;
    Ok(source.copy_to(&Archive::open(target, runtime)?)?)
}

/// Opening a folder would create it, and make a mistyped path look like an empty archive.
fn check_present(archive: &ArchiveLocation) -> Result<(), ServiceError> {
    if matches!(archive, ArchiveLocation::Folder(folder) if !folder.exists()) {
        return Err(ServiceError::NotFound(format!("there is no archive at {archive}; check --data")));
    }
    Ok(())
}
