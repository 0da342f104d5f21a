//! The generated project that `perftrail demo` shows.
//!
//! - The model: `shop.txt` describes an imaginary Go program, which `program` reads and `stacks` runs.
//!   `edits` made it slower or faster, and `commits` gives them a history.
//! - What CI measures of it: `benchmarks`, in the nightly `runs` and in one `bisection`.
//! - What production sends: profiles of `requests` and snapshots of the `heap`, from the `deployment`.
//! - The formats of those profiles: `pprof` and `sentry`.
//!
//! [`load`] stores all of it as a user's data would be stored, so the inbox holds only what the product really
//! finds. The numbers are seeded, and the dates count back from today. People wait for the load, so it makes
//! no more profiles than the findings need. Internal to perftrail: no stable Rust API.

mod benchmarks;
mod bisection;
mod commits;
mod deployment;
mod edits;
mod heap;
mod pprof;
mod program;
mod random;
mod requests;
mod runs;
mod sentry;
mod stacks;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use perftrail_model::{Change, ChangeFilter, ChangeState, Project, TriageEdit};
use perftrail_service::{Retention, Service, UpdateScope};

use crate::commits::History;
use crate::deployment::Deployment;
use crate::program::Program;

const RETENTION: Retention = Retention { requested: None, default: 90 };

/// Fills the default project of an empty store.
pub fn load(service: &Service) -> Result<()> {
    let project = service.projects.get("default")?;
    // See `requests::HOURS_BETWEEN_PROFILES` for why the dates count back from a full hour.
    let now = Timestamp::now().round(TimestampRound::new().smallest(Unit::Hour).mode(RoundMode::Floor))?;
    let history = History::until(now);
    let versions = edits::versions()?;
    let (runs, production) = rayon::join(
        || runs::load(service, &project, &history, &versions),
        || load_production(service, &project, &versions, now),
    );
    runs.and(production)?;
    service.inbox_updater.update(&project, UpdateScope::Everything)?;

    // What a team would have done about two of the findings.
    let changes = service.inbox.without_impacts(&project, &ChangeFilter::default())?;
    bisection::save(service, &project, &history, &versions, change_of(&changes, "Checksum-8")?)?;
    accept(service, &project, change_of(&changes, "Merge-8")?)
}

fn load_production(service: &Service, project: &Project, versions: &[Program], now: Timestamp) -> Result<()> {
    let mut random = Rng::with_seed(11);
    let mut uploads = Vec::new();
    for deployment in Deployment::all(versions)? {
        uploads.push(requests::envelope(&deployment, now, &mut random)?);
        uploads.extend(heap::snapshots(&deployment, now, &mut random)?);
    }
    let receipt = service.ingest.upload(&project.name, uploads, RETENTION)?;
    ensure!(receipt.skipped.is_empty(), "some of the demo's profiles were skipped: {:?}", receipt.skipped);
    Ok(())
}

/// The change whose worst series is of `benchmark`.
fn change_of<'a>(changes: &'a [Change], benchmark: &str) -> Result<&'a Change> {
    changes
        .iter()
        .find(|change| change.series.first().is_some_and(|series| &*series.name == benchmark))
        .with_context(|| format!("the demo's change of {benchmark} was not detected"))
}

fn accept(service: &Service, project: &Project, change: &Change) -> Result<()> {
    let note = "Merging now checks stock, which is worth the cost.";
    let triage =
        TriageEdit { state: Some(ChangeState::Accepted), note: Some(note.to_owned()), ..Default::default() };
    service.triager.triage(project, change.id, &triage)?;
    Ok(())
}
