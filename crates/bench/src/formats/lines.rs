//! Offers each line of a log to the formats that could own it.

use perftrail_text::TextError;

use super::go_json::GoJson;
use super::go_text::GoText;
use super::sink::Sink;
use super::{ReadError, criterion, go_line, json, libtest};
use crate::log::Log;
use crate::results::{Failed, Results};
use crate::warning::{Place, WarningCode};

const HARNESSES: &str = "go test, Criterion, cargo bench, Google Benchmark, pytest-benchmark, hyperfine, JMH, Vitest or github-action-benchmark";

/// Returns the cause when the log holds neither a result nor a failure.
pub fn read_log(log: &Log, pkg: &str, results: &mut Results) -> Result<Option<String>, ReadError> {
    let (samples_before, failures_before) = (results.sample_count, results.failures.len());
    let mut lines = log.lines().map_err(|cause| log.error(cause))?.with_long_json();
    let mut place = Place { file: log.label.as_str().into(), line: None };
    // `go test -json` prints build errors as plain text, so one log can hold both forms.
    let (mut text, mut json) = (GoText::new(pkg, &place)?, GoJson::default());
    let (mut first_char, mut buried_result) = (None, None);
    let (mut documents, mut criterion_text, mut damage) =
        (json::Documents::default(), criterion::Text::default(), None);
    let mut damaged_documents = 0;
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
                let problem = read_document(document, &place, pkg, results)?;
                damaged_documents += usize::from(problem.is_some());
                damage = damage.or(problem);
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
    let damage = damage.map(|first| match damaged_documents {
        1 => first,
        all => format!("{all} documents are damaged, and {first}"),
    });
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
