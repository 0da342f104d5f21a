//! The profiles that lie beside a side's logs.
//!
//! They are in the folder's `profiles/`, or for a file `new.txt` in `new.profiles/`. Folders below
//! that name the package, and a file called `BenchmarkNAME.…` names the benchmark.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use perftrail_bench::{Comparison, Log, Verdict};
use perftrail_profile::Profile;
use perftrail_service::explain::{Measured, Target, applies_to, compare_benchmark, read_profiles};
use perftrail_service::readable::short_name;
use walkdir::WalkDir;

use crate::commands::profile::read_file;
use crate::output;

pub const FOLDER: &str = "profiles";

pub struct Beside {
    pub path: PathBuf,
    pub target: Target,
}

impl Beside {
    pub fn find(logs: &Path) -> Result<Vec<Self>> {
        let root = if logs.is_dir() { logs.join(FOLDER) } else { logs.with_extension(FOLDER) };
        let mut found = Vec::new();
        let has_profiles = root.is_dir() && !Log::is_criterions(&root);
        for entry in WalkDir::new(&root)
            .follow_links(true)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter()
            .filter(|_| has_profiles)
        {
            let entry = entry?;
            let name = entry.path().strip_prefix(&root)?.to_string_lossy().into_owned();
            let (pkg, file) = name.rsplit_once('/').unwrap_or(("", &name));
            // `go test` leaves its binary next to a profile.
            if entry.file_type().is_file() && !file.starts_with('.') && !file.ends_with(".test") {
                let stem = file.strip_prefix("Benchmark").and_then(|rest| rest.split('.').next());
                let benchmark = stem
                    .map(|stem| percent_encoding::percent_decode_str(stem).decode_utf8_lossy().into_owned());
                let target = Target {
                    pkg: Some(pkg.to_owned()),
                    benchmark,
                    name: Some(name.clone()),
                    ..Target::default()
                };
                found.push(Self { path: entry.into_path(), target });
            }
        }
        Ok(found)
    }

    pub fn read(&self) -> Result<Bytes> {
        read_file(&self.path).with_context(|| self.path.display().to_string())
    }
}

/// Profiles with what they are of, for the baseline and the experiment.
pub type Loaded = [Vec<(Target, Vec<Profile>)>; 2];

/// A profile is an extra, so one that cannot be read is only a warning.
pub fn load(sides: [&[Beside]; 2]) -> Loaded {
    let load = |own: &Beside| {
        let profiles = own
            .read()
            .and_then(|raw| read_profiles(&raw, &[]).with_context(|| own.path.display().to_string()));
        Some((
            own.target.clone(),
            profiles.inspect_err(|error| output::warning(format_args!("{error:#}"))).ok()?,
        ))
    };
    sides.map(|side| side.iter().filter_map(load).collect())
}

pub fn name_causes(comparison: &mut Comparison, profiles: &Loaded) {
    const MAX_EXPLAINED: usize = 100;
    let mut regressed =
        Vec::from_iter(comparison.results.iter_mut().filter(|row| row.verdict == Verdict::Regressed));
    regressed.sort_by(|a, b| a.cmp_importance(b));
    for row in regressed.into_iter().take(MAX_EXPLAINED) {
        let covers = |(target, _): &&(Target, _)| {
            applies_to(
                target.pkg.as_deref().unwrap_or_default(),
                target.benchmark.as_deref().unwrap_or_default(),
                &row.pkg,
                &row.name,
            )
        };
        let sides = profiles
            .each_ref()
            .map(|side| side.iter().filter(covers).flat_map(|(_, profiles)| profiles).collect());
        let Some((baseline, experiment)) = row.medians() else { continue };
        let measured = Measured {
            key: row.key(),
            values: [baseline, row.ratio.map_or(experiment, |ratio| baseline * ratio)],
        };
        row.cause = match compare_benchmark(&measured, sides) {
            Some(Ok((diff, _))) => diff.cause().map(|cause| {
                format!("{} ({:.0}%)", short_name(&cause.function.name), 100.0 * cause.share.unwrap_or(0.0))
                    .into()
            }),
            Some(Err(reason)) => {
                output::warning(format_args!("{} has no cause: {reason}", row.name));
                None
            }
            None => None,
        };
    }
}
