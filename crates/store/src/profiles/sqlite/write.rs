//! Adds profiles and spans. The check for a repeat and all that follows from it share a transaction.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;
use perftrail_profile::{Function, Row, SampleType, Span};
use rusqlite::{Connection, OptionalExtension, Transaction, params};

use super::buckets::add_bucket;
use super::functions::function_id;
use super::packing::{Totals, pack_part};
use super::{SqliteIndex, positions};
use crate::error::StoreError;
use crate::profiles::{Entry, IndexedSegment, NANOSECONDS_PER_DAY, ProfileInfo};

/// A rollup is rewritten once this many parts are pending and together outweigh it. That keeps the
/// work per part constant, and a query reads at most twice the rollup.
const MIN_PENDING_PARTS: u32 = 32;

impl SqliteIndex {
    pub fn contains(&self, entries: &[&Entry]) -> Result<Vec<bool>, StoreError> {
        self.database.read(|connection| entries.iter().map(|entry| contains(connection, entry)).collect())
    }

    /// Entries that the index has already are passed over.
    pub fn add_segments(&self, segments: &[IndexedSegment]) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            let mut writer = PartWriter::new(transaction);
            for IndexedSegment { key, previous, entries } in segments {
                positions::advance(transaction, key, *previous)?;
                let Some((first, _)) = entries.first() else { continue };
                let mut insert = transaction.prepare_cached(
                    "INSERT INTO segments (hour, node, sequence, expires) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET hour = hour RETURNING id",
                )?;
                let segment_id = insert.query_row(params![key.lane.hour, key.lane.node, key.sequence, first.project_and_expiry().1], |row| row.get(0))?;
                for (entry, bytes) in entries {
                    match entry {
                        _ if contains(transaction, entry)? => {}
                        Entry::Profile { info, rows } => writer.add_profile(info, rows, segment_id, bytes)?,
                        Entry::Span { project_id, expires, span } => add_span(transaction, *project_id, *expires, span)?,
                    }
                }
            }
            writer.finish()
        })
    }
}

fn contains(connection: &Connection, entry: &Entry) -> Result<bool, StoreError> {
    Ok(match entry.identity() {
        (project, None, id) => connection
            .prepare_cached("SELECT 1 FROM profiles WHERE project_id = ? AND key = ?")?
            .exists(params![project, id])?,
        (project, profiler, id) => connection
            .prepare_cached("SELECT 1 FROM spans WHERE project_id = ? AND profiler_id = ? AND key = ?")?
            .exists(params![project, profiler, id])?,
    })
}

fn add_span(transaction: &Transaction, project_id: u64, expires: i64, span: &Span) -> Result<(), StoreError> {
    let values = params![
        project_id,
        span.profiler_id,
        span.id,
        span.thread_id,
        span.transaction,
        span.start,
        span.end,
        expires
    ];
    let id = transaction
        .prepare_cached("INSERT INTO spans VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .insert(values)?;
    let join = "INSERT INTO pending_joins SELECT id, ? FROM profiles WHERE project_id = ? AND profiler_id = ? AND keeping = 0 AND end > ? AND start < ?";
    transaction.prepare_cached(join)?.execute(params![
        id,
        project_id,
        span.profiler_id,
        span.start,
        span.end
    ])?;
    Ok(())
}

/// What a part is of, and where it belongs.
pub struct NewPart<'a> {
    pub info: &'a ProfileInfo,
    pub profile_id: i64,
    pub span_id: Option<i64>,
    pub transaction: Option<&'a str>,
    pub start: i64,
    pub sample_type: &'a SampleType,
    pub is_default: bool,
}

/// Nothing is remembered beyond one transaction: a rebuild may give other ids at any time.
pub struct PartWriter<'a> {
    transaction: &'a Transaction<'a>,
    function_ids: HashMap<(u64, &'a Function), i64>,
    postings: Vec<[i64; 4]>,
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
        let mut rows: Vec<_> = rows
            .iter()
            .map(|row| Ok((self.function_id(part.info.project_id, &row.function)?, row)))
            .collect::<Result<_, StoreError>>()?;
        rows.sort_unstable_by_key(|(function, _)| *function);
        let blob = pack_part(&rows);
        let id = self
            .transaction
            .prepare_cached("INSERT INTO parts VALUES (NULL, ?, ?, ?)")?
            .insert(params![part.profile_id, part.span_id, blob])?;
        // A chunk's own rows already count the time of its spans.
        if part.span_id.is_none() {
            let bucket = self.join_bucket(part, "", id, blob.len())?;
            self.postings
                .extend(rows.iter().map(|(function, row)| [bucket, *function, id, row.usage.charged]));
        }
        part.transaction.map_or(Ok(()), |name| self.join_bucket(part, name, id, blob.len()).map(drop))
    }

    pub fn finish(mut self) -> Result<(), StoreError> {
        // In key order, neighbouring inserts share their page.
        self.postings.sort_unstable();
        let mut insert = self.transaction.prepare_cached("INSERT INTO postings VALUES (?, ?, ?, ?)")?;
        self.postings.iter().try_for_each(|posting| insert.execute(*posting).map(drop))?;
        self.touched_buckets.iter().try_for_each(|bucket| self.roll_up_if_due(*bucket))
    }

    fn add_profile(
        &mut self,
        info: &ProfileInfo,
        rows: &'a [(SampleType, Vec<Row>)],
        segment_id: i64,
        bytes: &Range<u64>,
    ) -> Result<(), StoreError> {
        let ProfileInfo {
            project_id,
            id,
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
        } = info;
        let (availability, link) = availability.columns();
        let values = params![
            project_id,
            id,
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
            segment_id,
            bytes.start,
            bytes.end,
            availability,
            link
        ];
        let profile_id = self
            .transaction
            .prepare_cached(
                "INSERT INTO profiles VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?
            .insert(values)?;
        if info.joinable_profiler().is_some() {
            let join = "INSERT INTO pending_joins SELECT ?, id FROM spans WHERE project_id = ? AND profiler_id = ? AND end > ? AND start < ?";
            self.transaction.prepare_cached(join)?.execute(params![
                profile_id,
                project_id,
                profiler_id,
                start,
                end
            ])?;
        }
        for (index, (sample_type, rows)) in rows.iter().enumerate().filter(|(_, (_, rows))| !rows.is_empty())
        {
            let part = NewPart {
                info,
                profile_id,
                span_id: None,
                transaction: transaction.as_deref(),
                start: *start,
                sample_type,
                is_default: index == 0,
            };
            self.add_part(&part, rows)?;
        }
        Ok(())
    }

    fn function_id(&mut self, project_id: u64, function: &'a Function) -> Result<i64, StoreError> {
        if let Some(&id) = self.function_ids.get(&(project_id, function)) {
            return Ok(id);
        }
        let values = params![project_id, &*function.package, &*function.name];
        let id = match function_id(self.transaction, project_id, function)? {
            Some(id) => id,
            None => self
                .transaction
                .prepare_cached("INSERT INTO functions VALUES (NULL, ?, ?, ?)")?
                .insert(values)?,
        };
        self.function_ids.insert((project_id, function), id);
        Ok(id)
    }

    fn join_bucket(
        &mut self,
        part: &NewPart,
        transaction_name: &str,
        part_id: i64,
        bytes: usize,
    ) -> Result<i64, StoreError> {
        let NewPart { info, start, sample_type, is_default, .. } = *part;
        let mut upsert = self.transaction.prepare_cached(
            "INSERT INTO buckets (project_id, transaction_name, day, sample_type, unit, is_default, service, environment, release, expires, keeping, parts, pending_parts, pending_bytes)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, coalesce(?7, ''), coalesce(?8, ''), coalesce(?9, ''), ?10, ?12, 1, 1, ?11)
             ON CONFLICT DO UPDATE SET parts = parts + 1, pending_parts = pending_parts + 1, pending_bytes = pending_bytes + ?11
             RETURNING id",
        )?;
        let (day, unit) = (start.div_euclid(NANOSECONDS_PER_DAY), sample_type.unit.as_str());
        let values = params![
            info.project_id,
            transaction_name,
            day,
            sample_type.name,
            unit,
            is_default,
            info.service,
            info.environment,
            info.release,
            info.expires,
            bytes,
            info.availability.columns().0
        ];
        let bucket = upsert.query_row(values, |row| row.get(0))?;
        self.transaction
            .prepare_cached("INSERT INTO members VALUES (?, ?, ?)")?
            .execute([bucket, part_id, start])?;
        self.touched_buckets.insert(bucket);
        Ok(bucket)
    }

    fn roll_up_if_due(&self, bucket: i64) -> Result<(), StoreError> {
        let mut due = self.transaction.prepare_cached("SELECT rolled_part FROM buckets WHERE id = ? AND pending_parts >= ? AND pending_bytes >= rollup_bytes")?;
        let Some(rolled_part) =
            due.query_row(params![bucket, MIN_PENDING_PARTS], |row| row.get(0)).optional()?
        else {
            return Ok(());
        };
        let mut totals = Totals::default();
        add_bucket(&mut totals, self.transaction, bucket, rolled_part, (i64::MIN, i64::MAX))?;
        let rollup = totals.into_rollup()?;
        self.transaction
            .prepare_cached("INSERT OR REPLACE INTO rollups VALUES (?, ?)")?
            .execute(params![bucket, rollup])?;
        let mut update = self.transaction.prepare_cached(
            "UPDATE buckets SET rolled_part = (SELECT max(part_id) FROM members WHERE bucket_id = ?1), pending_parts = 0, pending_bytes = 0, rollup_bytes = ?2 WHERE id = ?1",
        )?;
        update.execute(params![bucket, rollup.len()])?;
        Ok(())
    }
}
