//! What `perftrail bisect` found out about a change in the inbox.

use std::sync::Arc;

use crate::cause::{Candidate, Cause};

/// The answer of a bisection. A later one replaces it.
#[derive(Debug, Clone)]
pub struct Bisection {
    pub outcome: BisectionOutcome,
    /// The ends of the range that was searched.
    pub good: String,
    pub bad: String,
    /// The worst first.
    pub culprits: Vec<Culprit>,
    /// The commits that may hold a slowdown which was not narrowed down to one, oldest first.
    pub candidates: Vec<Candidate>,
    /// The machine that measured, which may not be the change's.
    pub machine_type: Option<String>,
}

/// A bisection's answer in one word.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum BisectionOutcome {
    Found,
    Range,
    /// The change did not reproduce.
    NoChange,
}

/// A commit that was confirmed to be slower than its parent.
#[derive(Debug, Clone)]
pub struct Culprit {
    pub commit: Candidate,
    pub previous_commit: String,
    /// The run that measured it against that commit, and has the profiles.
    pub run_id: u64,
    /// Its worst regressions in that run.
    pub results: Vec<SlowedResult>,
    pub cause: Option<Cause>,
    /// The hash under which the archive has the diff of the two commits.
    pub patch_sha256: Option<String>,
}

/// One result that a culprit made worse.
#[derive(Debug, Clone)]
pub struct SlowedResult {
    pub pkg: Arc<str>,
    pub name: Arc<str>,
    pub unit: Arc<str>,
    /// None for a rise from zero.
    pub ratio: Option<f64>,
}

/// A bisection that is to be saved. The service works out each culprit's results and cause.
pub struct NewBisection {
    pub bisection: Bisection,
    /// For each culprit, the diff of its source.
    pub patches: Vec<String>,
}
