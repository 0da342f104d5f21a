//! The one way to record a decision: append an event to the archive, then apply it to the index.
//!
//! Writers need no lock. Each reads to the end of the log, decides, and creates the next number only if it
//! is absent. The loser of a race reads on and decides again. After a crash between the two steps, the next
//! reader applies the event.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use perftrail_bench::Comparison;
use perftrail_model::{Attachment, Retraction, SavedRun};
use perftrail_store::{Archive, Event, Index, IndexWriter, StoreError};

use crate::derived::{attached, logs, points, verdicts};
use crate::error::ServiceError;

/// Asking a bucket for new events takes a request, so its answer counts as current for this long.
const BUCKET_FRESHNESS: Duration = Duration::from_secs(1);

/// What a writer concludes once the index is up to date. Either way, it carries the writer's result.
pub enum Decision<T> {
    /// The data already is as it should be.
    Done(T),
    Append(Event, T),
}

/// The archive's event log, together with the index that follows it.
pub struct Journal {
    pub archive: Archive,
    pub index: Arc<Index>,
    /// Events that are not about projects and tokens are passed over.
    follows_only_access: bool,
    /// When the log was last read to its end.
    caught_up: Mutex<Instant>,
}

impl Journal {
    /// Checks that the index and the archive belong together, and catches up.
    pub fn resume(
        archive: Archive,
        index: Arc<Index>,
        follows_only_access: bool,
    ) -> Result<Self, ServiceError> {
        let position = index.position()?;
        if position > 0 && !archive.has_event(position)? {
            return Err(StoreError::IndexAhead(position).into());
        }
        let journal = Self { archive, index, follows_only_access, caught_up: Mutex::new(Instant::now()) };
        let last = journal.catch_up()?;
        if position == 0 {
            journal.archive.check_no_gap_after(last)?;
        }
        Ok(journal)
    }

    /// Applies what other writers have appended, and returns the number of the last event.
    pub fn catch_up(&self) -> Result<u64, ServiceError> {
        loop {
            let position = self.index.position()?;
            let asked = Instant::now();
            let Some(event) = self.archive.event(position + 1)? else {
                *self.caught_up.lock().unwrap_or_else(PoisonError::into_inner) = asked;
                return Ok(position);
            };
            self.apply(position + 1, &event, None)?;
        }
    }

    /// Whether asking the archive again would cost more than it could tell.
    pub fn is_fresh_enough(&self) -> bool {
        self.archive.is_remote()
            && self.caught_up.lock().unwrap_or_else(PoisonError::into_inner).elapsed() < BUCKET_FRESHNESS
    }

    /// Carries out what `decide` concludes. It is asked again whenever another writer was faster.
    pub fn commit<T>(
        &self,
        decide: impl Fn() -> Result<Decision<T>, ServiceError>,
    ) -> Result<T, ServiceError> {
        self.commit_run(None, decide)
    }

    /// As [`Self::commit`]. If the event saves a run, `comparison` spares comparing its logs again.
    pub fn commit_run<T>(
        &self,
        comparison: Option<&Comparison>,
        decide: impl Fn() -> Result<Decision<T>, ServiceError>,
    ) -> Result<T, ServiceError> {
        loop {
            let last = self.catch_up()?;
            let (event, result) = match decide()? {
                Decision::Done(result) => return Ok(result),
                Decision::Append(event, result) => (event, result),
            };
            self.archive.check_no_gap_after(last)?;
            if self.archive.append_event(last + 1, &event)? {
                self.apply(last + 1, &event, comparison)?;
                return Ok(result);
            }
        }
    }

    fn apply(&self, number: u64, event: &Event, comparison: Option<&Comparison>) -> Result<(), ServiceError> {
        let write =
            |change: &dyn Fn(&IndexWriter) -> Result<(), StoreError>| Ok(self.index.apply(number, change)?);
        if self.follows_only_access && !event.is_about_access() {
            return write(&|_| Ok(()));
        }
        match event {
            Event::RunSaved(run) => self.apply_run(number, run, comparison),
            Event::RunRetracted { run_id, retraction } => self.apply_retraction(number, *run_id, retraction),
            Event::ProfileAttached(attachment) => self.apply_attachment(number, attachment),
            Event::ProjectCreated(project) | Event::ProjectChanged(project) => {
                write(&|index| index.put_project(project))
            }
            Event::TokenCreated { token, sha256 } => write(&|index| index.add_token(token, sha256)),
            Event::TokenRevoked { token_id } => write(&|index| index.revoke_token(*token_id)),
            Event::ChangesAnchored { project_id, stream, anchors } => write(&|index| {
                anchors.iter().try_for_each(|anchor| index.put_anchor(*project_id, stream, anchor))
            }),
            Event::ProductionChanged { project_id, change_id, step } => {
                write(&|index| index.put_production_change(*project_id, *change_id, step))
            }
            Event::ChangeTriaged { change_id, triage, seen } => {
                write(&|index| index.triage(*change_id, triage, seen.as_ref()))
            }
            Event::ChangeBisected { change_id, bisection } => {
                write(&|index| index.set_bisection(*change_id, bisection))
            }
            Event::Delivered { target, id } => write(&|index| index.add_delivery(*target, *id)),
        }
    }

    fn apply_run(&self, number: u64, run: &SavedRun, known: Option<&Comparison>) -> Result<(), ServiceError> {
        let compared = match known {
            Some(comparison) => Ok(comparison.clone()),
            None => match logs::compare_run(&self.archive, run) {
                // One lost log must not lock the user out of every later run, so the run is marked instead.
                Err(error) if error.is_damage() => Err(error.to_string()),
                other => Ok(other?),
            },
        };
        let mut runs_of_commit = self.index.reruns_of(run)?;
        runs_of_commit.push(run.clone());
        let point = points::point_of(&self.archive, &self.index, runs_of_commit, compared.as_ref().ok())?;
        let judged = match compared {
            Ok(comparison) => Ok(verdicts::judge_in_history(&self.archive, &self.index, run, comparison)?),
            Err(damage) => Err(damage),
        };
        Ok(self.index.apply(number, |index| {
            index.add_run(run, judged.as_ref().map_err(String::as_str))?;
            index.set_point(run.project_id, &run.metadata, point.as_ref(), !run.context.is_backfill)
        })?)
    }

    fn apply_retraction(
        &self,
        number: u64,
        run_id: u64,
        retraction: &Retraction,
    ) -> Result<(), ServiceError> {
        let run = self.index.saved_run(run_id)?;
        let point = points::point_of(&self.archive, &self.index, self.index.reruns_of(&run)?, None)?;
        // Only the latest run's coverage is kept, so that which this run replaced has to come back.
        let fallback = self.index.coverage_fallback(&run)?;
        let mut restored = Vec::new();
        if let Some(other) = &fallback {
            for attachment in self.index.attachments(other.id)? {
                let coverage = attached::coverage(&self.archive, &attachment)?;
                restored.push((other, attachment, coverage));
            }
        }
        Ok(self.index.apply(number, |index| {
            index.retract_run(run_id, retraction)?;
            for (other, attachment, coverage) in &restored {
                index.attach(other, attachment, coverage)?;
            }
            index.set_point(run.project_id, &run.metadata, point.as_ref(), false)
        })?)
    }

    fn apply_attachment(&self, number: u64, attachment: &Attachment) -> Result<(), ServiceError> {
        let run = self.index.saved_run(attachment.run_id)?;
        let coverage = attached::coverage(&self.archive, attachment)?;
        Ok(self.index.apply(number, |index| index.attach(&run, attachment, &coverage))?)
    }
}
