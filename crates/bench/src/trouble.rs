//! What a log says went wrong. `failures.rs`, `aborts.rs` and `exits.rs` turn that into verdicts.

use std::fmt;
use std::sync::Arc;

use crate::identity::Source;
use crate::warning::Place;

/// The reason of a failure for which the harness gives none.
pub(crate) const UNKNOWN_REASON: &str = "it failed";

/// A failure that a log reports, of one benchmark or of a whole package.
#[derive(Debug)]
pub(crate) struct Failure {
    /// The package is unknown where failure output is kept apart from the results.
    pub pkg: Option<Arc<str>>,
    pub kind: FailureKind,
    pub reason: String,
    pub place: Place,
}

/// What it was that failed.
#[derive(Debug, PartialEq)]
pub(crate) enum FailureKind {
    Benchmark(String),
    Package,
    /// The output stops without `PASS` or `FAIL`, as when it was killed, or filtered.
    CutOff,
}

impl Failure {
    /// The benchmark's name, if the failure is that of one benchmark.
    pub fn name(&self) -> Option<&str> {
        match &self.kind {
            FailureKind::Benchmark(name) => Some(name),
            FailureKind::Package | FailureKind::CutOff => None,
        }
    }
}

/// A sign that a run ended early, in any format but Go's.
#[derive(Debug)]
pub(crate) struct Abort {
    pub reason: String,
    pub place: Place,
    /// The binary or file that was running, if the log says.
    pub source: Option<Source>,
    pub sign: Sign,
}

impl Abort {
    /// Whether it is sure enough to fail a run that lacks no benchmark.
    pub fn fails_the_run(&self) -> bool {
        matches!(self.sign, Sign::Certain | Sign::Likely)
    }
}

impl fmt::Display for Abort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.reason, self.place)
    }
}

/// How sure an [`Abort`] is.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Sign {
    Certain,
    /// It is certain unless the baseline has it too, as when both logs were filtered alike.
    Likely,
    /// It may have another cause, as an empty file may.
    Doubtful,
    /// A last line is missing that not every run prints, so it counts only if the baseline has it.
    NoEnding,
    /// A line may say that this benchmark failed, or may be a heading.
    Names(String),
}

/// A command of hyperfine's that failed in every run of one log.
#[derive(Debug)]
pub(crate) struct FailingCommand {
    pub pkg: String,
    pub name: String,
    /// Like `exit code 2`.
    pub ending: String,
    pub seconds: Vec<Option<f64>>,
    pub place: Place,
}
