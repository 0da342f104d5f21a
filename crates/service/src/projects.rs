//! Projects, which people name either by name or by id.

use std::sync::Arc;

use perftrail_model::{NewProject, Project};
use perftrail_store::Event;
use perftrail_text::excerpt;

use crate::error::ServiceError;
use crate::journal::{Decision, Journal};
use crate::validate::check_retention;

/// Ids below this stay exact in JavaScript. Sentry's own are below it too.
const MAX_ID: u64 = 1 << 53;
const MAX_NAME_BYTES: usize = 64;

/// Finds, creates and changes projects.
#[derive(Clone)]
pub struct Projects {
    pub(crate) journal: Arc<Journal>,
}

impl Projects {
    pub fn list(&self) -> Result<Vec<Project>, ServiceError> {
        self.journal.catch_up()?;
        Ok(self.journal.index.projects()?)
    }

    pub fn get(&self, name_or_id: &str) -> Result<Project, ServiceError> {
        if let Some(project) = self.journal.index.project(name_or_id)? {
            return Ok(project);
        }
        // Another server may have just created it.
        self.journal.catch_up()?;
        self.journal.index.project(name_or_id)?.ok_or_else(|| {
            let name = excerpt(name_or_id, MAX_NAME_BYTES);
            ServiceError::NotFound(format!(
                "there is no project `{name}`; `perftrail project list` names them"
            ))
        })
    }

    /// The first write to a project creates it.
    pub fn get_or_create(&self, name_or_id: &str) -> Result<Project, ServiceError> {
        if let Some(project) = self.journal.index.project(name_or_id)? {
            return Ok(project);
        }
        self.create(&NewProject {
            name: name_or_id.to_owned(),
            id: name_or_id.parse().ok(),
            retention_days: None,
        })
    }

    /// Asking for the same project again changes nothing.
    pub fn create(&self, new: &NewProject) -> Result<Project, ServiceError> {
        check_retention(new.retention_days)?;
        check_name(new)?;
        let index = &self.journal.index;
        self.journal
            .commit_repeatable(|| decide_creation(new, index.projects()?, &index.deleted_project_ids()?))
    }

    /// Profiles that are stored already keep their expiry.
    pub fn set_retention(
        &self,
        project: &Project,
        retention_days: Option<u16>,
    ) -> Result<Project, ServiceError> {
        check_retention(retention_days)?;
        let changed = Project { retention_days, ..project.clone() };
        self.journal.commit(|| Ok(Decision::Append(Event::ProjectChanged(changed.clone()), changed.clone())))
    }
}

/// A name needs a letter, so that it cannot be taken for another project's id.
fn check_name(new: &NewProject) -> Result<(), ServiceError> {
    let is_word = new.name.len() <= MAX_NAME_BYTES
        && new.name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && new.name.contains(char::is_alphabetic);
    let is_own_id = new.id.is_some_and(|id| id.to_string() == new.name);
    if is_word || is_own_id {
        return Ok(());
    }
    Err(ServiceError::Invalid(format!(
        "`{}` cannot name a project; use up to 64 letters, digits, `-`, `_` and `.`, with at least one letter",
        excerpt(&new.name, MAX_NAME_BYTES)
    )))
}

fn decide_creation(
    new: &NewProject,
    existing: Vec<Project>,
    deleted_ids: &[u64],
) -> Result<Decision<Project>, ServiceError> {
    let is_free = |id: &u64| existing.iter().all(|project| project.id != *id) && !deleted_ids.contains(id);
    let id = new.id.or_else(|| (1..).find(is_free)).unwrap_or_default();
    if let Some(other) = existing.into_iter().find(|other| other.name == new.name || other.id == id) {
        let is_same = other.name == new.name
            && new.id.is_none_or(|id| id == other.id)
            && (new.retention_days.is_none() || new.retention_days == other.retention_days);
        if is_same {
            return Ok(Decision::Done(other));
        }
        return Err(ServiceError::Conflict(format!(
            "project {} is `{}` already; choose another name and id, or use `perftrail project set`",
            other.id, other.name
        )));
    }
    if !(1..MAX_ID).contains(&id) {
        return Err(ServiceError::Invalid("a project's id is a number from 1 to 2^53".to_owned()));
    }
    let project = Project { id, name: new.name.clone(), retention_days: new.retention_days };
    Ok(Decision::Append(Event::ProjectCreated(project.clone()), project))
}
