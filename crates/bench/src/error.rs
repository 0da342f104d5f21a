//! The problems that stop logs from being read. A lesser problem is a warning, and reading goes on.

use perftrail_text::{TextError, printable};

use crate::warning::Place;

/// The reason why one side's logs gave no results. Each message names the place and a remedy.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{}: {cause}", printable(.file))]
    Text { file: String, cause: TextError },
    #[error("{}: no benchmark results: {cause}", printable(.side))]
    NoResults { side: String, cause: String },
    #[error(
        "{}: more than the limit of 1,000,000 series in a run; compare fewer packages at a time",
        printable(.0)
    )]
    TooManySeries(String),
    #[error(
        "{}: more than the limit of 10 million results of single processes; give fewer runs",
        printable(.0)
    )]
    TooManyProcesses(String),
    #[error(
        "{0}: the package's name is longer than the limit of 1,024 bytes; check that this is the right file"
    )]
    LongPackage(Place),
    #[error(
        "{place}: {change}; results of different platforms cannot be pooled, \
         so compare each platform on its own"
    )]
    MixedPlatforms { place: Place, change: String },
    #[error("{0}: this document is larger than the limit of 256 MiB; have the harness keep fewer samples")]
    LargeDocument(Place),
    #[error(
        "{}: names of more than 512 bytes add up to more than the limit of 32 MiB; shorten them",
        printable(.0)
    )]
    LongNames(String),
}
