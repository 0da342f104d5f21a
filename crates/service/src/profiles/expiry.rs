//! Retention, and the doubt in the clock that it calls for.
//!
//! The archive remembers the last time that was believed. A clock that is suddenly much later is either wrong, or
//! the store has lain unused. Nothing tells those apart, so nothing expires until a person has said which.

use std::collections::BTreeSet;

use perftrail_store::{RetentionState, StoreError};
use perftrail_text::count;

use super::calendar::LONGEST_BELIEVED_STEP_HOURS;
use super::indexer::Indexer;
use super::manifests::readable_manifest;
use crate::error::ServiceError;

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
