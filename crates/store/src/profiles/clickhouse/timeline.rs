//! Writes and reads a profiler's timeline: its chunks, its spans, and the pairs of them that are joined.

use foldhash::HashMap;
use perftrail_profile::Span;
use serde::Deserialize;

use super::binary::Block;
use super::bindings::MAX_BOUND_IDS;
use super::columns::{empty_if_none, expiry, none_if_empty};
use super::index::ClickHouseIndex;
use crate::error::StoreError;
use crate::profiles::{JoinScope, ProfileInfo};

// The values of the column `kind`.
pub const CHUNK: u8 = 0;
pub const SPAN: u8 = 1;
/// A copy of a span's row that names a chunk, and says that the chunk has been clipped to the span.
pub const JOINED: u8 = 2;

/// What names a part in any sample type: the ids that the senders gave to its profile and to its span.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct PartKey {
    pub profile_id: String,
    /// It is empty for a whole profile, and for a slice it is that slice's id.
    pub span_id: String,
}

/// The rows to add to the timelines of any profilers.
pub struct TimelineBlock(Block);

impl TimelineBlock {
    pub fn new() -> Self {
        Self(Block::new(
            "perftrail_timelines_$ (project_id, expires, kind, chunk_id, \
             profiler_id, start_ns, end_ns, \
             span_id, thread_id, transaction)",
        ))
    }

    pub fn put_chunk(&mut self, chunk: &ProfileInfo) {
        self.0.put((chunk.project_id, expiry(chunk.expires), CHUNK, &*chunk.id));
        self.0.put((empty_if_none(&chunk.profiler_id), chunk.start, chunk.end));
        self.0.put(("", "", ""));
    }

    pub fn put_span(&mut self, project_id: u64, expires: i64, span: &Span) {
        self.0.put((project_id, expiry(expires), SPAN, ""));
        self.put_span_columns(span);
    }

    /// The row expires with the chunk, since the clipped part needs its span for that long.
    pub fn put_joined(&mut self, chunk: &ProfileInfo, span: &Span) {
        self.0.put((chunk.project_id, expiry(chunk.expires), JOINED, &*chunk.id));
        self.put_span_columns(span);
    }

    pub fn into_block(self) -> Block {
        self.0
    }

    fn put_span_columns(&mut self, span: &Span) {
        self.0.put((&*span.profiler_id, span.start, span.end));
        self.0.put((&*span.id, span.thread_id.as_deref().unwrap_or_default(), &*span.transaction));
    }
}

/// What one profiler has within a stretch of time. Chunks and spans are in order of their end.
#[derive(Default)]
pub struct Timeline {
    pub chunks: Vec<Chunk>,
    pub spans: Vec<Span>,
    /// The span of each clipped part.
    pub joined: HashMap<PartKey, Span>,
}

/// A chunk of a continuous profile, as far as a timeline knows it.
pub struct Chunk {
    pub id: String,
    pub start: i64,
    pub end: i64,
}

#[derive(Deserialize)]
struct TimelineRow {
    kind: u8,
    profiler_id: String,
    chunk_id: String,
    span_id: String,
    thread_id: String,
    transaction: String,
    start: i64,
    end: i64,
}

/// The columns of a [`TimelineRow`].
const COLUMNS: &str = "kind, profiler_id, chunk_id, span_id, thread_id, transaction, start_ns, end_ns";

impl Timeline {
    fn add(&mut self, row: TimelineRow) {
        let TimelineRow { kind, profiler_id, chunk_id, span_id, thread_id, transaction, start, end } = row;
        if kind == CHUNK {
            self.chunks.push(Chunk { id: chunk_id, start, end });
            return;
        }
        let span =
            Span { id: span_id, profiler_id, thread_id: none_if_empty(thread_id), transaction, start, end };
        if kind == SPAN {
            self.spans.push(span);
        } else {
            self.joined.insert(PartKey { profile_id: chunk_id, span_id: span.id.clone() }, span);
        }
    }
}

impl ClickHouseIndex {
    /// Reads up to `limit` rows of the given `kinds` that overlap `scope`.
    pub(super) fn timeline(
        &self,
        scope: &JoinScope,
        kinds: &[u8],
        limit: usize,
    ) -> Result<Timeline, StoreError> {
        let sql = format!(
            "SELECT {COLUMNS} FROM perftrail_timelines_$ FINAL
             WHERE project_id = {{project:UInt64}} AND profiler_id = {{profiler:String}}
               AND end_ns > {{start:Int64}} AND start_ns < {{end:Int64}}
               AND kind IN {{kinds:Array(UInt8)}} AND expires > toDateTime({{today:UInt32}})
             ORDER BY end_ns LIMIT {{limit:UInt64}}"
        );
        let bindings = self
            .bind_project(scope.project_id)
            .text("profiler", &scope.profiler_id)
            .number("start", scope.start)
            .number("end", scope.end)
            .numbers("kinds", kinds)
            .number("limit", limit.min(u32::MAX as usize));
        let mut timeline = Timeline::default();
        for row in self.client.select(&sql, &bindings)? {
            timeline.add(row);
        }
        Ok(timeline)
    }

    /// The spans of those `pieces` that are joined. Each piece is a chunk and the id of a span.
    pub(super) fn joined_spans(
        &self,
        project_id: u64,
        pieces: &[(&ProfileInfo, &str)],
    ) -> Result<HashMap<PartKey, Span>, StoreError> {
        // The profilers and the time only narrow the key range.
        let sql = format!(
            "SELECT {COLUMNS} FROM perftrail_timelines_$
             WHERE project_id = {{project:UInt64}} AND profiler_id IN {{profilers:Array(String)}}
               AND end_ns > {{start:Int64}} AND kind = {JOINED}
               AND chunk_id IN {{chunks:Array(String)}} AND span_id IN {{spans:Array(String)}}
               AND expires > toDateTime({{today:UInt32}})
             ORDER BY end_ns"
        );
        let mut timeline = Timeline::default();
        // A piece takes three ids.
        for batch in pieces.chunks(MAX_BOUND_IDS / 3) {
            let chunks = || batch.iter().map(|(chunk, _)| chunk);
            let bindings = self
                .bind_project(project_id)
                .number("start", chunks().map(|chunk| chunk.start).min().unwrap_or(0))
                .texts("profilers", &Vec::from_iter(chunks().map(|chunk| empty_if_none(&chunk.profiler_id))))
                .texts("chunks", &Vec::from_iter(chunks().map(|chunk| &chunk.id)))
                .texts("spans", &Vec::from_iter(batch.iter().map(|(_, span_id)| span_id)));
            for row in self.client.select(&sql, &bindings)? {
                timeline.add(row);
            }
        }
        Ok(timeline.joined)
    }
}
