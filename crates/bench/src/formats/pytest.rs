//! pytest-benchmark's JSON, in which times are seconds.

use serde::Deserialize;

use super::sink::Sink;
use crate::error::ReadError;

/// The document that one process writes with `--benchmark-json` or `--benchmark-save`.
#[derive(Deserialize)]
pub struct Report {
    benchmarks: Vec<Benchmark>,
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
    for Benchmark { fullname, stats } in report.benchmarks {
        if stats.data.is_empty() {
            sink.add_summary(&fullname, "s", stats.median)?;
        } else {
            sink.add_process(&fullname, "s", stats.data)?;
        }
    }
    Ok(())
}
