//! The calls about projects and tokens.

use axum::http::Method;
use perftrail_model::{NewProject, Project, Scope, TokenState};

use super::error::ClientError;
use super::transport::{Client, decode, encoded, parse};
use crate::documented::Documented;
use crate::documents::{CreatedToken, NewToken, ProjectSettings};

const PROJECTS: &str = "/api/v1/projects";

impl Client {
    pub fn projects(&self) -> Result<Vec<Project>, ClientError> {
        self.get(PROJECTS)
    }

    pub fn create_project(&self, new: &NewProject) -> Result<Project, ClientError> {
        self.post(PROJECTS, &new.to_document())
    }

    /// `project` is a name or an id, and need not be the client's own.
    pub fn set_retention(&self, project: &str, days: u16) -> Result<Project, ClientError> {
        let route = format!("{PROJECTS}/{}", encoded(project));
        decode(&self.send_json(Method::PATCH, &route, &ProjectSettings { retention_days: Some(days) })?)
    }

    pub fn tokens(&self) -> Result<Vec<TokenState>, ClientError> {
        self.get(&self.route("tokens", &[]))
    }

    pub fn create_token(&self, scope: Scope, note: Option<String>) -> Result<CreatedToken, ClientError> {
        let new = NewToken { scope: scope.to_document(), note };
        parse(&self.send_json(Method::POST, &self.route("tokens", &[]), &new)?)
    }

    pub fn revoke_token(&self, id: u64) -> Result<TokenState, ClientError> {
        self.post(&self.route(&format!("tokens/{id}/revoke"), &[]), &())
    }
}
