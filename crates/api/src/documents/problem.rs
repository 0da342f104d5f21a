//! The answer to a request that failed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An error, in the form of RFC 9457.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// The name of the HTTP status.
    pub title: String,
    pub status: u16,
    /// The cause and the remedy.
    pub detail: String,
}
