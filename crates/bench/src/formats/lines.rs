//! Offers each line of a log to the formats that could own it.
//!
//! No format is chosen up front, because one log can mix several with a build's output between them. Go's
//! readers see a line first, and the other harnesses get it if it gave those no sample.

use perftrail_text::TextError;

use super::cargo::Cargo;
use super::clues::Clues;
use super::go_json::GoJson;
use super::go_text::GoText;
use super::json_log::{Damage, JsonLog};
use super::line_reader::LineReader;
use super::sink::Sink;
use super::{
    benchmark_js, catch2_console, catch2_xml, criterion, divan, gungraun, libtest, nanobench, tinybench,
};
use crate::error::ReadError;
use crate::log::Log;
use crate::results::Results;
use crate::trouble::FailureKind;
use crate::warning::WarningCode;

/// Adds a log's results, and returns the reason if it holds neither a result nor a failure.
///
/// `pkg` is the package of results for which the log names none.
pub fn read_log(log: &Log, pkg: &str, results: &mut Results) -> Result<Option<String>, ReadError> {
    let samples_before = results.sample_count;
    let failures_before = results.failures.len();
    let aborts_before = results.aborts.len();
    results.last_source = None;
    let mut lines = log.lines().map_err(|cause| log.error(cause))?.with_long_json();
    let mut place = log.place(None);
    // `go test -json` prints build errors as plain text, so one log can hold both forms.
    let mut go_text = GoText::new(pkg, &place)?;
    let mut go_json = GoJson::default();
    let mut others = OtherHarnesses::new();
    let mut clues = Clues::default();
    while let Some((number, line)) = lines.next_line().map_err(|cause| log.error(cause))? {
        place.line = Some(number);
        let samples_so_far = results.sample_count;
        let is_event = go_json.read_event(&line, &place, results)?;
        if !is_event {
            go_text.read_line(&line, &place, results)?;
        }
        if is_event || results.sample_count > samples_so_far {
            clues.is_of_go = true;
            others.json.discard_unfinished();
        } else {
            others.read_line(&line, &mut Sink::new(results, &place, pkg))?;
        }
        clues.observe(&line, &place, results.sample_count > samples_before);
    }
    go_text.finish(&place, results)?;
    go_json.finish(&place, results)?;
    let damage = others.finish(&mut Sink::new(results, &place, pkg))?;

    let has_samples = results.sample_count > samples_before;
    let has_failures = results.failures[failures_before..].iter().any(|it| it.kind != FailureKind::CutOff);
    let whole_log = log.place(None);
    let sink = &mut Sink::new(results, &whole_log, pkg);
    // Among Go's results, other harnesses' signs of trouble are only something that a benchmark printed.
    let damage = if clues.is_of_go { None } else { damage };
    if !clues.is_of_go {
        clues.report_early_end(log, damage.as_ref(), others.has_text_results, sink);
    } else if !others.has_text_results {
        sink.results.aborts.truncate(aborts_before);
    }
    if has_samples {
        if let Some(damage) = damage {
            sink.warn(WarningCode::BadLine, damage.message);
        }
        if let Some(line) = lines.first_nul() {
            let message = "some text here is binary or UTF-16, as PowerShell's `>>` appends it; results in it are not read";
            results.warn(&log.place(Some(line)), WarningCode::BadLine, message.to_owned());
        }
        return Ok(None);
    }
    if has_failures || others.json.needs_no_samples {
        return Ok(None);
    }
    if lines.first_nul().is_some() {
        return Ok(Some(TextError::Binary.to_string()));
    }
    Ok(Some(clues.why_no_results(damage, others.json.advice)))
}

/// The state of the readers for every harness but Go's, within one log.
struct OtherHarnesses {
    cargo: Cargo,
    texts: [Box<dyn LineReader>; 9],
    has_text_results: bool,
    json: JsonLog,
}

impl OtherHarnesses {
    fn new() -> Self {
        let texts: [Box<dyn LineReader>; _] = [
            Box::new(libtest::Reader::default()),
            Box::new(criterion::TextReader::default()),
            Box::new(divan::Reader::default()),
            Box::new(gungraun::TextReader::default()),
            Box::new(catch2_console::Reader::default()),
            Box::new(catch2_xml::Reader::default()),
            Box::new(nanobench::TableReader::default()),
            Box::new(benchmark_js::TextReader::default()),
            Box::new(tinybench::TableReader::default()),
        ];
        Self { cargo: Cargo::default(), texts, has_text_results: false, json: JsonLog::default() }
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        self.cargo.read_line(line, sink);
        self.show_text_readers(sink, |reader, sink| reader.read_line(line, sink))?;
        self.json.read_line(line, &mut Sink { source: self.cargo.target(), ..sink.reborrow() })
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<Option<Damage>, ReadError> {
        self.show_text_readers(sink, |reader, sink| reader.finish(sink))?;
        Ok(self.json.finish())
    }

    fn show_text_readers(
        &mut self,
        sink: &mut Sink,
        show: impl Fn(&mut dyn LineReader, &mut Sink) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let samples_before = sink.results.sample_count;
        for reader in &mut self.texts {
            let mut sink = Sink { format: reader.format(), source: self.cargo.target(), ..sink.reborrow() };
            show(reader.as_mut(), &mut sink)?;
        }
        self.has_text_results |= sink.results.sample_count > samples_before;
        Ok(())
    }
}
