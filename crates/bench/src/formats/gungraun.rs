//! Gungraun, formerly iai-callgrind, which counts under Valgrind: its JSON summaries and its text.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::json_shape::Shape;
use super::line_reader::{LineReader, printed_number};
use super::sink::{Sink, Started};
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::log::Log;
use crate::metric::{ALLOCATED_BYTES, ALLOCATIONS, CYCLES, INSTRUCTIONS};
use crate::trace::Extent;
use crate::trouble::Sign;
use crate::warning::WarningCode;

pub const FORMAT: &str = "Gungraun";

/// A count that is read, by its names in JSON and in text.
struct Counter {
    key: &'static str,
    label: &'static str,
    unit: &'static str,
}

/// Hits and misses of the simulated caches are left out, since a few more or less are a large share of them.
const COUNTERS: [Counter; 4] = [
    Counter { key: "Ir", label: "Instructions", unit: INSTRUCTIONS },
    Counter { key: "EstimatedCycles", label: "Estimated Cycles", unit: CYCLES },
    Counter { key: "TotalBytes", label: "Total bytes", unit: ALLOCATED_BYTES },
    Counter { key: "TotalBlocks", label: "Total blocks", unit: ALLOCATIONS },
];
/// Where the versions of the summary keep a tool's totals, the newest first.
const TOTALS: [&str; 6] = [
    "/data/total/metrics",
    "/summaries/total/summary/Callgrind",
    "/summaries/total/summary/Cachegrind",
    "/summaries/total/summary/Dhat",
    "/callgrind_run/total/summary",
    "/summaries/0/events",
];
/// Where they keep this run's value of a count, beside that of the run before.
const NEW_VALUES: [&str; 4] = ["/values/new", "/metrics/Both/0", "/metrics/Left", "/new"];

/// The summary of one benchmark, from `--output-format=json` or `--save-summary`.
#[derive(Deserialize)]
pub struct Summary {
    module_path: String,
    id: Option<String>,
    #[serde(default)]
    benchmark_file: String,
    /// One for each tool.
    #[serde(default)]
    profiles: Vec<Value>,
    /// What the first versions have instead.
    callgrind_summary: Option<Value>,
}

pub fn is_summary(object: &Shape) -> bool {
    object.has("module_path") && object.has("benchmark_exe")
}

pub fn read_summaries(summaries: Vec<Summary>, sink: &mut Sink) -> Result<(), ReadError> {
    for (position, summary) in summaries.into_iter().enumerate() {
        sink.enter("", [position]);
        read_summary(summary, sink)?;
    }
    Ok(())
}

pub fn read_summary(summary: Summary, sink: &mut Sink) -> Result<(), ReadError> {
    let identity = Identity::new(&format!("{} {}", summary.module_path, summary.id.unwrap_or_default()));
    let source = Some(Source::of_file("file", &summary.benchmark_file));
    let name = sink.name(Identity { source, ..identity })?;
    let tools = summary.profiles.iter().chain(&summary.callgrind_summary);
    let totals: Vec<_> = tools.filter_map(|tool| TOTALS.iter().find_map(|path| tool.pointer(path))).collect();
    let samples_before = sink.results.sample_count;
    for Counter { key, unit, .. } in COUNTERS {
        if let Some(value) = totals.iter().find_map(|total| new_value(total.get(key)?)) {
            sink.add_count(&name, unit, value)?;
        }
    }
    if sink.results.sample_count == samples_before {
        sink.skip_benchmark();
        let message = format!("{} has no counts of Callgrind, Cachegrind or DHAT", sink.quoted(&name));
        sink.warn(WarningCode::BadValue, message);
    }
    Ok(())
}

fn new_value(count: &Value) -> Option<f64> {
    let value = NEW_VALUES.iter().find_map(|path| count.pointer(path))?;
    value.get("Int").unwrap_or(value).as_f64()
}

/// Drops Valgrind's own files from Gungraun's folder.
pub fn drop_byproducts(logs: &mut Vec<Log>) {
    let is_valgrinds = |name: &str| {
        let file = name.rsplit('/').next().unwrap_or(name);
        ["callgrind.", "cachegrind.", "dhat."].iter().any(|tool| file.starts_with(tool))
    };
    if logs.iter().any(|log| log.name.ends_with("summary.json")) {
        logs.retain(|log| !is_valgrinds(&log.name));
    }
}

/// A reader of the text: a line like `file::group::function id:(arguments)`, and below it indented counts.
#[derive(Default)]
pub struct TextReader {
    /// The last line that may name a benchmark.
    heading: String,
    heading_line: u64,
    benchmark: Option<Counted>,
    /// How many tools' titles have gone by. Two tools may count the same thing, and the first one stays.
    tools: usize,
    /// The counts below compare the benchmark with another.
    is_comparison: bool,
    /// Counts are followed by a bar and the count of the run before, as in all but the first versions.
    has_bars: bool,
    /// The unit of the last count, if the log may have been cut off within its digits.
    doubtful_unit: Option<&'static str>,
    /// The last line of a run has come, so what follows may be another harness's.
    has_ended: bool,
    /// The sign that a log gives by stopping here.
    early_end: Option<Sign>,
}

/// A benchmark with its counts so far. A total follows the counts of its threads, and replaces them.
struct Counted {
    started: Started,
    /// The line of its name.
    name_line: u64,
    counts: IndexMap<&'static str, Count>,
}

struct Count {
    /// How many tools' titles came before it.
    tool: usize,
    value: f64,
    line: u64,
}

impl LineReader for TextReader {
    fn format(&self) -> &'static str {
        FORMAT
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let text = line.trim_start_matches([' ', '|']).trim_end();
        let is_indented = line.starts_with([' ', '|']);
        if is_indented
            && let Some((label, figures)) = text.split_once(':')
            && let Some(counter) = COUNTERS.iter().find(|counter| counter.label == label)
        {
            self.read_count(counter, figures, sink)?;
        } else if text.starts_with("Gungraun result: ") || text.starts_with("Iai-Callgrind result: ") {
            (self.early_end, self.has_ended) = (None, true);
            self.heading.clear();
        } else if text.starts_with("LL Hits:") && self.benchmark.is_some() {
            // The versions that write this also write the last line.
            self.early_end = Some(Sign::Doubtful);
        } else if text.starts_with("=======") {
            self.tools += 1;
        } else if text.starts_with("Comparison with ") {
            self.is_comparison = true;
        } else if text.starts_with("Running ") {
            self.heading.clear();
        } else if is_path(text) || (!is_indented && !text.is_empty() && !is_path(&self.heading)) {
            text.clone_into(&mut self.heading);
            self.heading_line = sink.line();
        }
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        if let Some((benchmark, unit)) = self.benchmark.as_mut().zip(self.doubtful_unit) {
            benchmark.counts.shift_remove(unit);
            self.early_end = Some(Sign::Certain);
        }
        self.add_benchmark(sink)?;
        // A benchmark that crashes leaves its name, also where the others were written as JSON.
        if !self.has_ended && is_of_counted_file(&self.heading, sink) {
            let started = sink.start(Identity::new(benchmark_name(&self.heading)));
            return sink.fail_unfinished(started);
        }
        if let Some(sign) = self.early_end.take() {
            sink.abort(sign, "the output ends before Gungraun's line `result:`");
        }
        Ok(())
    }
}

impl TextReader {
    /// `figures` are like `510|505 (+0.99%)`, with this run's value first.
    fn read_count(&mut self, counter: &Counter, figures: &str, sink: &mut Sink) -> Result<(), ReadError> {
        // The first count of a benchmark is its instructions or its bytes, so no other can start one.
        let heading = std::mem::take(&mut self.heading);
        if !heading.is_empty() && (is_path(&heading) || counter.unit == INSTRUCTIONS) {
            self.add_benchmark(sink)?;
            let started = sink.start(Identity::new(benchmark_name(&heading)));
            self.benchmark = Some(Counted { started, name_line: self.heading_line, counts: IndexMap::new() });
            (self.is_comparison, self.has_ended) = (false, false);
            self.early_end.get_or_insert(Sign::NoEnding);
        }
        self.has_bars |= figures.contains('|');
        // Without bars, a whole benchmark ends with its cycles.
        let is_whole = figures.contains(['|', '(']) || (!self.has_bars && counter.unit == CYCLES);
        self.doubtful_unit = (!is_whole).then_some(counter.unit);
        let value = figures.trim_start().split(['|', ' ']).next().and_then(printed_number);
        if !self.is_comparison
            && let Some((benchmark, value)) = self.benchmark.as_mut().zip(value)
            && benchmark.counts.get(counter.unit).is_none_or(|known| known.tool == self.tools)
        {
            benchmark.counts.insert(counter.unit, Count { tool: self.tools, value, line: sink.line() });
        }
        Ok(())
    }

    fn add_benchmark(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        let Some(Counted { started, name_line, counts }) = self.benchmark.take() else { return Ok(()) };
        let name = Sink { source: None, ..sink.reborrow() }.name(started.identity)?;
        for (unit, Count { value, line, .. }) in counts {
            Sink { extent: Extent::Lines(name_line, line), ..sink.reborrow() }
                .add_count(&name, unit, value)?;
        }
        Ok(())
    }
}

/// Whether a line starts with a path like `file::group::function`, unlike the prefix of a logged line.
fn is_path(line: &str) -> bool {
    let word = line.split(' ').next().unwrap_or(line);
    word.contains("::") && word.split("::").all(is_identifier)
}

/// Whether a line names a benchmark in a file of which some have been counted.
fn is_of_counted_file(line: &str, sink: &Sink) -> bool {
    let Some((file, _)) = line.split_once("::") else { return false };
    let is_of_file = |name: &str| name.split_once("::").is_some_and(|(own, _)| own == file);
    is_path(line) && sink.results.series.keys().any(|key| &*key.unit == INSTRUCTIONS && is_of_file(&key.name))
}

fn is_identifier(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The path and the id, without the arguments, which are cut short.
fn benchmark_name(heading: &str) -> &str {
    let (path, rest) = heading.split_once(' ').unwrap_or((heading, ""));
    if !is_path(path) {
        return heading;
    }
    match rest.split(':').next().filter(|id| is_identifier(id)) {
        Some(id) => &heading[..path.len() + 1 + id.len()],
        None => path,
    }
}
