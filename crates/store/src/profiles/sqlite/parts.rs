//! Writes parts, and keeps their buckets, postings and rollups in step with them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use perftrail_profile::{Function, Row, SampleType};
use rusqlite::{OptionalExtension, Transaction, params};

use super::buckets::{StartRange, add_rollup_and_parts};
use super::functions::find_function_id;
use super::packing::pack_part;
use super::totals::Totals;
use crate::error::StoreError;
use crate::profiles::{NANOSECONDS_PER_DAY, ProfileInfo};

/// A rollup is rewritten once this many parts are pending and together outweigh it. That keeps the
/// work per part constant, and beyond these few parts a query reads at most twice the rollup.
const MIN_PENDING_PARTS: u32 = 32;

/// A part that is about to be written: what it is a part of, and what decides its buckets.
pub struct NewPart<'a> {
    pub info: &'a ProfileInfo,
    /// The profile's row id, as opposed to the id that its sender gave it.
    pub profile_id: i64,
    /// The span's row id, if this is a chunk clipped to a span.
    pub span_id: Option<i64>,
    pub transaction: Option<&'a str>,
    /// In nanoseconds since 1970. A clipped chunk may start later than its profile.
    pub start: i64,
    pub sample_type: &'a SampleType,
    /// Whether `sample_type` is the profile's default one.
    pub is_default: bool,
}

/// A row of `postings`. The fields are in the order of the table's key, and so is the derived ordering.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Posting {
    bucket_id: i64,
    function_id: i64,
    part_id: i64,
    charged: i64,
}

/// The writer of all the parts of one database transaction, which must end with [`Self::finish`].
///
/// It remembers nothing beyond that transaction, because a rebuild may give other ids at any time.
pub struct PartWriter<'a> {
    transaction: &'a Transaction<'a>,
    /// The row ids of the functions seen so far, by project and function.
    function_ids: HashMap<(u64, &'a Function), i64>,
    postings: Vec<Posting>,
    touched_buckets: BTreeSet<i64>,
}

impl<'a> PartWriter<'a> {
    pub fn new(transaction: &'a Transaction<'a>) -> Self {
        Self {
            transaction,
            function_ids: HashMap::default(),
            postings: Vec::new(),
            touched_buckets: BTreeSet::new(),
        }
    }

    pub fn add_part(&mut self, part: &NewPart, rows: &'a [Row]) -> Result<(), StoreError> {
        let mut numbered_rows = Vec::with_capacity(rows.len());
        for row in rows {
            numbered_rows.push((self.intern_function(part.info.project_id, &row.function)?, row));
        }
        numbered_rows.sort_unstable_by_key(|(function_id, _)| *function_id);
        let blob = pack_part(&numbered_rows);
        let mut insert = self.transaction.prepare_cached("INSERT INTO parts VALUES (NULL, ?, ?, ?)")?;
        let part_id = insert.insert(params![part.profile_id, part.span_id, blob])?;

        // A clipped chunk stays out of the bucket of all profiles, where the whole chunk counts its time.
        if part.span_id.is_none() {
            let bucket_id = self.add_to_bucket(part, "", part_id, blob.len())?;
            self.postings.extend(numbered_rows.iter().map(|&(function_id, row)| Posting {
                bucket_id,
                function_id,
                part_id,
                charged: row.usage.charged,
            }));
        }
        if let Some(transaction_name) = part.transaction {
            self.add_to_bucket(part, transaction_name, part_id, blob.len())?;
        }
        Ok(())
    }

    /// Writes the postings of all added parts, and rewrites the rollups that have become due.
    pub fn finish(mut self) -> Result<(), StoreError> {
        // In key order, neighbouring inserts share their page.
        self.postings.sort_unstable();
        let mut insert = self.transaction.prepare_cached("INSERT INTO postings VALUES (?, ?, ?, ?)")?;
        for &Posting { bucket_id, function_id, part_id, charged } in &self.postings {
            insert.execute([bucket_id, function_id, part_id, charged])?;
        }
        for &bucket_id in &self.touched_buckets {
            self.roll_up_if_due(bucket_id)?;
        }
        Ok(())
    }

    /// Returns the function's row id, and inserts the function if it is new.
    fn intern_function(&mut self, project_id: u64, function: &'a Function) -> Result<i64, StoreError> {
        if let Some(&id) = self.function_ids.get(&(project_id, function)) {
            return Ok(id);
        }
        let id = match find_function_id(self.transaction, project_id, function)? {
            Some(id) => id,
            None => self
                .transaction
                .prepare_cached("INSERT INTO functions VALUES (NULL, ?, ?, ?)")?
                .insert(params![project_id, &*function.package, &*function.name])?,
        };
        self.function_ids.insert((project_id, function), id);
        Ok(id)
    }

    /// Makes the part a pending member of its bucket, which is created if need be, and returns the
    /// bucket's id. An empty `transaction_name` means the bucket of all profiles.
    fn add_to_bucket(
        &mut self,
        part: &NewPart,
        transaction_name: &str,
        part_id: i64,
        part_bytes: usize,
    ) -> Result<i64, StoreError> {
        let NewPart { info, start, sample_type, is_default, .. } = *part;
        let (availability, _) = info.availability.columns();
        let mut upsert = self.transaction.prepare_cached(
            "INSERT INTO buckets (
                 project_id, transaction_name, day, sample_type, unit, is_default,
                 service, environment, release, expires, keeping,
                 parts, pending_parts, pending_bytes)
             VALUES (
                 ?1, ?2, ?3, ?4, ?5, ?6,
                 coalesce(?7, ''), coalesce(?8, ''), coalesce(?9, ''), ?10, ?12,
                 1, 1, ?11)
             ON CONFLICT DO UPDATE
                 SET parts = parts + 1, pending_parts = pending_parts + 1, pending_bytes = pending_bytes + ?11
             RETURNING id",
        )?;
        let values = params![
            info.project_id,
            transaction_name,
            start.div_euclid(NANOSECONDS_PER_DAY),
            sample_type.name,
            sample_type.unit.as_str(),
            is_default,
            info.service,
            info.environment,
            info.release,
            info.expires,
            part_bytes,
            availability
        ];
        let bucket_id = upsert.query_row(values, |row| row.get(0))?;
        let mut insert = self.transaction.prepare_cached("INSERT INTO members VALUES (?, ?, ?)")?;
        insert.execute([bucket_id, part_id, start])?;
        self.touched_buckets.insert(bucket_id);
        Ok(bucket_id)
    }

    /// Folds the bucket's pending parts into its rollup, if there are enough of them.
    fn roll_up_if_due(&self, bucket_id: i64) -> Result<(), StoreError> {
        let mut select_due = self.transaction.prepare_cached(
            "SELECT rolled_part FROM buckets
             WHERE id = ? AND pending_parts >= ? AND pending_bytes >= rollup_bytes",
        )?;
        let due = select_due.query_row(params![bucket_id, MIN_PENDING_PARTS], |row| row.get(0)).optional()?;
        let Some(rolled_part) = due else { return Ok(()) };

        let mut totals = Totals::default();
        add_rollup_and_parts(&mut totals, self.transaction, bucket_id, rolled_part, StartRange::ALL)?;
        let rollup = totals.into_rollup()?;

        let mut replace = self.transaction.prepare_cached("INSERT OR REPLACE INTO rollups VALUES (?, ?)")?;
        replace.execute(params![bucket_id, rollup])?;
        let mut update = self.transaction.prepare_cached(
            "UPDATE buckets
             SET rolled_part = (SELECT max(part_id) FROM members WHERE bucket_id = ?1),
                 pending_parts = 0, pending_bytes = 0, rollup_bytes = ?2
             WHERE id = ?1",
        )?;
        update.execute(params![bucket_id, rollup.len()])?;
        Ok(())
    }
}
