//! Keeps the index in step with the archive and the calendar.

use perftrail_store::StoreError;
use perftrail_store::profiles::IndexedSegment;
use perftrail_store::segments::{Lane, SegmentKey};

use super::Profiles;
use super::process::{entry, parse};
use crate::ServiceError;

/// A writer may still be finishing a segment of an hour that has just ended.
const OPEN_HOURS: i64 = 2;

impl Profiles {
    /// Indexes the segments that the index lacks, as after a crash, and removes what has expired.
    /// Returns a message for each record that cannot be read.
    pub fn upkeep(&self) -> Result<Vec<String>, ServiceError> {
        let (hour, watermark) = (self.hour(), self.index.watermark()?);
        let mut damage = Vec::new();
        for lane in self.archive.lanes(watermark)? {
            self.catch_up(&lane, lane.hour < hour - OPEN_HOURS, &mut damage)?;
        }
        if hour - OPEN_HOURS > watermark {
            self.index.raise_watermark(hour - OPEN_HOURS)?;
        }

        let expired = self.index.expire(hour.div_euclid(24))?;
        if !expired.is_empty() {
            expired.iter().try_for_each(|key| self.archive.delete_segment(key))?;
            self.index.forget_segments(&expired)?;
        }
        self.complete_joins(None, &[])?;
        Ok(damage)
    }

    fn catch_up(&self, lane: &Lane, is_last_look: bool, damage: &mut Vec<String>) -> Result<(), StoreError> {
        let mut previous = self.index.position(lane)?.unwrap_or(0);
        // A busy lane is long, so it is probed instead of listed. That stops at a gap left by
        // retention, so the last look lists it after all.
        let is_probing = previous > 0 && !is_last_look;
        let sequences: Box<dyn Iterator<Item = u64>> = match is_probing {
            true => Box::new(previous + 1..),
            false => Box::new(
                self.archive.sequences(lane)?.into_iter().filter(move |sequence| *sequence > previous),
            ),
        };
        for sequence in sequences {
            let key = SegmentKey { lane: lane.clone(), sequence };
            let Some(records) = self.archive.segment(&key)? else {
                if is_probing { break } else { continue }
            };
            let mut entries = Vec::new();
            for (location, record) in records {
                match record.and_then(|record| {
                    Ok(entry(&record.head, parse(&record, &location)?.as_ref(), &mut Vec::new()))
                }) {
                    Ok(entry) => entries.extend(entry.map(|entry| (entry, location.bytes))),
                    Err(error) => damage.push(error.to_string()),
                }
            }
            let entries = entries.iter().map(|(entry, bytes)| (entry, bytes.clone())).collect();
            self.index.add_segments(&[IndexedSegment { key, previous, entries }])?;
            previous = sequence;
        }
        Ok(())
    }
}
