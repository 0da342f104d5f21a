//! Offers each line of a log to the formats that could own it.
//!
//! No format is chosen up front, because one log can mix several with a build's output between them. Go's
//! readers see a line first, and the other harnesses get it if it gave those no sample.

use perftrail_text::TextError;

use super::go_json::GoJson;
use super::go_text::GoText;
use super::json_documents::{Document, Documents};
use super::sink::Sink;
use super::{criterion, go_line, json, libtest};
use crate::error::ReadError;
use crate::log::Log;
use crate::quote;
use crate::results::{FailureKind, Results};
use crate::warning::{Place, WarningCode};

/// The list of harnesses that a message gives when it recognises none.
const HARNESSES: &str = "go test, Criterion, cargo bench, Google Benchmark, pytest-benchmark, hyperfine, \
                         JMH, Vitest or github-action-benchmark";

/// Adds a log's results, and returns the reason if it holds neither a result nor a failure.
///
/// `pkg` is the package of results for which the log names none.
pub fn read_log(log: &Log, pkg: &str, results: &mut Results) -> Result<Option<String>, ReadError> {
    let samples_before = results.sample_count;
    let failures_before = results.failures.len();
    let mut lines = log.lines().map_err(|cause| log.error(cause))?.with_long_json();
    let mut place = log.place(None);
    // `go test -json` prints build errors as plain text, so one log can hold both forms.
    let mut go_text = GoText::new(pkg, &place)?;
    let mut go_json = GoJson::default();
    let mut others = OtherHarnesses::default();
    let mut clues = Clues::default();
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))? {
        place.line = Some(number);
        let samples_so_far = results.sample_count;
        let is_event = go_json.read_event(&line, &place, results)?;
        if !is_event {
            go_text.read_line(&line, &place, results)?;
        }
        if is_event || results.sample_count > samples_so_far {
            // What looked like the start of a document was something that a benchmark printed.
            others.documents.discard();
        } else {
            others.read_line(number, &line, &mut Sink { results, place: &place, pkg })?;
        }
        clues.observe(number, &line, results);
    }

    if let Some(line) = lines.first_nul()
        && results.sample_count > samples_before
    {
        let message =
            "some text here is binary or UTF-16, as PowerShell's `>>` appends it; results in it are not read";
        results.warn(&log.place(Some(line)), WarningCode::BadLine, message.to_owned());
    }
    go_text.finish(&place, results)?;
    go_json.finish(&place, results)?;

    let damage = others.into_damage();
    if results.sample_count > samples_before {
        // Go's results have no processes. Among them, broken JSON is only something that a benchmark printed.
        if let Some(damage) = damage
            && !results.processes.is_empty()
        {
            results.warn(&log.place(None), WarningCode::BadLine, damage);
        }
        return Ok(None);
    }
    if results.failures[failures_before..].iter().any(|failure| failure.kind != FailureKind::CutOff) {
        return Ok(None);
    }
    if lines.first_nul().is_some() {
        return Ok(Some(TextError::Binary.to_string()));
    }
    Ok(Some(clues.why_no_results(damage)))
}

/// The state of the readers for every harness but Go's, within one log.
#[derive(Default)]
struct OtherHarnesses {
    criterion_text: criterion::TextReader,
    documents: Documents,
    damaged_documents: usize,
    /// What is wrong with the first damaged document.
    first_damage: Option<String>,
}

impl OtherHarnesses {
    fn read_line(&mut self, number: u64, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        libtest::read_line(line, sink)?;
        self.criterion_text.read_line(line, sink)?;
        let mut unread = line;
        while let Some(document) = self.documents.add(number, &mut unread) {
            self.read_document(&document, sink)?;
        }
        if self.documents.is_too_large() {
            return Err(ReadError::LargeDocument(sink.place.clone()));
        }
        Ok(())
    }

    fn read_document(&mut self, document: &Document, sink: &mut Sink) -> Result<(), ReadError> {
        let place = Place { file: sink.place.file.clone(), line: Some(document.first_line) };
        match json::read(&document.json, &mut Sink { results: sink.results, place: &place, pkg: sink.pkg }) {
            Ok(()) => Ok(()),
            Err(json::JsonError::Read(error)) => Err(error),
            Err(json::JsonError::Damaged { kind, error }) => {
                self.damaged_documents += 1;
                self.first_damage.get_or_insert_with(|| describe_damage(kind, &error, document));
                Ok(())
            }
        }
    }

    /// Says what was wrong with the log's JSON, if anything was.
    fn into_damage(self) -> Option<String> {
        match self.first_damage {
            Some(first) if self.damaged_documents == 1 => Some(first),
            Some(first) => Some(format!("{} documents are damaged, and {first}", self.damaged_documents)),
            None => {
                let line = self.documents.open_since()?;
                Some(format!(
                    "the JSON from line {line} on is cut off; check that the harness ran to its end"
                ))
            }
        }
    }
}

/// The parser counts lines from the start of the document, so its position is replaced by the log's line.
fn describe_damage(kind: &str, error: &serde_json::Error, document: &Document) -> String {
    let message = error.to_string();
    let problem = quote::reason(message.split(" at line ").next().unwrap_or_default());
    let line = document.first_line + error.line() as u64 - 1;
    format!("the {kind} is damaged at line {line}: {problem}; get it from the harness again")
}

/// What is noticed along the way that could explain a log without results.
#[derive(Default)]
struct Clues {
    /// The log's first character that is not white space.
    first_char: Option<char>,
    /// The first line that would be a result of Go's without some prefix.
    prefixed_result: Option<u64>,
}

impl Clues {
    fn observe(&mut self, number: u64, line: &str, results: &Results) {
        if self.first_char.is_none() {
            self.first_char = line.trim_start().chars().next();
        }
        if results.sample_count == 0
            && self.prefixed_result.is_none()
            && go_line::prefixed_result(line).is_some()
        {
            self.prefixed_result = Some(number);
        }
    }

    fn why_no_results(&self, damage: Option<String>) -> String {
        if self.first_char.is_none() {
            "it is empty; check that the benchmark command ran and wrote to it".to_owned()
        } else if let Some(damage) = damage {
            damage
        } else if matches!(self.first_char, Some('[' | '{')) {
            format!(
                "it is JSON, but of no harness that perftrail knows: {HARNESSES}; \
                 give `go test -json` as it is, one event a line"
            )
        } else if let Some(line) = self.prefixed_result {
            format!(
                "line {line} has text before `Benchmark`; remove that prefix, since a result starts its line"
            )
        } else {
            format!("expected lines like `BenchmarkName-8 1000 1234 ns/op`, or other results of: {HARNESSES}")
        }
    }
}
