//! Google Benchmark's JSON.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::sink::{Namesakes, Sink};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::metric::Metric;
use crate::trouble::UNKNOWN_REASON;
use crate::warning::WarningCode;
use crate::{quote, readable};

/// The document that one process writes with `--benchmark_format=json`.
#[derive(Deserialize)]
pub struct Report {
    context: Value,
    benchmarks: Vec<Run>,
}

/// One repetition of a benchmark, or an aggregate of its repetitions.
#[derive(Deserialize)]
struct Run {
    /// Its position among the report's runs.
    #[serde(skip)]
    position: usize,
    name: String,
    /// The name without an aggregate's ending, such as `_mean`.
    run_name: Option<String>,
    /// `iteration` or `aggregate`. Versions before 1.5 may lack this and the next.
    run_type: Option<String>,
    aggregate_name: Option<String>,
    /// Which registration this comes from. Two may have one name.
    family_index: Option<u64>,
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

pub fn read(Report { context, mut benchmarks }: Report, sink: &mut Sink) -> Result<(), ReadError> {
    sink.describe_environment_from(Aspect::Cores, &context["num_cpus"]);
    sink.describe_environment_from(Aspect::Build, &context["library_build_type"]);
    // The processor is not named, and its speed varies. Its caches tell one model from another.
    let caches =
        context["caches"].as_array().into_iter().flatten().filter_map(|cache| cache["size"].as_f64());
    let caches: Vec<_> = caches.map(|size| readable::value(size, "B")).collect();
    sink.describe_environment(Aspect::Caches, Some(caches.join(", ")));

    for (position, run) in benchmarks.iter_mut().enumerate() {
        run.position = position;
    }
    let mut runs_by_name = IndexMap::<_, Vec<&Run>>::new();
    for run in &benchmarks {
        runs_by_name.entry((run.name_and_aggregate().0, run.family_index)).or_default().push(run);
    }
    // Interleaving shuffles the runs, so namesakes are numbered by their registration.
    runs_by_name.sort_by_key(|(_, family), _| *family);
    let source = context["executable"].as_str().map(|path| Source::of_file("executable", path));
    let mut namesakes = Namesakes::default();
    for ((name, _), runs) in runs_by_name {
        let name = namesakes.name(Identity { source: source.clone(), ..Identity::new(name) }, sink)?;
        read_benchmark(&name, runs, sink)?;
    }
    Ok(())
}

fn read_benchmark(name: &str, mut runs: Vec<&Run>, sink: &mut Sink) -> Result<(), ReadError> {
    if let Some(failed) = runs.iter().find(|run| run.error_occurred) {
        sink.add_failure(name, failed.error_message.as_deref().unwrap_or(UNKNOWN_REASON))?;
    }
    if let Some(skipped) = runs.iter().find(|run| run.skipped) {
        let reason = quote::reason(skipped.skip_message.as_deref().unwrap_or("no reason given"));
        sink.skip_benchmark();
        sink.warn(WarningCode::BadValue, format!("{} was skipped: {reason}", sink.quoted(name)));
    }
    // The repetitions are the samples. Where only aggregates were reported, their median stands in.
    let has_repetitions = runs.iter().any(|run| run.name_and_aggregate().1.is_none());
    let wanted_aggregate = if has_repetitions { None } else { Some("median") };
    runs.retain(|run| !run.error_occurred && !run.skipped && run.name_and_aggregate().1 == wanted_aggregate);
    sink.results.has_summaries |= runs.len() == 1;

    sink.enter("/benchmarks", runs.iter().map(|run| run.position));
    sink.add_process(name, "sec/op", runs.iter().map(|run| run.seconds()))?;
    sink.add_process(name, "B/s", runs.iter().filter_map(|run| run.bytes_per_second).map(Some))?;
    sink.add_process(name, "ops/s", runs.iter().filter_map(|run| run.items_per_second).map(Some))
}

impl Run {
    /// The benchmark's name, and which aggregate this is unless it is a repetition.
    fn name_and_aggregate(&self) -> (&str, Option<&str>) {
        let name = self.run_name.as_ref().unwrap_or(&self.name);
        let by_ending =
            name.rsplit_once('_').filter(|(_, ending)| matches!(*ending, "mean" | "median" | "stddev"));
        match (self.aggregate_name.as_deref(), self.run_type.as_deref(), by_ending) {
            (Some(aggregate), ..) => (name, Some(aggregate)),
            (None, Some("aggregate"), Some((name, ending))) => (name, Some(ending)),
            (None, Some("aggregate"), None) => (name, Some("")),
            _ => (name, None),
        }
    }

    fn seconds(&self) -> Option<f64> {
        Some(self.real_time? * Metric::of(self.time_unit.as_deref().unwrap_or("ns")).factor)
    }
}
