//! One change for each cause, where causes are known.

use indexmap::IndexMap;
use perftrail_bench::Policy;
use perftrail_model::{Change, ChangedSeries};

use super::shifts::overlap;
use super::suite::sum_up;

/// A change whose series share a cause, or have none.
struct Part {
    /// The function's stable key.
    cause: Option<String>,
    change: Change,
}

/// Splits a change that has several causes, and joins those that have the same one and may be at the same commit.
pub fn group_by_cause(changes: Vec<Change>, policy: &Policy) -> Vec<Change> {
    let mut groups = Vec::<Part>::new();
    for part in changes.into_iter().flat_map(split) {
        match groups.iter_mut().find(|group| group.belongs_with(&part)) {
            Some(group) => join(&mut group.change, part.change),
            None => groups.push(part),
        }
    }
    for group in groups.iter_mut().filter(|group| group.cause.is_some()) {
        sum_up(&mut group.change, policy);
    }
    groups.into_iter().map(|group| group.change).collect()
}

impl Part {
    fn belongs_with(&self, other: &Self) -> bool {
        self.cause.is_some() && self.cause == other.cause && overlap(&self.change.span, &other.change.span)
    }
}

/// The joined change is where the surer of the two is.
fn join(change: &mut Change, mut other: Change) {
    if other.span.clone().count() < change.span.clone().count() {
        std::mem::swap(change, &mut other);
    }
    change.series.extend(other.series);
}

/// A series without a cause of its own goes with its benchmark, or else its package, or else the worst.
fn split(mut change: Change) -> Vec<Part> {
    if change.series.iter().all(|series| series.cause.is_none()) {
        return vec![Part { cause: None, change }];
    }
    let mut by_cause = IndexMap::<String, Vec<ChangedSeries>>::new();
    let mut unexplained = Vec::new();
    for series in std::mem::take(&mut change.series) {
        match &series.cause {
            Some(cause) => by_cause.entry(cause.key()).or_default().push(series),
            None => unexplained.push(series),
        }
    }
    let mut explained = Vec::new();
    for (index, group) in by_cause.values().enumerate() {
        explained.extend(group.iter().map(|series| (index, series.key())));
    }
    for series in unexplained {
        let nearest =
            explained.iter().min_by_key(|(_, key)| (key.pkg != series.pkg, key.name != series.name));
        by_cause[nearest.map_or(0, |(index, _)| *index)].push(series);
    }
    by_cause
        .into_iter()
        .map(|(cause, series)| Part { cause: Some(cause), change: Change { series, ..change.clone() } })
        .collect()
}
