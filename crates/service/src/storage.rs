//! The places that hold a service's data.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use perftrail_store::profiles::{ClickHouseIndex, ProfileIndex, SqliteIndex, clickhouse};
use perftrail_store::{ArchiveLocation, Index, StoreError};
use tokio::runtime::Handle;

const ARCHIVE_FOLDER: &str = "archive";
pub(crate) const INDEX_FILE: &str = "index.sqlite";
/// Takes the place of [`INDEX_FILE`] for a process that follows only projects and tokens.
pub(crate) const ACCESS_FILE: &str = "access.sqlite";
const PROFILES_FILE: &str = "profiles.sqlite";
const AUTHENTICATION_FILE: &str = "authentication";

/// Where the archive and the indexes are.
#[derive(Clone)]
pub struct Storage {
    /// The data folder, which holds the indexes that are files.
    pub folder: PathBuf,
    pub archive: ArchiveLocation,
    /// Takes the place of the file that indexes profiles.
    pub clickhouse: Option<clickhouse::Settings>,
    /// Of the event log, only projects and tokens are followed.
    pub profiles_only: bool,
}

impl Storage {
    /// Keeps everything in one folder.
    pub fn embedded(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            archive: ArchiveLocation::Folder(folder.join(ARCHIVE_FOLDER)),
            clickhouse: None,
            profiles_only: false,
        }
    }

    /// Whether anything was ever stored through this folder.
    pub(crate) fn is_used(&self) -> bool {
        [ARCHIVE_FOLDER, INDEX_FILE, ACCESS_FILE].iter().any(|name| self.folder.join(name).exists())
    }

    /// A newer perftrail may be using the folder. Then none of its files may be migrated or replaced.
    pub(crate) fn check_not_newer(&self) -> Result<(), StoreError> {
        Index::check_not_newer(&self.index_file())?;
        SqliteIndex::check_not_newer(&self.profiles_file())
    }

    /// Creates SQLite's file if need be.
    pub(crate) fn open_profile_index(&self, runtime: &Handle) -> Result<Arc<dyn ProfileIndex>, StoreError> {
        Ok(match self.clickhouse.clone() {
            Some(settings) => {
                Arc::new(ClickHouseIndex::open(clickhouse::Client::new(settings, runtime.clone())?)?)
            }
            None => Arc::new(SqliteIndex::open(&self.profiles_file())?),
        })
    }

    pub(crate) fn has_profile_index(&self) -> bool {
        self.clickhouse.is_some() || self.profiles_file().exists()
    }

    pub(crate) fn index_file(&self) -> PathBuf {
        self.folder.join(if self.profiles_only { ACCESS_FILE } else { INDEX_FILE })
    }

    /// It exists once authentication is on.
    pub(crate) fn authentication_file(&self) -> PathBuf {
        self.folder.join(AUTHENTICATION_FILE)
    }

    pub(crate) fn profiles_file(&self) -> PathBuf {
        self.folder.join(PROFILES_FILE)
    }
}
