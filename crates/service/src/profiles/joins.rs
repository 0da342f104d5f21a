//! Joins: a continuous profile's chunk, clipped to each span of a transaction that overlaps it.
//!
//! Chunks and spans arrive separately and in any order. The index notes each pair as pending, and the rows
//! of the pair are computed here.

use perftrail_profile::Profile;
use perftrail_store::StoreError;
use perftrail_store::profiles::{JoinScope, Part, StoredProfile};

use super::entries::wall_time;
use super::indexer::Indexer;
use super::records::{Loaded, load, selection_of};

impl Indexer {
    /// `at_hand` has the ids and profiles of chunks that need not be read back from the archive.
    pub fn complete_joins(
        &self,
        scope: Option<&JoinScope>,
        at_hand: &[(&str, &Profile)],
    ) -> Result<(), StoreError> {
        loop {
            let pending = self.index.pending_joins(scope)?;
            if pending.is_empty() {
                return Ok(());
            }
            for parts in pending.chunk_by(|a, b| a.profile.location == b.profile.location) {
                let stored = &parts[0].profile;
                match at_hand.iter().find(|(id, _)| *id == stored.info.id) {
                    Some((_, chunk)) => self.clip(Some(chunk), parts)?,
                    None => {
                        self.clip(self.load_unless_damaged(stored)?.as_ref().map(|it| &it.profile), parts)?
                    }
                }
            }
        }
    }

    /// Without the chunk, its joins are completed with no rows.
    fn clip(&self, chunk: Option<&Profile>, parts: &[Part]) -> Result<(), StoreError> {
        let rows_of = |part| Some(chunk?.summarise(&selection_of(part, chunk?, 0)?));
        let joins: Vec<_> =
            parts.iter().map(|part| (part, wall_time(rows_of(part).unwrap_or_default()))).collect();
        self.index.complete_joins(&joins)
    }

    /// A damaged profile would stay pending for ever, and fail every later request of its sender.
    pub(super) fn load_unless_damaged(&self, stored: &StoredProfile) -> Result<Option<Loaded>, StoreError> {
        match load(&self.archive, stored, false) {
            Err(error @ StoreError::Damaged { .. }) => {
                tracing::warn!(
                    "profile {} is left out of transactions and differences: {error}",
                    stored.info.id
                );
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
