//! Saved runs, with their logs and their profiles.

use jiff::Timestamp;
use perftrail_bench as bench;
use perftrail_model::{self as model, Convert};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::comparison::{Comparison, Metadata, Summary};
use crate::documented::documented;

/// A saved run: what it measured, what it found, and whether it still counts.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Run {
    id: u64,
    metadata: Metadata,
    summary: Option<Summary>,
    retracted: Option<Retraction>,
    /// Why there is no summary: a log in the archive could not be read.
    damage: Option<String>,
    /// It came from another tool, and has no samples.
    imported: bool,
    /// It is a merge queue's, and joins the history once its commit has reached the branch.
    #[serde(default)]
    queued: bool,
    /// What git or the CI system said of its commit.
    #[serde(default)]
    commit: Option<Commit>,
}
// Clients get the nanosecond as part of a publication's time.
documented!(struct Run = model::Run {
    id, metadata, summary, retracted, damage, imported, queued, commit,
} without { nanosecond });

/// A page of runs, the latest saved first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunList {
    runs: Vec<Run>,
    next_cursor: Option<String>,
}
documented!(struct RunList = model::RunPage { runs, next_cursor });

/// Selects a page of runs.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunFilter {
    repository: Option<String>,
    branch: Option<String>,
    /// The earliest commit time.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    /// The latest commit time.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    /// Include retracted runs.
    #[serde(default)]
    all: bool,
    /// The `next_cursor` of the previous page.
    cursor: Option<u32>,
    limit: Option<u32>,
}
documented!(struct RunFilter = model::RunFilter { repository, branch, since, until, all, cursor, limit });

/// The settings that a run is saved with. They are no part of its identity.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct RunContext {
    /// The text of `perftrail.toml`.
    policy: Option<String>,
    /// The branch whose history this one starts from.
    history_branch: Option<String>,
    /// The repository's web page, for links to commits.
    repository_url: Option<String>,
    /// An old result, of which no one is notified.
    is_backfill: bool,
    is_imported: bool,
    lineage: Lineage,
    /// What `git diff --function-context` prints for the two commits. It gives a regression its hunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}
documented!(struct RunContext = model::RunContext {
    policy, history_branch, repository_url, is_backfill, is_imported, lineage, patch,
} without { patch_sha256 });

/// Where a run's commit stands in its repository. Without it, the run is ordered by its commit's time.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Lineage {
    /// The commit's full hash.
    hash: Option<String>,
    /// The latest commit of the run's branch.
    branch_tip: Option<String>,
    /// The first-parent lines of the commit and of the tip: at most 10,000 commits.
    commits: Vec<Commit>,
    is_pull_request: bool,
    /// A merge queue made the commit, which is not on the branch yet.
    is_queued: bool,
}
documented!(struct Lineage = bench::Lineage { hash, branch_tip, commits, is_pull_request, is_queued });

/// One commit of a measured repository.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Commit {
    id: String,
    #[serde(default)]
    parents: Vec<String>,
    /// An earlier commit of its branch, where its parents are unknown.
    after: Option<String>,
    subject: Option<String>,
    author: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
}
documented!(struct Commit = bench::Commit { id, parents, after, subject, author, tags });

/// One of the two things that a comparison compares.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Baseline,
    Experiment,
}
documented!(enum Side = model::Side { Baseline, Experiment });

/// One raw log of a run, which is fetched by its hash.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct StoredLog {
    side: Side,
    /// A relative path with `/` between its parts.
    name: String,
    sha256: String,
    bytes: u64,
}
documented!(struct StoredLog = model::StoredLog { side, name, sha256, bytes });

/// The raw logs of both sides of a run.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunLogs {
    logs: Vec<StoredLog>,
}
documented!(list RunLogs.logs = model::StoredLog);

/// A request to withdraw a run.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Retract {
    pub note: Option<String>,
}

/// When and why a run was withdrawn.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Retraction {
    #[schema(value_type = String, format = DateTime)]
    time: Timestamp,
    note: Option<String>,
    by: Option<String>,
}
documented!(struct Retraction = model::Retraction { time, note, by });

/// What InfluxDB gets of a run: its results pooled with those of its reruns, and their points' time.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Publication {
    /// The commit time, plus a nanosecond for each other comparison that took it first.
    #[schema(value_type = String, format = DateTime)]
    time: Timestamp,
    /// The runs of the same commits whose samples are pooled.
    run_ids: Vec<u64>,
    comparison: Comparison,
}
documented!(struct Publication = model::Publication { time, run_ids, comparison });

/// Two stored commits to compare. Each is given in full or by its start.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Commits {
    baseline: String,
    experiment: String,
    /// Needed where the experiment was measured in several ways. Default: as in its latest run.
    machine_type: Option<String>,
}

impl Convert<model::CommitPair> for Commits {
    fn convert(&self) -> model::CommitPair {
        model::CommitPair {
            baseline: self.baseline.clone(),
            experiment: self.experiment.clone(),
            machine_type: self.machine_type.clone(),
            stream_id: None,
        }
    }
}

/// Where a pull request branched off.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Ancestry {
    /// The merge base, and then its ancestors, the nearest first.
    commits: Vec<String>,
    /// Its history is preferred to that of other branches with these commits.
    branch: Option<String>,
}
documented!(struct Ancestry = model::Ancestry { commits, branch });

/// Results that were judged by the stored history of their merge base.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Checked {
    #[serde(flatten)]
    comparison: Comparison,
    /// The runs of the commit that served as the baseline.
    baseline_run_ids: Vec<u64>,
}
documented!(struct Checked = model::Checked { comparison, baseline_run_ids });

/// A profile of one side of a run. Its bytes are kept like a log's.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Attachment {
    run_id: u64,
    side: Side,
    /// The package, or the end of its path; empty for all.
    pkg: String,
    /// Without `Benchmark`; empty for all of the package.
    benchmark: String,
    name: String,
    sha256: String,
    /// Prefixes of application code.
    #[serde(default)]
    in_app: Vec<String>,
}
documented!(struct Attachment = model::Attachment { run_id, side, pkg, benchmark, name, sha256, in_app });

/// The profiles of both sides of a run.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct AttachmentList {
    profiles: Vec<Attachment>,
}
documented!(list AttachmentList.profiles = model::Attachment);

/// Says which results of a run a profile is of.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ProfileTarget {
    /// Default: the experiment.
    #[param(inline)]
    side: Option<Side>,
    /// A package, or the end of its path. Default: all.
    pkg: Option<String>,
    /// Default: all of the package.
    benchmark: Option<String>,
    /// The file's name, for people.
    name: Option<String>,
    /// Prefixes of application code, separated by commas.
    in_app: Option<String>,
}
documented!(struct ProfileTarget = model::ProfileTarget { side, pkg, benchmark, name, in_app });
