//! Saving, listing and retracting runs.

use std::collections::HashSet;

use bytes::Bytes;
use jiff::Unit;
use perftrail_bench::{Comparison, Content, Log, Metadata, Sides, compare};
use perftrail_store::{
    Event, Project, Retraction, Run, RunContext, RunFilter, SavedRun, Side, StoreError, StoredLog,
    content_hash,
};
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::history::import::imported_comparison;
use crate::history::timeline::policy_of;
use crate::journal::Decision;
use crate::notes::{check_link, check_note};
use crate::{Service, ServiceError};

#[derive(Default)]
pub struct NewRun {
    pub metadata: Metadata,
    pub context: RunContext,
    /// Each log's side, name and raw bytes.
    pub logs: Vec<(Side, String, Bytes)>,
}

impl NewRun {
    /// The experiment alone.
    pub(crate) fn into_sides(self) -> Result<Sides, ServiceError> {
        let readable = |(_, name, raw): (Side, String, Bytes)| Log::from_bytes(&name, raw);
        Ok(Sides::without_baseline("the results", &Vec::from_iter(self.logs.into_iter().map(readable)))?)
    }
}

pub struct Saved {
    pub comparison: Comparison,
    /// False when the same logs had been saved with the same metadata before.
    pub is_new: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunList {
    pub runs: Vec<Run>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunLogs {
    pub logs: Vec<StoredLog>,
}

/// Whether a log of this name stays inside the folder that it is written to.
pub fn is_safe_log_name(name: &str) -> bool {
    name.len() <= 1024
        && !name.contains(char::is_control)
        && name.split(['/', '\\']).all(|part| !matches!(part, "" | "." | ".."))
}

impl Service {
    /// Stores nothing unless the logs can be compared.
    pub fn save_run(
        &self,
        project: &str,
        NewRun { mut metadata, context, logs }: NewRun,
    ) -> Result<Saved, ServiceError> {
        let has_baseline = context.is_imported || logs.iter().any(|(side, ..)| *side == Side::Baseline);
        metadata.baseline_commit = metadata.baseline_commit.filter(|_| has_baseline);
        metadata.check_complete(has_baseline)?;
        policy_of(context.policy.as_deref())?;
        check_link(context.repository_url.as_deref())?;
        metadata.benchmarks_commit = metadata.benchmarks_commit.or(metadata.commit.clone());
        let describe = |(side, name, raw): (Side, String, Bytes)| {
            (StoredLog { side, name, sha256: content_hash(&raw), bytes: raw.len() as u64 }, raw)
        };
        let logs: Vec<_> = logs.into_iter().map(describe).collect();
        let stored: Vec<_> = logs.iter().map(|(log, _)| log.clone()).collect();
        check_names(&stored)?;
        let comparison = match &logs[..] {
            [(_, rows)] if context.is_imported => imported_comparison(rows)?,
            _ => compare(read_logs(&logs)?),
        };

        let identity = identity(&metadata, &stored)?;
        metadata.run_time = metadata.run_time.or_else(|| self.now().round(Unit::Second).ok());
        let project = self.project_for_writing(project)?;
        for (log, raw) in logs {
            self.archive.put_log(&log.sha256, &raw)?;
        }
        // What a backfill has left to be found must not pass for this run's news.
        let examine = || {
            self.examine_where_due(|stream| {
                !context.is_backfill && stream.project_id == project.id && stream.key == metadata.stream_key()
            })
        };
        examine()?;
        let (id, is_new) = self.commit_with(Some(&comparison), || {
            if let Some(run) = self.index.run_with_identity(project.id, &identity)? {
                return Ok(Decision::Done((run.id, false)));
            }
            let id = self.index.next_run_id()?;
            let run = SavedRun {
                id,
                project_id: project.id,
                identity: identity.clone(),
                nanosecond: self.free_nanosecond(&project, &metadata)?,
                metadata: metadata.clone(),
                logs: stored.clone(),
                context: context.clone(),
            };
            Ok(Decision::Append(Event::RunSaved(Box::new(run)), (id, true)))
        })?;
        if self.run(&project, id)?.damage.is_some() {
            let run = self.index.saved_run(id)?;
            let mut runs = [self.index.siblings(&run)?, vec![run.clone()]].concat();
            runs.sort_by_key(|run| run.id);
            let point = self.point_of(runs, None)?;
            self.index.repair_run(
                &run,
                &self.judge_in_history(&run, comparison)?,
                point.as_ref().map(|(point, rows)| (point, &rows[..])),
            )?;
        }
        examine()?;
        Ok(Saved { comparison: self.comparison(&project, id)?, is_new })
    }

    pub fn runs(&self, project: &Project, filter: &RunFilter) -> Result<RunList, ServiceError> {
        let one_more =
            RunFilter { limit: filter.limit.map(|limit| limit.saturating_add(1)), ..filter.clone() };
        let mut runs = self.index.runs(project.id, &one_more)?;
        let has_more = filter.limit.is_some_and(|limit| runs.len() > limit as usize) && runs.pop().is_some();
        Ok(RunList { next_cursor: runs.last().filter(|_| has_more).map(|last| last.id.to_string()), runs })
    }

    pub fn run(&self, project: &Project, id: u64) -> Result<Run, ServiceError> {
        let missing = || {
            ServiceError::NotFound(format!(
                "project {} has no run {id}; `perftrail runs --all` lists its runs",
                project.name
            ))
        };
        self.index.run(project.id, id)?.ok_or_else(missing)
    }

    pub fn comparison(&self, project: &Project, id: u64) -> Result<Comparison, ServiceError> {
        let run = self.run(project, id)?;
        let unreadable = || {
            ServiceError::Conflict(format!("run {id} cannot be shown: {}", run.damage.unwrap_or_default()))
        };
        let comparison = self.index.comparison(id)?.ok_or_else(unreadable)?;
        Ok(Comparison { metadata: run.metadata, run_id: Some(id), ..comparison })
    }

    pub fn run_logs(&self, project: &Project, id: u64) -> Result<RunLogs, ServiceError> {
        Ok(RunLogs { logs: self.index.run_logs(self.run(project, id)?.id)? })
    }

    pub fn raw_log(&self, project: &Project, id: u64, sha256: &str) -> Result<Bytes, ServiceError> {
        if !self.run_logs(project, id)?.logs.iter().any(|log| log.sha256 == sha256) {
            return Err(ServiceError::NotFound(format!(
                "run {id} has no log with this hash; `perftrail runs logs {id}` lists its logs"
            )));
        }
        Ok(self.archive.log(sha256)?)
    }

    /// The run and its logs are kept, but no longer count.
    pub fn retract_run(&self, project: &Project, id: u64, note: Option<String>) -> Result<Run, ServiceError> {
        check_note(note.as_deref())?;
        let retraction = Retraction { time: self.now(), note };
        self.commit(|| {
            Ok(match self.run(project, id)?.retracted {
                Some(_) => Decision::Done(()),
                None => {
                    Decision::Append(Event::RunRetracted { run_id: id, retraction: retraction.clone() }, ())
                }
            })
        })?;
        self.run(project, id)
    }

    pub(crate) fn read_stored(&self, logs: &[StoredLog]) -> Result<Sides, ServiceError> {
        let fetch = |log: &StoredLog| Ok((log.clone(), self.archive.log(&log.sha256)?));
        read_logs(&logs.iter().map(fetch).collect::<Result<Vec<_>, StoreError>>()?)
    }
}

pub(crate) fn readable_log(log: &StoredLog, raw: Bytes) -> Log {
    Log { name: log.name.clone(), label: log.path(), content: Content::Bytes(raw) }
}

fn read_logs(logs: &[(StoredLog, Bytes)]) -> Result<Sides, ServiceError> {
    let readable = |(log, raw): &(StoredLog, Bytes)| readable_log(log, raw.clone());
    let [baseline, experiment] = Side::BOTH
        .map(|side| logs.iter().filter(|(log, _)| log.side == side).map(readable).collect::<Vec<_>>());
    Ok(match baseline[..] {
        [] => Sides::without_baseline("experiment", &experiment)?,
        _ => Sides::read(("baseline", &baseline), ("experiment", &experiment))?,
    })
}

fn check_names(logs: &[StoredLog]) -> Result<(), ServiceError> {
    let mut seen = HashSet::new();
    match logs.iter().find(|log| !is_safe_log_name(&log.name) || !seen.insert(log.path())) {
        Some(log) => Err(ServiceError::Invalid(format!(
            "`{}` cannot name a log; give each log of a side its own relative path, without `..` or control characters",
            excerpt(&log.name, 200)
        ))),
        None => Ok(()),
    }
}

/// What decides a log's results: its content, and what its name means.
fn log_identity(log: &StoredLog) -> (Side, String, String) {
    (log.side, log.sha256.clone(), Log::meaning_of_name(&log.name))
}

/// Hashes only what was given, so that a retry matches its first attempt.
fn identity(metadata: &Metadata, logs: &[StoredLog]) -> Result<String, StoreError> {
    let given: Vec<_> = metadata.entries().collect();
    let mut logs: Vec<_> = logs.iter().map(log_identity).collect();
    logs.sort();
    Ok(content_hash(&serde_json::to_vec(&(given, logs))?))
}
