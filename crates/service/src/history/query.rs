//! One benchmark over time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use perftrail_bench::{Estimate, Metadata, SeriesKey, without_cpu_suffix};
use perftrail_store::{Figures, Point, Project};
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::timeline::Timeline;
use crate::{Service, ServiceError};

#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// With or without its `-N` ending; a parent also finds its sub-benchmarks.
    pub name: String,
    pub pkg: Option<String>,
    pub unit: Option<String>,
    pub repository: Option<String>,
    pub branch: Option<String>,
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    /// Only this many of each series' latest points.
    pub limit: Option<u32>,
    /// Leave out sub-benchmarks and other `-N` endings.
    #[serde(default)]
    pub exact: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct History {
    pub series: Vec<HistorySeries>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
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
    pub points: Vec<HistoryPoint>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct HistoryPoint {
    pub commit: String,
    #[schema(value_type = String, format = DateTime)]
    pub commit_time: Timestamp,
    pub baseline_commit: Option<String>,
    /// A fixed baseline ends here, so ratios before and from this point on are not comparable.
    pub baseline_moved: bool,
    pub run_ids: Vec<u64>,
    /// For an imported point, `n` is 0.
    pub value: Option<Estimate>,
    pub ratio: Option<Ratio>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Ratio {
    pub low: f64,
    pub center: f64,
    pub high: f64,
}

/// A stored series: its source in the timeline, its number there, and its own name.
type Member = (usize, usize, SeriesKey);

impl Service {
    pub fn history(&self, project: &Project, query: &HistoryQuery) -> Result<History, ServiceError> {
        let mut found = Vec::new();
        for stream in self
            .index
            .streams(Some(project.id))?
            .into_iter()
            .filter(|stream| stream.key.is_on(&query.repository, &query.branch))
        {
            found.extend(self.history_on(&stream.key, &self.timeline(&stream)?, query)?);
        }
        if found.is_empty() {
            let name = excerpt(&query.name, 200);
            return Err(ServiceError::NotFound(format!(
                "project {} has no benchmark `{name}` within these filters; `perftrail runs show ID --all` lists a run's names",
                project.name
            )));
        }
        found.retain(|series| !series.points.is_empty());
        Ok(History { series: found })
    }

    /// The matching series of one stream, whether or not they have points in the query's time.
    pub fn history_on(
        &self,
        stream: &Metadata,
        timeline: &Timeline,
        query: &HistoryQuery,
    ) -> Result<Vec<HistorySeries>, ServiceError> {
        let mut found = Vec::new();
        let mut joined = Vec::new();
        for (key, members) in self.matching(timeline, query)? {
            match self.history_points(timeline, &members)? {
                Some(points) => joined.push((key, points)),
                None => {
                    let mut apart = IndexMap::<_, Vec<_>>::new();
                    members
                        .into_iter()
                        .for_each(|member| apart.entry(member.2.clone()).or_default().push(member));
                    for (key, members) in apart {
                        joined.push((key, self.history_points(timeline, &members)?.unwrap_or_default()));
                    }
                }
            }
        }
        for (SeriesKey { pkg, name, unit }, mut points) in joined {
            points.retain(|point| {
                (query.since.unwrap_or(Timestamp::MIN)..=query.until.unwrap_or(Timestamp::MAX))
                    .contains(&point.commit_time)
            });
            points
                .drain(..points.len().saturating_sub(query.limit.map_or(usize::MAX, |limit| limit as usize)));
            let key = stream.clone();
            let (repository, branch, goos, goarch, machine_type, tags) =
                (key.repository, key.branch, key.goos, key.goarch, key.machine_type, key.tags);
            found.push(HistorySeries {
                repository,
                branch,
                pkg,
                name,
                unit,
                goos,
                goarch,
                machine_type,
                tags,
                points,
            });
        }
        Ok(found)
    }

    /// The series that the query means, under their current names. An old name finds the new one.
    fn matching(
        &self,
        timeline: &Timeline,
        query: &HistoryQuery,
    ) -> Result<IndexMap<SeriesKey, Vec<Member>>, ServiceError> {
        let (policy, typed) = (&timeline.policy, query.name.strip_prefix("Benchmark").unwrap_or(&query.name));
        let names = [&query.name, typed, &policy.current_name(query.pkg.as_deref(), typed)];
        let is_named = |name: &str| {
            names.iter().any(|wanted| {
                name.strip_prefix(wanted).is_some_and(|rest| {
                    rest.is_empty()
                        || !query.exact && (rest.starts_with('/') || without_cpu_suffix(name) == *wanted)
                })
            })
        };
        let is_wanted = |pkg: &str, name: &str| {
            query.pkg.as_ref().is_none_or(|wanted| wanted == pkg)
                && (is_named(name)
                    || matches!(policy.current_name(Some(pkg), name), Cow::Owned(renamed) if is_named(&renamed)))
        };
        let mut found = IndexMap::<_, Vec<_>>::new();
        for (source, stream_id) in timeline.sources.iter().enumerate() {
            for (number, key) in self.index.find_series(*stream_id, is_wanted)? {
                if query.unit.as_ref().is_none_or(|unit| **unit == *key.unit) {
                    found.entry(policy.renamed(&key)).or_default().push((source, number, key));
                }
            }
        }
        Ok(found)
    }

    /// None if one point has two of the members, which then are different things.
    fn history_points(
        &self,
        timeline: &Timeline,
        members: &[Member],
    ) -> Result<Option<Vec<HistoryPoint>>, ServiceError> {
        let mut figures = vec![Figures::default(); timeline.points.len()];
        for &(source, number, _) in members {
            let (positions, points): (Vec<_>, Vec<_>) = timeline
                .points
                .iter()
                .enumerate()
                .filter(|(_, point)| point.1 == source)
                .map(|(position, point)| (position, &point.0))
                .unzip();
            for (position, found) in positions
                .into_iter()
                .zip(self.index.figures(&points, number)?)
                .filter(|(_, found)| found.iter().any(Option::is_some))
            {
                if std::mem::replace(&mut figures[position], found) != Figures::default() {
                    return Ok(None);
                }
            }
        }
        let moves: Vec<_> = timeline.stretches().into_iter().skip(1).map(|(range, _)| range.start).collect();
        let point = |(position, [n, median, low, high, ratio_low, center, ratio_high]): (usize, Figures)| {
            let Point { commit, commit_time, baseline_commit, run_ids, .. } = &timeline.points[position].0;
            let value = n.zip(median).map(|(n, median)| Estimate { n: n as usize, median, low, high });
            let ratio = ratio_low.zip(center).zip(ratio_high).map(|((low, center), high)| Ratio {
                low,
                center,
                high,
            });
            let (commit, baseline_commit, run_ids, baseline_moved) =
                (commit.clone(), baseline_commit.clone(), run_ids.clone(), moves.contains(&position));
            median.or(center).map(|_| HistoryPoint {
                commit,
                commit_time: *commit_time,
                baseline_commit,
                baseline_moved,
                run_ids,
                value,
                ratio,
            })
        };
        Ok(Some(figures.into_iter().enumerate().filter_map(point).collect()))
    }
}
