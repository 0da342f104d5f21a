//! Reads the segments that the index lacks, as after a crash or when another process wrote them.
//!
//! It stops at a damaged segment, and does not note that as read. So the damage is met again each time, until
//! the segment is restored or an operator has chosen to skip it.

use std::collections::BTreeSet;
use std::ops::Range;

use perftrail_store::StoreError;
use perftrail_store::profiles::{Entry, IndexedSegment, JoinScope, Mark};
use perftrail_store::segments::{Lane, Segment, SegmentKey};

use super::entries::replay;
use super::indexer::Indexer;
use super::manifests::{add_to_manifest, readable_manifest};
use super::purge::Deleted;
use crate::error::ServiceError;
use crate::memory;

/// A lane counts as closed after this many hours, since a writer may be slow to finish a segment.
const OPEN_HOURS: i64 = 2;
/// Small segments are indexed together, until they hold this many records.
const RECORDS_PER_BATCH: usize = 1000;

/// A segment that has been read back from the archive. See [`IndexedSegment`] for its fields.
struct ReadSegment {
    key: SegmentKey,
    previous: u64,
    /// By the manifest. It tells when a segment goes of which all is deleted.
    expires: Option<i64>,
    entries: Vec<(Entry, Range<u64>)>,
}

impl Indexer {
    /// Brings the index up to date, apart from the backlog. It deletes nothing from the archive that has not
    /// been deleted on purpose.
    pub fn catch_up(&self) -> Result<(), ServiceError> {
        memory::within(None, || self.read_lanes(false))
    }

    /// As [`Self::catch_up`], but it reads every segment, whatever the index says that it has read.
    pub fn read_everything(&self) -> Result<(), ServiceError> {
        self.hide_expired()?;
        self.index.forget_outdated(&self.archive.lanes(0)?)?;
        self.read_lanes(true)?;
        self.settle_readings(None)?;
        self.roll_up()
    }

    pub fn roll_up(&self) -> Result<(), ServiceError> {
        Ok(self.index.roll_up(self.calendar.clock.hour())?)
    }

    fn read_lanes(&self, reads_everything: bool) -> Result<(), ServiceError> {
        self.hide_expired()?;
        self.remove_deleted_rows()?;
        let first_open_hour = self.calendar.believed_hour()? - OPEN_HOURS;
        let watermark = if reads_everything { 0 } else { self.index.mark(Mark::Watermark)? };
        let mut lanes = BTreeSet::from_iter(self.archive.lanes(watermark)?);
        lanes.extend(self.archive.lanes_with_manifests(watermark)?);
        // In a shared index, the writer of an open lane or of a backlog may be adding the very same rows.
        if self.is_shared && !reads_everything {
            let backlog = self.archive.backlog()?;
            lanes
                .retain(|lane| lane.hour < first_open_hour && backlog.iter().all(|(other, _)| other != lane));
        }
        for lane in &lanes {
            let is_last_look = reads_everything || lane.hour < first_open_hour;
            let position = if reads_everything { 0 } else { self.index.position(lane)?.unwrap_or(0) };
            self.read_lane(lane, position, &self.sequences_after(lane, position, is_last_look)?)?;
            // A killed writer, like the first release, leaves its segments out of the manifest.
            if is_last_look && !self.is_read_only {
                add_to_manifest(&self.archive, lane, self.index.segments_of(lane)?)?;
            }
        }
        if first_open_hour > watermark {
            self.index.raise_mark(Mark::Watermark, first_open_hour)?;
        }
        self.complete_joins(None, &[])?;
        // In a shared index, an unsettled reading is usually one that another server is about to settle.
        if !self.is_shared || first_open_hour > watermark {
            self.settle_readings(None)?;
        }
        Ok(())
    }

    /// Those that the archive has, or should have.
    pub(super) fn sequences_after(
        &self,
        lane: &Lane,
        position: u64,
        is_last_look: bool,
    ) -> Result<Vec<u64>, StoreError> {
        let mut sequences = BTreeSet::new();
        for (&sequence, &expires) in readable_manifest(&self.archive, lane)?.segments.range(position + 1..) {
            if !self.calendar.may_be_gone(expires)? {
                sequences.insert(sequence);
            }
        }
        // A busy lane is long, so it is probed instead of listed. Probing stops at a gap that retention has
        // left, so the last look lists the lane after all.
        if position == 0 || is_last_look || !sequences.is_empty() {
            sequences.extend(self.archive.sequences(lane, position)?);
        } else {
            while self.archive.has_segment(&lane.segment(position + 1 + sequences.len() as u64))? {
                sequences.insert(position + 1 + sequences.len() as u64);
            }
        }
        Ok(sequences.into_iter().collect())
    }

    /// Indexes these segments of a lane, which follow the one at `position`.
    pub(super) fn read_lane(
        &self,
        lane: &Lane,
        position: u64,
        sequences: &[u64],
    ) -> Result<(), ServiceError> {
        if sequences.is_empty() {
            return Ok(());
        }
        let deleted = Deleted::after(&self.journal.index, 0)?;
        let listed = readable_manifest(&self.archive, lane)?.segments;
        let mut batch = Vec::new();
        let mut records_in_batch = 0;
        let mut previous = position;
        for &sequence in sequences {
            let key = lane.segment(sequence);
            let expires = listed.get(&sequence).copied();
            let (expires, entries) = match self.archive.segment(&key)? {
                Some(segment) => (expires, self.entries_of(&segment, &key, &deleted)?),
                None => (None, self.pass_missing(&key, expires).map(|()| Vec::new())?),
            };
            records_in_batch += entries.len().max(1);
            batch.push(ReadSegment { key, previous, expires, entries });
            previous = sequence;
            if records_in_batch >= RECORDS_PER_BATCH {
                self.add_to_index(&std::mem::take(&mut batch))?;
                records_in_batch = 0;
            }
        }
        self.add_to_index(&batch)
    }

    /// Retention may have deleted a segment since it was listed.
    fn pass_missing(&self, key: &SegmentKey, expires: Option<i64>) -> Result<(), StoreError> {
        match expires {
            Some(day) if !self.calendar.may_be_gone(day)? => {
                self.fail_unless_skipped(StoreError::missing(key))
            }
            _ => Ok(()),
        }
    }

    fn entries_of(
        &self,
        segment: &Segment,
        key: &SegmentKey,
        deleted: &Deleted,
    ) -> Result<Vec<(Entry, Range<u64>)>, StoreError> {
        let mut entries = Vec::new();
        let mut has_deleted = false;
        for record in segment.records() {
            let entry = record.and_then(|(location, record)| {
                if deleted.covers(&record.head) {
                    has_deleted = true;
                    return Ok(None);
                }
                Ok(replay(&record, &location)?.map(|entry| (entry, location.bytes)))
            });
            match entry {
                Ok(entry) => entries.extend(entry),
                Err(error) => self.fail_unless_skipped(error)?,
            }
        }
        if has_deleted && !self.is_read_only {
            self.archive.blank_records(key, |head| deleted.covers(head))?;
        }
        Ok(entries)
    }

    fn fail_unless_skipped(&self, error: StoreError) -> Result<(), StoreError> {
        match &error {
            StoreError::Damaged { object, problem } if self.archive.is_skipped(object, problem)? => Ok(()),
            _ => Err(error),
        }
    }

    fn add_to_index(&self, batch: &[ReadSegment]) -> Result<(), ServiceError> {
        let mut segments = Vec::new();
        for ReadSegment { key, previous, expires, entries } in batch {
            let entries = entries.iter().map(|(entry, bytes)| (entry, bytes.clone())).collect();
            let segment = IndexedSegment::new(key.clone(), *previous, entries);
            segments.push(IndexedSegment { expires: segment.expires.or(*expires), ..segment });
        }
        self.add_segments(&segments)?;
        let entries = batch.iter().flat_map(|segment| &segment.entries).map(|(entry, _)| entry);
        for scope in JoinScope::covering(entries) {
            self.complete_joins(Some(&scope), &[])?;
        }
        Ok(())
    }
}
