//! Saves a run: compare its logs, put them in the archive, append its event, and update the inbox.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Unit;
use perftrail_bench::{Comparison, Log, Metadata};
use perftrail_model::{NewRun, Project, Retraction, Run, Saved, SavedRun, Side, StoredLog, is_safe_log_name};
use perftrail_store::{Event, StoreError, content_hash};
use perftrail_text::excerpt;

use crate::clock::Clock;
use crate::derived::logs::{self, RawLog};
use crate::derived::{points, verdicts};
use crate::error::ServiceError;
use crate::inbox::InboxUpdater;
use crate::journal::{Decision, Journal};
use crate::projects::Projects;
use crate::runs::Runs;
use crate::runs::publication::free_influx_nanosecond;
use crate::validate::{check_lineage, check_link, check_note, check_patch, parse_policy};

const MAX_QUOTED_NAME_CHARS: usize = 200;

/// Saves runs, their profiles and imports, and retracts runs.
pub struct Recorder {
    pub(crate) journal: Arc<Journal>,
    pub(crate) projects: Projects,
    pub(crate) runs: Runs,
    pub(crate) inbox_updater: InboxUpdater,
    pub(crate) clock: Clock,
}

impl Recorder {
    /// Stores nothing unless the logs can be compared. A project that does not exist yet is created.
    pub fn save(&self, project: &str, run: NewRun) -> Result<Saved<Comparison>, ServiceError> {
        let mut metadata = complete_metadata(&run)?;
        let mut context = run.context;
        let patch = context.patch.take();
        check_patch(patch.as_deref())?;
        parse_policy(context.policy.as_deref())?;
        check_link(context.repository_url.as_deref())?;
        check_lineage(&context.lineage)?;
        let raw_logs: Vec<RawLog> =
            run.logs.into_iter().map(|log| (describe(log.side, log.name, &log.raw), log.raw)).collect();
        let logs: Vec<_> = raw_logs.iter().map(|(log, _)| log.clone()).collect();
        check_names(&logs)?;
        let identity = identity(&metadata, &logs)?;
        let comparison = if self.is_saved(project, &identity)? {
            None
        } else {
            Some(logs::compare_new_logs(&raw_logs, context.is_imported)?)
        };

        metadata.run_time = metadata.run_time.or_else(|| self.clock.now().round(Unit::Second).ok());
        let project = self.projects.get_or_create(project)?;
        // A repeated save does this too, since that repairs a log that was lost.
        for (log, raw) in raw_logs {
            self.journal.archive.put_log(&log.sha256, &raw)?;
        }
        if let Some(patch) = patch {
            let sha256 = content_hash(patch.as_bytes());
            self.journal.archive.put_log(&sha256, patch.as_bytes())?;
            context.patch_sha256 = Some(sha256);
        }

        // A backfill saves many runs in a row, so it leaves the update to whoever next needs the inbox.
        let updates_inbox = !context.is_backfill;
        self.inbox_updater.before_change(&project, &metadata, updates_inbox)?;
        let run =
            SavedRun { id: 0, nanosecond: 0, project_id: project.id, identity, metadata, logs, context };
        let Saved { value: id, is_new } =
            self.journal.commit_run(comparison.as_ref(), || self.decide(&project, &run))?;
        if !is_new {
            self.journal.renew_checkpoint()?;
        }
        if let Some(comparison) = comparison
            && self.runs.get(&project, id)?.damage.is_some()
        {
            self.repair(id, comparison)?;
        }
        if updates_inbox {
            self.inbox_updater.after_save(&project, &run.metadata)?;
        }
        Ok(Saved { value: self.runs.comparison(&project, id)?, is_new })
    }

    /// The run and its logs are kept, but no longer count.
    pub fn retract(
        &self,
        project: &Project,
        id: u64,
        note: Option<String>,
        by: Option<String>,
    ) -> Result<Run, ServiceError> {
        check_note(note.as_deref())?;
        self.inbox_updater.before_change(project, &self.runs.get(project, id)?.metadata, false)?;
        let retraction = Retraction { time: self.clock.now(), by, note };
        self.journal.commit_repeatable(|| {
            if self.runs.get(project, id)?.retracted.is_some() {
                return Ok(Decision::Done(()));
            }
            Ok(Decision::Append(Event::RunRetracted { run_id: id, retraction: retraction.clone() }, ()))
        })?;
        self.runs.get(project, id)
    }

    /// Whether the index already has this run with its results.
    fn is_saved(&self, project: &str, identity: &str) -> Result<bool, StoreError> {
        let Some(project) = self.journal.index.project(project)? else { return Ok(false) };
        let earlier = self.journal.index.run_with_identity(project.id, identity)?;
        Ok(earlier.is_some_and(|run| run.damage.is_none()))
    }

    /// Gives the run its id and its place in InfluxDB, unless it has been saved before.
    fn decide(&self, project: &Project, run: &SavedRun) -> Result<Decision<Saved<u64>>, ServiceError> {
        let index = &self.journal.index;
        if let Some(earlier) = index.run_with_identity(project.id, &run.identity)? {
            return Ok(Decision::Done(Saved { value: earlier.id, is_new: false }));
        }
        let id = index.next_run_id()?;
        let mut run = SavedRun {
            id,
            nanosecond: free_influx_nanosecond(index, project, &run.metadata)?,
            ..run.clone()
        };
        // Each run reports much the same commits, so its event keeps only what is new.
        run.context.lineage.commits =
            index.read_commits(project.id, run.metadata.repository.as_deref(), |known| {
                run.context
                    .lineage
                    .commits
                    .iter()
                    .filter_map(|commit| known.updated_by(commit).transpose())
                    .collect()
            })?;
        Ok(Decision::Append(Event::RunSaved(Box::new(run)), Saved { value: id, is_new: true }))
    }

    /// Gives a damaged run its results, now that its logs are back in the archive.
    fn repair(&self, id: u64, comparison: Comparison) -> Result<(), ServiceError> {
        let index = &self.journal.index;
        let run = index.saved_run(id)?;
        let mut runs_of_commit = index.reruns_of(&run)?;
        runs_of_commit.push(run.clone());
        runs_of_commit.sort_by_key(|run| run.id);
        let point = points::point_of(&self.journal.archive, index, runs_of_commit, None)?;
        let judged = verdicts::judge_in_history(&self.journal.archive, index, &run, comparison)?;
        Ok(index.repair_run(&run, &judged, point.as_ref())?)
    }
}

fn complete_metadata(run: &NewRun) -> Result<Metadata, ServiceError> {
    let mut metadata = run.metadata.clone();
    let has_baseline = run.context.is_imported || run.logs.iter().any(|log| log.side == Side::Baseline);
    if !has_baseline {
        metadata.baseline_commit = None;
    }
    metadata.check_complete(has_baseline)?;
    metadata.benchmarks_commit = metadata.benchmarks_commit.or(metadata.commit.clone());
    Ok(metadata)
}

fn describe(side: Side, name: String, raw: &[u8]) -> StoredLog {
    StoredLog { side, name, sha256: content_hash(raw), bytes: raw.len() as u64 }
}

fn check_names(logs: &[StoredLog]) -> Result<(), ServiceError> {
    let mut seen = HashSet::new();
    for log in logs {
        if !is_safe_log_name(&log.name) || !seen.insert(log.path()) {
            return Err(ServiceError::Invalid(format!(
                "`{}` cannot name a log; give each log of a side its own relative path, \
                 without `..` or control characters",
                excerpt(&log.name, MAX_QUOTED_NAME_CHARS)
            )));
        }
    }
    Ok(())
}

/// Hashes what decides a run's results: the metadata that was given, each log's content, and what its name
/// means. A retry thus matches its first attempt. Stored runs hold this hash, so it must never change.
fn identity(metadata: &Metadata, logs: &[StoredLog]) -> Result<String, StoreError> {
    let metadata: Vec<_> = metadata.entries().collect();
    let mut logs: Vec<_> =
        logs.iter().map(|log| (log.side.to_string(), &log.sha256, Log::meaning_of_name(&log.name))).collect();
    logs.sort();
    Ok(content_hash(&serde_json::to_vec(&(metadata, logs))?))
}
