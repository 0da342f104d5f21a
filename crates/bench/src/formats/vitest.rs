//! Vitest's JSON: `--outputJson` of version 4, and `--reporter=json` of version 5. Times are milliseconds.

use serde::Deserialize;

use super::sink::{Namesakes, Sink};
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::trouble::{Sign, UNKNOWN_REASON};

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
    /// Versions before 2.1 have only the mean, and a benchmark that threw has neither.
    median: Option<f64>,
    mean: Option<f64>,
}

pub fn read_version_4(report: Version4, sink: &mut Sink) -> Result<(), ReadError> {
    let mut namesakes = Namesakes::default();
    for (file, File { groups }) in report.files.into_iter().enumerate() {
        for (group, Group { full_name, benchmarks }) in groups.into_iter().enumerate() {
            for (position, Summary { name, median, mean }) in benchmarks.into_iter().enumerate() {
                sink.enter(format_args!("/files/{file}/groups/{group}/benchmarks"), [position]);
                let name = namesakes.name(Identity::new(&format!("{full_name} > {name}")), sink)?;
                match median.or(mean) {
                    Some(time) => sink.add_summary(&name, "ms", Some(time))?,
                    None => sink.add_failure(&name, "it has no figures, as when it throws an error")?,
                }
            }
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
    /// The path of its file.
    name: Option<String>,
    status: Option<String>,
    /// Why it failed, if that was outside of its tests.
    message: Option<String>,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_name: String,
    #[serde(default)]
    ancestor_titles: Vec<String>,
    title: Option<String>,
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
    let mut namesakes = Namesakes::default();
    for (module_position, module) in report.test_results.into_iter().enumerate() {
        let Module { name, status, message, assertion_results: tests } = module;
        let source = name.map(|path| Source::of_file("file", &path));
        let sink = &mut Sink { source: source.as_ref(), ..sink.reborrow() };
        if status.is_some_and(|status| status == "failed") && tests.iter().all(|test| test.status != "failed")
        {
            let file = source.as_ref().map_or("a file", Source::file_name);
            sink.abort(Sign::Certain, &format!("{file} failed: {}", message.unwrap_or_default()));
        }
        for (position, test) in tests.into_iter().enumerate() {
            let path = format!("/testResults/{module_position}/assertionResults/{position}");
            read_test(test, &path, &mut namesakes, sink)?;
        }
    }
    Ok(())
}

/// `path` is where the test is in the document.
fn read_test(test: Test, path: &str, namesakes: &mut Namesakes, sink: &mut Sink) -> Result<(), ReadError> {
    if test.status == "failed" {
        // Its benchmarks' names start with its titles, joined in this way.
        let name = test
            .title
            .map_or(test.full_name, |title| [test.ancestor_titles, vec![title]].concat().join(" > "));
        let messages = test.failure_messages.unwrap_or_default();
        sink.add_failure(&name, messages.first().map_or(UNKNOWN_REASON, String::as_str))?;
    }
    for (group_position, Benchmark { name: group, tasks }) in test.benchmarks.into_iter().enumerate() {
        for (position, Task { name, latency }) in tasks.into_iter().enumerate() {
            sink.enter(format_args!("{path}/benchmarks/{group_position}/tasks"), [position]);
            let name = namesakes.name(Identity::new(&format!("{group} > {name}")), sink)?;
            sink.add_samples_or(&name, "ms", latency.samples.unwrap_or_default(), latency.p50)?;
        }
    }
    Ok(())
}
