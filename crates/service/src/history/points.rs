//! From the runs of a commit to its point, and from earlier points to a run's verdicts.

use indexmap::IndexMap;
use perftrail_bench::{Comparison, Metadata, PastNoise, Row, Sides, Warning, WarningCode, compare};
use perftrail_stats::usual_noise;
use perftrail_store::{Point, SavedRun, Side, StoreError, StoredLog};

use super::import::imported_comparison;
use super::timeline::policy_of;
use crate::{Service, ServiceError};

const RECENT_POINTS: usize = 20;
/// Fewer say too little about the noise to overrule a verdict.
const MIN_POINTS_FOR_NOISE: usize = 8;

impl Service {
    /// A run's own comparison, before its policy and history have their say.
    pub(crate) fn compare_run(&self, run: &SavedRun) -> Result<Comparison, ServiceError> {
        match &run.logs[..] {
            [log] if run.context.is_imported => imported_comparison(&self.archive.log(&log.sha256)?),
            logs => self.read_stored(logs).map(compare),
        }
    }

    /// The point that `runs` make together; they are the live runs of one commit, oldest first.
    /// `latest` spares reading the last of them again.
    pub(crate) fn point_of(
        &self,
        mut runs: Vec<SavedRun>,
        latest: Option<&Comparison>,
    ) -> Result<Option<(Point, Vec<Row>)>, ServiceError> {
        // Measured samples beat an imported summary of the same commit.
        let latest = latest.filter(|_| runs.len() == 1);
        let is_measured = runs.iter().any(|run| !run.context.is_imported);
        runs.retain(|run| run.context.is_imported != is_measured);
        let Some(last) = runs.last() else { return Ok(None) };
        let rows = match latest {
            Some(comparison) => comparison.results.clone(),
            None if !is_measured => self.imported_rows(&runs)?,
            None => self.pooled_rows(&runs)?,
        };
        let Metadata { commit, commit_time, run_time, .. } = last.metadata.clone();
        let point = Point {
            id: 0,
            commit: commit.unwrap_or_default(),
            commit_time: commit_time.unwrap_or_default(),
            baseline_commit: runs.iter().find_map(|run| run.metadata.baseline_commit.clone()),
            run_ids: runs.iter().map(|run| run.id).collect(),
            run_time: run_time.unwrap_or_default(),
            context: last.context.clone(),
        };
        Ok(Some((point, rows)))
    }

    /// Of several imports, each adds its series; a point keeps the last row of one that repeats.
    fn imported_rows(&self, runs: &[SavedRun]) -> Result<Vec<Row>, ServiceError> {
        let mut rows = IndexMap::new();
        for run in runs {
            rows.extend(
                unless_damaged(self.compare_run(run))?
                    .into_iter()
                    .flat_map(|imported| imported.results)
                    .map(|row| (row.key(), row)),
            );
        }
        Ok(rows.into_values().collect())
    }

    /// All samples of the commit, against those of its first baseline: a rerun against the parent
    /// commit must not take the point out of its series of ratios.
    fn pooled_rows(&self, runs: &[SavedRun]) -> Result<Vec<Row>, ServiceError> {
        let baseline = runs.iter().find_map(|run| run.metadata.baseline_commit.as_ref());
        let mut sides = Vec::new();
        for run in runs {
            let counts = |log: &&StoredLog| {
                log.side == Side::Experiment || run.metadata.baseline_commit.as_ref() == baseline
            };
            sides.extend(unless_damaged(
                self.read_stored(&Vec::from_iter(run.logs.iter().filter(counts).cloned())),
            )?);
        }
        Ok(Sides::pooled(sides).map(|pooled| compare(pooled).results).unwrap_or_default())
    }

    /// Applies a run's policy, and sets each result beside the points of earlier commits.
    pub(crate) fn judge_in_history(
        &self,
        run: &SavedRun,
        mut comparison: Comparison,
    ) -> Result<Comparison, ServiceError> {
        policy_of(run.context.policy.as_deref())?.apply(&mut comparison);
        let streams = self.index.streams(Some(run.project_id))?;
        let on_branch = |branch: &Option<String>| {
            streams
                .iter()
                .find(|stream| stream.key == Metadata { branch: branch.clone(), ..run.metadata.stream_key() })
        };
        let stream = on_branch(&run.metadata.branch).or_else(|| on_branch(&run.context.history_branch));
        let Some(stream) =
            stream.filter(|_| run.metadata.baseline_commit.is_some() && !run.context.is_imported)
        else {
            return Ok(comparison);
        };

        let mut timeline = self.timeline(stream)?;
        timeline.policy = policy_of(run.context.policy.as_deref())?;
        let end =
            timeline.points.partition_point(|(point, _)| Some(point.commit_time) < run.metadata.commit_time);
        let matrix = self.matrix(&timeline, end.saturating_sub(RECENT_POINTS)..end)?;
        comparison.set_beside_history(|row| {
            let levels = matrix.levels_of(
                matrix
                    .series
                    .get_index_of(&row.key())
                    .or_else(|| matrix.series.get_index_of(&timeline.policy.renamed(&row.key())))?,
            );
            let finite = |figure: fn(&perftrail_store::Level) -> f32| {
                Vec::from_iter(levels.iter().map(figure).filter(|figure| figure.is_finite()))
            };
            let (values, ratios) = (finite(|level| level.value), finite(|level| level.center));
            // Ratios leave out the drift of the machine, as this comparison does.
            let signal = Vec::from_iter(
                if ratios.len() >= MIN_POINTS_FOR_NOISE { &ratios } else { &values }
                    .iter()
                    .copied()
                    .map(f64::from),
            );
            let noise = (signal.len() >= MIN_POINTS_FOR_NOISE).then(|| usual_noise(&signal));
            Some(PastNoise {
                are_ratios: values.is_empty(),
                values: if values.is_empty() { ratios } else { values },
                noise,
            })
            .filter(|past| !past.values.is_empty())
        });

        let baseline_logs = |logs: &[StoredLog]| {
            Vec::from_iter(
                logs.iter()
                    .filter(|log| {
                        log.side == Side::Baseline && log.bytes > 0 && !log.name.ends_with("metadata.log")
                    })
                    .map(|log| log.sha256.clone()),
            )
        };
        if !run.logs.is_empty()
            && let Some(previous) = timeline.points[..end].last().and_then(|(point, _)| point.run_ids.last())
            && baseline_logs(&self.index.run_logs(*previous)?) == baseline_logs(&run.logs)
        {
            let message = format!(
                "the baseline's log is the same as in run {previous}, so these ratios cancel no drift of the machine since then"
            );
            comparison.warnings.push(Warning::new(WarningCode::CachedBaseline, message));
        }
        Ok(comparison)
    }
}

/// The run itself reports its damage, and one lost log must not stop the event log.
fn unless_damaged<T>(read: Result<T, ServiceError>) -> Result<Option<T>, ServiceError> {
    match read {
        Err(ServiceError::Invalid(_) | ServiceError::Store(StoreError::Damaged { .. })) => Ok(None),
        other => other.map(Some),
    }
}
