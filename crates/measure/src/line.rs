//! The commits from one revision to another, as one line.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use perftrail_bench::{Commit, readable};

use crate::ancestry::{is_ancestor, log};
use crate::git::{SHALLOW_REMEDY, is_shallow, known_commit, query, root};
use crate::reporter::Reporter;

/// The two ends of a range of commits, as full hashes.
pub struct Range {
    pub old: String,
    pub new: String,
}

impl Range {
    /// Reads `OLD..NEW`. As in git, an end that is left out is `HEAD`.
    pub fn parse(text: &str) -> Result<Self> {
        let Some((old, new)) = text.trim().split_once("..").filter(|(_, new)| !new.starts_with('.')) else {
            bail!("`{text}` is no range of commits; write two revisions with two dots, like v1.4..HEAD");
        };
        Self::of(old, new)
    }

    pub fn of(old: &str, new: &str) -> Result<Self> {
        if root().is_none() {
            bail!("a range of commits needs git, so run this in the repository");
        }
        let hash = |revision: &str| {
            known_commit(if revision.is_empty() { "HEAD" } else { revision }, "the revision", "give another")
        };
        Ok(Self { old: hash(old)?, new: hash(new)? })
    }

    /// The commits from the old end to the new one. If the old end is on another branch, the line starts
    /// where that branch forked.
    pub fn line(&self, reporter: &dyn Reporter) -> Result<Vec<Commit>> {
        let [old, new] = [&self.old, &self.new].map(|hash| readable::commit(hash));
        if self.old == self.new {
            bail!("both ends of the range are {new}; give an older commit first");
        }
        if is_ancestor(&self.new, &self.old) {
            bail!("{old} comes after {new}; give the older commit first");
        }
        let Some(fork) = fork_of(&self.old, &self.new) else {
            let remedy = if is_shallow() { SHALLOW_REMEDY } else { "give two commits of one history" };
            bail!("{old} and {new} have no ancestor in common; {remedy}");
        };
        if fork != self.old {
            reporter.warning(&format!(
                "{old} is no ancestor of {new}, so the range starts at their merge base, {}",
                readable::commit(&fork)
            ));
        }
        line_between(&fork, &self.new)
    }
}

pub(crate) fn fork_of(one: &str, other: &str) -> Option<String> {
    query(&["merge-base", "--end-of-options", one, other])
}

pub(crate) fn commit(hash: &str) -> Result<Commit> {
    log(&["--max-count=1"], &[hash]).pop().with_context(|| format!("git cannot read the commit {hash}"))
}

/// The way from an ancestor to its descendant, with both. At a merge it takes the first parent that leads there.
pub(crate) fn line_between(ancestor: &str, descendant: &str) -> Result<Vec<Commit>> {
    let between = log(&["--ancestry-path"], &[descendant, &format!("^{ancestor}")]);
    let mut by_id: HashMap<_, _> = between.into_iter().map(|commit| (commit.id.clone(), commit)).collect();
    let mut line = Vec::new();
    let mut next = by_id.remove(descendant);
    while let Some(commit) = next {
        let parent = commit.parents.iter().find(|id| *id == ancestor || by_id.contains_key(*id));
        next = parent.and_then(|id| by_id.remove(id));
        line.push(commit);
    }
    line.push(commit(ancestor)?);
    line.reverse();
    Ok(line)
}

/// The commits in the past of `after`, with itself, that are in the past of none of `before`. Oldest first.
pub(crate) fn commits_up_to(after: &str, before: &[&str]) -> Vec<Commit> {
    let excluded: Vec<_> = before.iter().map(|hash| format!("^{hash}")).collect();
    let revisions: Vec<_> = excluded.iter().map(String::as_str).chain([after]).collect();
    log(&["--topo-order", "--reverse"], &revisions)
}
