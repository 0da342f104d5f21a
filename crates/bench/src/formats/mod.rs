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
mod pytest;
pub(crate) mod roachprod;
pub(crate) mod series;
mod sink;
mod vitest;

use perftrail_text::{TextError, printable};

use self::go_json::GoJson;
use self::go_text::GoText;
use self::roachprod::Role;
use self::sink::Sink;
use crate::log::Log;
use crate::results::{Failed, Results};
use crate::warning::{Place, WarningCode};

const HARNESSES: &str = "go test, Criterion, cargo bench, Google Benchmark, pytest-benchmark, hyperfine, JMH, Vitest or github-action-benchmark";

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

/// Returns the cause when the log holds neither a result nor a failure.
fn read_log(log: &Log, pkg: &str, results: &mut Results) -> Result<Option<String>, ReadError> {
    let (samples_before, failures_before) = (results.sample_count, results.failures.len());
    let mut lines = log.lines().map_err(|cause| log.error(cause))?.with_long_json();
    let mut place = Place { file: log.label.as_str().into(), line: None };
    // `go test -json` prints build errors as plain text, so one log can hold both forms.
    let (mut text, mut json) = (GoText::new(pkg, &place)?, GoJson::default());
    let (mut first_char, mut buried_result) = (None, None);
    let (mut documents, mut criterion_text, mut damage) =
        (json::Documents::default(), criterion::Text::default(), None);
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))? {
        place.line = Some(number);
        let samples_so_far = results.sample_count;
        let is_event = json.read_event(&line, &place, results)?;
        if !is_event {
            text.read_line(&line, &place, results)?;
        }
        if !is_event && results.sample_count == samples_so_far {
            let mut sink = Sink { results, place: &place, pkg };
            libtest::read_line(&line, &mut sink)?;
            criterion_text.read_line(&line, &mut sink)?;
            let mut unread = &*line;
            while let Some(document) = documents.add(number, &mut unread) {
                damage = read_document(document, &place, pkg, results)?.or(damage);
            }
            if documents.is_too_large() {
                return Err(ReadError::LargeDocument(place));
            }
        } else if documents.first_line.is_some() {
            // What looked like the start of a document was something that a benchmark printed.
            documents = json::Documents::default();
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
    let damage = damage.or(documents.first_line.map(|line| {
        format!("the JSON from line {line} on is cut off; check that the harness ran to its end")
    }));
    text.finish(&place, results)?;
    json.finish(&place, results)?;

    let has_failures =
        results.failures[failures_before..].iter().any(|failure| failure.what != Failed::CutOff);
    if let Some(damage) =
        damage.as_ref().filter(|_| results.sample_count > samples_before && !results.processes.is_empty())
    {
        results.warn(&Place { line: None, ..place }, WarningCode::BadLine, damage.clone());
    }
    Ok((results.sample_count == samples_before && !has_failures).then(|| match buried_result {
        _ if lines.first_nul().is_some() => TextError::Binary.to_string(),
        _ if first_char.is_none() => {
            "it is empty; check that the benchmark command ran and wrote to it".to_owned()
        }
        _ if let Some(damage) = damage => damage,
        _ if matches!(first_char, Some('[' | '{')) => {
            format!("it is JSON, but of no harness that perftrail knows: {HARNESSES}; give `go test -json` as it is, one event a line")
        }
        Some(line) => format!(
            "line {line} has text before `Benchmark`; remove that prefix, since a result starts its line"
        ),
        None => {
            format!("expected lines like `BenchmarkName-8 1000 1234 ns/op`, or other results of: {HARNESSES}")
        }
    }))
}

/// Returns what is wrong with a damaged one.
fn read_document(
    (line, json): (u64, Vec<u8>),
    place: &Place,
    pkg: &str,
    results: &mut Results,
) -> Result<Option<String>, ReadError> {
    match json::read(&json, &mut Sink { results, place: &Place { line: Some(line), ..place.clone() }, pkg }) {
        Ok(()) => Ok(None),
        Err(json::Problem::Read(error)) => Err(error),
        Err(json::Problem::Damaged(kind, error)) => {
            let problem =
                perftrail_text::excerpt(error.to_string().split(" at line ").next().unwrap_or_default(), 200);
            Ok(Some(format!(
                "the {kind} is damaged at line {}: {problem}; get it from the harness again",
                line + error.line() as u64 - 1
            )))
        }
    }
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
