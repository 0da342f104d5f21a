//! Writes the conditions on a part's time. `sources::bind_filter` has the values for all of them.
//!
//! A part's row has its start, but not its end. So for the margins of a [`Window`], subqueries find the parts
//! whose profile or span reaches into the filter's time.

use perftrail_model::ProfileFilter;

use super::timeline::JOINED;
use crate::profiles::window::{Window, has_transaction};

/// The condition on `perftrail_parts` for the filter's time. The hours let ClickHouse use the sorting key.
pub fn time_of_parts(filter: &ProfileFilter) -> String {
    let starts_within = "hour BETWEEN {since_hour:Int64} AND {until_hour:Int64}
                         AND start_ns BETWEEN {since:Int64} AND {until:Int64}";
    or_overlaps(filter, starts_within)
}

/// Widens the condition `starts_within` to the parts that match in the margins, if the filter has any.
pub fn or_overlaps(filter: &ProfileFilter, starts_within: &str) -> String {
    let Window { earliest, since, until, latest, .. } = Window::of(filter);
    let mut subqueries = Vec::new();
    if earliest < since {
        subqueries.push(parts_of_running_profiles());
    }
    if has_transaction(filter) && (earliest < since || until < latest) {
        let crosses_an_end = "(start_ns < {since:Int64} OR end_ns > {until:Int64})";
        let pieces = pieces(&format!("({IN_EARLY_MARGIN} OR {IN_LATE_MARGIN})"), crosses_an_end);
        subqueries.push(format!("SELECT part_id FROM ({pieces})"));
    }
    if subqueries.is_empty() {
        return starts_within.to_owned();
    }
    format!("({starts_within} OR part_id GLOBAL IN ({}))", subqueries.join(" UNION ALL "))
}

const IN_EARLY_MARGIN: &str = "hour BETWEEN {earliest_hour:Int64} AND {since_hour:Int64}
    AND start_ns >= {earliest:Int64} AND start_ns < {since:Int64}";
const IN_LATE_MARGIN: &str = "hour BETWEEN {until_hour:Int64} AND {latest_hour:Int64}
    AND start_ns > {until:Int64} AND start_ns <= {latest:Int64}";

/// A subquery for the ids of the whole profiles and slices in the early margin that still run at `since`.
fn parts_of_running_profiles() -> String {
    // In a chunk, a `span_id` names a span. In any other profile it names a slice.
    format!(
        "SELECT part_id
         FROM (SELECT part_id, profile_id, span_id FROM perftrail_parts_$
               WHERE project_id = {{project:UInt64}} AND {IN_EARLY_MARGIN}) AS early
         JOIN (SELECT id AS profile_id, profiler_id FROM perftrail_profiles_$
               WHERE project_id = {{project:UInt64}} AND start_ns >= {{earliest:Int64}}
                 AND start_ns < {{since:Int64}} AND end_ns > {{ends_after:Int64}}) AS running USING profile_id
         WHERE span_id = '' OR profiler_id = ''"
    )
}

/// A subquery for all pieces of the transaction's spans that overlap the filter's time, as in [`pieces`].
pub fn overlapping_pieces() -> String {
    pieces("hour BETWEEN {earliest_hour:Int64} AND {latest_hour:Int64}", "1")
}

/// A subquery for pieces of the transaction's spans that overlap the filter's time. Its columns are `part_id`,
/// `profiler_id`, `span_id` and `span_start`. The arguments are further conditions on the two tables.
fn pieces(of_parts: &str, of_spans: &str) -> String {
    let of_transaction = "project_id = {project:UInt64} AND transaction = {transaction:String}";
    format!(
        "SELECT part_id, profiler_id, span_id, span_start
         FROM (SELECT DISTINCT part_id, profile_id, span_id FROM perftrail_parts_$
               WHERE {of_transaction} AND span_id != '' AND {of_parts}) AS clipped
         JOIN (SELECT chunk_id AS profile_id, span_id, profiler_id, min(start_ns) AS span_start
               FROM perftrail_timelines_$
               WHERE {of_transaction} AND kind = {JOINED}
                 AND end_ns > {{ends_after:Int64}} AND start_ns <= {{until:Int64}} AND {of_spans}
               GROUP BY chunk_id, span_id, profiler_id) AS spans USING (profile_id, span_id)"
    )
}
