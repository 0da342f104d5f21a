//! The user's shell scripts that run once on each side: the build before the rounds, the profile after them.

use std::fs;

use anyhow::{Context, Result};
use perftrail_bench::PROFILES_FOLDER;

use crate::profiling::use_repository_paths;
use crate::reporter::Progress;
use crate::side::Side;
use crate::site::{Invocation, Site};

/// Does nothing if there is no script.
pub(crate) fn build(site: &Site, side: Side) -> Result<()> {
    if let Some(script) = site.options.build_script {
        site.run(side, &shell(script)).with_context(|| format!("the {side}'s build failed"))?;
    }
    Ok(())
}

/// The verdicts stand without a profile, so a failure is only a warning.
pub(crate) fn profile_both(site: &Site, script: &str) {
    for side in Side::BOTH {
        site.reporter.progress(Progress::Profiling(&format!("the {side}")));
        if let Err(error) = profile(site, side, script) {
            site.reporter.warning(&format!("the {side} was not profiled: {error:#}"));
        }
    }
    use_repository_paths(site);
}

fn profile(site: &Site, side: Side, script: &str) -> Result<()> {
    let written = site.checkouts.side_path(side, "profile");
    // Passed in a variable, the path needs no escaping for the shell.
    let script = script.replace("{profile}", "\"$PERFTRAIL_PROFILE_FILE\"");
    site.run(side, &shell(&script).with_variable("PERFTRAIL_PROFILE_FILE", written.display()))?;
    let folder = site.checkouts.side_path(side, PROFILES_FOLDER);
    fs::create_dir_all(&folder)?;
    fs::rename(written, folder.join("profile")).context("it did not write {profile}")
}

fn shell(script: &str) -> Invocation {
    Invocation::new(["sh", "-c", script])
}
