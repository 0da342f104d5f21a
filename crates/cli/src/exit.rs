//! The exit codes.

use std::process::ExitCode;

/// How a command ended. Scripts and CI jobs rely on the numbers, so they never change.
#[derive(Debug, Clone, Copy)]
pub enum Exit {
    Done = 0,
    /// The gate found a regression.
    Regression = 1,
    /// The command could not do its work. clap uses the same code for bad usage.
    Failure = 2,
    /// The gate neither passed nor found a regression: it could judge nothing, met another verdict of
    /// `--fail-on`, or was interrupted. A bisection ends so unless it names a commit.
    Unjudged = 3,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
