//! Copies an archive while it is in use.

use std::collections::BTreeMap;

use object_store::path::Path;

use super::events::{CHECKPOINT, is_replacement, number_of};
use super::lanes::{BACKLOG, MANIFESTS};
use super::markers::RETENTION;
use super::{Archive, log_path};
use crate::error::{StoreError, default_if_damaged};
use crate::event::Event;

/// The outcome of copying an archive, in objects that hold data.
pub struct CopyCount {
    /// How many the target lacked.
    pub copied: usize,
    pub total: usize,
}

impl Archive {
    /// Copies the objects that `target` lacks. It refuses a target that holds another archive.
    pub fn copy_to(&self, target: &Self) -> Result<CopyCount, StoreError> {
        // These promise that other objects exist, so they are read before those, and written after them.
        let mut promises = vec![(Path::from(CHECKPOINT), self.get(&Path::from(CHECKPOINT))?)];
        let target_sizes = target.sizes()?;
        for manifest in self.list(&Path::from(MANIFESTS), None)? {
            // A manifest only ever grows.
            if target_sizes.get(&manifest.location) != Some(&manifest.size) {
                let bytes = self.get(&manifest.location)?;
                promises.push((manifest.location, bytes));
            }
        }

        let mut sizes = self.sizes()?;
        sizes.retain(|path, _| ![CHECKPOINT, MANIFESTS, BACKLOG, RETENTION].contains(&top_of(path)));
        let mut missing = Vec::new();
        for (path, size) in &sizes {
            if self.is_lacking_in(target, path, *size, target_sizes.get(path).copied())? {
                missing.push(path);
            }
        }
        // An event must never be there before its logs, nor before the events that it follows.
        missing.sort_by_key(|path| top_of(path) == "events");
        for path in missing.iter().copied().chain([&Path::from(RETENTION)]) {
            // Retention may have deleted a segment since it was listed.
            if let Some(bytes) = self.get(path)? {
                if target_sizes.contains_key(path) {
                    self.delete_erased_logs(target, path)?;
                }
                target.put(path, bytes)?;
            }
        }
        for (path, bytes) in promises {
            bytes.map_or(Ok(()), |bytes| target.put(&path, bytes))?;
        }
        let is_data =
            |path: &&Path| !["authentication", "copies", "format", "skipped"].contains(&top_of(path));
        Ok(CopyCount {
            copied: missing.into_iter().filter(is_data).count(),
            total: sizes.keys().filter(is_data).count(),
        })
    }

    fn is_lacking_in(
        &self,
        target: &Self,
        path: &Path,
        size: u64,
        target_size: Option<u64>,
    ) -> Result<bool, StoreError> {
        let Some(target_size) = target_size else { return Ok(true) };
        match top_of(path) {
            // Events are named by number, so only their content tells two archives apart.
            "events" => {
                let own = self.get(path)?;
                if own == target.get(path)? {
                    return Ok(false);
                }
                if own.is_some_and(|json| is_replacement(&json)) {
                    return self.check_not_lost_here(target, path).map(|()| true);
                }
            }
            // A segment shrinks when all of its profiles are deleted.
            "profiles" if size < target_size && self.is_blank_segment(path)? => return Ok(true),
            _ if size == target_size => return Ok(false),
            _ => {}
        }
        Err(StoreError::Setting(format!(
            "the target already has a different {path}; give an empty bucket or prefix, \
             or run `perftrail verify` on both"
        )))
    }

    /// A backup may have the only whole copy of an event that this archive has given up.
    fn check_not_lost_here(&self, target: &Self, path: &Path) -> Result<(), StoreError> {
        if matches!(self.whole_event_at(path)?, Some(Event::Lost { .. }))
            && target.whole_event_at(path)?.is_some()
        {
            return Err(StoreError::Setting(format!(
                "the target still has {path}, which this archive has lost; copy it back from there and run \
                 `perftrail rebuild`, or give a new target"
            )));
        }
        Ok(())
    }

    /// Once the target's event is replaced, nothing leads to its logs any more.
    fn delete_erased_logs(&self, target: &Self, path: &Path) -> Result<(), StoreError> {
        let Some(event) = target.whole_event_at(path)? else { return Ok(()) };
        for sha256 in event.logs() {
            if !self.has(&log_path(sha256))? {
                target.delete_log(sha256)?;
            }
        }
        Ok(())
    }

    /// None for a damaged event, and for any other object.
    fn whole_event_at(&self, path: &Path) -> Result<Option<Event>, StoreError> {
        let Some(number) = path.filename().and_then(number_of) else { return Ok(None) };
        Ok(default_if_damaged(self.event(number))?.map(|logged| logged.event))
    }

    fn sizes(&self) -> Result<BTreeMap<Path, u64>, StoreError> {
        Ok(self
            .list(&Path::default(), None)?
            .into_iter()
            .map(|object| (object.location, object.size))
            .collect())
    }
}

fn top_of(path: &Path) -> &str {
    path.as_ref().split('/').next().unwrap_or_default()
}
