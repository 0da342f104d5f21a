//! The data folder, and what it remembers of where its archive and its index of profiles are.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use perftrail_store::ArchiveLocation;
use perftrail_store::profiles::clickhouse;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::runtime::Handle;
use url::Url;

use crate::error::ServiceError;
use crate::service::Service;
use crate::storage::Storage;

const DEFAULT_FOLDER: &str = ".perftrail";
const SETTINGS_FILE: &str = "storage.json";

/// The user's settings for storage. What is left out is taken from what the folder remembers.
pub struct StorageOptions {
    /// None means `.perftrail` at the git root, or else in the current folder.
    pub folder: Option<PathBuf>,
    pub archive: Option<String>,
    pub clickhouse: Option<String>,
    pub clickhouse_cluster: Option<String>,
    pub clickhouse_password: Option<String>,
    /// A PEM file with the only certificates to trust.
    pub clickhouse_ca: Option<PathBuf>,
    pub clickhouse_timeout: Duration,
}

/// Why a data folder cannot be used as the options ask.
#[derive(Debug, thiserror::Error)]
pub enum DataFolderError {
    #[error("cannot find the current folder; give --data")]
    NoCurrentFolder(#[source] io::Error),
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    #[error("cannot create {}; check --data", .0.display())]
    Create(PathBuf, #[source] io::Error),
    #[error("cannot write to {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
    #[error("--archive: {0}")]
    BadArchive(&'static str),
    /// The text may hold a password, so it is not quoted.
    #[error("--clickhouse must be like http://USER@HOST:8123/DATABASE, with --clickhouse-password")]
    BadClickHouse,
    #[error(
        "{} holds data under another --archive or --clickhouse; to move it, copy the archive with \
         `perftrail migrate archive URL` and run `perftrail rebuild` with the new flags, \
         or give another --data",
        .0.display()
    )]
    HoldsOtherData(PathBuf),
    #[error(transparent)]
    Service(#[from] ServiceError),
}

/// The content of `storage.json`. It is a stored format, and holds no secret.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Settings {
    archive: Option<String>,
    clickhouse: Option<String>,
    clickhouse_cluster: Option<String>,
}

/// A data folder with the storage that is asked of it. Nothing is created until it is opened.
pub struct DataFolder {
    pub storage: Storage,
    /// It is set even without ClickHouse's address, so that a cluster's SQL can be printed.
    pub cluster: Option<String>,
    requested: Settings,
    remembered: Settings,
}

impl DataFolder {
    /// Refuses options that would leave the folder's data behind unnoticed.
    pub fn locate(options: &StorageOptions) -> Result<Self, DataFolderError> {
        let folder = Self::locate_for_moving(options)?;
        if folder.leaves_data_behind() {
            return Err(DataFolderError::HoldsOtherData(folder.storage.folder));
        }
        Ok(folder)
    }

    /// As [`Self::locate`], for the commands that move data to another archive or index.
    pub fn locate_for_moving(options: &StorageOptions) -> Result<Self, DataFolderError> {
        let path = options.folder.clone().map_or_else(default_folder, Ok)?;
        let remembered = Settings::read(&path.join(SETTINGS_FILE))?;
        let cluster = options.clickhouse_cluster.clone().or(remembered.clickhouse_cluster.clone());
        let mut storage = Storage::embedded(&path);
        let mut requested = Settings::default();
        if let Some(text) = options.archive.as_ref().or(remembered.archive.as_ref()) {
            storage.archive = text.parse::<ArchiveLocation>().map_err(DataFolderError::BadArchive)?;
            requested.archive = Some(storage.archive.to_string());
        }
        if let Some(text) = options.clickhouse.as_ref().or(remembered.clickhouse.as_ref()) {
            let settings = clickhouse_settings(text, cluster.clone(), options)?;
            requested.clickhouse = Some(settings.url.to_string());
            requested.clickhouse_cluster.clone_from(&cluster);
            storage.clickhouse = Some(settings);
        }
        Ok(Self { storage, cluster, requested, remembered })
    }

    /// False if there is surely nothing to read.
    pub fn may_have_data(&self) -> bool {
        self.storage.is_used() || self.requested != Settings::default()
    }

    /// ClickHouse's address may change, since its data goes along.
    pub fn leaves_data_behind(&self) -> bool {
        self.storage.is_used()
            && (self.requested.archive_address() != self.remembered.archive_address()
                || self.requested.clickhouse.is_some() != self.remembered.clickhouse.is_some())
    }

    /// The default folder lies in the user's repository, so a new one tells git to ignore it.
    pub fn create(&self) -> Result<(), DataFolderError> {
        let folder = &self.storage.folder;
        if folder.exists() {
            return Ok(());
        }
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(folder.join(".gitignore"), "*\n"))
            .map_err(|cause| DataFolderError::Create(folder.clone(), cause))
    }

    /// Stores the settings for later commands. Call it once they have proved to work.
    pub fn remember(&self) -> Result<(), DataFolderError> {
        if self.requested == self.remembered {
            return Ok(());
        }
        let folder = &self.storage.folder;
        self.requested.write(folder).map_err(|cause| DataFolderError::Write(folder.clone(), cause))
    }

    /// Creates the folder if need be, opens its service, and remembers the settings.
    pub fn open(&self, runtime: Handle) -> Result<Service, DataFolderError> {
        self.create()?;
        let service = Service::open(self.storage.clone(), runtime)?;
        // An address is remembered only once it has answered.
        if self.requested.clickhouse != self.remembered.clickhouse {
            service.profiles.connect()?;
        }
        self.remember()?;
        Ok(service)
    }
}

impl Settings {
    fn read(file: &Path) -> Result<Self, DataFolderError> {
        if !file.exists() {
            return Ok(Self::default());
        }
        std::fs::read(file)
            .and_then(|json| Ok(serde_json::from_slice(&json)?))
            .map_err(|cause| DataFolderError::Read(file.to_owned(), cause))
    }

    /// Replaces the file in one step, so that a crash cannot leave half of it.
    fn write(&self, folder: &Path) -> io::Result<()> {
        let mut file = NamedTempFile::new_in(folder)?;
        serde_json::to_writer_pretty(&mut file, self)?;
        file.as_file().sync_all()?;
        file.persist(folder.join(SETTINGS_FILE))?;
        Ok(())
    }

    /// The archive without the client's settings in its query, which may change freely.
    fn archive_address(&self) -> Option<&str> {
        Some(self.archive.as_ref()?.split('?').next()?.trim_end_matches('/'))
    }
}

fn default_folder() -> Result<PathBuf, DataFolderError> {
    let here = std::env::current_dir().map_err(DataFolderError::NoCurrentFolder)?;
    let git_root = here.ancestors().find(|folder| folder.join(".git").exists());
    Ok(git_root.unwrap_or(&here).join(DEFAULT_FOLDER))
}

/// Moves a password out of the URL, since the URL is remembered and shown.
fn clickhouse_settings(
    text: &str,
    cluster: Option<String>,
    options: &StorageOptions,
) -> Result<clickhouse::Settings, DataFolderError> {
    let mut url =
        Url::parse(text.trim()).ok().filter(is_clickhouse_url).ok_or(DataFolderError::BadClickHouse)?;
    let password_in_url =
        url.password().map(|encoded| percent_decode_str(encoded).decode_utf8_lossy().into_owned());
    url.set_password(None).map_err(|()| DataFolderError::BadClickHouse)?;
    let read =
        |file: &PathBuf| std::fs::read(file).map_err(|cause| DataFolderError::Read(file.clone(), cause));
    Ok(clickhouse::Settings {
        url,
        password: password_in_url.or(options.clickhouse_password.clone()),
        cluster,
        authorities: options.clickhouse_ca.as_ref().map(read).transpose()?,
        timeout: options.clickhouse_timeout,
    })
}

fn is_clickhouse_url(url: &Url) -> bool {
    let database = url.path().trim_matches('/');
    matches!(url.scheme(), "http" | "https")
        && database.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && url.query_pairs().all(|(key, _)| key != "password" && key != "user")
}
