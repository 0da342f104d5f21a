//! Questions to the git repository around the current folder.
//!
//! Most answers are an `Option`, which is `None` if git is missing, there is no repository, or the
//! repository does not know. Callers then ask the user for the value by a flag.

use std::process::{Command, Stdio};

use anyhow::{Result, bail};

/// The advice for a commit that is missing because the clone has only the latest history.
pub const SHALLOW_REMEDY: &str = "this clone is shallow; run `git fetch --unshallow`, \
    or set `fetch-depth: 0` on actions/checkout or `GIT_DEPTH: 0` on GitLab";
/// Bounds the list of ancestors, which is sent to the server with each check.
const MAX_ANCESTORS: usize = 5000;

/// The commit at which the checkout left the branch that it is to be merged into.
pub struct MergeBase {
    pub commit: String,
    /// The branch that the checkout is to be merged into, if that is known.
    pub branch: Option<String>,
}

/// The full hash of a revision, so that `main`, a tag and an abbreviation all name one point in history.
pub fn commit_hash(revision: &str) -> Option<String> {
    query(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
}

/// As [`commit_hash`]. The error calls the revision `role`, and ends in `remedy`.
pub fn known_commit(revision: &str, role: &str, remedy: &str) -> Result<String> {
    match commit_hash(revision) {
        Some(hash) => Ok(hash),
        None if is_shallow() => bail!("git does not know {role} `{revision}`; {SHALLOW_REMEDY}"),
        None => bail!("git does not know {role} `{revision}`; fetch it, or {remedy}"),
    }
}

/// The committer's date, in RFC 3339.
pub fn commit_time(hash: &str) -> Option<String> {
    query(&["show", "--no-patch", "--no-show-signature", "--format=%cI", hash])
}

/// The branch that is checked out.
pub fn current_branch() -> Option<String> {
    query(&["symbolic-ref", "--short", "HEAD"])
}

/// The branch that is checked out, provided that the commit is part of it.
pub fn current_branch_containing(hash: &str) -> Option<String> {
    query(&["merge-base", "--is-ancestor", hash, "HEAD"])?;
    current_branch()
}

pub fn origin_url() -> Option<String> {
    query(&["remote", "get-url", "origin"])
}

/// The top folder of the checkout.
pub fn root() -> Option<String> {
    query(&["rev-parse", "--show-toplevel"])
}

/// The path from [`root`] down to the current folder.
pub(crate) fn current_subfolder() -> Option<String> {
    query(&["rev-parse", "--show-prefix"])
}

/// Whether a tracked file differs from `HEAD`.
pub fn has_uncommitted_changes() -> bool {
    let status = query(&["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]);
    status.is_some_and(|changes| !changes.is_empty())
}

pub fn is_shallow() -> bool {
    query(&["rev-parse", "--is-shallow-repository"]).is_some_and(|answer| answer == "true")
}

/// The commit, and then its ancestors as far as git knows them.
pub fn with_ancestors(commit: &str) -> Vec<String> {
    let limit = format!("--max-count={MAX_ANCESTORS}");
    match commit_hash(commit).and_then(|hash| query(&["rev-list", &limit, &hash])) {
        Some(hashes) => hashes.lines().map(str::to_owned).collect(),
        None => vec![commit.to_owned()],
    }
}

/// Finds the merge base of `HEAD` with `branch`, or without one, with the default branch.
///
/// The error suggests `commit_flag` as the way to give a commit instead.
pub fn merge_base(branch: Option<&str>, commit_flag: &str) -> Result<MergeBase> {
    let candidates = match branch {
        Some(branch) => vec![branch.to_owned()],
        None => default_branches(),
    };
    for branch in &candidates {
        if let Some(commit) = merge_base_with(branch) {
            return Ok(MergeBase { commit, branch: Some(branch.clone()) });
        }
    }
    if is_shallow() {
        bail!("the merge base with {} cannot be found, since {SHALLOW_REMEDY}", candidates[0]);
    }
    bail!(
        "git knows no merge base with {}; fetch that branch, or give --base-branch or {commit_flag}",
        candidates.join(" or ")
    )
}

/// The names that the default branch may have, the likeliest first.
pub(crate) fn default_branches() -> Vec<String> {
    let remote_head = query(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"]);
    let of_remote = remote_head.as_deref().and_then(|name| name.strip_prefix("origin/"));
    of_remote.into_iter().chain(["main", "master"]).map(str::to_owned).collect()
}

/// A local branch may be ahead of its remote, or behind it. Given both, git takes the nearer merge base.
fn merge_base_with(branch: &str) -> Option<String> {
    let tips = [commit_hash(&format!("origin/{branch}")), commit_hash(branch)];
    let mut arguments = vec!["merge-base", "HEAD"];
    arguments.extend(tips.iter().flatten().map(String::as_str));
    query(&arguments)
}

/// What git prints, if it succeeds.
pub(crate) fn query(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
