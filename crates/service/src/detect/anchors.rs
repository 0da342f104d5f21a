//! Knows a change again when its history is examined anew, so that it keeps its id.

use std::collections::BTreeSet;

use perftrail_model::{Anchor, Change, ChangeKind, ChangedSeries, Timeline};

use super::tuning::{MAX_MOVE, WITNESSES};

/// What has been decided before, as far as it bears on one stream's changes.
pub struct EarlierDecisions<'a> {
    /// The anchors of all changes that the stream has ever had.
    pub anchors: &'a [Anchor],
    /// The highest id in use, in any stream.
    pub last_id: u64,
    /// Whether a change that is opened now is to be announced.
    pub announces: bool,
}

/// How well an anchor fits a change. The fields are in the order of their weight, and lower is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_at_other_commit: bool,
    /// The rank of the anchor's worst series that the change has. When a change splits by cause, its id
    /// thus goes with its worst series.
    witness: usize,
    distance: usize,
    id: u64,
}

/// The anchor of each change: the one at its commit, or else the nearest that shares a series, moved to its
/// commit, or else a new one.
pub fn assign_ids(changes: &[Change], timeline: &Timeline, earlier: &EarlierDecisions) -> Vec<Anchor> {
    let mut last_id = earlier.last_id;
    let mut anchors = Vec::new();
    for (change, known) in changes.iter().zip(match_anchors(changes, timeline, earlier.anchors)) {
        anchors.push(match known {
            Some(known) if is_at_commit(known, change) => known.clone(),
            Some(known) => anchor_at(change, known.id, known.is_news),
            None => {
                last_id += 1;
                anchor_at(change, last_id, earlier.announces)
            }
        });
    }
    anchors
}

/// Pairs changes with anchors, the best fits first. Each is used once.
fn match_anchors<'a>(
    changes: &[Change],
    timeline: &Timeline,
    anchors: &'a [Anchor],
) -> Vec<Option<&'a Anchor>> {
    let mut candidates = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        for anchor in anchors {
            if let Some(fit) = fit(anchor, change, timeline) {
                candidates.push((fit, index, anchor));
            }
        }
    }
    candidates.sort_by(|(a, ..), (b, ..)| a.cmp(b));
    let mut matched = vec![None; changes.len()];
    let mut taken = BTreeSet::new();
    for (_, index, anchor) in candidates {
        if matched[index].is_none() && taken.insert(anchor.id) {
            matched[index] = Some(anchor);
        }
    }
    matched
}

/// None if the anchor cannot be this change's.
fn fit(anchor: &Anchor, change: &Change, timeline: &Timeline) -> Option<Fit> {
    // A decision about an improvement says nothing of a regression at the same commit.
    if anchor.kind != change.kind {
        return None;
    }
    let position = timeline.position_at(anchor.commit_time);
    let distance = position.abs_diff(change.position);
    let may_have_moved = match change.kind {
        ChangeKind::Regression | ChangeKind::Improvement => distance <= MAX_MOVE,
        // Late uploads can move the start of an episode back, but a later start is a new episode.
        ChangeKind::Failure | ChangeKind::Missing => change.position <= position && distance <= MAX_MOVE,
        ChangeKind::Drift => change.position <= position + MAX_MOVE,
        ChangeKind::Quiet => false,
    };
    let is_at_other_commit = !is_at_commit(anchor, change);
    if is_at_other_commit && !may_have_moved {
        return None;
    }
    let witness =
        anchor.witnesses.iter().position(|key| change.series.iter().any(|series| series.key() == *key));
    if is_at_other_commit && witness.is_none() {
        return None;
    }
    Some(Fit { is_at_other_commit, witness: witness.unwrap_or(WITNESSES), distance, id: anchor.id })
}

fn is_at_commit(anchor: &Anchor, change: &Change) -> bool {
    change.commit.as_ref() == Some(&anchor.commit)
}

fn anchor_at(change: &Change, id: u64, is_news: bool) -> Anchor {
    Anchor {
        id,
        kind: change.kind,
        commit: change.commit.clone().unwrap_or_default(),
        commit_time: change.commit_time,
        witnesses: change.series.iter().take(WITNESSES).map(ChangedSeries::key).collect(),
        is_news,
    }
}
