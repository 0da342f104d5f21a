//! What a stored run means for InfluxDB, where one series has room for one point per timestamp.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use perftrail_bench::{Comparison, Field};
use perftrail_store::{Project, Run, RunFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::runs::log_identity;
use crate::{Service, ServiceError};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Publication {
    /// The commit time, plus a nanosecond for each other comparison that took it first.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// The runs of the same commits whose samples are pooled.
    pub run_ids: Vec<u64>,
    pub comparison: Comparison,
}

impl Service {
    pub fn publication(&self, project: &Project, id: u64) -> Result<Publication, ServiceError> {
        let run = self.run(project, id)?;
        if run.retracted.is_some() {
            return Err(ServiceError::Conflict(format!(
                "run {id} is retracted, so it is not published; save its logs again to bring it back"
            )));
        }
        // Retracted runs keep their nanosecond, so that no published point ever moves.
        let commit_time = run.metadata.commit_time;
        let mut rivals = self.index.runs(
            project.id,
            &RunFilter { since: commit_time, until: commit_time, all: true, ..RunFilter::default() },
        )?;
        rivals.retain(|rival| rival.metadata.same_series(&run.metadata));
        rivals.reverse();

        let commits = |run: &Run| {
            [Field::Commit, Field::BaselineCommit, Field::BenchmarksCommit]
                .map(|field| run.metadata.get(field))
        };
        let earlier: HashSet<_> =
            rivals.iter().map(commits).take_while(|other| *other != commits(&run)).collect();
        let time = commit_time.unwrap_or_default() + SignedDuration::from_nanos(earlier.len() as i64);

        rivals.retain(|rival| commits(rival) == commits(&run) && rival.retracted.is_none());
        let comparison = match &rivals[..] {
            [_, .., latest] => Comparison { metadata: latest.metadata.clone(), ..self.pooled(&rivals)? },
            _ => self.comparison(project, id)?,
        };
        Ok(Publication { time, run_ids: rivals.iter().map(|rival| rival.id).collect(), comparison })
    }

    /// A log that several runs share, such as a cached baseline, counts once.
    fn pooled(&self, runs: &[Run]) -> Result<Comparison, ServiceError> {
        let (mut logs, mut seen) = (Vec::new(), HashSet::new());
        for run in runs {
            let mut own = self.index.run_logs(run.id)?;
            own.retain(|log| !seen.contains(&log_identity(log)));
            seen.extend(own.iter().map(log_identity));
            logs.extend(own);
        }
        self.compare_stored(&logs)
    }
}
