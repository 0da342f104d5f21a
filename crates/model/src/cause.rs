//! What a change may be put down to: a commit, and a function.

use perftrail_profile::TreeFunction;
use perftrail_profile::diff::{Diff, stable_key};

/// A change lists at most this many of its latest candidates.
pub const MAX_CANDIDATES: usize = 1000;

/// A commit that may have caused a change.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub commit: String,
    pub subject: Option<String>,
    pub author: Option<String>,
    pub tags: Vec<String>,
    /// Its page on the repository's forge.
    pub url: Option<String>,
}

/// The function that a slowdown is put down to.
#[derive(Debug, Clone)]
pub struct Cause {
    pub function: TreeFunction,
    /// How much of the slowdown it explains, from 0 to 1.
    pub share: f64,
    /// How much slower the function itself got. None if it is new.
    pub ratio: Option<f64>,
}

impl Cause {
    /// None if no function stands out in the diff.
    pub fn of(diff: &Diff) -> Option<Self> {
        let suspect = diff.cause()?;
        Some(Self {
            function: suspect.function.clone(),
            share: suspect.share.unwrap_or(0.0),
            ratio: suspect.ratio,
        })
    }

    /// Identifies the function across builds and profilers.
    pub fn key(&self) -> String {
        stable_key(&self.function.package, &self.function.name)
    }
}
