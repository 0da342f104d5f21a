//! pyperf's JSON, in which each run is a process.

use serde::Deserialize;
use serde_json::Value;

use super::sink::{Namesakes, Sink};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::Identity;
use crate::own_commit::OwnCommit;

/// The document that `-o` writes. Metadata that all benchmarks or runs share has moved up a level.
#[derive(Deserialize)]
pub struct Suite {
    #[serde(default)]
    metadata: Value,
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    #[serde(default, alias = "common_metadata")]
    metadata: Value,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    #[serde(default)]
    metadata: Value,
    /// Each is for one loop. The run that calibrates the loops has none.
    #[serde(default, alias = "samples")]
    values: Vec<Option<f64>>,
}

pub fn read(suite: Suite, sink: &mut Sink) -> Result<(), ReadError> {
    let mut namesakes = Namesakes::default();
    for (position, Benchmark { metadata, runs }) in suite.benchmarks.iter().enumerate() {
        sink.enter("/benchmarks", [position]);
        let levels = [runs.first().map_or(&Value::Null, |run| &run.metadata), metadata, &suite.metadata];
        let value = |key: &str| levels.iter().find_map(|level| level.get(key)).unwrap_or(&Value::Null);
        let text = |key: &str| value(key).as_str().map(str::to_owned);

        sink.describe_environment_from(Aspect::Processor, value("cpu_model_name"));
        sink.describe_environment_from(Aspect::Cores, value("cpu_count"));
        let python = text("python_implementation").zip(text("python_version"));
        sink.describe_environment(Aspect::Runtime, python.map(|(name, version)| format!("{name} {version}")));
        // pyperformance adds these.
        if let Some(id) = text("commit_id") {
            let commit =
                OwnCommit { id, time: text("commit_date"), branch: text("commit_branch"), project: None };
            sink.results.note_own_commit(commit, sink.place);
        }

        let name = namesakes.name(Identity::new(value("name").as_str().unwrap_or("benchmark")), sink)?;
        let unit = match value("unit").as_str() {
            None | Some("second") => "s",
            Some("byte") => "B",
            Some(other) => other,
        };
        for run in runs {
            sink.add_process(&name, unit, run.values.iter().copied())?;
        }
    }
    Ok(())
}
