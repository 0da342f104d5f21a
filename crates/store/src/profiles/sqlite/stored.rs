//! Looks up stored profiles and spans, with the place of each profile's bytes in the archive.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use perftrail_model::ProfileFilter;
use perftrail_profile::{Function, SampleType, Span};
use rusqlite::{Connection, OptionalExtension, Params, named_params, params};

use super::appearances::{FunctionSearch, Starts};
use super::buckets::{Bucket, SELECTED, matching_buckets};
use super::index::SqliteIndex;
use crate::error::StoreError;
use crate::profiles::{Availability, Part, ProfileInfo, StoredProfile};
use crate::segments::{Lane, Location, SegmentKey};

/// A part of a bucket. The derived ordering is by start, and then by id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    start: i64,
    part_id: i64,
    duration: i64,
}

impl SqliteIndex {
    /// `id` is a profile's id, `CHUNK-SPAN` for a chunk clipped to a span, or `PROFILE-SLICE`.
    pub fn find_part(&self, project_id: u64, id: &str) -> Result<Option<Part>, StoreError> {
        let (key, span_key) = match id.split_once('-') {
            Some((chunk_key, span_key)) => (chunk_key, Some(span_key)),
            None => (id, None),
        };
        self.database.read(|connection| {
            let mut profiles =
                select_profiles(connection, "project_id = ? AND key = ?", params![project_id, key])?;
            let Some(profile) = profiles.pop() else { return Ok(None) };
            let Some(span_key) = span_key else { return Ok(Some(Part::whole(profile))) };
            if profile.info.profiler_id.is_none() {
                return Ok(Some(Part { slice_id: Some(span_key.to_owned()), ..Part::whole(profile) }));
            }
            let span = select_span(
                connection,
                "project_id = ? AND profiler_id = ? AND key = ?",
                params![project_id, profile.info.profiler_id, span_key],
            )?;
            Ok(span.map(|span| Part { span: Some(span), ..Part::whole(profile) }))
        })
    }

    /// A profiler's chunks that overlap `time` and whose samples are in the archive, in order of their end.
    pub fn chunks(
        &self,
        project_id: u64,
        profiler_id: &str,
        time: &Range<i64>,
        limit: usize,
    ) -> Result<Vec<StoredProfile>, StoreError> {
        let condition = "project_id = ? AND profiler_id = ? AND keeping = 0 AND end > ? AND start < ?
                         ORDER BY end LIMIT ?";
        let values = params![project_id, profiler_id, time.start, time.end, limit];
        self.database.read(|connection| select_profiles(connection, condition, values))
    }

    /// The latest matching parts whose samples are in the archive, and how many such parts there are in all.
    pub fn latest_parts(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<(Vec<Part>, u64), StoreError> {
        self.database.read(|connection| {
            let buckets = matching_buckets(connection, project_id, filter, Some(sample_type))?;
            let mut members = Vec::new();
            let mut total = 0;
            for buckets_of_day in buckets.chunk_by(|a, b| a.day == b.day) {
                // Any one of a day's buckets may hold all the parts that are still wanted.
                let wanted = limit.saturating_sub(members.len());
                for bucket in buckets_of_day {
                    if bucket.availability == Availability::Stored {
                        total += bucket.count_parts(connection)?;
                        members.extend(latest_members(connection, bucket, wanted)?);
                    }
                }
            }
            members.sort_unstable_by(|a, b| b.cmp(a));
            let parts = members.iter().take(limit).map(|member| {
                Ok::<_, StoreError>(Part {
                    duration: member.duration,
                    ..load_part(connection, member.part_id)?
                })
            });
            Ok((parts.collect::<Result<_, _>>()?, total))
        })
    }

    /// As [`Self::latest_parts`], among the parts whose rows have the function.
    pub fn latest_parts_with(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
        limit: usize,
    ) -> Result<(Vec<Part>, u64), StoreError> {
        self.database.read(|connection| {
            let mut search = FunctionSearch::new(connection, project_id, filter, sample_type, function)?;
            search.buckets.retain(|bucket| bucket.availability == Availability::Stored);
            let mut appearances = Vec::new();
            for buckets_of_day in search.buckets.chunk_by(|a, b| a.day == b.day) {
                // Once the later days have enough parts, the earlier ones are only counted.
                let starts = if appearances.len() < limit { Starts::Needed } else { Starts::Optional };
                for bucket in buckets_of_day {
                    search.collect(bucket, starts, &mut appearances)?;
                }
            }
            appearances.sort_unstable_by_key(|appearance| Reverse((appearance.start, appearance.part_id)));

            let mut select_duration = connection
                .prepare_cached("SELECT duration FROM members WHERE bucket_id = ? AND part_id = ?")?;
            let mut parts = Vec::new();
            for appearance in appearances.iter().take(limit) {
                let duration = select_duration
                    .query_row([appearance.bucket_id, appearance.part_id], |row| row.get(0))?;
                parts.push(Part { duration, ..load_part(connection, appearance.part_id)? });
            }
            Ok((parts, appearances.len() as u64))
        })
    }

    pub fn profile_counts(&self, day: i64) -> Result<BTreeMap<u64, u64>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare(
                "SELECT project_id, count(*) FROM profiles WHERE expires <= ? GROUP BY project_id",
            )?;
            query.query_and_then([day], |row| Ok(row.try_into()?))?.collect()
        })
    }

    pub fn profile_count(&self) -> Result<u64, StoreError> {
        self.database.read(|connection| {
            Ok(connection.query_row("SELECT count(*) FROM profiles", [], |row| row.get(0))?)
        })
    }
}

fn latest_members(connection: &Connection, bucket: &Bucket, limit: usize) -> Result<Vec<Member>, StoreError> {
    let mut query = connection.prepare_cached(&format!(
        "SELECT start, part_id, duration FROM members WHERE bucket_id = :bucket AND {SELECTED} ORDER BY start DESC LIMIT :limit"
    ))?;
    let members = query.query_and_then(
        &*bucket.members().bound(named_params! {":bucket": bucket.id, ":limit": limit}),
        |row| Ok(Member { start: row.get(0)?, part_id: row.get(1)?, duration: row.get(2)? }),
    )?;
    members.collect()
}

/// The profile and span of the part with this row id, which must exist.
pub fn load_part(connection: &Connection, part_id: i64) -> Result<Part, StoreError> {
    let (profile_id, span_id, slice_id) = connection
        .prepare_cached("SELECT profile_id, span_id, slice_id FROM parts WHERE id = ?")?
        .query_row([part_id], |row| row.try_into())?;
    Ok(Part { slice_id, ..load_profile_and_span(connection, profile_id, span_id)? })
}

/// Both ids are row ids, and the profile must exist.
pub fn load_profile_and_span(
    connection: &Connection,
    profile_id: i64,
    span_id: Option<i64>,
) -> Result<Part, StoreError> {
    let profile = select_profiles(connection, "profiles.id = ?", [profile_id])?
        .pop()
        .ok_or(rusqlite::Error::QueryReturnedNoRows)?;
    Ok(Part { span: select_span(connection, "id = ?", [span_id])?, ..Part::whole(profile) })
}

/// `condition` is `'static` so that only `values` can carry a user's text.
pub fn select_profiles(
    connection: &Connection,
    condition: &'static str,
    values: impl Params,
) -> Result<Vec<StoredProfile>, StoreError> {
    let mut query = connection.prepare_cached(&format!(
        "SELECT project_id, key, profiler_id, start, end,
                service, environment, release, transaction_name, platform, retention_days, profiles.expires,
                hour, node, sequence, first_byte, end_byte, keeping, link, labels
         FROM profiles CROSS JOIN segments ON segments.id = segment_id
         WHERE {condition}"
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
            labels: serde_json::from_str(&row.get::<_, String>(19)?)?,
            retention_days: row.get(10)?,
            expires: row.get(11)?,
            availability: Availability::from_columns(row.get(17)?, row.get(18)?),
        };
        let segment =
            SegmentKey { lane: Lane { hour: row.get(12)?, node: row.get(13)? }, sequence: row.get(14)? };
        Ok(StoredProfile { info, location: Location { segment, bytes: row.get(15)?..row.get(16)? } })
    })?;
    profiles.collect()
}

fn select_span(
    connection: &Connection,
    condition: &'static str,
    values: impl Params,
) -> Result<Option<Span>, StoreError> {
    let mut query = connection.prepare_cached(&format!(
        "SELECT key, profiler_id, thread_id, transaction_name, start, end FROM spans WHERE {condition}"
    ))?;
    let span = query.query_row(values, |row| {
        Ok(Span {
            id: row.get(0)?,
            profiler_id: row.get(1)?,
            thread_id: row.get(2)?,
            transaction: row.get(3)?,
            start: row.get(4)?,
            end: row.get(5)?,
        })
    });
    Ok(span.optional()?)
}
