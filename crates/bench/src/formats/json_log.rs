//! Reads the JSON documents of one log, and keeps what could explain a log without results.

use super::json::{self, Found, JsonError};
use super::json_documents::{Document, Documents};
use super::json_locator::locate_entries;
use super::sink::Sink;
use crate::error::ReadError;
use crate::origin::Position;
use crate::quote;
use crate::trace::Extent;
use crate::warning::Place;

/// The state of one log's JSON.
#[derive(Default)]
pub struct JsonLog {
    documents: Documents,
    damaged_documents: usize,
    first_damage: Option<Damage>,
    /// What to give instead, if a document is a harness's own but never has results.
    pub advice: Option<&'static str>,
    /// A document lies beside results, or has commands whose times are added later.
    pub needs_no_samples: bool,
}

/// What is wrong with a document.
pub struct Damage {
    pub message: String,
    /// Some document stops short, as it does when its process dies.
    pub is_cut_off: bool,
}

impl JsonLog {
    pub fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let line = line.trim_start();
        let mut unread = line;
        let mut start = Position { line: sink.line(), column: 0 };
        while let Some(document) = self.documents.add(start, &mut unread) {
            self.read_document(&document, sink)?;
            start.column = line.len() - unread.trim_start().len();
        }
        if self.documents.is_too_large() {
            return Err(ReadError::LargeDocument(sink.place.clone()));
        }
        Ok(())
    }

    /// Forgets the start of a document, which has turned out to be something that a benchmark printed.
    pub fn discard_unfinished(&mut self) {
        self.documents.take_unfinished();
    }

    /// Says what was wrong with the log's JSON, if anything was.
    pub fn finish(&mut self) -> Option<Damage> {
        if let Some(document) = self.documents.take_unfinished() {
            self.note_cut_off(&document);
        }
        let mut damage = self.first_damage.take()?;
        if self.damaged_documents > 1 {
            damage.message =
                format!("{} documents are damaged, and {}", self.damaged_documents, damage.message);
        }
        Some(damage)
    }

    fn read_document(&mut self, document: &Document, sink: &mut Sink) -> Result<(), ReadError> {
        if document.is_cut_off {
            self.note_cut_off(document);
            return Ok(());
        }
        let commands_before = sink.results.failing_commands.len();
        let place = Place { file: sink.place.file.clone(), line: Some(document.start.line) };
        let outcome =
            json::read(document, &mut Sink { place: &place, extent: Extent::Entries, ..sink.reborrow() });
        if let Some(trace) = &mut sink.results.trace {
            locate_entries(document, trace);
        }
        match outcome {
            Ok(Found::WrongReport(advice)) => self.advice = Some(advice),
            Ok(found) => {
                self.needs_no_samples |=
                    found == Found::Companion || sink.results.failing_commands.len() > commands_before;
            }
            Err(JsonError::Read(error)) => return Err(error),
            Err(JsonError::Damaged { format, error }) => {
                self.note(describe_damage(format, &error, document), false);
            }
        }
        Ok(())
    }

    fn note_cut_off(&mut self, document: &Document) {
        let line = document.start.line;
        let message =
            format!("the JSON from line {line} on is cut off; check that the harness ran to its end");
        self.note(message, document.has_a_key());
    }

    fn note(&mut self, message: String, is_cut_off: bool) {
        self.damaged_documents += 1;
        self.first_damage.get_or_insert(Damage { message, is_cut_off }).is_cut_off |= is_cut_off;
    }
}

/// The parser counts lines from the start of the document, so its position is replaced by the log's line.
fn describe_damage(format: &str, error: &serde_json::Error, document: &Document) -> String {
    let message = error.to_string();
    let problem = quote::reason(message.split(" at line ").next().unwrap_or_default());
    let line = document.start.line + (error.line() as u64).saturating_sub(1);
    let what = if format == "JSON" { "the JSON".to_owned() } else { format!("the result of {format}") };
    format!("{what} is damaged at line {line}: {problem}; get it from the harness again")
}
