//! Keeps the index in step with the archive and the calendar.

use std::ops::Range;

use perftrail_store::profiles::{Entry, IndexedSegment, JoinScope};
use perftrail_store::segments::{Lane, SegmentKey};

use super::Profiles;
use super::process::replay;
use crate::ServiceError;

/// A writer may still be finishing a segment of an hour that has just ended.
const OPEN_HOURS: i64 = 2;
/// Small segments are indexed together, until they hold this many records.
const RECORDS_A_BATCH: usize = 1000;

/// A segment, the sequence that it follows, and its entries.
type ReadSegment = (SegmentKey, u64, Vec<(Entry, Range<u64>)>);

impl Profiles {
    /// Indexes the segments that the index lacks, as after a crash, and removes what has expired.
    /// Returns a message for each record that cannot be read.
    pub fn upkeep(&self) -> Result<Vec<String>, ServiceError> {
        let (hour, watermark) = (self.hour(), self.index.watermark()?);
        let mut damage = Vec::new();
        for lane in self.archive.lanes(watermark)? {
            let is_closed = lane.hour < hour - OPEN_HOURS;
            // In a shared index, its writer may be adding the very same rows. What it has not
            // acknowledged can wait.
            if is_closed || !self.is_shared {
                self.catch_up(&lane, self.index.position(&lane)?.unwrap_or(0), is_closed, &mut damage)?;
            }
        }
        if hour - OPEN_HOURS > watermark {
            self.index.raise_watermark(hour - OPEN_HOURS)?;
        }
        while let expired = self.index.expire(hour.div_euclid(24))?
            && !expired.is_empty()
        {
            expired.iter().try_for_each(|key| self.archive.delete_segment(key))?;
            self.index.forget_segments(&expired)?;
        }
        self.complete_joins(None, &[])?;
        Ok(damage)
    }

    /// For a process that stays: it may take long, and no answer depends on it.
    pub fn roll_up(&self) -> Result<(), ServiceError> {
        Ok(self.index.roll_up(self.hour())?)
    }

    /// As [`Self::upkeep`], but reads every segment, whatever the index says that it has read.
    pub(crate) fn read_everything(&self) -> Result<Vec<String>, ServiceError> {
        let mut damage = Vec::new();
        for lane in self.archive.lanes(0)? {
            self.catch_up(&lane, 0, true, &mut damage)?;
        }
        self.upkeep()?;
        self.roll_up().map(|()| damage)
    }

    fn catch_up(
        &self,
        lane: &Lane,
        mut previous: u64,
        is_last_look: bool,
        damage: &mut Vec<String>,
    ) -> Result<(), ServiceError> {
        // A busy lane is long, so it is probed instead of listed. That stops at a gap left by
        // retention, so the last look lists it after all.
        let is_probing = previous > 0 && !is_last_look;
        let sequences: Box<dyn Iterator<Item = u64>> = match is_probing {
            true => Box::new(previous + 1..),
            false => Box::new(
                self.archive.sequences(lane)?.into_iter().filter(move |sequence| *sequence > previous),
            ),
        };
        let mut batch = Vec::<ReadSegment>::new();
        for sequence in sequences {
            let key = SegmentKey { lane: lane.clone(), sequence };
            let Some(records) = self.archive.segment(&key)? else {
                if is_probing { break } else { continue }
            };
            let mut entries = Vec::new();
            for (location, record) in records {
                match record.and_then(|record| replay(&record, &location)) {
                    Ok(entry) => entries.extend(entry.map(|entry| (entry, location.bytes))),
                    Err(error) => damage.push(error.to_string()),
                }
            }
            batch.push((key, std::mem::replace(&mut previous, sequence), entries));
            if batch.iter().map(|(.., entries)| entries.len().max(1)).sum::<usize>() >= RECORDS_A_BATCH {
                self.add_read(&std::mem::take(&mut batch))?;
            }
        }
        if batch.is_empty() { Ok(()) } else { self.add_read(&batch) }
    }

    fn add_read(&self, batch: &[ReadSegment]) -> Result<(), ServiceError> {
        let segments: Vec<_> = batch
            .iter()
            .map(|(key, previous, entries)| IndexedSegment {
                key: key.clone(),
                previous: *previous,
                entries: entries.iter().map(|(entry, bytes)| (entry, bytes.clone())).collect(),
            })
            .collect();
        self.index.add_segments(&segments)?;
        let entries = batch.iter().flat_map(|(.., entries)| entries).map(|(entry, _)| entry);
        JoinScope::covering(entries).iter().try_for_each(|scope| self.complete_joins(Some(scope), &[]))
    }
}
