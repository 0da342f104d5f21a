//! What a measurement set out to do, which judging needs besides its samples.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::metric::Better;

/// The slowdowns that a measurement set out to show or rule out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    pub percent: f64,
    #[serde(default)]
    pub exceptions: Vec<Exception>,
}

/// What the policy said about one series at the time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    pub pkg: String,
    pub name: String,
    pub unit: String,
    pub percent: Option<f64>,
    pub better: Option<Better>,
    pub is_muted: bool,
}

/// The thresholds of a measurement, and what its rounds cost.
#[derive(Debug, Default)]
pub(crate) struct MeasurementPlan {
    pub thresholds: Thresholds,
    pub round_seconds: Option<f64>,
    /// By package and name.
    pub benchmarks: BTreeMap<(String, String), BenchmarkPlan>,
}

/// The part of a plan that differs between benchmarks.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BenchmarkPlan {
    /// How many layouts of the code a regression has to hold in.
    pub layouts: u32,
    /// How long a round took, for both sides together.
    pub round_seconds: f64,
}
