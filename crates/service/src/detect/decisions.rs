//! Gives each accepted or dismissed change the series that its decision covers, and no others.
//!
//! A decision holds for the series that the person saw, up to a size somewhat beyond what they saw. It follows
//! those series however they are grouped later. What it does not cover is left over, to open as a new change.

use std::collections::HashMap;

use perftrail_bench::{SeriesKey, Verdict};
use perftrail_model::{Anchor, Change, ChangeKind, ChangedSeries, Seen, Timeline};

use super::moves::PlacedAnchor;
use super::suite::sum_up;
use super::tuning::{MAX_GROWTH, MIN_GROWTH};

/// Whether a change of one size is much larger than one that was decided. Sizes are logarithms of ratios.
pub fn has_outgrown(size: f64, decided_size: f64) -> bool {
    size > decided_size + decided_size.clamp(MIN_GROWTH, MAX_GROWTH)
}

/// Moves the series that `seen` covers out of `found`, and returns the decided change as it stands now.
///
/// None if the history no longer shows any of them. The changes that are left near it get a link to it.
pub fn claim(anchor: &Anchor, seen: &Seen, found: &mut Vec<Change>, timeline: &Timeline) -> Option<Change> {
    let placed = PlacedAnchor::new(anchor, timeline);
    let mut nearby: Vec<_> =
        found.iter_mut().filter_map(|change| Some((placed.distance_to(change)?, change))).collect();
    nearby.sort_by_key(|(distance, _)| *distance);

    let mut unclaimed: HashMap<_, _> = seen.series.iter().map(|series| (identity(series), series)).collect();
    let mut decided: Option<Change> = None;
    for (distance, change) in nearby {
        let covered = take_covered(change, seen, &mut unclaimed, distance == 0);
        if distance == 0 || !covered.is_empty() {
            change.follows = change.follows.max(Some(anchor.id));
        }
        if !covered.is_empty() || distance == 0 && change.kind == ChangeKind::Quiet {
            let place =
                || Change { id: anchor.id, follows: anchor.follows, series: Vec::new(), ..change.clone() };
            decided.get_or_insert_with(place).series.extend(covered);
            sum_up(change, &timeline.policy);
        }
    }
    let is_claimed_whole = |change: &Change| change.series.is_empty() && change.follows == Some(anchor.id);
    found.retain(|change| !is_claimed_whole(change));
    let mut decided = decided?;
    sum_up(&mut decided, &timeline.policy);
    Some(Change { kind: anchor.kind, ..decided })
}

/// A decision about a speed-up says nothing of a slowdown in the same series.
fn identity(series: &ChangedSeries) -> (SeriesKey, Verdict) {
    (series.key(), series.verdict)
}

/// Each seen series is claimed once, so a second step of it is new however near it is.
///
/// One that has outgrown the decision stays in `change`, and the decided change keeps it at the size that was seen.
fn take_covered(
    change: &mut Change,
    seen: &Seen,
    unclaimed: &mut HashMap<(SeriesKey, Verdict), &ChangedSeries>,
    is_at_same_commit: bool,
) -> Vec<ChangedSeries> {
    // Whoever saw that nearly all timings moved has also decided on those that show it only later.
    let suite_size = seen.series.iter().map(ChangedSeries::size).fold(0.0, f64::max);
    let covers_latecomers = seen.is_suite_wide && is_at_same_commit;

    let mut covered = Vec::new();
    change.series.retain(|series| {
        let (shown, is_covered) = match unclaimed.remove(&identity(series)) {
            Some(decided) if has_outgrown(series.size(), decided.size()) => (Some(decided), false),
            Some(_) => (Some(series), true),
            None if covers_latecomers && series.size() <= suite_size + MIN_GROWTH => (Some(series), true),
            None => (None, false),
        };
        covered.extend(shown.cloned());
        !is_covered
    });
    covered
}
