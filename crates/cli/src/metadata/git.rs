//! What the repository around the current folder knows. It speaks only for a commit that it contains.

use std::process::{Command, Stdio};

use anyhow::Result;
use perftrail_bench::Field;

use super::{Gathered, repository_name};
use crate::output;

const SOURCE: &str = "git";

pub fn offer(gathered: &mut Gathered) -> Result<()> {
    let Some(commit) = commit_hash(gathered.metadata.commit.as_deref().unwrap_or("HEAD")) else {
        return Ok(());
    };
    if let Some(baseline) =
        gathered.metadata.baseline_commit.as_ref().filter(|baseline| commit_hash(baseline).is_none())
    {
        output::warning(format_args!(
            "git knows the commit, but not its baseline `{baseline}`; it is kept as given"
        ));
    }
    gathered.offer(Field::Commit, Some(&commit), SOURCE)?;
    gathered.offer(
        Field::CommitTime,
        git(&["show", "--no-patch", "--no-show-signature", "--format=%cI", &commit]),
        SOURCE,
    )?;
    let is_on_branch = git(&["merge-base", "--is-ancestor", &commit, "HEAD"]).is_some();
    gathered.offer(
        Field::Branch,
        git(&["symbolic-ref", "--short", "HEAD"]).filter(|_| is_on_branch),
        SOURCE,
    )?;
    let location = origin().or_else(|| git(&["rev-parse", "--show-toplevel"]));
    gathered.offer(Field::Repository, location.as_deref().and_then(repository_name), SOURCE)
}

pub fn origin() -> Option<String> {
    git(&["remote", "get-url", "origin"])
}

/// The full hash, so that `main`, a tag and an abbreviation all name one point in history.
pub fn commit_hash(revision: &str) -> Option<String> {
    git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
}

/// None when git does not know; whatever then stays unknown is asked of the user by flag.
pub fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
