//! How far a change has moved from its anchor, as points arrive and its place is estimated anew.

use perftrail_model::{Anchor, Change, ChangeKind, Timeline};

/// How many points lie between where an anchor was and where a change is. None if it cannot have moved there.
pub fn distance(anchor: &Anchor, change: &Change, timeline: &Timeline) -> Option<usize> {
    if is_at_commit(anchor, change) {
        return Some(0);
    }
    let position = timeline.position_of(&anchor.commit, anchor.commit_time);
    let other_end = anchor.other_end.as_ref().and_then(|commit| timeline.find(commit)).unwrap_or(position);
    let (first, last) = (position.min(other_end), position.max(other_end));
    let gap = first.saturating_sub(*change.span.end()).max(change.span.start().saturating_sub(last));
    match change.kind {
        ChangeKind::Regression | ChangeKind::Improvement | ChangeKind::Drift => Some(gap),
        // Late uploads can move the start of an episode back, but a later start is a new episode.
        ChangeKind::Failure | ChangeKind::Missing => (*change.span.end() <= position).then_some(gap),
        ChangeKind::Quiet => None,
    }
}

pub fn is_at_commit(anchor: &Anchor, change: &Change) -> bool {
    change.commit.as_ref() == Some(&anchor.commit)
}
