//! BenchmarkDotNet's JSON, full or brief, in which times are nanoseconds and each launch is a process.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::sink::{Namesakes, Sink};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::Identity;
use crate::metric::ALLOCATED_BYTES;

/// The keys of `HostEnvironmentInfo` that can move timings.
const ENVIRONMENT: [(&str, Aspect); 5] = [
    ("ProcessorName", Aspect::Processor),
    ("LogicalCoreCount", Aspect::Cores),
    ("Architecture", Aspect::Architecture),
    ("RuntimeVersion", Aspect::Runtime),
    ("Configuration", Aspect::Build),
];

/// The report on one class of benchmarks.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Report {
    #[serde(default)]
    host_environment_info: Value,
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Benchmark {
    /// Like `Type.Title: JOB [A=1, B=x]`. Nothing else names the job.
    display_info: Option<String>,
    /// Like `Namespace.Type.Method(A: 1)`. Versions before 0.11 have only its parts.
    full_name: Option<String>,
    namespace: Option<String>,
    r#type: Option<String>,
    method: String,
    parameters: Option<String>,
    /// It is null if the benchmark failed.
    statistics: Option<Statistics>,
    memory: Option<Memory>,
    measurements: Option<Vec<Measurement>>,
}

/// What is no number is written as an empty string.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Statistics {
    #[serde(default)]
    original_values: Vec<Value>,
    median: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Memory {
    bytes_allocated_per_operation: Option<f64>,
}

/// One iteration, which may also be a warm-up or measure the harness's own overhead.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Measurement {
    #[serde(default)]
    iteration_mode: String,
    iteration_stage: Option<String>,
    #[serde(default)]
    launch_index: i64,
    operations: f64,
    nanoseconds: Value,
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    for (key, aspect) in ENVIRONMENT {
        sink.describe_environment_from(aspect, &report.host_environment_info[key]);
    }
    let mut namesakes = Namesakes::default();
    for (position, benchmark) in report.benchmarks.into_iter().enumerate() {
        sink.enter("/Benchmarks", [position]);
        let name = namesakes.name(benchmark.identity(), sink)?;
        let Some(statistics) = &benchmark.statistics else {
            sink.add_failure(&name, "it has no statistics; BenchmarkDotNet's log says why")?;
            continue;
        };
        let launches = benchmark.results_by_launch();
        if launches.is_empty() {
            let samples = statistics.original_values.iter().map(Value::as_f64).collect();
            sink.add_samples_or(&name, "ns", samples, statistics.median.as_f64())?;
        }
        for samples in launches.into_values() {
            sink.add_process(&name, "ns", samples)?;
        }
        if let Some(bytes) = benchmark.memory.and_then(|memory| memory.bytes_allocated_per_operation) {
            sink.add_count(&name, ALLOCATED_BYTES, bytes)?;
        }
    }
    Ok(())
}

impl Benchmark {
    fn identity(&self) -> Identity {
        let from_parts = || {
            let parts = [self.namespace.as_deref(), self.r#type.as_deref(), Some(&self.method)];
            let name = parts.into_iter().flatten().collect::<Vec<_>>().join(".");
            match self.parameters.as_deref() {
                None | Some("") => name,
                Some(parameters) => format!("{name}({parameters})"),
            }
        };
        Identity::new(&self.full_name.clone().unwrap_or_else(from_parts)).with_label("job", self.job())
    }

    /// A job without a name gets a random one, such as `Job-QXKZRT(Runtime=.NET 8.0)`, so its settings count.
    fn job(&self) -> &str {
        let display = self.display_info.as_deref().unwrap_or_default();
        let has_parameters = self.parameters.as_ref().is_some_and(|parameters| !parameters.is_empty());
        let job = display.split_once("': ").or(display.split_once(": ")).map_or("", |(_, job)| job);
        let job = if has_parameters { job.split(" [").next().unwrap_or(job) } else { job };
        match job.strip_prefix("Job-") {
            Some(generated) => generated.split_once('(').map_or("", |(_, it)| it.trim_end_matches(')')),
            None => job,
        }
    }

    /// The iterations that the statistics rest on: without outliers, and less the overhead.
    fn results_by_launch(&self) -> BTreeMap<i64, Vec<Option<f64>>> {
        let mut launches = BTreeMap::<_, Vec<_>>::new();
        for measurement in self.measurements.iter().flatten() {
            if measurement.iteration_stage.as_ref().unwrap_or(&measurement.iteration_mode) == "Result" {
                let time = measurement.nanoseconds.as_f64().map(|total| total / measurement.operations);
                launches.entry(measurement.launch_index).or_default().push(time);
            }
        }
        launches
    }
}
