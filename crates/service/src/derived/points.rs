//! From the runs of one commit to its point in the history.

use indexmap::IndexMap;
use perftrail_bench::{Comparison, Lineage, Row, Sides, compare};
use perftrail_model::{Point, RunContext, SavedRun, Side};
use perftrail_store::{Archive, Index, PointResults};

use super::continuity::{adopt_stored_units, judge_failing_commands};
use super::logs::{compare_run, read_sides, unless_damaged};
use crate::error::ServiceError;

/// The point that `runs` make together. They are a commit's runs that are not retracted, oldest first.
///
/// `latest` is the comparison of the last of them, if that is at hand.
pub fn point_of(
    archive: &Archive,
    index: &Index,
    mut runs: Vec<SavedRun>,
    latest: Option<&Comparison>,
) -> Result<Option<PointResults>, ServiceError> {
    let is_only_run = runs.len() == 1;
    let is_measured = runs.iter().any(|run| !run.context.is_imported);
    // Measured samples beat an imported summary of the same commit.
    if is_measured {
        runs.retain(|run| !run.context.is_imported);
    }
    let Some(last) = runs.last() else { return Ok(None) };
    let (mut rows, scatter) = match latest {
        Some(comparison) if is_only_run => (comparison.results.clone(), comparison.scatter),
        _ if is_measured => pooled_rows(archive, &runs)?,
        _ => (imported_rows(archive, &runs)?, None),
    };
    adopt_stored_units(index, last, &mut rows)?;
    judge_failing_commands(archive, index, last, &mut rows)?;
    let point = Point {
        id: 0,
        stream_id: 0,
        commit: last.metadata.commit.clone().unwrap_or_default(),
        commit_time: last.metadata.commit_time.unwrap_or_default(),
        baseline_commit: first_baseline(&runs).cloned(),
        run_ids: runs.iter().map(|run| run.id).collect(),
        run_time: last.metadata.run_time.unwrap_or_default(),
        context: RunContext { lineage: lineage_of(&runs), ..last.context.clone() },
        scatter,
    };
    Ok(Some(PointResults { point, rows }))
}

/// That of the latest run that git knew of. A commit has left the merge queue once any run says so.
fn lineage_of(runs: &[SavedRun]) -> Lineage {
    let lineages = runs.iter().map(|run| &run.context.lineage);
    let best = lineages.max_by_key(|lineage| (!lineage.is_queued, lineage.branch_tip.is_some()));
    Lineage { commits: Vec::new(), ..best.cloned().unwrap_or_default() }
}

/// Each import adds its series. Where one repeats, the last counts.
fn imported_rows(archive: &Archive, runs: &[SavedRun]) -> Result<Vec<Row>, ServiceError> {
    let mut rows = IndexMap::new();
    for run in runs {
        if let Some(imported) = unless_damaged(compare_run(archive, run))? {
            rows.extend(imported.results.into_iter().map(|row| (row.key(), row)));
        }
    }
    Ok(rows.into_values().collect())
}

/// Compares all samples of the commit with those of its first baseline. A rerun against another baseline,
/// such as the parent commit, must not take the point out of its series of ratios.
///
/// The scatter is that of the calmest run, so that running a disturbed commit again repairs its point.
fn pooled_rows(archive: &Archive, runs: &[SavedRun]) -> Result<(Vec<Row>, Option<f64>), ServiceError> {
    let baseline = first_baseline(runs);
    let mut sides = Vec::new();
    for run in runs {
        let mut logs = run.logs.clone();
        if run.metadata.baseline_commit.as_ref() != baseline {
            logs.retain(|log| log.side == Side::Experiment);
        }
        sides.extend(unless_damaged(read_sides(archive, &logs))?);
    }
    let scatter = sides.iter().filter_map(Sides::scatter).reduce(f64::min);
    Ok((Sides::pooled(sides).map(|pooled| compare(pooled).results).unwrap_or_default(), scatter))
}

fn first_baseline(runs: &[SavedRun]) -> Option<&String> {
    runs.iter().find_map(|run| run.metadata.baseline_commit.as_ref())
}
