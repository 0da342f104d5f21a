//! The use cases on stored data.
//!
//! Every change is first in the archive, and only then a row in an index; see [`journal`]. Methods
//! block, and know nothing of HTTP or terminals. Internal to perftrail: no stable Rust API.

mod error;
pub mod history;
mod journal;
mod pairing;
pub mod profiles;
mod projects;
mod publication;
pub mod readable;
mod rebuild;
mod runs;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jiff::Timestamp;
pub use perftrail_store::profiles::{
    Cursor, Example, ExampleOrder, ExampleQuery, Filter, FunctionQuery, FunctionStats, Percentiles,
    SeriesPoint, Sort,
};
pub use perftrail_store::segments::Given;
use perftrail_store::{Archive, Index};
pub use perftrail_store::{
    Kind, Project, Run, RunContext, RunFilter, Scope, Side, State, StoredLog, Stream, Target, TokenState,
    Triage,
};
use tokio::runtime::Handle;

pub use self::error::ServiceError;
pub use self::pairing::{Commits, Pairing};
use self::profiles::Profiles;
pub use self::projects::{NewProject, ProjectList};
pub use self::publication::Publication;
pub use self::rebuild::{Rebuilt, rebuild};
pub use self::runs::{NewRun, RunList, RunLogs, Saved, is_safe_log_name};
pub use self::tokens::{Identity, TokenList};

const ARCHIVE_FOLDER: &str = "archive";
const INDEX_FILE: &str = "index.sqlite";
const PROFILES_FILE: &str = "profiles.sqlite";

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Service {
    archive: Archive,
    index: Index,
    index_folder: PathBuf,
    /// Opened on first use, so that commands about benchmarks do not pay for it.
    profiles: OnceLock<Profiles>,
    opening_profiles: Mutex<()>,
    remembered: pairing::Remembered,
    clock: Clock,
}

impl Service {
    /// Opens or creates a data folder, and brings its index up to date.
    pub fn open(data: &Path, runtime: Handle) -> Result<Self, ServiceError> {
        Self::open_with_clock(data, runtime, Arc::new(Timestamp::now))
    }

    pub fn open_with_clock(data: &Path, runtime: Handle, clock: Clock) -> Result<Self, ServiceError> {
        Self::with_indexes(Archive::open(&data.join(ARCHIVE_FOLDER), runtime)?, data, clock)
    }

    /// Whether anything was ever stored in this data folder.
    pub fn exists(data: &Path) -> bool {
        data.join(ARCHIVE_FOLDER).exists() || data.join(INDEX_FILE).exists()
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
        let profiles = self.open_profiles(&self.index_folder)?;
        profiles.upkeep()?.iter().for_each(|damage| tracing::warn!("{damage}"));
        Ok(self.profiles.get_or_init(|| profiles))
    }

    fn open_profiles(&self, folder: &Path) -> Result<Profiles, ServiceError> {
        Profiles::open(self.archive.clone(), &folder.join(PROFILES_FILE), self.clock.clone())
    }

    fn with_indexes(archive: Archive, folder: &Path, clock: Clock) -> Result<Self, ServiceError> {
        let index = Index::open(&folder.join(INDEX_FILE))?;
        let service = Self {
            archive,
            index,
            index_folder: folder.to_owned(),
            profiles: OnceLock::new(),
            opening_profiles: Mutex::default(),
            remembered: Default::default(),
            clock,
        };
        service.resume()?;
        Ok(service)
    }

    fn now(&self) -> Timestamp {
        (self.clock)()
    }
}

fn check_note(note: Option<&str>) -> Result<(), ServiceError> {
    match note.map_or(0, str::len) {
        ..=4096 => Ok(()),
        _ => Err(ServiceError::Invalid(
            "the note is longer than the limit of 4,096 bytes; shorten it".to_owned(),
        )),
    }
}

/// Pages show links as they are, so no other scheme may get in.
fn check_link(link: Option<&str>) -> Result<(), ServiceError> {
    let is_web = |link: &str| link.starts_with("https://") || link.starts_with("http://");
    match link.is_none_or(|link| is_web(link) && !link.contains(char::is_whitespace)) {
        true => check_note(link),
        false => {
            Err(ServiceError::Invalid("a link starts with https:// or http://, and has no spaces".to_owned()))
        }
    }
}

fn random_hex<const BYTES: usize>() -> Result<String, ServiceError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| ServiceError::Unavailable(format!("the system gives no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}
