//! The stored forms of projects, tokens and deletions.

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
    name: Option<String>,
    created_by: Option<String>,
    expires: Option<Timestamp>,
}
stored!(struct Token = model::Token { id, project_id, scope, note, created, name, created_by, expires });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scope {
    Ingest,
    Read,
    Write,
    Admin,
}
model::mirror!(enum Scope = model::Scope { Ingest, Read, Write, Admin });

/// Is kept in the event `deleted`, and in the index's table `deletions`.
#[derive(Serialize, Deserialize)]
pub struct Deletion {
    kind: DeletionKind,
    project_id: u64,
    project: String,
    profiles: u64,
    runs: u64,
    time: Timestamp,
    by: Option<String>,
}
stored!(struct Deletion = model::Deletion { kind, project_id, project, profiles, runs, time, by });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum DeletionKind {
    Profiles,
    Project,
}
model::mirror!(enum DeletionKind = model::DeletionKind { Profiles, Project });
