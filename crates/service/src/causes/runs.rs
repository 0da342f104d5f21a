//! The cause of a slowdown within one run that has profiles of both its sides.

use perftrail_bench::Row;
use perftrail_model::{Attachment, Side};
use perftrail_profile::diff::{Diff, DiffTree, Patch};
use perftrail_store::{Archive, Index};

use super::benchmarks::{Measured, compare_benchmark};
use crate::derived::attached;
use crate::error::ServiceError;

/// Each takes a diff of whole profiles, so only this many of a run's worst regressions are tried.
const MAX_TRIED: usize = 10;

/// One result of a run, and what its profiles say.
pub struct ExplainedRow {
    pub row: Row,
    pub diff: Diff,
    pub tree: DiffTree,
    pub attachments: [Vec<Attachment>; 2],
}

/// Explains the first of `rows` that has a cause, or else the first that has profiles.
pub fn explain_run(
    archive: &Archive,
    index: &Index,
    run_id: u64,
    rows: &[&Row],
    patch: Option<&Patch>,
) -> Result<Option<ExplainedRow>, ServiceError> {
    let all_attachments = index.attachments(run_id)?;
    let mut first = None;
    for &row in rows.iter().take(MAX_TRIED) {
        let Some(measured) = Measured::of(row) else { continue };
        let attachments = [Side::Baseline, Side::Experiment].map(|side| {
            let covers_row = |it: &&Attachment| it.side == side && it.covers(&row.pkg, &row.name);
            all_attachments.iter().filter(covers_row).cloned().collect::<Vec<_>>()
        });
        let mut profiles = [Vec::new(), Vec::new()];
        for (profiles, attachments) in profiles.iter_mut().zip(&attachments) {
            for attachment in attachments {
                profiles.extend(attached::load(archive, attachment, true)?);
            }
        }
        let sides = profiles.each_ref().map(|side| side.iter().collect());
        let Some((diff, tree)) = compare_benchmark(&measured, sides, patch)? else { continue };
        let explained = ExplainedRow { row: row.clone(), diff, tree, attachments };
        if explained.diff.cause().is_some() {
            return Ok(Some(explained));
        }
        first.get_or_insert(explained);
    }
    Ok(first)
}
