//! A result file of airspeed velocity, which is of one commit in one environment.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::json_shape::Shape;
use super::sink::{Namesakes, Sink};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::Identity;
use crate::own_commit::OwnCommit;

/// What stands for a skipped case, where a failed one is null.
const SKIPPED: &str = "NaN";
/// Bounds the cases that a file can claim with a few lists of parameters. Beyond it, a function fails as a whole.
const MAX_FAILED_CASES: usize = 10_000;
/// A row has about a dozen.
const MAX_COLUMNS: usize = 64;

/// The file's contents.
#[derive(Deserialize)]
pub struct Report {
    commit_hash: String,
    /// The commit's time, in milliseconds since 1970.
    date: Option<i64>,
    env_name: Option<String>,
    /// The machine.
    #[serde(default)]
    params: Value,
    /// What the items of a benchmark's row are. The first version has an object or a bare value instead.
    #[serde(default)]
    result_columns: Vec<String>,
    results: IndexMap<String, Value>,
}

/// Whether this is `benchmarks.json` or `machine.json`, which lie beside the results.
pub fn is_companion(object: &Shape) -> bool {
    let describes_benchmarks = || object.children().any(|it| it.has("param_names") && it.has("code"));
    object.has("version") && ((object.has("machine") && object.has("arch")) || describes_benchmarks())
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    let time = report.date.and_then(|date| Timestamp::from_millisecond(date).ok()).map(|it| it.to_string());
    let commit = OwnCommit { id: report.commit_hash.clone(), time, branch: None, project: None };
    sink.results.note_own_commit(commit, sink.place);
    sink.describe_environment_from(Aspect::Processor, &report.params["cpu"]);
    sink.describe_environment_from(Aspect::Cores, &report.params["num_cpu"]);
    sink.describe_environment_from(Aspect::Architecture, &report.params["arch"]);
    // With an existing environment this is a path, which differs between checkouts.
    let python = report.params["python"].as_str().filter(|version| !version.contains(['/', '\\']));
    sink.describe_environment(Aspect::Runtime, python.map(|version| format!("Python {version}")));

    let mut namesakes = Namesakes::default();
    let mut failures_left = MAX_FAILED_CASES;
    for (position, (function, row)) in report.results.iter().enumerate() {
        sink.enter("/results", [position]);
        let [results, parameters, samples] = ["result", "params", "samples"].map(|key| report.cell(row, key));
        let results = if row.is_array() || row.is_object() { results } else { row };
        let mut parameters: Vec<_> = items(parameters).iter().map(items).collect();
        let all_cases = parameters.iter().fold(1_usize, |cases, values| cases.saturating_mul(values.len()));
        let cases = match results.as_array() {
            Some(results) => results.len(),
            None if parameters.is_empty() => 1,
            None if let Some(rest) = failures_left.checked_sub(all_cases) => {
                failures_left = rest;
                all_cases
            }
            None => {
                parameters.clear();
                1
            }
        };
        let has_statistics = ["stats", "stats_q_25"].iter().any(|key| !report.cell(row, key).is_null());
        for case in 0..cases {
            let identity = report.identity(function, &parameters, case);
            match results.as_array().map_or(results, |results| &results[case]) {
                Value::Null => {
                    let name = namesakes.name(identity, sink)?;
                    sink.add_failure(&name, "it has no result; asv's output says why")?;
                }
                result if result == SKIPPED => sink.skip_benchmark(),
                result => {
                    let name = namesakes.name(identity, sink)?;
                    let samples = items(&samples[case]).iter().map(Value::as_f64).collect();
                    sink.add_samples_or(&name, unit_of(function, has_statistics), samples, result.as_f64())?;
                }
            }
        }
    }
    Ok(())
}

impl Report {
    fn cell<'a>(&self, row: &'a Value, column: &str) -> &'a Value {
        match self.result_columns.iter().take(MAX_COLUMNS).position(|own| own == column) {
            Some(position) => &row[position],
            None => &row[column],
        }
    }

    /// Names a case as asv does, like `Suite.time_sort(10, 'list')`. The last parameter varies fastest.
    fn identity(&self, function: &str, parameters: &[&[Value]], mut case: usize) -> Identity {
        let mut values = Vec::new();
        for choices in parameters.iter().rev().filter(|choices| !choices.is_empty()) {
            values.push(choices[case % choices.len()].as_str().unwrap_or_default());
            case /= choices.len();
        }
        values.reverse();
        let name = if values.is_empty() {
            function.to_owned()
        } else {
            format!("{function}({})", values.join(", "))
        };
        Identity::new(&name)
            .with_label("machine", self.params["machine"].as_str().unwrap_or_default())
            .with_label("environment", self.env_name.as_deref().unwrap_or_default())
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The file has no units, but a function's name says what it measures. Only timings have statistics.
fn unit_of(function: &str, has_statistics: bool) -> &'static str {
    let name = function.rsplit('.').next().unwrap_or(function).to_lowercase();
    if has_statistics || name.starts_with("time") {
        "s"
    } else if name.starts_with("mem") || name.starts_with("peakmem") {
        "B"
    } else {
        "value"
    }
}
