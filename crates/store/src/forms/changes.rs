//! The stored forms of changes, and of the decisions about them.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_model::{self as model, Convert, mirror};
use serde::{Deserialize, Serialize};

use super::comparison::Verdict;
use super::profiles::Unit;
use super::stored::{Stored, stored};

/// The part of a change that follows from its stream's history. Only the index keeps it, in the column
/// `changes.finding`; the id and the triage are in the same row.
#[derive(Serialize, Deserialize)]
pub struct Change {
    kind: ChangeKind,
    commit: Option<String>,
    commit_time: Timestamp,
    previous_commit: Option<String>,
    #[serde(default)]
    candidates: Vec<Candidate>,
    #[serde(default)]
    has_all_candidates: bool,
    series: Vec<ChangedSeries>,
    owners: BTreeSet<String>,
    is_recovered: bool,
    machine_may_be_the_cause: bool,
}

impl Stored for model::Change {
    type Form = Change;
}

impl Convert<Change> for model::Change {
    fn convert(&self) -> Change {
        Change {
            kind: self.kind.convert(),
            commit: self.commit.clone(),
            commit_time: self.commit_time,
            previous_commit: self.previous_commit.clone(),
            candidates: self.candidates.convert(),
            has_all_candidates: self.has_all_candidates,
            series: self.series.convert(),
            owners: self.owners.clone(),
            is_recovered: self.is_recovered,
            machine_may_be_the_cause: self.machine_may_be_the_cause,
        }
    }
}

impl Convert<model::Change> for Change {
    fn convert(&self) -> model::Change {
        model::Change {
            commit: self.commit.clone(),
            previous_commit: self.previous_commit.clone(),
            candidates: self.candidates.convert(),
            has_all_candidates: self.has_all_candidates,
            series: self.series.convert(),
            owners: self.owners.clone(),
            is_recovered: self.is_recovered,
            machine_may_be_the_cause: self.machine_may_be_the_cause,
            ..model::Change::new(self.kind.convert(), self.commit_time)
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Candidate {
    commit: String,
    subject: Option<String>,
    author: Option<String>,
    tags: Vec<String>,
    url: Option<String>,
}
mirror!(struct Candidate = model::Candidate { commit, subject, author, tags, url });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ChangeKind {
    Regression,
    Failure,
    Missing,
    Quiet,
    Drift,
    Improvement,
}
mirror!(enum ChangeKind = model::ChangeKind { Regression, Failure, Missing, Quiet, Drift, Improvement });

#[derive(Serialize, Deserialize)]
struct ChangedSeries {
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
    ratio: Option<f64>,
    verdict: Verdict,
    recovered: bool,
    cause: Option<Cause>,
}
mirror!(struct ChangedSeries = model::ChangedSeries { pkg, name, unit, ratio, verdict, recovered, cause });

/// Is kept with a change's series, and in the index's table `memos`.
#[derive(Serialize, Deserialize)]
pub struct Cause {
    #[serde(flatten)]
    function: TreeFunction,
    share: f64,
    ratio: Option<f64>,
}
stored!(struct Cause = model::Cause { function, share, ratio });

#[derive(Serialize, Deserialize)]
struct TreeFunction {
    fingerprint: String,
    package: Arc<str>,
    name: Arc<str>,
    file: Option<Arc<str>>,
    line: Option<u32>,
    in_app: bool,
}
mirror!(struct TreeFunction = perftrail_profile::TreeFunction {
    fingerprint, package, name, file, line, in_app,
});

/// Is kept in the event `production_changed`, and in the index's table `production_changes`.
#[derive(Serialize, Deserialize)]
pub struct ProductionStep {
    function: TreeFunction,
    sample_type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unit: Option<Unit>,
    ratio: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rate: Option<f64>,
    release: Option<String>,
    previous_release: Option<String>,
    transaction: Option<String>,
    environment: Option<String>,
    service: Option<String>,
    since: Timestamp,
    time: Timestamp,
    until: Timestamp,
    step_seconds: i64,
    recovered: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    curve: Option<Curve>,
}
stored!(struct ProductionStep = model::ProductionStep {
    function, sample_type, unit, ratio, rate, release, previous_release, transaction, environment, service, since, time,
    until, step_seconds, recovered, curve,
});

#[derive(Serialize, Deserialize)]
struct Curve {
    is_per_second: bool,
    points: Vec<CurvePoint>,
}
mirror!(struct Curve = model::Curve { is_per_second, points });

#[derive(Serialize, Deserialize)]
struct CurvePoint {
    second: i64,
    value: f64,
}
mirror!(struct CurvePoint = model::CurvePoint { second, value });

/// Is kept in the event `changes_anchored`, and in the index's table `changes`.
#[derive(Serialize, Deserialize)]
pub struct Anchor {
    id: u64,
    kind: ChangeKind,
    commit: String,
    commit_time: Timestamp,
    #[serde(default)]
    other_end: Option<String>,
    witnesses: Vec<SeriesKey>,
    #[serde(default)]
    follows: Option<u64>,
    is_news: bool,
}
stored!(struct Anchor = model::Anchor { id, kind, commit, commit_time, other_end, witnesses, follows, is_news });

/// Names one of an anchor's witnesses.
#[derive(Serialize, Deserialize)]
pub struct SeriesKey {
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
}
stored!(struct SeriesKey = perftrail_bench::SeriesKey { pkg, name, unit });

/// Is kept in the event `change_triaged`, and beside its change in the index.
#[derive(Serialize, Deserialize)]
pub struct Triage {
    state: ChangeState,
    note: Option<String>,
    link: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    decided: Option<Signature>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    edited: Option<Signature>,
    #[serde(default)]
    revision: u64,
}
stored!(struct Triage = model::Triage { state, note, link, decided, edited, revision });

#[derive(Serialize, Deserialize)]
struct Signature {
    by: Option<String>,
    time: Timestamp,
}
mirror!(struct Signature = model::Signature { by, time });

/// Is kept with the triage of a change that is accepted or dismissed.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    series: Vec<ChangedSeries>,
    is_suite_wide: bool,
}
stored!(struct Seen = model::Seen { series, is_suite_wide });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ChangeState {
    Open,
    Accepted,
    Dismissed,
    Recovered,
}
mirror!(enum ChangeState = model::ChangeState { Open, Accepted, Dismissed, Recovered });

/// Is kept in the event `change_bisected`, and beside its change in the index.
#[derive(Serialize, Deserialize)]
pub struct Bisection {
    outcome: BisectionOutcome,
    good: String,
    bad: String,
    culprits: Vec<Culprit>,
    candidates: Vec<Candidate>,
    machine_type: Option<String>,
}
stored!(struct Bisection = model::Bisection { outcome, good, bad, culprits, candidates, machine_type });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BisectionOutcome {
    Found,
    Range,
    NoChange,
}
mirror!(enum BisectionOutcome = model::BisectionOutcome { Found, Range, NoChange });

#[derive(Serialize, Deserialize)]
struct Culprit {
    commit: Candidate,
    previous_commit: String,
    run_id: u64,
    results: Vec<SlowedResult>,
    cause: Option<Cause>,
    patch_sha256: Option<String>,
}
mirror!(struct Culprit = model::Culprit { commit, previous_commit, run_id, results, cause, patch_sha256 });

#[derive(Serialize, Deserialize)]
struct SlowedResult {
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
    ratio: Option<f64>,
}
mirror!(struct SlowedResult = model::SlowedResult { pkg, name, unit, ratio });

/// Is kept in the event `delivered`. Its text, with the quotes, is a key of the index's table `deliveries`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryTarget {
    Webhook,
    Influx,
}
stored!(enum DeliveryTarget = model::DeliveryTarget { Webhook, Influx });
