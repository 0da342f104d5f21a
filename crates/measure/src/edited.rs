//! Builds both sides with the experiment's benchmarks, so that only the measured code differs.
//!
//! Otherwise a new benchmark would have no baseline, and one that now does more work would be a regression.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use crate::harness::{Benchmark, Harness};
use crate::process::Interrupted;
use crate::reporter::Progress;
use crate::scripts;
use crate::side::Side;
use crate::site::Site;

/// A message names at most this many files.
const MAX_NAMED: usize = 5;

/// Returns each side's benchmarks.
pub(crate) fn build_both(site: &Site, harness: &dyn Harness) -> Result<[Vec<Benchmark>; 2]> {
    let experiment = build(site, harness, Side::Experiment)?;
    let (baseline, overlay) = build_overlaid(site, harness)?;
    overlay.report();
    Ok([baseline, experiment])
}

/// Builds the baseline against an experiment that is built already.
pub(crate) fn build_baseline(site: &Site, harness: &dyn Harness) -> Result<Vec<Benchmark>> {
    Ok(build_overlaid(site, harness)?.0)
}

/// A file with which the baseline does not build stays the baseline's own.
fn build_overlaid<'a>(site: &'a Site, harness: &dyn Harness) -> Result<(Vec<Benchmark>, Overlay<'a>)> {
    let mut overlay =
        Overlay::lay(site, harness).context("cannot give the baseline the experiment's benchmarks")?;
    let mut restored = Vec::new();
    let benchmarks = loop {
        match build(site, harness, Side::Baseline) {
            Ok(benchmarks) => break benchmarks,
            Err(error) if error.is::<Interrupted>() || overlay.originals.is_empty() => return Err(error),
            Err(error) => restored.extend(overlay.restore_culprits(&format!("{error:#}"))?),
        }
    };
    if !restored.is_empty() {
        site.reporter.warning(&format!(
            "the baseline does not build with the experiment's {}, and keeps its own; \
             a benchmark that was edited there may do other work on each side",
            listed(restored.iter())
        ));
    }
    Ok((benchmarks, overlay))
}

pub(crate) fn build(site: &Site, harness: &dyn Harness, side: Side) -> Result<Vec<Benchmark>> {
    site.reporter.progress(Progress::Building(side));
    scripts::build(site, side)?;
    harness.build(site, side).with_context(|| format!("the {side}'s build failed"))
}

/// The files of the baseline's worktree that were replaced.
struct Overlay<'a> {
    site: &'a Site<'a>,
    /// What each held before, by its path within the repository. `None` if it did not exist.
    originals: BTreeMap<PathBuf, Option<Vec<u8>>>,
    /// Whether the sides differ in anything else.
    has_other_changes: bool,
}

impl<'a> Overlay<'a> {
    fn lay(site: &'a Site, harness: &dyn Harness) -> Result<Self> {
        let mut overlay = Self { site, originals: BTreeMap::new(), has_other_changes: false };
        for path in site.checkouts.changed_files()? {
            let [old, new] = Side::BOTH.map(|side| site.checkouts.worktree(side).join(&path));
            let is_plain_file = |file: &Path| !file.is_symlink() && !file.is_dir();
            if !is_plain_file(&old) || !is_plain_file(&new) {
                overlay.has_other_changes = true;
                continue;
            }
            let content = read_if_present(&new)?;
            let text = String::from_utf8_lossy(content.as_deref().unwrap_or_default());
            if !harness.is_benchmark_file(&path, &text) {
                overlay.has_other_changes = true;
                continue;
            }
            overlay.replace(path.clone(), content.as_deref())?;
            if let Some((other, text)) = harness.adapt_baseline(site, &path) {
                overlay.replace(other, Some(text.as_bytes()))?;
            }
        }
        Ok(overlay)
    }

    fn replace(&mut self, path: PathBuf, content: Option<&[u8]>) -> io::Result<()> {
        let file = self.in_baseline(&path);
        self.originals.entry(path).or_insert(read_if_present(&file)?);
        write_or_remove(&file, content)
    }

    /// Takes back the files that a build's error names, or else all of them.
    fn restore_culprits(&mut self, error: &str) -> io::Result<Vec<PathBuf>> {
        let is_named =
            |path: &&PathBuf| path.file_name().is_some_and(|name| error.contains(&*name.to_string_lossy()));
        let mut culprits: Vec<_> = self.originals.keys().filter(is_named).cloned().collect();
        if culprits.is_empty() {
            culprits = self.originals.keys().cloned().collect();
        }
        for path in &culprits {
            let original = self.originals.remove(path).flatten();
            write_or_remove(&self.in_baseline(path), original.as_deref())?;
        }
        Ok(culprits)
    }

    fn report(&self) {
        if self.originals.is_empty() {
            return;
        }
        let files = listed(self.originals.keys());
        if self.has_other_changes {
            self.site.reporter.note(&format!("Both sides run the experiment's {files}"));
        } else {
            self.site.reporter.warning(&format!(
                "only benchmarks changed, and both sides run the experiment's {files}; \
                 to compare each side's own, give the command that runs them after `--`"
            ));
        }
    }

    fn in_baseline(&self, path: &Path) -> PathBuf {
        self.site.checkouts.worktree(Side::Baseline).join(path)
    }
}

fn listed<'a>(paths: impl ExactSizeIterator<Item = &'a PathBuf>) -> String {
    let others = paths.len().saturating_sub(MAX_NAMED);
    let named: Vec<_> = paths.take(MAX_NAMED).map(|path| path.to_string_lossy()).collect();
    if others == 0 { named.join(", ") } else { format!("{} and {others} more", named.join(", ")) }
}

fn read_if_present(file: &Path) -> io::Result<Option<Vec<u8>>> {
    if file.exists() { fs::read(file).map(Some) } else { Ok(None) }
}

fn write_or_remove(file: &Path, content: Option<&[u8]>) -> io::Result<()> {
    match content {
        Some(content) => {
            fs::create_dir_all(file.parent().unwrap_or(file))?;
            fs::write(file, content)
        }
        None if file.exists() => fs::remove_file(file),
        None => Ok(()),
    }
}
