//! Tells by its keys which harness wrote a JSON document, and gives it to that harness's reader.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::sink::Sink;
use super::{criterion, custom, google, hyperfine, jmh, measurement, pytest, vitest};
use crate::error::ReadError;

/// The keys that tell harnesses apart, in a document or in the first item of a list.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Marks {
    benchmarks: Option<IgnoredAny>,
    context: Option<IgnoredAny>,
    thresholds: Option<IgnoredAny>,
    results: Option<IgnoredAny>,
    files: Option<IgnoredAny>,
    test_results: Option<IgnoredAny>,
    reason: Option<String>,
    primary_metric: Option<IgnoredAny>,
    unit: Option<IgnoredAny>,
}

/// The reason why a document gave no results.
pub enum JsonError {
    /// The document is not valid JSON, or has a harness's keys without its shape. Reading can go on.
    Damaged {
        /// What the document seems to be, as a message calls it.
        kind: &'static str,
        error: serde_json::Error,
    },
    /// A limit was exceeded, which ends the reading.
    Read(ReadError),
}

/// Reads one document. JSON of no known harness is passed over.
pub fn read(json: &[u8], sink: &mut Sink) -> Result<(), JsonError> {
    let is_list = json.starts_with(b"[");
    let marks = match read_marks(json, is_list) {
        Ok(marks) => marks,
        Err(error) if error.is_syntax() => return Err(JsonError::Damaged { kind: "JSON", error }),
        Err(_) => return Ok(()),
    };
    // Harnesses share some keys, so the order matters.
    match marks {
        // cargo-criterion's message about a group also has `benchmarks`.
        Marks { reason: Some(reason), .. } if reason != "benchmark-complete" => Ok(()),
        Marks { primary_metric: Some(_), .. } if is_list => read_as("JMH result", json, sink, jmh::read),
        Marks { unit: Some(_), .. } if is_list => read_as("list of custom results", json, sink, custom::read),
        Marks { benchmarks: Some(_), context: Some(_), .. } => {
            read_as("Google Benchmark result", json, sink, google::read)
        }
        Marks { benchmarks: Some(_), thresholds: Some(_), .. } => {
            read_as("measurement", json, sink, measurement::read)
        }
        Marks { benchmarks: Some(_), .. } => read_as("pytest-benchmark result", json, sink, pytest::read),
        Marks { results: Some(_), .. } => read_as("hyperfine result", json, sink, hyperfine::read),
        Marks { files: Some(_), .. } => read_as("Vitest result", json, sink, vitest::read_version_4),
        Marks { test_results: Some(_), .. } => read_as("Vitest result", json, sink, vitest::read_version_5),
        Marks { reason: Some(_), .. } if !is_list => {
            read_as("cargo-criterion message", json, sink, criterion::read_message)
        }
        _ => Ok(()),
    }
}

fn read_marks(json: &[u8], is_list: bool) -> serde_json::Result<Marks> {
    if !is_list {
        return serde_json::from_slice(json);
    }
    let items: Vec<Marks> = serde_json::from_slice(json)?;
    Ok(items.into_iter().next().unwrap_or_default())
}

/// Parses the document as the type that `reader` takes, and hands it over.
fn read_as<'a, T: Deserialize<'a>>(
    kind: &'static str,
    json: &'a [u8],
    sink: &mut Sink,
    reader: fn(T, &mut Sink) -> Result<(), ReadError>,
) -> Result<(), JsonError> {
    let report = serde_json::from_slice(json).map_err(|error| JsonError::Damaged { kind, error })?;
    reader(report, sink).map_err(JsonError::Read)
}
