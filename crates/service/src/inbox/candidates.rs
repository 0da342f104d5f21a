//! The commits that may have caused a change, measured or not.

use std::collections::HashSet;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_bench::Commit;
use perftrail_model::{Candidate, Change, ChangeKind, MAX_CANDIDATES, Point, Timeline};
use perftrail_store::{Commits, StoreError};

/// Lists the branch's commits after the point before the change's span, up to the span's end.
pub fn add_candidates(change: &mut Change, timeline: &Timeline, commits: &Commits) -> Result<(), StoreError> {
    if change.kind == ChangeKind::Quiet {
        return Ok(());
    }
    let mut found = Vec::new();
    let mut is_complete = true;
    for position in change.span.clone().rev() {
        let previous = position.checked_sub(1).map(|previous| &timeline.points[previous]);
        is_complete &= add_commits_between(previous, &timeline.points[position], commits, &mut found)?;
        if found.len() > MAX_CANDIDATES {
            break;
        }
    }
    change.has_all_candidates = is_complete && found.len() <= MAX_CANDIDATES;
    found.truncate(MAX_CANDIDATES);

    let candidate = |Commit { id, subject, author, tags, .. }: Commit| Candidate {
        url: commit_url(timeline, &id),
        commit: id,
        subject,
        author,
        tags,
    };
    change.candidates = found.into_iter().rev().map(candidate).collect();
    Ok(())
}

/// A commit's page on the repository's forge.
pub fn commit_url(timeline: &Timeline, commit: &str) -> Option<String> {
    Some(format!("{}/commit/{}", timeline.repository_url()?, utf8_percent_encode(commit, NON_ALPHANUMERIC)))
}

/// Adds `point`'s commit and those since `previous`, the latest first. Returns whether that is surely all of them.
fn add_commits_between(
    previous: Option<&Point>,
    point: &Point,
    commits: &Commits,
    found: &mut Vec<Commit>,
) -> Result<bool, StoreError> {
    let Some(previous) = previous else {
        found.push(commits.get(point.hash())?);
        return Ok(false);
    };
    let mut line = line_from(point.hash(), previous.hash(), commits)?;
    let is_connected =
        line.last().and_then(Commit::predecessor).is_some_and(|commit| commit == previous.hash());
    if !is_connected {
        // Whatever both points have in their past is innocent. Without the earlier one's past, that may be anything.
        let earlier = line_from(previous.hash(), point.hash(), commits)?;
        let shared: HashSet<_> = earlier.iter().map(|commit| &commit.id).collect();
        let own = line.iter().take_while(|commit| earlier.len() > 1 && !shared.contains(&commit.id)).count();
        line.truncate(own.max(1));
    }
    let is_complete = is_connected && line.iter().all(|commit| !commit.parents.is_empty());
    found.extend(line);
    Ok(is_complete)
}

/// A commit and its predecessors, as far as they are known, and without `end`.
fn line_from(start: &str, end: &str, commits: &Commits) -> Result<Vec<Commit>, StoreError> {
    let mut line = vec![commits.get(start)?];
    while let Some(next) = line[line.len() - 1].predecessor()
        && next != end
        && line.len() <= MAX_CANDIDATES
    {
        line.push(commits.get(next)?);
    }
    Ok(line)
}
