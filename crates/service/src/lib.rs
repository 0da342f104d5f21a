//! The use cases on stored data.
//!
//! Every change is first an event in the archive, and only then a row in the index; see
//! [`journal`]. Methods block, and know nothing of HTTP or terminals. Internal to perftrail: no
//! stable Rust API.

mod error;
mod journal;
mod projects;
mod publication;
mod rebuild;
mod runs;

use std::path::Path;

use perftrail_store::{Archive, Index};
pub use perftrail_store::{Project, Run, RunFilter, Side, StoredLog};
use tokio::runtime::Handle;

pub use self::error::ServiceError;
pub use self::publication::Publication;
pub use self::rebuild::{Rebuilt, rebuild};
pub use self::runs::{NewRun, RunList, RunLogs, Saved, is_safe_log_name};

const ARCHIVE_FOLDER: &str = "archive";
const INDEX_FILE: &str = "index.sqlite";

pub struct Service {
    archive: Archive,
    index: Index,
}

impl Service {
    /// Opens or creates a data folder, and brings its index up to date.
    pub fn open(data: &Path, runtime: Handle) -> Result<Self, ServiceError> {
        let archive = Archive::open(&data.join(ARCHIVE_FOLDER), runtime)?;
        Self::with_index(archive, &data.join(INDEX_FILE))
    }

    /// Whether anything was ever stored in this data folder.
    pub fn exists(data: &Path) -> bool {
        data.join(ARCHIVE_FOLDER).exists() || data.join(INDEX_FILE).exists()
    }

    fn with_index(archive: Archive, index: &Path) -> Result<Self, ServiceError> {
        let service = Self { archive, index: Index::open(index)? };
        service.resume()?;
        Ok(service)
    }
}
