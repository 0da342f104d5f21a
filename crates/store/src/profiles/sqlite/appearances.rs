//! Finds the parts in which one function appears. Its examples and its time series are made from these.

use std::io;
use std::ops::ControlFlow;

use perftrail_model::ProfileFilter;
use perftrail_profile::{Function, SampleType, Usage};
use rusqlite::{Connection, named_params};

use super::buckets::{Bucket, NO_PART, SELECTED, for_each_part, matching_buckets};
use super::functions::find_function_id;
use super::index::SqliteIndex;
use super::packing::unpack_part;
use crate::error::StoreError;
use crate::profiles::window::has_transaction;

/// The `start` of an appearance for which it has not been read.
pub const UNKNOWN_START: i64 = 0;
/// Row ids count from 1, so a search for this one finds nothing.
const UNKNOWN_FUNCTION: i64 = 0;

/// One part that has the function, with the value that the function is charged with there.
pub struct Appearance {
    pub bucket_id: i64,
    pub part_id: i64,
    pub charged: i64,
    /// The part's start, or [`UNKNOWN_START`].
    pub start: i64,
}

/// Whether a search must find the start of each appearance. Postings lack it, so it costs a join.
#[derive(Clone, Copy, PartialEq)]
pub enum Starts {
    Needed,
    Optional,
}

/// A search for one function in the buckets that match one filter.
pub struct FunctionSearch<'a> {
    pub connection: &'a Connection,
    /// The latest day comes first.
    pub buckets: Vec<Bucket>,
    function_id: i64,
    /// The buckets of a transaction have no postings, so their parts must be unpacked.
    has_postings: bool,
}

impl SqliteIndex {
    /// Whether any profile that matches has the function.
    pub fn has_function(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Result<bool, StoreError> {
        self.database.read(|connection| {
            let search = FunctionSearch::new(connection, project_id, filter, sample_type, function)?;
            let mut appearances = Vec::new();
            for bucket in &search.buckets {
                search.collect(bucket, Starts::Optional, &mut appearances)?;
                if !appearances.is_empty() {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}

impl<'a> FunctionSearch<'a> {
    pub fn new(
        connection: &'a Connection,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Result<Self, StoreError> {
        Ok(Self {
            connection,
            function_id: find_function_id(connection, project_id, function)?.unwrap_or(UNKNOWN_FUNCTION),
            buckets: matching_buckets(connection, project_id, filter, Some(sample_type))?,
            has_postings: !has_transaction(filter),
        })
    }

    /// Appends the function's appearances in one bucket to `appearances`.
    pub fn collect(
        &self,
        bucket: &Bucket,
        starts: Starts,
        appearances: &mut Vec<Appearance>,
    ) -> Result<(), StoreError> {
        if self.has_postings {
            self.collect_from_postings(bucket, starts, appearances)
        } else {
            self.collect_from_parts(bucket, appearances)
        }
    }

    fn collect_from_postings(
        &self,
        bucket: &Bucket,
        starts: Starts,
        appearances: &mut Vec<Appearance>,
    ) -> Result<(), StoreError> {
        let mut add = |part_id, charged, start| {
            appearances.push(Appearance { bucket_id: bucket.id, part_id, charged, start })
        };
        let keys = named_params! {":bucket": bucket.id, ":function": self.function_id};
        if starts == Starts::Optional && bucket.some_members.is_none() {
            let mut query = self.connection.prepare_cached(
                "SELECT part_id, charged FROM postings WHERE bucket_id = :bucket AND function_id = :function",
            )?;
            let mut rows = query.query(keys)?;
            while let Some(row) = rows.next()? {
                add(row.get(0)?, row.get(1)?, UNKNOWN_START);
            }
            return Ok(());
        }
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT part_id, charged, start FROM postings CROSS JOIN members USING (bucket_id, part_id)
             WHERE bucket_id = :bucket AND function_id = :function AND {SELECTED}"
        ))?;
        let mut rows = query.query(&*bucket.members().bound(keys))?;
        while let Some(row) = rows.next()? {
            add(row.get(0)?, row.get(1)?, row.get(2)?);
        }
        Ok(())
    }

    fn collect_from_parts(
        &self,
        bucket: &Bucket,
        appearances: &mut Vec<Appearance>,
    ) -> Result<(), StoreError> {
        for_each_part(self.connection, bucket.id, NO_PART, &bucket.members(), |part| {
            if let Some((usage, _)) = self.find_row(part.blob)? {
                appearances.push(Appearance {
                    bucket_id: bucket.id,
                    part_id: part.id,
                    charged: usage.charged,
                    start: part.start,
                });
            }
            Ok(())
        })
    }

    /// The function's usage and thread id in the blob of a part, if it is there.
    pub fn find_row(&self, blob: &[u8]) -> io::Result<Option<(Usage, Option<String>)>> {
        let mut row = None;
        unpack_part(blob, |function_id, usage, thread_id| {
            if function_id < self.function_id {
                return ControlFlow::Continue(());
            }
            if function_id == self.function_id {
                row = Some((*usage, thread_id.map(|id| String::from_utf8_lossy(id).into_owned())));
            }
            ControlFlow::Break(())
        })?;
        Ok(row)
    }
}
