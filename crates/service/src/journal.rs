//! Appends events to the archive and applies them to the index.
//!
//! Writers need no lock. Each reads to the end of the log, decides, and creates the next number
//! only if it is absent; the loser of a race reads on and decides again. After a crash between the
//! two steps, the next reader applies the event.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use perftrail_bench::Comparison;
use perftrail_store::{Event, SavedRun, StoreError};

use crate::{Service, ServiceError};

pub enum Decision<T> {
    /// The data already is as it should be.
    Done(T),
    Append(Event, T),
}

impl Service {
    /// Checks at start that the index and the archive belong together, and catches up.
    pub(crate) fn resume(&self) -> Result<(), ServiceError> {
        let position = self.index.position()?;
        if position > 0 && !self.archive.has_event(position)? {
            return Err(StoreError::IndexAhead(position).into());
        }
        let reached = self.catch_up()?;
        if position == 0 {
            self.archive.check_no_gap_after(reached)?;
        }
        Ok(())
    }

    /// Applies what other writers have appended; returns the last event's number.
    pub(crate) fn catch_up(&self) -> Result<u64, ServiceError> {
        loop {
            let (position, started) = (self.index.position()?, Instant::now());
            match self.archive.event(position + 1)? {
                Some(event) => self.apply(position + 1, &event, None)?,
                None => {
                    *self.caught_up.lock().unwrap_or_else(PoisonError::into_inner) = started;
                    return Ok(position);
                }
            }
        }
    }

    /// Whether asking the archive again would cost more than it could tell.
    pub(crate) fn is_fresh_enough(&self) -> bool {
        self.archive.is_remote()
            && self.caught_up.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
                < Duration::from_secs(1)
    }

    pub(crate) fn commit<T>(
        &self,
        decide: impl Fn() -> Result<Decision<T>, ServiceError>,
    ) -> Result<T, ServiceError> {
        self.commit_with(None, decide)
    }

    /// `comparison` spares reading the logs of a run that the caller has just compared.
    pub(crate) fn commit_with<T>(
        &self,
        comparison: Option<&Comparison>,
        decide: impl Fn() -> Result<Decision<T>, ServiceError>,
    ) -> Result<T, ServiceError> {
        loop {
            let number = self.catch_up()? + 1;
            match decide()? {
                Decision::Done(value) => return Ok(value),
                Decision::Append(event, value) => {
                    self.archive.check_no_gap_after(number - 1)?;
                    if self.archive.append_event(number, &event)? {
                        self.apply(number, &event, comparison)?;
                        return Ok(value);
                    }
                }
            }
        }
    }

    fn apply(&self, number: u64, event: &Event, comparison: Option<&Comparison>) -> Result<(), ServiceError> {
        match event {
            _ if self.is_profiles_only() && !event.is_about_access() => self.index.apply(number, |_| Ok(())),
            Event::RunSaved(run) => return self.apply_run(number, run, comparison),
            Event::RunRetracted { run_id, retraction } => {
                let run = self.index.saved_run(*run_id)?;
                let point = self.point_of(self.index.siblings(&run)?, None)?;
                // Only the latest run's exercises are kept, so those that it replaced must come back.
                let (stand_in, mut replaced) = (self.index.stand_in_for(&run)?, Vec::new());
                if let Some(other) = &stand_in {
                    for attachment in self.index.attachments(other.id)? {
                        replaced.push((other, self.exercises_of(other, &attachment)?, attachment));
                    }
                }
                self.index.apply(number, |index| {
                    index.retract_run(*run_id, retraction)?;
                    for (other, exercises, attachment) in &replaced {
                        index.attach(other, attachment, exercises)?;
                    }
                    index.set_point(
                        run.project_id,
                        &run.metadata,
                        point.as_ref().map(|(point, rows)| (point, &rows[..])),
                        false,
                    )
                })
            }
            Event::ProjectCreated(project) | Event::ProjectChanged(project) => {
                self.index.apply(number, |index| index.put_project(project))
            }
            Event::TokenCreated { token, sha256 } => {
                self.index.apply(number, |index| index.add_token(token, sha256))
            }
            Event::TokenRevoked { token_id } => {
                self.index.apply(number, |index| index.revoke_token(*token_id))
            }
            Event::ChangesAnchored { project_id, stream, anchors } => self.index.apply(number, |index| {
                anchors.iter().try_for_each(|anchor| index.put_anchor(*project_id, stream, anchor))
            }),
            Event::ProfileAttached(attachment) => {
                let run = self.index.saved_run(attachment.run_id)?;
                let exercises = self.exercises_of(&run, attachment)?;
                self.index.apply(number, |index| index.attach(&run, attachment, &exercises))
            }
            Event::ProductionChanged { project_id, change_id, finding } => self
                .index
                .apply(number, |index| index.put_production_change(*project_id, *change_id, finding)),
            Event::ChangeTriaged { change_id, triage } => {
                self.index.apply(number, |index| index.triage(*change_id, triage))
            }
            Event::Delivered { target, id } => {
                self.index.apply(number, |index| index.add_delivery(*target, *id))
            }
        }?;
        Ok(())
    }

    fn apply_run(
        &self,
        number: u64,
        run: &SavedRun,
        comparison: Option<&Comparison>,
    ) -> Result<(), ServiceError> {
        // One lost log must not lock the user out of every later run.
        let compared = match comparison.cloned().map_or_else(|| self.compare_run(run), Ok) {
            Err(error @ (ServiceError::Invalid(_) | ServiceError::Store(StoreError::Damaged { .. }))) => {
                Err(error.to_string())
            }
            other => Ok(other?),
        };
        let point =
            self.point_of([self.index.siblings(run)?, vec![run.clone()]].concat(), compared.as_ref().ok())?;
        let judged = match compared {
            Ok(comparison) => Ok(self.judge_in_history(run, comparison)?),
            Err(damage) => Err(damage),
        };
        Ok(self.index.apply(number, |index| {
            index.add_run(run, judged.as_ref().map_err(String::as_str))?;
            index.set_point(
                run.project_id,
                &run.metadata,
                point.as_ref().map(|(point, rows)| (point, &rows[..])),
                !run.context.is_backfill,
            )
        })?)
    }
}
