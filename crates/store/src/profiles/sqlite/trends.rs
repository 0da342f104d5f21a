//! Several functions over time, and the releases along the way.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perftrail_profile::{Function, SampleType, Usage};

use super::SqliteIndex;
use super::buckets::{Bucket, each_part, matching, read_rollup};
use super::functions::function_id;
use super::packing::{unpack_part, unpack_rollup};
use crate::error::StoreError;
use crate::profiles::{Filter, Release, Trend, timestamp};

const DAY_SECONDS: i64 = 86_400;

impl SqliteIndex {
    /// A trend for each of `functions`. Steps of whole days are read from the rollups.
    pub fn trends(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        functions: &[Function],
        step_seconds: i64,
    ) -> Result<Vec<Trend>, StoreError> {
        self.database.read(|connection| {
            let mut positions = HashMap::default();
            for (position, function) in functions.iter().enumerate() {
                positions.extend(function_id(connection, project_id, function)?.map(|id| (id, position)));
            }
            let last_id = positions.keys().copied().max().unwrap_or(0);
            let mut trends = vec![Trend::new(); functions.len()];
            let mut add = |second: i64, function: i64, usage: &Usage, profiles: u64| {
                if let Some(&position) = positions.get(&function) {
                    let sums = trends[position].entry(second - second % step_seconds).or_default();
                    sums.charged = sums.charged.saturating_add(usage.charged);
                    sums.total = sums.total.saturating_add(usage.total);
                    sums.profiles += profiles;
                }
            };
            for bucket in matching(connection, project_id, filter, Some(sample_type))? {
                let is_rolled =
                    bucket.rolled_part != 0 && bucket.edge.is_none() && step_seconds % DAY_SECONDS == 0;
                if is_rolled {
                    read_rollup(connection, bucket.id, |blob| {
                        unpack_rollup(blob, |function, usage, parts, _| {
                            add(bucket.day * DAY_SECONDS, function, usage, parts);
                            Ok(())
                        })
                    })?;
                }
                let after = if is_rolled { bucket.rolled_part } else { 0 };
                each_part(connection, bucket.id, after, bucket.time(), |_, start, blob| {
                    unpack_part(blob, |function, usage, _| {
                        add(start / 1_000_000_000, function, usage, 1);
                        function < last_id
                    })
                })?;
            }
            Ok(trends)
        })
    }

    /// In order of their first profile.
    pub fn releases(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
    ) -> Result<Vec<Release>, StoreError> {
        self.database.read(|connection| {
            let mut buckets = BTreeMap::<_, Vec<(Bucket, u64)>>::new();
            for bucket in matching(connection, project_id, filter, Some(sample_type))? {
                let parts = bucket.count_parts(connection)?;
                if parts > 0 {
                    buckets.entry(bucket.release.clone()).or_default().push((bucket, parts));
                }
            }
            let mut query = connection.prepare_cached(
                "SELECT min(start), max(start) FROM members WHERE bucket_id = ? AND start BETWEEN ? AND ?",
            )?;
            let mut releases = Vec::new();
            for (name, buckets) in buckets {
                let outer_days = [buckets[0].0.day, buckets[buckets.len() - 1].0.day];
                let (mut first, mut last) = (i64::MAX, i64::MIN);
                for (bucket, _) in buckets.iter().filter(|(bucket, _)| outer_days.contains(&bucket.day)) {
                    let (since, until) = bucket.time();
                    let (earliest, latest): (i64, i64) =
                        query.query_row([bucket.id, since, until], |row| row.try_into())?;
                    (first, last) = (first.min(earliest), last.max(latest));
                }
                releases.push(Release {
                    name: Some(name).filter(|name| !name.is_empty()),
                    first: timestamp(first),
                    last: timestamp(last),
                    profiles: buckets.iter().map(|(_, parts)| parts).sum(),
                });
            }
            releases.sort_by_key(|release| release.first);
            Ok(releases)
        })
    }
}
