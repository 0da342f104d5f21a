//! Keeps the index of profiles in step with the archive and the calendar.

use std::ops::Range;

use perftrail_store::profiles::{Entry, IndexedSegment, JoinScope};
use perftrail_store::segments::{Lane, Records, SegmentKey};

use super::entries::replay;
use super::writer::ProfileWriter;
use crate::error::ServiceError;

/// A lane counts as closed after this many hours, since a writer may be slow to finish a segment.
const OPEN_HOURS: i64 = 2;
/// Small segments are indexed together, until they hold this many records.
const RECORDS_PER_BATCH: usize = 1000;

/// A segment that has been read back from the archive. See [`IndexedSegment`] for its fields.
struct ReadSegment {
    key: SegmentKey,
    previous: u64,
    entries: Vec<(Entry, Range<u64>)>,
}

impl ProfileWriter {
    /// Indexes the segments that the index lacks, as after a crash, and removes what has expired.
    /// Returns a message for each record that cannot be read.
    pub fn upkeep(&self) -> Result<Vec<String>, ServiceError> {
        let hour = self.clock.hour();
        let first_open_hour = hour - OPEN_HOURS;
        let watermark = self.index.watermark()?;
        let mut damage = Vec::new();
        for lane in self.archive.lanes(watermark)? {
            let is_closed = lane.hour < first_open_hour;
            // In a shared index, an open lane's writer may be adding the very same rows. What it has not
            // acknowledged can wait.
            if is_closed || !self.is_shared {
                let position = self.index.position(&lane)?.unwrap_or(0);
                damage.extend(self.catch_up(&lane, position, is_closed)?);
            }
        }
        if first_open_hour > watermark {
            self.index.raise_watermark(first_open_hour)?;
        }
        self.remove_expired(hour.div_euclid(24))?;
        self.complete_joins(None, &[])?;
        // In a shared index, an unsettled reading is usually one that another server is about to settle.
        if !self.is_shared || first_open_hour > watermark {
            self.settle_readings(None)?;
        }
        Ok(damage)
    }

    pub fn roll_up(&self) -> Result<(), ServiceError> {
        Ok(self.index.roll_up(self.clock.hour())?)
    }

    /// As [`Self::upkeep`], but it reads every segment, whatever the index says that it has read.
    pub fn read_everything(&self) -> Result<Vec<String>, ServiceError> {
        self.remove_expired(self.clock.hour().div_euclid(24))?;
        self.index.forget_outdated(&self.archive.lanes(0)?)?;
        let mut damage = Vec::new();
        for lane in self.archive.lanes(0)? {
            damage.extend(self.catch_up(&lane, 0, true)?);
        }
        // Its messages would repeat those above.
        self.upkeep()?;
        self.settle_readings(None)?;
        self.roll_up()?;
        Ok(damage)
    }

    fn remove_expired(&self, today: i64) -> Result<(), ServiceError> {
        loop {
            let expired = self.index.expire(today)?;
            if expired.is_empty() {
                return Ok(());
            }
            for key in &expired {
                self.archive.delete_segment(key)?;
            }
            self.index.forget_segments(&expired)?;
        }
    }

    /// Indexes a lane's segments after `position`, and returns its damage.
    fn catch_up(&self, lane: &Lane, position: u64, is_last_look: bool) -> Result<Vec<String>, ServiceError> {
        // A busy lane is long, so it is probed instead of listed. Probing stops at a gap that retention has
        // left, so the last look lists the lane after all.
        let is_probing = position > 0 && !is_last_look;
        let sequences: Box<dyn Iterator<Item = u64>> = if is_probing {
            Box::new(position + 1..)
        } else {
            Box::new(self.archive.sequences(lane)?.into_iter().filter(|sequence| *sequence > position))
        };
        let mut damage = Vec::new();
        let mut batch = Vec::new();
        let mut records_in_batch = 0;
        let mut previous = position;
        for sequence in sequences {
            let key = SegmentKey { lane: lane.clone(), sequence };
            let entries = match self.archive.segment(&key)? {
                Some(records) => replay_all(records, &mut damage),
                None if is_probing => break,
                None => continue,
            };
            records_in_batch += entries.len().max(1);
            batch.push(ReadSegment { key, previous, entries });
            previous = sequence;
            if records_in_batch >= RECORDS_PER_BATCH {
                self.add_to_index(&batch)?;
                batch.clear();
                records_in_batch = 0;
            }
        }
        if !batch.is_empty() {
            self.add_to_index(&batch)?;
        }
        Ok(damage)
    }

    fn add_to_index(&self, batch: &[ReadSegment]) -> Result<(), ServiceError> {
        let mut segments = Vec::new();
        for ReadSegment { key, previous, entries } in batch {
            let entries = entries.iter().map(|(entry, bytes)| (entry, bytes.clone())).collect();
            segments.push(IndexedSegment { key: key.clone(), previous: *previous, entries });
        }
        self.index.add_segments(&segments)?;
        let entries = batch.iter().flat_map(|segment| &segment.entries).map(|(entry, _)| entry);
        for scope in JoinScope::covering(entries) {
            self.complete_joins(Some(&scope), &[])?;
        }
        Ok(())
    }
}

fn replay_all(records: Records, damage: &mut Vec<String>) -> Vec<(Entry, Range<u64>)> {
    let mut entries = Vec::new();
    for (location, record) in records {
        match record.and_then(|record| replay(&record, &location)) {
            Ok(Some(entry)) => entries.push((entry, location.bytes)),
            Ok(None) => {}
            Err(error) => damage.push(error.to_string()),
        }
    }
    entries
}
