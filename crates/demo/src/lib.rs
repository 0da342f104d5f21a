//! The generated project that `perftrail demo` shows.
//!
//! `shop` describes an imaginary program, and the edits that made it slower or faster. `runs` turns that into
//! benchmark logs and `profiles` into production profiles, and [`load`] stores both as a user's would be
//! stored. The inbox thus holds only what the product really finds. The numbers are seeded, and the dates
//! count back from today. Internal to perftrail: no stable Rust API.

mod profiles;
mod runs;
mod shop;

use anyhow::Result;
use jiff::Timestamp;
use perftrail_model::{ChangeFilter, ChangeState, Project, TriageEdit};
use perftrail_service::{Service, UpdateScope};

/// Fills the default project of an empty store.
pub fn load(service: &Service) -> Result<()> {
    let project = service.projects.get("default")?;
    let now = Timestamp::now();
    let (runs, profiles) =
        rayon::join(|| runs::load(service, &project, now), || profiles::load(service, &project, now));
    runs.and(profiles)?;
    service.inbox_updater.update(&project, UpdateScope::Everything)?;
    accept_one_regression(service, &project)
}

/// So that the inbox also shows a change that has been settled.
fn accept_one_regression(service: &Service, project: &Project) -> Result<()> {
    let note = "Merging now checks stock, which is worth the cost.";
    let triage =
        TriageEdit { state: Some(ChangeState::Accepted), note: Some(note.to_owned()), ..Default::default() };
    for change in service.inbox.without_impacts(project, &ChangeFilter::default())? {
        if change.series.first().is_some_and(|series| series.name.starts_with("Merge")) {
            service.triager.triage(project, change.id, &triage)?;
        }
    }
    Ok(())
}
