//! Carries out deletions. The event decides one; then its rows go, and then its bytes in the archive.
//!
//! Each step can be repeated, and the index marks how far it has got. So a deletion that breaks off is finished
//! by the next write or upkeep.

use std::collections::{BTreeSet, HashMap};

use perftrail_model::ProfileSelection;
use perftrail_store::profiles::Mark;
use perftrail_store::segments::{Head, SegmentKey};
use perftrail_store::{DeletionEvent, Extent, Index, StoreError};

use super::indexer::Indexer;
use crate::erasure::erase_project;
use crate::error::ServiceError;

/// Tells the records that have been deleted from those that stay.
#[derive(Default)]
pub struct Deleted {
    projects: BTreeSet<u64>,
    /// By project and profile: the last event that deleted it.
    profiles: HashMap<(u64, String), u64>,
}

impl Deleted {
    /// By the deletions after event `after`.
    pub fn after(events: &Index, after: u64) -> Result<Self, StoreError> {
        Ok(Self::by(&events.deletions(after)?))
    }

    fn by(deletions: &[DeletionEvent]) -> Self {
        let mut deleted = Self::default();
        for DeletionEvent { number, deletion, extent } in deletions {
            match extent {
                Extent::Project { .. } => deleted.projects.extend([deletion.project_id]),
                Extent::Profiles { ids, .. } => {
                    deleted.profiles.extend(ids.iter().map(|id| ((deletion.project_id, id.clone()), *number)))
                }
            }
        }
        deleted
    }

    /// A profile that was sent again after its deletion stays.
    pub fn covers(&self, head: &Head) -> bool {
        let deleted_by = |id: &str| self.profiles.get(&(head.project_id, id.to_owned()));
        self.projects.contains(&head.project_id)
            || head.subject.profile_id().and_then(deleted_by).is_some_and(|event| head.after_event < *event)
    }
}

impl Indexer {
    /// Returns the event of the last deletion that the index now reflects.
    pub(super) fn remove_deleted_rows(&self) -> Result<u64, ServiceError> {
        let mut last = self.index.mark(Mark::RowsDeleted)? as u64;
        for deletion in self.journal.index.deletions(last)? {
            self.remove_rows(&deletion)?;
            last = deletion.number;
        }
        Ok(last)
    }

    pub fn finish_deletions(&self) -> Result<(), ServiceError> {
        self.remove_deleted_rows()?;
        let mut deletions = self.journal.index.deletions(self.index.mark(Mark::ArchivePurged)? as u64)?;
        while let Some(last) = deletions.last().map(|deletion| deletion.number) {
            self.purge(&deletions)?;
            // Rewriting a segment may have put back what another process blanked in it meanwhile.
            self.journal.catch_up()?;
            self.remove_deleted_rows()?;
            deletions = self.journal.index.deletions(last)?;
        }
        Ok(())
    }

    /// Carries out a deletion that has just been decided, whatever the marks say.
    pub fn carry_out(&self, deletion: DeletionEvent) -> Result<(), ServiceError> {
        let is_beyond_marks = deletion.number > self.index.mark(Mark::ArchivePurged)? as u64;
        self.finish_deletions()?;
        if !is_beyond_marks {
            self.remove_rows(&deletion)?;
            self.purge(&[deletion])?;
        }
        Ok(())
    }

    fn remove_rows(
        &self,
        DeletionEvent { number, deletion, extent }: &DeletionEvent,
    ) -> Result<(), StoreError> {
        match extent {
            Extent::Project { .. } => self.index.remove_project(deletion.project_id)?,
            Extent::Profiles { ids, segments } => {
                let selection = ProfileSelection { ids: ids.iter().cloned().collect(), ..Default::default() };
                let mut profiles = self.index.find_profiles(deletion.project_id, &selection, ids.len())?;
                profiles.retain(|profile| segments.contains(&profile.location.segment));
                if !profiles.is_empty() {
                    self.index.remove_profiles(deletion.project_id, &profiles)?;
                }
            }
        }
        self.index.raise_mark(Mark::RowsDeleted, *number as i64)
    }

    fn purge(&self, deletions: &[DeletionEvent]) -> Result<(), ServiceError> {
        let Some(last) = deletions.last() else { return Ok(()) };
        let deleted = Deleted::by(deletions);
        let blank = |key: &SegmentKey| self.archive.blank_records(key, |head| deleted.covers(head));
        let mut last_hour_of_projects = None;
        for DeletionEvent { deletion, extent, .. } in deletions {
            match extent {
                Extent::Profiles { segments, .. } => segments.iter().try_for_each(blank)?,
                Extent::Project { last_hour, .. } => {
                    erase_project(&self.journal, deletion.project_id)?;
                    last_hour_of_projects = last_hour_of_projects.max(Some(*last_hour));
                }
            }
        }
        // Only its records tell whose a segment is.
        if let Some(last_hour) = last_hour_of_projects {
            for lane in self.archive.lanes(0)?.iter().filter(|lane| lane.hour <= last_hour) {
                for sequence in self.archive.sequences(lane, 0)? {
                    blank(&lane.segment(sequence))?;
                }
            }
        }
        Ok(self.index.raise_mark(Mark::ArchivePurged, last.number as i64)?)
    }
}
