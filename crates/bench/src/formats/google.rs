//! Google Benchmark's JSON.

use indexmap::IndexMap;
use perftrail_text::excerpt;
use serde::Deserialize;

use super::ReadError;
use super::sink::{Sink, base_unit};
use crate::warning::WarningCode;

#[derive(Deserialize)]
pub struct Report {
    benchmarks: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    name: String,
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
    let mut benchmarks = IndexMap::<_, Vec<_>>::new();
    report
        .benchmarks
        .iter()
        .for_each(|run| benchmarks.entry(run.run_name.as_ref().unwrap_or(&run.name)).or_default().push(run));
    for (name, mut runs) in benchmarks {
        if let Some(failed) = runs.iter().find(|run| run.error_occurred) {
            sink.fail(name, failed.error_message.as_deref().unwrap_or("it failed"))?;
        }
        if let Some(skipped) = runs.iter().find(|run| run.skipped) {
            sink.warn(
                WarningCode::BadValue,
                format!(
                    "{} was skipped: {}",
                    excerpt(name, 80),
                    excerpt(skipped.skip_message.as_deref().unwrap_or("no reason given"), 200)
                ),
            );
        }
        let has_repetitions = runs.iter().any(|run| run.aggregate_name.is_none());
        runs.retain(|run| {
            !run.error_occurred
                && !run.skipped
                && run.aggregate_name.as_deref() == (!has_repetitions).then_some("median")
        });
        sink.results.has_summaries |= runs.len() == 1;
        sink.process(
            name,
            "sec/op",
            runs.iter()
                .map(|run| Some(run.real_time? * base_unit(run.time_unit.as_deref().unwrap_or("ns")).1)),
        )?;
        sink.process(name, "B/s", runs.iter().filter_map(|run| run.bytes_per_second).map(Some))?;
        sink.process(name, "ops/s", runs.iter().filter_map(|run| run.items_per_second).map(Some))?;
    }
    Ok(())
}
