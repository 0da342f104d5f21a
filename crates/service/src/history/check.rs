//! A pull request's results, judged by the history that it branched from. Nothing is stored.

use std::collections::{BTreeSet, HashMap};

use perftrail_bench::{
    Comparison, Estimate, Log, Metadata, Past, Sides, Warning, WarningCode, compare, judge_against_past,
    readable,
};
use perftrail_model::{Ancestry, Checked, NewRun, Project, Stream, Timeline};
use perftrail_text::count;

use super::streams::History;
use crate::derived::timeline;
use crate::error::ServiceError;
use crate::validate::parse_policy;

/// How many points tell a series' level and noise.
const PAST_POINTS: usize = 40;
/// A message lists this many of the histories that exist.
const MAX_SUGGESTED_STREAMS: usize = 5;

/// The stored point that stands in for the pull request's merge base.
struct Baseline {
    timeline: Timeline,
    position: usize,
    /// How many commits it is before the merge base.
    distance: usize,
    is_on_other_branch: bool,
}

impl History {
    /// All of the run's logs count as the experiment's.
    pub fn check(
        &self,
        project: &Project,
        run: NewRun,
        ancestry: &Ancestry,
    ) -> Result<Checked, ServiceError> {
        let policy = parse_policy(run.context.policy.as_deref())?;
        let logs: Vec<_> = run.logs.into_iter().map(|log| Log::from_bytes(&log.name, log.raw)).collect();
        let mut comparison =
            Comparison { metadata: run.metadata, ..compare(Sides::without_baseline("the results", &logs)?) };

        let key = comparison.metadata.stream_key();
        let streams = self.streams(project)?;
        let Some(Baseline { mut timeline, position, distance, .. }) =
            self.nearest_baseline(&streams, &key, ancestry)?
        else {
            comparison.warnings.push(Warning::new(WarningCode::NoHistory, why_no_history(&key, &streams)));
            return Ok(Checked { comparison, baseline_run_ids: Vec::new() });
        };
        timeline.policy = policy;
        let point = &timeline.points[position];
        if distance > 0 {
            let message = format!(
                "the merge base has no run, so the baseline is {}, {} earlier",
                readable::commit(&point.commit),
                count(distance, "commit")
            );
            comparison.warnings.push(Warning::new(WarningCode::OlderBaseline, message));
        }
        comparison.metadata.baseline_commit = Some(point.commit.clone());

        let past = self.past(&timeline, position)?;
        let mut comparison = judge_against_past(comparison, past, |key| timeline.policy.renamed(key));
        timeline.policy.apply(&mut comparison);
        Ok(Checked { comparison, baseline_run_ids: point.run_ids.clone() })
    }

    /// Searches the streams of the same machine on any branch. It prefers the base branch, and then the
    /// commit that is nearest to the merge base.
    fn nearest_baseline(
        &self,
        streams: &[Stream],
        key: &Metadata,
        ancestry: &Ancestry,
    ) -> Result<Option<Baseline>, ServiceError> {
        let distances: HashMap<&str, usize> = ancestry.commits.iter().map(String::as_str).zip(0..).collect();
        let rank = |baseline: &Baseline| (baseline.is_on_other_branch, baseline.distance);
        let mut nearest = None;
        for stream in streams {
            let on_own_branch = Metadata { branch: key.branch.clone(), ..stream.key.clone() };
            if on_own_branch != *key {
                continue;
            }
            let timeline = self.timeline(stream)?;
            let ancestors = timeline
                .points
                .iter()
                .enumerate()
                .filter_map(|(position, point)| Some((*distances.get(point.commit.as_str())?, position)));
            let Some((distance, position)) = ancestors.min() else { continue };
            let is_on_other_branch = stream.key.branch != ancestry.branch;
            let candidate = Baseline { timeline, position, distance, is_on_other_branch };
            if nearest.as_ref().is_none_or(|nearest| rank(&candidate) < rank(nearest)) {
                nearest = Some(candidate);
            }
        }
        Ok(nearest)
    }

    /// The past of each series that has a value at `position`, or not long before.
    fn past(&self, timeline: &Timeline, position: usize) -> Result<Vec<Past>, ServiceError> {
        let point = &timeline.points[position];
        let recent = &timeline.points[(position + 1).saturating_sub(PAST_POINTS)..=position];
        let matrix = timeline::levels(&self.index, timeline, recent)?;
        let mut past = Vec::new();
        for (number, (stored_key, better)) in self.index.series(point.stream_id)?.into_iter().enumerate() {
            let Some(column) = matrix.column_of(&stored_key, &timeline.policy) else { continue };
            let Some((key, _)) = matrix.series.get_index(column) else { continue };
            let values: Vec<_> = matrix
                .column(column)
                .iter()
                .map(|level| f64::from(level.value))
                .filter(|value| value.is_finite())
                .collect();
            let current = self.index.figures(&[point], number)?[0].value;
            let earlier = values.last().map(|&median| Estimate { n: 0, median, low: None, high: None });
            if let Some(latest) = current.or(earlier) {
                past.push(Past { key: key.clone(), better, latest, is_current: current.is_some(), values });
            }
        }
        // Of two names that a rename joins, the current one comes last, and so wins.
        past.sort_by_key(|past| past.is_current);
        Ok(past)
    }
}

fn why_no_history(own_key: &Metadata, streams: &[Stream]) -> String {
    let describe = |key: &Metadata| Metadata { branch: None, ..key.clone() }.describe();
    let known: BTreeSet<_> = streams.iter().map(|stream| describe(&stream.key)).collect();
    let own = describe(own_key);
    if known.is_empty() {
        return "there is no history yet; run `perftrail record` on the base branch".to_owned();
    }
    if known.contains(&own) {
        return "neither the merge base nor an ancestor has a run; \
                record one on the base branch, then rebase"
            .to_owned();
    }
    let suggested: Vec<_> = known.into_iter().take(MAX_SUGGESTED_STREAMS).collect();
    format!(
        "there is no history of {own}, and other machines are not comparable; \
         give the --machine-type and other flags of one of: {}",
        suggested.join("; ")
    )
}
