//! Projects, named or numbered.

use perftrail_store::{Event, Project};
use perftrail_text::excerpt;

use crate::journal::Decision;
use crate::{Service, ServiceError};

impl Service {
    pub fn project(&self, name_or_id: &str) -> Result<Project, ServiceError> {
        self.catch_up()?;
        let projects = self.index.projects()?;
        find(&projects, name_or_id).ok_or_else(|| {
            let names: Vec<_> = projects.iter().take(20).map(|project| project.name.as_str()).collect();
            ServiceError::NotFound(format!(
                "there is no project `{}`; give one of: {}",
                excerpt(name_or_id, 64),
                names.join(", ")
            ))
        })
    }

    /// Creates the project on first use.
    pub(crate) fn project_for_writing(&self, name_or_id: &str) -> Result<Project, ServiceError> {
        self.commit(|| {
            let projects = self.index.projects()?;
            if let Some(project) = find(&projects, name_or_id) {
                return Ok(Decision::Done(project));
            }
            let next_id = projects.last().map_or(1, |last| last.id + 1);
            let project = match name_or_id.parse::<u32>() {
                Ok(id @ 1..) => Project { id: id.into(), name: id.to_string() },
                _ => Project { id: next_id, name: checked_name(name_or_id)?.to_owned() },
            };
            Ok(Decision::Append(Event::ProjectCreated(project.clone()), project))
        })
    }
}

fn find(projects: &[Project], name_or_id: &str) -> Option<Project> {
    projects
        .iter()
        .find(|project| project.name == name_or_id || name_or_id.parse() == Ok(project.id))
        .cloned()
}

fn checked_name(name: &str) -> Result<&str, ServiceError> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    if name.len() <= 64 && name.chars().all(is_allowed) && name.contains(char::is_alphabetic) {
        return Ok(name);
    }
    Err(ServiceError::Invalid(format!(
        "`{}` cannot name a project; use up to 64 letters, digits, `-`, `_` and `.`, with at least one letter",
        excerpt(name, 64)
    )))
}
