//! Bencher's metric format: `{"benchmark": {"measure": {"value": 1.5}}}`, with one value and no unit.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::json_shape::{Members, Shape, as_number, as_text};
use super::sink::{Namesakes, Sink};
use crate::error::ReadError;
use crate::identity::Identity;
use crate::metric::{ALLOCATED_BYTES, Better, CYCLES, INSTRUCTIONS};
use crate::unit::UnitFacts;

/// The measures that Bencher gives a unit, and whether each comes out the same in every run.
const BUILT_IN: [(&str, &str, bool); 7] = [
    ("latency", "ns", false),
    ("throughput", "ops/s", false),
    ("build-time", "s", false),
    ("file-size", "B", true),
    ("allocated", ALLOCATED_BYTES, true),
    ("instructions", INSTRUCTIONS, true),
    ("estimated-cycles", CYCLES, true),
];

/// One measure of a benchmark. Its bounds may be of any kind, so they are not read.
#[derive(Deserialize)]
pub struct Metric {
    value: Value,
}

/// A benchmark has its measures, or a list of them for each set of parameters.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Benchmark {
    Plain(Members<Metric>),
    Cases(Vec<Case>),
}

/// A benchmark's measures with one set of parameters.
#[derive(Deserialize)]
pub struct Case {
    #[serde(default)]
    parameters: BTreeMap<String, Value>,
    measures: Members<Metric>,
}

pub fn is_report(object: &Shape) -> bool {
    let is_metric = |metric: Shape| {
        metric.has("value") && metric.members.iter().all(|(key, _)| key == "value" || key.ends_with("_value"))
    };
    let is_benchmark = |benchmark: Shape| {
        let is_case = |case: Shape| case.has("measures") && case.get("measures").children().all(is_metric);
        if benchmark.is_list {
            benchmark.children().all(is_case)
        } else {
            benchmark.children().all(is_metric)
        }
    };
    object.children().any(|benchmark| !benchmark.members.is_empty()) && object.children().all(is_benchmark)
}

pub fn read(report: Members<Benchmark>, sink: &mut Sink) -> Result<(), ReadError> {
    let mut namesakes = Namesakes::default();
    for (position, (name, benchmark)) in report.0.into_iter().enumerate() {
        sink.enter("", [position]);
        let cases = match benchmark {
            Benchmark::Plain(measures) => vec![Case { parameters: BTreeMap::new(), measures }],
            Benchmark::Cases(cases) => cases,
        };
        for Case { parameters, measures } in cases {
            let texts = parameters.iter().map(|(key, value)| (key, as_text(value)));
            let name = namesakes.name(Identity::new(&name).with_parameters(texts), sink)?;
            read_measures(&name, &measures.0, sink)?;
        }
    }
    Ok(())
}

fn read_measures(name: &str, measures: &[(String, Metric)], sink: &mut Sink) -> Result<(), ReadError> {
    let slug_of = |measure: &str| measure.to_lowercase().replace(' ', "-");
    let has_latency = measures.iter().any(|(measure, _)| slug_of(measure) == "latency");
    for (measure, Metric { value }) in measures {
        let slug = slug_of(measure);
        let built_in = BUILT_IN.iter().find(|(own, ..)| *own == slug);
        let (unit, is_counted) = match built_in {
            // Two times of one benchmark cannot share a unit.
            Some(("build-time", ..)) if has_latency => ("build-sec", false),
            Some(&(_, unit, is_counted)) => (unit, is_counted),
            None => (measure.as_str(), false),
        };
        if slug.contains("throughput") || slug.ends_with("hit-rate") {
            sink.describe_series(name, unit, UnitFacts::direction(Better::Higher));
        }
        match as_number(value) {
            Some(count) if is_counted => sink.add_count(name, unit, count)?,
            value => sink.add_summary(name, unit, value)?,
        }
    }
    Ok(())
}
