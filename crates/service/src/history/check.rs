//! Results of a pull request, judged by the history that it branched from. Nothing is stored.

use std::collections::{BTreeSet, HashMap};

use perftrail_bench::{
    Comparison, Estimate, Metadata, Past, Warning, WarningCode, compare, judge_against_past, readable,
};
use perftrail_store::{Project, Stream};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::timeline::{Timeline, policy_of};
use crate::{NewRun, Service, ServiceError};

/// How many points tell a series' level and noise.
const POINTS: usize = 40;

/// Where a pull request branched off.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Ancestry {
    /// The merge base, and then its ancestors, the nearest first.
    pub commits: Vec<String>,
    /// Its history is preferred to that of other branches with these commits.
    pub branch: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Checked {
    #[serde(flatten)]
    pub comparison: Comparison,
    /// The runs of the commit that served as the baseline.
    pub baseline_run_ids: Vec<u64>,
}

impl Service {
    pub fn check(
        &self,
        project: &Project,
        run: NewRun,
        ancestry: &Ancestry,
    ) -> Result<Checked, ServiceError> {
        let policy = policy_of(run.context.policy.as_deref())?;
        let mut comparison = Comparison { metadata: run.metadata.clone(), ..compare(run.into_sides()?) };
        let distances: HashMap<_, _> = ancestry
            .commits
            .iter()
            .enumerate()
            .map(|(distance, commit)| (commit.as_str(), distance))
            .collect();
        let (key, streams) = (comparison.metadata.stream_key(), self.streams(project)?);
        let mut nearest: Option<((bool, usize), Timeline, usize)> = None;
        for stream in streams
            .iter()
            .filter(|stream| Metadata { branch: key.branch.clone(), ..stream.key.clone() } == key)
        {
            let timeline = self.timeline(stream)?;
            let recorded = timeline.points.iter().enumerate().filter_map(|(position, (point, _))| {
                Some((*distances.get(point.commit.as_str())?, position))
            });
            let Some((distance, position)) = recorded.min() else { continue };
            let rank = (stream.key.branch != ancestry.branch, distance);
            nearest = nearest.into_iter().chain([(rank, timeline, position)]).min_by_key(|(rank, ..)| *rank);
        }
        let Some(((_, distance), mut timeline, position)) = nearest else {
            comparison.warnings.push(Warning::new(WarningCode::NoHistory, why_no_history(&key, &streams)));
            return Ok(Checked { comparison, baseline_run_ids: Vec::new() });
        };
        timeline.policy = policy;
        let baseline = &timeline.points[position].0;
        if distance > 0 {
            let message = format!(
                "the merge base has no run, so the baseline is {}, {} earlier",
                readable::commit(&baseline.commit),
                perftrail_text::count(distance, "commit")
            );
            comparison.warnings.push(Warning::new(WarningCode::OlderBaseline, message));
        }
        comparison.metadata.baseline_commit = Some(baseline.commit.clone());
        let mut comparison = judge_against_past(comparison, self.past(&timeline, position)?, |key| {
            timeline.policy.renamed(key)
        });
        timeline.policy.apply(&mut comparison);
        Ok(Checked { comparison, baseline_run_ids: baseline.run_ids.clone() })
    }

    /// Each series that has a value at `position`, or not long before.
    fn past(&self, timeline: &Timeline, position: usize) -> Result<Vec<Past>, ServiceError> {
        let (matrix, (point, source)) = (
            self.matrix(timeline, (position + 1).saturating_sub(POINTS)..position + 1)?,
            &timeline.points[position],
        );
        let mut past = Vec::new();
        for (number, (stored, better)) in
            self.index.series(timeline.sources[*source])?.into_iter().enumerate()
        {
            let Some((index, key, _)) = matrix
                .series
                .get_full(&stored)
                .or_else(|| matrix.series.get_full(&timeline.policy.renamed(&stored)))
            else {
                continue;
            };
            let values = Vec::from_iter(
                matrix
                    .levels_of(index)
                    .iter()
                    .map(|level| f64::from(level.value))
                    .filter(|value| value.is_finite()),
            );
            let (latest, is_current) = match (self.index.figures(&[point], number)?[0], values.last()) {
                ([Some(n), Some(median), low, high, ..], _) => {
                    (Estimate { n: n as usize, median, low, high }, true)
                }
                (_, Some(&median)) => (Estimate { n: 0, median, low: None, high: None }, false),
                (_, None) => continue,
            };
            past.push(Past { key: key.clone(), better, latest, is_current, values });
        }
        // Of two names that a rename joins, the current one comes last, and so wins.
        past.sort_by_key(|past| past.is_current);
        Ok(past)
    }
}

fn why_no_history(own: &Metadata, streams: &[Stream]) -> String {
    let described = |key: &Metadata| Metadata { branch: None, ..key.clone() }.describe();
    let known = BTreeSet::from_iter(streams.iter().map(|stream| described(&stream.key)));
    match () {
        () if known.is_empty() => {
            "there is no history yet; run `perftrail record` on the base branch".to_owned()
        }
        () if known.contains(&described(own)) => {
            "neither the merge base nor an ancestor has a run; record one on the base branch, then rebase"
                .to_owned()
        }
        () => format!(
            "there is no history of {}, and other machines are not comparable; give the --machine-type and other flags of one of: {}",
            described(own),
            Vec::from_iter(known.into_iter().take(5)).join("; ")
        ),
    }
}
