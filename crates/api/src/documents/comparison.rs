//! A comparison of benchmark results, as `compare` prints it and the routes of runs return it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_bench as bench;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::documented::documented;

/// The judged results of an experiment against its baseline, with their totals and any warnings.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    metadata: Metadata,
    /// The stored run, if the comparison was saved.
    run_id: Option<u64>,
    /// The address of the comparison's page, if it has one.
    url: Option<String>,
    summary: Summary,
    geomeans: Vec<Geomean>,
    warnings: Vec<Warning>,
    results: Vec<Row>,
}
documented!(struct Comparison = bench::Comparison {
    metadata, run_id, url, summary, geomeans, warnings, results,
} without { scatter });

/// The description of a run: which code was measured, on what machine, and when.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Metadata {
    repository: Option<String>,
    branch: Option<String>,
    /// The commit that the experiment measured.
    commit: Option<String>,
    baseline_commit: Option<String>,
    /// The commit that the benchmarks' own code came from.
    benchmarks_commit: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    commit_time: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    run_time: Option<Timestamp>,
    /// The operating system, as Go spells it.
    goos: Option<String>,
    /// The processor architecture, as Go spells it.
    goarch: Option<String>,
    machine_type: Option<String>,
    cpu: Option<String>,
    /// Further labels. Runs with different tags have separate histories.
    tags: BTreeMap<String, String>,
}
documented!(struct Metadata = bench::Metadata {
    repository, branch, commit, baseline_commit, benchmarks_commit, commit_time, run_time, goos, goarch,
    machine_type, cpu, tags,
});

/// How many results got each verdict.
#[derive(Serialize, Deserialize, ToSchema)]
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
    /// How many of those only repeat another result. It is left out where none does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    derived: Option<Derived>,
}
documented!(struct Summary = bench::Summary {
    total, regressed, failed, suspect, improved, removed, added, inconclusive, unchanged, derived,
});

/// How many results of each verdict are rates that follow from their benchmark's time.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Derived {
    regressed: usize,
    suspect: usize,
    improved: usize,
}
documented!(struct Derived = bench::Derived { regressed, suspect, improved });

/// The result for one benchmark in one unit: both sides' medians, their ratio and the verdict.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Row {
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
    better: Better,
    verdict: Verdict,
    /// The experiment's median over the baseline's; null for a change from zero.
    ratio: Option<f64>,
    /// With `center` and `high`: the 2.5, 50 and 97.5% points of the ratio's bootstrap distribution.
    low: Option<f64>,
    center: Option<f64>,
    high: Option<f64>,
    /// The probability that noise alone would make the sides differ this much.
    p: Option<f64>,
    /// The smallest slowdown, as a ratio, that would have been shown; null where nothing could be tested.
    #[serde(default)]
    detectable: Option<f64>,
    baseline: Option<Estimate>,
    experiment: Option<Estimate>,
    /// Why the result failed, or what it needs to be decided.
    note: Option<Arc<str>>,
    /// Why the policy mutes the result; no gate counts it.
    muted: Option<Arc<str>>,
    /// The function that explains a regression, where both sides were profiled.
    #[serde(default)]
    cause: Option<Arc<str>>,
    /// The unit of the same benchmark whose change this result only repeats, as `B/s` does `sec/op`.
    #[serde(default)]
    derived_from: Option<Arc<str>>,
    /// The series' recent past, where the comparison was saved or was checked against history.
    history: Option<PastNoise>,
}
documented!(struct Row = bench::Row {
    pkg, name, unit, better, verdict, ratio, low, center, high, p, detectable, baseline, experiment, note,
    muted, cause, derived_from, history,
} without { best, ending });

/// The median of one side's samples, with its 95% interval where there are six samples or more.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Estimate {
    /// The number of samples.
    n: usize,
    median: f64,
    low: Option<f64>,
    high: Option<f64>,
}
documented!(struct Estimate = bench::Estimate { n, median, low, high });

/// The recent values of a result's series, and how much they vary from run to run.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct PastNoise {
    /// At up to 20 earlier commits, oldest first: the medians, or ratios where only those were imported.
    /// A check has only the runs that it trusts, without their bursts.
    values: Vec<f32>,
    are_ratios: bool,
    /// The usual relative difference of one run from its level; null while the history is too short.
    noise: Option<f64>,
}
documented!(struct PastNoise = bench::PastNoise { values, are_ratios, noise });

/// The geometric means of one package's results in one unit. Each is null where a value is not positive.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Geomean {
    pkg: Arc<str>,
    unit: Arc<str>,
    better: Better,
    /// How many benchmarks are on both sides; only they enter `ratio`.
    n: usize,
    baseline: Option<f64>,
    experiment: Option<f64>,
    ratio: Option<f64>,
}
documented!(struct Geomean = bench::Geomean { pkg, unit, better, n, baseline, experiment, ratio });

/// The direction in which a unit improves: lower for a time, higher for a throughput.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    Higher,
    Lower,
}
documented!(enum Better = bench::Better { Higher, Lower });

/// What a comparison concludes about one result. The verdicts are listed in order of importance.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The experiment is worse, by more than noise explains.
    Regressed,
    /// The benchmark failed in the experiment, or a failure kept it from running.
    Failed,
    /// The sides differ, in either direction, but not by enough to rule out noise.
    Suspect,
    /// The experiment is better, by more than noise explains.
    Improved,
    /// Only the baseline has the result.
    Removed,
    /// Only the experiment has the result.
    Added,
    /// There are too few samples for any difference to show, or `measure` left the result undecided.
    Inconclusive,
    Unchanged,
}
documented!(enum Verdict = bench::Verdict {
    Regressed, Failed, Suspect, Improved, Removed, Added, Inconclusive, Unchanged,
});

/// A problem that did not stop a comparison, with the file and line of its cause where it has one.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Warning {
    code: WarningCode,
    message: String,
    file: Option<Arc<str>>,
    line: Option<u64>,
}
documented!(struct Warning = bench::Warning { code, message, file, line });

/// The kind of a warning. Scripts can rely on it, whereas a message may be reworded.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    /// A line or a JSON document could not be read.
    BadLine,
    /// A value is not finite, or comes from a run that failed or was skipped.
    BadValue,
    /// A file holds no results.
    SkippedFile,
    /// The experiment's log stops without `PASS` or `FAIL`.
    CutOff,
    /// Two `Unit` lines contradict each other.
    UnitConflict,
    /// A setting changes within one side.
    MixedConfiguration,
    /// The sides ran on different machines, or the baseline is not the one that the experiment names.
    DifferentConfiguration,
    BaselineFailed,
    /// A value varies although its unit has `assume=exact`.
    InexactCounter,
    TooFewSamples,
    /// The machine's speed wandered during the runs.
    MachineDrift,
    /// The baseline's log is the same as in the previous run.
    CachedBaseline,
    /// Too few processes ran to show the noise between runs.
    FewProcesses,
    /// There are too few samples, because the harness keeps only one figure of each run.
    SummaryOnly,
    /// `measure` stopped before it could show a regression or rule it out.
    Undecided,
    /// `check` found no stored run to use as the baseline.
    NoHistory,
    /// `check` used a commit before the merge base, which has no run.
    OlderBaseline,
    /// `check` has too few points of history to judge some results.
    ShortHistory,
    /// `measure` ended early, and the comparison covers only the rounds before that.
    Unfinished,
    /// The samples scatter as they do when other work disturbs the machine.
    DisturbedMachine,
    /// `check --confirm` could not measure some results again, so their verdicts stand.
    Unconfirmed,
    SameName,
}
documented!(enum WarningCode = bench::WarningCode {
    BadLine, BadValue, SkippedFile, CutOff, UnitConflict, MixedConfiguration, DifferentConfiguration,
    BaselineFailed, InexactCounter, TooFewSamples, MachineDrift, CachedBaseline, FewProcesses, SummaryOnly,
    Undecided, NoHistory, OlderBaseline, ShortHistory, Unfinished, DisturbedMachine, Unconfirmed,
    SameName,
});
