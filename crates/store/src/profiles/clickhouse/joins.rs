//! Chunks clipped to the spans that overlap them.
//!
//! Each side stores itself and then looks for the other, so at least the later one finds the pair.

use std::collections::BTreeSet;

use perftrail_profile::{Row, SampleType, Span};

use super::binary::Block;
use super::rows::{NewPart, blocks, touches};
use super::{ClickHouseIndex, expiry, unless_empty};
use crate::error::StoreError;
use crate::profiles::{JoinScope, Part, ProfileInfo};

const MAX_PENDING: usize = 1000;

/// A row of a profiler's timeline.
pub enum Mark<'a> {
    Chunk(&'a ProfileInfo),
    Span(&'a Span),
    Joined(&'a ProfileInfo, &'a Span),
}

pub fn timeline_block() -> Block {
    Block::new(
        "perftrail_timelines_$ (project_id, expires, kind, chunk_id, profiler_id, start_ns, end_ns, span_id, thread_id, transaction)",
    )
}

impl Mark<'_> {
    pub fn put(self, block: &mut Block, project_id: u64, expires: i64) {
        block.put((project_id, expiry(expires)));
        let (kind, chunk_id, span) = match self {
            Self::Chunk(info) => {
                block.put((
                    0_u8,
                    &*info.id,
                    info.profiler_id.as_deref().unwrap_or_default(),
                    info.start,
                    info.end,
                    "",
                    "",
                    "",
                ));
                return;
            }
            Self::Span(span) => (1_u8, "", span),
            Self::Joined(info, span) => (2, &*info.id, span),
        };
        block.put((
            kind,
            chunk_id,
            &*span.profiler_id,
            span.start,
            span.end,
            &*span.id,
            span.thread_id.as_deref().unwrap_or_default(),
            &*span.transaction,
        ));
    }
}

/// What overlaps a scope, in order of its end.
#[derive(Default)]
pub struct Timeline {
    /// Each with its start and end.
    pub chunks: Vec<(String, i64, i64)>,
    spans: Vec<Span>,
    /// By the ids of the chunk and the span.
    pub joined: foldhash::HashMap<(String, String), Span>,
}

impl ClickHouseIndex {
    pub(super) fn timeline(
        &self,
        scope: &JoinScope,
        kinds: &[u8],
        limit: usize,
    ) -> Result<Timeline, StoreError> {
        let sql = "SELECT kind, chunk_id, span_id, thread_id, transaction, start_ns, end_ns FROM perftrail_timelines_$ FINAL
            WHERE project_id = {project:UInt64} AND profiler_id = {profiler:String} AND end_ns > {start:Int64} AND start_ns < {end:Int64}
                AND kind IN {kinds:Array(UInt8)} AND expires > toDateTime({today:UInt32})
            ORDER BY end_ns LIMIT {limit:UInt64}";
        let bindings = self
            .within(scope.project_id)
            .text("profiler", &scope.profiler_id)
            .number("start", scope.start)
            .number("end", scope.end);
        let bindings = bindings.numbers("kinds", kinds).number("limit", limit.min(u32::MAX as usize));
        let mut timeline = Timeline::default();
        for (kind, chunk_id, id, thread_id, transaction, start, end) in
            self.client.select::<(u8, _, String, _, _, _, _)>(sql, &bindings)?
        {
            let span = Span {
                id,
                profiler_id: scope.profiler_id.clone(),
                thread_id: unless_empty(thread_id),
                transaction,
                start,
                end,
            };
            match kind {
                0 => timeline.chunks.push((chunk_id, start, end)),
                1 => timeline.spans.push(span),
                _ => drop(timeline.joined.insert((chunk_id, span.id.clone()), span)),
            }
        }
        Ok(timeline)
    }

    /// An interrupted join was never acknowledged, and is found again by the retry or by catching up.
    pub fn pending_joins(&self, scope: Option<&JoinScope>) -> Result<Vec<Part>, StoreError> {
        let Some(scope) = scope else { return Ok(Vec::new()) };
        let Timeline { chunks, spans, joined } = self.timeline(scope, &[0, 1, 2], usize::MAX)?;
        let overlapping = chunks.iter().flat_map(|(id, start, end)| {
            spans
                .iter()
                .filter(move |span| span.start < *end && span.end > *start)
                .map(move |span| (id, span))
        });
        let pending: Vec<_> = overlapping
            .filter(|(id, span)| !joined.contains_key(&((*id).clone(), span.id.clone())))
            .take(MAX_PENDING)
            .collect();
        let profiles = self.profiles(
            scope.project_id,
            &Vec::from_iter(BTreeSet::from_iter(pending.iter().map(|(id, _)| id.as_str()))),
        )?;
        Ok(pending
            .into_iter()
            .filter_map(|(id, span)| {
                Some(Part { profile: profiles.get(id)?.0.clone(), span: Some(span.clone()) })
            })
            .collect())
    }

    pub fn complete_joins(
        &self,
        sample_type: &SampleType,
        joins: &[(&Part, Vec<Row>)],
    ) -> Result<(), StoreError> {
        let (mut parts, mut done) = (Vec::new(), timeline_block());
        for (part, rows) in joins {
            let (info, Some(span)) = (&part.profile.info, &part.span) else { continue };
            Mark::Joined(info, span).put(&mut done, info.project_id, info.expires);
            if !rows.is_empty() {
                parts.push(NewPart {
                    info,
                    span_id: &span.id,
                    transaction: Some(&span.transaction),
                    start: part.time().start,
                    sample_type,
                    is_default: true,
                    rows,
                });
            }
        }
        self.client.insert(blocks(&parts, &Default::default()))?;
        self.client.insert([touches(&parts)])?;
        self.client.insert([done])
    }
}
