//! Runs: saved benchmark logs, with their metadata and their profiles.

use bytes::Bytes;
use jiff::Timestamp;
use perftrail_bench::{Commit, Comparison, Lineage, Metadata, Summary, without_cpu_suffix};
use strum::Display;

const MAX_LOG_NAME_BYTES: usize = 1024;

/// One of the two things that a comparison compares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Baseline,
    Experiment,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Baseline, Self::Experiment];

    /// The path of one of this side's logs within its run, such as `baseline/old.txt`.
    pub fn path_of(self, log_name: &str) -> String {
        format!("{self}/{log_name}")
    }

    pub fn commit_in(self, metadata: &Metadata) -> Option<&String> {
        match self {
            Self::Baseline => metadata.baseline_commit.as_ref(),
            Self::Experiment => metadata.commit.as_ref(),
        }
    }
}

/// A run that is to be saved, or to be checked against the history.
#[derive(Default)]
pub struct NewRun {
    pub metadata: Metadata,
    pub context: RunContext,
    /// Without any of the baseline, the run only records the experiment's results.
    pub logs: Vec<NewLog>,
}

/// One raw log of a [`NewRun`].
pub struct NewLog {
    pub side: Side,
    /// A relative path with `/` between its parts.
    pub name: String,
    pub raw: Bytes,
}

/// A run as it was saved: all that is needed to derive its results again. It never changes.
#[derive(Debug, Clone)]
pub struct SavedRun {
    pub id: u64,
    pub project_id: u64,
    /// A hash of the logs' content and of the metadata that was given, by which a repeated save is known.
    pub identity: String,
    /// Is added to the commit time in InfluxDB, where another comparison has taken that second.
    pub nanosecond: u32,
    pub metadata: Metadata,
    pub logs: Vec<StoredLog>,
    pub context: RunContext,
}

/// A run as lists show it: what it measured, what it found, and whether it still counts.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub id: u64,
    pub metadata: Metadata,
    pub summary: Option<Summary>,
    pub retracted: Option<Retraction>,
    /// Why there is no summary: a log in the archive could not be read.
    pub damage: Option<String>,
    /// It came from another tool, and has no samples.
    pub imported: bool,
    /// See [`Lineage::is_queued`].
    pub queued: bool,
    /// What runs have reported of its commit.
    pub commit: Option<Commit>,
    /// See [`SavedRun::nanosecond`].
    pub nanosecond: u32,
}

impl Run {
    /// InfluxDB's schema holds ratios, so only a comparison that was measured here has points for it. A
    /// merge queue's has none, since a point cannot wait there until its commit has reached the branch.
    pub fn is_publishable(&self) -> bool {
        self.metadata.baseline_commit.is_some() && !self.imported && !self.queued
    }

    pub fn commit_of(&self, side: Side) -> Option<&String> {
        side.commit_in(&self.metadata)
    }
}

/// The settings that a run was saved with. Unlike its metadata, they are no part of its identity.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RunContext {
    /// The text of `perftrail.toml`.
    pub policy: Option<String>,
    /// The branch whose history this run's branch starts from.
    pub history_branch: Option<String>,
    /// The repository's web page, for links to commits.
    pub repository_url: Option<String>,
    /// The run is an old result, of which no one is notified.
    pub is_backfill: bool,
    pub is_imported: bool,
    pub lineage: Lineage,
    /// The source's diff from the baseline to the experiment, while the run is on its way in.
    pub patch: Option<String>,
    /// The hash under which the archive has that diff, once the run is saved.
    pub patch_sha256: Option<String>,
}

/// One raw log of a run. The archive keeps its bytes under their hash.
#[derive(Debug, Clone, PartialEq)]
pub struct StoredLog {
    pub side: Side,
    /// A relative path with `/` between its parts.
    pub name: String,
    pub sha256: String,
    pub bytes: u64,
}

impl StoredLog {
    /// It is unique within a run.
    pub fn path(&self) -> String {
        self.side.path_of(&self.name)
    }
}

/// Whether a log of this name stays inside the folder that it is written to.
pub fn is_safe_log_name(name: &str) -> bool {
    name.len() <= MAX_LOG_NAME_BYTES
        && !name.contains(char::is_control)
        && name.split(['/', '\\']).all(|part| !matches!(part, "" | "." | ".."))
}

/// When and why a run was withdrawn. Its logs are kept, but it no longer counts.
#[derive(Debug, Clone, PartialEq)]
pub struct Retraction {
    pub time: Timestamp,
    pub by: Option<String>,
    pub note: Option<String>,
}

/// Selects a page of runs. The times are those of the commits.
#[derive(Debug, Clone, Default)]
pub struct RunFilter {
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Includes retracted runs.
    pub all: bool,
    /// Only runs with a lower id than this.
    pub cursor: Option<u32>,
    pub limit: Option<u32>,
}

/// A page of runs, the latest saved first.
#[derive(Debug)]
pub struct RunPage {
    pub runs: Vec<Run>,
    pub next_cursor: Option<String>,
}

/// Two stored commits to compare. Each is given in full or by its start.
#[derive(Debug)]
pub struct CommitPair {
    pub baseline: String,
    pub experiment: String,
    /// Chooses among the experiment's runs. None takes the latest.
    pub machine_type: Option<String>,
    /// Prefers the experiment's runs in this stream.
    pub stream_id: Option<u64>,
}

/// The outcome of a write that is safe to repeat.
pub struct Saved<T> {
    pub value: T,
    /// False when the same had been saved before. The value is then that of the first time.
    pub is_new: bool,
}

/// What a run means for InfluxDB: its results pooled with those of its reruns, and the time of their points.
#[derive(Debug)]
pub struct Publication {
    /// The commit time, plus a nanosecond for each other comparison that took it first.
    pub time: Timestamp,
    /// The runs whose samples are pooled.
    pub run_ids: Vec<u64>,
    pub comparison: Comparison,
}

/// A profile of one side of a run. The archive keeps its bytes like a log's, for as long as the run.
#[derive(Debug, Clone, PartialEq)]
pub struct Attachment {
    pub run_id: u64,
    pub side: Side,
    /// The package, or the end of its path. Empty means all packages.
    pub pkg: String,
    /// The name without `Benchmark`. Empty means all of the package.
    pub benchmark: String,
    /// The file's name, for people.
    pub name: String,
    pub sha256: String,
    /// The prefixes that mark application code.
    pub in_app: Vec<String>,
}

impl Attachment {
    /// Whether this is a profile of the result `name` in `pkg`.
    pub fn covers(&self, pkg: &str, name: &str) -> bool {
        covers(&self.pkg, &self.benchmark, pkg, name)
    }
}

/// Says which results of a run a profile is of, before it becomes an [`Attachment`].
#[derive(Debug, Clone, Default)]
pub struct ProfileTarget {
    /// None means the experiment.
    pub side: Option<Side>,
    /// The package, or the end of its path. None means all packages.
    pub pkg: Option<String>,
    /// None means all of the package.
    pub benchmark: Option<String>,
    /// The file's name, for people.
    pub name: Option<String>,
    /// The prefixes that mark application code, separated by commas.
    pub in_app: Option<String>,
}

impl ProfileTarget {
    /// Whether the profile is one of the result `name` in `pkg`.
    pub fn covers(&self, pkg: &str, name: &str) -> bool {
        covers(
            self.pkg.as_deref().unwrap_or_default(),
            self.benchmark.as_deref().unwrap_or_default(),
            pkg,
            name,
        )
    }
}

/// A profile of a benchmark also covers its sub-benchmarks, and any `-N` ending.
fn covers(profiled_pkg: &str, profiled_benchmark: &str, pkg: &str, name: &str) -> bool {
    let is_in_package = profiled_pkg.is_empty()
        || pkg.strip_suffix(profiled_pkg).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
    let is_named = |name: &str| {
        name.strip_prefix(profiled_benchmark).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    is_in_package && (profiled_benchmark.is_empty() || is_named(name) || is_named(without_cpu_suffix(name)))
}
