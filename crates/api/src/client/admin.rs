//! The calls about projects, tokens and deleting.

use axum::http::Method;
use perftrail_model::{Deletion, Expiry, NewProject, NewToken, ProfileSelection, Project, TokenState};

use super::error::ClientError;
use super::transport::{Client, decode, encoded, parse, query};
use crate::documented::Documented;
use crate::documents::{Confirmation, CreatedToken, ProjectSettings};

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

    /// Here and below, nothing is deleted without `confirm`, and the answer says what would be.
    pub fn delete_project(&self, project: &str, confirm: bool) -> Result<Deletion, ClientError> {
        self.post(
            &format!("{PROJECTS}/{}/delete?{}", encoded(project), query(Confirmation { confirm })?),
            &(),
        )
    }

    pub fn delete_profiles(
        &self,
        selection: &ProfileSelection,
        confirm: bool,
    ) -> Result<Deletion, ClientError> {
        self.post(
            &self.route("profiles/delete", &[query(Confirmation { confirm })?]),
            &selection.to_document(),
        )
    }

    pub fn expire(&self, confirm: bool) -> Result<Expiry, ClientError> {
        self.post(&format!("/api/v1/expire?{}", query(Confirmation { confirm })?), &())
    }

    pub fn deletions(&self) -> Result<Vec<Deletion>, ClientError> {
        self.get("/api/v1/deletions")
    }

    pub fn tokens(&self) -> Result<Vec<TokenState>, ClientError> {
        self.get(&self.route("tokens", &[]))
    }

    pub fn create_token(&self, new: &NewToken) -> Result<CreatedToken, ClientError> {
        parse(&self.send_json(Method::POST, &self.route("tokens", &[]), &new.to_document())?)
    }

    pub fn revoke_token(&self, id: u64) -> Result<TokenState, ClientError> {
        self.post(&self.route(&format!("tokens/{id}/revoke"), &[]), &())
    }
}
