//! Retention, and the doubt in the clock that it calls for.
//!
//! The archive remembers the last time that was believed. A clock that is suddenly much later is either wrong, or
//! the store has lain unused. Nothing tells those apart, so nothing expires until a person has said which.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use perftrail_store::{Archive, RetentionState, StoreError};
use perftrail_text::count;

use super::catch_up::readable_manifest;
use super::indexer::Indexer;
use crate::clock::Clock;
use crate::error::ServiceError;

/// A weekly job stays within this.
const LONGEST_BELIEVED_STEP_HOURS: i64 = 8 * 24;

/// The clock, together with what the archive remembers of it.
pub struct Calendar {
    archive: Archive,
    pub clock: Clock,
    /// As it was last read, so that an upload need not ask the archive.
    state: Mutex<Option<RetentionState>>,
}

impl Calendar {
    pub fn new(archive: Archive, clock: Clock) -> Self {
        Self { archive, clock, state: Mutex::default() }
    }

    /// Days since 1970, by the clock.
    pub fn today(&self) -> i64 {
        self.clock.hour().div_euclid(24)
    }

    /// The clock's time, or after a jump the last one that was believed.
    pub fn believed_now(&self) -> Result<Timestamp, StoreError> {
        let cached = *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let state = cached.map_or_else(|| self.state(), Ok)?;
        if self.has_jumped(state) {
            return Ok(Timestamp::from_second(state.believed_hour * 3600).unwrap_or_default());
        }
        Ok(self.clock.now())
    }

    /// An hour that has surely come.
    pub(super) fn believed_hour(&self) -> Result<i64, StoreError> {
        Ok(self.state()?.believed_hour.min(self.clock.hour()))
    }

    /// Whether retention may have deleted a segment that expires on this day.
    pub fn may_be_gone(&self, expires: i64) -> Result<bool, StoreError> {
        let cached = *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if cached.is_some_and(|state| expires <= state.expired_day) {
            return Ok(true);
        }
        Ok(expires <= self.recorded()?.map_or(self.today(), |state| state.expired_day))
    }

    fn has_jumped(&self, state: RetentionState) -> bool {
        self.clock.hour() - state.believed_hour > LONGEST_BELIEVED_STEP_HOURS
    }

    /// None in an archive of the first release. A damaged one is replaced by the next write.
    fn recorded(&self) -> Result<Option<RetentionState>, StoreError> {
        match self.archive.retention_state() {
            Err(StoreError::Damaged { .. }) => Ok(None),
            other => other,
        }
    }

    /// Without a record, the latest profile's arrival stands in for the last time that was believed.
    fn state(&self) -> Result<RetentionState, StoreError> {
        let state = match self.recorded()? {
            Some(state) => state,
            None => {
                let last_hour = self.archive.last_hour()?.map(|hour| hour.min(self.clock.hour()));
                let expired_day = last_hour.map_or(0, |hour| hour.div_euclid(24));
                RetentionState {
                    believed_hour: last_hour.unwrap_or(self.clock.hour()),
                    expired_day,
                    unconfirmed_hours: 0,
                }
            }
        };
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = Some(state);
        Ok(state)
    }

    /// Writes the record anew if it is missing or damaged.
    pub fn renew(&self) -> Result<(), StoreError> {
        if self.archive.last_hour()?.is_some() { self.record(self.state()?) } else { Ok(()) }
    }

    fn record(&self, state: RetentionState) -> Result<(), StoreError> {
        if self.recorded()? != Some(state) {
            self.archive.set_retention_state(state)?;
        }
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = Some(state);
        Ok(())
    }
}

impl Indexer {
    /// Leaves out the rows whose segments retention has deleted already. It decides nothing itself.
    pub(super) fn hide_expired(&self) -> Result<(), StoreError> {
        let RetentionState { believed_hour, expired_day, .. } = self.calendar.state()?;
        self.index.expire(expired_day.min(believed_hour.div_euclid(24)).min(self.calendar.today()))?;
        Ok(())
    }

    /// How many profiles have expired by the clock.
    pub fn count_expired(&self) -> Result<u64, StoreError> {
        Ok(self.index.profile_counts(self.calendar.today())?.values().sum())
    }

    /// Deletes what has expired. After a jump of the clock it refuses, unless the clock `is_confirmed`.
    pub fn expire(&self, is_confirmed: bool) -> Result<(), ServiceError> {
        let mut state = self.calendar.state()?;
        let today = self.calendar.today();
        let step = self.calendar.clock.hour() - state.believed_hour;
        if step.abs() > LONGEST_BELIEVED_STEP_HOURS {
            state.unconfirmed_hours += step;
        }
        if is_confirmed
            || state.unconfirmed_hours <= LONGEST_BELIEVED_STEP_HOURS
            || self.index.profile_count()? == 0
        {
            state.unconfirmed_hours = 0;
        } else if let expired @ 1.. = self.count_expired()? {
            // While it waits, the days that really pass must not add up to another jump.
            if !self.calendar.has_jumped(state) {
                self.calendar
                    .record(RetentionState { believed_hour: self.calendar.clock.hour(), ..state })?;
            }
            return Err(ServiceError::ClockJumped(format!(
                "the clock says {:.0}, after a jump or a pause of {} days, so retention keeps {} that would have \
                 expired; correct the clock, or confirm it with `perftrail profile expire --yes`",
                self.calendar.clock.now(),
                state.unconfirmed_hours / 24,
                count(expired as usize, "profile"),
            )));
        }
        state.believed_hour = self.calendar.clock.hour();
        if state.expired_day > today {
            self.unlist_expired(state.expired_day)?;
            state.expired_day = today;
        }
        self.calendar.record(state)?;
        loop {
            let expired = self.index.expire(today)?;
            if expired.is_empty() {
                return Ok(());
            }
            self.calendar.record(RetentionState { expired_day: today.max(state.expired_day), ..state })?;
            let with_copies = BTreeSet::from_iter(self.archive.segments_with_copies()?);
            for key in &expired {
                self.archive.delete_segment(key)?;
                if with_copies.contains(key) {
                    self.archive.forget_copies_in(key)?;
                }
            }
            for lane in BTreeSet::from_iter(expired.iter().map(|key| &key.lane)) {
                if readable_manifest(&self.archive, lane)?.segments.values().all(|expires| *expires <= today)
                {
                    self.archive.delete_manifest(lane)?;
                }
            }
            self.index.forget_segments(&expired)?;
        }
    }

    /// Takes the segments that retention has deleted by `day` out of the manifests. After a wrong clock, their
    /// days of expiry no longer excuse them.
    fn unlist_expired(&self, day: i64) -> Result<(), StoreError> {
        for lane in self.archive.lanes_with_manifests(0)? {
            let present = self.archive.sequences(&lane, 0)?;
            let mut manifest = readable_manifest(&self.archive, &lane)?;
            let listed = manifest.segments.len();
            manifest
                .segments
                .retain(|sequence, expires| *expires > day || present.binary_search(sequence).is_ok());
            if manifest.segments.len() < listed {
                self.archive.put_manifest(&lane, &manifest)?;
            }
        }
        Ok(())
    }
}
