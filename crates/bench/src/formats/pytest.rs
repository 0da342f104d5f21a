//! pytest-benchmark's JSON, in which times are seconds.

use serde::Deserialize;
use serde_json::Value;

use super::sink::Sink;
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::own_commit::OwnCommit;

/// The document that one process writes with `--benchmark-json` or `--benchmark-save`.
#[derive(Deserialize)]
pub struct Report {
    benchmarks: Vec<Benchmark>,
    /// A hook may put anything here, so its shape is not relied on.
    #[serde(default)]
    commit_info: Value,
    #[serde(default)]
    machine_info: Value,
}

#[derive(Deserialize)]
struct Benchmark {
    fullname: String,
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    /// The time of each round, which `--benchmark-save` leaves out.
    #[serde(default)]
    data: Vec<Option<f64>>,
    median: Option<f64>,
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    if let Some(commit) = own_commit(&report.commit_info) {
        sink.results.note_own_commit(commit, sink.place);
    }
    describe_machine(&report.machine_info, sink);
    for (position, Benchmark { fullname, stats }) in report.benchmarks.into_iter().enumerate() {
        sink.enter("/benchmarks", [position]);
        sink.add_samples_or(&fullname, "s", stats.data, stats.median)?;
    }
    Ok(())
}

fn describe_machine(machine: &Value, sink: &mut Sink) {
    let cpu = &machine["cpu"];
    sink.describe_environment_from(Aspect::Processor, cpu.get("brand_raw").unwrap_or(&cpu["brand"]));
    sink.describe_environment_from(Aspect::Cores, &cpu["count"]);
    sink.describe_environment_from(Aspect::Architecture, &machine["machine"]);
    sink.describe_environment_from(Aspect::System, &machine["system"]);
    let python = machine["python_implementation"].as_str().zip(machine["python_version"].as_str());
    sink.describe_environment(Aspect::Runtime, python.map(|(name, version)| format!("{name} {version}")));
}

/// Where it knows no better, the harness writes `unversioned`, `unknown` or `(detached head)`.
fn own_commit(info: &Value) -> Option<OwnCommit> {
    let text = |key: &str| info[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    Some(OwnCommit {
        id: text("id").filter(|id| id.chars().all(|digit| digit.is_ascii_hexdigit()))?,
        time: text("time"),
        branch: text("branch").filter(|name| !name.starts_with('(')),
        project: text("project"),
    })
}
