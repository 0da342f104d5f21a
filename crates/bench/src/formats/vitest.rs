//! Vitest's JSON: `--outputJson` of version 4, and `--reporter=json` of version 5. Times are milliseconds.

use serde::Deserialize;

use super::ReadError;
use super::sink::Sink;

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
        benchmarks.into_iter().try_for_each(|Summary { name, median }| {
            sink.summary(&format!("{full_name} > {name}"), "ms", median)
        })?;
    }
    Ok(())
}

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
    /// Only with `retainSamples`.
    samples: Option<Vec<Option<f64>>>,
    p50: Option<f64>,
}

pub fn read_version_5(report: Version5, sink: &mut Sink) -> Result<(), ReadError> {
    for test in report.test_results.into_iter().flat_map(|module| module.assertion_results) {
        if test.status == "failed" {
            sink.fail(
                &test.full_name,
                test.failure_messages.iter().flatten().next().map_or("it failed", String::as_str),
            )?;
        }
        for Benchmark { name: group, tasks } in test.benchmarks {
            for Task { name, latency } in tasks {
                match latency.samples.filter(|samples| !samples.is_empty()) {
                    Some(samples) => sink.process(&format!("{group} > {name}"), "ms", samples)?,
                    None => sink.summary(&format!("{group} > {name}"), "ms", latency.p50)?,
                }
            }
        }
    }
    Ok(())
}
