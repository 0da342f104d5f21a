//! Reads the logs of one side, a file per format.

pub(crate) mod action_history;
pub(crate) mod criterion;
mod custom;
mod go_json;
mod go_line;
mod go_text;
mod google;
mod hyperfine;
mod jmh;
mod json;
mod libtest;
mod lines;
mod pytest;
pub(crate) mod roachprod;
pub(crate) mod series;
mod sink;
mod vitest;

use perftrail_text::{TextError, printable};

use self::lines::read_log;
use self::roachprod::Role;
use self::sink::Sink;
use crate::log::Log;
use crate::results::{Failed, Results};
use crate::warning::{Place, WarningCode};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{}: {cause}", printable(.file))]
    Text { file: String, cause: TextError },
    #[error("{}: no benchmark results: {cause}", printable(.side))]
    NoResults { side: String, cause: String },
    #[error("{}: more than the limit of 1,000,000 series in a run; compare fewer packages at a time", printable(.0))]
    TooManySeries(String),
    #[error("{}: more than the limit of 10 million results of single processes; give fewer runs", printable(.0))]
    TooManyProcesses(String),
    #[error(
        "{0}: the package's name is longer than the limit of 1,024 bytes; check that this is the right file"
    )]
    LongPackage(Place),
    #[error(
        "{place}: {change}; results of different platforms cannot be pooled, so compare each platform on its own"
    )]
    MixedPlatforms { place: Place, change: String },
    #[error("{0}: this JSON is larger than the limit of 256 MiB; have the harness keep fewer samples")]
    LargeDocument(Place),
}

/// Reads `logs` as one run. `label` is how messages refer to them all.
pub fn read(label: &str, logs: &[Log]) -> Result<Results, ReadError> {
    let mut results = Results::default();
    results.label = label.to_owned();
    let mut pairs = indexmap::IndexMap::<_, Vec<&Log>>::new();
    logs.iter().for_each(|log| pairs.entry(Log::pair_in_name(&log.name)).or_default().push(log));
    let mut last_cause = None;
    for (pair, logs) in pairs {
        let Some(pair) = pair else {
            last_cause = read_logs(&logs, &mut results)?.or(last_cause);
            continue;
        };
        let mut own = Results::default();
        last_cause = read_logs(&logs, &mut own)?.or(last_cause);
        results.add_pair(pair, own)?;
    }
    if results.series.is_empty() {
        return Err(ReadError::NoResults {
            side: label.to_owned(),
            cause: why_no_results(&results, logs, last_cause),
        });
    }
    Ok(results)
}

/// Returns the last cause for which a log had no results.
fn read_logs(logs: &[&Log], results: &mut Results) -> Result<Option<String>, ReadError> {
    let has_criterion = logs.iter().any(|log| criterion::is_description(log));
    let by_name: foldhash::HashMap<_, _> =
        logs.iter().filter(|_| has_criterion).map(|log| (log.name.as_str(), *log)).collect();
    let mut last_cause = None;
    for log in logs {
        let place = Place { file: log.label.as_str().into(), line: None };
        let samples_before = results.sample_count;
        let outcome = match Role::of(&log.name) {
            _ if criterion::is_description(log) => {
                let samples = by_name.get(criterion::samples_name(log).as_str()).copied();
                criterion::read_folder(log, samples, &mut Sink { results, place: &place, pkg: "" })
                    .map(|()| None)
            }
            _ if has_criterion
                && (log.name.ends_with("new/sample.json") || criterion::is_byproduct(&log.name)) =>
            {
                Ok(None)
            }
            Role::Metadata => roachprod::read_metadata(log, results).map(|()| None),
            Role::FailureOutput(name) => roachprod::read_failure(log, name, results).map(|()| None),
            Role::Durations => Ok(None),
            Role::Results { pkg } => read_log(log, &pkg, results),
        };
        let cause = match outcome {
            // Profiles and test binaries often lie beside the logs.
            Err(ReadError::Text {
                cause: cause @ (TextError::Binary | TextError::LineTooLong(1, _)),
                ..
            }) if results.sample_count == samples_before => Some(cause.to_string()),
            other => other?,
        };
        if let Some(cause) = cause {
            results.warn(&place, WarningCode::SkippedFile, format!("no benchmark results: {cause}"));
            last_cause = Some(cause);
        }
    }
    Ok(last_cause)
}

fn why_no_results(results: &Results, logs: &[Log], last_cause: Option<String>) -> String {
    if let Some(failure) = results.failures.iter().find(|failure| failure.what != Failed::CutOff) {
        return format!(
            "the run failed at {} ({}); fix that and run it again",
            failure.place, failure.reason
        );
    }
    match (logs, results.warnings.first(), last_cause) {
        ([], ..) => "the folder has no files; give the folder that holds the logs".to_owned(),
        ([_], Some(warning), Some(cause)) if warning.code == WarningCode::SkippedFile => cause,
        (_, Some(warning), _) => warning.to_string(),
        _ => {
            "only roachprod-microbench's side files were given; give the folder with its `-report.log` files"
                .to_owned()
        }
    }
}

impl Log {
    fn error(&self, cause: TextError) -> ReadError {
        ReadError::Text { file: self.label.clone(), cause }
    }
}
