//! People's decisions about changes.

use std::collections::HashSet;
use std::sync::Arc;

use perftrail_model::{Change, ChangeState, ChangedSeries, EditOutcome, Project, Seen, Triage, TriageEdit};
use perftrail_store::Event;

use super::query::Inbox;
use super::update::{InboxUpdater, UpdateScope};
use crate::error::ServiceError;
use crate::journal::{Decision, Journal};
use crate::validate::{check_link, check_note};

/// Accepts, dismisses and reopens changes.
pub struct Triager {
    pub(crate) journal: Arc<Journal>,
    pub(crate) inbox: Inbox,
    pub(crate) inbox_updater: InboxUpdater,
}

/// What became of an attempt to edit a change's triage.
pub struct Triaged {
    pub outcome: EditOutcome,
    /// The triage that the edit met.
    pub earlier: Triage,
}

impl Triager {
    pub fn triage(&self, project: &Project, id: u64, edit: &TriageEdit) -> Result<Triaged, ServiceError> {
        check_edit(edit)?;
        let triaged = self.journal.commit(|| {
            // Another server may have opened the change a moment ago.
            self.inbox_updater.update(project, UpdateScope::AtOnce)?;
            let change = self.inbox.get_without_impact(project, id)?;
            let (triage, outcome) = edit.apply(&change.triage, self.inbox_updater.clock.now());
            let result = Triaged { outcome, earlier: change.triage.clone() };
            if matches!(outcome, EditOutcome::Repeated | EditOutcome::Refused) {
                return Ok(Decision::Done(result));
            }
            let seen = match edit.state {
                Some(ChangeState::Open) => self.check_not_outgrown(project, &change).map(|()| None)?,
                Some(_) => Some(Seen::of(&change)),
                // A note does not widen what the decision covers.
                None => self.seen_so_far(project, &change)?,
            };
            Ok(Decision::Append(Event::ChangeTriaged { change_id: id, triage, seen }, result))
        })?;
        self.inbox_updater.update(project, UpdateScope::Benchmarks)?;
        Ok(triaged)
    }

    fn seen_so_far(&self, project: &Project, change: &Change) -> Result<Option<Seen>, ServiceError> {
        let index = &self.journal.index;
        let Some(stream) = index.stream(project.id, Some(change.stream_id))? else { return Ok(None) };
        Ok(index.seen(&stream)?.remove(&change.id))
    }

    /// A change that has outgrown its decision lives on in a later one. Both cannot have the same series.
    fn check_not_outgrown(&self, project: &Project, change: &Change) -> Result<(), ServiceError> {
        let Some(stream) = self.journal.index.stream(project.id, Some(change.stream_id))? else {
            return Ok(());
        };
        let own: HashSet<_> = change.series.iter().map(ChangedSeries::key).collect();
        let has_taken_over = |other: &Change| {
            other.follows == Some(change.id) && other.series.iter().any(|series| own.contains(&series.key()))
        };
        match self.inbox.of_stream(&stream)?.into_iter().rfind(has_taken_over) {
            Some(later) => Err(ServiceError::Conflict(format!(
                "change {} has grown into change {later}; reopen that one instead",
                change.id,
                later = later.id
            ))),
            None => Ok(()),
        }
    }
}

fn check_edit(edit: &TriageEdit) -> Result<(), ServiceError> {
    check_note(edit.note.as_deref())?;
    if edit.state == Some(ChangeState::Recovered) {
        let message = "a change recovers by itself when its level returns; accept or dismiss it instead";
        return Err(ServiceError::Invalid(message.to_owned()));
    }
    check_link(edit.link.as_deref().filter(|link| !link.is_empty()))
}
