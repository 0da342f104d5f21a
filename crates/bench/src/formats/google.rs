//! Google Benchmark's JSON.

use indexmap::IndexMap;
use serde::Deserialize;

use super::sink::{Sink, base_unit};
use crate::error::ReadError;
use crate::quote;
use crate::results::UNKNOWN_REASON;
use crate::warning::WarningCode;

/// The document that one process writes with `--benchmark_format=json`.
#[derive(Deserialize)]
pub struct Report {
    benchmarks: Vec<Run>,
}

/// One repetition of a benchmark, or an aggregate of its repetitions.
#[derive(Deserialize)]
struct Run {
    name: String,
    /// The name without an aggregate's ending, such as `_mean`.
    run_name: Option<String>,
    aggregate_name: Option<String>,
    real_time: Option<f64>,
    time_unit: Option<String>,
    bytes_per_second: Option<f64>,
    items_per_second: Option<f64>,
    #[serde(default)]
    error_occurred: bool,
    error_message: Option<String>,
    #[serde(default)]
    skipped: bool,
    skip_message: Option<String>,
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    let mut runs_by_name = IndexMap::<&str, Vec<&Run>>::new();
    for run in &report.benchmarks {
        runs_by_name.entry(run.run_name.as_ref().unwrap_or(&run.name)).or_default().push(run);
    }
    for (name, runs) in runs_by_name {
        read_benchmark(name, runs, sink)?;
    }
    Ok(())
}

fn read_benchmark(name: &str, mut runs: Vec<&Run>, sink: &mut Sink) -> Result<(), ReadError> {
    if let Some(failed) = runs.iter().find(|run| run.error_occurred) {
        sink.add_failure(name, failed.error_message.as_deref().unwrap_or(UNKNOWN_REASON))?;
    }
    if let Some(skipped) = runs.iter().find(|run| run.skipped) {
        let reason = quote::reason(skipped.skip_message.as_deref().unwrap_or("no reason given"));
        sink.warn(WarningCode::BadValue, format!("{} was skipped: {reason}", quote::name(name)));
    }
    // The repetitions are the samples. Where only aggregates were reported, their median stands in.
    let has_repetitions = runs.iter().any(|run| run.aggregate_name.is_none());
    let wanted_aggregate = if has_repetitions { None } else { Some("median") };
    runs.retain(|run| {
        !run.error_occurred && !run.skipped && run.aggregate_name.as_deref() == wanted_aggregate
    });
    sink.results.has_summaries |= runs.len() == 1;

    sink.add_process(name, "sec/op", runs.iter().map(|run| run.seconds()))?;
    sink.add_process(name, "B/s", runs.iter().filter_map(|run| run.bytes_per_second).map(Some))?;
    sink.add_process(name, "ops/s", runs.iter().filter_map(|run| run.items_per_second).map(Some))
}

impl Run {
    fn seconds(&self) -> Option<f64> {
        let (_, factor) = base_unit(self.time_unit.as_deref().unwrap_or("ns"));
        Some(self.real_time? * factor)
    }
}
