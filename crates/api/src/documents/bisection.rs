//! What `perftrail bisect` found out about a change in the inbox.

use std::sync::Arc;

use perftrail_model as model;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::cause::{Candidate, Cause};
use crate::documented::documented;

/// The answer of a bisection. A later one replaces it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Bisection {
    outcome: BisectionOutcome,
    /// The ends of the range that was searched.
    good: String,
    bad: String,
    /// The worst first.
    culprits: Vec<Culprit>,
    /// The commits that may hold a slowdown which was not narrowed down to one, oldest first.
    candidates: Vec<Candidate>,
    /// The machine that measured, which may not be the change's.
    machine_type: Option<String>,
}
documented!(struct Bisection = model::Bisection { outcome, good, bad, culprits, candidates, machine_type });

/// A bisection's answer in one word. `no_change` means that the change did not reproduce.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BisectionOutcome {
    Found,
    Range,
    NoChange,
}
documented!(enum BisectionOutcome = model::BisectionOutcome { Found, Range, NoChange });

/// A commit that was confirmed to be slower than its parent.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Culprit {
    #[serde(flatten)]
    commit: Candidate,
    previous_commit: String,
    /// The run that measured it against that commit, and has the profiles.
    run_id: u64,
    /// Its worst regressions in that run. The server works these out, and the cause.
    #[serde(default)]
    results: Vec<SlowedResult>,
    cause: Option<Cause>,
}
documented!(struct Culprit = model::Culprit { commit, previous_commit, run_id, results, cause } without { patch_sha256 });

/// One result that a culprit made worse.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SlowedResult {
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
    /// Null for a rise from zero.
    ratio: Option<f64>,
}
documented!(struct SlowedResult = model::SlowedResult { pkg, name, unit, ratio });

/// A bisection that is to be saved.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewBisection {
    #[serde(flatten)]
    bisection: Bisection,
    /// For each culprit, what `git diff --function-context` prints for it.
    #[serde(default)]
    patches: Vec<String>,
}
documented!(struct NewBisection = model::NewBisection { bisection, patches });
