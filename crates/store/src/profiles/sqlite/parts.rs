//! Writes parts, and keeps their buckets, postings and rollups in step with them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use perftrail_profile::Function;
use rusqlite::{OptionalExtension, Transaction, params};

use super::buckets::totals_of_bucket;
use super::functions::find_function_id;
use super::label_sets::intern_label_set;
use super::packing::pack_part;
use super::postings::{self, Posting};
use super::totals::Wanted;
use crate::error::StoreError;
use crate::profiles::NANOSECONDS_PER_DAY;
use crate::profiles::new_part::NewPart;

/// A rollup is rewritten once this many parts are pending and together outweigh it. That keeps the
/// work per part constant, and beyond these few parts a query reads at most twice the rollup.
const MIN_PENDING_PARTS: u32 = 32;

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

    /// `profile_id` and `span_id` are row ids, as opposed to the ids that the senders gave.
    pub fn add_part(
        &mut self,
        part: &NewPart<'a>,
        profile_id: i64,
        span_id: Option<i64>,
    ) -> Result<(), StoreError> {
        let rows = &part.content.rows;
        let mut numbered_rows = Vec::with_capacity(rows.len());
        for row in rows {
            numbered_rows.push((self.intern_function(part.info.project_id, &row.function)?, row));
        }
        numbered_rows.sort_unstable_by_key(|(function_id, _)| *function_id);
        let blob = pack_part(&numbered_rows);
        let mut insert = self.transaction.prepare_cached("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?)")?;
        let part_id = insert.insert(params![profile_id, span_id, blob, part.slice_id()])?;

        if !part.is_only_of_transaction() {
            let bucket_id = self.add_to_bucket(part, "", part_id, blob.len())?;
            self.postings.extend(numbered_rows.iter().map(|&(function_id, row)| Posting {
                bucket_id,
                function_id,
                part_id,
                charged: row.usage.charged,
            }));
        }
        if let Some(transaction_name) = part.transaction() {
            self.add_to_bucket(part, transaction_name, part_id, blob.len())?;
        }
        Ok(())
    }

    pub fn add_alias(
        &mut self,
        project_id: u64,
        fingerprint: u32,
        function: &'a Function,
    ) -> Result<(), StoreError> {
        let function_id = self.intern_function(project_id, function)?;
        let mut insert = self.transaction.prepare_cached("INSERT OR IGNORE INTO aliases VALUES (?, ?)")?;
        insert.execute(params![fingerprint, function_id])?;
        Ok(())
    }

    /// Has a bucket's rollup made anew, after it has lost some of its parts.
    pub fn recount(&mut self, bucket_id: i64) -> Result<(), StoreError> {
        self.transaction.execute("DELETE FROM rollups WHERE bucket_id = ?", [bucket_id])?;
        self.transaction.execute(
            "UPDATE buckets SET (parts, pending_parts, pending_bytes, rolled_part, rollup_bytes) = (
                 SELECT count(*), count(*), coalesce(sum(length(rows)), 0), 0, 0
                 FROM members CROSS JOIN parts ON parts.id = part_id WHERE bucket_id = ?1)
             WHERE id = ?1",
            [bucket_id],
        )?;
        self.transaction.execute("DELETE FROM buckets WHERE id = ? AND parts = 0", [bucket_id])?;
        self.touched_buckets.insert(bucket_id);
        Ok(())
    }

    /// Writes the postings of all added parts, and rewrites the rollups that have become due.
    pub fn finish(mut self) -> Result<(), StoreError> {
        postings::insert(self.transaction, std::mem::take(&mut self.postings))?;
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
        let NewPart { info, content, .. } = *part;
        let sample_type = &content.sample_type;
        let (availability, _) = info.availability.columns();
        let mut upsert = self.transaction.prepare_cached(
            "INSERT INTO buckets (
                 project_id, transaction_name, day, sample_type, unit, is_default,
                 service, environment, release, expires, keeping, has_own_labels, is_snapshot,
                 parts, pending_parts, pending_bytes)
             VALUES (
                 ?1, ?2, ?3, ?4, ?5, ?6,
                 coalesce(?7, ''), coalesce(?8, ''), coalesce(?9, ''), ?10, ?12, ?13, ?14,
                 1, 1, ?11)
             ON CONFLICT DO UPDATE
                 SET parts = parts + 1, pending_parts = pending_parts + 1, pending_bytes = pending_bytes + ?11
             RETURNING id",
        )?;
        let values = params![
            info.project_id,
            transaction_name,
            part.start().div_euclid(NANOSECONDS_PER_DAY),
            sample_type.name,
            sample_type.unit.as_str(),
            content.is_default,
            info.service,
            info.environment,
            info.release,
            info.expires,
            part_bytes,
            availability,
            !part.own_labels().is_empty(),
            sample_type.is_snapshot()
        ];
        let bucket_id = upsert.query_row(values, |row| row.get(0))?;
        let mut insert = self.transaction.prepare_cached("INSERT INTO members VALUES (?, ?, ?, ?, ?)")?;
        let label_set_id = intern_label_set(self.transaction, part)?;
        insert.execute(params![bucket_id, part_id, part.start(), label_set_id, content.duration])?;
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

        let rollup =
            totals_of_bucket(self.transaction, bucket_id, rolled_part, Wanted::Everything)?.into_rollup()?;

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
