//! Joins chunks of continuous profiles with the spans that overlap them, which gives clipped parts.
//!
//! Each side stores itself in the timeline and then looks for the other, so at least the later one finds the
//! pair. If both do, the clipped part is written twice and counts once.

use std::collections::BTreeSet;

use foldhash::HashSet;
use perftrail_profile::Span;

use super::index::ClickHouseIndex;
use super::rows::{part_blocks, touch_block};
use super::timeline::{CHUNK, Chunk, JOINED, PartKey, SPAN, Timeline, TimelineBlock};
use crate::error::StoreError;
use crate::profiles::new_part::NewPart;
use crate::profiles::{JoinScope, Part, PartRows};

/// The most joins that one call returns, which bounds the caller's memory. It asks again for the rest.
const MAX_PENDING_JOINS: usize = 1000;

impl ClickHouseIndex {
    /// Some of the scope's overlapping chunks and spans that are not joined. Those of one chunk are adjacent.
    ///
    /// Without a scope there are none. An interrupted join was never acknowledged, so the sender's retry or
    /// catching up with the archive finds it again.
    pub fn pending_joins(&self, scope: Option<&JoinScope>) -> Result<Vec<Part>, StoreError> {
        let Some(scope) = scope else { return Ok(Vec::new()) };
        let timeline = self.timeline(scope, &[CHUNK, SPAN, JOINED], usize::MAX)?;
        let pairs = unjoined_pairs(&timeline);
        let chunk_ids: BTreeSet<_> = pairs.iter().map(|(chunk, _)| chunk.id.as_str()).collect();
        let claims = self.claims(scope.project_id, &Vec::from_iter(chunk_ids))?;
        let mut parts = Vec::new();
        for (chunk, span) in pairs {
            if let Some(claim) = claims.get(&chunk.id) {
                parts.push(Part { span: Some(span.clone()), ..Part::whole(claim.profile.clone()) });
            }
        }
        Ok(parts)
    }

    /// Writes each join's clipped rows, touches their hours, and only then marks the pairs as joined.
    pub fn complete_joins(&self, joins: &[(&Part, PartRows)]) -> Result<(), StoreError> {
        let mut clipped_parts = Vec::new();
        let mut timeline = TimelineBlock::new();
        for (part, content) in joins {
            let info = &part.profile.info;
            let Some(span) = &part.span else { continue };
            timeline.put_joined(info, span);
            if !content.rows.is_empty() {
                clipped_parts.push(NewPart { info, span: Some(span), content });
            }
        }
        self.client.insert(part_blocks(&clipped_parts, &HashSet::default()))?;
        self.client.insert([touch_block(&clipped_parts)])?;
        self.client.insert([timeline.into_block()])
    }
}

fn unjoined_pairs(timeline: &Timeline) -> Vec<(&Chunk, &Span)> {
    let mut pairs = Vec::new();
    for chunk in &timeline.chunks {
        for span in timeline.spans.iter().filter(|span| span.start < chunk.end && span.end > chunk.start) {
            let key = PartKey { profile_id: chunk.id.clone(), span_id: span.id.clone() };
            if timeline.joined.contains_key(&key) {
                continue;
            }
            pairs.push((chunk, span));
            if pairs.len() == MAX_PENDING_JOINS {
                return pairs;
            }
        }
    }
    pairs
}
