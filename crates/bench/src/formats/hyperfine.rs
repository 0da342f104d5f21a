//! hyperfine's JSON, of version 1 or 2, in which each sample is a process of its own.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::sink::{Namesakes, Sink};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::Identity;
use crate::metric::TIME;
use crate::results::SeriesKey;
use crate::trouble::FailingCommand;
use crate::warning::WarningCode;

/// The document that `--export-json` writes.
#[derive(Deserialize)]
pub struct Report {
    results: Vec<Command>,
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct Command {
    /// In version 1, a name from `-n` replaces this.
    command: String,
    name: Option<String>,
    /// In version 2, each is an object with a `value`.
    #[serde(default)]
    parameters: BTreeMap<String, Value>,
    /// In version 1: the seconds that each run took, and how it ended.
    times: Option<Vec<Option<f64>>>,
    #[serde(default)]
    exit_codes: Vec<Option<i64>>,
    /// It stands in where a script has dropped the times.
    median: Option<f64>,
    /// In version 2.
    #[serde(default)]
    measurements: Vec<Measurement>,
}

#[derive(Deserialize)]
struct Measurement {
    time_wall_clock: Quantity,
    exit_code: Option<i64>,
}

#[derive(Deserialize)]
struct Quantity {
    value: Option<f64>,
}

/// One run's seconds, and its exit code unless a signal ended it.
type Run = (Option<f64>, Option<i64>);

pub fn read(report: Report, sink: &mut Sink) -> Result<(), ReadError> {
    sink.describe_environment_from(Aspect::System, &report.metadata["platform"]["os"]);
    sink.describe_environment_from(Aspect::Architecture, &report.metadata["platform"]["architecture"]);
    let mut uses = HashMap::<&str, usize>::default();
    for result in &report.results {
        *uses.entry(result.shown_name()).or_default() += 1;
    }
    let mut namesakes = Namesakes::default();
    for (position, result) in report.results.iter().enumerate() {
        sink.enter("/results", [position]);
        let name = namesakes.name(result.identity(uses[result.shown_name()] > 1), sink)?;
        if result.runs().next().is_none() {
            sink.add_summary(&name, "s", result.median)?
        } else {
            read_runs(&name, result.runs(), sink)?
        }
    }
    Ok(())
}

fn read_runs(name: &str, runs: impl Iterator<Item = Run> + Clone, sink: &mut Sink) -> Result<(), ReadError> {
    let mut succeeded = runs.clone().filter(|(_, code)| *code == Some(0));
    let failed = runs.clone().filter(|(_, code)| *code != Some(0));
    let (failures, total) = (failed.clone().count(), runs.count());
    if failures > 0 {
        let outcome = if failures == total {
            "their times are kept, since none succeeded"
        } else {
            sink.results.skipped_values += failures;
            "their times are left out"
        };
        let message = format!("{failures} of {total} runs of {} failed; {outcome}", sink.quoted(name));
        sink.warn(WarningCode::BadValue, message);
    }
    if failures == total && failed.clone().any(|(seconds, _)| seconds.is_some()) {
        let describe =
            |code: Option<i64>| code.map_or("a signal".to_owned(), |code| format!("exit code {code}"));
        let endings: BTreeSet<_> = failed.clone().map(|(_, code)| describe(code)).collect();
        // This keeps the command's place among the others.
        sink.results.series.entry(time_key(name, sink)).or_default();
        sink.cite(name.trim(), TIME);
        sink.results.failing_commands.push(FailingCommand {
            pkg: sink.pkg.to_owned(),
            name: name.to_owned(),
            ending: Vec::from_iter(endings.into_iter().take(3)).join(" or "),
            seconds: failed.map(|(seconds, _)| seconds).collect(),
            place: sink.place.clone(),
        });
    }
    succeeded.try_for_each(|(seconds, _)| sink.add_process(name, "s", [seconds]))
}

/// Adds the times of the commands that failed in every run, once a side's logs are all read. A command that
/// succeeded in another log is not one that always fails, so its failure counts as such.
pub fn add_failing_commands(sink: &mut Sink) -> Result<(), ReadError> {
    for FailingCommand { pkg, name, ending, seconds, place } in
        std::mem::take(&mut sink.results.failing_commands)
    {
        let mut sink = Sink { place: &place, pkg: &pkg, format: "hyperfine", ..sink.reborrow() };
        let has_times =
            sink.results.series.get(&time_key(&name, &sink)).is_some_and(|times| !times.is_empty());
        if has_times && sink.results.exits.get(&name) != Some(&ending) {
            sink.add_failure(&name, &format!("every run in this log ended with {ending}"))?;
        } else {
            seconds.into_iter().try_for_each(|seconds| sink.add_process(&name, "s", [seconds]))?;
            sink.results.exits.insert(name, ending);
        }
    }
    Ok(())
}

fn time_key(name: &str, sink: &Sink) -> SeriesKey {
    SeriesKey { pkg: sink.pkg.into(), name: name.trim().into(), unit: TIME.into() }
}

impl Command {
    fn shown_name(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.command)
    }

    /// The name, with the parameters that it does not show. If it is repeated, that is all of them.
    fn identity(&self, is_repeated: bool) -> Identity {
        let texts = self
            .parameters
            .iter()
            .filter_map(|(key, it)| Some((key, it.get("value").unwrap_or(it).as_str()?)));
        let unshown = texts.filter(|(_, value)| is_repeated || !self.shown_name().contains(value));
        let identity = Identity::new(self.shown_name()).with_parameters(unshown);
        // One name for two commands is how the old and the new binary are compared, so only a side's own differ.
        if self.name.is_some() { identity.with_label("command", &self.command) } else { identity }
    }

    fn runs(&self) -> impl Iterator<Item = Run> + Clone {
        let code_of = |run: usize| self.exit_codes.get(run).copied().unwrap_or(Some(0));
        let of_version_1 =
            self.times.iter().flatten().enumerate().map(move |(run, seconds)| (*seconds, code_of(run)));
        of_version_1.chain(self.measurements.iter().map(|run| (run.time_wall_clock.value, run.exit_code)))
    }
}
