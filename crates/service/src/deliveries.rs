//! What a server still has to send to a webhook or to InfluxDB.
//!
//! A delivery is noted after it succeeds. So an outage loses nothing, and only a crash in between can
//! repeat one.

use std::sync::Arc;

use perftrail_model::{Change, ChangeFilter, ChangeKind, DeliveryTarget, Project, RunFilter};
use perftrail_store::Event;

use crate::error::ServiceError;
use crate::inbox::Inbox;
use crate::journal::{Decision, Journal};

/// Keeps track of what has been delivered. The sending itself is the server's job.
pub struct Deliveries {
    pub(crate) journal: Arc<Journal>,
    pub(crate) inbox: Inbox,
}

impl Deliveries {
    /// The open regressions that new runs have shown and the webhook has not had, oldest first.
    pub fn unannounced_changes(&self) -> Result<Vec<(Project, Change)>, ServiceError> {
        let delivered = self.journal.index.delivered(DeliveryTarget::Webhook)?;
        let mut pending = Vec::new();
        for project in self.journal.index.projects()? {
            for change in self.inbox.without_impacts(&project, &ChangeFilter::default())? {
                if change.kind == ChangeKind::Regression && change.is_news && !delivered.contains(&change.id)
                {
                    pending.push((project.clone(), change));
                }
            }
        }
        pending.sort_by_key(|(_, change)| change.id);
        Ok(pending)
    }

    /// The ids of the saved comparisons that InfluxDB has not had, oldest first.
    pub fn unpublished_runs(&self) -> Result<Vec<(Project, u64)>, ServiceError> {
        self.journal.catch_up()?;
        let delivered = self.journal.index.delivered(DeliveryTarget::Influx)?;
        let mut pending = Vec::new();
        for project in self.journal.index.projects()? {
            for run in self.journal.index.runs(project.id, &RunFilter::default())?.iter().rev() {
                if run.is_publishable() && !delivered.contains(&run.id) {
                    pending.push((project.clone(), run.id));
                }
            }
        }
        Ok(pending)
    }

    pub fn mark_delivered(&self, target: DeliveryTarget, id: u64) -> Result<(), ServiceError> {
        self.journal.commit(|| Ok(Decision::Append(Event::Delivered { target, id }, ())))
    }
}
