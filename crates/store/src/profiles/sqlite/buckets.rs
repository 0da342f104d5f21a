//! Finds the buckets that a filter selects, and reads their rollups and parts. Most queries start here.

use std::io;
use std::rc::Rc;

use perftrail_model::{ProfileFilter, Source};
use perftrail_profile::{SampleType, Unit};
use rusqlite::{Connection, ToSql, named_params, params};

use super::label_sets::matching_label_sets;
use super::packing::Blob;
use super::totals::{Adder, Totals, Wanted};
use crate::error::StoreError;
use crate::profiles::answers::TypeInUse;
use crate::profiles::window::Window;
use crate::profiles::{Availability, NANOSECONDS_PER_DAY};

/// Row ids count from 1, so this one is before every part. It is a bucket's `rolled_part` until the
/// bucket has a rollup.
pub const NO_PART: i64 = 0;

/// The condition on `members` that [`Members::bound`] has the values for. Only a member in a margin of the
/// [`Window`] needs its profile and its span looked up.
pub const SELECTED: &str = "members.start BETWEEN :earliest AND :latest
    AND (members.start BETWEEN :since AND :until OR EXISTS (
        SELECT 1 FROM parts CROSS JOIN profiles ON profiles.id = profile_id LEFT JOIN spans ON spans.id = span_id
        WHERE parts.id = members.part_id
          AND coalesce(spans.end, profiles.end) > :ends_after AND coalesce(spans.start, profiles.start) <= :until))
    AND (:label_sets IS NULL OR label_set_id IN (SELECT value FROM json_each(:label_sets)))";

/// Selects some of a bucket's members.
#[derive(Clone)]
pub struct Members {
    window: Window,
    /// The row ids of the label sets that it may have, as JSON.
    label_sets: Option<Rc<str>>,
}

impl Members {
    pub const ALL: Self = Self { window: Window::ALL, label_sets: None };

    pub fn within_times_of(filter: &ProfileFilter) -> Self {
        Self { window: Window::of(filter), label_sets: None }
    }

    /// The values for [`SELECTED`], and the query's `others`.
    pub fn bound<'a>(&'a self, others: &[(&'a str, &'a dyn ToSql)]) -> Vec<(&'a str, &'a dyn ToSql)> {
        let Window { earliest, since, until, latest, ends_after } = &self.window;
        let own: [(&str, &dyn ToSql); 6] = [
            (":earliest", earliest),
            (":since", since),
            (":until", until),
            (":latest", latest),
            (":ends_after", ends_after),
            (":label_sets", &self.label_sets),
        ];
        [&own, others].concat()
    }

    pub fn first_day(&self) -> i64 {
        self.window.earliest.div_euclid(NANOSECONDS_PER_DAY)
    }

    pub fn last_day(&self) -> i64 {
        self.window.latest.div_euclid(NANOSECONDS_PER_DAY)
    }

    fn covers_day(&self, day: i64) -> bool {
        self.label_sets.is_none()
            && self.window.since <= day * NANOSECONDS_PER_DAY
            && self.window.until >= (day + 1) * NANOSECONDS_PER_DAY - 1
    }
}

/// One day of the parts that no filter tells apart, as one filter sees it.
pub struct Bucket {
    pub id: i64,
    /// In days since 1970.
    pub day: i64,
    /// These two are empty for profiles that name none.
    pub release: String,
    pub source: Source,
    pub sample_type: TypeInUse,
    /// How many parts it has in the whole day; [`Self::count_parts`] respects the filter.
    pub parts: u64,
    /// The id of the last part that the rollup holds, or [`NO_PART`].
    pub rolled_part: i64,
    /// Where its profiles' samples are. Links differ between profiles, so the link here is empty.
    pub availability: Availability,
    /// Is set if the filter has labels, or cuts this day. The rollup is then of no use, since it sums all members.
    pub some_members: Option<Members>,
}

/// The buckets that may have parts for `filter`, the latest day first. Without a `sample_type`, any matches.
pub fn matching_buckets(
    connection: &Connection,
    project_id: u64,
    filter: &ProfileFilter,
    sample_type: Option<&SampleType>,
) -> Result<Vec<Bucket>, StoreError> {
    buckets_with_slices(connection, project_id, filter, sample_type, !filter.labels.is_empty())
}

/// As [`matching_buckets`]. `has_slices` says whether those of slices with own labels are among them.
pub fn buckets_with_slices(
    connection: &Connection,
    project_id: u64,
    filter: &ProfileFilter,
    sample_type: Option<&SampleType>,
    has_slices: bool,
) -> Result<Vec<Bucket>, StoreError> {
    let label_sets = matching_label_sets(connection, project_id, filter)?.map(Rc::from);
    let members = Members { label_sets, ..Members::within_times_of(filter) };
    let mut query = connection.prepare_cached(
        "SELECT id, day, sample_type, unit, is_default, parts, rolled_part, release, keeping,
                is_snapshot, service, environment
         FROM buckets
         WHERE project_id = ?1 AND transaction_name = coalesce(?2, '') AND day BETWEEN ?3 AND ?4
           AND (?5 IS NULL OR sample_type = ?5 AND unit = ?6)
           AND (?7 IS NULL OR service = ?7)
           AND (?8 IS NULL OR environment = ?8)
           AND (?9 IS NULL OR release = ?9)
           AND has_own_labels <= ?10
         ORDER BY day DESC",
    )?;
    let values = params![
        project_id,
        filter.transaction,
        members.first_day(),
        members.last_day(),
        sample_type.map(|sample_type| &sample_type.name),
        sample_type.map(|sample_type| sample_type.unit.as_str()),
        filter.service,
        filter.environment,
        filter.release,
        has_slices
    ];
    let buckets = query.query_and_then(values, |row| {
        let day = row.get(1)?;
        let unit: String = row.get(3)?;
        Ok(Bucket {
            id: row.get(0)?,
            day,
            sample_type: TypeInUse {
                name: row.get(2)?,
                unit: Unit::named(&unit),
                is_default: row.get(4)?,
                is_snapshot: row.get(9)?,
            },
            source: Source { service: row.get(10)?, environment: row.get(11)? },
            parts: row.get(5)?,
            rolled_part: row.get(6)?,
            release: row.get(7)?,
            availability: Availability::from_columns(row.get(8)?, String::new()),
            some_members: if members.covers_day(day) { None } else { Some(members.clone()) },
        })
    })?;
    buckets.collect()
}

impl Bucket {
    /// Those of its members that the filter selects.
    pub fn members(&self) -> Members {
        self.some_members.clone().unwrap_or(Members::ALL)
    }

    /// How many of its parts the filter selects.
    pub fn count_parts(&self, connection: &Connection) -> Result<u64, StoreError> {
        let Some(members) = &self.some_members else { return Ok(self.parts) };
        let mut query = connection.prepare_cached(&format!(
            "SELECT count(*) FROM members WHERE bucket_id = :bucket AND {SELECTED}"
        ))?;
        Ok(query.query_row(&*members.bound(named_params! {":bucket": self.id}), |row| row.get(0))?)
    }

    /// Lends `visit` blobs that together hold the parts that the filter selects, with the rollup where possible.
    pub fn read_blobs(
        &self,
        connection: &Connection,
        visit: impl FnMut(Blob) -> io::Result<()>,
    ) -> Result<(), StoreError> {
        let rolled_part = if self.some_members.is_some() { NO_PART } else { self.rolled_part };
        read_rollup_and_parts(connection, self.id, rolled_part, &self.members(), visit)
    }
}

/// The totals of a whole bucket: its rollup, unless `rolled_part` is [`NO_PART`], and its later parts.
pub fn totals_of_bucket(
    connection: &Connection,
    bucket_id: i64,
    rolled_part: i64,
    wanted: Wanted,
) -> Result<Totals, StoreError> {
    let mut adder = Adder::new(wanted);
    read_rollup_and_parts(connection, bucket_id, rolled_part, &Members::ALL, |blob| adder.add(blob))?;
    Ok(adder.finish()?)
}

fn read_rollup_and_parts(
    connection: &Connection,
    bucket_id: i64,
    rolled_part: i64,
    members: &Members,
    mut visit: impl FnMut(Blob) -> io::Result<()>,
) -> Result<(), StoreError> {
    if rolled_part != NO_PART {
        read_rollup(connection, bucket_id, &mut visit)?;
    }
    for_each_part(connection, bucket_id, rolled_part, members, |part| visit(part.blob))
}

/// Lends `visit` the blob of a bucket's rollup, which must exist, without copying it out of SQLite.
pub fn read_rollup(
    connection: &Connection,
    bucket_id: i64,
    visit: impl FnOnce(Blob) -> io::Result<()>,
) -> Result<(), StoreError> {
    let mut query = connection.prepare_cached("SELECT totals FROM rollups WHERE bucket_id = ?")?;
    let visited = query.query_row([bucket_id], |row| Ok(visit(Blob::rollup(row.get_ref(0)?.as_blob()?))))?;
    Ok(visited?)
}

/// A part as it lies in SQLite, with its rows still packed.
pub struct PackedPart<'a> {
    pub id: i64,
    pub start: i64,
    pub blob: Blob<'a>,
    /// The row id of the span that it is clipped to.
    pub span_id: Option<i64>,
}

/// Calls `visit` with each part of a bucket that has an id above `after_part` and is among `members`.
pub fn for_each_part(
    connection: &Connection,
    bucket_id: i64,
    after_part: i64,
    members: &Members,
    mut visit: impl FnMut(PackedPart) -> io::Result<()>,
) -> Result<(), StoreError> {
    // Here and elsewhere, `CROSS JOIN` makes SQLite read the tables in the order in which they are named.
    let mut query = connection.prepare_cached(&format!(
        "SELECT part_id, start, rows, span_id FROM members CROSS JOIN parts ON parts.id = part_id
         WHERE bucket_id = :bucket AND part_id > :after AND {SELECTED}"
    ))?;
    let mut rows =
        query.query(&*members.bound(named_params! {":bucket": bucket_id, ":after": after_part}))?;
    while let Some(row) = rows.next()? {
        visit(PackedPart {
            id: row.get(0)?,
            start: row.get(1)?,
            blob: Blob::part(row.get_ref(2)?.as_blob().map_err(rusqlite::Error::from)?),
            span_id: row.get(3)?,
        })?;
    }
    Ok(())
}
