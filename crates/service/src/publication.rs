//! What a stored run means for InfluxDB, where one series has room for one point per timestamp.

use jiff::{SignedDuration, Timestamp};
use perftrail_bench::{Comparison, Field, Metadata, Sides, compare};
use perftrail_store::{Project, Run, RunFilter};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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
        if !run.is_publishable() {
            return Err(ServiceError::Conflict(format!(
                "run {id} was imported or has no baseline, so it has nothing to publish"
            )));
        }
        let mut reruns = self.runs_in_the_same_second(project, &run.metadata)?;
        reruns.retain(|other| same_commits(&other.metadata, &run.metadata));
        let several = reruns.iter().filter(|_| reruns.len() > 1).map(|rerun| self.read_for_pooling(rerun));
        let comparison = match Sides::pooled(several.collect::<Result<_, _>>()?).zip(reruns.last()) {
            Some((pooled, latest)) => Comparison { metadata: latest.metadata.clone(), ..compare(pooled) },
            None => self.comparison(project, id)?,
        };
        let time =
            run.metadata.commit_time.unwrap_or_default() + SignedDuration::from_nanos(run.nanosecond.into());
        Ok(Publication { time, run_ids: reruns.iter().map(|rerun| rerun.id).collect(), comparison })
    }

    /// A rerun shares its point. Another comparison takes the first free one, which may be that of a
    /// retracted run, and so replaces it.
    pub(crate) fn free_nanosecond(
        &self,
        project: &Project,
        metadata: &Metadata,
    ) -> Result<u32, ServiceError> {
        let rivals = self.runs_in_the_same_second(project, metadata)?;
        let shared =
            rivals.iter().find(|rival| same_commits(&rival.metadata, metadata)).map(|rerun| rerun.nanosecond);
        Ok(shared
            .or_else(|| (0..).find(|&free| rivals.iter().all(|rival| rival.nanosecond != free)))
            .unwrap_or_default())
    }

    /// Of the same series, oldest first.
    fn runs_in_the_same_second(
        &self,
        project: &Project,
        metadata: &Metadata,
    ) -> Result<Vec<Run>, ServiceError> {
        let filter =
            RunFilter { since: metadata.commit_time, until: metadata.commit_time, ..RunFilter::default() };
        Ok(self
            .index
            .runs(project.id, &filter)?
            .into_iter()
            .rev()
            .filter(|run| run.is_publishable() && run.metadata.stream_key() == metadata.stream_key())
            .collect())
    }

    fn read_for_pooling(&self, run: &Run) -> Result<Sides, ServiceError> {
        self.read_stored(&self.index.run_logs(run.id)?).map_err(|error| {
            ServiceError::Conflict(format!("run {0} of the same commits cannot be pooled: {error}; or leave it out with `perftrail runs retract {0}`", run.id))
        })
    }
}

fn same_commits(a: &Metadata, b: &Metadata) -> bool {
    [Field::Commit, Field::BaselineCommit, Field::BenchmarksCommit]
        .into_iter()
        .all(|field| a.get(field) == b.get(field))
}
