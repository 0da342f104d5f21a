//! Where the checkout branched off.

use anyhow::{Result, bail};

use super::ci;
use super::git::{commit_hash, git};

pub const SHALLOW_REMEDY: &str = "this clone is shallow; run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout or `GIT_DEPTH: 0` on GitLab";
const MAX_ANCESTORS: &str = "--max-count=5000";

pub struct Base {
    pub commit: String,
    pub branch: Option<String>,
}

pub fn is_shallow() -> bool {
    git(&["rev-parse", "--is-shallow-repository"]).is_some_and(|answer| answer == "true")
}

/// `branch` beats the CI system's, which beats the default branch. `flag` is how to give a commit instead.
pub fn merge_base(branch: Option<&str>, flag: &str) -> Result<Base> {
    let (stated_branch, stated_commit) =
        if branch.is_some() { (branch.map(str::to_owned), None) } else { ci::base() };
    if let Some(commit) = stated_commit {
        return Ok(Base { commit, branch: stated_branch });
    }
    let default = git(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])
        .and_then(|name| Some(name.strip_prefix("origin/")?.to_owned()));
    let branches = stated_branch.map_or_else(
        || Vec::from_iter(default.into_iter().chain(["main", "master"].map(str::to_owned))),
        |branch| vec![branch],
    );
    let of_branch = |branch: &String| {
        // A local branch may be ahead of its remote, or behind it. git takes the nearer of their merge bases.
        let tips = Vec::from_iter(
            [format!("origin/{branch}"), branch.clone()].iter().filter_map(|name| commit_hash(name)),
        );
        let arguments =
            Vec::from_iter(["merge-base", "HEAD"].into_iter().chain(tips.iter().map(String::as_str)));
        Some(Base { commit: git(&arguments)?, branch: Some(branch.clone()) })
    };
    match branches.iter().find_map(of_branch) {
        Some(base) => Ok(base),
        None if is_shallow() => {
            bail!("the merge base with {} cannot be found, since {SHALLOW_REMEDY}", branches[0])
        }
        None => bail!(
            "git knows no merge base with {}; fetch that branch, or give --base-branch or {flag}",
            branches.join(" or ")
        ),
    }
}

/// The commit, and then its ancestors as far as git knows them.
pub fn with_ancestors(commit: &str) -> Vec<String> {
    let listed = commit_hash(commit).and_then(|hash| git(&["rev-list", MAX_ANCESTORS, &hash]));
    listed.map_or_else(|| vec![commit.to_owned()], |hashes| hashes.lines().map(str::to_owned).collect())
}
