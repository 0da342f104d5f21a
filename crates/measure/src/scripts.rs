//! The user's shell scripts that run once on each side: the build before the rounds, the profile after them.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::checkouts::Checkouts;
use crate::process::Runner;
use crate::side::Side;

pub(crate) fn build(side: Side, script: &str, checkouts: &Checkouts, runner: &Runner) -> Result<()> {
    runner
        .run(checkouts.command(side, &shell(script)))
        .with_context(|| format!("the {side}'s build failed"))?;
    Ok(())
}

/// Returns the file that the script was told to write to.
pub(crate) fn profile(side: Side, script: &str, checkouts: &Checkouts, runner: &Runner) -> Result<PathBuf> {
    let path = checkouts.scratch_path(&format!("{side}.profile"));
    // Passed in a variable, the path needs no escaping for the shell.
    let script = script.replace("{profile}", "\"$PERFTRAIL_PROFILE_FILE\"");
    let mut command = checkouts.command(side, &shell(&script));
    command.env("PERFTRAIL_PROFILE_FILE", &path);
    runner.run(command)?;
    Ok(path)
}

fn shell(script: &str) -> [String; 3] {
    ["sh", "-c", script].map(str::to_owned)
}
