//! The stored forms of runs, their logs and their profiles.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perftrail_bench as bench;
use perftrail_model as model;
use serde::{Deserialize, Serialize};

use super::stored::stored;

/// The body of the event `run_saved`.
#[derive(Serialize, Deserialize)]
pub struct SavedRun {
    id: u64,
    project_id: u64,
    identity: String,
    nanosecond: u32,
    metadata: Metadata,
    logs: Vec<StoredLog>,
    #[serde(default)]
    context: RunContext,
}
stored!(struct SavedRun = model::SavedRun { id, project_id, identity, nanosecond, metadata, logs, context });

/// Is kept with each run. The index also finds a stream by this form's text, and reads its keys in SQL.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    repository: Option<String>,
    branch: Option<String>,
    commit: Option<String>,
    baseline_commit: Option<String>,
    benchmarks_commit: Option<String>,
    commit_time: Option<Timestamp>,
    run_time: Option<Timestamp>,
    goos: Option<String>,
    goarch: Option<String>,
    machine_type: Option<String>,
    cpu: Option<String>,
    tags: BTreeMap<String, String>,
}
stored!(struct Metadata = bench::Metadata {
    repository, branch, commit, baseline_commit, benchmarks_commit, commit_time, run_time, goos, goarch,
    machine_type, cpu, tags,
});

/// Is kept with each run and each point. The index reads some of its keys in SQL.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunContext {
    policy: Option<String>,
    history_branch: Option<String>,
    repository_url: Option<String>,
    is_backfill: bool,
    is_imported: bool,
    lineage: Lineage,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_sha256: Option<String>,
}
stored!(struct RunContext = model::RunContext {
    policy, history_branch, repository_url, is_backfill, is_imported, lineage, patch_sha256,
} without { patch });

/// Is part of a run's context. Its `commits` are only those of which the run had something new to say.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Lineage {
    hash: Option<String>,
    branch_tip: Option<String>,
    commits: Vec<Commit>,
    is_pull_request: bool,
    is_queued: bool,
}
model::mirror!(struct Lineage = bench::Lineage { hash, branch_tip, commits, is_pull_request, is_queued });

/// Is kept in a run's lineage, and in the index's table `commits`.
#[derive(Serialize, Deserialize)]
pub struct Commit {
    id: String,
    parents: Vec<String>,
    after: Option<String>,
    subject: Option<String>,
    author: Option<String>,
    tags: Vec<String>,
}
stored!(struct Commit = bench::Commit { id, parents, after, subject, author, tags });

/// An entry in a run's list of logs.
#[derive(Serialize, Deserialize)]
pub struct StoredLog {
    side: Side,
    name: String,
    sha256: String,
    bytes: u64,
}
stored!(struct StoredLog = model::StoredLog { side, name, sha256, bytes });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Side {
    Baseline,
    Experiment,
}
model::mirror!(enum Side = model::Side { Baseline, Experiment });

/// Is kept in the event `run_retracted`, and in the index's table `runs`.
#[derive(Serialize, Deserialize)]
pub struct Retraction {
    time: Timestamp,
    note: Option<String>,
    by: Option<String>,
}
stored!(struct Retraction = model::Retraction { time, note, by });

/// The body of the event `profile_attached`. Its text is also a key of the index's table `attachments`.
#[derive(Serialize, Deserialize)]
pub struct Attachment {
    run_id: u64,
    side: Side,
    pkg: String,
    benchmark: String,
    name: String,
    sha256: String,
    #[serde(default)]
    in_app: Vec<String>,
}
stored!(struct Attachment = model::Attachment { run_id, side, pkg, benchmark, name, sha256, in_app });
