//! Where a run's commit stands in its repository, from git and from the CI system.

use std::collections::HashSet;

use indexmap::IndexMap;
use perftrail_bench::{Commit, Lineage, Metadata, readable};
use perftrail_measure::{ancestry, git};

use crate::environment::{CiSystem, first_set};
use crate::push::Push;
use crate::trigger::Trigger;

/// It is empty for a commit that neither git nor the CI system knows.
pub fn lineage(metadata: &Metadata, warn: fn(&str)) -> Lineage {
    let (Some(commit), Some(branch)) = (&metadata.commit, &metadata.branch) else {
        return Lineage::default();
    };
    let system = CiSystem::detect();
    let built = system.and_then(|system| first_set(system.commit));
    let hash = git::commit_hash(commit).or_else(|| built.clone().filter(|built| built == commit));
    let trigger = Trigger::detect();
    let is_pull_request = matches!(&trigger, Trigger::PullRequest { branch: own } if own == branch);
    let Some(hash) = hash else { return Lineage { is_pull_request, ..Lineage::default() } };

    let own_line = ancestry::first_parent_line(&hash);
    let is_built = built.as_ref() == Some(&hash);
    let is_queued = is_in_merge_queue(metadata);
    let is_trial_merge = is_pull_request && own_line.first().is_some_and(|commit| commit.parents.len() > 1);
    let branch_tip = if is_queued {
        // The commit that it builds on may itself be waiting in the queue, so only git can tell.
        ancestry::tips_of(branch).into_iter().next()
    } else if is_trial_merge {
        // Each push to a pull request is tried in a merge of its own, so those merges make no line.
        None
    } else {
        Some(branch_tip(&hash, branch, is_built && !matches!(trigger, Trigger::Tag { .. })))
    };
    let other_tip = branch_tip.as_ref().filter(|tip| **tip != hash);
    let tips_line = other_tip.map(|tip| ancestry::first_parent_line(tip)).unwrap_or_default();
    if !is_queued && branches_off(&own_line, &tips_line) {
        warn(&format!(
            "commit {} is not on the first-parent line of {branch}, so that branch's history leaves it out; \
             if it belongs to another branch, give --branch",
            readable::commit(&hash)
        ));
    }

    let push = Push::ending_in(&hash).filter(|_| is_built);
    let pushed = push.map(|push| push.linked_commits(&own_line)).unwrap_or_default();
    let accounts = [own_line, tips_line, pushed].concat();
    Lineage { hash: Some(hash), branch_tip, commits: combined(&accounts), is_pull_request, is_queued }
}

/// Whether the run is a merge queue's trial of a commit, which may never reach the run's branch.
pub fn is_in_merge_queue(metadata: &Metadata) -> bool {
    let Trigger::MergeQueue { branch, .. } = Trigger::detect() else { return false };
    let built = CiSystem::detect().and_then(|system| first_set(system.commit));
    let is_tried = |commit: &String| {
        let hash = git::commit_hash(commit);
        built.as_ref() == Some(commit) || hash.is_some() && hash == git::commit_hash("HEAD")
    };
    metadata.branch == Some(branch) && metadata.commit.as_ref().is_some_and(is_tried)
}

/// A CI system's word that it builds the commit for the branch beats the clone's refs, which may be stale.
fn branch_tip(hash: &str, branch: &str, is_built: bool) -> String {
    let tips = ancestry::tips_of(branch);
    let Some(tip) = tips.first().filter(|_| !tips.iter().any(|tip| tip == hash)) else {
        return hash.to_owned();
    };
    let is_behind_tip = ancestry::is_ancestor(hash, tip);
    let is_ahead = !is_behind_tip && (is_built || ancestry::is_ancestor(tip, hash));
    if is_ahead { hash.to_owned() } else { tip.clone() }
}

/// Whether a commit's line joins the tip's only further back.
fn branches_off(own_line: &[Commit], tips_line: &[Commit]) -> bool {
    let on_branch: HashSet<_> = tips_line.iter().map(|commit| &commit.id).collect();
    own_line.iter().position(|commit| on_branch.contains(&commit.id)).is_some_and(|distance| distance > 0)
}

/// Each commit once. Earlier accounts win.
fn combined(accounts: &[Commit]) -> Vec<Commit> {
    let mut commits = IndexMap::new();
    for account in accounts {
        commits.entry(&account.id).or_insert_with(|| Commit::bare(&account.id)).learn_from(account);
    }
    commits.into_values().collect()
}
