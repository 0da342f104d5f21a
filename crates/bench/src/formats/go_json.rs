//! `go test -json`: the text format, cut into events and interleaved between packages.
//!
//! Each package's output is joined into lines again, and given to a [`GoText`] of its own.

use std::borrow::Cow;

use indexmap::IndexMap;
use indexmap::map::Entry;
use perftrail_text::{Lines, MAX_LINE_BYTES, TextError};
use serde::Deserialize;

use super::go_text::GoText;
use crate::error::ReadError;
use crate::results::{MAX_SERIES, Results};
use crate::warning::{Place, WarningCode};

/// One line of the output.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event<'a> {
    #[serde(borrow)]
    action: Cow<'a, str>,
    package: Option<String>,
    test: Option<String>,
    output: Option<String>,
}

/// A reader of the `go test -json` events in one log.
#[derive(Default)]
pub struct GoJson {
    packages: IndexMap<String, Package>,
    damaged_events: u64,
}

/// The state of one package's output.
struct Package {
    text: GoText,
    /// The output since the last line break. A benchmark's name and its numbers come in separate events.
    unfinished_line: String,
    /// How many of the log's events were damaged when this package last had one of its own.
    damaged_events_seen: u64,
}

impl GoJson {
    /// Returns false when the line is no event.
    pub fn read_event(
        &mut self,
        line: &str,
        place: &Place,
        results: &mut Results,
    ) -> Result<bool, ReadError> {
        if !line.trim_start().starts_with('{') {
            return Ok(false);
        }
        match serde_json::from_str(line) {
            Ok(Event { action, package, output: Some(output), .. }) if action == "output" => {
                self.read_output(package.unwrap_or_default(), &output, place, results)?;
            }
            Ok(Event { action, package: Some(pkg), test: None, .. }) if action == "fail" => {
                let package = self.package(pkg, place, results)?;
                package.end_line(place, results)?;
                package.text.fail_package(place, results)?;
            }
            Ok(_) => {}
            // Before the first event, such a line is more likely another harness's JSON.
            Err(error) if !self.packages.is_empty() => {
                let message =
                    format!("dropped a `go test -json` event that is damaged at column {}", error.column());
                results.warn(place, WarningCode::BadLine, message);
                self.damaged_events += 1;
            }
            Err(_) => return Ok(false),
        }
        Ok(true)
    }

    /// Ends every package, at the end of the log.
    pub fn finish(self, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        for mut package in self.packages.into_values() {
            package.end_line(place, results)?;
            package.text.finish(place, results)?;
        }
        Ok(())
    }

    fn package(&mut self, pkg: String, place: &Place, results: &Results) -> Result<&mut Package, ReadError> {
        if self.packages.len() > MAX_SERIES {
            return Err(ReadError::TooManySeries(results.label.clone()));
        }
        let package = match self.packages.entry(pkg) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let text = GoText::new(new.key(), place)?;
                new.insert(Package { text, unfinished_line: String::new(), damaged_events_seen: 0 })
            }
        };
        // A lost event may have ended a line, and its start must not join the next one.
        if package.damaged_events_seen < self.damaged_events {
            package.damaged_events_seen = self.damaged_events;
            package.forget_line();
        }
        Ok(package)
    }

    fn read_output(
        &mut self,
        pkg: String,
        output: &str,
        place: &Place,
        results: &mut Results,
    ) -> Result<(), ReadError> {
        let package = self.package(pkg, place, results)?;
        for piece in output.split_inclusive('\n') {
            package.unfinished_line.push_str(piece);
            if package.unfinished_line.len() > MAX_LINE_BYTES {
                let cause = TextError::LineTooLong(place.line.unwrap_or_default(), MAX_LINE_BYTES >> 20);
                return Err(ReadError::Text { file: place.file.to_string(), cause });
            }
            if piece.ends_with('\n') {
                package.end_line(place, results)?;
            } else {
                package.text.earlier_events.extend(place.line);
            }
        }
        Ok(())
    }
}

impl Package {
    fn end_line(&mut self, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        let line = Lines::undecorated(self.unfinished_line.trim_end_matches(['\r', '\n']).into());
        self.text.read_line(&line, place, results)?;
        self.forget_line();
        Ok(())
    }

    fn forget_line(&mut self) {
        self.unfinished_line.clear();
        self.text.earlier_events.clear();
    }
}
