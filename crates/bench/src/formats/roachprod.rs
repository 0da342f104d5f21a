//! roachprod-microbench's folders, in which a file's name says what it holds.

use std::fmt;

use perftrail_text::excerpt;

use super::ReadError;
use crate::log::Log;
use crate::metadata::Field;
use crate::results::{Failed, Failure, Results};
use crate::warning::Place;

pub enum Role<'a> {
    /// `pkg` applies until a `pkg:` line, the only way to keep an underscore in a package's name.
    Results {
        pkg: String,
    },
    Metadata,
    /// `BenchmarkX 123 ms`: how long each benchmark took to run.
    Durations,
    FailureOutput(&'a str),
}

impl<'a> Role<'a> {
    pub fn of(name: &'a str) -> Self {
        let file = name.rsplit('/').next().unwrap_or(name);
        let file = file.strip_suffix(".gz").unwrap_or(file);
        let failed_benchmark = || {
            let stem = file.strip_suffix("-stdout.log").or(file.strip_suffix("-stderr.log"))?;
            let (name, attempt) = stem.strip_prefix("Benchmark")?.rsplit_once('-')?;
            attempt.parse::<u32>().is_ok().then_some(name)
        };
        match failed_benchmark() {
            Some(name) => Self::FailureOutput(name),
            None if file == "metadata.log" => Self::Metadata,
            None if file.ends_with("-analytics.log") => Self::Durations,
            None => Self::Results { pkg: file.strip_suffix("-report.log").unwrap_or("").replace('_', "/") },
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

pub fn read_metadata(log: &Log, results: &mut Results) -> Result<(), ReadError> {
    let mut lines = log.lines().map_err(|cause| log.error(cause))?;
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))? {
        let Some((key, value)) = line.split_once(':') else { continue };
        let (key, value) = (key.trim().to_lowercase(), value.trim());
        if Field::named(&key).is_some() && !value.is_empty() {
            results.configure(&key, value, &Place { file: log.label.as_str().into(), line: Some(number) })?;
        }
    }
    Ok(())
}

pub fn read_failure(log: &Log, name: &str, results: &mut Results) -> Result<(), ReadError> {
    let mut lines = log.lines().map_err(|cause| log.error(cause))?;
    let (mut reason, mut line_number) = ("it failed".to_owned(), None);
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))? {
        if super::go_line::is_crash(&line) || line.contains("_test.go:") {
            (reason, line_number) = (excerpt(line.trim(), 200), Some(number));
            break;
        }
    }
    let place = Place { file: log.label.as_str().into(), line: line_number };
    results.add_failure(Failure { pkg: None, what: Failed::Benchmark(name.to_owned()), reason, place })
}
