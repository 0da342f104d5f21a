//! Lists the changes that the last update found.

use std::sync::Arc;

use jiff::Timestamp;
use perftrail_model::{Change, ChangeFilter, ChangeOrder, ChangeState, Project, Stream};
use perftrail_store::Index;

use super::production::despite_an_outage;
use crate::causes::impact::add_impacts;
use crate::error::ServiceError;
use crate::profiles::ProfileStore;

/// Reads the inbox as it stands. After a backfill, or new profiles, it is current only once it is updated.
#[derive(Clone)]
pub struct Inbox {
    pub(crate) index: Arc<Index>,
    pub(crate) profiles: Arc<ProfileStore>,
}

impl Inbox {
    pub fn list(&self, project: &Project, filter: &ChangeFilter) -> Result<Vec<Change>, ServiceError> {
        let mut changes = self.without_impacts(project, filter)?;
        despite_an_outage(add_impacts(&self.profiles, project, &mut changes))?;
        if filter.sort == ChangeOrder::Impact {
            changes.sort_by_cached_key(|change| (change.state(), change.rank(ChangeOrder::Impact)));
        }
        changes.truncate(filter.limit.map_or(usize::MAX, |limit| limit as usize));
        Ok(changes)
    }

    /// As [`Self::list`], without a look at production's profiles. It is always by importance, and whole.
    pub fn without_impacts(
        &self,
        project: &Project,
        filter: &ChangeFilter,
    ) -> Result<Vec<Change>, ServiceError> {
        let mut changes = Vec::new();
        for stream in self.index.streams_with_changes(project.id)? {
            if stream.key.is_on(&filter.repository, &filter.branch) {
                changes.extend(self.index.changes(&stream)?);
            }
        }
        // Production has no repository and no branch.
        if filter.repository.is_none() && filter.branch.is_none() {
            changes.extend(self.index.production_changes(project.id)?);
        }
        let times = filter.since.unwrap_or(Timestamp::MIN)..=filter.until.unwrap_or(Timestamp::MAX);
        changes.retain(|change| {
            (filter.all || change.state() == ChangeState::Open) && times.contains(&change.commit_time)
        });
        changes.sort_by_cached_key(|change| (change.state(), change.rank(ChangeOrder::Importance)));
        Ok(changes)
    }

    /// The changes of one stream, in every state.
    pub fn of_stream(&self, stream: &Stream) -> Result<Vec<Change>, ServiceError> {
        Ok(self.index.changes(stream)?)
    }

    pub fn get(&self, project: &Project, id: u64) -> Result<Change, ServiceError> {
        let mut change = self.get_without_impact(project, id)?;
        despite_an_outage(add_impacts(&self.profiles, project, std::slice::from_mut(&mut change)))?;
        Ok(change)
    }

    /// As [`Self::get`], without a look at production's profiles.
    pub fn get_without_impact(&self, project: &Project, id: u64) -> Result<Change, ServiceError> {
        let candidates = match self.index.stream_of_change(project.id, id)? {
            Some(stream) => self.index.changes(&stream)?,
            None => self.index.production_changes(project.id)?,
        };
        candidates.into_iter().find(|change| change.id == id).ok_or_else(|| {
            ServiceError::NotFound(format!(
                "project {} has no change {id}, or its history no longer shows it; \
                 see `perftrail changes --all`",
                project.name
            ))
        })
    }
}
