//! The services that a server scrapes.

use jiff::Timestamp;
use perftrail_model as model;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::documented::documented;

/// A project's targets on the server that answers.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Targets {
    targets: Vec<Target>,
}
documented!(list Targets.targets = model::Target);

/// A service that is scraped.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Target {
    url: String,
    project_id: u64,
    service: String,
    environment: Option<String>,
    interval_seconds: u64,
    state: TargetState,
    /// When the last round of requests ended.
    #[schema(value_type = Option<String>, format = DateTime)]
    last_scrape: Option<Timestamp>,
    /// When the last one ended in which all succeeded.
    #[schema(value_type = Option<String>, format = DateTime)]
    last_success: Option<Timestamp>,
    /// The first thing that went wrong in the last round.
    error: Option<String>,
}
documented!(struct Target = model::Target {
    url, project_id, service, environment, interval_seconds, state, last_scrape, last_success, error,
});

/// How a target's last round went. It is `partial` if only some of its profiles were stored.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TargetState {
    Pending,
    Up,
    Partial,
    Down,
}
documented!(enum TargetState = model::TargetState { Pending, Up, Partial, Down });
