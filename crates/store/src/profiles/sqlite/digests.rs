//! Hashes what the index has of each profile. SQLite has no checksums, so a changed value shows only when the
//! index is compared with one that was just made from the archive.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use foldhash::HashMap;
use rusqlite::Connection;

use super::buckets::{NO_PART, totals_of_bucket};
use super::index::SqliteIndex;
use super::packing::Blob;
use super::postings;
use super::totals::Wanted;
use crate::error::StoreError;
use crate::sqlite::{check_integrity, row_digest};

/// By the ids of a profile's project and its own.
type Digests = BTreeMap<(u64, String), u64>;

/// The rows of a reading depend on which others had expired, and those of a span may still be on their way.
const SETTLED_PARTS: &str = "JOIN parts ON parts.id = part_id JOIN profiles ON profiles.id = parts.profile_id
    WHERE span_id IS NULL AND profiles.id NOT IN (SELECT profile_id FROM readings)";

/// The digest of each function, by its row id.
type Names = HashMap<i64, u64>;

impl SqliteIndex {
    /// No row id is part of a digest, so the order in which profiles were indexed does not matter.
    pub fn digests(&self) -> Result<Digests, StoreError> {
        self.database.read(|connection| {
            check_integrity(connection)?;
            check_rollups(connection)?;
            let profiles = "SELECT project_id, key, profiler_id, start, end, service, environment, release,
                transaction_name, platform, retention_days, expires, keeping, link, labels FROM profiles";
            let members = format!(
                "SELECT profiles.project_id, key, buckets.project_id, buckets.transaction_name, day, sample_type,
                        unit, is_default, buckets.service, buckets.environment, buckets.release, buckets.expires,
                        buckets.keeping, has_own_labels, is_snapshot, members.start, duration, slice_id,
                        label_sets.own_labels, label_sets.labels
                 FROM members JOIN buckets ON buckets.id = bucket_id
                 LEFT JOIN label_sets ON label_sets.id = label_set_id {SETTLED_PARTS}"
            );
            let mut digests = Digests::new();
            for sql in [profiles, &members] {
                let mut query = connection.prepare(sql)?;
                let mut rows = query.query([])?;
                while let Some(row) = rows.next()? {
                    add(&mut digests, (row.get(0)?, row.get(1)?), row_digest(row, 2));
                }
            }
            let mut query = connection.prepare("SELECT id, project_id, package, name FROM functions")?;
            let names = query.query_map([], |row| Ok((row.get(0)?, row_digest(row, 1))))?;
            let names = names.collect::<Result<_, _>>()?;
            add_rows(connection, &names, &mut digests)?;
            add_postings(connection, &names, &mut digests)?;
            Ok(digests)
        })
    }
}

fn add(digests: &mut Digests, profile: (u64, String), digest: u64) {
    let sum = digests.entry(profile).or_default();
    *sum = sum.wrapping_add(digest);
}

fn add_postings(connection: &Connection, names: &Names, digests: &mut Digests) -> Result<(), StoreError> {
    let mut buckets = connection.prepare("SELECT id FROM buckets")?;
    let mut members = connection.prepare(&format!(
        "SELECT part_id, profiles.project_id, key, slice_id, sample_type
         FROM members JOIN buckets ON buckets.id = bucket_id {SETTLED_PARTS} AND bucket_id = ?"
    ))?;
    for bucket_id in buckets.query_map([], |row| row.get(0))? {
        let bucket_id = bucket_id?;
        let mut sums = HashMap::<i64, u64>::default();
        postings::for_each_in_bucket(connection, bucket_id, |posting| {
            let sum = sums.entry(posting.part_id).or_default();
            *sum = sum.wrapping_add(hash((names.get(&posting.function_id), posting.charged)));
        })?;
        let mut rows = members.query([bucket_id])?;
        while let Some(row) = rows.next()? {
            add(digests, (row.get(1)?, row.get(2)?), hash((row_digest(row, 3), sums.get(&row.get(0)?))));
        }
    }
    Ok(())
}

fn add_rows(connection: &Connection, names: &Names, digests: &mut Digests) -> Result<(), StoreError> {
    let mut query =
        connection.prepare(&format!("SELECT project_id, key, rows FROM members {SETTLED_PARTS}"))?;
    let mut parts = query.query([])?;
    while let Some(part) = parts.next()? {
        let mut sum = 0_u64;
        Blob::part(&part.get::<_, Vec<u8>>(2)?).rows()?.read_up_to(i64::MAX, |row| {
            sum = sum.wrapping_add(hash((names.get(&row.function_id), row.usage, row.thread_id)));
            Ok(())
        })?;
        add(digests, (part.get(0)?, part.get(1)?), sum);
    }
    Ok(())
}

/// Fails unless each bucket's count and rollup are those of its parts.
fn check_rollups(connection: &Connection) -> Result<(), StoreError> {
    let mut query = connection.prepare(
        "SELECT id, rolled_part, parts = (SELECT count(*) FROM members WHERE bucket_id = id) FROM buckets",
    )?;
    for bucket in query.query_map([], |row| row.try_into())? {
        let (id, rolled_part, has_its_count): (i64, i64, bool) = bucket?;
        let rollup_after = |rolled_part| -> Result<_, StoreError> {
            Ok(totals_of_bucket(connection, id, rolled_part, Wanted::Everything)?.into_rollup()?)
        };
        if !has_its_count || rolled_part != NO_PART && rollup_after(rolled_part)? != rollup_after(NO_PART)? {
            return Err(std::io::Error::other("the sums of a day are not those of its profiles").into());
        }
    }
    Ok(())
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
