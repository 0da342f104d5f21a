//! Finds stored profiles and spans.

use std::ops::Range;

use perftrail_profile::{SampleType, Span};
use rusqlite::{Connection, Params, params};

use super::SqliteIndex;
use super::buckets::matching;
use crate::error::StoreError;
use crate::profiles::{Availability, Filter, Part, ProfileInfo, StoredProfile};
use crate::segments::{Lane, Location, SegmentKey};

impl SqliteIndex {
    pub fn find_part(&self, project_id: u64, id: &str) -> Result<Option<Part>, StoreError> {
        let (key, span_key) = id.split_once('-').map_or((id, None), |(chunk, span)| (chunk, Some(span)));
        self.database.read(|connection| {
            let Some(profile) =
                select_profiles(connection, "project_id = ? AND key = ?", params![project_id, key])?.pop()
            else {
                return Ok(None);
            };
            let Some(span_key) = span_key else { return Ok(Some(Part { profile, span: None })) };
            let span = select_span(
                connection,
                "project_id = ? AND profiler_id = ? AND key = ?",
                params![project_id, profile.info.profiler_id, span_key],
            )?;
            Ok(span.map(|span| Part { profile, span: Some(span) }))
        })
    }

    /// A profiler's chunks that overlap `time`, in order.
    pub fn chunks(
        &self,
        project_id: u64,
        profiler_id: &str,
        time: &Range<i64>,
        limit: usize,
    ) -> Result<Vec<StoredProfile>, StoreError> {
        let condition = "project_id = ? AND profiler_id = ? AND keeping = 0 AND end > ? AND start < ? ORDER BY end LIMIT ?";
        self.database.read(|connection| {
            select_profiles(
                connection,
                condition,
                params![project_id, profiler_id, time.start, time.end, limit],
            )
        })
    }

    /// The latest parts that match and can be opened, and how many match in all.
    pub fn latest_parts(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<(Vec<Part>, u64), StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached("SELECT start, part_id FROM members WHERE bucket_id = ? AND start BETWEEN ? AND ? ORDER BY start DESC LIMIT ?")?;
            let (mut latest, mut total) = (Vec::<(i64, i64)>::new(), 0);
            for day in matching(connection, project_id, filter, Some(sample_type))?.chunk_by(|a, b| a.day == b.day) {
                let wanted = limit.saturating_sub(latest.len());
                for bucket in day.iter().filter(|bucket| bucket.availability == Availability::Stored) {
                    total += bucket.count_parts(connection)?;
                    let (since, until) = bucket.time();
                    latest.extend(query.query_map(params![bucket.id, since, until, wanted], |row| row.try_into())?.collect::<Result<Vec<(i64, i64)>, _>>()?);
                }
            }
            latest.sort_unstable_by(|a, b| b.cmp(a));
            Ok((latest.iter().take(limit).map(|(_, id)| part(connection, *id)).collect::<Result<_, _>>()?, total))
        })
    }

    pub fn profile_count(&self) -> Result<u64, StoreError> {
        self.database.read(|connection| {
            Ok(connection.query_row("SELECT count(*) FROM profiles", [], |row| row.get(0))?)
        })
    }
}

pub fn part(connection: &Connection, id: i64) -> Result<Part, StoreError> {
    let (profile_id, span_id) = connection
        .prepare_cached("SELECT profile_id, span_id FROM parts WHERE id = ?")?
        .query_row([id], |row| row.try_into())?;
    part_of(connection, profile_id, span_id)
}

pub fn part_of(connection: &Connection, profile_id: i64, span_id: Option<i64>) -> Result<Part, StoreError> {
    let profile = select_profiles(connection, "profiles.id = ?", [profile_id])?
        .pop()
        .ok_or(rusqlite::Error::QueryReturnedNoRows)?;
    Ok(Part { profile, span: select_span(connection, "id = ?", [span_id])? })
}

fn select_profiles(
    connection: &Connection,
    condition: &'static str,
    values: impl Params,
) -> Result<Vec<StoredProfile>, StoreError> {
    let mut query = connection.prepare_cached(&format!(
        "SELECT project_id, key, profiler_id, start, end, service, environment, release, transaction_name, platform, retention_days,
                profiles.expires, hour, node, sequence, first_byte, end_byte, keeping, link FROM profiles CROSS JOIN segments ON segments.id = segment_id WHERE {condition}"
    ))?;
    let profiles = query.query_and_then(values, |row| {
        let info = ProfileInfo {
            project_id: row.get(0)?,
            id: row.get(1)?,
            profiler_id: row.get(2)?,
            start: row.get(3)?,
            end: row.get(4)?,
            service: row.get(5)?,
            environment: row.get(6)?,
            release: row.get(7)?,
            transaction: row.get(8)?,
            platform: row.get(9)?,
            retention_days: row.get(10)?,
            expires: row.get(11)?,
            availability: Availability::from_columns(row.get(17)?, row.get(18)?),
        };
        let segment =
            SegmentKey { lane: Lane { hour: row.get(12)?, node: row.get(13)? }, sequence: row.get(14)? };
        Ok(StoredProfile { info, location: Location { segment, bytes: row.get(15)?..row.get(16)? } })
    });
    profiles?.collect()
}

fn select_span(
    connection: &Connection,
    condition: &'static str,
    values: impl Params,
) -> Result<Option<Span>, StoreError> {
    let mut query = connection.prepare_cached(&format!(
        "SELECT key, profiler_id, thread_id, transaction_name, start, end FROM spans WHERE {condition}"
    ))?;
    let mut spans = query.query_and_then(values, |row| {
        Ok(Span {
            id: row.get(0)?,
            profiler_id: row.get(1)?,
            thread_id: row.get(2)?,
            transaction: row.get(3)?,
            start: row.get(4)?,
            end: row.get(5)?,
        })
    })?;
    spans.next().transpose()
}
