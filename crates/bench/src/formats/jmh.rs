//! JMH's JSON, in which each fork is a process.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::Value;

use super::sink::Sink;
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::Identity;

/// A histogram can count millions; this many evenly spaced ones have its shape.
const MAX_SAMPLES_A_FORK: f64 = 10_000.0;
/// The order in which modes are read. All but throughput measure time, and so would share a series.
const MODES: [&str; 4] = ["avgt", "ss", "sample", "thrpt"];
/// The end of the name under which `-prof gc` reports the bytes allocated for each operation.
const ALLOCATIONS_METRIC: &str = "gc.alloc.rate.norm";

/// One item of the list that `-rf json` writes: a method in one mode, with one set of parameters.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Benchmark {
    benchmark: String,
    mode: String,
    threads: Option<u64>,
    /// How many calls one operation is.
    measurement_batch_size: Option<u64>,
    vm_name: Option<String>,
    jdk_version: Option<String>,
    #[serde(default)]
    params: BTreeMap<String, String>,
    primary_metric: Metric,
    #[serde(default)]
    secondary_metrics: HashMap<String, Metric>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    /// The summary of all forks. JMH writes what is no number as a string.
    #[serde(default)]
    score: Value,
    score_unit: String,
    /// For each fork, the value of each iteration.
    #[serde(default)]
    raw_data: Vec<Vec<Value>>,
    /// What `sample` mode has instead: for each fork and iteration, values with their counts.
    #[serde(default)]
    raw_data_histogram: Vec<Vec<Vec<(f64, f64)>>>,
}

pub fn read(benchmarks: Vec<Benchmark>, sink: &mut Sink) -> Result<(), ReadError> {
    let mut benchmarks: Vec<_> = benchmarks.iter().enumerate().collect();
    benchmarks.sort_by_key(|(_, benchmark)| MODES.iter().position(|mode| *mode == benchmark.mode));
    let mut first_time_modes = HashMap::default();
    let mut with_allocations = HashSet::default();
    for (position, benchmark) in benchmarks {
        sink.enter("", [position]);
        let Benchmark { mode, vm_name, jdk_version, primary_metric, secondary_metrics, .. } = benchmark;
        let runtime =
            jdk_version.as_ref().map(|version| format!("{} {version}", vm_name.as_deref().unwrap_or("JDK")));
        sink.describe_environment(Aspect::Runtime, runtime);

        let plain = benchmark.identity();
        // Throughput and the first mode that measures time keep the plain name. Others add their mode to it.
        let identity = if mode == "thrpt" {
            plain.clone()
        } else if *first_time_modes.entry(plain.plain_name()).or_insert(mode) == mode {
            // Another file may have another mode under the plain name.
            plain.clone().with_variant("mode", Some(mode))
        } else {
            plain.clone().with_parameter("mode", mode)
        };
        let name = sink.name(identity)?;
        read_metric(&name, primary_metric, sink)?;
        // Allocations are taken from the first mode that has them.
        let allocations = secondary_metrics.iter().find(|(name, _)| name.ends_with(ALLOCATIONS_METRIC));
        if let Some((_, metric)) = allocations
            && with_allocations.insert(plain.full_name())
        {
            let has_plain_name = first_time_modes.get(&plain.plain_name()) == Some(&mode);
            read_metric(&if has_plain_name { name } else { sink.name(plain)? }, metric, sink)?;
        }
    }
    Ok(())
}

impl Benchmark {
    fn identity(&self) -> Identity {
        Identity::new(&self.benchmark)
            .with_parameters(&self.params)
            .with_variant("threads", self.threads)
            .with_variant("batch", self.measurement_batch_size)
    }
}

fn read_metric(name: &str, metric: &Metric, sink: &mut Sink) -> Result<(), ReadError> {
    if metric.raw_data.is_empty() && metric.raw_data_histogram.is_empty() {
        return sink.add_summary(name, &metric.score_unit, metric.score.as_f64());
    }
    for fork in &metric.raw_data {
        sink.add_process(name, &metric.score_unit, fork.iter().map(Value::as_f64))?;
    }
    for fork in &metric.raw_data_histogram {
        sink.add_process(name, &metric.score_unit, expand_histogram(fork.concat()))?;
    }
    Ok(())
}

/// Repeats each value by its count, thinned evenly to at most [`MAX_SAMPLES_A_FORK`].
fn expand_histogram(mut bars: Vec<(f64, f64)>) -> Vec<Option<f64>> {
    bars.sort_by(|a, b| a.0.total_cmp(&b.0));
    let total: f64 = bars.iter().map(|(_, count)| count.max(0.0)).sum();
    let kept_share = (MAX_SAMPLES_A_FORK / total).min(1.0);
    let mut samples = Vec::new();
    let mut kept = 0.0;
    for (value, count) in bars {
        kept += count.max(0.0) * kept_share;
        samples.resize(kept.round() as usize, Some(value));
    }
    samples
}
