//! Deleting on purpose: what to delete, and the record of who did.

use jiff::Timestamp;
use perftrail_profile::Labels;
use strum::Display;

/// Selects whole profiles. One must meet every condition.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProfileSelection {
    /// If there are any, only these.
    pub ids: Vec<String>,
    /// This and `until` are about a profile's start.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub release: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// Those of the whole profile, and not of its samples.
    pub labels: Labels,
}

/// What is left of deleted data: how much it was, and who deleted it.
#[derive(Debug, Clone)]
pub struct Deletion {
    pub kind: DeletionKind,
    pub project_id: u64,
    /// The name that the project had then.
    pub project: String,
    pub profiles: u64,
    pub runs: u64,
    pub time: Timestamp,
    pub by: Option<String>,
}

/// Whether some profiles were deleted, or a project with all that it had.
#[derive(Debug, Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum DeletionKind {
    Profiles,
    Project,
}

/// What retention removes by the clock as it is now.
#[derive(Debug, Clone)]
pub struct Expiry {
    pub now: Timestamp,
    /// Across all projects.
    pub profiles: u64,
}
