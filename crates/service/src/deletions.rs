//! Deletes profiles and projects on purpose, and keeps the record of who did.

use std::collections::BTreeSet;
use std::sync::Arc;

use perftrail_model::{DEFAULT_PROJECT_ID, Deletion, DeletionKind, Expiry, ProfileSelection, Project};
use perftrail_store::{Event, Extent};
use perftrail_text::excerpt;

use crate::clock::Clock;
use crate::error::ServiceError;
use crate::journal::{BUCKET_FRESHNESS, Decision, Journal};
use crate::profiles::{Indexer, ProfileStore};

/// One event names at most this many profiles.
const PROFILES_PER_EVENT: usize = 10_000;
/// A selection is counted in memory, so it has a limit.
const MAX_SELECTED: usize = 200_000;

/// Removes data from the archive and the indexes. With `is_confirmed` false, each method only counts.
pub struct Deletions {
    pub(crate) journal: Arc<Journal>,
    pub(crate) profiles: Arc<ProfileStore>,
    pub(crate) clock: Clock,
}

impl Deletions {
    /// Those of all projects, the oldest first.
    pub fn list(&self) -> Result<Vec<Deletion>, ServiceError> {
        self.journal.catch_up()?;
        Ok(self.journal.index.deletions(0)?.into_iter().map(|event| event.deletion).collect())
    }

    pub fn delete_profiles(
        &self,
        project: &Project,
        selection: &ProfileSelection,
        by: Option<String>,
        is_confirmed: bool,
    ) -> Result<Deletion, ServiceError> {
        if *selection == ProfileSelection::default() {
            let message =
                "say which profiles to delete: give their ids, or a filter such as --service or --until";
            return Err(ServiceError::Invalid(message.to_owned()));
        }
        let indexer = self.profiles.whole_index()?;
        let profiles = indexer.index.find_profiles(project.id, selection, MAX_SELECTED + 1)?;
        if profiles.len() > MAX_SELECTED {
            let message = "more than the limit of 200,000 profiles match; delete them in parts, with --until";
            return Err(ServiceError::Invalid(message.to_owned()));
        }
        let found: BTreeSet<_> = profiles.iter().map(|profile| &profile.info.id).collect();
        if let Some(id) = selection.ids.iter().find(|id| !found.contains(id)) {
            let remedy = match id.split_once('-') {
                Some((whole, _)) => {
                    format!("only whole profiles can be deleted, and this is a part of {whole:.40}")
                }
                None => "give an `id` from `perftrail examples`".to_owned(),
            };
            return Err(ServiceError::NotFound(format!(
                "project {} has no matching profile `{}`, so nothing was deleted; {remedy}",
                project.name,
                excerpt(id, 140)
            )));
        }
        let deletion = self.deletion(DeletionKind::Profiles, project, profiles.len() as u64, by);
        if !is_confirmed {
            return Ok(deletion);
        }
        let with_copies = self.journal.archive.segments_with_copies()?;
        for batch in profiles.chunks(PROFILES_PER_EVENT) {
            let extent = Extent::Profiles {
                ids: batch.iter().map(|profile| profile.info.id.clone()).collect(),
                segments: batch
                    .iter()
                    .map(|profile| &profile.location.segment)
                    .chain(&with_copies)
                    .cloned()
                    .collect(),
            };
            self.carry_out(indexer, &Deletion { profiles: batch.len() as u64, ..deletion.clone() }, || {
                Ok(extent.clone())
            })?;
        }
        Ok(deletion)
    }

    /// Its tokens are revoked, its name is free again, and its id never is.
    pub fn delete_project(
        &self,
        project: &Project,
        by: Option<String>,
        is_confirmed: bool,
    ) -> Result<Deletion, ServiceError> {
        if project.id == DEFAULT_PROJECT_ID {
            let message = "project 1 cannot be deleted, since its admins manage the others; \
                           `perftrail profile delete` and `perftrail runs retract` work in it";
            return Err(ServiceError::Conflict(message.to_owned()));
        }
        let indexer = self.profiles.whole_index()?;
        let index = &self.journal.index;
        let profiles = indexer.index.profile_counts(i64::MAX)?.get(&project.id).copied().unwrap_or(0);
        let deletion = Deletion {
            runs: index.run_count(Some(project.id))?,
            ..self.deletion(DeletionKind::Project, project, profiles, by)
        };
        if is_confirmed {
            self.journal.check()?;
            self.carry_out(indexer, &deletion, || {
                Ok(Extent::Project {
                    last_hour: self.journal.archive.last_hour()?.unwrap_or(0).max(self.clock.hour() + 1),
                    last_run_id: index.next_run_id()? - 1,
                    last_change_id: index.last_change_id()?,
                })
            })?;
        }
        Ok(deletion)
    }

    /// Runs retention by the clock as it is, even if that has jumped.
    pub fn expire(&self, is_confirmed: bool) -> Result<Expiry, ServiceError> {
        let indexer = self.profiles.whole_index()?;
        let expiry = Expiry { now: self.clock.now(), profiles: indexer.count_expired()? };
        if is_confirmed {
            indexer.expire(true)?;
        }
        Ok(expiry)
    }

    fn deletion(&self, kind: DeletionKind, project: &Project, profiles: u64, by: Option<String>) -> Deletion {
        Deletion {
            kind,
            project_id: project.id,
            project: project.name.clone(),
            profiles,
            runs: 0,
            time: self.clock.now(),
            by,
        }
    }

    fn carry_out(
        &self,
        indexer: &Indexer,
        deletion: &Deletion,
        extent: impl Fn() -> Result<Extent, ServiceError>,
    ) -> Result<(), ServiceError> {
        let before = self.journal.commit(|| {
            let position = self.journal.index.position()?;
            Ok(Decision::Append(Event::Deleted { deletion: deletion.clone(), extent: extent()? }, position))
        })?;
        // By then every server knows of it: none takes the project's tokens, or mistakes a profile that is sent
        // again for the deleted one.
        if self.journal.archive.is_remote() {
            std::thread::sleep(BUCKET_FRESHNESS);
        }
        self.journal.index.deletions(before)?.into_iter().try_for_each(|event| indexer.carry_out(event))
    }
}
