//! Finds the parts in which one function appears. Its examples and its time series are made from these.

use std::io;
use std::ops::ControlFlow;

use foldhash::HashMap;
use perftrail_model::ProfileFilter;
use perftrail_profile::{Function, SampleType, Usage};
use rusqlite::{Connection, named_params};

use super::buckets::{Bucket, NO_PART, SELECTED, for_each_part, matching_buckets};
use super::functions::find_function_id;
use super::index::SqliteIndex;
use super::packing::Blob;
use super::postings;
use crate::error::StoreError;
use crate::profiles::NANOSECONDS_PER_DAY;
use crate::profiles::window::{WholeSpans, has_transaction};

/// The `start` of an appearance for which it has not been read.
pub const UNKNOWN_START: i64 = 0;
/// Row ids count from 1, so a search for this one finds nothing.
const UNKNOWN_FUNCTION: i64 = 0;

/// One part that has the function, with the value that the function is charged with there. From
/// [`FunctionSearch::for_each_day`], it may also be a whole span, which starts when the span does.
pub struct Appearance {
    pub bucket_id: i64,
    pub part_id: i64,
    pub charged: i64,
    /// The part's start, or [`UNKNOWN_START`].
    pub start: i64,
    /// The row id of the span that the part is clipped to.
    pub span_id: Option<i64>,
    /// The ids of a whole span's other parts that have the function.
    pub other_pieces: Vec<i64>,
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
    /// See [`WholeSpans::first_start`].
    first_start: i64,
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
            first_start: i64::MIN,
        })
    }

    /// A search for [`Self::for_each_day`], which needs all pieces of each span.
    pub fn for_whole_spans(
        connection: &'a Connection,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Result<Self, StoreError> {
        let WholeSpans { filter, first_start } = WholeSpans::matching(filter);
        Ok(Self { first_start, ..Self::new(connection, project_id, &filter, sample_type, function)? })
    }

    /// Gives `visit` the appearances that start on each day, the latest day first, until it breaks. The pieces
    /// of a span come as one. The last call also has the spans that start before any of the buckets' days.
    pub fn for_each_day(
        &self,
        starts: Starts,
        mut visit: impl FnMut(Vec<Appearance>) -> ControlFlow<()>,
    ) -> Result<(), StoreError> {
        let mut spans = HashMap::<i64, Appearance>::default();
        let mut days = self.buckets.chunk_by(|a, b| a.day == b.day).peekable();
        while let Some(buckets_of_day) = days.next() {
            let mut appearances = Vec::new();
            for bucket in buckets_of_day {
                self.collect(bucket, starts, &mut appearances)?;
            }
            for piece in appearances.extract_if(.., |appearance| appearance.span_id.is_some()) {
                self.add_piece(&mut spans, piece)?;
            }
            // A span that starts before this day may have further pieces there.
            let is_last_day = days.peek().is_none();
            let start_of_day = buckets_of_day[0].day * NANOSECONDS_PER_DAY;
            let complete = spans.extract_if(|_, span| is_last_day || span.start >= start_of_day);
            appearances.extend(complete.map(|(_, span)| span));
            appearances.retain(|appearance| appearance.start >= self.first_start);
            if visit(appearances).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Adds a piece to its span's appearance in `spans`, whose keys are row ids.
    fn add_piece(&self, spans: &mut HashMap<i64, Appearance>, piece: Appearance) -> Result<(), StoreError> {
        let Some(span_id) = piece.span_id else { return Ok(()) };
        if let Some(span) = spans.get_mut(&span_id) {
            span.charged = span.charged.saturating_add(piece.charged);
            span.other_pieces.push(piece.part_id);
        } else {
            let mut select_start = self.connection.prepare_cached("SELECT start FROM spans WHERE id = ?")?;
            let start = select_start.query_row([span_id], |row| row.get(0))?;
            spans.insert(span_id, Appearance { start, ..piece });
        }
        Ok(())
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
            appearances.push(Appearance {
                bucket_id: bucket.id,
                part_id,
                charged,
                start,
                span_id: None,
                other_pieces: Vec::new(),
            })
        };
        let postings = postings::of_function(self.connection, bucket.id, self.function_id)?;
        if starts == Starts::Optional && bucket.some_members.is_none() {
            postings.iter().for_each(|posting| add(posting.part_id, posting.charged, UNKNOWN_START));
            return Ok(());
        }
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT listed.key, start FROM json_each(:parts) AS listed CROSS JOIN members ON part_id = listed.value
             WHERE bucket_id = :bucket AND {SELECTED}"
        ))?;
        let part_ids =
            serde_json::to_string(&Vec::from_iter(postings.iter().map(|posting| posting.part_id)))?;
        let mut rows = query
            .query(&*bucket.members().bound(named_params! {":bucket": bucket.id, ":parts": part_ids}))?;
        while let Some(row) = rows.next()? {
            let posting = &postings[row.get::<_, usize>(0)?];
            add(posting.part_id, posting.charged, row.get(1)?);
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
                    span_id: part.span_id,
                    other_pieces: Vec::new(),
                });
            }
            Ok(())
        })
    }

    /// The function's usage and thread id in the blob of a part, if it is there.
    pub fn find_row(&self, blob: Blob) -> io::Result<Option<(Usage, Option<String>)>> {
        let mut found = None;
        blob.rows()?.read_up_to(self.function_id, |row| {
            if row.function_id == self.function_id {
                found = Some((row.usage, row.thread_id.map(|id| String::from_utf8_lossy(id).into_owned())));
            }
            Ok(())
        })?;
        Ok(found)
    }
}
