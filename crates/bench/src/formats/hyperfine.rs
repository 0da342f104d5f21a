//! hyperfine's JSON, in which each sample is a process of its own.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perftrail_text::excerpt;
use serde::Deserialize;

use super::ReadError;
use super::sink::{Sink, with_parameters};
use crate::warning::WarningCode;

#[derive(Deserialize)]
pub struct Report {
    results: Vec<Command>,
}

#[derive(Deserialize)]
struct Command {
    command: String,
    times: Vec<Option<f64>>,
    /// Null for a run that a signal ended.
    #[serde(default)]
    exit_codes: Vec<Option<i64>>,
    #[serde(default)]
    parameters: BTreeMap<String, String>,
}

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    let mut uses = HashMap::<_, usize>::default();
    report.results.iter().for_each(|result| *uses.entry(&result.command).or_default() += 1);
    for Command { command, times, exit_codes, parameters } in &report.results {
        let telling = parameters.iter().filter(|(_, value)| uses[command] > 1 || !command.contains(*value));
        let name = with_parameters(command, telling.map(|(key, value)| (key.as_str(), value.as_str())));
        let has_failed = |index: &usize| exit_codes.get(*index).is_some_and(|code| *code != Some(0));
        let failures = (0..times.len()).filter(has_failed).count();
        if failures > 0 {
            let outcome = if failures == times.len() {
                "their times are kept, since none succeeded"
            } else {
                "their times are left out"
            };
            sink.warn(
                WarningCode::BadValue,
                format!("{failures} of {} runs of {} failed; {outcome}", times.len(), excerpt(&name, 80)),
            );
        }
        (0..times.len())
            .filter(|index| failures == times.len() || !has_failed(index))
            .try_for_each(|index| sink.process(&name, "s", [times[index]]))?;
    }
    Ok(())
}
