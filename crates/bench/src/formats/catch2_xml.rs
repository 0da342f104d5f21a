//! Catch2's XML reporter, which keeps only the mean of each benchmark, in nanoseconds.

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::json_documents::MAX_DOCUMENT_BYTES;
use super::line_reader::LineReader;
use super::sink::{Namesakes, Sink};
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::trace::Extent;
use crate::trouble::{Sign, UNKNOWN_REASON};
use crate::warning::Place;

/// How the reports of versions 3 and 2 start and end.
const STARTS: [&str; 2] = ["<Catch2TestRun ", "<Catch "];
const ENDS: [&str; 2] = ["</Catch2TestRun>", "</Catch>"];
/// Sections nest no deeper in any real test, and each benchmark's name holds them all.
const MAX_DEPTH: usize = 32;

/// A reader that gathers each report among the lines of a log.
#[derive(Default)]
pub struct Reader {
    /// The text of the report that is open, and where it starts.
    open: Option<(String, Place)>,
}

impl LineReader for Reader {
    fn format(&self) -> &'static str {
        "Catch2"
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        // Of a line without a tag only its end is kept, so that the report's lines can be counted.
        let line = if line.contains('<') { line } else { "" };
        if line.is_empty() && self.open.is_none() {
            return Ok(());
        }
        let start = STARTS.iter().find_map(|start| line.find(start));
        if start.is_some() {
            self.finish(sink)?;
            self.open = Some((String::new(), sink.place.clone()));
        }
        let Some((xml, place)) = &mut self.open else { return Ok(()) };
        xml.extend([&line[start.unwrap_or(0)..], "\n"]);
        if xml.len() > MAX_DOCUMENT_BYTES {
            return Err(ReadError::LargeDocument(place.clone()));
        }
        if ENDS.iter().any(|end| line.contains(end)) { self.finish(sink) } else { Ok(()) }
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        let Some((xml, place)) = self.open.take() else { return Ok(()) };
        Report { line: place.line.unwrap_or_default(), ..Report::default() }
            .read(&xml, &mut Sink { place: &place, ..sink.reborrow() })
    }
}

/// The state within one report.
#[derive(Default)]
struct Report {
    executable: Option<Source>,
    /// The names of the test case and of the sections that are open.
    path: Vec<String>,
    /// The benchmark that is open, and has had neither its mean nor a failure.
    benchmark: Option<String>,
    /// The lines of the log on which the last benchmark starts, and on which the present element ends.
    benchmark_line: u64,
    line: u64,
    namesakes: Namesakes,
}

impl Report {
    fn read(mut self, xml: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let mut reader = quick_xml::Reader::from_str(xml);
        // After a crash, Catch2 closes other elements than it has opened.
        reader.config_mut().check_end_names = false;
        let reason = loop {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event();
            let text = xml.as_bytes().get(start..reader.buffer_position() as usize).unwrap_or_default();
            self.line += text.iter().filter(|byte| **byte == b'\n').count() as u64;
            match event {
                Ok(Event::Start(element)) if element.name().as_ref() == b"FatalErrorCondition" => {
                    break "it crashed";
                }
                Ok(Event::Start(element)) => self.read_start(&element, sink)?,
                Ok(Event::Empty(element)) => self.read_empty(&element, sink)?,
                Ok(Event::End(element)) => match element.name().as_ref() {
                    b"TestCase" | b"Section" => drop(self.path.pop()),
                    b"Catch2TestRun" | b"Catch" => return Ok(()),
                    _ => {}
                },
                Ok(Event::Eof) => break "the XML is cut off",
                Err(_) => break "the XML is cut off or damaged",
                Ok(_) => {}
            }
        };
        if let Some(name) = &self.benchmark {
            sink.add_failure(name, reason)?;
        }
        Sink { source: self.executable.as_ref(), ..sink.reborrow() }.abort(Sign::Certain, reason);
        Ok(())
    }

    fn read_start(&mut self, element: &BytesStart, sink: &mut Sink) -> Result<(), ReadError> {
        let name = || attribute(element, "name").unwrap_or_default();
        match element.name().as_ref() {
            b"Catch2TestRun" | b"Catch" => self.executable = Some(Source::of_file("executable", &name())),
            b"TestCase" => self.path = vec![name()],
            b"Section" => self.path.push(name()),
            b"BenchmarkResults" => {
                let parents = self.path[..self.path.len().min(MAX_DEPTH)].join("/");
                let identity = Identity::new(&format!("{parents}/{}", name()));
                let identity = Identity { source: self.executable.clone(), ..identity };
                self.benchmark = Some(self.namesakes.name(identity, sink)?);
                self.benchmark_line = self.line;
            }
            _ => self.read_empty(element, sink)?,
        }
        Ok(())
    }

    fn read_empty(&mut self, element: &BytesStart, sink: &mut Sink) -> Result<(), ReadError> {
        match element.name().as_ref() {
            b"mean" if let Some(name) = self.benchmark.take() => {
                let mut sink =
                    Sink { extent: Extent::Lines(self.benchmark_line, self.line), ..sink.reborrow() };
                sink.add_summary(&name, "ns", attribute(element, "value").and_then(|it| it.parse().ok()))
            }
            b"failed" if let Some(name) = self.benchmark.take() => {
                sink.add_failure(&name, attribute(element, "message").as_deref().unwrap_or(UNKNOWN_REASON))
            }
            b"OverallResult" if attribute(element, "success").is_some_and(|success| success == "false") => {
                sink.add_failure(self.path.first().map_or("", String::as_str), "the test case failed")
            }
            _ => Ok(()),
        }
    }
}

fn attribute(element: &BytesStart, key: &str) -> Option<String> {
    let attribute = element.try_get_attribute(key).ok()??;
    Some(attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.trim().to_owned())
}
