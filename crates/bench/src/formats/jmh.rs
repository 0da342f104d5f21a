//! JMH's JSON, in which each fork is a process.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::Value;

use super::ReadError;
use super::sink::{Sink, with_parameters};

/// A histogram can count millions; this many evenly spaced ones have its shape.
const MAX_SAMPLES_A_FORK: f64 = 10_000.0;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Benchmark {
    benchmark: String,
    mode: String,
    #[serde(default)]
    params: BTreeMap<String, String>,
    primary_metric: Metric,
    #[serde(default)]
    secondary_metrics: HashMap<String, Metric>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    /// JMH writes what is no number as a string.
    #[serde(default)]
    score: Value,
    score_unit: String,
    #[serde(default)]
    raw_data: Vec<Vec<Value>>,
    /// By fork and iteration: values with their counts.
    #[serde(default)]
    raw_data_histogram: Vec<Vec<Vec<(f64, f64)>>>,
}

pub fn read(mut benchmarks: Vec<Benchmark>, sink: &mut Sink) -> Result<(), ReadError> {
    // Three modes measure time. The first of these keeps the plain name, and gives the allocations.
    benchmarks.sort_by_key(|benchmark| {
        ["avgt", "ss", "sample", "thrpt"].iter().position(|mode| *mode == benchmark.mode)
    });
    let (mut timed, mut weighed) = (HashMap::default(), HashSet::default());
    for Benchmark { benchmark, mode, params, primary_metric, secondary_metrics } in &benchmarks {
        let parameters = || params.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let plain = with_parameters(benchmark, parameters());
        let is_plain = mode == "thrpt" || *timed.entry(plain.clone()).or_insert(mode) == mode;
        read_metric(
            &with_parameters(benchmark, parameters().chain((!is_plain).then_some(("mode", mode.as_str())))),
            primary_metric,
            sink,
        )?;
        let allocations = secondary_metrics.iter().find(|(name, _)| name.ends_with("gc.alloc.rate.norm"));
        if let Some((_, metric)) = allocations.filter(|_| weighed.insert(plain.clone())) {
            read_metric(&plain, metric, sink)?;
        }
    }
    Ok(())
}

fn read_metric(name: &str, metric: &Metric, sink: &mut Sink) -> Result<(), ReadError> {
    if metric.raw_data.is_empty() && metric.raw_data_histogram.is_empty() {
        return sink.summary(name, &metric.score_unit, metric.score.as_f64());
    }
    metric
        .raw_data
        .iter()
        .try_for_each(|fork| sink.process(name, &metric.score_unit, fork.iter().map(Value::as_f64)))?;
    for fork in &metric.raw_data_histogram {
        let mut bars = fork.concat();
        bars.sort_by(|a, b| a.0.total_cmp(&b.0));
        let kept = (MAX_SAMPLES_A_FORK / bars.iter().map(|(_, count)| count.max(0.0)).sum::<f64>()).min(1.0);
        let (mut samples, mut seen) = (Vec::new(), 0.0);
        for (value, count) in bars {
            seen += count.max(0.0) * kept;
            samples.resize(seen.round() as usize, Some(value));
        }
        sink.process(name, &metric.score_unit, samples)?;
    }
    Ok(())
}
