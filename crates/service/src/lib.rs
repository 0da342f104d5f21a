//! The use cases on stored data.
//!
//! Every change is first in the archive, and only then a row in an index; see [`journal`]. Methods
//! block, and know nothing of routes or terminal output. Internal to perftrail: no stable Rust API.

mod error;
pub mod explain;
pub mod history;
mod journal;
mod notes;
mod pairing;
pub mod profiles;
mod projects;
mod publication;
pub mod readable;
mod rebuild;
mod runs;
pub mod sidecar;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use jiff::Timestamp;
use perftrail_store::profiles::{ClickHouseIndex, ProfileIndex, SqliteIndex};
pub use perftrail_store::profiles::{
    Cursor, Example, ExampleOrder, ExampleQuery, Filter, FunctionQuery, FunctionStats, Percentiles,
    SeriesPoint, Sort, clickhouse,
};
pub use perftrail_store::segments::ProfileOverrides;
use perftrail_store::{Archive, Index};
pub use perftrail_store::{
    Attachment, Exercise, Kind, Place, Project, Run, RunContext, RunFilter, Scope, Side, State, StoredLog,
    Stream, Target, TokenState, Triage,
};
use tokio::runtime::Handle;

pub use self::error::ServiceError;
pub use self::pairing::{Commits, Pairing};
use self::profiles::Profiles;
pub use self::projects::{NewProject, ProjectList};
pub use self::publication::Publication;
pub use self::rebuild::{Rebuilt, copy_archive, rebuild};
pub use self::runs::{NewRun, RunList, RunLogs, Saved, is_safe_log_name};
pub use self::tokens::{Identity, TokenList};

const ACCESS_FILE: &str = "access.sqlite";
const INDEX_FILE: &str = "index.sqlite";
const PROFILES_FILE: &str = "profiles.sqlite";

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// Where the data is.
#[derive(Clone)]
pub struct Storage {
    /// Holds the indexes that are files.
    pub folder: PathBuf,
    pub archive: Place,
    /// Replaces the file that indexes profiles.
    pub clickhouse: Option<clickhouse::Settings>,
    /// Of the event log, only projects and tokens are followed.
    pub profiles_only: bool,
}

impl Storage {
    /// Everything in one folder.
    pub fn embedded(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            archive: Place::Folder(folder.join("archive")),
            clickhouse: None,
            profiles_only: false,
        }
    }

    /// Whether anything was ever stored through this folder.
    pub fn is_used(&self) -> bool {
        ["archive", INDEX_FILE, ACCESS_FILE].iter().any(|name| self.folder.join(name).exists())
    }

    fn index_file(&self) -> &'static str {
        if self.profiles_only { ACCESS_FILE } else { INDEX_FILE }
    }
}

pub struct Service {
    storage: Storage,
    runtime: Handle,
    archive: Archive,
    index: Index,
    /// Opened on first use, so that commands about benchmarks do not pay for it.
    profiles: OnceLock<Profiles>,
    opening_profiles: Mutex<()>,
    /// When the event log was last read to its end.
    caught_up: Mutex<Instant>,
    remembered: pairing::Remembered,
    clock: Clock,
}

impl Service {
    /// Opens or creates the storage, and brings its index up to date.
    pub fn open(storage: Storage, runtime: Handle) -> Result<Self, ServiceError> {
        Self::open_with_clock(storage, runtime, Arc::new(Timestamp::now))
    }

    pub fn open_with_clock(storage: Storage, runtime: Handle, clock: Clock) -> Result<Self, ServiceError> {
        let service = Self {
            archive: Archive::open(&storage.archive, runtime.clone())?,
            index: Index::open(&storage.folder.join(storage.index_file()))?,
            storage,
            runtime,
            profiles: OnceLock::new(),
            opening_profiles: Mutex::default(),
            caught_up: Mutex::new(Instant::now()),
            remembered: Default::default(),
            clock,
        };
        service.resume()?;
        Ok(service)
    }

    pub fn is_profiles_only(&self) -> bool {
        self.storage.profiles_only
    }

    /// As [`Self::profiles`], but creates no index where there is none.
    fn profiles_if_any(&self) -> Result<Option<&Profiles>, ServiceError> {
        (self.storage.clickhouse.is_some() || self.storage.folder.join(PROFILES_FILE).exists())
            .then(|| self.profiles())
            .transpose()
    }

    pub fn profiles(&self) -> Result<&Profiles, ServiceError> {
        let _turn = self
            .profiles
            .get()
            .is_none()
            .then(|| self.opening_profiles.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(profiles) = self.profiles.get() {
            return Ok(profiles);
        }
        let profiles = self.open_profiles(&self.storage.folder)?;
        profiles.upkeep()?.iter().for_each(|damage| tracing::warn!("{damage}"));
        Ok(self.profiles.get_or_init(|| profiles))
    }

    fn open_profiles(&self, folder: &Path) -> Result<Profiles, ServiceError> {
        let index: Arc<dyn ProfileIndex> = match self.storage.clickhouse.clone() {
            Some(settings) => {
                Arc::new(ClickHouseIndex::open(clickhouse::Client::new(settings, self.runtime.clone())?)?)
            }
            None => Arc::new(SqliteIndex::open(&folder.join(PROFILES_FILE))?),
        };
        Ok(Profiles::new(self.archive.clone(), index, self.storage.clickhouse.is_some(), self.clock.clone()))
    }

    fn now(&self) -> Timestamp {
        (self.clock)()
    }
}

fn random_hex<const BYTES: usize>() -> Result<String, ServiceError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| ServiceError::Unavailable(format!("the system gives no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}
