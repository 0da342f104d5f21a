//! hyperfine's JSON, in which each sample is a process of its own.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Deserialize;

use super::sink::{Sink, with_parameters};
use crate::error::ReadError;
use crate::quote;
use crate::warning::WarningCode;

/// The document that `--export-json` writes.
#[derive(Deserialize)]
pub struct Report {
    results: Vec<Command>,
}

#[derive(Deserialize)]
struct Command {
    command: String,
    /// The seconds that each run took.
    times: Vec<Option<f64>>,
    /// The exit code of each run, or null for a run that a signal ended.
    #[serde(default)]
    exit_codes: Vec<Option<i64>>,
    #[serde(default)]
    parameters: BTreeMap<String, String>,
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    let mut uses = HashMap::<&str, usize>::default();
    for result in &report.results {
        *uses.entry(&result.command).or_default() += 1;
    }
    for result in &report.results {
        let is_repeated = uses[result.command.as_str()] > 1;
        read_command(result, &result.name(is_repeated), sink)?;
    }
    Ok(())
}

fn read_command(command: &Command, name: &str, sink: &mut Sink) -> Result<(), ReadError> {
    let runs = command.times.len();
    let failures = (0..runs).filter(|&run| command.has_failed(run)).count();
    let all_failed = failures == runs;
    if failures > 0 {
        let outcome = if all_failed {
            "their times are kept, since none succeeded"
        } else {
            "their times are left out"
        };
        let message = format!("{failures} of {runs} runs of {} failed; {outcome}", quote::name(name));
        sink.warn(WarningCode::BadValue, message);
    }
    for (run, time) in command.times.iter().enumerate() {
        if all_failed || !command.has_failed(run) {
            sink.add_process(name, "s", [*time])?;
        }
    }
    Ok(())
}

impl Command {
    /// The command, with the parameters that it does not show. If its text is repeated, that is all of them.
    fn name(&self, is_repeated: bool) -> String {
        let parameters = self.parameters.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let unshown = parameters.filter(|(_, value)| is_repeated || !self.command.contains(value));
        with_parameters(&self.command, unshown)
    }

    fn has_failed(&self, run: usize) -> bool {
        self.exit_codes.get(run).is_some_and(|code| *code != Some(0))
    }
}
