//! One run at a time: its results, its raw logs and its profiles.

use std::sync::Arc;

use bytes::Bytes;
use perftrail_bench::Comparison;
use perftrail_model::{Attachment, Project, Revision, Run, RunFilter, RunPage, StoredLog};
use perftrail_profile::{CallTree, SampleType, Selection, TreeBuilder};
use perftrail_store::{Archive, Index};
use perftrail_text::count;

use crate::derived::attached;
use crate::error::ServiceError;
use crate::memory;

/// How many times their compressed size a run's results take, on their way into an answer.
const COMPARISON_EXPANSION: usize = 40;

/// Reads saved runs. A run's id is only ever looked up within a project, so a token sees no other's.
#[derive(Clone)]
pub struct Runs {
    pub(crate) archive: Archive,
    pub(crate) index: Arc<Index>,
}

impl Runs {
    pub fn list(&self, project: &Project, filter: &RunFilter) -> Result<RunPage, ServiceError> {
        // One run beyond the limit shows whether there is another page.
        let one_more =
            RunFilter { limit: filter.limit.map(|limit| limit.saturating_add(1)), ..filter.clone() };
        let mut runs = self.index.runs(project.id, &one_more)?;
        let mut next_cursor = None;
        if filter.limit.is_some_and(|limit| runs.len() > limit as usize) {
            runs.pop();
            next_cursor = runs.last().map(|last| last.id.to_string());
        }
        Ok(RunPage { runs, next_cursor })
    }

    pub fn get(&self, project: &Project, id: u64) -> Result<Run, ServiceError> {
        self.index.run(project.id, id)?.ok_or_else(|| {
            let name = &project.name;
            ServiceError::NotFound(format!(
                "project {name} has no run {id}; `perftrail runs --all` lists its runs"
            ))
        })
    }

    /// The run's results, as they were judged when it was saved.
    pub fn comparison(&self, project: &Project, id: u64) -> Result<Comparison, ServiceError> {
        let run = self.get(project, id)?;
        memory::reserve(self.index.comparison_bytes(id)? * COMPARISON_EXPANSION)?;
        let Some(comparison) = self.index.comparison(id)? else {
            let damage = run.damage.unwrap_or_default();
            return Err(ServiceError::Conflict(format!("run {id} cannot be shown: {damage}")));
        };
        Ok(Comparison { metadata: run.metadata, run_id: Some(id), ..comparison })
    }

    /// A sentence that says which runs count for nothing since their logs are damaged, if any do.
    pub fn damage_notice(&self, project: &Project) -> Result<Option<String>, ServiceError> {
        let damaged = self.index.damaged_runs(project.id)?;
        Ok(damaged.first().map(|first| {
            format!(
                "histories lack {} with damaged logs, such as run {}; save the logs again, or retract the run",
                count(damaged.len(), "run"),
                first.id
            )
        }))
    }

    pub fn logs(&self, project: &Project, id: u64) -> Result<Vec<StoredLog>, ServiceError> {
        Ok(self.index.run_logs(self.get(project, id)?.id)?)
    }

    pub fn raw_log(&self, project: &Project, id: u64, sha256: &str) -> Result<Bytes, ServiceError> {
        let Some(log) = self.logs(project, id)?.into_iter().find(|log| log.sha256 == sha256) else {
            return Err(ServiceError::NotFound(format!(
                "run {id} has no log with this hash; `perftrail runs logs {id}` lists its logs"
            )));
        };
        memory::reserve(log.bytes as usize)?;
        Ok(self.archive.log(sha256)?)
    }

    pub fn attachments(&self, project: &Project, id: u64) -> Result<Vec<Attachment>, ServiceError> {
        Ok(self.index.attachments(self.get(project, id)?.id)?)
    }

    pub fn attachment(&self, project: &Project, id: u64, sha256: &str) -> Result<Attachment, ServiceError> {
        let attachments = self.attachments(project, id)?;
        attachments.into_iter().find(|attachment| attachment.sha256 == sha256).ok_or_else(|| {
            ServiceError::NotFound(format!("run {id} has no profile with this hash; its page lists them"))
        })
    }

    pub fn attachment_bytes(&self, attachment: &Attachment) -> Result<Bytes, ServiceError> {
        Ok(self.archive.log(&attachment.sha256)?)
    }

    /// The source that a profile is of. None unless some run knew the repository's web page.
    pub fn revision_of(&self, attachment: &Attachment) -> Result<Option<Revision>, ServiceError> {
        let run = self.index.saved_run(attachment.run_id)?;
        let commit = attachment.side.commit_in(&run.metadata).cloned();
        let url = self.index.repository_url(run.project_id, &run.metadata.repository.unwrap_or_default())?;
        Ok(url.zip(commit).map(|(repository_url, commit)| Revision { repository_url, commit }))
    }

    /// The default first.
    pub fn attachment_sample_types(&self, attachment: &Attachment) -> Result<Vec<SampleType>, ServiceError> {
        Ok(attached::load(&self.archive, attachment, false)?.swap_remove(0).sample_types)
    }

    /// Without `sample_type`, the tree is of the profile's default one.
    pub fn attachment_tree(
        &self,
        attachment: &Attachment,
        sample_type: Option<&str>,
        keeps_lines: bool,
    ) -> Result<CallTree, ServiceError> {
        let profiles = attached::load(&self.archive, attachment, keeps_lines)?;
        let sample_type = profiles[0].sample_type_named(sample_type).map_err(ServiceError::Invalid)?;
        let mut tree = TreeBuilder::new(profiles[0].sample_types[sample_type].clone(), None);
        for profile in &profiles {
            tree.add(profile, &Selection { sample_type, ..Selection::default() });
        }
        Ok(tree.finish())
    }
}
