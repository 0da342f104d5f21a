//! pytest-benchmark's JSON, in which times are seconds.

use serde::Deserialize;
use serde_json::Value;

use super::sink::Sink;
use crate::error::ReadError;
use crate::own_commit::OwnCommit;

/// The document that one process writes with `--benchmark-json` or `--benchmark-save`.
#[derive(Deserialize)]
pub struct Report {
    benchmarks: Vec<Benchmark>,
    /// A hook may put anything here, so its shape is not relied on.
    #[serde(default)]
    commit_info: Value,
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
    for Benchmark { fullname, stats } in report.benchmarks {
        if stats.data.is_empty() {
            sink.add_summary(&fullname, "s", stats.median)?;
        } else {
            sink.add_process(&fullname, "s", stats.data)?;
        }
    }
    Ok(())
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
