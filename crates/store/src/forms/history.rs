//! The stored forms of points, and of the rows that an import brings.

use jiff::Timestamp;
use perftrail_model as model;
use serde::{Deserialize, Serialize};

use super::runs::RunContext;
use super::stored::{decode_bytes, encode, stored};

/// Is kept in the index's table `points`, whose own columns hold the two ids.
#[derive(Serialize, Deserialize)]
pub struct Point {
    commit: String,
    commit_time: Timestamp,
    baseline_commit: Option<String>,
    run_ids: Vec<u64>,
    run_time: Timestamp,
    context: RunContext,
    #[serde(default)]
    scatter: Option<f64>,
}
stored!(struct Point = model::Point {
    commit, commit_time, baseline_commit, run_ids, run_time, context, scatter,
} without { id, stream_id });

/// An imported run has one log in the archive, which is a JSON list of these.
#[derive(Serialize, Deserialize)]
pub struct ImportedRow {
    pkg: String,
    name: String,
    unit: String,
    low: f64,
    center: f64,
    high: f64,
    baseline_median: Option<f64>,
    experiment_median: Option<f64>,
}
stored!(struct ImportedRow = model::ImportedRow {
    pkg, name, unit, low, center, high, baseline_median, experiment_median,
});

/// Makes the log of an imported run.
pub fn encode_imported_rows(rows: Vec<model::ImportedRow>) -> serde_json::Result<String> {
    encode(&rows)
}

pub fn decode_imported_rows(log: &[u8]) -> serde_json::Result<Vec<model::ImportedRow>> {
    decode_bytes(log)
}
