//! github-action-benchmark's `data.js`: a whole history, turned into a log for each commit.
//!
//! Names and units become those that the harness's own output gives, so that new runs carry on from it.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;

use super::custom::Entry;
use super::go_line::Numbers;
use crate::commit::Commit;
use crate::log::Log;
use crate::metric::Better;
use crate::quote;

/// The file is a script that assigns the history, as JSON, to this variable.
const VARIABLE: &str = "window.BENCHMARK_DATA";
/// How many lines are searched for [`VARIABLE`] before a file is taken to be something else.
const MAX_LEADING_LINES: usize = 20;

/// A history that github-action-benchmark kept, converted to runs that can be saved.
pub struct ActionHistory {
    pub repository_url: Option<String>,
    pub runs: Vec<ActionRun>,
    /// How many entries were left out, since they are of pull requests, whose commits may never have been merged.
    pub pull_request_entries: usize,
    /// What the user has to set up so that new runs carry on from these.
    pub advice: BTreeSet<String>,
}

/// The results of one suite at one commit.
pub struct ActionRun {
    /// The suite's name, if the history has more than one.
    pub suite: Option<String>,
    pub commit: Commit,
    pub commit_time: Timestamp,
    pub run_time: Timestamp,
    /// The results, in the format of `custom.rs`.
    pub log: Log,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    repo_url: Option<String>,
    /// The runs of each suite.
    entries: IndexMap<String, Vec<Run>>,
}

#[derive(Deserialize)]
struct Run {
    commit: ActionCommit,
    /// Milliseconds since 1970.
    date: i64,
    tool: String,
    benches: Vec<Bench>,
}

#[derive(Deserialize)]
struct ActionCommit {
    id: String,
    timestamp: Option<Timestamp>,
    url: Option<String>,
    message: Option<String>,
    author: Option<Author>,
}

#[derive(Deserialize)]
struct Author {
    name: Option<String>,
}

impl ActionCommit {
    /// The action gives a pull request's commit an address that ends in `/pull/NUMBER/commits/ID`.
    fn is_of_pull_request(&self) -> bool {
        let parts: Vec<_> = self.url.iter().flat_map(|url| url.rsplit('/')).collect();
        matches!(parts[..], [_, "commits", _, "pull", ..])
    }
}

#[derive(Deserialize)]
struct Bench {
    #[serde(flatten)]
    entry: Entry,
    /// Free text, in which Go's results have a line like `4 procs`.
    extra: Option<String>,
}

/// Returns `None` if the log is something else. `go_package` is for Go's benchmarks that name no package.
pub fn read_action_history(log: &Log, go_package: &str) -> Option<Result<ActionHistory, String>> {
    if is_action_history(log) { Some(read_history(log, go_package)) } else { None }
}

fn is_action_history(log: &Log) -> bool {
    let Ok(lines) = log.lines() else { return false };
    let mut lines = lines.of_any_length();
    for _ in 0..MAX_LEADING_LINES {
        if let Ok(Some((_, line))) = lines.next_line()
            && line.trim_start().starts_with(VARIABLE)
        {
            return true;
        }
    }
    false
}

fn read_history(log: &Log, go_package: &str) -> Result<ActionHistory, String> {
    let text = log.text().map_err(|error| error.to_string())?;
    let json = text.split_once(VARIABLE).map_or("", |(_, rest)| rest.trim_start_matches([' ', '=']));
    // Unlike `from_str`, this allows more script after the JSON, such as a semicolon.
    let data = Data::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| format!("it is cut off or damaged: {error}"))?;

    let has_suites = data.entries.len() > 1;
    let mut runs = Vec::new();
    let mut pull_request_entries = 0;
    let mut advice = BTreeSet::new();
    for (suite, suite_runs) in data.entries {
        let suite = has_suites.then_some(suite);
        for run in suite_runs {
            if run.commit.is_of_pull_request() {
                pull_request_entries += 1;
            } else {
                runs.push(convert_run(run, suite.clone(), go_package, &mut advice)?);
            }
        }
    }
    Ok(ActionHistory { repository_url: data.repo_url, runs, pull_request_entries, advice })
}

fn convert_run(
    run: Run,
    suite: Option<String>,
    go_package: &str,
    advice: &mut BTreeSet<String>,
) -> Result<ActionRun, String> {
    let run_time = Timestamp::from_second(run.date / 1000)
        .map_err(|_| format!("commit {} has no usable date", quote::word(&run.commit.id)))?;
    let benches = if run.tool == "go" { split_go_lines(run.benches)? } else { run.benches };
    let mut entries: Vec<_> =
        benches.into_iter().map(|bench| convert_entry(&run.tool, bench, go_package)).collect();
    entries.dedup_by(|a, b| a.pkg == b.pkg && a.name == b.name && a.unit == b.unit && a.value == b.value);
    for entry in &entries {
        add_advice(&run.tool, entry, advice);
    }
    let json = serde_json::to_vec(&entries).map_err(|error| error.to_string())?;
    let author = run.commit.author.and_then(|author| author.name);
    Ok(ActionRun {
        suite,
        commit_time: run.commit.timestamp.unwrap_or(run_time),
        commit: Commit::described(&run.commit.id, run.commit.message.as_deref(), author.as_deref()),
        run_time,
        log: Log::from_bytes("data.json", json),
    })
}

/// The action keeps a line of Go's whole, with its further figures in the unit. Since version 1.18 it also keeps
/// them one by one, and the whole line is then not needed.
fn split_go_lines(benches: Vec<Bench>) -> Result<Vec<Bench>, String> {
    let names: HashSet<_> = benches.iter().map(|bench| bench.entry.name.clone()).collect();
    let mut split = Vec::new();
    for bench in benches {
        let Some((unit, _)) = bench.entry.unit.split_once('\t') else {
            split.push(bench);
            continue;
        };
        let Entry { name, pkg, .. } = &bench.entry;
        if names.contains(&format!("{name} - {}", unit.trim())) {
            continue;
        }
        let line = format!("1 {} {}", bench.entry.number().unwrap_or(f64::NAN), bench.entry.unit);
        let numbers = Numbers::parse(&line).map_err(|problem| format!("{}: {problem}", quote::name(name)))?;
        for (value, unit) in numbers.values {
            let entry = Entry {
                name: name.clone(),
                unit: unit.to_owned(),
                value: value.into(),
                pkg: pkg.clone(),
                better: None,
            };
            split.push(Bench { entry, extra: bench.extra.clone() });
        }
    }
    Ok(split)
}

fn add_advice(tool: &str, entry: &Entry, advice: &mut BTreeSet<String>) {
    if tool == "go" && entry.pkg.is_empty() {
        let message = "its Go benchmarks name no package, but new logs will; give it with --go-package";
        advice.insert(message.to_owned());
    }
    if let Some(better) = entry.better
        && better != Better::by_convention(&entry.unit)
    {
        let direction = better.as_str();
        advice.insert(format!(
            "new results will not say that {direction} is better in `{}`; \
             give that unit a rule with `better = \"{direction}\"` in perftrail.toml",
            entry.unit
        ));
    }
}

/// Undoes what the action did to a result of this `tool`.
fn convert_entry(tool: &str, Bench { mut entry, extra }: Bench, go_package: &str) -> Entry {
    match tool {
        "go" => restore_go_name(&mut entry, &extra.unwrap_or_default(), go_package),
        // The action keeps iterations a second, and pytest-benchmark itself gives times.
        "pytest" => {
            entry.value = entry.number().map(f64::recip).into();
            entry.unit = "s".to_owned();
        }
        "customBiggerIsBetter" => entry.better = Some(Better::Higher),
        "customSmallerIsBetter" => entry.better = Some(Better::Lower),
        _ => {}
    }
    entry
}

/// Turns `BenchmarkFib (pkg) - ns/op`, with `4 procs` in `extra`, into `Fib-4` of the package `pkg`.
fn restore_go_name(entry: &mut Entry, extra: &str, go_package: &str) {
    let name = entry.name.strip_suffix(&format!(" - {}", entry.unit)).unwrap_or(&entry.name);
    let name_and_pkg = name.strip_suffix(')').and_then(|name| name.split_once(" ("));
    let (name, pkg) = name_and_pkg.unwrap_or((name, go_package));
    let name = name.strip_prefix("Benchmark").unwrap_or(name);
    entry.pkg = pkg.to_owned();
    entry.name = match extra.lines().find_map(|line| line.strip_suffix(" procs")) {
        Some(cores) => format!("{name}-{cores}"),
        None => name.to_owned(),
    };
}
