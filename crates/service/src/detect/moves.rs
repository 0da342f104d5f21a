//! How far a change has moved from its anchor, as points arrive and its place is estimated anew.

use std::ops::RangeInclusive;

use perftrail_model::{Anchor, Change, ChangeKind, Timeline};

use super::tuning::MAX_MOVE;

/// An anchor, with its place in the timeline as that is now.
pub struct PlacedAnchor<'a> {
    pub anchor: &'a Anchor,
    span: RangeInclusive<usize>,
    /// How many points its change may have moved.
    reach: usize,
}

impl<'a> PlacedAnchor<'a> {
    pub fn new(anchor: &'a Anchor, timeline: &Timeline) -> Self {
        let position = timeline.position_of(&anchor.commit, anchor.commit_time);
        let other_end =
            anchor.other_end.as_ref().and_then(|commit| timeline.find(commit)).unwrap_or(position);
        // Once a force push has taken its commit away, only what took that very place can be the same change.
        let reach = if timeline.find(&anchor.commit).is_some() { MAX_MOVE } else { 0 };
        Self { anchor, span: position.min(other_end)..=position.max(other_end), reach }
    }

    /// How many points lie between it and a change of its kind. None if it cannot have moved there.
    pub fn distance_to(&self, change: &Change) -> Option<usize> {
        if change.kind != self.anchor.kind {
            return None;
        }
        if is_at_commit(self.anchor, change) {
            return Some(0);
        }
        let (first, last) = (*self.span.start(), *self.span.end());
        let gap = first.saturating_sub(*change.span.end()).max(change.span.start().saturating_sub(last));
        let may_have_moved = match change.kind {
            ChangeKind::Regression | ChangeKind::Improvement | ChangeKind::Drift => true,
            // Late uploads can move the start of an episode back, but a later start is a new episode.
            ChangeKind::Failure | ChangeKind::Missing => *change.span.end() <= last,
            ChangeKind::Quiet => false,
        };
        (may_have_moved && gap <= self.reach).then_some(gap)
    }
}

pub fn is_at_commit(anchor: &Anchor, change: &Change) -> bool {
    change.commit.as_ref() == Some(&anchor.commit)
}
