//! Benchmarks over time, and histories that come from other tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_model as model;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::comparison::{Estimate, Metadata};
use crate::documented::documented;

/// Selects the series of one benchmark. The times are those of the commits.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// With or without its `-N` ending; a parent also finds its sub-benchmarks.
    name: String,
    pkg: Option<String>,
    unit: Option<String>,
    repository: Option<String>,
    branch: Option<String>,
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    /// Only this many of each series' latest points.
    limit: Option<u32>,
    /// Leave out sub-benchmarks and other `-N` endings.
    #[serde(default)]
    exact: bool,
}
documented!(struct HistoryQuery = model::HistoryQuery {
    name, pkg, unit, repository, branch, since, until, limit, exact,
});

/// The series that a query has found.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct History {
    series: Vec<HistorySeries>,
}
documented!(list History.series = model::HistorySeries);

/// One benchmark in one unit, branch and kind of machine, with its points from the oldest on.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct HistorySeries {
    repository: Option<String>,
    branch: Option<String>,
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
    goos: Option<String>,
    goarch: Option<String>,
    machine_type: Option<String>,
    tags: BTreeMap<String, String>,
    points: Vec<HistoryPoint>,
    /// How many measured commits are left out, since they are not on the branch's first-parent line.
    #[serde(default)]
    off_branch: usize,
}
documented!(struct HistorySeries = model::HistorySeries {
    repository, branch, pkg, name, unit, goos, goarch, machine_type, tags, points, off_branch,
});

/// A series' result at one commit.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct HistoryPoint {
    commit: String,
    #[schema(value_type = String, format = DateTime)]
    commit_time: Timestamp,
    baseline_commit: Option<String>,
    /// A fixed baseline ends here, so ratios before and from this point on are not comparable.
    baseline_moved: bool,
    /// Its samples scatter far more than this machine's usually do, so changes are not looked for in it.
    #[serde(default)]
    disturbed: bool,
    run_ids: Vec<u64>,
    /// For an imported point, `n` is 0.
    value: Option<Estimate>,
    ratio: Option<Ratio>,
}
documented!(struct HistoryPoint = model::HistoryPoint {
    commit, commit_time, baseline_commit, baseline_moved, disturbed, run_ids, value, ratio,
});

/// The experiment over the baseline, with its 95% interval.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Ratio {
    low: f64,
    center: f64,
    high: f64,
}
documented!(struct Ratio = model::Ratio { low, center, high });

/// The points that another tool published for one commit.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Import {
    metadata: Metadata,
    rows: Vec<ImportedRow>,
}
documented!(struct Import = model::Import { metadata, rows });

/// One imported result: a ratio with its interval, but no samples.
#[derive(Serialize, Deserialize, ToSchema)]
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
documented!(struct ImportedRow = model::ImportedRow {
    pkg, name, unit, low, center, high, baseline_median, experiment_median,
});
