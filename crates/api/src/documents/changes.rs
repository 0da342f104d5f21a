//! The inbox of changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_bench::Metadata;
use perftrail_model::{self as model, Convert};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::bisection::Bisection;
use super::cause::{Candidate, Cause};
use super::comparison::Verdict;
use super::trees::{TreeFunction, Unit};
use crate::documented::{Documented, documented};

/// Something that happened to a history and deserves a look, such as a regression at a commit.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Change {
    id: u64,
    kind: Kind,
    state: State,
    repository: Option<String>,
    branch: Option<String>,
    goos: Option<String>,
    goarch: Option<String>,
    machine_type: Option<String>,
    tags: BTreeMap<String, String>,
    /// The cause lies after `previous_commit`, up to and including this one. A drift starts at about this one.
    /// Null in production.
    commit: Option<String>,
    /// In production, the time of the step.
    #[schema(value_type = String, format = DateTime)]
    commit_time: Timestamp,
    previous_commit: Option<String>,
    /// The commits that may have caused it, measured or not, oldest first.
    #[serde(default)]
    candidates: Vec<Candidate>,
    /// False where git did not report the commits between the measured ones, so that there may be more.
    #[serde(default)]
    has_all_candidates: bool,
    /// An accepted or dismissed change at about the same commit, whose decision does not cover this one.
    #[serde(default)]
    follows: Option<u64>,
    /// What `perftrail bisect` found. `commit`, `previous_commit` and `candidates` are as that has narrowed them.
    #[serde(default)]
    bisection: Option<Bisection>,
    /// The command that finds the commit, while the change spans several.
    #[serde(default)]
    bisect_command: Option<String>,
    packages: BTreeSet<Arc<str>>,
    owners: BTreeSet<String>,
    /// Nearly all timings on this machine moved together.
    machine_may_be_the_cause: bool,
    note: Option<String>,
    /// The link given in triage.
    link: Option<String>,
    /// Who set `state`, and when. The first release did not record it.
    #[serde(default)]
    decided: Option<Signature>,
    url: Option<String>,
    /// That of its culprit, or else of the worst series that has one.
    cause: Option<Cause>,
    /// What the cause costs in production.
    impact: Option<Impact>,
    /// Set for a change that was found in production, and not by benchmarks.
    production: Option<ProductionStep>,
    /// The worst first.
    series: Vec<ChangedSeries>,
}

impl Documented for model::Change {
    type Document = Change;
}

impl Convert<Change> for model::Change {
    fn convert(&self) -> Change {
        let Metadata { repository, branch, goos, goarch, machine_type, tags, .. } = self.stream.clone();
        Change {
            id: self.id,
            kind: self.kind.convert(),
            state: self.state().convert(),
            repository,
            branch,
            goos,
            goarch,
            machine_type,
            tags,
            commit: self.commit.clone(),
            commit_time: self.commit_time,
            previous_commit: self.previous_commit.clone(),
            candidates: self.candidates.convert(),
            has_all_candidates: self.has_all_candidates,
            follows: self.follows,
            bisection: self.bisection.convert(),
            bisect_command: model::readable::bisect_command(self),
            packages: self.packages().into_iter().map(Into::into).collect(),
            owners: self.owners.clone(),
            machine_may_be_the_cause: self.machine_may_be_the_cause,
            note: self.triage.note.clone(),
            link: self.triage.link.clone(),
            decided: self.triage.decided.convert(),
            url: self.url.clone(),
            cause: self.cause().convert(),
            impact: self.impact.convert(),
            production: self.production.convert(),
            series: self.series.convert(),
        }
    }
}

/// `packages`, `cause` and `bisect_command` follow from the rest, and a client has no use for the store's own fields.
impl Convert<model::Change> for Change {
    fn convert(&self) -> model::Change {
        let is_recovered = matches!(self.state, State::Recovered);
        let state = if is_recovered { model::ChangeState::Open } else { self.state.convert() };
        model::Change {
            id: self.id,
            stream: Metadata {
                repository: self.repository.clone(),
                branch: self.branch.clone(),
                goos: self.goos.clone(),
                goarch: self.goarch.clone(),
                machine_type: self.machine_type.clone(),
                tags: self.tags.clone(),
                ..Metadata::default()
            },
            commit: self.commit.clone(),
            previous_commit: self.previous_commit.clone(),
            candidates: self.candidates.convert(),
            has_all_candidates: self.has_all_candidates,
            follows: self.follows,
            bisection: self.bisection.convert(),
            production: self.production.convert(),
            series: self.series.convert(),
            owners: self.owners.clone(),
            machine_may_be_the_cause: self.machine_may_be_the_cause,
            is_recovered,
            triage: model::Triage {
                state,
                note: self.note.clone(),
                link: self.link.clone(),
                decided: self.decided.convert(),
                ..Default::default()
            },
            impact: self.impact.convert(),
            url: self.url.clone(),
            ..model::Change::new(self.kind.convert(), self.commit_time)
        }
    }
}

/// Who did something, and when.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Signature {
    /// An account, a token, or the user of a local command.
    by: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    time: Timestamp,
}
documented!(struct Signature = model::Signature { by, time });

/// The inbox, the most important change first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChangeList {
    changes: Vec<Change>,
}
documented!(list ChangeList.changes = model::Change);

/// Selects changes from the inbox. The times are those of the commits.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChangeFilter {
    /// Every state, and not only the open changes.
    #[serde(default)]
    all: bool,
    repository: Option<String>,
    branch: Option<String>,
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    limit: Option<u32>,
    #[serde(default)]
    #[param(inline, required = false)]
    sort: ChangeOrder,
}
documented!(struct ChangeFilter = model::ChangeFilter { all, repository, branch, since, until, limit, sort });

/// How the inbox is sorted within each state.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeOrder {
    /// Regressions first, by size and breadth.
    #[default]
    Importance,
    /// By the estimated cost in production.
    Impact,
}
documented!(enum ChangeOrder = model::ChangeOrder { Importance, Impact });

/// What sort of thing happened. The kinds are in order of importance.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Regression,
    Failure,
    Missing,
    Quiet,
    Drift,
    Improvement,
}
documented!(enum Kind = model::ChangeKind { Regression, Failure, Missing, Quiet, Drift, Improvement });

/// Where a change stands. An open one becomes `recovered` by itself when its level returns.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Open,
    Accepted,
    Dismissed,
    Recovered,
}
documented!(enum State = model::ChangeState { Open, Accepted, Dismissed, Recovered });

/// A person's decision about a change. A note or a link that is null stays as it was, and an empty
/// one is removed.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Triage {
    state: State,
    note: Option<String>,
    link: Option<String>,
}

impl Documented for model::TriageEdit {
    type Document = Triage;
}

/// The API knows no edit without a state.
impl Convert<Triage> for model::TriageEdit {
    fn convert(&self) -> Triage {
        Triage {
            state: self.state.unwrap_or_default().convert(),
            note: self.note.clone(),
            link: self.link.clone(),
        }
    }
}

impl Convert<model::TriageEdit> for Triage {
    fn convert(&self) -> model::TriageEdit {
        model::TriageEdit {
            state: Some(self.state.convert()),
            note: self.note.clone(),
            link: self.link.clone(),
            ..model::TriageEdit::default()
        }
    }
}

/// How one series moved in a change.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChangedSeries {
    pkg: Arc<str>,
    name: Arc<str>,
    unit: Arc<str>,
    /// The level after over the level before; null from zero.
    ratio: Option<f64>,
    verdict: Verdict,
    /// The level has returned since.
    recovered: bool,
    /// Known only where there are profiles from before and after.
    #[serde(default)]
    cause: Option<Cause>,
}
documented!(struct ChangedSeries = model::ChangedSeries {
    pkg, name, unit, ratio, verdict, recovered, cause,
});

/// What the cause of a change costs in production.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Impact {
    /// The function as production names it, `PACKAGE:NAME`.
    function: String,
    /// Of the application's time in the last week of profiles, with all that it calls.
    share: f64,
    /// `share` times the function's slowdown, which holds only if production uses it as the benchmark does.
    estimate: f64,
}
documented!(struct Impact = model::Impact { function, share, estimate });

/// A function that costs more in production, or that leaks.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProductionStep {
    function: TreeFunction,
    sample_type: String,
    #[serde(default)]
    unit: Option<Unit>,
    /// Its value after the step, over that before.
    ratio: f64,
    /// Only for a leak: by how much it grows each second, from `time` to `until`.
    #[serde(default)]
    rate: Option<f64>,
    release: Option<String>,
    previous_release: Option<String>,
    /// Where it shows most. `environment` and `service` are empty for profiles without one, if others have one.
    transaction: Option<String>,
    environment: Option<String>,
    service: Option<String>,
    /// The level before lasts from `since` to `time`, and the one after from there to `until`.
    #[schema(value_type = String, format = DateTime)]
    since: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    time: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    until: Timestamp,
    step_seconds: i64,
    recovered: bool,
}
documented!(struct ProductionStep = model::ProductionStep {
    function, sample_type, unit, ratio, rate, release, previous_release, transaction, environment, service, since, time,
    until, step_seconds, recovered,
} without { curve });
