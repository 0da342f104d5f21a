//! Findings become changes, with ids and decisions that outlast new points.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use perftrail_store::{Event, Kind, Project, State, StoredChange, Stream, Triage};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::anchors::anchor;
use super::findings::{ChangedSeries, Finding, examine};
use super::grouping;
use crate::explain::{Cause, INTERVAL_SECONDS, Impact, ProductionStep};
use crate::journal::Decision;
use crate::notes::{check_link, check_note};
use crate::{Service, ServiceError};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub id: u64,
    pub kind: Kind,
    pub state: State,
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub goos: Option<String>,
    pub goarch: Option<String>,
    pub machine_type: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// The cause lies after `previous_commit`, up to and including this one. Null in production.
    pub commit: Option<String>,
    /// In production, the time of the step.
    #[schema(value_type = String, format = DateTime)]
    pub commit_time: Timestamp,
    pub previous_commit: Option<String>,
    pub packages: BTreeSet<Arc<str>>,
    pub owners: BTreeSet<String>,
    /// Nearly all timings on this machine moved together.
    pub machine_may_be_the_cause: bool,
    pub note: Option<String>,
    /// The link given in triage.
    pub link: Option<String>,
    pub url: Option<String>,
    /// That of the worst series that has one.
    pub cause: Option<Cause>,
    /// What the cause costs in production.
    pub impact: Option<Impact>,
    /// Set for a change that was found in production, and not by benchmarks.
    pub production: Option<ProductionStep>,
    /// The worst first.
    pub series: Vec<ChangedSeries>,
    /// It was found by a new run, and not by an import or a backfill.
    #[serde(skip)]
    pub is_news: bool,
    #[serde(skip)]
    pub stream_id: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ChangeList {
    pub changes: Vec<Change>,
}

#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChangeFilter {
    /// Every state, and not only the open changes.
    #[serde(default)]
    pub all: bool,
    pub repository: Option<String>,
    pub branch: Option<String>,
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    pub limit: Option<u32>,
    #[serde(default)]
    #[param(inline, required = false)]
    pub sort: ChangeOrder,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeOrder {
    /// Regressions first, by size and breadth.
    #[default]
    Importance,
    /// By the estimated cost in production.
    Impact,
}

impl Service {
    pub fn changes(&self, project: &Project, filter: &ChangeFilter) -> Result<ChangeList, ServiceError> {
        // The benchmarks' changes are worth having without production's.
        let despite_an_outage = |outcome| match outcome {
            Err(ServiceError::Store(error)) if error.is_passing() => {
                tracing::warn!("the inbox lacks the latest from production: {error}");
                Ok(())
            }
            other => other,
        };
        despite_an_outage(self.examine_production(project, 4 * INTERVAL_SECONDS))?;
        let mut changes = self.found_changes(project, filter)?;
        despite_an_outage(self.add_impacts(project, &mut changes))?;
        if filter.sort == ChangeOrder::Impact {
            let estimate = |change: &Change| change.impact.as_ref().map_or(-1.0, |impact| impact.estimate);
            changes.sort_by(|a, b| a.state.cmp(&b.state).then(estimate(b).total_cmp(&estimate(a))));
        }
        changes.truncate(filter.limit.map_or(usize::MAX, |limit| limit as usize));
        Ok(ChangeList { changes })
    }

    /// By importance, without a look at production's profiles, and so without impacts.
    pub fn found_changes(
        &self,
        project: &Project,
        filter: &ChangeFilter,
    ) -> Result<Vec<Change>, ServiceError> {
        let project_id = project.id;
        self.examine_where_due(|stream| stream.project_id == project_id)?;
        let mut changes = Vec::new();
        for stream in self
            .index
            .streams(Some(project_id))?
            .iter()
            .filter(|stream| stream.key.is_on(&filter.repository, &filter.branch))
        {
            changes.extend(
                self.index.changes(stream.id)?.into_iter().filter_map(|stored| change(stream, stored)),
            );
        }
        if filter.repository.is_none() && filter.branch.is_none() {
            changes.extend(self.index.production_changes(project_id)?.into_iter().map(production_change));
        }
        let times = filter.since.unwrap_or(Timestamp::MIN)..=filter.until.unwrap_or(Timestamp::MAX);
        changes.retain(|change| {
            (filter.all || change.state == State::Open) && times.contains(&change.commit_time)
        });
        // A change's series are hardly independent, so breadth counts by its square root.
        let weight = |change: &Change| {
            change
                .series
                .iter()
                .filter(|series| series.verdict == change.series[0].verdict)
                .map(|series| series.size().powi(2))
                .sum::<f64>()
        };
        changes.sort_by_cached_key(|change| {
            (change.state, change.kind, std::cmp::Reverse(weight(change).to_bits()), change.id)
        });
        Ok(changes)
    }

    pub fn change(&self, project: &Project, id: u64) -> Result<Change, ServiceError> {
        let all = self.changes(project, &ChangeFilter { all: true, ..ChangeFilter::default() })?.changes;
        let missing = || {
            ServiceError::NotFound(format!(
                "project {} has no change {id}, or its history no longer shows it; see `perftrail changes --all`",
                project.name
            ))
        };
        all.into_iter().find(|change| change.id == id).ok_or_else(missing)
    }

    /// A note or link that is not given stays as it was.
    pub fn triage(
        &self,
        project: &Project,
        id: u64,
        Triage { state, note, link }: Triage,
    ) -> Result<Change, ServiceError> {
        check_note(note.as_deref())?;
        if state == State::Recovered {
            return Err(ServiceError::Invalid(
                "a change recovers by itself when its level returns; accept or dismiss it instead".to_owned(),
            ));
        }
        check_link(link.as_deref())?;
        self.commit(|| {
            let earlier = self.change(project, id)?;
            Ok(Decision::Append(
                Event::ChangeTriaged {
                    change_id: id,
                    triage: Triage {
                        state,
                        note: note.clone().or(earlier.note),
                        link: link.clone().or(earlier.link),
                    },
                },
                (),
            ))
        })?;
        self.change(project, id)
    }

    /// Runs the detector on the chosen streams whose findings are out of date.
    pub(crate) fn examine_where_due(&self, is_chosen: impl Fn(&Stream) -> bool) -> Result<(), ServiceError> {
        let now = self.now();
        let is_due = |stream: &&Stream| {
            !stream.is_examined || stream.quiet_second.is_some_and(|second| second < now.as_second())
        };
        for stream in self.index.streams(None)?.iter().filter(is_due).filter(|stream| is_chosen(stream)) {
            let timeline = self.timeline(stream)?;
            let (mut findings, quiet_from) =
                examine(&timeline, &self.matrix(&timeline, 0..timeline.points.len())?, now);
            self.find_causes(&timeline, &mut findings)?;
            let findings = grouping::by_cause(findings, &timeline);
            let ids = self.commit(|| {
                let known: Vec<_> = self
                    .index
                    .changes::<IgnoredAny>(stream.id)?
                    .into_iter()
                    .map(|stored| stored.anchor)
                    .collect();
                let anchors =
                    anchor(&findings, &known, &timeline, self.index.last_change_id()?, stream.announces);
                let ids: Vec<_> = anchors.iter().map(|anchor| anchor.id).collect();
                let anchors: Vec<_> = anchors.into_iter().filter(|anchor| !known.contains(anchor)).collect();
                let event = |anchors| Event::ChangesAnchored {
                    project_id: stream.project_id,
                    stream: Box::new(stream.key.clone()),
                    anchors,
                };
                Ok(if anchors.is_empty() {
                    Decision::Done(ids)
                } else {
                    Decision::Append(event(anchors), ids)
                })
            })?;
            self.index.set_findings(
                stream,
                &Vec::from_iter(ids.into_iter().zip(&findings)),
                quiet_from.map(Timestamp::as_second),
            )?;
        }
        Ok(())
    }
}

fn change(
    stream: &Stream,
    StoredChange { anchor, triage, finding }: StoredChange<Finding>,
) -> Option<Change> {
    let Finding {
        kind,
        commit,
        commit_time,
        previous_commit,
        series,
        owners,
        is_recovered,
        machine_may_be_the_cause,
        ..
    } = finding?;
    let Triage { state, note, link } = triage.unwrap_or_default();
    let key = stream.key.clone();
    Some(Change {
        id: anchor.id,
        kind,
        state: if is_recovered && state == State::Open { State::Recovered } else { state },
        repository: key.repository,
        branch: key.branch,
        goos: key.goos,
        goarch: key.goarch,
        machine_type: key.machine_type,
        tags: key.tags,
        commit: Some(commit),
        commit_time,
        previous_commit,
        packages: series.iter().map(|series| series.pkg.clone()).collect(),
        owners,
        machine_may_be_the_cause,
        note,
        link,
        url: None,
        cause: series.iter().find_map(|series| series.cause.clone()),
        impact: None,
        production: None,
        series,
        is_news: anchor.is_news,
        stream_id: stream.id,
    })
}

fn production_change((id, step, triage): (u64, ProductionStep, Option<Triage>)) -> Change {
    let Triage { state, note, link } = triage.unwrap_or_default();
    let (function, ratio) = (step.function.clone(), Some(step.ratio));
    let series = ChangedSeries {
        pkg: function.package.clone(),
        name: function.name.clone(),
        unit: "per profile".into(),
        ratio,
        verdict: perftrail_bench::Verdict::Regressed,
        recovered: step.recovered,
        cause: None,
    };
    Change {
        id,
        kind: Kind::Regression,
        state: if step.recovered && state == State::Open { State::Recovered } else { state },
        repository: None,
        branch: None,
        goos: None,
        goarch: None,
        machine_type: None,
        tags: BTreeMap::new(),
        commit: None,
        commit_time: step.time,
        previous_commit: None,
        packages: [function.package.clone()].into(),
        owners: BTreeSet::new(),
        machine_may_be_the_cause: false,
        note,
        link,
        url: None,
        cause: Some(Cause { function, share: 1.0, ratio }),
        impact: None,
        series: vec![series],
        is_news: true,
        stream_id: 0,
        production: Some(step),
    }
}
