//! The answer of a bisection.

use perftrail_bench::{Commit, Comparison, SeriesKey};

use crate::measurement::Measurement;
use crate::rounds::Ending;

/// All that a bisection has found out.
pub struct Bisection {
    /// The good end, or its merge base with the bad one if it is on another branch.
    pub good: String,
    /// The bad end against the good one.
    pub ends: Comparison,
    /// The commits that are confirmed to make something slower, in the order in which they were found.
    pub culprits: Vec<Culprit>,
    /// The commits that may hold a slowdown which was not narrowed down to one.
    pub candidates: Vec<Commit>,
    pub slopes: Vec<Slope>,
    /// The commits that were tried, and do not build or run.
    pub skipped: Vec<String>,
    /// Whether more time could tell more.
    pub is_unfinished: bool,
    pub ending: Ending,
}

/// A commit that makes something slower.
pub struct Culprit {
    pub commit: Commit,
    /// The parent that it was measured against.
    pub previous: String,
    /// The commit on the main line that merged it, if it is on a branch.
    pub merged_by: Option<String>,
    /// The benchmarks that differ from end to end, at it and at its parent, with their profiles.
    pub measurement: Measurement,
}

/// A series that gets worse over many commits, of which none stands out.
#[derive(Debug, Clone)]
pub struct Slope {
    pub series: SeriesKey,
    /// It starts after this commit, and ends with `to`.
    pub from: String,
    pub to: String,
    /// How many commits of the line that is.
    pub commits: usize,
    pub ratio: f64,
}

/// A bisection's answer in one word.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Found,
    Range,
    NoChange,
}

impl Outcome {
    pub fn of(culprits: &[Culprit], candidates: &[Commit]) -> Self {
        match (culprits, candidates) {
            ([], []) => Self::NoChange,
            ([], _) => Self::Range,
            _ => Self::Found,
        }
    }
}
