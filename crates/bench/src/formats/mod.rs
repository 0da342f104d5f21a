//! Reads the logs of one side, a file per format.

mod go_json;
mod go_line;
mod go_text;
pub(crate) mod roachprod;
pub(crate) mod series;

use perftrail_text::{TextError, printable};

use self::go_json::GoJson;
use self::go_text::GoText;
use self::roachprod::Role;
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
    #[error(
        "{0}: the package's name is longer than the limit of 1,024 bytes; check that this is the right file"
    )]
    LongPackage(Place),
    #[error(
        "{place}: {change}; results of different platforms cannot be pooled, so compare each platform on its own"
    )]
    MixedPlatforms { place: Place, change: String },
}

/// Reads `logs` as one run. `label` is how messages refer to them all.
pub fn read(label: &str, logs: &[Log]) -> Result<Results, ReadError> {
    let mut results = Results::default();
    results.label = label.to_owned();
    let mut last_cause = None;
    for log in logs {
        let samples_before = results.sample_count;
        let outcome = match Role::of(&log.name) {
            Role::Metadata => roachprod::read_metadata(log, &mut results).map(|()| None),
            Role::FailureOutput(name) => roachprod::read_failure(log, name, &mut results).map(|()| None),
            Role::Durations => Ok(None),
            Role::Results { pkg } => read_log(log, &pkg, &mut results),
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
            let place = Place { file: log.label.as_str().into(), line: None };
            results.warn(&place, WarningCode::SkippedFile, format!("no benchmark results: {cause}"));
            last_cause = Some(cause);
        }
    }
    if results.series.is_empty() {
        return Err(ReadError::NoResults {
            side: label.to_owned(),
            cause: why_no_results(&results, logs, last_cause),
        });
    }
    Ok(results)
}

/// Returns the cause when the log holds neither a result nor a failure.
fn read_log(log: &Log, pkg: &str, results: &mut Results) -> Result<Option<String>, ReadError> {
    let (samples_before, failures_before) = (results.sample_count, results.failures.len());
    let mut lines = log.lines().map_err(|cause| log.error(cause))?;
    let mut place = Place { file: log.label.as_str().into(), line: None };
    // `go test -json` prints build errors as plain text, so one log can hold both forms.
    let (mut text, mut json) = (GoText::new(pkg, &place)?, GoJson::default());
    let (mut first_char, mut buried_result) = (None, None);
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))? {
        place.line = Some(number);
        if !json.read_event(&line, &place, results)? {
            text.read_line(&line, &place, results)?;
        }
        if results.sample_count == 0 && buried_result.is_none() && go_line::buried_result(&line).is_some() {
            buried_result = Some(number);
        }
        first_char = first_char.or_else(|| line.trim_start().chars().next());
    }
    if let Some(line) = lines.first_nul().filter(|_| results.sample_count > samples_before) {
        let message =
            "some text here is binary or UTF-16, as PowerShell's `>>` appends it; results in it are not read";
        results.warn(&Place { line: Some(line), ..place.clone() }, WarningCode::BadLine, message.to_owned());
    }
    text.finish(&place, results)?;
    json.finish(&place, results)?;

    let has_failures =
        results.failures[failures_before..].iter().any(|failure| failure.what != Failed::CutOff);
    Ok((results.sample_count == samples_before && !has_failures).then(|| match buried_result {
        _ if lines.first_nul().is_some() => TextError::Binary.to_string(),
        _ if first_char.is_none() => {
            "it is empty; check that the benchmark command ran and wrote to it".to_owned()
        }
        _ if matches!(first_char, Some('[' | '{')) => {
            "it looks like JSON; give the output of `go test -json -bench .` as it is, one event a line"
                .to_owned()
        }
        Some(line) => format!(
            "line {line} has text before `Benchmark`; remove that prefix, since a result starts its line"
        ),
        None => "expected lines like `BenchmarkName-8 1000 1234 ns/op`, as `go test -bench .` prints them"
            .to_owned(),
    }))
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
