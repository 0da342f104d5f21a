//! What a server still has to send. A delivery is noted after it succeeds, so an outage loses
//! nothing, and only a crash in between can repeat one.

use perftrail_store::{Event, Kind, Project, RunFilter, Target};

use super::{Change, ChangeFilter};
use crate::journal::Decision;
use crate::{Service, ServiceError};

impl Service {
    /// The open regressions that new runs have shown, oldest first.
    pub fn unannounced_changes(&self) -> Result<Vec<(Project, Change)>, ServiceError> {
        self.catch_up()?;
        let (delivered, mut pending) = (self.index.delivered(Target::Webhook)?, Vec::new());
        for project in self.index.projects()? {
            let open = self.found_changes(&project, &ChangeFilter::default())?.into_iter();
            pending.extend(
                open.filter(|change| {
                    change.kind == Kind::Regression && change.is_news && !delivered.contains(&change.id)
                })
                .map(|change| (project.clone(), change)),
            );
        }
        pending.sort_by_key(|(_, change)| change.id);
        Ok(pending)
    }

    /// The ids of saved comparisons, oldest first.
    pub fn unpublished_runs(&self) -> Result<Vec<(Project, u64)>, ServiceError> {
        self.catch_up()?;
        let (delivered, mut pending) = (self.index.delivered(Target::Influx)?, Vec::new());
        for project in self.index.projects()? {
            let runs = self.index.runs(project.id, &RunFilter::default())?.into_iter().rev();
            pending.extend(
                runs.filter(|run| run.is_publishable() && !delivered.contains(&run.id))
                    .map(|run| (project.clone(), run.id)),
            );
        }
        Ok(pending)
    }

    pub fn mark_delivered(&self, target: Target, id: u64) -> Result<(), ServiceError> {
        self.commit(|| Ok(Decision::Append(Event::Delivered { target, id }, ())))
    }
}
