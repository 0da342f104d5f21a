//! github-action-benchmark's `data.js`: a whole history, turned into a log for each commit.
//!
//! Names and units become those that the harness's own output gives, so that new runs carry on from it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;

use super::custom::Entry;
use crate::log::Log;
use crate::unit::Better;

const START: &str = "window.BENCHMARK_DATA";

pub struct ActionHistory {
    pub repository_url: Option<String>,
    pub runs: Vec<ActionRun>,
    /// What new runs need in order to carry on from these.
    pub advice: BTreeSet<String>,
}

pub struct ActionRun {
    /// Only where the history has several.
    pub suite: Option<String>,
    pub commit: String,
    pub commit_time: Timestamp,
    pub run_time: Timestamp,
    pub log: Log,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    repo_url: Option<String>,
    entries: IndexMap<String, Vec<Run>>,
}

#[derive(Deserialize)]
struct Run {
    commit: Commit,
    /// Milliseconds since 1970.
    date: i64,
    tool: String,
    benches: Vec<Bench>,
}

#[derive(Deserialize)]
struct Commit {
    id: String,
    timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Bench {
    #[serde(flatten)]
    entry: Entry,
    extra: Option<String>,
}

/// None if the log is something else. `go_package` is for Go's benchmarks that name none.
pub fn read_action_history(log: &Log, go_package: &str) -> Option<Result<ActionHistory, String>> {
    let mut lines = log.lines().ok()?.of_any_length();
    (0..20)
        .any(|_| matches!(lines.next_line(), Ok(Some((_, line))) if line.trim_start().starts_with(START)))
        .then(|| {
            let text = log.text().map_err(|error| error.to_string())?;
            let json = text.split_once(START).map_or("", |(_, rest)| rest.trim_start_matches([' ', '=']));
            let data = Data::deserialize(&mut serde_json::Deserializer::from_str(json))
                .map_err(|error| format!("it is cut off or damaged: {error}"))?;
            let has_suites = data.entries.len() > 1;
            let mut history =
                ActionHistory { repository_url: data.repo_url, runs: Vec::new(), advice: BTreeSet::new() };
            for (suite, runs) in data.entries {
                for run in runs {
                    history.runs.push(convert(
                        run,
                        has_suites.then(|| suite.clone()),
                        go_package,
                        &mut history.advice,
                    )?);
                }
            }
            Ok(history)
        })
}

fn convert(
    run: Run,
    suite: Option<String>,
    go_package: &str,
    advice: &mut BTreeSet<String>,
) -> Result<ActionRun, String> {
    let run_time = Timestamp::from_second(run.date / 1000)
        .map_err(|_| format!("commit {} has no usable date", perftrail_text::excerpt(&run.commit.id, 40)))?;
    // Go's results come both whole, with all figures in the unit, and one by one.
    let entries = run
        .benches
        .into_iter()
        .filter(|bench| run.tool != "go" || !bench.entry.unit.contains('\t'))
        .map(|bench| native(&run.tool, bench, go_package));
    let mut entries = Vec::from_iter(entries);
    entries.dedup_by(|a, b| (&a.pkg, &a.name, &a.unit, &a.value) == (&b.pkg, &b.name, &b.unit, &b.value));
    for Entry { unit, pkg, better, .. } in &entries {
        if run.tool == "go" && pkg.is_empty() {
            advice.insert(
                "its Go benchmarks name no package, but new logs will; give it with --go-package".to_owned(),
            );
        }
        if let Some(better) = better.filter(|better| *better != Better::by_convention(unit)) {
            let word = if better == Better::Higher { "higher" } else { "lower" };
            advice.insert(format!("new results will not say that {word} is better in `{unit}`; give that unit a rule with `better = \"{word}\"` in perftrail.toml"));
        }
    }
    let log = Log::from_bytes("data.json", serde_json::to_vec(&entries).map_err(|error| error.to_string())?);
    Ok(ActionRun {
        suite,
        commit_time: run.commit.timestamp.unwrap_or(run_time),
        commit: run.commit.id,
        run_time,
        log,
    })
}

fn native(tool: &str, Bench { mut entry, extra }: Bench, go_package: &str) -> Entry {
    match tool {
        "go" => {
            let name = entry.name.strip_suffix(&format!(" - {}", entry.unit)).unwrap_or(&entry.name);
            let (name, pkg) =
                name.strip_suffix(')').and_then(|name| name.split_once(" (")).unwrap_or((name, go_package));
            let cores = extra
                .as_deref()
                .and_then(|extra| extra.lines().find_map(|line| line.strip_suffix(" procs")))
                .map_or(String::new(), |cores| format!("-{cores}"));
            (entry.name, entry.pkg) =
                (format!("{}{cores}", name.strip_prefix("Benchmark").unwrap_or(name)), pkg.to_owned());
        }
        "pytest" => (entry.value, entry.unit) = (entry.number().map(f64::recip).into(), "s".to_owned()),
        "customBiggerIsBetter" => entry.better = Some(Better::Higher),
        "customSmallerIsBetter" => entry.better = Some(Better::Lower),
        _ => {}
    }
    entry
}
