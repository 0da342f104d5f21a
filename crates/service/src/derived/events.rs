//! What each kind of event does to the index.

use perftrail_bench::Comparison;
use perftrail_model::{Attachment, Retraction, SavedRun};
use perftrail_store::{AppliedEvent, Archive, Event, Index, IndexWriter, StoreError};

use super::{attached, logs, points, verdicts};
use crate::error::ServiceError;

/// If the event saves a run, `comparison` spares comparing its logs again.
pub fn apply(
    archive: &Archive,
    index: &Index,
    place: &AppliedEvent,
    event: &Event,
    comparison: Option<&Comparison>,
) -> Result<(), ServiceError> {
    let write = |change: &dyn Fn(&IndexWriter) -> Result<(), StoreError>| Ok(index.apply(place, change)?);
    match event {
        Event::RunSaved(run) => apply_run(archive, index, place, run, comparison),
        Event::RunRetracted { run_id, .. } | Event::ProfileAttached(Attachment { run_id, .. })
            if !index.has_run(*run_id)? =>
        {
            write(&|_| Ok(()))
        }
        Event::RunRetracted { run_id, retraction } => {
            apply_retraction(archive, index, place, *run_id, retraction)
        }
        Event::ProfileAttached(attachment) => {
            let run = index.saved_run(attachment.run_id)?;
            let coverage = attached::coverage(archive, attachment)?;
            write(&|index| index.attach(&run, attachment, &coverage))
        }
        Event::ProjectCreated(project) | Event::ProjectChanged(project) => {
            write(&|index| index.put_project(project))
        }
        Event::TokenCreated { token, sha256 } => write(&|index| index.add_token(token, sha256)),
        Event::TokenRevoked { token_id, .. } => write(&|index| index.revoke_token(*token_id)),
        Event::ChangesAnchored { project_id, stream, anchors } => write(&|index| {
            anchors.iter().try_for_each(|anchor| index.put_anchor(*project_id, stream, anchor))
        }),
        Event::ProductionChanged { project_id, change_id, step } => {
            write(&|index| index.put_production_change(*project_id, *change_id, step))
        }
        Event::ChangeTriaged { change_id, triage, seen } => {
            write(&|index| index.triage(*change_id, triage, seen.as_ref()))
        }
        Event::ChangeBisected { change_id, bisection } => {
            write(&|index| index.set_bisection(*change_id, bisection))
        }
        Event::Delivered { target, id, refusal } => {
            write(&|index| index.add_delivery(*target, *id, refusal.as_deref()))
        }
        Event::Deleted { deletion, extent } => {
            write(&|index| index.add_deletion(place.number, deletion, extent))
        }
        Event::Lost { revoked_tokens } => {
            let last_ids = [index.next_run_id()? - 1, index.last_change_id()?, index.last_token_id()?];
            write(&|index| index.pass_lost_event(revoked_tokens.as_deref(), last_ids))
        }
        Event::Erased {} | Event::Unknown => write(&|_| Ok(())),
    }
}

fn apply_run(
    archive: &Archive,
    index: &Index,
    place: &AppliedEvent,
    run: &SavedRun,
    known: Option<&Comparison>,
) -> Result<(), ServiceError> {
    let compared = match known {
        Some(comparison) => Ok(comparison.clone()),
        None => match logs::compare_run(archive, run) {
            // One lost log must not lock the user out of every later run, so the run is marked instead.
            Err(error) if error.is_damage() => Err(error.to_string()),
            other => Ok(other?),
        },
    };
    let mut runs_of_commit = index.reruns_of(run)?;
    runs_of_commit.push(run.clone());
    let point = points::point_of(archive, index, runs_of_commit, compared.as_ref().ok())?;
    let judged = match compared {
        Ok(comparison) => Ok(verdicts::judge_in_history(archive, index, run, comparison)?),
        Err(damage) => Err(damage),
    };
    Ok(index.apply(place, |index| {
        index.add_run(run, judged.as_ref().map_err(String::as_str))?;
        index.set_point(run.project_id, &run.metadata, point.as_ref(), !run.context.is_backfill)
    })?)
}

fn apply_retraction(
    archive: &Archive,
    index: &Index,
    place: &AppliedEvent,
    run_id: u64,
    retraction: &Retraction,
) -> Result<(), ServiceError> {
    let run = index.saved_run(run_id)?;
    let point = points::point_of(archive, index, index.reruns_of(&run)?, None)?;
    // Only the latest run's coverage is kept, so that which this run replaced has to come back.
    let fallback = index.coverage_fallback(&run)?;
    let mut restored = Vec::new();
    if let Some(other) = &fallback {
        for attachment in index.attachments(other.id)? {
            let coverage = attached::coverage(archive, &attachment)?;
            restored.push((other, attachment, coverage));
        }
    }
    Ok(index.apply(place, |index| {
        index.retract_run(run_id, retraction)?;
        for (other, attachment, coverage) in &restored {
            index.attach(other, attachment, coverage)?;
        }
        index.set_point(run.project_id, &run.metadata, point.as_ref(), false)
    })?)
}
