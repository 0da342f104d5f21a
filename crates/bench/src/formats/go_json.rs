//! `go test -json`: the text format, cut into events and interleaved between packages.

use std::borrow::Cow;

use indexmap::IndexMap;
use perftrail_text::{Lines, MAX_LINE_BYTES, TextError};
use serde::Deserialize;

use super::ReadError;
use super::go_text::GoText;
use crate::results::{MAX_SERIES, Results};
use crate::warning::{Place, WarningCode};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event<'a> {
    #[serde(borrow)]
    action: Cow<'a, str>,
    package: Option<String>,
    output: Option<String>,
}

#[derive(Default)]
pub struct GoJson {
    packages: IndexMap<String, Package>,
}

struct Package {
    text: GoText,
    unfinished_line: String,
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
            Ok(Event { action, package, output: Some(output) }) if action == "output" => {
                self.read_output(package.unwrap_or_default(), &output, place, results)?;
            }
            Ok(_) => {}
            Err(error) if !self.packages.is_empty() => {
                let message =
                    format!("dropped a `go test -json` event that is damaged at column {}", error.column());
                results.warn(place, WarningCode::BadLine, message);
                // The lost event may have ended a line, and its start must not join the next one.
                self.packages.values_mut().for_each(|package| package.unfinished_line.clear());
            }
            Err(_) => return Ok(false),
        }
        Ok(true)
    }

    pub fn finish(self, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        for mut package in self.packages.into_values() {
            package.end_line(place, results)?;
            package.text.finish(results)?;
        }
        Ok(())
    }

    fn read_output(
        &mut self,
        pkg: String,
        output: &str,
        place: &Place,
        results: &mut Results,
    ) -> Result<(), ReadError> {
        if self.packages.len() > MAX_SERIES {
            return Err(ReadError::TooManySeries(results.label.clone()));
        }
        let start = |pkg: &String| Package { text: GoText::new(pkg), unfinished_line: String::new() };
        let package = self.packages.entry(pkg).or_insert_with_key(start);
        for piece in output.split_inclusive('\n') {
            package.unfinished_line.push_str(piece);
            if package.unfinished_line.len() > MAX_LINE_BYTES {
                let cause = TextError::LineTooLong(place.line.unwrap_or_default());
                return Err(ReadError::Text { file: place.file.to_string(), cause });
            }
            if piece.ends_with('\n') {
                package.end_line(place, results)?;
            }
        }
        Ok(())
    }
}

impl Package {
    fn end_line(&mut self, place: &Place, results: &mut Results) -> Result<(), ReadError> {
        let line = Lines::undecorated(self.unfinished_line.trim_end_matches(['\r', '\n']).into());
        self.text.read_line(&line, place, results)?;
        self.unfinished_line.clear();
        Ok(())
    }
}
