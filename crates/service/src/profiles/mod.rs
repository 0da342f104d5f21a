//! Stored profiles: taking them in, asking about their functions, and opening them.

mod group_commit;
mod ingest;
mod joins;
mod open;
mod overview;
pub(crate) mod process;
mod queries;
mod summaries;
mod upkeep;

use std::sync::Arc;

use perftrail_store::Archive;
use perftrail_store::profiles::ProfileIndex;

use self::group_commit::GroupCommit;
pub use self::ingest::{Receipt, StoredItem, Upload, UploadKind};
pub use self::open::{ExportFormat, MergedTree, OpenedProfile, Window};
pub use self::overview::FunctionOverview;
pub use self::queries::{Examples, FunctionList, FunctionName, Series};
pub use self::summaries::{Consumed, Links, Message};
use crate::Clock;
pub use perftrail_store::profiles::{FilterValues, Part, Release, Trend, timestamp};

pub struct Profiles {
    archive: Archive,
    pub(crate) index: Arc<dyn ProfileIndex>,
    /// Other servers write to the index too, and without transactions.
    is_shared: bool,
    commits: GroupCommit,
    clock: Clock,
}

impl Profiles {
    /// Takes the index as it is; [`Self::upkeep`] brings it up to date.
    pub(crate) fn new(archive: Archive, index: Arc<dyn ProfileIndex>, is_shared: bool, clock: Clock) -> Self {
        Self { archive, index, is_shared, commits: GroupCommit::default(), clock }
    }

    /// Hours since 1970.
    fn hour(&self) -> i64 {
        (self.clock)().as_second().div_euclid(3600)
    }
}
