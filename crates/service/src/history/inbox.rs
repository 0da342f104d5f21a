//! Findings become changes, with ids and decisions that outlast new points.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use perftrail_store::{Anchor, Event, Kind, Project, State, StoredChange, Stream, Triage};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::findings::{ChangedSeries, Finding, examine};
use super::timeline::Timeline;
use crate::journal::Decision;
use crate::{Service, ServiceError, check_link, check_note};

/// An anchor remembers this many of its series, to know its finding again at another commit.
const WITNESSES: usize = 5;
/// How many points a change may move by and stay the same one.
const MAX_MOVE: usize = 5;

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
    /// The cause lies after `previous_commit`, up to and including this one.
    pub commit: String,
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
}

impl Service {
    /// Regressions first, by size and breadth.
    pub fn changes(&self, project_id: u64, filter: &ChangeFilter) -> Result<ChangeList, ServiceError> {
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
        changes.truncate(filter.limit.map_or(usize::MAX, |limit| limit as usize));
        Ok(ChangeList { changes })
    }

    pub fn change(&self, project: &Project, id: u64) -> Result<Change, ServiceError> {
        let all = self.changes(project.id, &ChangeFilter { all: true, ..ChangeFilter::default() })?.changes;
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
            let (findings, quiet_from) =
                examine(&timeline, &self.matrix(&timeline, 0..timeline.points.len())?, now);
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

/// The anchor of each finding: the one at its commit, else the nearest that shares a series, else a new one.
fn anchor(
    findings: &[Finding],
    known: &[Anchor],
    timeline: &Timeline,
    mut last_id: u64,
    announce: bool,
) -> Vec<Anchor> {
    let mut candidates = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        // A decision about an improvement says nothing of a regression at the same commit.
        for anchor in known.iter().filter(|anchor| anchor.kind == finding.kind) {
            let position =
                timeline.points.partition_point(|(point, _)| point.commit_time < anchor.commit_time);
            let distance = position.abs_diff(finding.position);
            let is_near = match finding.kind {
                Kind::Regression | Kind::Improvement => distance <= MAX_MOVE,
                // Late uploads can move the start of an episode back, but a later start is a new one.
                Kind::Failure | Kind::Missing => finding.position <= position && distance <= MAX_MOVE,
                Kind::Drift => finding.position <= position + MAX_MOVE,
                Kind::Quiet => false,
            };
            let shares_a_series =
                || finding.series.iter().any(|series| anchor.witnesses.contains(&series.key()));
            if anchor.commit == finding.commit || is_near && shares_a_series() {
                candidates.push((anchor.commit != finding.commit, distance, anchor.id, index, anchor));
            }
        }
    }
    candidates.sort_unstable_by_key(|&(has_moved, distance, id, index, _)| (has_moved, distance, id, index));
    let (mut matched, mut taken) = (vec![None; findings.len()], BTreeSet::new());
    for (.., index, anchor) in candidates {
        if matched[index].is_none() && taken.insert(anchor.id) {
            matched[index] = Some(anchor);
        }
    }
    let anchor_of = |(finding, earlier): (&Finding, Option<&Anchor>)| match earlier {
        Some(earlier) if earlier.commit == finding.commit => earlier.clone(),
        _ => {
            last_id += u64::from(earlier.is_none());
            let (id, is_news) = earlier.map_or((last_id, announce), |earlier| (earlier.id, earlier.is_news));
            let witnesses = finding.series.iter().take(WITNESSES).map(ChangedSeries::key).collect();
            Anchor {
                id,
                kind: finding.kind,
                commit: finding.commit.clone(),
                commit_time: finding.commit_time,
                witnesses,
                is_news,
            }
        }
    };
    findings.iter().zip(matched).map(anchor_of).collect()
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
        commit,
        commit_time,
        previous_commit,
        packages: series.iter().map(|series| series.pkg.clone()).collect(),
        owners,
        machine_may_be_the_cause,
        note,
        link,
        url: None,
        series,
        is_news: anchor.is_news,
        stream_id: stream.id,
    })
}
