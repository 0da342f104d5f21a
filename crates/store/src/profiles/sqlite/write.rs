//! Adds the profiles and spans of the archive's segments.
//!
//! The check for a repeated entry and all that follows from it share a transaction, so an entry counts
//! once however often it is delivered.

use std::collections::BTreeSet;
use std::ops::Range;

use perftrail_profile::Span;
use rusqlite::{Connection, Transaction, params};

use super::index::SqliteIndex;
use super::parts::PartWriter;
use super::positions;
use super::readings::insert_reading;
use super::stored::select_profiles;
use crate::error::StoreError;
use crate::profiles::new_part::NewPart;
use crate::profiles::{Entry, IndexedSegment, ProfileInfo};
use crate::segments::{Location, SegmentKey};

impl SqliteIndex {
    pub fn locate(&self, entries: &[&Entry]) -> Result<Vec<Option<Location>>, StoreError> {
        self.database.read(|connection| entries.iter().map(|entry| locate(connection, entry)).collect())
    }

    /// Adds the segments' entries, except those that the index has already.
    pub fn add_segments(&self, segments: &[IndexedSegment]) -> Result<BTreeSet<SegmentKey>, StoreError> {
        self.database.write(|transaction| {
            let mut writer = PartWriter::new(transaction);
            let mut with_copies = BTreeSet::new();
            for segment in segments {
                add_segment(transaction, &mut writer, segment, &mut with_copies)?;
            }
            writer.finish()?;
            Ok(with_copies)
        })
    }
}

fn locate(connection: &Connection, entry: &Entry) -> Result<Option<Location>, StoreError> {
    let Entry::Profile { info, .. } = entry else { return Ok(None) };
    let mut found =
        select_profiles(connection, "project_id = ? AND key = ?", params![info.project_id, info.id])?;
    Ok(found.pop().map(|profile| profile.location))
}

fn add_segment<'a>(
    transaction: &Transaction,
    writer: &mut PartWriter<'a>,
    segment: &'a IndexedSegment,
    with_copies: &mut BTreeSet<SegmentKey>,
) -> Result<(), StoreError> {
    positions::advance(transaction, &segment.key, segment.previous)?;
    let Some(expires) = segment.expires else { return Ok(()) };
    let segment_id = upsert_segment(transaction, &segment.key, expires)?;
    for (entry, bytes) in &segment.entries {
        if let Some(earlier) = locate(transaction, entry)? {
            if earlier.segment != segment.key {
                with_copies.insert(segment.key.clone());
            }
            continue;
        }
        match entry {
            Entry::Profile { info, parts, meter, aliases } => {
                let profile_id = insert_profile(transaction, info, segment_id, bytes)?;
                for part in NewPart::of_profile(info, parts) {
                    writer.add_part(&part, profile_id, None)?;
                }
                for (fingerprint, function) in aliases {
                    writer.add_alias(info.project_id, *fingerprint, function)?;
                }
                if let Some(meter) = meter {
                    insert_reading(transaction, profile_id, meter, info)?;
                }
            }
            Entry::Span { project_id, expires, span } => {
                insert_span(transaction, *project_id, *expires, span)?
            }
        }
    }
    Ok(())
}

/// Returns the segment's row id, whether or not it is new.
fn upsert_segment(transaction: &Transaction, key: &SegmentKey, expires: i64) -> Result<i64, StoreError> {
    // The update changes nothing, but `DO NOTHING` would return no id.
    let mut upsert = transaction.prepare_cached(
        "INSERT INTO segments (hour, node, sequence, expires) VALUES (?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET hour = hour
         RETURNING id",
    )?;
    Ok(upsert.query_row(params![key.lane.hour, key.lane.node, key.sequence, expires], |row| row.get(0))?)
}

/// Returns the profile's row id. A chunk also gets a pending join with each known span that overlaps it.
fn insert_profile(
    transaction: &Transaction,
    info: &ProfileInfo,
    segment_id: i64,
    bytes: &Range<u64>,
) -> Result<i64, StoreError> {
    let (availability, link) = info.availability.columns();
    let mut insert = transaction.prepare_cached(
        "INSERT INTO profiles VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let profile_id = insert.insert(params![
        info.project_id,
        info.id,
        info.profiler_id,
        info.start,
        info.end,
        info.service,
        info.environment,
        info.release,
        info.transaction,
        info.platform,
        info.retention_days,
        info.expires,
        segment_id,
        bytes.start,
        bytes.end,
        availability,
        link,
        serde_json::to_string(&info.labels)?
    ])?;
    if let Some(profiler_id) = info.joinable_profiler() {
        let mut note_joins = transaction.prepare_cached(
            "INSERT INTO pending_joins
             SELECT ?, id FROM spans WHERE project_id = ? AND profiler_id = ? AND end > ? AND start < ?",
        )?;
        note_joins.execute(params![profile_id, info.project_id, profiler_id, info.start, info.end])?;
    }
    Ok(profile_id)
}

/// The span also gets a pending join with each known chunk that overlaps it.
fn insert_span(
    transaction: &Transaction,
    project_id: u64,
    expires: i64,
    span: &Span,
) -> Result<(), StoreError> {
    let mut known = transaction
        .prepare_cached("SELECT 1 FROM spans WHERE project_id = ? AND profiler_id = ? AND key = ?")?;
    if known.exists(params![project_id, span.profiler_id, span.id])? {
        return Ok(());
    }
    let mut insert = transaction.prepare_cached("INSERT INTO spans VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let span_id = insert.insert(params![
        project_id,
        span.profiler_id,
        span.id,
        span.thread_id,
        span.transaction,
        span.start,
        span.end,
        expires
    ])?;
    // Only a chunk whose samples are in the archive (`keeping = 0`) can be clipped.
    let mut note_joins = transaction.prepare_cached(
        "INSERT INTO pending_joins
         SELECT id, ? FROM profiles
         WHERE project_id = ? AND profiler_id = ? AND keeping = 0 AND end > ? AND start < ?",
    )?;
    note_joins.execute(params![span_id, project_id, span.profiler_id, span.start, span.end])?;
    Ok(())
}
