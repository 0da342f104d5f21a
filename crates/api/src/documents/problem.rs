//! The answer to a request that failed, or that lacks something.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The header in which an answer says what it lacks, such as the profiles that are not indexed yet.
pub const WARNING_HEADER: &str = "perftrail-warning";

/// An error, in the form of RFC 9457.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// The name of the HTTP status.
    pub title: String,
    pub status: u16,
    /// The cause and the remedy.
    pub detail: String,
}
