//! How the source differs between two commits, in the form that the diff of profiles takes.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use perftrail_bench::readable;
use perftrail_profile::diff::MAX_PATCH_BYTES;

use crate::git::root;
use crate::repository::{git_in, run};

/// git's diff with the whole function around each edit. Unedited files that share a name with an edited one
/// follow without hunks, so that a profile's path is not taken for the wrong file.
pub fn source_diff(old: &str, new: &str) -> Result<String> {
    let root = root().context("a diff needs git, so run this in the repository")?;
    let git =
        |arguments: &[&str]| run(git_in(root.as_ref()).args(["-c", "core.quotePath=false"]).args(arguments));
    // Unlike `git diff`, this heeds none of the user's settings.
    let diff = ["diff-tree", "-r", "--find-renames", "--ignore-space-at-eol"];
    let mut text = git(&[&diff[..], &["--patch", "--function-context", old, new]].concat())?;
    if text.len() > MAX_PATCH_BYTES {
        let [old, new] = [old, new].map(readable::commit);
        bail!("the diff of {old}..{new} is larger than the limit of 64 MiB; give commits that are closer");
    }

    let changed = git(&[&diff[..], &["--name-only", old, new]].concat())?;
    let edited: HashSet<_> = changed.lines().collect();
    let names: HashSet<_> = edited.iter().map(|path| file_name(path)).collect();
    for path in git(&["ls-tree", "-r", "--name-only", new])?.lines() {
        if names.contains(file_name(path)) && !edited.contains(path) {
            text += &format!("\ndiff --git\n--- a/{path}\n+++ b/{path}");
        }
    }
    Ok(text)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
