//! `perftrail-measure.json`, which `measure` writes for each side: its threshold, and the values of its rounds.
//!
//! With it, anything that reads the logs again reaches the verdicts that `measure` gave. Saved runs hold
//! this file, so it may only gain optional keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::json_documents::Document;
use super::json_locator::locate_entries;
use super::sink::Sink;
use crate::error::ReadError;
use crate::log::Log;
use crate::metric::Better;
use crate::plan::{BenchmarkPlan, MeasurementPlan, Thresholds};
use crate::quote;
use crate::results::{Process, Results, SeriesKey};
use crate::trace::Extent;
use crate::trouble::{Failure, FailureKind};
use crate::unit::UnitFacts;
use crate::warning::Place;

const FILE_NAME: &str = "perftrail-measure.json";

/// One side's record of a measurement.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MeasurementLog {
    pub thresholds: Thresholds,
    /// What the harness says of the machine, such as `cpu`.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
    /// Empty where a command ran the whole suite, whose logs are then in `pair-N` folders.
    #[serde(default)]
    pub benchmarks: Vec<MeasuredBenchmark>,
    /// How long a round of that command took.
    pub round_seconds: Option<f64>,
}

/// The rounds of one benchmark on one side. The other side's round at the same index ran next to each.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MeasuredBenchmark {
    pub pkg: String,
    pub name: String,
    pub series: Vec<MeasuredSeries>,
    /// How many layouts of the code a regression has to hold in.
    pub layouts: u32,
    /// The layout of each round, counted from 0.
    pub round_layouts: Vec<u32>,
    /// How long a round took, for both sides together.
    pub round_seconds: f64,
    pub failure: Option<String>,
}

/// A benchmark's values in one unit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MeasuredSeries {
    pub unit: String,
    pub better: Better,
    /// The value of each round. Where there are duets, these are instead a few runs of this side alone.
    pub values: Vec<f64>,
    /// The value of each round in which the sides shared a core. Only their ratios are judged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub duets: Vec<f64>,
}

impl MeasurementLog {
    pub fn to_log(&self) -> Log {
        Log::from_bytes(FILE_NAME, serde_json::to_vec(self).expect("its keys are all text"))
    }
}

pub fn read(measurement: MeasurementLog, sink: &mut Sink) -> Result<(), ReadError> {
    let MeasurementLog { thresholds, settings, benchmarks, round_seconds } = measurement;
    for (position, MeasuredBenchmark { pkg, name, series, .. }) in benchmarks.iter().enumerate() {
        let mut sink = Sink { pkg, ..sink.reborrow() };
        sink.enter("/benchmarks", [position]);
        series.iter().for_each(|series| sink.cite(name, &series.unit));
    }
    let Sink { results, place, .. } = sink;
    for (key, value) in &settings {
        results.configure(key, value, place)?;
    }
    let mut plan = MeasurementPlan { thresholds, round_seconds, ..results.plan.take().unwrap_or_default() };
    for benchmark in benchmarks {
        read_benchmark(&benchmark, place, results)?;
        let MeasuredBenchmark { pkg, name, layouts, round_seconds, .. } = benchmark;
        plan.benchmarks.insert((pkg, name), BenchmarkPlan { layouts, round_seconds });
    }
    results.formats.insert("a measurement");
    results.plan = Some(plan);
    Ok(())
}

/// Reads a log that has the name which `measure` gives it. Unlike other logs, it may hold no result.
///
/// Returns the reason if the file is damaged.
pub fn read_named(log: &Log, results: &mut Results) -> Result<Option<String>, ReadError> {
    let text = log.text().map_err(|cause| log.error(cause))?;
    let place = log.place(None);
    match serde_json::from_str(&text) {
        Ok(measurement) => {
            read(measurement, &mut Sink { extent: Extent::Entries, ..Sink::new(results, &place, "") })?
        }
        Err(error) => {
            return Ok(Some(format!("it is damaged: {}; measure again", quote::reason(&error.to_string()))));
        }
    }
    if let Some(trace) = &mut results.trace {
        locate_entries(&Document::of_log(&text), trace);
    }
    Ok(None)
}

pub fn is_measurement_log(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.strip_suffix(".gz").unwrap_or(file) == FILE_NAME
}

fn read_benchmark(
    benchmark: &MeasuredBenchmark,
    place: &Place,
    results: &mut Results,
) -> Result<(), ReadError> {
    let MeasuredBenchmark { pkg, name, round_layouts, .. } = benchmark;
    for MeasuredSeries { unit, better, values, duets } in &benchmark.series {
        results.describe_unit(unit, UnitFacts::direction(*better), place);
        let key =
            SeriesKey { pkg: pkg.as_str().into(), name: name.as_str().into(), unit: unit.as_str().into() };
        let is_duet = !duets.is_empty();
        let (solos, rounds) = if is_duet { (&values[..], duets) } else { (&[][..], values) };
        for value in solos {
            results.add_process(pkg, name, unit, None, vec![*value])?;
        }
        // A folder may hold several measurements, whose rounds then count on.
        let first_pair = results.processes.get(&key).map_or(0, Vec::len) as u32;
        for ((pair, value), layout) in (first_pair..).zip(rounds).zip(round_layouts) {
            let process = Process { pair: Some(pair), layout: *layout, is_duet, samples: vec![*value] };
            // Only a measurement that is not kept lacks solos, and shows its duets in their place.
            if solos.is_empty() {
                results.add_sample(pkg, name, unit, *value)?;
            }
            results.push_process(key.clone(), process)?;
        }
    }
    if let Some(reason) = &benchmark.failure {
        results.add_failure(Failure {
            pkg: Some(pkg.as_str().into()),
            kind: FailureKind::Benchmark(name.clone()),
            reason: quote::reason(reason),
            place: place.clone(),
        })?;
    }
    Ok(())
}
