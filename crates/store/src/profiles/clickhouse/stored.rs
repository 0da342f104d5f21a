//! Finds stored profiles and their parts.

use std::ops::Range;

use foldhash::HashMap;
use perftrail_profile::SampleType;
use serde::Deserialize;

use super::{ClickHouseIndex, DAY_SECONDS, MAX_BOUND, unless_empty};
use crate::error::StoreError;
use crate::profiles::{Availability, Filter, JoinScope, Part, ProfileInfo, StoredProfile};
use crate::segments::{Lane, Location, SegmentKey};

#[derive(Deserialize)]
struct Claim {
    id: String,
    is_complete: u8,
    start: i64,
    end: i64,
    retention_days: u16,
    expires: i64,
    keeping: u8,
    link: String,
    hour: i64,
    node: String,
    sequence: u64,
    first_byte: u64,
    end_byte: u64,
    texts: [String; 6],
}

impl ClickHouseIndex {
    /// By id, each with whether it is complete.
    pub(super) fn profiles(
        &self,
        project_id: u64,
        ids: &[&str],
    ) -> Result<HashMap<String, (StoredProfile, bool)>, StoreError> {
        // Without FINAL the index on ids applies. A complete row comes last, and so wins.
        let sql = "SELECT id, is_complete, start_ns, end_ns, retention_days, toUInt32(expires), keeping, link, segment_hour, segment_node,
                segment_sequence, first_byte, end_byte, [profiler_id, service, environment, release, transaction, platform]
            FROM perftrail_profiles_$ WHERE project_id = {project:UInt64} AND id IN {ids:Array(String)} AND expires > toDateTime({today:UInt32})
            ORDER BY is_complete, start_ns DESC";
        let mut found = HashMap::default();
        for ids in ids.chunks(MAX_BOUND) {
            for claim in self.client.select::<Claim>(sql, &self.within(project_id).texts("ids", ids))? {
                let Claim { id, start, end, retention_days, hour, node, sequence, .. } = claim;
                let [profiler_id, service, environment, release, transaction, platform] =
                    claim.texts.map(unless_empty);
                let (expires, availability) =
                    (claim.expires / DAY_SECONDS, Availability::from_columns(claim.keeping, claim.link));
                let info = ProfileInfo {
                    project_id,
                    id: id.clone(),
                    profiler_id,
                    start,
                    end,
                    service,
                    environment,
                    release,
                    transaction,
                    platform,
                    retention_days,
                    expires,
                    availability,
                };
                let location = Location {
                    segment: SegmentKey { lane: Lane { hour, node }, sequence },
                    bytes: claim.first_byte..claim.end_byte,
                };
                found.insert(id, (StoredProfile { info, location }, claim.is_complete == 1));
            }
        }
        Ok(found)
    }

    /// For the ids of each profile and its span, which may be empty.
    pub(super) fn parts(
        &self,
        project_id: u64,
        ids: &[(String, String)],
    ) -> Result<Vec<Option<Part>>, StoreError> {
        let profiles = self.profiles(project_id, &Vec::from_iter(ids.iter().map(|(id, _)| id.as_str())))?;
        let (mut joined, mut parts) = (HashMap::default(), Vec::new());
        for key @ (id, span_id) in ids {
            let profile = profiles.get(id).map(|(profile, _)| profile.clone());
            if let Some(StoredProfile {
                info: ProfileInfo { profiler_id: Some(profiler_id), start, end, .. },
                ..
            }) = profile.clone()
                && !span_id.is_empty()
                && !joined.contains_key(key)
            {
                joined.extend(
                    self.timeline(&JoinScope { project_id, profiler_id, start, end }, &[2], usize::MAX)?
                        .joined,
                );
            }
            let span = joined.get(key).cloned();
            parts.push(
                profile
                    .filter(|_| span.is_some() || span_id.is_empty())
                    .map(|profile| Part { profile, span }),
            );
        }
        Ok(parts)
    }

    pub fn find_part(&self, project_id: u64, id: &str) -> Result<Option<Part>, StoreError> {
        let (id, span_id) = id.split_once('-').unwrap_or((id, ""));
        Ok(self.parts(project_id, &[(id.to_owned(), span_id.to_owned())])?.pop().flatten())
    }

    pub fn chunks(
        &self,
        project_id: u64,
        profiler_id: &str,
        time: &Range<i64>,
        limit: usize,
    ) -> Result<Vec<StoredProfile>, StoreError> {
        let scope =
            JoinScope { project_id, profiler_id: profiler_id.to_owned(), start: time.start, end: time.end };
        let ids: Vec<_> = self
            .timeline(&scope, &[0], limit)?
            .chunks
            .into_iter()
            .map(|(id, ..)| (id, String::new()))
            .collect();
        Ok(self.parts(project_id, &ids)?.into_iter().flatten().map(|part| part.profile).collect())
    }

    pub fn latest_parts(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<(Vec<Part>, u64), StoreError> {
        let sources = self.sources(project_id, filter, Some(sample_type))?;
        let sql = format!(
            "SELECT hour, sum(kept_parts) FROM ({}) GROUP BY hour ORDER BY hour DESC",
            sources.part_counts()
        );
        let counts: Vec<(u32, u64)> = self.client.select(&sql, &sources.bindings)?;
        let mut so_far = 0;
        let first_hour = counts.iter().find(|(_, count)| {
            so_far += count;
            so_far >= limit as u64
        });
        let sql = format!(
            "SELECT profile_id, span_id FROM perftrail_parts_$ FINAL WHERE {} AND hour >= {{latest:UInt32}} AND keeping = 0 ORDER BY start_ns DESC LIMIT {{limit:UInt64}}",
            sources.of_parts()
        );
        let ids = self.client.select(
            &sql,
            &sources
                .bindings
                .number("latest", first_hour.map_or(0, |(hour, _)| *hour))
                .number("limit", limit),
        )?;
        Ok((
            self.parts(project_id, &ids)?.into_iter().flatten().collect(),
            counts.iter().map(|(_, count)| count).sum(),
        ))
    }

    pub fn profile_count(&self) -> Result<u64, StoreError> {
        let sql = "SELECT count() FROM perftrail_profiles_$ FINAL WHERE is_complete = 1 AND expires > toDateTime({today:UInt32})";
        self.client.select_one(sql, &self.within(0)).map(|(count,)| count)
    }
}
