//! The stored forms of projects and tokens.

use jiff::Timestamp;
use perftrail_model as model;
use serde::{Deserialize, Serialize};

use super::stored::stored;

/// Is kept in the events `project_created` and `project_changed`.
#[derive(Serialize, Deserialize)]
pub struct Project {
    id: u64,
    name: String,
    retention_days: Option<u16>,
}
stored!(struct Project = model::Project { id, name, retention_days });

/// Is kept in the event `token_created`, and in the index's table `tokens`.
#[derive(Serialize, Deserialize)]
pub struct Token {
    id: u64,
    project_id: u64,
    scope: Scope,
    note: Option<String>,
    created: Timestamp,
}
stored!(struct Token = model::Token { id, project_id, scope, note, created });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scope {
    Ingest,
    Read,
    Write,
    Admin,
}
model::mirror!(enum Scope = model::Scope { Ingest, Read, Write, Admin });
