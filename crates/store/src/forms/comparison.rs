//! The stored form of a run's results. Only the index keeps it, since it follows from the run's logs.

use std::sync::Arc;

use perftrail_bench as bench;
use perftrail_model::mirror;
use serde::{Deserialize, Serialize};

use super::runs::Metadata;
use super::stored::stored;

/// Is kept compressed in the index's table `comparisons`.
#[derive(Serialize, Deserialize)]
pub struct Comparison {
    metadata: Metadata,
    run_id: Option<u64>,
    url: Option<String>,
    summary: Summary,
    geomeans: Vec<Geomean>,
    warnings: Vec<Warning>,
    results: Vec<Row>,
}
stored!(struct Comparison = bench::Comparison {
    metadata, run_id, url, summary, geomeans, warnings, results,
} without { scatter });

/// Is also kept in the table `runs`, so that a list need not read the comparisons.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    total: usize,
    regressed: usize,
    failed: usize,
    suspect: usize,
    improved: usize,
    removed: usize,
    added: usize,
    inconclusive: usize,
    unchanged: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    derived: Option<Derived>,
}
stored!(struct Summary = bench::Summary {
    total, regressed, failed, suspect, improved, removed, added, inconclusive, unchanged, derived,
});

#[derive(Serialize, Deserialize)]
struct Derived {
    regressed: usize,
    suspect: usize,
    improved: usize,
}
mirror!(struct Derived = bench::Derived { regressed, suspect, improved });

#[derive(Serialize, Deserialize)]
struct Row {
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
    better: Better,
    verdict: Verdict,
    ratio: Option<f64>,
    low: Option<f64>,
    center: Option<f64>,
    high: Option<f64>,
    p: Option<f64>,
    #[serde(default)]
    detectable: Option<f64>,
    baseline: Option<Estimate>,
    experiment: Option<Estimate>,
    note: Option<Arc<str>>,
    muted: Option<Arc<str>>,
    cause: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    derived_from: Option<Arc<str>>,
    history: Option<PastNoise>,
}
mirror!(struct Row = bench::Row {
    pkg, name, unit, better, verdict, ratio, low, center, high, p, detectable, baseline, experiment, note,
    muted, cause, derived_from, history,
} without { best, ending });

#[derive(Serialize, Deserialize)]
struct Estimate {
    n: usize,
    median: f64,
    low: Option<f64>,
    high: Option<f64>,
}
mirror!(struct Estimate = bench::Estimate { n, median, low, high });

#[derive(Serialize, Deserialize)]
struct PastNoise {
    values: Vec<f32>,
    are_ratios: bool,
    noise: Option<f64>,
}
mirror!(struct PastNoise = bench::PastNoise { values, are_ratios, noise });

#[derive(Serialize, Deserialize)]
struct Geomean {
    pkg: Arc<str>,
    unit: Arc<str>,
    better: Better,
    n: usize,
    baseline: Option<f64>,
    experiment: Option<f64>,
    ratio: Option<f64>,
}
mirror!(struct Geomean = bench::Geomean { pkg, unit, better, n, baseline, experiment, ratio });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Better {
    Higher,
    Lower,
}
mirror!(enum Better = bench::Better { Higher, Lower });

/// Is kept with each result, and with each series of a change.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Regressed,
    Failed,
    Suspect,
    Improved,
    Removed,
    Added,
    Inconclusive,
    Unchanged,
}
mirror!(enum Verdict = bench::Verdict {
    Regressed, Failed, Suspect, Improved, Removed, Added, Inconclusive, Unchanged,
});

#[derive(Serialize, Deserialize)]
struct Warning {
    code: WarningCode,
    message: String,
    file: Option<Arc<str>>,
    line: Option<u64>,
}
mirror!(struct Warning = bench::Warning { code, message, file, line });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WarningCode {
    BadLine,
    BadValue,
    SkippedFile,
    CutOff,
    UnitConflict,
    MixedConfiguration,
    DifferentConfiguration,
    BaselineFailed,
    InexactCounter,
    TooFewSamples,
    MachineDrift,
    CachedBaseline,
    FewProcesses,
    SummaryOnly,
    Undecided,
    NoHistory,
    OlderBaseline,
    ShortHistory,
    Unfinished,
    DisturbedMachine,
    Unconfirmed,
    SameName,
}
mirror!(enum WarningCode = bench::WarningCode {
    BadLine, BadValue, SkippedFile, CutOff, UnitConflict, MixedConfiguration, DifferentConfiguration,
    BaselineFailed, InexactCounter, TooFewSamples, MachineDrift, CachedBaseline, FewProcesses, SummaryOnly,
    Undecided, NoHistory, OlderBaseline, ShortHistory, Unfinished, DisturbedMachine, Unconfirmed,
    SameName,
});
