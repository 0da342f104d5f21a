//! Criterion: its folder, its text, and cargo-criterion's messages.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::ReadError;
use super::sink::Sink;
use crate::log::Log;
use crate::warning::WarningCode;

pub const DESCRIPTION: &str = "new/benchmark.json";

#[derive(Deserialize)]
struct Description {
    full_id: String,
    /// Like `{"Bytes": 1024}`.
    throughput: Option<BTreeMap<String, serde_json::Value>>,
}

#[derive(Deserialize)]
struct Samples {
    iters: Vec<f64>,
    times: Vec<Option<f64>>,
}

#[derive(Deserialize)]
pub struct Message {
    id: String,
    iteration_count: Vec<f64>,
    measured_values: Vec<Option<f64>>,
    unit: String,
    #[serde(default)]
    throughput: Vec<Throughput>,
}

#[derive(Deserialize)]
struct Throughput {
    per_iteration: f64,
    unit: String,
}

pub fn is_description(log: &Log) -> bool {
    log.name.ends_with(DESCRIPTION)
}

/// What Criterion's folder holds besides the latest samples: earlier ones, estimates and plots.
pub fn is_byproduct(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    let is_own = ["benchmark.json", "sample.json", "estimates.json", "tukey.json", "raw.csv"].contains(&file)
        || name.split('/').any(|folder| folder == "report");
    is_own && !name.ends_with(DESCRIPTION) && !name.ends_with("new/sample.json")
}

pub fn samples_name(description: &Log) -> String {
    description.name.replace(DESCRIPTION, "new/sample.json")
}

pub fn read_folder(description: &Log, samples: Option<&Log>, sink: &mut Sink) -> Result<(), ReadError> {
    let parsed = parse::<Description>(description).and_then(|description| {
        Ok((description, parse::<Samples>(samples.ok_or("its sample.json is missing")?)?))
    });
    let (Description { full_id, throughput }, Samples { iters, times }) = match parsed {
        Ok(parsed) => parsed,
        Err(problem) => {
            sink.warn(WarningCode::SkippedFile, format!("skipped this benchmark of Criterion: {problem}"));
            return Ok(());
        }
    };
    let rates = throughput
        .into_iter()
        .flatten()
        .filter_map(|(kind, amount)| Some(Throughput { per_iteration: amount.as_f64()?, unit: kind }));
    read_message(
        Message {
            id: full_id,
            iteration_count: iters,
            measured_values: times,
            unit: "ns".to_owned(),
            throughput: rates.collect(),
        },
        sink,
    )
}

pub fn read_message(message: Message, sink: &mut Sink) -> Result<(), ReadError> {
    let each = || {
        message
            .measured_values
            .iter()
            .zip(&message.iteration_count)
            .map(|(value, iterations)| value.map(|value| value / iterations))
    };
    sink.process(&message.id, &message.unit, each())?;
    for Throughput { per_iteration, unit } in &message.throughput {
        let thing = match unit.to_lowercase().as_str() {
            "bytes" | "bytesdecimal" => "B",
            "elements" => "ops",
            _ => continue,
        };
        sink.process(
            &message.id,
            &format!("{thing}/{}", message.unit),
            each().map(|time| Some(per_iteration / time?)),
        )?;
    }
    Ok(())
}

fn parse<T: DeserializeOwned>(log: &Log) -> Result<T, String> {
    serde_json::from_str(&log.text().map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}

/// `NAME time: [low mid high]`, where a long name has a line of its own.
#[derive(Default)]
pub struct Text {
    previous_line: String,
    /// The benchmark whose time was the last line.
    current: Option<String>,
}

impl Text {
    pub fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let current = self.current.take();
        let estimate = |label: &str| {
            let (name, interval) = line.rsplit_once(label)?;
            let [_, _, middle, unit, _, _] =
                Vec::from_iter(interval.trim().strip_prefix('[')?.strip_suffix(']')?.split_whitespace())[..]
            else {
                return None;
            };
            Some((name.trim(), unit, middle.parse().ok()?))
        };
        if let Some((name, unit, value)) = estimate("time:") {
            let name = if name.is_empty() { self.previous_line.trim() } else { name };
            self.current = Some(name.to_owned());
            return sink.summary(name, unit, Some(value));
        }
        line.clone_into(&mut self.previous_line);
        current
            .zip(estimate("thrpt:"))
            .map_or(Ok(()), |(name, (_, unit, value))| sink.summary(&name, unit, Some(value)))
    }
}
