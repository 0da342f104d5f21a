//! Clips chunks to the spans that overlap them.

use perftrail_profile::Profile;
use perftrail_store::StoreError;
use perftrail_store::profiles::{JoinScope, Part};

use super::Profiles;
use super::process::{heaviest_rows, selection_of};
use crate::ServiceError;

impl Profiles {
    /// Writes the clipped rows of pending joins. Chunks that are not `at_hand` are read back.
    pub(super) fn complete_joins(
        &self,
        scope: Option<&JoinScope>,
        at_hand: &[(&str, &Profile)],
    ) -> Result<(), ServiceError> {
        loop {
            let pending = self.index.pending_joins(scope)?;
            if pending.is_empty() {
                return Ok(());
            }
            pending
                .chunk_by(|a, b| a.profile.location == b.profile.location)
                .try_for_each(|of_chunk| self.join_chunk(of_chunk, at_hand))?;
        }
    }

    fn join_chunk(&self, parts: &[Part], at_hand: &[(&str, &Profile)]) -> Result<(), StoreError> {
        let stored = &parts[0].profile;
        let loaded;
        let chunk = match at_hand.iter().find(|(id, _)| *id == stored.info.id) {
            Some((_, chunk)) => Some(*chunk),
            None => {
                loaded = match self.load(stored) {
                    // It would stay pending for ever, and fail every later request of its profiler.
                    Err(error @ StoreError::Damaged { .. }) => {
                        tracing::warn!(
                            "chunk {} cannot be joined with its transactions: {error}",
                            stored.info.id
                        );
                        None
                    }
                    other => Some(other?),
                };
                loaded.as_ref()
            }
        };
        let rows = |part| chunk.map_or(Vec::new(), |chunk| heaviest_rows(chunk, &selection_of(part, 0)).0);
        let joins: Vec<_> = parts.iter().map(|part| (part, rows(part))).collect();
        self.index.complete_joins(&perftrail_profile::SampleType::wall(), &joins)
    }
}
