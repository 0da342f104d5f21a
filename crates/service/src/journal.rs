//! Appends events to the archive and applies them to the index.
//!
//! Writers need no lock. Each reads to the end of the log, decides, and creates the next number
//! only if it is absent; the loser of a race reads on and decides again. After a crash between the
//! two steps, the next reader applies the event.

use perftrail_bench::{Comparison, compare};
use perftrail_store::{Event, StoreError};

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
            let position = self.index.position()?;
            match self.archive.event(position + 1)? {
                Some(event) => self.apply(position + 1, &event, None)?,
                None => return Ok(position),
            }
        }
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
        match (event, comparison) {
            (Event::ProjectCreated(project) | Event::ProjectChanged(project), _) => {
                self.index.apply(number, |index| index.put_project(project))?
            }
            (Event::TokenCreated { token, sha256 }, _) => {
                self.index.apply(number, |index| index.add_token(token, sha256))?
            }
            (Event::TokenRevoked { token_id }, _) => {
                self.index.apply(number, |index| index.revoke_token(*token_id))?
            }
            (Event::RunRetracted { run_id, retraction }, _) => {
                self.index.apply(number, |index| index.retract_run(*run_id, retraction))?
            }
            (Event::RunSaved(run), Some(comparison)) => {
                self.index.apply(number, |index| index.add_run(run, Ok(comparison)))?
            }
            (Event::RunSaved(run), None) => {
                // One lost log must not lock the user out of every later run.
                let outcome = match self.read_stored(&run.logs).map(compare) {
                    Err(
                        error @ (ServiceError::Invalid(_) | ServiceError::Store(StoreError::Damaged { .. })),
                    ) => Err(error.to_string()),
                    other => Ok(other?),
                };
                self.index
                    .apply(number, |index| index.add_run(run, outcome.as_ref().map_err(String::as_str)))?;
            }
        }
        Ok(())
    }
}
