//! The commit that a pull request or a merge queue's entry is to be compared with.

use anyhow::Result;
use perftrail_measure::git::{self, MergeBase};

use crate::environment::{CiSystem, first_set};
use crate::trigger::Trigger;

/// Finds where the checkout left `branch`. Without a `branch`, that is the one that the CI system's pull
/// request or merge queue is for, or else the default branch.
///
/// The error suggests `commit_flag` as the way to give a commit instead.
pub fn merge_base(branch: Option<&str>, commit_flag: &str) -> Result<MergeBase> {
    if branch.is_none()
        && let Some(system) = CiSystem::detect()
    {
        let (branch, commit) = match Trigger::detect() {
            Trigger::MergeQueue { branch, base_commit } => (Some(branch), base_commit),
            _ => (first_set(system.base_branch), first_set(system.merge_base)),
        };
        return match commit {
            Some(commit) => Ok(MergeBase { commit, branch }),
            None => git::merge_base(branch.as_deref(), commit_flag),
        };
    }
    git::merge_base(branch, commit_flag)
}
