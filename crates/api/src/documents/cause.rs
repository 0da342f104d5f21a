//! What a change may be put down to: a commit, and a function.

use perftrail_model as model;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::trees::TreeFunction;
use crate::documented::documented;

/// A commit that may have caused a change.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    commit: String,
    subject: Option<String>,
    author: Option<String>,
    tags: Vec<String>,
    /// Its page on the repository's forge.
    url: Option<String>,
}
documented!(struct Candidate = model::Candidate { commit, subject, author, tags, url });

/// The function that a change is put down to.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Cause {
    #[serde(flatten)]
    function: TreeFunction,
    /// Of the slowdown, from 0 to 1.
    share: f64,
    /// How much slower the function itself got; null if it is new.
    ratio: Option<f64>,
}
documented!(struct Cause = model::Cause { function, share, ratio });
