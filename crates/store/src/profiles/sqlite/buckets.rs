//! Finds the buckets of a filter, and reads their parts.

use perftrail_profile::{SampleType, Unit};
use rusqlite::{Connection, params};

use super::SqliteIndex;
use super::packing::Totals;
use crate::error::StoreError;
use crate::profiles::query::commonest_first;
use crate::profiles::{Availability, Filter, FilterValues, NANOSECONDS_PER_DAY, timestamp};

pub struct Bucket {
    pub id: i64,
    pub day: i64,
    /// Empty for none.
    pub release: String,
    pub sample_type: SampleType,
    /// How many of its parts are their profile's default sample type.
    pub default_parts: u64,
    pub parts: u64,
    pub rolled_part: i64,
    /// Without its link.
    pub availability: Availability,
    /// The starts that the filter allows, unless that is the whole day.
    pub edge: Option<(i64, i64)>,
}

impl SqliteIndex {
    /// The sample types of the profiles that match, the commonest first.
    pub fn sample_types(&self, project_id: u64, filter: &Filter) -> Result<Vec<SampleType>, StoreError> {
        self.database.read(|connection| {
            let mut counts = indexmap::IndexMap::<_, (u64, u64)>::new();
            for bucket in matching(connection, project_id, filter, None)? {
                let parts = bucket.count_parts(connection)?;
                let count = counts.entry(bucket.sample_type).or_default();
                *count = (count.0 + parts.min(bucket.default_parts), count.1 + parts);
            }
            Ok(commonest_first(counts))
        })
    }

    pub fn transactions(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<Vec<String>, StoreError> {
        let [first_day, last_day] =
            <[i64; 2]>::from(filter.time()).map(|time| time.div_euclid(NANOSECONDS_PER_DAY));
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT transaction_name FROM buckets
                 WHERE project_id = ?1 AND transaction_name != '' AND day BETWEEN ?2 AND ?3 AND sample_type = ?4 AND unit = ?5
                   AND (?6 IS NULL OR service = ?6) AND (?7 IS NULL OR environment = ?7) AND (?8 IS NULL OR release = ?8)
                 GROUP BY 1 ORDER BY sum(parts) DESC, 1 LIMIT ?9",
            )?;
            let Filter { service, environment, release, .. } = filter;
            let values = params![project_id, first_day, last_day, sample_type.name, sample_type.unit.as_str(), service, environment, release, limit];
            query.query_and_then(values, |row| Ok(row.get(0)?))?.collect()
        })
    }

    pub fn filter_values(&self, project_id: u64) -> Result<FilterValues, StoreError> {
        self.database.read(|connection| {
            let values = |column: &str| -> Result<Vec<String>, StoreError> {
                let sql = format!("SELECT {column} FROM buckets WHERE project_id = ? AND {column} != '' GROUP BY 1 ORDER BY max(day) DESC, 1 LIMIT 20");
                connection.prepare_cached(&sql)?.query_and_then([project_id], |row| Ok(row.get(0)?))?.collect()
            };
            let days: (Option<i64>, Option<i64>) = connection.query_row("SELECT min(day), max(day) FROM buckets WHERE project_id = ?", [project_id], |row| row.try_into())?;
            let [first_day, last_day] = [days.0, days.1].map(|day| day.map(|day| timestamp(day * NANOSECONDS_PER_DAY)));
            Ok(FilterValues { first_day, last_day, releases: values("release")?, environments: values("environment")?, services: values("service")?, transactions: values("transaction_name")? })
        })
    }
}

/// The latest day first.
pub fn matching(
    connection: &Connection,
    project_id: u64,
    filter: &Filter,
    sample_type: Option<&SampleType>,
) -> Result<Vec<Bucket>, StoreError> {
    let (since, until) = filter.time();
    let mut query = connection.prepare_cached(
        "SELECT id, day, sample_type, unit, is_default * parts, parts, rolled_part, release, keeping FROM buckets
         WHERE project_id = ?1 AND transaction_name = coalesce(?2, '') AND day BETWEEN ?3 AND ?4
           AND (?5 IS NULL OR sample_type = ?5 AND unit = ?6)
           AND (?7 IS NULL OR service = ?7) AND (?8 IS NULL OR environment = ?8) AND (?9 IS NULL OR release = ?9)
         ORDER BY day DESC",
    )?;
    let [first_day, last_day] = [since, until].map(|time| time.div_euclid(NANOSECONDS_PER_DAY));
    let (name, unit) = sample_type.map(|found| (&found.name, found.unit.as_str())).unzip();
    let values = params![
        project_id,
        filter.transaction,
        first_day,
        last_day,
        name,
        unit,
        filter.service,
        filter.environment,
        filter.release
    ];
    let buckets = query.query_and_then(values, |row| {
        let (day, unit): (i64, String) = (row.get(1)?, row.get(3)?);
        let is_whole = since <= day * NANOSECONDS_PER_DAY && until >= (day + 1) * NANOSECONDS_PER_DAY - 1;
        Ok(Bucket {
            id: row.get(0)?,
            day,
            sample_type: SampleType { name: row.get(2)?, unit: Unit::named(&unit) },
            release: row.get(7)?,
            availability: Availability::from_columns(row.get(8)?, String::new()),
            default_parts: row.get(4)?,
            parts: row.get(5)?,
            rolled_part: row.get(6)?,
            edge: (!is_whole).then_some((since, until)),
        })
    });
    buckets?.collect()
}

impl Bucket {
    pub fn time(&self) -> (i64, i64) {
        self.edge.unwrap_or((i64::MIN, i64::MAX))
    }

    pub fn count_parts(&self, connection: &Connection) -> Result<u64, StoreError> {
        let Some((since, until)) = self.edge else { return Ok(self.parts) };
        let mut query = connection
            .prepare_cached("SELECT count(*) FROM members WHERE bucket_id = ? AND start BETWEEN ? AND ?")?;
        Ok(query.query_row([self.id, since, until], |row| row.get(0))?)
    }

    pub fn add_to(&self, totals: &mut Totals, connection: &Connection) -> Result<(), StoreError> {
        add_bucket(
            totals,
            connection,
            self.id,
            if self.edge.is_some() { 0 } else { self.rolled_part },
            self.time(),
        )
    }
}

/// Adds the rollup, if `rolled_part` is not 0, and the parts after that which start within `time`.
pub fn add_bucket(
    totals: &mut Totals,
    connection: &Connection,
    id: i64,
    rolled_part: i64,
    time: (i64, i64),
) -> Result<(), StoreError> {
    if rolled_part != 0 {
        read_rollup(connection, id, |blob| totals.add_rollup(blob))?;
    }
    each_part(connection, id, rolled_part, time, |_, _, blob| totals.add_part(blob))
}

pub fn read_rollup(
    connection: &Connection,
    bucket: i64,
    visit: impl FnOnce(&[u8]) -> std::io::Result<()>,
) -> Result<(), StoreError> {
    let mut query = connection.prepare_cached("SELECT totals FROM rollups WHERE bucket_id = ?")?;
    Ok(query.query_row([bucket], |row| Ok(visit(row.get_ref(0)?.as_blob()?)))??)
}

/// Calls `visit` with the id, start and rows of each part after `after`.
pub fn each_part(
    connection: &Connection,
    bucket: i64,
    after: i64,
    (since, until): (i64, i64),
    mut visit: impl FnMut(i64, i64, &[u8]) -> std::io::Result<()>,
) -> Result<(), StoreError> {
    let mut query = connection.prepare_cached(
        "SELECT part_id, start, rows FROM members CROSS JOIN parts ON parts.id = part_id WHERE bucket_id = ? AND part_id > ? AND start BETWEEN ? AND ?",
    )?;
    let mut rows = query.query([bucket, after, since, until])?;
    while let Some(row) = rows.next()? {
        visit(row.get(0)?, row.get(1)?, row.get_ref(2)?.as_blob().map_err(rusqlite::Error::from)?)?;
    }
    Ok(())
}
