//! Takes a deleted project's runs, logs and changes out of the archive.
//!
//! Each of its events is replaced by one that has only its links, so the chain holds. The events about the project
//! itself and its tokens stay: they say who had access, and keep authentication on.

use std::collections::{HashMap, HashSet};

use perftrail_store::Event;

use crate::error::ServiceError;
use crate::journal::Journal;

/// Tells whose data each event is. It must see the events in their order.
#[derive(Default)]
pub struct Owners {
    of_runs: HashMap<u64, u64>,
    of_changes: HashMap<u64, u64>,
}

impl Owners {
    /// None for an event that holds no data of a project.
    pub fn project_of(&mut self, event: &Event) -> Option<u64> {
        match event {
            Event::RunSaved(run) => self.of_runs.extend([(run.id, run.project_id)]),
            Event::ChangesAnchored { project_id, anchors, .. } => {
                self.of_changes.extend(anchors.iter().map(|anchor| (anchor.id, *project_id)))
            }
            Event::ProductionChanged { project_id, change_id, .. } => {
                self.of_changes.extend([(*change_id, *project_id)])
            }
            Event::RunRetracted { run_id, .. } => return self.of_runs.get(run_id).copied(),
            Event::ProfileAttached(attachment) => return self.of_runs.get(&attachment.run_id).copied(),
            Event::ChangeTriaged { change_id, .. } | Event::ChangeBisected { change_id, .. } => {
                return self.of_changes.get(change_id).copied();
            }
            _ => return None,
        }
        event.project_id()
    }
}

/// The logs go first and the events from the last to the first, so that what is left always leads to the rest.
pub fn erase_project(journal: &Journal, project_id: u64) -> Result<(), ServiceError> {
    // The links are made from the archive's bytes, and an altered event would spoil all after it for good.
    journal.check()?;
    let archive = &journal.archive;
    let mut owners = Owners::default();
    let mut links = vec![String::new()];
    let mut own_events = Vec::new();
    let mut own_logs = HashSet::new();
    // Projects that saved the same log share its object.
    let mut other_logs = HashSet::new();
    for number in 1.. {
        // The walk takes long, and meanwhile another project may save one of the same logs.
        if number > journal.index.position()? && number > journal.catch_up()?.0 {
            break;
        }
        let logged = archive.expected_event(number)?;
        links.push(logged.link_after(&links[links.len() - 1]));
        let logs = logged.event.logs().into_iter().cloned();
        if owners.project_of(&logged.event) == Some(project_id) {
            own_events.push(number as usize);
            own_logs.extend(logs);
        } else {
            other_logs.extend(logs);
        }
    }
    own_logs.difference(&other_logs).try_for_each(|sha256| archive.delete_log(sha256))?;
    for &number in own_events.iter().rev() {
        archive.replace_event(number as u64, &Event::Erased {}, [&links[number - 1], &links[number]])?;
    }
    Ok(journal.index.truncate_log()?)
}
