//! People's decisions about changes.

use std::collections::HashSet;
use std::sync::Arc;

use perftrail_model::{Change, ChangeState, ChangedSeries, Project, Seen, Triage};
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

impl Triager {
    /// A note or a link that is not given stays as it was.
    pub fn triage(&self, project: &Project, id: u64, triage: &Triage) -> Result<Change, ServiceError> {
        check_note(triage.note.as_deref())?;
        if triage.state == ChangeState::Recovered {
            let message = "a change recovers by itself when its level returns; accept or dismiss it instead";
            return Err(ServiceError::Invalid(message.to_owned()));
        }
        check_link(triage.link.as_deref())?;
        self.journal.commit(|| {
            // Another server may have opened the change a moment ago.
            self.inbox_updater.update(project, UpdateScope::Everything)?;
            let change = self.inbox.get(project, id)?;
            if triage.state == ChangeState::Open {
                self.check_not_outgrown(project, &change)?;
            }
            let seen = (triage.state != ChangeState::Open).then(|| Seen::of(&change));
            let earlier = change.triage;
            let triage = Triage {
                state: triage.state,
                note: triage.note.clone().or(earlier.note),
                link: triage.link.clone().or(earlier.link),
            };
            Ok(Decision::Append(Event::ChangeTriaged { change_id: id, triage, seen }, ()))
        })?;
        self.inbox_updater.update(project, UpdateScope::Benchmarks)?;
        self.inbox.get(project, id)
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
