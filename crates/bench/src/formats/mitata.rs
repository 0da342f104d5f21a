//! mitata's JSON, in which times are nanoseconds.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::javascript::{error_message, whole_samples};
use super::json_shape::as_text;
use super::sink::{Namesakes, Sink};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::Identity;

/// How version 0 names a group that was given no name.
const UNNAMED_GROUP: &str = "$mitata_group";

/// The document of one process.
#[derive(Deserialize)]
pub struct Report {
    /// The groups, to which benchmarks refer by position.
    #[serde(default)]
    layout: Vec<Value>,
    benchmarks: Vec<Benchmark>,
    context: Option<Context>,
    /// Version 0 has these in place of the context.
    cpu: Option<String>,
    runtime: Option<String>,
}

#[derive(Deserialize)]
struct Context {
    arch: Option<String>,
    runtime: Option<String>,
    version: Option<String>,
    #[serde(default)]
    cpu: Value,
}

/// In version 1 a benchmark has a run for each set of arguments. In version 0 it is its only run.
#[derive(Deserialize)]
struct Benchmark {
    #[serde(default)]
    group: Value,
    runs: Option<Vec<Benchmark>>,
    #[serde(default)]
    name: String,
    args: Option<IndexMap<String, Value>>,
    stats: Option<Stats>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct Stats {
    samples: Option<Vec<Option<f64>>>,
    p50: Option<f64>,
    avg: Option<f64>,
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    sink.describe_environment(Aspect::Processor, report.cpu);
    sink.describe_environment(Aspect::Runtime, report.runtime);
    if let Some(Context { arch, runtime, version, cpu }) = report.context {
        sink.describe_environment_from(Aspect::Processor, &cpu["name"]);
        sink.describe_environment(Aspect::Architecture, arch);
        let version = version.unwrap_or_default();
        sink.describe_environment(Aspect::Runtime, runtime.map(|name| format!("{name} {version}")));
    }
    let mut namesakes = Namesakes::default();
    for (position, mut benchmark) in report.benchmarks.into_iter().enumerate() {
        let in_layout = benchmark.group.as_f64().and_then(|position| report.layout.get(position as usize));
        let group = in_layout.map_or(&benchmark.group, |group| &group["name"]).as_str();
        let group = group.filter(|name| !name.starts_with(UNNAMED_GROUP));
        let prefix = group.map(|name| format!("{name} > ")).unwrap_or_default();
        let runs = benchmark.runs.take().unwrap_or_else(|| vec![benchmark]);
        for (run_position, run) in runs.into_iter().enumerate() {
            // Version 0 has no `runs`, so there the path ends at the benchmark.
            sink.enter(format_args!("/benchmarks/{position}/runs"), [run_position]);
            let arguments =
                run.args.iter().flatten().map(|(key, value)| format!("{key}: {}", as_text(value)));
            let arguments = Vec::from_iter(arguments).join(", ");
            let identity =
                Identity::new(&format!("{prefix}{}", run.name)).with_variant("args", Some(arguments));
            let name = namesakes.name(identity, sink)?;
            match run.stats {
                Some(Stats { samples, p50, avg }) => {
                    sink.add_samples_or(&name, "ns", whole_samples(samples, p50), p50.or(avg))?;
                }
                None => sink.add_failure(&name, error_message(&run.error))?,
            }
        }
    }
    Ok(())
}
