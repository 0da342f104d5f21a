//! What git knows of how commits and branches relate. Without git, or in a shallow clone, it knows less.

use std::collections::BTreeSet;

use perftrail_bench::Commit;

use crate::git::{commit_hash, default_branches, query};

/// Bounds what each run reports. Histories stay connected while measured commits are fewer than this apart.
const MAX_LINE_COMMITS: usize = 1000;

/// The commit and its first parents, the latest first.
pub fn first_parent_line(hash: &str) -> Vec<Commit> {
    let mut line = log(&["--first-parent", &format!("--max-count={MAX_LINE_COMMITS}")], &[hash]);
    if let Some(last) = line.last_mut().filter(|last| last.parents.is_empty()) {
        last.parents = recorded_parents(&last.id);
    }
    line
}

/// The commits that `git log` lists with these options, for these revisions.
pub(crate) fn log(options: &[&str], revisions: &[&str]) -> Vec<Commit> {
    let command = [
        "log",
        "--no-show-signature",
        "--no-color",
        "--encoding=UTF-8",
        "--decorate=short",
        "--decorate-refs=refs/tags/",
        "--format=%H%x00%P%x00%D%x00%aN%x00%s",
    ];
    let log = query(&[&command, options, &["--end-of-options"], revisions, &["--"]].concat());
    log.unwrap_or_default().lines().filter_map(parse_commit).collect()
}

fn parse_commit(line: &str) -> Option<Commit> {
    let [id, parents, refs, author, subject] = line.splitn(5, '\0').collect::<Vec<_>>().try_into().ok()?;
    Some(Commit {
        parents: parents.split_whitespace().map(str::to_owned).collect(),
        tags: refs.split(", ").filter_map(|name| name.strip_prefix("tag: ")).map(str::to_owned).collect(),
        ..Commit::described(id, Some(subject), Some(author))
    })
}

/// `git log` hides the parents of a shallow clone's oldest commit, but the commit itself names them.
fn recorded_parents(hash: &str) -> Vec<String> {
    let object = query(&["cat-file", "commit", hash]).unwrap_or_default();
    let headers = object.lines().take_while(|line| !line.is_empty());
    headers.filter_map(|line| line.strip_prefix("parent ")).map(str::to_owned).collect()
}

/// A commit counts as its own ancestor.
pub fn is_ancestor(ancestor: &str, descendant: &str) -> bool {
    query(&["merge-base", "--is-ancestor", "--end-of-options", ancestor, descendant]).is_some()
}

/// The tips of the local branch and of origin's, the more current one first.
pub fn tips_of(branch: &str) -> Vec<String> {
    let tip = |folder: &str| commit_hash(&format!("refs/{folder}/{branch}"));
    let mut tips: Vec<_> = ["heads", "remotes/origin"].into_iter().filter_map(tip).collect();
    if let [local, remote] = &tips[..]
        && is_ancestor(local, remote)
    {
        tips.reverse();
    }
    tips
}

/// The branch that a commit belongs to: `preferred` or the default branch if it is there, else the only one.
pub fn branch_containing(hash: &str, preferred: Option<&str>) -> Option<String> {
    let contains = format!("--contains={hash}");
    let refs =
        query(&["for-each-ref", "--format=%(refname)", &contains, "refs/heads", "refs/remotes/origin"])?;
    let mut branches: BTreeSet<_> = refs
        .lines()
        .filter_map(|name| name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/remotes/origin/")))
        .collect();
    branches.remove("HEAD");
    let mut favourites = preferred.map(str::to_owned).into_iter().chain(default_branches());
    let only = branches.first().filter(|_| branches.len() == 1).map(|name| (*name).to_owned());
    favourites.find(|name| branches.contains(name.as_str())).or(only)
}
