//! The pages of the static site that `perftrail report` writes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One page of a static site, with the name of the file to write it to.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SitePage {
    pub file: String,
    pub html: String,
    /// The addresses of the pages that it links to.
    pub links: BTreeSet<String>,
}
