//! How a measurement tells its caller what is going on.

use std::time::Duration;

use crate::side::Side;

/// Receives progress and warnings as they happen, since a measurement can take many minutes.
pub trait Reporter {
    fn progress(&self, progress: Progress);

    /// Something went wrong that does not stop the measurement.
    fn warning(&self, message: &str);
}

/// A step that a measurement has reached. The variants are in the order in which they first occur.
#[derive(Debug, Clone, Copy)]
pub enum Progress {
    Building(Side),
    /// The benchmarks of one side are starting. Rounds count from 1.
    Running {
        round: u32,
        side: Side,
    },
    /// The stopping rule has looked at the results so far, and left this many benchmarks undecided.
    Judged {
        rounds: u32,
        elapsed: Duration,
        undecided: usize,
    },
    /// No further round will start, whether or not the last one succeeded.
    RoundsEnded,
    Profiling(Side),
}
