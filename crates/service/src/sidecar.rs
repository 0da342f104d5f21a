//! Sidecar profiles: the profiles that lie next to a side's logs, and the causes that they name.
//!
//! They are in the folder's `profiles/`, or for a file `new.txt` in `new.profiles/`. Folders below that
//! name the package, and a file called `BenchmarkNAME.…` names the benchmark. Nothing here needs a store.
//! A comparison stands without its profiles, so most problems are returned as warnings.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use perftrail_bench::{Comparison, Log, PROFILES_FOLDER, Row, SeriesKey, Verdict};
use perftrail_model::ProfileTarget;
use perftrail_model::readable::short_name;
use perftrail_profile::Profile;
use perftrail_profile::diff::{Diff, Patch};
use walkdir::WalkDir;

use crate::causes::benchmarks::{Measured, compare_benchmark};
use crate::derived::attached::read_profiles;

/// Each cause takes a diff of whole profiles, so only this many of the worst regressions get one.
const MAX_EXPLAINED: usize = 100;

/// A file with a profile of some of a side's benchmarks.
pub struct SidecarProfile {
    pub path: PathBuf,
    /// The package and benchmark that were profiled, as far as the path tells.
    pub target: ProfileTarget,
}

/// The parsed content of one profile file, and the benchmarks that it covers.
pub struct LoadedProfile {
    pub target: ProfileTarget,
    /// Most files hold one profile, but a Sentry envelope may hold several.
    pub profiles: Vec<Profile>,
}

/// A sidecar profile that cannot be read or parsed.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct SidecarError {
    path: PathBuf,
    problem: String,
}

impl SidecarProfile {
    /// Lists the profiles that belong to a log, or to a folder of logs.
    pub fn find(logs: &Path) -> Result<Vec<Self>, walkdir::Error> {
        let root =
            if logs.is_dir() { logs.join(PROFILES_FOLDER) } else { logs.with_extension(PROFILES_FOLDER) };
        let mut sidecars = Vec::new();
        if !root.is_dir() || Log::is_criterions(&root) {
            return Ok(sidecars);
        }
        for entry in WalkDir::new(&root).follow_links(true).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file()
                && let Ok(relative_path) = entry.path().strip_prefix(&root)
                && let Some(target) = target_of(&relative_path.to_string_lossy())
            {
                sidecars.push(Self { path: entry.into_path(), target });
            }
        }
        Ok(sidecars)
    }

    /// The file's bytes, as they are attached to a saved run.
    pub fn read(&self) -> Result<Bytes, SidecarError> {
        perftrail_profile::read_file(&self.path).map_err(|error| self.error(&error))
    }

    fn load(&self) -> Result<LoadedProfile, SidecarError> {
        let profiles = read_profiles(&self.read()?, &[], true).map_err(|error| self.error(&error))?;
        Ok(LoadedProfile { target: self.target.clone(), profiles })
    }

    fn error(&self, error: &dyn std::error::Error) -> SidecarError {
        SidecarError { path: self.path.clone(), problem: perftrail_text::with_causes(error) }
    }
}

/// What a file is a profile of, by its path below the profiles' folder. None if it is no profile.
fn target_of(relative_path: &str) -> Option<ProfileTarget> {
    let (pkg, file) = relative_path.rsplit_once('/').unwrap_or(("", relative_path));
    // `go test` leaves its binary next to a profile.
    if file.starts_with('.') || file.ends_with(".test") {
        return None;
    }
    // The name is percent-encoded, since that of a sub-benchmark has a slash.
    let encoded_name = file.strip_prefix("Benchmark").and_then(|rest| rest.split('.').next());
    Some(ProfileTarget {
        pkg: Some(pkg.to_owned()),
        benchmark: encoded_name.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned()),
        name: Some(relative_path.to_owned()),
        ..ProfileTarget::default()
    })
}

/// Parses one side's profiles. Also returns the errors of those that had to be left out.
pub fn load(sidecars: &[SidecarProfile]) -> (Vec<LoadedProfile>, Vec<SidecarError>) {
    let mut loaded = Vec::new();
    let mut errors = Vec::new();
    for sidecar in sidecars {
        match sidecar.load() {
            Ok(profile) => loaded.push(profile),
            Err(error) => errors.push(error),
        }
    }
    (loaded, errors)
}

/// What the profiles say of a comparison's regressions.
#[derive(Default)]
pub struct Causes {
    /// For each regression that both sides have a profile of, the most important first.
    pub diffs: Vec<(SeriesKey, Diff)>,
    /// One for each regression whose profiles could not be compared.
    pub warnings: Vec<String>,
}

/// Explains the regressions, and sets the `cause` of each that has a sure one. The baseline's profiles come first.
#[must_use]
pub fn name_causes(
    comparison: &mut Comparison,
    sides: &[Vec<LoadedProfile>; 2],
    patch: Option<&Patch>,
) -> Causes {
    let mut causes = Causes::default();
    for row in comparison.regressions().into_iter().take(MAX_EXPLAINED) {
        let Some(measured) = Measured::of(row) else { continue };
        match compare_benchmark(&measured, sides.each_ref().map(|side| covering(side, row)), patch) {
            Ok(compared) => causes.diffs.extend(compared.map(|(diff, _)| (measured.key, diff))),
            Err(reason) => causes.warnings.push(format!("{} has no cause: {reason}", row.name)),
        }
    }
    let by_series: HashMap<_, _> = causes.diffs.iter().map(|(series, diff)| (series, diff)).collect();
    for row in comparison.results.iter_mut().filter(|row| row.verdict == Verdict::Regressed) {
        row.cause = by_series.get(&row.key()).and_then(|diff| cause_of(diff)).map(Into::into);
    }
    causes
}

/// The profiles of one side that cover the row's benchmark.
fn covering<'a>(side: &'a [LoadedProfile], row: &Row) -> Vec<&'a Profile> {
    let covers_row = |loaded: &&LoadedProfile| loaded.target.covers(&row.pkg, &row.name);
    side.iter().filter(covers_row).flat_map(|loaded| &loaded.profiles).collect()
}

/// The function behind a regression and its share of it, like `parse (85%)`, if one stands out.
fn cause_of(diff: &Diff) -> Option<String> {
    let cause = diff.cause()?;
    Some(format!("{} ({:.0}%)", short_name(&cause.function.name), 100.0 * cause.share.unwrap_or(0.0)))
}
