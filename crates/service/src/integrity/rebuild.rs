//! Remakes the indexes from the archive, or copies the archive.

use std::sync::Arc;

use jiff::Timestamp;
use perftrail_model::{ProfileSelection, TokenState};
use perftrail_store::profiles::{ProfileIndex, SqliteIndex, StoredProfile};
use perftrail_store::{
    Archive, ArchiveLocation, CopyCount, DeletionEvent, Event, Index, StoreError, event_name,
};
use perftrail_text::count;
use tokio::runtime::Handle;

use super::damage::Damage;
use super::events::EventLog;
use super::objects::{Segments, cost_of, damaged_bookkeeping, damaged_logs};
use super::scratch::{Scratch, check_present, old_index};
use crate::clock::Clock;
use crate::error::ServiceError;
use crate::journal::{Decision, Journal};
use crate::profiles::{Calendar, Indexer};
use crate::projects::Projects;
use crate::storage::{ACCESS_FILE, INDEX_FILE, Storage};
use crate::tokens::Tokens;

/// What the new indexes hold, and what they lack.
#[derive(Debug, Default)]
pub struct Rebuilt {
    pub runs: u64,
    /// None if damage has left the index of profiles as it was.
    pub profiles: Option<u64>,
    /// What could not be read, and has not been skipped.
    pub damage: Vec<Damage>,
    /// What has been skipped now, and what the old indexes had beyond the archive.
    pub warnings: Vec<String>,
}

/// Builds new indexes next to the old ones, which stay in use until the new ones are complete.
///
/// ClickHouse is shared with other servers, so it is only given what it lacks. With `skips_damage`, the archive
/// notes its damage as accepted, and all goes on without what was lost.
pub fn rebuild(storage: &Storage, runtime: Handle, skips_damage: bool) -> Result<Rebuilt, ServiceError> {
    rebuild_with_clock(storage, runtime, skips_damage, Clock::new(Timestamp::now))
}

pub fn rebuild_with_clock(
    storage: &Storage,
    runtime: Handle,
    skips_damage: bool,
    clock: Clock,
) -> Result<Rebuilt, ServiceError> {
    check_present(&storage.archive)?;
    // Any other fault of the indexes is what a rebuild is there to repair.
    storage.check_not_newer()?;
    let archive = Archive::open(&storage.archive, runtime.clone())?;
    let scratch = Scratch::create(storage)?;
    let calendar = Arc::new(Calendar::new(archive.clone(), clock));
    let mut rebuild =
        Rebuild { storage, scratch, archive, calendar, runtime, skips_damage, outcome: Rebuilt::default() };
    for damage in damaged_bookkeeping(&rebuild.archive)? {
        rebuild.archive.discard_bookkeeping(&damage.object)?;
    }
    let journal = rebuild.events()?;
    rebuild.profiles(&journal)?;
    rebuild.outcome.runs = journal.index.run_count(None)?;
    Ok(rebuild.outcome)
}

struct Rebuild<'a> {
    storage: &'a Storage,
    scratch: Scratch,
    archive: Archive,
    calendar: Arc<Calendar>,
    runtime: Handle,
    skips_damage: bool,
    outcome: Rebuilt,
}

impl Rebuild<'_> {
    fn events(&mut self) -> Result<Arc<Journal>, ServiceError> {
        let old = old_index(self.storage);
        let log = EventLog::read(&self.archive, old.as_ref())?;
        let damage = log.damage();
        if let Some(first) = damage.first() {
            if !self.skips_damage {
                return Err(StoreError::damaged(&first.object, &first.problem).into());
            }
            log.skip_damaged(&self.archive)?;
            self.outcome
                .warnings
                .extend(damage.iter().map(|it| format!("skipped {}: {}", it.object, it.problem)));
        }
        self.report(damaged_logs(&self.archive, &log)?)?;
        // Its many small allocations would slow down all those that follow.
        drop(log);

        let index = Arc::new(Index::open(&self.scratch.storage.index_file())?);
        let journal = Arc::new(Journal::resume(self.archive.clone(), index, false)?);
        let tokens =
            Tokens::new(journal.clone(), self.calendar.clock.clone(), self.storage.authentication_file());
        if tokens.are_required()? || old.as_ref().is_some_and(|old| old.has_tokens().unwrap_or(true)) {
            tokens.require()?;
        }
        if let Some(old) = &old {
            if damage.is_empty() {
                self.warn_of_dropped_events(old, &journal.index)?;
            }
            keep_revocations(old, &journal)?;
        }
        if !damage.is_empty() && old.is_none() && journal.index.has_tokens()? {
            let message =
                "a lost event may have revoked a token, so those from before it are revoked; create new ones";
            self.outcome.warnings.push(message.to_owned());
        }
        if old.is_none() && self.storage.index_file().exists() && journal.index.has_tokens()? {
            let message = "the old index cannot be read; if this archive is an older backup, the tokens that were \
                           revoked since work again, so check `perftrail token list`";
            self.outcome.warnings.push(message.to_owned());
        }
        journal.renew_checkpoint()?;
        drop(old);
        journal.index.copy_over(&self.storage.folder.join(INDEX_FILE))?;
        let access_file = self.storage.folder.join(ACCESS_FILE);
        if access_file.exists() {
            journal.index.copy_over(&access_file)?;
        }
        Ok(journal)
    }

    fn warn_of_dropped_events(&mut self, old: &Index, new: &Index) -> Result<(), StoreError> {
        let (old_events, new_events) = (old.applied_events()?, new.applied_events()?);
        let shared = old_events.iter().zip(&new_events).take_while(|(old, new)| old.link == new.link).count();
        if let Some(first) = old_events.get(shared) {
            self.outcome.warnings.push(format!(
                "the old index had {} that the archive lacks, from {} on; what they held is gone",
                count(old_events.len() - shared, "event"),
                event_name(first.number)
            ));
        }
        for DeletionEvent { deletion, .. } in old.deletions(shared as u64)? {
            self.outcome.warnings.push(format!(
                "the archive is from before {:.0}, when {} and {} of project {} were deleted; delete them again",
                deletion.time,
                count(deletion.runs as usize, "run"),
                count(deletion.profiles as usize, "profile"),
                deletion.project
            ));
        }
        Ok(())
    }

    fn profiles(&mut self, journal: &Arc<Journal>) -> Result<(), ServiceError> {
        let open = |storage| Indexer::open(storage, journal.clone(), self.calendar.clone(), &self.runtime);
        let new = open(&self.scratch.storage)?;
        let is_in_place = self.storage.clickhouse.is_some();
        let found = if is_in_place {
            Segments::read(&self.archive, &self.calendar, Some(&*new.index))?
        } else {
            let old = self.storage.profiles_file().exists().then(|| open(self.storage).ok()).flatten();
            // An old index that fails is of no help, and no hindrance.
            old.and_then(|old| Segments::read(&self.archive, &self.calendar, Some(&*old.index)).ok())
                .map_or_else(|| Segments::read(&self.archive, &self.calendar, None), Ok)?
        };
        if is_in_place
            && !self.skips_damage
            && let Some(key) = found.unknown.first()
        {
            return Err(ServiceError::Conflict(format!(
                "ClickHouse has profiles that this archive lacks, such as those of {key}, so it was left as it is; \
                 check --archive, or remove them with --skip-damaged"
            )));
        }
        if !self.report(found.damage)? {
            return Ok(());
        }
        if is_in_place {
            forget(&*new.index, &found.lost_profiles)?;
            new.index.forget_segments(&found.gone)?;
        }
        // A record that is whole may still hold what this release cannot read.
        while let Err(error) = new.read_everything() {
            let ServiceError::Store(StoreError::Damaged { object, problem }) = error else {
                return Err(error);
            };
            if !self.report(vec![Damage::new(object, problem, "it costs that profile")])? {
                return Ok(());
            }
        }
        journal.catch_up()?;
        new.finish_deletions()?;
        self.calendar.renew()?;
        self.warn_of_dropped_profiles(&*new.index, found.lost_profiles)?;
        if !is_in_place {
            SqliteIndex::open(&self.scratch.storage.profiles_file())?
                .copy_over(&self.storage.profiles_file())?;
            // A server may have taken in or deleted more meanwhile.
            journal.catch_up()?;
            Indexer::open(self.storage, journal.clone(), self.calendar.clone(), &self.runtime)?.catch_up()?;
        }

        // If the event that created a project is lost, its id must not go to another.
        let counts = new.index.profile_counts(i64::MAX)?;
        for project_id in counts.keys() {
            Projects { journal: journal.clone() }.get_or_create(&project_id.to_string())?;
        }
        self.outcome.profiles = Some(counts.values().sum());
        Ok(())
    }

    /// Those that were sent again are not lost.
    fn warn_of_dropped_profiles(
        &mut self,
        index: &dyn ProfileIndex,
        lost: Vec<StoredProfile>,
    ) -> Result<(), StoreError> {
        let mut dropped = Vec::new();
        for of_project in lost.chunk_by(|a, b| a.info.project_id == b.info.project_id) {
            let ids = of_project.iter().map(|profile| profile.info.id.clone()).collect();
            let selection = ProfileSelection { ids, ..ProfileSelection::default() };
            let kept = index.find_profiles(of_project[0].info.project_id, &selection, of_project.len())?;
            let kept: std::collections::HashSet<_> = kept.iter().map(|profile| &profile.info.id).collect();
            dropped.extend(of_project.iter().filter(|profile| !kept.contains(&profile.info.id)).cloned());
        }
        if !dropped.is_empty() {
            self.outcome
                .warnings
                .push(format!("the old index had profiles that the archive lacks; {}", cost_of(&dropped)));
        }
        Ok(())
    }

    /// Tells whether it may go on as if there were no such damage.
    fn report(&mut self, damage: Vec<Damage>) -> Result<bool, StoreError> {
        if !self.skips_damage {
            let is_whole = damage.is_empty();
            self.outcome.damage.extend(damage);
            return Ok(is_whole);
        }
        for Damage { object, problem, cost } in damage {
            self.archive.skip(&object, &problem)?;
            self.outcome.warnings.push(format!("skipped {object}: {problem}; {cost}"));
        }
        Ok(true)
    }
}

/// A token that was revoked after a backup was made must not come back with that backup.
fn keep_revocations(old: &Index, journal: &Journal) -> Result<(), ServiceError> {
    for (_, sha256) in old.revoked_tokens()? {
        journal.commit(|| {
            Ok(match journal.index.token_with_hash(&sha256)? {
                Some(TokenState { token, revoked: false, .. }) => Decision::Append(
                    Event::TokenRevoked { token_id: token.id, by: Some("rebuild".to_owned()) },
                    (),
                ),
                _ => Decision::Done(()),
            })
        })?;
    }
    Ok(())
}

fn forget(index: &dyn ProfileIndex, profiles: &[StoredProfile]) -> Result<(), StoreError> {
    for of_project in profiles.chunk_by(|a, b| a.info.project_id == b.info.project_id) {
        index.remove_profiles(of_project[0].info.project_id, of_project)?;
    }
    Ok(())
}

/// Copies the objects that `target` lacks, so repeating it copies only what is new.
pub fn copy_archive(
    source: &ArchiveLocation,
    target: &ArchiveLocation,
    runtime: Handle,
) -> Result<CopyCount, ServiceError> {
    check_present(source)?;
    let source = Archive::open(source, runtime.clone())?;
    // Such a copy could not be restored, and would pass for a backup.
    if let Some(first) = EventLog::read(&source, None)?.damage().first() {
        return Err(StoreError::damaged(&first.object, &first.problem).into());
    }
    Ok(source.copy_to(&Archive::open(target, runtime)?)?)
}
