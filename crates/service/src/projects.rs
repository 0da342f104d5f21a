//! Projects, named or numbered.

use perftrail_store::{Event, Project};
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::journal::Decision;
use crate::{Service, ServiceError};

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct NewProject {
    pub name: String,
    /// Default: the next one. Give it to keep an existing DSN's number.
    pub id: Option<u64>,
    pub retention_days: Option<u16>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ProjectList {
    pub projects: Vec<Project>,
}

/// Ids stay exact in JavaScript. Sentry's own are below this too.
const MAX_ID: u64 = 1 << 53;

impl Service {
    pub fn projects(&self) -> Result<ProjectList, ServiceError> {
        self.catch_up()?;
        Ok(ProjectList { projects: self.index.projects()? })
    }

    pub fn project(&self, name_or_id: &str) -> Result<Project, ServiceError> {
        // Another server may have just created it.
        if self.index.project(name_or_id)?.is_none() {
            self.catch_up()?;
        }
        match self.index.project(name_or_id)? {
            Some(project) => Ok(project),
            None => Err(ServiceError::NotFound(format!(
                "there is no project `{}`; `perftrail project list` names them",
                excerpt(name_or_id, 64)
            ))),
        }
    }

    /// Creates the project on first use.
    pub(crate) fn project_for_writing(&self, name_or_id: &str) -> Result<Project, ServiceError> {
        match self.index.project(name_or_id)? {
            Some(project) => Ok(project),
            None => self.create_project(&NewProject {
                name: name_or_id.to_owned(),
                id: name_or_id.parse().ok(),
                retention_days: None,
            }),
        }
    }

    /// Asking for the same project again changes nothing.
    pub fn create_project(&self, new: &NewProject) -> Result<Project, ServiceError> {
        check_retention(new.retention_days)?;
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let is_word = new.name.len() <= 64
            && new.name.chars().all(is_allowed)
            && new.name.contains(char::is_alphabetic);
        if !is_word && new.id.is_none_or(|id| id.to_string() != new.name) {
            let name = excerpt(&new.name, 64);
            return Err(ServiceError::Invalid(format!(
                "`{name}` cannot name a project; use up to 64 letters, digits, `-`, `_` and `.`, with at least one letter"
            )));
        }
        self.commit(|| {
            let projects = self.index.projects()?;
            let id = new.id.or_else(|| (1..).zip(projects.iter().map(|project| project.id).chain([0])).find(|(id, taken)| id != taken).map(|(id, _)| id));
            let project = Project { id: id.unwrap_or_default(), name: new.name.clone(), retention_days: new.retention_days };
            let is_same = |other: &Project| other.name == new.name && new.id.is_none_or(|id| id == other.id) && (new.retention_days.is_none() || new.retention_days == other.retention_days);
            match projects.into_iter().find(|other| other.name == project.name || other.id == project.id) {
                Some(other) if is_same(&other) => Ok(Decision::Done(other)),
                Some(Project { id, name, .. }) => Err(ServiceError::Conflict(format!("project {id} is `{name}` already; choose another name and id, or use `perftrail project set`"))),
                None if (1..MAX_ID).contains(&project.id) => Ok(Decision::Append(Event::ProjectCreated(project.clone()), project)),
                None => Err(ServiceError::Invalid("a project's id is a number from 1 to 2^53".to_owned())),
            }
        })
    }

    /// Profiles that are stored already keep their expiry.
    pub fn set_retention(
        &self,
        project: &Project,
        retention_days: Option<u16>,
    ) -> Result<Project, ServiceError> {
        check_retention(retention_days)?;
        let changed = Project { retention_days, ..project.clone() };
        self.commit(|| Ok(Decision::Append(Event::ProjectChanged(changed.clone()), changed.clone())))
    }
}

pub(crate) fn check_retention(days: Option<u16>) -> Result<(), ServiceError> {
    if days == Some(0) {
        Err(ServiceError::Invalid("a retention of 0 days would keep nothing; give at least 1".to_owned()))
    } else {
        Ok(())
    }
}
