//! Describes the profiles that match a filter without reading their functions: their sample types,
//! transactions and releases, and the values that filters can take.

use std::collections::{BTreeMap, BTreeSet};

use perftrail_model::{FilterValues, ProfileFilter, Release, Source};
use perftrail_profile::SampleType;
use rusqlite::{Connection, named_params, params};

use super::buckets::{Bucket, Members, SELECTED, matching_buckets};
use super::index::SqliteIndex;
use crate::error::StoreError;
use crate::profiles::answers::default_first;
use crate::profiles::{NANOSECONDS_PER_DAY, timestamp};

/// The matching buckets of one release.
#[derive(Default)]
struct ReleaseBuckets {
    /// The latest day comes first. Each has at least one matching part.
    buckets: Vec<Bucket>,
    parts: u64,
}

impl SqliteIndex {
    /// The sample types of the profiles that match, the default first.
    pub fn sample_types(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
    ) -> Result<Vec<SampleType>, StoreError> {
        self.database.read(|connection| {
            let mut uses = Vec::new();
            for bucket in matching_buckets(connection, project_id, filter, None)? {
                if bucket.count_parts(connection)? > 0 {
                    uses.push(bucket.sample_type);
                }
            }
            Ok(default_first(uses))
        })
    }

    pub fn services(&self, project_id: u64, filter: &ProfileFilter) -> Result<BTreeSet<Source>, StoreError> {
        self.database.read(|connection| {
            Ok(matching_buckets(connection, project_id, filter, None)?
                .into_iter()
                .map(|it| it.source)
                .collect())
        })
    }

    /// The transactions with the most profiles first. Days that the filter cuts count whole.
    pub fn transactions(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<Vec<String>, StoreError> {
        let starts = Members::within_times_of(filter);
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT transaction_name FROM buckets
                 WHERE project_id = ?1 AND transaction_name != '' AND NOT has_own_labels AND day BETWEEN ?2 AND ?3
                   AND sample_type = ?4 AND unit = ?5
                   AND (?6 IS NULL OR service = ?6)
                   AND (?7 IS NULL OR environment = ?7)
                   AND (?8 IS NULL OR release = ?8)
                 GROUP BY 1 ORDER BY sum(parts) DESC, 1 LIMIT ?9",
            )?;
            let values = params![
                project_id,
                starts.first_day(),
                starts.last_day(),
                sample_type.name,
                sample_type.unit.as_str(),
                filter.service,
                filter.environment,
                filter.release,
                limit
            ];
            query.query_and_then(values, |row| Ok(row.get(0)?))?.collect()
        })
    }

    /// The releases of the profiles that match, in order of their first profile.
    pub fn releases(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
    ) -> Result<Vec<Release>, StoreError> {
        self.database.read(|connection| {
            let mut by_name = BTreeMap::<String, ReleaseBuckets>::new();
            for bucket in matching_buckets(connection, project_id, filter, Some(sample_type))? {
                let parts = bucket.count_parts(connection)?;
                if parts > 0 {
                    let release = by_name.entry(bucket.release.clone()).or_default();
                    release.parts += parts;
                    release.buckets.push(bucket);
                }
            }
            let mut releases = Vec::new();
            for (name, ReleaseBuckets { buckets, parts }) in by_name {
                let (first, last) = first_and_last_start(connection, &buckets)?;
                releases.push(Release {
                    name: if name.is_empty() { None } else { Some(name) },
                    first: timestamp(first),
                    last: timestamp(last),
                    profiles: parts,
                });
            }
            releases.sort_by_key(|release| release.first);
            Ok(releases)
        })
    }

    pub fn filter_values(&self, project_id: u64) -> Result<FilterValues, StoreError> {
        self.database.read(|connection| {
            let sql = "SELECT min(day), max(day) FROM buckets WHERE project_id = ?";
            let (first_day, last_day): (Option<i64>, Option<i64>) =
                connection.query_row(sql, [project_id], |row| row.try_into())?;
            let start_of_day = |day| timestamp(day * NANOSECONDS_PER_DAY);
            Ok(FilterValues {
                first_day: first_day.map(start_of_day),
                last_day: last_day.map(start_of_day),
                releases: latest_releases(connection, project_id)?,
                environments: latest_values(connection, project_id, "environment")?,
                services: latest_values(connection, project_id, "service")?,
                transactions: latest_values(connection, project_id, "transaction_name")?,
            })
        })
    }
}

/// The starts of the first and the last matching part in `buckets`, which are sorted by day and not empty.
fn first_and_last_start(connection: &Connection, buckets: &[Bucket]) -> Result<(i64, i64), StoreError> {
    let mut query = connection.prepare_cached(&format!(
        "SELECT min(start), max(start) FROM members WHERE bucket_id = :bucket AND {SELECTED}"
    ))?;
    // The days in between can hold neither, so their members are not read.
    let outer_days = [buckets[0].day, buckets[buckets.len() - 1].day];
    let mut first = i64::MAX;
    let mut last = i64::MIN;
    for bucket in buckets.iter().filter(|bucket| outer_days.contains(&bucket.day)) {
        let (earliest, latest): (i64, i64) = query
            .query_row(&*bucket.members().bound(named_params! {":bucket": bucket.id}), |row| {
                row.try_into()
            })?;
        first = first.min(earliest);
        last = last.max(latest);
    }
    Ok((first, last))
}

/// All releases, the one that appeared last first. Telling the order within a day takes reading its members,
/// so that is done only for the first days of the latest 20. On earlier days the names decide.
fn latest_releases(connection: &Connection, project_id: u64) -> Result<Vec<String>, StoreError> {
    let mut query = connection.prepare_cached(
        "WITH own AS (SELECT id, release, day FROM buckets WHERE project_id = ? AND transaction_name = '' AND release != ''),
              firsts AS (SELECT release, min(day) AS day FROM own GROUP BY 1),
              latest AS (SELECT * FROM firsts WHERE day >= (SELECT min(day) FROM (SELECT day FROM firsts ORDER BY 1 DESC LIMIT 20))),
              starts AS (SELECT release, min(start) AS start
                         FROM latest JOIN own USING (release, day) CROSS JOIN members ON bucket_id = id GROUP BY 1)
         SELECT release FROM firsts LEFT JOIN starts USING (release) ORDER BY day DESC, start DESC, release DESC",
    )?;
    query.query_and_then([project_id], |row| Ok(row.get(0)?))?.collect()
}

/// All values in one column of `buckets`, the most recently seen first.
fn latest_values(
    connection: &Connection,
    project_id: u64,
    column: &'static str,
) -> Result<Vec<String>, StoreError> {
    let mut query = connection.prepare_cached(&format!(
        "SELECT {column} FROM buckets WHERE project_id = ? AND {column} != ''
         GROUP BY 1 ORDER BY max(day) DESC, 1"
    ))?;
    query.query_and_then([project_id], |row| Ok(row.get(0)?))?.collect()
}
