//! Questions about benchmark history and their answers, and histories that come from other tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_bench::{Comparison, Estimate, Metadata};

/// Selects the series of one benchmark. The times are those of the commits.
#[derive(Debug, Default)]
pub struct HistoryQuery {
    /// The name with or without its `-N` ending. A parent also finds its sub-benchmarks.
    pub name: String,
    pub pkg: Option<String>,
    pub unit: Option<String>,
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Keeps only this many of each series' latest points.
    pub limit: Option<u32>,
    /// Leaves out sub-benchmarks and other `-N` endings.
    pub exact: bool,
}

/// One benchmark in one unit and one stream, over time.
#[derive(Debug)]
pub struct HistorySeries {
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub pkg: Arc<str>,
    pub name: Arc<str>,
    pub unit: Arc<str>,
    pub goos: Option<String>,
    pub goarch: Option<String>,
    pub machine_type: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// Oldest first.
    pub points: Vec<HistoryPoint>,
    /// See [`BranchPoints::off_branch`](crate::BranchPoints::off_branch).
    pub off_branch: usize,
}

/// A series' result at one commit.
#[derive(Debug)]
pub struct HistoryPoint {
    pub commit: String,
    pub commit_time: Timestamp,
    pub baseline_commit: Option<String>,
    /// A fixed baseline ends here, so the ratios before this point cannot be compared with those from it on.
    pub baseline_moved: bool,
    /// Other work on the machine disturbed its run, so changes are not looked for in it.
    pub disturbed: bool,
    pub run_ids: Vec<u64>,
    /// An imported point has no samples, so its `n` is 0.
    pub value: Option<Estimate>,
    pub ratio: Option<Ratio>,
}

/// The experiment over the baseline, with its 95% interval.
#[derive(Debug, Clone, Copy)]
pub struct Ratio {
    pub low: f64,
    pub center: f64,
    pub high: f64,
}

/// Where a pull request branched off, which tells `check` which stored point is its baseline.
#[derive(Debug, Default)]
pub struct Ancestry {
    /// The merge base and then its ancestors, the nearest first.
    pub commits: Vec<String>,
    /// This branch's history is preferred to that of others with the same commits.
    pub branch: Option<String>,
}

/// The outcome of `check`: results judged by a stored history.
#[derive(Debug)]
pub struct Checked {
    pub comparison: Comparison,
    /// The runs of the commit that served as the baseline.
    pub baseline_run_ids: Vec<u64>,
}

/// The points that another tool published for one commit.
#[derive(Debug)]
pub struct Import {
    pub metadata: Metadata,
    pub rows: Vec<ImportedRow>,
}

/// One imported result: a ratio with its interval, but no samples.
#[derive(Debug)]
pub struct ImportedRow {
    pub pkg: String,
    pub name: String,
    pub unit: String,
    pub low: f64,
    pub center: f64,
    pub high: f64,
    pub baseline_median: Option<f64>,
    pub experiment_median: Option<f64>,
}
