//! Opens the storage, and gives each use case what it needs of it.

use std::sync::Arc;

use jiff::Timestamp;
use perftrail_store::{Archive, Index};
use tokio::runtime::Handle;

use crate::clock::Clock;
use crate::deliveries::Deliveries;
use crate::error::ServiceError;
use crate::explain::Explainer;
use crate::history::History;
use crate::inbox::{Bisections, Inbox, InboxUpdater, Triager};
use crate::ingest::Ingest;
use crate::journal::Journal;
use crate::profiles::ProfileStore;
use crate::projects::Projects;
use crate::record::Recorder;
use crate::runs::{CommitComparisons, Runs};
use crate::storage::Storage;
use crate::tokens::Tokens;

/// The use cases on one storage. It only holds them, and has no logic of its own.
pub struct Service {
    pub projects: Projects,
    pub tokens: Tokens,
    pub recorder: Recorder,
    pub runs: Runs,
    pub comparisons: CommitComparisons,
    pub history: History,
    pub inbox_updater: InboxUpdater,
    pub inbox: Inbox,
    pub triager: Triager,
    pub bisections: Bisections,
    pub explainer: Explainer,
    pub deliveries: Deliveries,
    pub ingest: Ingest,
    pub profiles: Arc<ProfileStore>,
    /// The parts about benchmarks then find no data, and should not be offered.
    pub is_profiles_only: bool,
}

impl Service {
    /// Opens or creates the storage, and lets its index catch up with the archive.
    pub fn open(storage: Storage, runtime: Handle) -> Result<Self, ServiceError> {
        Self::open_with_clock(storage, runtime, Clock::new(Timestamp::now))
    }

    pub fn open_with_clock(storage: Storage, runtime: Handle, clock: Clock) -> Result<Self, ServiceError> {
        let is_profiles_only = storage.profiles_only;
        let archive = Archive::open(&storage.archive, runtime.clone())?;
        storage.check_not_newer()?;
        let index = Arc::new(Index::open(&storage.index_file())?);
        let journal = Arc::new(Journal::resume(archive.clone(), index.clone(), is_profiles_only)?);
        let profiles = Arc::new(ProfileStore::new(storage, archive.clone(), runtime, clock.clone()));

        // These parts answer questions. They get no journal, so they cannot append an event.
        let runs = Runs { archive: archive.clone(), index: index.clone() };
        let comparisons = CommitComparisons::new(runs.clone());
        let history = History { archive: archive.clone(), index: index.clone() };
        let inbox = Inbox { index: index.clone(), profiles: profiles.clone() };
        let explainer = Explainer {
            archive,
            index,
            runs: runs.clone(),
            inbox: inbox.clone(),
            profiles: profiles.clone(),
        };

        // These parts change things.
        let projects = Projects { journal: journal.clone() };
        let tokens = Tokens { journal: journal.clone(), clock: clock.clone() };
        let inbox_updater =
            InboxUpdater { journal: journal.clone(), profiles: profiles.clone(), clock: clock.clone() };
        let triager =
            Triager { journal: journal.clone(), inbox: inbox.clone(), inbox_updater: inbox_updater.clone() };
        let bisections = Bisections {
            journal: journal.clone(),
            runs: runs.clone(),
            inbox: inbox.clone(),
            inbox_updater: inbox_updater.clone(),
        };
        let ingest = Ingest { projects: projects.clone(), profiles: profiles.clone(), clock: clock.clone() };
        let deliveries = Deliveries { journal: journal.clone(), inbox: inbox.clone() };
        let recorder = Recorder {
            journal,
            projects: projects.clone(),
            runs: runs.clone(),
            inbox_updater: inbox_updater.clone(),
            clock,
        };
        Ok(Self {
            projects,
            tokens,
            recorder,
            runs,
            comparisons,
            history,
            inbox_updater,
            inbox,
            triager,
            bisections,
            explainer,
            deliveries,
            ingest,
            profiles,
            is_profiles_only,
        })
    }
}
