//! Stored profiles: taking them in, asking about their functions, and opening them.

mod group_commit;
mod ingest;
mod open;
mod overview;
mod process;
mod queries;
mod upkeep;

use std::path::Path;

use perftrail_store::Archive;
use perftrail_store::profiles::ProfileIndex;

use self::group_commit::GroupCommit;
pub use self::ingest::{Receipt, StoredItem, Upload, UploadKind};
pub use self::open::{ExportFormat, MergedTree, OpenedProfile, Window};
pub use self::overview::FunctionOverview;
pub use self::queries::{Examples, FunctionList, FunctionName, Series};
use crate::{Clock, ServiceError};
pub use perftrail_store::profiles::{FilterValues, Part, Release, Trend, timestamp};

pub struct Profiles {
    archive: Archive,
    pub(crate) index: ProfileIndex,
    commits: GroupCommit,
    clock: Clock,
}

impl Profiles {
    /// Opens the index as it is; [`Self::upkeep`] brings it up to date.
    pub(crate) fn open(archive: Archive, index: &Path, clock: Clock) -> Result<Self, ServiceError> {
        Ok(Self { archive, index: ProfileIndex::open(index)?, commits: GroupCommit::default(), clock })
    }

    /// Hours since 1970.
    fn hour(&self) -> i64 {
        (self.clock)().as_second().div_euclid(3600)
    }
}
