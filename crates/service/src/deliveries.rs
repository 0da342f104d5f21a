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

/// The open regressions that new runs have shown, and that the webhook has not taken.
#[derive(Default)]
pub struct Unannounced {
    /// The oldest first.
    pub pending: Vec<(Project, Change)>,
    /// How many it has refused for good.
    pub refused: usize,
}

impl Deliveries {
    pub fn unannounced_changes(&self) -> Result<Unannounced, ServiceError> {
        let delivered = self.journal.index.delivered(DeliveryTarget::Webhook)?;
        let mut unannounced = Unannounced::default();
        for project in self.journal.index.projects()? {
            let changes = self.inbox.without_impacts(&project, &ChangeFilter::default())?.into_iter();
            for change in changes.filter(|change| change.kind == ChangeKind::Regression && change.is_news) {
                match delivered.get(&change.id) {
                    None => unannounced.pending.push((project.clone(), change)),
                    Some(refusal) => unannounced.refused += usize::from(refusal.is_some()),
                }
            }
        }
        unannounced.pending.sort_by_key(|(_, change)| change.id);
        Ok(unannounced)
    }

    /// The ids of the saved comparisons that InfluxDB has not had, oldest first.
    pub fn unpublished_runs(&self) -> Result<Vec<(Project, u64)>, ServiceError> {
        self.journal.catch_up()?;
        let delivered = self.journal.index.delivered(DeliveryTarget::Influx)?;
        let mut pending = Vec::new();
        for project in self.journal.index.projects()? {
            for run in self.journal.index.runs(project.id, &RunFilter::default())?.iter().rev() {
                if run.is_publishable() && !delivered.contains_key(&run.id) {
                    pending.push((project.clone(), run.id));
                }
            }
        }
        Ok(pending)
    }

    /// With a `refusal`, it is set aside instead. Either way it is not sent again.
    pub fn mark_delivered(
        &self,
        target: DeliveryTarget,
        id: u64,
        refusal: Option<String>,
    ) -> Result<(), ServiceError> {
        self.journal
            .commit(|| Ok(Decision::Append(Event::Delivered { target, id, refusal: refusal.clone() }, ())))
    }
}
