//! Finds the buckets that a filter selects, and reads their rollups and parts. Most queries start here.

use std::io;

use perftrail_model::ProfileFilter;
use perftrail_profile::{SampleType, Unit};
use rusqlite::{Connection, params};

use super::totals::Totals;
use crate::error::StoreError;
use crate::profiles::{Availability, NANOSECONDS_PER_DAY};

/// Row ids count from 1, so this one is before every part. It is a bucket's `rolled_part` until the
/// bucket has a rollup.
pub const NO_PART: i64 = 0;

/// The times at which a part may start, in nanoseconds since 1970 and with both ends included.
#[derive(Clone, Copy)]
pub struct StartRange {
    pub since: i64,
    pub until: i64,
}

impl StartRange {
    pub const ALL: Self = Self { since: i64::MIN, until: i64::MAX };

    pub fn of(filter: &ProfileFilter) -> Self {
        let (since, until) = filter.time();
        Self { since, until }
    }

    pub fn first_day(self) -> i64 {
        self.since.div_euclid(NANOSECONDS_PER_DAY)
    }

    pub fn last_day(self) -> i64 {
        self.until.div_euclid(NANOSECONDS_PER_DAY)
    }

    pub fn contains(self, start: i64) -> bool {
        (self.since..=self.until).contains(&start)
    }

    fn covers_day(self, day: i64) -> bool {
        self.since <= day * NANOSECONDS_PER_DAY && self.until >= (day + 1) * NANOSECONDS_PER_DAY - 1
    }
}

/// One day of the parts that no filter tells apart, as one filter sees it.
pub struct Bucket {
    pub id: i64,
    /// In days since 1970.
    pub day: i64,
    /// It is empty for profiles without a release.
    pub release: String,
    pub sample_type: SampleType,
    /// How many of its parts are in their profile's default sample type, which is all or none.
    pub default_parts: u64,
    /// How many parts it has in the whole day; [`Self::count_parts`] respects the filter's times.
    pub parts: u64,
    /// The id of the last part that the rollup holds, or [`NO_PART`].
    pub rolled_part: i64,
    /// Where its profiles' samples are. Links differ between profiles, so the link here is empty.
    pub availability: Availability,
    /// The filter's times, if they cut this day. The rollup is then of no use, since it sums the whole day.
    pub partial_day: Option<StartRange>,
}

/// The buckets that may have parts for `filter`, the latest day first. Without a `sample_type`, any matches.
pub fn matching_buckets(
    connection: &Connection,
    project_id: u64,
    filter: &ProfileFilter,
    sample_type: Option<&SampleType>,
) -> Result<Vec<Bucket>, StoreError> {
    let starts = StartRange::of(filter);
    let mut query = connection.prepare_cached(
        "SELECT id, day, sample_type, unit, is_default * parts, parts, rolled_part, release, keeping
         FROM buckets
         WHERE project_id = ?1 AND transaction_name = coalesce(?2, '') AND day BETWEEN ?3 AND ?4
           AND (?5 IS NULL OR sample_type = ?5 AND unit = ?6)
           AND (?7 IS NULL OR service = ?7)
           AND (?8 IS NULL OR environment = ?8)
           AND (?9 IS NULL OR release = ?9)
         ORDER BY day DESC",
    )?;
    let values = params![
        project_id,
        filter.transaction,
        starts.first_day(),
        starts.last_day(),
        sample_type.map(|sample_type| &sample_type.name),
        sample_type.map(|sample_type| sample_type.unit.as_str()),
        filter.service,
        filter.environment,
        filter.release
    ];
    let buckets = query.query_and_then(values, |row| {
        let day = row.get(1)?;
        let unit: String = row.get(3)?;
        Ok(Bucket {
            id: row.get(0)?,
            day,
            sample_type: SampleType { name: row.get(2)?, unit: Unit::named(&unit) },
            default_parts: row.get(4)?,
            parts: row.get(5)?,
            rolled_part: row.get(6)?,
            release: row.get(7)?,
            availability: Availability::from_columns(row.get(8)?, String::new()),
            partial_day: if starts.covers_day(day) { None } else { Some(starts) },
        })
    })?;
    buckets.collect()
}

impl Bucket {
    /// The starts of those of its parts that the filter selects.
    pub fn starts(&self) -> StartRange {
        self.partial_day.unwrap_or(StartRange::ALL)
    }

    /// How many of its parts the filter selects.
    pub fn count_parts(&self, connection: &Connection) -> Result<u64, StoreError> {
        let Some(StartRange { since, until }) = self.partial_day else { return Ok(self.parts) };
        let mut query = connection
            .prepare_cached("SELECT count(*) FROM members WHERE bucket_id = ? AND start BETWEEN ? AND ?")?;
        Ok(query.query_row([self.id, since, until], |row| row.get(0))?)
    }

    /// Adds the parts that the filter selects to `totals`, through the rollup where possible.
    pub fn add_to(&self, totals: &mut Totals, connection: &Connection) -> Result<(), StoreError> {
        let rolled_part = if self.partial_day.is_some() { NO_PART } else { self.rolled_part };
        add_rollup_and_parts(totals, connection, self.id, rolled_part, self.starts())
    }
}

/// Adds a bucket's rollup, unless `rolled_part` is [`NO_PART`], and then its later parts within `starts`.
pub fn add_rollup_and_parts(
    totals: &mut Totals,
    connection: &Connection,
    bucket_id: i64,
    rolled_part: i64,
    starts: StartRange,
) -> Result<(), StoreError> {
    if rolled_part != NO_PART {
        read_rollup(connection, bucket_id, |blob| totals.add_rollup(blob))?;
    }
    for_each_part(connection, bucket_id, rolled_part, starts, |part| totals.add_part(part.blob))
}

/// Lends `visit` the blob of a bucket's rollup, which must exist, without copying it out of SQLite.
pub fn read_rollup(
    connection: &Connection,
    bucket_id: i64,
    visit: impl FnOnce(&[u8]) -> io::Result<()>,
) -> Result<(), StoreError> {
    let mut query = connection.prepare_cached("SELECT totals FROM rollups WHERE bucket_id = ?")?;
    let visited = query.query_row([bucket_id], |row| Ok(visit(row.get_ref(0)?.as_blob()?)))?;
    Ok(visited?)
}

/// A part as it lies in SQLite, with its rows still packed.
pub struct PackedPart<'a> {
    pub id: i64,
    pub start: i64,
    pub blob: &'a [u8],
}

/// Calls `visit` with each part of a bucket that has an id above `after_part` and is within `starts`.
pub fn for_each_part(
    connection: &Connection,
    bucket_id: i64,
    after_part: i64,
    starts: StartRange,
    mut visit: impl FnMut(PackedPart) -> io::Result<()>,
) -> Result<(), StoreError> {
    // Here and elsewhere, `CROSS JOIN` makes SQLite read the tables in the order in which they are named.
    let mut query = connection.prepare_cached(
        "SELECT part_id, start, rows FROM members CROSS JOIN parts ON parts.id = part_id
         WHERE bucket_id = ? AND part_id > ? AND start BETWEEN ? AND ?",
    )?;
    let mut rows = query.query([bucket_id, after_part, starts.since, starts.until])?;
    while let Some(row) = rows.next()? {
        visit(PackedPart {
            id: row.get(0)?,
            start: row.get(1)?,
            blob: row.get_ref(2)?.as_blob().map_err(rusqlite::Error::from)?,
        })?;
    }
    Ok(())
}
