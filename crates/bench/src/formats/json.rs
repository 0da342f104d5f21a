//! Finds JSON documents among other lines, and gives each to its harness's reader.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::sink::Sink;
use super::{ReadError, criterion, custom, google, hyperfine, jmh, pytest, vitest};

const MAX_DOCUMENT_BYTES: usize = 256 << 20;

/// Gathers lines until their brackets close.
#[derive(Default)]
pub struct Documents {
    text: Vec<u8>,
    depth: usize,
    /// Where the open document began.
    pub first_line: Option<u64>,
}

impl Documents {
    /// Returns the document that the line completes, with `null` for a bare `NaN` or infinity, and
    /// leaves in `unread` what follows it.
    pub fn add(&mut self, number: u64, unread: &mut &str) -> Option<(u64, Vec<u8>)> {
        let line = std::mem::take(unread).trim_start();
        if self.first_line.is_none() {
            let next = line.get(1..)?.trim_start().chars().next();
            if !matches!((line.as_bytes()[0], next), (b'{', None | Some('"')) | (b'[', None | Some('{'))) {
                return None;
            }
            self.first_line = Some(number);
        }
        let (mut rest, mut is_in_string) = (line.as_bytes(), false);
        while let [byte, after @ ..] = rest {
            let word = rest
                .iter()
                .take_while(|byte| !is_in_string && (byte.is_ascii_alphabetic() || **byte == b'-'))
                .count();
            let is_no_number = ["nan", "inf", "infinity"].iter().any(|name| {
                rest[..word].strip_prefix(b"-").unwrap_or(&rest[..word]).eq_ignore_ascii_case(name.as_bytes())
            });
            let (taken, remaining) = rest.split_at(if is_in_string && *byte == b'\\' {
                1 + after.len().min(1)
            } else {
                word.max(1)
            });
            self.text.extend_from_slice(if is_no_number { b"null" } else { taken });
            rest = remaining;
            match byte {
                b'"' => is_in_string = !is_in_string,
                b'{' | b'[' if !is_in_string => self.depth += 1,
                b'}' | b']' if !is_in_string && self.depth == 1 => {
                    *unread = &line[line.len() - rest.len()..];
                    return std::mem::take(self).into_document();
                }
                b'}' | b']' if !is_in_string => self.depth -= 1,
                _ => {}
            }
        }
        self.text.push(b'\n');
        None
    }

    pub fn is_too_large(&self) -> bool {
        self.text.len() > MAX_DOCUMENT_BYTES
    }

    fn into_document(self) -> Option<(u64, Vec<u8>)> {
        Some((self.first_line?, self.text))
    }
}

/// The keys that tell harnesses apart.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Marks {
    benchmarks: Option<IgnoredAny>,
    context: Option<IgnoredAny>,
    results: Option<IgnoredAny>,
    files: Option<IgnoredAny>,
    test_results: Option<IgnoredAny>,
    reason: Option<String>,
    primary_metric: Option<IgnoredAny>,
    unit: Option<IgnoredAny>,
}

pub enum Problem {
    /// It is the harness's, but not as that writes it.
    Damaged(&'static str, serde_json::Error),
    Read(ReadError),
}

/// Passes over JSON of any other kind.
pub fn read(json: &[u8], sink: &mut Sink) -> Result<(), Problem> {
    fn with<'a, T: Deserialize<'a>>(
        harness: &'static str,
        json: &'a [u8],
        sink: &mut Sink,
        read: fn(T, &mut Sink) -> Result<(), ReadError>,
    ) -> Result<(), Problem> {
        read(serde_json::from_slice(json).map_err(|error| Problem::Damaged(harness, error))?, sink)
            .map_err(Problem::Read)
    }
    let is_list = json.starts_with(b"[");
    let marks = if is_list {
        serde_json::from_slice(json).map(|list: Vec<Marks>| list.into_iter().next().unwrap_or_default())
    } else {
        serde_json::from_slice(json)
    };
    match marks {
        Err(error) if error.is_syntax() => Err(Problem::Damaged("JSON", error)),
        // cargo-criterion's message about a group also has `benchmarks`.
        Ok(Marks { reason: Some(reason), .. }) if reason != "benchmark-complete" => Ok(()),
        Ok(Marks { primary_metric: Some(_), .. }) if is_list => with("JMH result", json, sink, jmh::read),
        Ok(Marks { unit: Some(_), .. }) if is_list => {
            with("list of custom results", json, sink, custom::read)
        }
        Ok(Marks { benchmarks: Some(_), context: Some(_), .. }) => {
            with("Google Benchmark result", json, sink, google::read)
        }
        Ok(Marks { benchmarks: Some(_), .. }) => with("pytest-benchmark result", json, sink, pytest::read),
        Ok(Marks { results: Some(_), .. }) => with("hyperfine result", json, sink, hyperfine::read),
        Ok(Marks { files: Some(_), .. }) => with("Vitest result", json, sink, vitest::read_version_4),
        Ok(Marks { test_results: Some(_), .. }) => with("Vitest result", json, sink, vitest::read_version_5),
        Ok(Marks { reason: Some(_), .. }) if !is_list => {
            with("cargo-criterion message", json, sink, criterion::read_message)
        }
        _ => Ok(()),
    }
}
