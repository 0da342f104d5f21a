//! The items of the inbox.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::f64::consts::LN_2;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_bench::{Metadata, Movement, SeriesKey, Verdict, derived_from, find_derived};
use strum::Display;

use crate::bisection::{Bisection, Culprit};
use crate::cause::{Candidate, Cause, MAX_CANDIDATES};
use crate::production::ProductionStep;
use crate::triage::{ChangeState, Triage};

/// No series counts for more than a change by this logarithm, about twentyfold, when changes are ranked.
const MAX_SIZE: f64 = 3.0;

/// Something that happened to a history and deserves a look, such as a regression at a commit.
///
/// This is the one model of a regression, from the detector to the page. The detector fills in what the
/// history shows; `id`, `triage` and `bisection` come from earlier decisions; `impact` and `url` are added for a reader.
#[derive(Debug, Clone)]
pub struct Change {
    /// It is 0 until the change is matched with an [`Anchor`].
    pub id: u64,
    pub kind: ChangeKind,
    /// The stream that shows the change, with its key. For a change in production these are 0 and empty.
    pub stream_id: u64,
    pub stream: Metadata,
    /// The positions in the stream's timeline that may be the first to show it. For a drift, its whole length.
    /// Only the detector has them.
    pub span: RangeInclusive<usize>,
    /// The commit at the end of `span` that `commit` is not at, unless that is the same. Only the detector has it.
    pub other_end: Option<String>,
    /// The cause lies after `previous_commit`, up to and including this one. A drift starts at about this one.
    /// None in production.
    pub commit: Option<String>,
    /// In production, this is the time of the step.
    pub commit_time: Timestamp,
    pub previous_commit: Option<String>,
    /// The commits that may have caused it, oldest first.
    pub candidates: Vec<Candidate>,
    /// Git has reported every commit between the measured ones.
    pub has_all_candidates: bool,
    /// The id of an accepted or dismissed change at about the same commit, whose decision does not cover this one.
    pub follows: Option<u64>,
    /// Is set for a change that was found in production's profiles, and not in benchmarks.
    pub production: Option<ProductionStep>,
    /// The worst first, and last those that are derived from others.
    pub series: Vec<ChangedSeries>,
    /// Who the policy names for these series.
    pub owners: BTreeSet<String>,
    /// Nearly all timings on this machine moved together.
    pub machine_may_be_the_cause: bool,
    /// All that regressed is back at its old level.
    pub is_recovered: bool,
    /// A new run showed it, and not an import or a backfill, so it is announced.
    pub is_news: bool,
    pub triage: Triage,
    /// Once it has one, `commit`, `previous_commit` and `candidates` are as that has narrowed them.
    pub bisection: Option<Bisection>,
    pub impact: Option<Impact>,
    /// Its page on the dashboard.
    pub url: Option<String>,
}

impl Change {
    /// A change that has no place, series or id yet.
    pub fn new(kind: ChangeKind, commit_time: Timestamp) -> Self {
        Self {
            id: 0,
            kind,
            stream_id: 0,
            stream: Metadata::default(),
            span: 0..=0,
            other_end: None,
            commit: None,
            commit_time,
            previous_commit: None,
            candidates: Vec::new(),
            has_all_candidates: false,
            follows: None,
            production: None,
            series: Vec::new(),
            owners: BTreeSet::new(),
            machine_may_be_the_cause: false,
            is_recovered: false,
            is_news: false,
            triage: Triage::default(),
            bisection: None,
            impact: None,
            url: None,
        }
    }

    /// The regression that a step in production is. Its one series is the function.
    pub fn in_production(step: ProductionStep) -> Self {
        let series = ChangedSeries {
            pkg: step.function.package.clone(),
            name: step.function.name.clone(),
            unit: "per profile".into(),
            ratio: Some(step.ratio),
            verdict: Verdict::Regressed,
            recovered: step.recovered,
            cause: None,
        };
        let mut change = Self::new(ChangeKind::Regression, step.time);
        change.series = vec![series];
        change.is_recovered = step.recovered;
        change.is_news = true;
        change.production = Some(step);
        change
    }

    /// A person's decision stands; only an open change recovers by itself.
    pub fn state(&self) -> ChangeState {
        if self.is_recovered && self.triage.state == ChangeState::Open {
            ChangeState::Recovered
        } else {
            self.triage.state
        }
    }

    /// The function that stepped in production, or else the cause at its culprit or of the worst series that has one.
    pub fn cause(&self) -> Option<Cause> {
        match &self.production {
            Some(step) => {
                Some(Cause { function: step.function.clone(), share: 1.0, ratio: Some(step.ratio) })
            }
            None => match self.culprit() {
                Some(Culprit { cause: Some(cause), .. }) => Some(cause.clone()),
                _ => self.series.iter().find_map(|series| series.cause.clone()),
            },
        }
    }

    /// Moves the change to its culprit if it has just one, and narrows its candidates.
    pub fn with_bisection(mut self, bisection: Option<Bisection>) -> Self {
        let Some(bisection) = bisection else { return self };
        if let [culprit] = &bisection.culprits[..] {
            self.commit = Some(culprit.commit.commit.clone());
            self.previous_commit = Some(culprit.previous_commit.clone());
        }
        if !bisection.culprits.is_empty() {
            self.candidates = bisection.culprits.iter().map(|culprit| culprit.commit.clone()).collect();
            self.has_all_candidates = true;
        } else if !bisection.candidates.is_empty() && self.kind == ChangeKind::Regression {
            self.candidates.clone_from(&bisection.candidates);
            self.has_all_candidates = self.candidates.len() < MAX_CANDIDATES;
        }
        Self { bisection: Some(bisection), ..self }
    }

    /// The worst commit that a bisection found.
    pub fn culprit(&self) -> Option<&Culprit> {
        self.bisection.as_ref()?.culprits.first()
    }

    /// Whether it is a slowdown of benchmarks between two commits.
    pub fn can_be_bisected(&self) -> bool {
        matches!(self.kind, ChangeKind::Regression | ChangeKind::Drift) && self.previous_commit.is_some()
    }

    /// The series without the rates that only repeat their benchmark's time.
    pub fn distinct_series(&self) -> &[ChangedSeries] {
        if self.series.last().is_none_or(|last| derived_from(&last.unit).is_none()) {
            return &self.series;
        }
        let last =
            ChangedSeries::which_are_derived(self.series.iter()).iter().rposition(|is_derived| !is_derived);
        &self.series[..last.map_or(0, |last| last + 1)]
    }

    /// Its place in the inbox, whatever its state: lower comes first. A decision thus moves no change.
    pub fn rank(&self, order: ChangeOrder) -> impl Ord + use<> {
        let impact = self.impact.as_ref().filter(|_| order == ChangeOrder::Impact);
        // The bits of a float that is not negative sort as the float does. An unknown impact comes last.
        let cost = impact.map(|impact| impact.estimate.to_bits());
        (Reverse(cost), self.kind, Reverse(self.weight().to_bits()), self.id)
    }

    /// Its series are hardly independent, so four of them weigh as much as one that moved twice as far.
    fn weight(&self) -> f64 {
        let like_the_worst =
            self.distinct_series().iter().filter(|series| series.verdict == self.series[0].verdict);
        like_the_worst.map(|series| series.size().powi(2)).sum()
    }

    pub fn packages(&self) -> BTreeSet<&str> {
        let runs_of_one_package = self.series.chunk_by(|a, b| a.pkg == b.pkg);
        runs_of_one_package.map(|series| &*series[0].pkg).collect()
    }
}

/// What sort of thing happened. The variants are in order of importance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    /// A step at which at least one series got worse.
    Regression,
    /// Benchmarks have been failing since this commit.
    Failure,
    /// Benchmarks that reported regularly have stopped.
    Missing,
    /// The whole job has stopped sending runs.
    Quiet,
    /// Series got worse slowly, without a step.
    Drift,
    /// A step at which series only got better.
    Improvement,
}

/// What a change showed when someone accepted or dismissed it. The decision covers no more than that.
#[derive(Debug, Clone)]
pub struct Seen {
    pub series: Vec<ChangedSeries>,
    /// Nearly all timings had moved.
    pub is_suite_wide: bool,
}

impl Seen {
    pub fn of(change: &Change) -> Self {
        Self { series: change.series.clone(), is_suite_wide: change.machine_may_be_the_cause }
    }
}

/// How one series moved in a [`Change`].
#[derive(Debug, Clone)]
pub struct ChangedSeries {
    pub pkg: Arc<str>,
    pub name: Arc<str>,
    pub unit: Arc<str>,
    /// The level after over the level before. None for a rise from zero, a failure or an absence.
    pub ratio: Option<f64>,
    pub verdict: Verdict,
    /// The level has returned since.
    pub recovered: bool,
    /// Is known only where there are profiles from before and after.
    pub cause: Option<Cause>,
}

impl ChangedSeries {
    /// Says of each series whether it is a rate that only repeats its benchmark's time among the others.
    pub fn which_are_derived<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Vec<bool> {
        let origins = find_derived(all.map(|Self { pkg, name, unit, verdict, ratio, .. }| {
            Some(Movement { pkg, name, unit, verdict: *verdict, ratio: *ratio })
        }));
        origins.iter().map(Option::is_some).collect()
    }

    /// How far it moved, as a logarithm, so that twice and half weigh the same. Without a ratio it
    /// counts as a doubling.
    pub fn size(&self) -> f64 {
        self.ratio.map_or(LN_2, |ratio| ratio.abs().ln().abs().min(MAX_SIZE))
    }

    pub fn key(&self) -> SeriesKey {
        SeriesKey { pkg: self.pkg.clone(), name: self.name.clone(), unit: self.unit.clone() }
    }
}

/// What the cause of a change costs in production.
#[derive(Debug, Clone)]
pub struct Impact {
    /// The function as production names it, `PACKAGE:NAME`.
    pub function: String,
    /// Its share of the application's time in the last week of profiles, with all that it calls.
    pub share: f64,
    /// By what share the slowdown raises the application's time. This holds only if production uses the
    /// function as the benchmark does.
    pub estimate: f64,
}

/// The decision that a change has a certain id.
///
/// Changes are found anew after each run, and may move by a few commits as points arrive. The anchor is
/// what the event log keeps, so that the change is known again and keeps its id and its triage.
#[derive(Debug, Clone, PartialEq)]
pub struct Anchor {
    pub id: u64,
    pub kind: ChangeKind,
    pub commit: String,
    pub commit_time: Timestamp,
    /// See [`Change::other_end`].
    pub other_end: Option<String>,
    /// The change's worst few series, by which it is recognised at another commit.
    pub witnesses: Vec<SeriesKey>,
    /// See [`Change::follows`].
    pub follows: Option<u64>,
    pub is_news: bool,
}

/// Selects changes from the inbox. The times are those of the commits.
#[derive(Debug, Default)]
pub struct ChangeFilter {
    /// Includes every state, and not only the open changes.
    pub all: bool,
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub limit: Option<u32>,
    pub sort: ChangeOrder,
}

impl ChangeFilter {
    pub fn every_state() -> Self {
        Self { all: true, ..Self::default() }
    }
}

/// How the inbox is sorted within each state.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ChangeOrder {
    /// By kind, and then by size and breadth.
    #[default]
    Importance,
    /// By the estimated cost in production.
    Impact,
}

/// Where a server sends things: new regressions go to a webhook, and saved comparisons to InfluxDB.
#[derive(Debug, Clone, Copy)]
pub enum DeliveryTarget {
    Webhook,
    Influx,
}
