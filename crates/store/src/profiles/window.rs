//! A filter's time, as both indexes search it.
//!
//! Parts are kept and rolled up by their start. All that start within the filter's time match, so its whole
//! days and hours can be read from rollups. Under `TimeMatch::Overlaps` there is also a *margin* at each end.
//! A part that starts in a margin matches if its profile overlaps the time or, if it has a span, that does.

use perftrail_model::{ProfileFilter, TimeMatch};

/// The times at which a filter's parts start, in nanoseconds since 1970 and with all ends included.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// Where the margin before `since` begins.
    pub earliest: i64,
    pub since: i64,
    pub until: i64,
    /// Where the margin after `until` ends. Only the later pieces of spans can match there.
    pub latest: i64,
    /// What overlaps the time ends after this. It is `since` to the end of its microsecond, because a chunk
    /// that is shown to end at `since` must not match.
    pub ends_after: i64,
}

impl Window {
    pub const ALL: Self =
        Self { earliest: i64::MIN, since: i64::MIN, until: i64::MAX, latest: i64::MAX, ends_after: i64::MIN };

    pub fn of(filter: &ProfileFilter) -> Self {
        let (since, until) = filter.time();
        // Nothing overlaps a time that ends before it begins.
        let reach = if since <= until { filter.time_match.reach().as_nanos() as i64 } else { 0 };
        let latest = if has_transaction(filter) { until.saturating_add(reach) } else { until };
        Self {
            earliest: since.saturating_sub(reach),
            since,
            until,
            latest,
            ends_after: since.saturating_add(999),
        }
    }
}

/// Only such a filter reads the pieces of spans.
pub(super) fn has_transaction(filter: &ProfileFilter) -> bool {
    filter.transaction.as_ref().is_some_and(|name| !name.is_empty())
}

/// How to find the spans that match a filter as a whole, and none of them in part.
pub(super) struct WholeSpans {
    /// It selects all pieces of those spans, and maybe of others.
    pub filter: ProfileFilter,
    /// The others start before this, as do any profiles that only the wider filter selects.
    pub first_start: i64,
}

impl WholeSpans {
    pub fn matching(filter: &ProfileFilter) -> Self {
        if filter.time_match == TimeMatch::Overlaps || !has_transaction(filter) {
            return Self { filter: filter.clone(), first_start: i64::MIN };
        }
        let (since, _) = filter.time();
        Self {
            filter: ProfileFilter { time_match: TimeMatch::Overlaps, ..filter.clone() },
            first_start: since,
        }
    }
}
