//! How a measurement tells its caller what is going on.

use std::time::Duration;

use crate::side::Side;

/// Receives progress and warnings as they happen, since a measurement can take many minutes.
pub trait Reporter {
    fn progress(&self, progress: Progress);

    /// Something that was decided for the user, in a sentence.
    fn note(&self, message: &str);

    /// Something went wrong that does not stop the measurement.
    fn warning(&self, message: &str);
}

/// A step that a measurement has reached. The variants are in the order in which they first occur.
#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// One of many commits, by its hash.
    BuildingCommit(&'a str),
    Building(Side),
    /// A command that perftrail chose is starting.
    Command(&'a str),
    /// A benchmark's first runs have shown how it is to be run, which is by `command`.
    Planned {
        benchmark: &'a str,
        design: &'a str,
        command: &'a str,
    },
    /// A side or a benchmark is starting. Rounds count from 1.
    Running {
        round: usize,
        what: &'a str,
    },
    /// The stopping rule has looked at the results so far, and left this many benchmarks undecided.
    Judged {
        rounds: usize,
        elapsed: Duration,
        undecided: usize,
    },
    /// No further round will start, whether or not the last one succeeded.
    RoundsEnded,
    /// A side or a benchmark is being profiled.
    Profiling(&'a str),
}
