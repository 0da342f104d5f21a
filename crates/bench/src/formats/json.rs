//! Tells by its keys which harness wrote a JSON document, and gives it to that harness's reader.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json_documents::Document;
use super::json_shape::{Member, Shape};
use super::sink::Sink;
use super::{
    asv, bencher, benchmark_dotnet, benchmark_js, criterion, custom, google, gungraun, hyperfine, jmh, julia,
    measurement, mitata, nanobench, pyperf, pytest, tinybench, vitest,
};
use crate::error::ReadError;

/// The reason why a document gave no results.
pub enum JsonError {
    /// The document is not valid JSON, or has a harness's keys without its shape. Reading can go on.
    Damaged {
        /// What the document seems to be, as a message calls it.
        format: &'static str,
        error: serde_json::Error,
    },
    /// A limit was exceeded, which ends the reading.
    Read(ReadError),
}

/// What became of a valid document.
#[derive(PartialEq)]
pub enum Found {
    /// It is a harness's own, whether or not it has results.
    Harness,
    /// A harness writes it beside its results.
    Companion,
    /// It is a harness's own but never has results. This says what to give instead.
    WrongReport(&'static str),
    Nothing,
}

pub fn read(document: &Document, sink: &mut Sink) -> Result<Found, JsonError> {
    let json = document.with_non_finite_as("null");
    let shape = Shape::parse(&json).map_err(|error| JsonError::Damaged { format: "JSON", error })?;
    let reader = Reader { json: &json, sink: sink.reborrow() };
    if shape.is_list {
        read_list(&shape, reader)
    } else if shape.has("commit_hash") && shape.has("results") {
        // asv writes `NaN` for what it skipped, and `null` for what failed.
        Reader { json: &document.with_non_finite_as("\"NaN\""), ..reader }.read("asv", asv::read)
    } else if shape.has("benchmarks") && !shape.has("reason") {
        read_benchmarks(&shape, reader)
    } else {
        read_object(&shape, reader)
    }
}

fn read_list(list: &Shape, reader: Reader) -> Result<Found, JsonError> {
    let first = list.first();
    if first.has("primaryMetric") {
        reader.read("JMH", jmh::read)
    } else if first.has("BenchmarkTools") {
        reader.read("BenchmarkTools", julia::read)
    } else if gungraun::is_summary(&first) {
        reader.read(gungraun::FORMAT, gungraun::read_summaries)
    } else if first.has("unit") {
        reader.read("github-action-benchmark's JSON", custom::read)
    } else {
        read_tasks(list, "", reader)
    }
}

/// Five formats keep their results under `benchmarks`.
fn read_benchmarks(object: &Shape, reader: Reader) -> Result<Found, JsonError> {
    let first = object.get("benchmarks").first();
    if object.has("thresholds") {
        reader.read("a measurement", measurement::read)
    } else if object.has("layout") || first.has("alias") || first.has("baseline") {
        reader.read("mitata", mitata::read)
    } else if object.has("context") {
        reader.read("Google Benchmark", google::read)
    } else if first.has("runs") {
        reader.read("pyperf", pyperf::read)
    } else if first.has("fullname") || object.has("machine_info") {
        reader.read("pytest-benchmark", pytest::read)
    } else {
        read_tasks(&object.get("benchmarks"), "/benchmarks", reader)
    }
}

fn read_object(object: &Shape, reader: Reader) -> Result<Found, JsonError> {
    let first_result = object.get("results").first();
    if object.raw("reason").is_some_and(|reason| reason.get() == "\"benchmark-complete\"") {
        reader.read("Criterion", criterion::read_message)
    } else if first_result.has("median(elapsed)") {
        reader.read("nanobench", nanobench::read)
    } else if first_result.has("command") {
        reader.read("hyperfine", hyperfine::read)
    } else if object.get("files").first().has("groups") {
        reader.read("Vitest", vitest::read_version_4)
    } else if object.has("testResults") {
        reader.read("Vitest", vitest::read_version_5)
    } else if object.has("Benchmarks") && object.get("Benchmarks").first().has("Method") {
        reader.read("BenchmarkDotNet", benchmark_dotnet::read)
    } else if gungraun::is_summary(object) {
        reader.read(gungraun::FORMAT, gungraun::read_summary)
    } else if bencher::is_report(object) {
        reader.read("Bencher's metric format", bencher::read)
    } else if asv::is_companion(object) {
        Ok(Found::Companion)
    } else if object.has("test-run") {
        Ok(Found::WrongReport("Catch2's JSON has no benchmarks; run it with `--reporter xml`"))
    } else if let Some(key) = ["results", "tasks"].into_iter().find(|key| object.has(key)) {
        read_tasks(&object.get(key), &format!("/{key}"), reader)
    } else {
        read_tasks(object, "", reader)
    }
}

/// JavaScript's harnesses have no file of their own, so people save their tasks as a list or an object.
/// `path` is where that is in the document.
fn read_tasks(tasks: &Shape, path: &str, mut reader: Reader) -> Result<Found, JsonError> {
    let members = tasks.members.iter().enumerate();
    let members =
        members.map(|(position, (key, value))| Member { parent: path, position, key, value: *value });
    let has_benchmarks = tasks.children().any(|task| benchmark_js::is_benchmark(&task));
    if !has_benchmarks && !tasks.children().any(|task| tinybench::is_task(&task)) {
        Ok(Found::Nothing)
    } else if tasks.is_partial {
        Err(JsonError::Read(ReadError::TooManySeries(reader.sink.results.label.clone())))
    } else if has_benchmarks {
        let benchmarks = members.filter(|task| benchmark_js::is_benchmark(&Shape::of(task.value)));
        reader.read_each("Benchmark.js", benchmarks, benchmark_js::read)
    } else {
        reader.read_each("tinybench", members, tinybench::read)
    }
}

/// A document on its way to a harness's reader.
struct Reader<'a> {
    json: &'a [u8],
    sink: Sink<'a>,
}

/// A format's function that adds a parsed document to a sink.
type Read<T> = fn(T, &mut Sink) -> Result<(), ReadError>;

impl<'a> Reader<'a> {
    /// Parses the document as the type that `read` takes, and hands it over.
    fn read<T: Deserialize<'a>>(mut self, format: &'static str, read: Read<T>) -> Result<Found, JsonError> {
        let report =
            serde_json::from_slice(self.json).map_err(|error| JsonError::Damaged { format, error })?;
        self.hand_over(format, report, read)
    }

    /// The same for some of the document's members.
    fn read_each<'m, T: Deserialize<'m>>(
        &mut self,
        format: &'static str,
        members: impl Iterator<Item = Member<'m, &'m RawValue>>,
        read: Read<Vec<Member<'m, T>>>,
    ) -> Result<Found, JsonError> {
        let parsed = members.map(|Member { parent, position, key, value }| {
            Ok(Member { parent, position, key, value: serde_json::from_str(value.get())? })
        });
        let parsed =
            parsed.collect::<Result<_, _>>().map_err(|error| JsonError::Damaged { format, error })?;
        self.hand_over(format, parsed, read)
    }

    fn hand_over<T>(&mut self, format: &'static str, report: T, read: Read<T>) -> Result<Found, JsonError> {
        self.sink.format = format;
        read(report, &mut self.sink).map_err(JsonError::Read)?;
        Ok(Found::Harness)
    }
}
