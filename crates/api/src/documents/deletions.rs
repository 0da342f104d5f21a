//! Deleting on purpose.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perftrail_model as model;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::documented::documented;

/// Selects whole profiles. One must meet every condition, and there must be at least one condition.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)] // A misspelt condition would widen the selection.
pub struct ProfileSelection {
    ids: Vec<String>,
    /// This and `until` are about a profile's start.
    #[schema(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    release: Option<String>,
    environment: Option<String>,
    service: Option<String>,
    /// Those of the whole profile, and not of its samples.
    labels: BTreeMap<String, String>,
}
documented!(struct ProfileSelection = model::ProfileSelection {
    ids, since, until, release, environment, service, labels,
});

/// Whether to go ahead.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Confirmation {
    /// Without it nothing is deleted, and the answer says what would be.
    #[serde(default)]
    pub confirm: bool,
}

/// How much was deleted, and by whom.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Deletion {
    kind: DeletionKind,
    project_id: u64,
    project: String,
    profiles: u64,
    runs: u64,
    #[schema(value_type = String, format = DateTime)]
    time: Timestamp,
    by: Option<String>,
}
documented!(struct Deletion = model::Deletion { kind, project_id, project, profiles, runs, time, by });

/// Whether some profiles were deleted, or a project with all that it had.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeletionKind {
    Profiles,
    Project,
}
documented!(enum DeletionKind = model::DeletionKind { Profiles, Project });

/// All deletions, the oldest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct DeletionList {
    deletions: Vec<Deletion>,
}
documented!(list DeletionList.deletions = model::Deletion);

/// What retention removes by the server's clock.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Expiry {
    #[schema(value_type = String, format = DateTime)]
    now: Timestamp,
    /// Across all projects.
    profiles: u64,
}
documented!(struct Expiry = model::Expiry { now, profiles });
