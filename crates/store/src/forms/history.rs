//! The stored forms of points, and of the rows that an import brings.

use jiff::Timestamp;
use perftrail_model::{self as model, Convert};
use serde::{Deserialize, Serialize};

use super::runs::RunContext;
use super::stored::{Stored, decode_bytes, encode, stored};

/// Is kept in the index's table `points`, whose own columns hold the two ids.
#[derive(Serialize, Deserialize)]
pub struct Point {
    commit: String,
    commit_time: Timestamp,
    baseline_commit: Option<String>,
    run_ids: Vec<u64>,
    run_time: Timestamp,
    context: RunContext,
}

impl Stored for model::Point {
    type Form = Point;
}

impl Convert<Point> for model::Point {
    fn convert(&self) -> Point {
        Point {
            commit: self.commit.clone(),
            commit_time: self.commit_time,
            baseline_commit: self.baseline_commit.clone(),
            run_ids: self.run_ids.clone(),
            run_time: self.run_time,
            context: self.context.convert(),
        }
    }
}

impl Convert<model::Point> for Point {
    fn convert(&self) -> model::Point {
        model::Point {
            id: 0,
            stream_id: 0,
            commit: self.commit.clone(),
            commit_time: self.commit_time,
            baseline_commit: self.baseline_commit.clone(),
            run_ids: self.run_ids.clone(),
            run_time: self.run_time,
            context: self.context.convert(),
        }
    }
}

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
