//! pytest-benchmark's JSON.

use serde::Deserialize;

use super::ReadError;
use super::sink::Sink;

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
    /// `--benchmark-save` leaves it out.
    #[serde(default)]
    data: Vec<Option<f64>>,
    median: Option<f64>,
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    report.benchmarks.into_iter().try_for_each(|Benchmark { fullname, stats }| match stats.data.is_empty() {
        true => sink.summary(&fullname, "s", stats.median),
        false => sink.process(&fullname, "s", stats.data),
    })
}
