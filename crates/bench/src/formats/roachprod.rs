//! roachprod-microbench's folders, in which a file's name says what it holds.

use std::fmt;

use super::go_line::is_crash;
use crate::error::ReadError;
use crate::log::Log;
use crate::metadata::Field;
use crate::quote;
use crate::results::Results;
use crate::trouble::{Failure, FailureKind, UNKNOWN_REASON};

/// What a file holds, going by its name. A name that follows none of the conventions means results.
pub enum Role<'a> {
    /// `pkg_util-report.log` holds results of `pkg/util`.
    Results {
        /// This applies until a `pkg:` line, which is the only way to keep an underscore in a package's name.
        pkg: String,
    },
    /// `metadata.log` describes the run in `key: value` lines.
    Metadata,
    /// `…-analytics.log` says how long each benchmark took to run, in lines that look like results.
    Durations,
    /// `BenchmarkName-1-stdout.log` or `…-stderr.log` is the output of this benchmark, which failed.
    FailureOutput(&'a str),
}

impl<'a> Role<'a> {
    pub fn of(name: &'a str) -> Self {
        let file = name.rsplit('/').next().unwrap_or(name);
        let file = file.strip_suffix(".gz").unwrap_or(file);
        if let Some(benchmark) = failed_benchmark(file) {
            Self::FailureOutput(benchmark)
        } else if file == "metadata.log" {
            Self::Metadata
        } else if file.ends_with("-analytics.log") {
            Self::Durations
        } else {
            Self::Results { pkg: file.strip_suffix("-report.log").unwrap_or("").replace('_', "/") }
        }
    }
}

fn failed_benchmark(file: &str) -> Option<&str> {
    let stem = file.strip_suffix("-stdout.log").or(file.strip_suffix("-stderr.log"))?;
    let (name, attempt) = stem.strip_prefix("Benchmark")?.rsplit_once('-')?;
    attempt.parse::<u32>().is_ok().then_some(name)
}

impl Log {
    /// Describes all that a log's name adds to its content. Logs that agree in both give the same results.
    pub fn meaning_of_name(name: &str) -> String {
        let role = Role::of(name);
        match Self::pair_in_name(name) {
            Some(pair) => format!("{role} of pair {pair}"),
            None => role.to_string(),
        }
    }
}

impl fmt::Display for Role<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Results { pkg } => write!(f, "results {pkg}"),
            Self::Metadata => write!(f, "metadata"),
            Self::Durations => write!(f, "durations"),
            Self::FailureOutput(name) => write!(f, "failure {name}"),
        }
    }
}

/// Takes the lines that name a [`Field`] as settings.
pub fn read_metadata(log: &Log, results: &mut Results) -> Result<(), ReadError> {
    let mut lines = log.lines().map_err(|cause| log.error(cause))?;
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))? {
        let Some((key, value)) = line.split_once(':') else { continue };
        let key = key.trim().to_lowercase();
        let value = value.trim();
        if Field::named(&key).is_some() && !value.is_empty() {
            results.configure(&key, value, &log.place(Some(number)))?;
        }
    }
    Ok(())
}

/// Adds a failure of the benchmark `name`. Its reason is the first crash, or message from a test's code.
pub fn read_failure(log: &Log, name: &str, results: &mut Results) -> Result<(), ReadError> {
    let mut lines = log.lines().map_err(|cause| log.error(cause))?;
    let mut failure = Failure {
        pkg: None,
        kind: FailureKind::Benchmark(name.to_owned()),
        reason: UNKNOWN_REASON.to_owned(),
        place: log.place(None),
    };
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))? {
        if is_crash(&line) || line.contains("_test.go:") {
            failure.reason = quote::reason(line.trim());
            failure.place.line = Some(number);
            break;
        }
    }
    results.add_failure(failure)
}
