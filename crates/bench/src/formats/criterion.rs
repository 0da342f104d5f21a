//! Criterion in its three forms: its folder, its text, and cargo-criterion's JSON messages.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::sink::Sink;
use crate::error::ReadError;
use crate::log::Log;
use crate::warning::WarningCode;

/// Within a benchmark's folder, the file that describes its latest run.
const DESCRIPTION: &str = "new/benchmark.json";
/// The file that holds that run's samples.
const SAMPLES: &str = "new/sample.json";
/// The files that Criterion writes for each run of a benchmark, the latest and those it keeps as baselines.
const FILES_OF_A_RUN: [&str; 5] =
    ["benchmark.json", "sample.json", "estimates.json", "tukey.json", "raw.csv"];

/// The contents of [`DESCRIPTION`].
#[derive(Deserialize)]
struct Description {
    full_id: String,
    /// The work of one iteration, like `{"Bytes": 1024}`.
    throughput: Option<BTreeMap<String, serde_json::Value>>,
}

/// The contents of [`SAMPLES`]: for each sample, its iterations and their total nanoseconds.
#[derive(Deserialize)]
struct Samples {
    iters: Vec<f64>,
    times: Vec<Option<f64>>,
}

/// cargo-criterion's message about one finished benchmark. A benchmark in the folder is converted to this.
#[derive(Deserialize)]
pub struct Message {
    id: String,
    iteration_count: Vec<f64>,
    /// The total of each sample, over the number of iterations at the same index.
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

impl Log {
    /// Whether Criterion keeps its results in this folder, at most two levels down.
    pub fn is_criterions(folder: &Path) -> bool {
        let has_results = |folder: &Path| folder.join(DESCRIPTION).exists();
        let is_function =
            |folder: &Path| has_results(folder) || entries(folder).any(|case| has_results(&case));
        has_results(folder) || entries(folder).any(|function| is_function(&function))
    }

    /// Drops what Criterion's folder holds besides its latest samples.
    pub fn drop_byproducts(logs: &mut Vec<Self>) {
        if logs.iter().any(|log| log.name.ends_with(DESCRIPTION)) {
            logs.retain(|log| !is_byproduct(&log.name));
        }
    }
}

/// The paths in a folder, or none if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Whether a file in Criterion's folder is one that Criterion wrote.
pub fn is_folder_file(name: &str) -> bool {
    name.ends_with(DESCRIPTION) || name.ends_with(SAMPLES) || is_byproduct(name)
}

/// Whether a file holds something other than the latest samples: earlier ones, estimates or plots.
fn is_byproduct(name: &str) -> bool {
    let file = name.rsplit('/').next().unwrap_or(name);
    let is_criterions = FILES_OF_A_RUN.contains(&file) || name.split('/').any(|folder| folder == "report");
    is_criterions && !name.ends_with(DESCRIPTION) && !name.ends_with(SAMPLES)
}

/// Logs that include Criterion's folder, by name, so that a benchmark's description can find its samples.
pub struct Folder<'a> {
    logs: HashMap<&'a str, &'a Log>,
}

impl<'a> Folder<'a> {
    /// Returns `None` if no log describes a benchmark of Criterion.
    pub fn among(logs: &[&'a Log]) -> Option<Self> {
        if !logs.iter().any(|log| log.name.ends_with(DESCRIPTION)) {
            return None;
        }
        Some(Self { logs: logs.iter().map(|log| (log.name.as_str(), *log)).collect() })
    }

    /// Reads the benchmark that `log` describes. Any other file of the folder adds nothing by itself.
    pub fn read(&self, log: &Log, sink: &mut Sink) -> Result<(), ReadError> {
        if !log.name.ends_with(DESCRIPTION) {
            return Ok(());
        }
        match self.message_for(log) {
            Ok(message) => read_message(message, sink),
            Err(problem) => {
                sink.warn(
                    WarningCode::SkippedFile,
                    format!("skipped this benchmark of Criterion: {problem}"),
                );
                Ok(())
            }
        }
    }

    fn message_for(&self, description: &Log) -> Result<Message, String> {
        let Description { full_id, throughput } = parse(description)?;
        let samples_name = description.name.replace(DESCRIPTION, SAMPLES);
        let samples = self.logs.get(samples_name.as_str()).ok_or("its sample.json is missing")?;
        let Samples { iters, times } = parse(samples)?;
        let mut rates = Vec::new();
        for (unit, amount) in throughput.unwrap_or_default() {
            if let Some(per_iteration) = amount.as_f64() {
                rates.push(Throughput { per_iteration, unit });
            }
        }
        Ok(Message {
            id: full_id,
            iteration_count: iters,
            measured_values: times,
            unit: "ns".to_owned(),
            throughput: rates,
        })
    }
}

/// Adds a benchmark's times, and its rates where it states its throughput.
pub fn read_message(message: Message, sink: &mut Sink) -> Result<(), ReadError> {
    sink.add_process(&message.id, &message.unit, message.times_per_iteration())?;
    for Throughput { per_iteration, unit } in &message.throughput {
        let amount = match unit.to_lowercase().as_str() {
            "bytes" | "bytesdecimal" => "B",
            "elements" => "ops",
            _ => continue,
        };
        let rates = message.times_per_iteration().map(|time| Some(per_iteration / time?));
        sink.add_process(&message.id, &format!("{amount}/{}", message.unit), rates)?;
    }
    Ok(())
}

impl Message {
    fn times_per_iteration(&self) -> impl Iterator<Item = Option<f64>> {
        let samples = self.measured_values.iter().zip(&self.iteration_count);
        samples.map(|(&total, iterations)| Some(total? / iterations))
    }
}

fn parse<T: DeserializeOwned>(log: &Log) -> Result<T, String> {
    let text = log.text().map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

/// A reader of Criterion's terminal output: `NAME time: [low mid high]`, then perhaps `thrpt: […]`.
#[derive(Default)]
pub struct TextReader {
    /// A long name has a line of its own, before the time.
    previous_line: String,
    /// The benchmark whose time was on the last line, to which a throughput would belong.
    just_timed: Option<String>,
}

impl TextReader {
    pub fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let just_timed = self.just_timed.take();
        if let Some(time) = PrintedEstimate::parse(line, "time:") {
            let name = if time.name.is_empty() { self.previous_line.trim() } else { time.name };
            self.just_timed = Some(name.to_owned());
            return sink.add_summary(name, time.unit, Some(time.value));
        }
        line.clone_into(&mut self.previous_line);
        if let Some(name) = just_timed
            && let Some(rate) = PrintedEstimate::parse(line, "thrpt:")
        {
            sink.add_summary(&name, rate.unit, Some(rate.value))?;
        }
        Ok(())
    }
}

/// The middle figure of a line like `fib 20  time: [26.0 µs 26.2 µs 26.5 µs]`.
struct PrintedEstimate<'a> {
    /// What comes before the label, which may be nothing.
    name: &'a str,
    value: f64,
    unit: &'a str,
}

impl<'a> PrintedEstimate<'a> {
    fn parse(line: &'a str, label: &str) -> Option<Self> {
        let (name, interval) = line.rsplit_once(label)?;
        let words: Vec<_> =
            interval.trim().strip_prefix('[')?.strip_suffix(']')?.split_whitespace().collect();
        let [_, _, middle, unit, _, _] = words[..] else { return None };
        Some(Self { name: name.trim(), value: middle.parse().ok()?, unit })
    }
}
