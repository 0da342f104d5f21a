//! Knows a change again when its history is examined anew, so that it keeps its id.

use std::collections::{BTreeSet, HashMap};

use perftrail_model::{Anchor, Change, ChangedSeries, Seen, Timeline};

use super::decisions::claim;
use super::moves::{PlacedAnchor, is_at_commit};
use super::tuning::WITNESSES;

/// What has been decided before, as far as it bears on one stream's changes.
pub struct EarlierDecisions<'a> {
    /// The anchors of all changes that the stream has ever had, by id.
    pub anchors: &'a [Anchor],
    /// For the id of each change that is accepted or dismissed, what it showed then.
    pub seen: &'a HashMap<u64, Seen>,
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

/// Divides what was `found` between the decided changes and the open ones, and gives each its id and its anchor.
///
/// An open change gets the anchor at its commit, or else the nearest that shares a series, or else a new one.
pub fn assign_ids(
    mut found: Vec<Change>,
    timeline: &Timeline,
    earlier: &EarlierDecisions,
) -> Vec<(Change, Anchor)> {
    let (mut decided, open): (Vec<_>, Vec<_>) =
        earlier.anchors.iter().partition(|anchor| earlier.seen.contains_key(&anchor.id));
    // What a regression leaves behind may be an improvement, so regressions go first.
    decided.sort_by_key(|anchor| anchor.kind);
    let mut known = Vec::new();
    for anchor in decided {
        known.extend(
            claim(anchor, &earlier.seen[&anchor.id], &mut found, timeline)
                .map(|change| (change, Some(anchor))),
        );
    }
    let matched = match_anchors(&found, timeline, &open);
    known.extend(found.into_iter().zip(matched));

    let mut last_id = earlier.last_id;
    let with_anchor = |(change, known): (Change, Option<&Anchor>)| {
        let anchor = match known {
            Some(known) if is_at_commit(known, &change) => known.clone(),
            Some(known) => Anchor { follows: known.follows, ..anchor_at(&change, known.id, known.is_news) },
            None => {
                last_id += 1;
                anchor_at(&change, last_id, earlier.announces)
            }
        };
        (Change { id: anchor.id, follows: anchor.follows, ..change }, anchor)
    };
    known.into_iter().map(with_anchor).collect()
}

/// Pairs changes with anchors, the best fits first. Each is used once.
fn match_anchors<'a>(
    changes: &[Change],
    timeline: &Timeline,
    anchors: &[&'a Anchor],
) -> Vec<Option<&'a Anchor>> {
    let mut candidates = Vec::new();
    for &anchor in anchors {
        let placed = PlacedAnchor::new(anchor, timeline);
        for (index, change) in changes.iter().enumerate() {
            if let Some(fit) = fit(&placed, change) {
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
fn fit(placed: &PlacedAnchor, change: &Change) -> Option<Fit> {
    let (anchor, distance) = (placed.anchor, placed.distance_to(change)?);
    let is_at_other_commit = !is_at_commit(anchor, change);
    let witness =
        anchor.witnesses.iter().position(|key| change.series.iter().any(|series| series.key() == *key));
    if is_at_other_commit && witness.is_none() {
        return None;
    }
    Some(Fit { is_at_other_commit, witness: witness.unwrap_or(WITNESSES), distance, id: anchor.id })
}

fn anchor_at(change: &Change, id: u64, is_news: bool) -> Anchor {
    Anchor {
        id,
        kind: change.kind,
        commit: change.commit.clone().unwrap_or_default(),
        commit_time: change.commit_time,
        other_end: change.other_end.clone(),
        witnesses: change.series.iter().take(WITNESSES).map(ChangedSeries::key).collect(),
        follows: change.follows,
        is_news,
    }
}
