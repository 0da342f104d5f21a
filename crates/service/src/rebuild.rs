//! Remakes the index from the archive.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use perftrail_store::{Archive, StoreError};
use tokio::runtime::Handle;

use crate::{ARCHIVE_FOLDER, INDEX_FILE, PROFILES_FILE, Service, ServiceError};

#[derive(Debug)]
pub struct Rebuilt {
    pub runs: u64,
    pub profiles: u64,
    /// One message for each object that could not be read; all else is in the new index.
    pub damage: Vec<String>,
}

/// Builds a new index beside the old one, which stays in use until the new one is complete.
pub fn rebuild(data: &Path, runtime: Handle) -> Result<Rebuilt, ServiceError> {
    if !data.join(ARCHIVE_FOLDER).exists() {
        return Err(ServiceError::NotFound(format!(
            "{} has no archive to rebuild from; check --data",
            data.display()
        )));
    }
    let archive = Archive::open(&data.join(ARCHIVE_FOLDER), runtime)?;
    let scratch = tempfile::TempDir::with_prefix_in("rebuild-", data)
        .map_err(|cause| StoreError::Folder { path: data.to_owned(), cause })?;
    let fresh = Service::with_indexes(archive, scratch.path(), Arc::new(Timestamp::now))?;
    let profiles = fresh.open_profiles(scratch.path())?;
    let mut damage = profiles.upkeep()?;
    damage.extend(
        fresh
            .index
            .damaged_runs()?
            .into_iter()
            .filter_map(|run| Some(format!("run {}: {}", run.id, run.damage?))),
    );

    fresh.index.copy_over(&data.join(INDEX_FILE))?;
    profiles.index.copy_over(&data.join(PROFILES_FILE))?;
    // A server may have taken in more meanwhile.
    damage.extend(fresh.open_profiles(data)?.upkeep()?);
    Ok(Rebuilt { runs: fresh.index.next_run_id()? - 1, profiles: profiles.index.profile_count()?, damage })
}
