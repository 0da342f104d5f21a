//! Projects and tokens.

use jiff::Timestamp;
use perftrail_model as model;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::documented::documented;

/// The owner of a set of runs, changes and profiles.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Project {
    id: u64,
    name: String,
    /// For new profiles; null leaves it to the server.
    retention_days: Option<u16>,
}
documented!(struct Project = model::Project { id, name, retention_days });

/// All projects, in the order of their ids.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProjectList {
    projects: Vec<Project>,
}
documented!(list ProjectList.projects = model::Project);

/// A request to create a project.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewProject {
    name: String,
    /// Default: the next one. Give it to keep an existing DSN's number.
    id: Option<u64>,
    retention_days: Option<u16>,
}
documented!(struct NewProject = model::NewProject { name, id, retention_days });

/// What can be changed about a project.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProjectSettings {
    /// Null leaves it to the server.
    pub retention_days: Option<u16>,
}

/// Everything about a token but its secret, of which only a hash is kept.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Token {
    id: u64,
    project_id: u64,
    scope: Scope,
    note: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    created: Timestamp,
    name: Option<String>,
    created_by: Option<String>,
    /// Null if it never does.
    #[schema(value_type = Option<String>, format = DateTime)]
    expires: Option<Timestamp>,
}
documented!(struct Token = model::Token { id, project_id, scope, note, created, name, created_by, expires });

/// A token with its project's name, and whether it is revoked.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenState {
    #[serde(flatten)]
    token: Token,
    project: String,
    revoked: bool,
}
documented!(struct TokenState = model::TokenState { token, project, revoked });

/// A project's tokens, the revoked ones too.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenList {
    tokens: Vec<TokenState>,
}
documented!(list TokenList.tokens = model::TokenState);

/// What a token may do.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Ingest,
    Read,
    Write,
    Admin,
}
documented!(enum Scope = model::Scope { Ingest, Read, Write, Admin });

/// A request to create a token.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    scope: Scope,
    note: Option<String>,
    /// It stands beside the token's id in whatever the token signs.
    name: Option<String>,
    /// Default: never.
    #[schema(value_type = Option<String>, format = DateTime)]
    expires: Option<Timestamp>,
}
documented!(struct NewToken = model::NewToken { scope, note, name, expires });

/// A new token with its secret, and the settings that clients need.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct CreatedToken {
    pub id: u64,
    /// Shown this once.
    pub token: String,
    pub project: String,
    pub scope: Scope,
    /// For Sentry's SDKs; null for a token that cannot send profiles.
    pub dsn: Option<String>,
    /// For Pyroscope's clients, with the token as their password.
    pub server_address: String,
    pub name: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires: Option<Timestamp>,
}
