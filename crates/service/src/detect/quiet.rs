//! When a job that has stopped sending runs is worth an item in the inbox.

use jiff::Timestamp;
use perftrail_model::{Point, Timeline};

use super::tuning::{
    LASTING_BRANCH_AGE, LASTING_BRANCH_POINTS, MIN_QUIET, MIN_RHYTHM_GAPS, QUIET_AFTER_GAPS, RHYTHM_GAPS,
};

/// The usual names of a repository's main line.
pub const TRUNK_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

/// Whether `branch` is its repository's main line: by its name, or because its runs came first.
pub fn is_trunk(branch: Option<&str>, first_branch: Option<&str>) -> bool {
    branch == first_branch || branch.is_some_and(|name| TRUNK_NAMES.contains(&name))
}

/// When the job counts as quiet unless another run comes.
///
/// None for a job without a rhythm, for a history that was only imported, and for a branch that is meant to end.
pub fn quiet_from(timeline: &Timeline, is_trunk: bool) -> Option<Timestamp> {
    let own_points = &timeline.points[timeline.inherited..];
    if own_points.last()?.context.lineage.is_pull_request || !(is_trunk || has_lasted(own_points)) {
        return None;
    }
    let mut gaps: Vec<_> = own_points
        .windows(2)
        .rev()
        .take(RHYTHM_GAPS)
        .map(|pair| pair[1].commit_time.duration_since(pair[0].commit_time).abs())
        .collect();
    if gaps.len() < MIN_RHYTHM_GAPS {
        return None;
    }
    gaps.sort_unstable();
    let longest_gap = MIN_QUIET.max(gaps[gaps.len() / 2] * QUIET_AFTER_GAPS);
    let last_run =
        own_points.iter().filter(|point| !point.context.is_imported).map(|point| point.run_time).max()?;
    last_run.checked_add(longest_gap).ok()
}

/// Runs that were saved with flags alone do not say whether they are a pull request's, but those are short-lived.
fn has_lasted(points: &[Point]) -> bool {
    let [first, .., last] = points else { return false };
    points.len() >= LASTING_BRANCH_POINTS
        && last.commit_time.duration_since(first.commit_time) >= LASTING_BRANCH_AGE
}
