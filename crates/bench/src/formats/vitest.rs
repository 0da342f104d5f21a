//! Vitest's JSON: `--outputJson` of version 4, and `--reporter=json` of version 5. Times are milliseconds.

use serde::Deserialize;

use super::sink::Sink;
use crate::error::ReadError;
use crate::results::UNKNOWN_REASON;

/// The document of Vitest 4, which keeps only a summary of each benchmark.
#[derive(Deserialize)]
pub struct Version4 {
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    full_name: String,
    benchmarks: Vec<Summary>,
}

#[derive(Deserialize)]
struct Summary {
    name: String,
    median: Option<f64>,
}

pub fn read_version_4(report: Version4, sink: &mut Sink) -> Result<(), ReadError> {
    for Group { full_name, benchmarks } in report.files.into_iter().flat_map(|file| file.groups) {
        for Summary { name, median } in benchmarks {
            sink.add_summary(&format!("{full_name} > {name}"), "ms", median)?;
        }
    }
    Ok(())
}

/// The document of Vitest 5, in which benchmarks are part of the report on tests.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version5 {
    test_results: Vec<Module>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Module {
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_name: String,
    status: String,
    #[serde(default)]
    failure_messages: Option<Vec<String>>,
    #[serde(default)]
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    name: String,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
struct Task {
    name: String,
    latency: Latency,
}

#[derive(Deserialize)]
struct Latency {
    /// Vitest keeps the samples only with `retainSamples`.
    samples: Option<Vec<Option<f64>>>,
    p50: Option<f64>,
}

pub fn read_version_5(report: Version5, sink: &mut Sink) -> Result<(), ReadError> {
    for test in report.test_results.into_iter().flat_map(|module| module.assertion_results) {
        if test.status == "failed" {
            let messages = test.failure_messages.unwrap_or_default();
            sink.add_failure(&test.full_name, messages.first().map_or(UNKNOWN_REASON, String::as_str))?;
        }
        for Benchmark { name: group, tasks } in test.benchmarks {
            for Task { name, latency } in tasks {
                let name = format!("{group} > {name}");
                match latency.samples {
                    Some(samples) if !samples.is_empty() => sink.add_process(&name, "ms", samples)?,
                    _ => sink.add_summary(&name, "ms", latency.p50)?,
                }
            }
        }
    }
    Ok(())
}
