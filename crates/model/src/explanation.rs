//! The question "which function made it slower?", and its answer.

use perftrail_profile::diff::Diff;

use crate::change::ChangedSeries;
use crate::examples::Example;
use crate::readable;
use crate::run::Attachment;

/// What to explain: a change, a run's own regression, or the difference between two releases.
#[derive(Debug, Default)]
pub struct ExplainQuery {
    pub change: Option<u64>,
    /// An index into the change's series. None takes the first that has a cause, or else profiles.
    pub series: Option<usize>,
    pub run: Option<u64>,
    /// With `experiment`, the names of two releases.
    pub baseline: Option<String>,
    pub experiment: Option<String>,
}

/// The functions behind a slowdown, with the profiles that show them.
#[derive(Debug)]
pub struct Explanation {
    /// The answer in one sentence.
    pub summary: String,
    /// For a change in benchmarks, the series that is explained.
    pub series: Option<ChangedSeries>,
    pub diff: Diff,
    /// The benchmark's profiles.
    pub profiles: BySide<Attachment>,
    /// Production's profiles that have the likeliest function.
    pub examples: BySide<Example>,
}

impl From<Diff> for Explanation {
    fn from(diff: Diff) -> Self {
        Self {
            summary: readable::verdict(&diff),
            series: None,
            diff,
            profiles: BySide::empty(),
            examples: BySide::empty(),
        }
    }
}

/// One list from before a slowdown, and one from after it.
#[derive(Debug)]
pub struct BySide<T> {
    pub baseline: Vec<T>,
    pub experiment: Vec<T>,
}

impl<T> BySide<T> {
    pub fn empty() -> Self {
        Self { baseline: Vec::new(), experiment: Vec::new() }
    }
}

/// The fact that a benchmark runs a function, according to the latest run that has a profile of it.
#[derive(Debug, Clone)]
pub struct Coverage {
    /// The function's stable key, which is the same across builds and profilers.
    pub function: String,
    pub pkg: String,
    pub benchmark: String,
    pub run_id: u64,
    /// The share of the benchmark's time that is spent in the function.
    pub share: f64,
}
