//! Remakes the indexes from the archive, or copies the archive.

use perftrail_store::profiles::SqliteIndex;
use perftrail_store::{Archive, Index, Place, StoreError};
use tokio::runtime::Handle;

use crate::{PROFILES_FILE, Service, ServiceError, Storage};

#[derive(Debug)]
pub struct Rebuilt {
    pub runs: u64,
    pub profiles: u64,
    /// One message for each object that could not be read; all else is in the new index.
    pub damage: Vec<String>,
}

/// Builds a new index beside the old one, which stays in use until the new one is complete.
/// ClickHouse is shared, so it is only given what it lacks.
pub fn rebuild(storage: &Storage, runtime: Handle) -> Result<Rebuilt, ServiceError> {
    let data = &storage.folder;
    check_present(&storage.archive)?;
    let (index, profiles) = (data.join(storage.index_file()), data.join(PROFILES_FILE));
    // A newer perftrail may be using them. Any other fault is what this is here to repair.
    for opened in [
        index.exists().then(|| Index::open(&index).err()),
        profiles.exists().then(|| SqliteIndex::open(&profiles).err()),
    ] {
        if let Some(error @ StoreError::TooNew { .. }) = opened.flatten() {
            return Err(error.into());
        }
    }
    let scratch = tempfile::TempDir::with_prefix_in("rebuild-", data)
        .map_err(|cause| StoreError::Folder { path: data.to_owned(), cause })?;
    let fresh = Service::open(Storage { folder: scratch.path().to_owned(), ..storage.clone() }, runtime)?;
    let profiles = fresh.open_profiles(scratch.path())?;
    let mut damage = profiles.read_everything()?;
    damage.extend(
        fresh
            .index
            .damaged_runs()?
            .into_iter()
            .filter_map(|run| Some(format!("run {}: {}", run.id, run.damage?))),
    );
    fresh.index.copy_over(&data.join(storage.index_file()))?;
    if storage.clickhouse.is_none() {
        SqliteIndex::open(&scratch.path().join(PROFILES_FILE))?.copy_over(&data.join(PROFILES_FILE))?;
        // A server may have taken in more meanwhile.
        damage.extend(fresh.open_profiles(data)?.upkeep()?);
    }
    Ok(Rebuilt { runs: fresh.index.next_run_id()? - 1, profiles: profiles.index.profile_count()?, damage })
}

/// Returns how many objects were copied, and how many the archive has.
pub fn copy_archive(source: &Place, target: &Place, runtime: Handle) -> Result<(usize, usize), ServiceError> {
    check_present(source)?;
    Ok(Archive::open(source, runtime.clone())?.copy_to(&Archive::open(target, runtime)?)?)
}

fn check_present(archive: &Place) -> Result<(), ServiceError> {
    match archive {
        Place::Folder(folder) if !folder.exists() => {
            Err(ServiceError::NotFound(format!("there is no archive at {archive}; check --data")))
        }
        _ => Ok(()),
    }
}
