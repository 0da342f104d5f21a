//! Writes to the index of profiles. `catch_up`, `joins`, `differences`, `expiry` and `purge` have its duties.

use std::sync::{Arc, Mutex};

use perftrail_store::profiles::{IndexedSegment, Mark, ProfileIndex};
use perftrail_store::segments::SegmentKey;
use perftrail_store::{Archive, StoreError};
use tokio::runtime::Handle;

use super::calendar::Calendar;
use super::manifests::readable_manifest;
use crate::error::ServiceError;
use crate::journal::Journal;
use crate::storage::Storage;

/// Keeps an index of profiles in step with the archive.
pub struct Indexer {
    pub archive: Archive,
    pub index: Arc<dyn ProfileIndex>,
    /// It tells which profiles have been deleted.
    pub(super) journal: Arc<Journal>,
    pub(super) calendar: Arc<Calendar>,
    /// Other servers write to the index too, and without transactions.
    pub(super) is_shared: bool,
    /// The archive must be left exactly as it is.
    pub is_read_only: bool,
    /// Two readings of one meter must not be settled at once.
    pub(super) settling: Mutex<()>,
}

impl Indexer {
    /// Takes the index as it is. [`Self::check`] tells whether it belongs to the archive.
    pub fn open(
        storage: &Storage,
        journal: Arc<Journal>,
        calendar: Arc<Calendar>,
        runtime: &Handle,
    ) -> Result<Self, StoreError> {
        Ok(Self {
            archive: journal.archive.clone(),
            index: storage.open_profile_index(runtime)?,
            journal,
            calendar,
            is_shared: storage.clickhouse.is_some(),
            is_read_only: false,
            settling: Mutex::default(),
        })
    }

    /// Fails if the index has read segments that the archive lacks, as after a backup was restored. It looks
    /// at the latest ones, and at `suspects`.
    pub fn check(&self, suspects: &[SegmentKey]) -> Result<(), ServiceError> {
        let mut segments = self.index.last_segments(self.index.mark(Mark::Watermark)?)?;
        for key in suspects {
            segments
                .extend(self.index.segments_of(&key.lane)?.get(&key.sequence).map(|day| (key.clone(), *day)));
        }
        for (key, expires) in segments {
            if !self.archive.has_segment(&key)? && !self.calendar.may_be_gone(expires)? {
                if readable_manifest(&self.archive, &key.lane)?.segments.contains_key(&key.sequence) {
                    return Err(StoreError::missing(key).into());
                }
                return Err(StoreError::IndexAhead(format!("the archive lacks {key}")).into());
            }
        }
        // ClickHouse's marks cannot be taken back, and a deletion there does not depend on them.
        let deletion = self.index.mark(Mark::RowsDeleted)? as u64;
        if deletion > 0 && !self.is_shared {
            self.journal.catch_up()?;
            if self.journal.index.deletions(deletion - 1)?.first().is_none_or(|it| it.number != deletion) {
                return Err(StoreError::IndexAhead(format!(
                    "event {deletion} of the archive deletes nothing"
                ))
                .into());
            }
        }
        Ok(())
    }

    pub(super) fn add_segments(&self, segments: &[IndexedSegment]) -> Result<(), StoreError> {
        let with_copies = self.index.add_segments(segments)?;
        with_copies.iter().filter(|_| !self.is_read_only).try_for_each(|key| self.archive.note_copies_in(key))
    }
}
