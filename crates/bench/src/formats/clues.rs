//! Explains a log that has no results, or too few.

use super::go_line;
use super::json_log::Damage;
use super::sink::Sink;
use crate::log::Log;
use crate::trouble::Sign;
use crate::warning::Place;

/// The list of harnesses that a message gives when it recognises none.
const HARNESSES: &str = "go test, cargo bench, Criterion, Divan, Gungraun, Google Benchmark, Catch2, nanobench, \
                         JMH, BenchmarkDotNet, pytest-benchmark, pyperf, asv, Vitest, tinybench, Benchmark.js, \
                         mitata, BenchmarkTools, hyperfine, Bencher or github-action-benchmark";
/// Text by which to know a report that is meant for people, with how to get one that can be read.
const WRONG_REPORTS: [(&str, &str); 7] = [
    ("UserCounters...", GOOGLE_ADVICE),
    ("CPU   Iterations", GOOGLE_ADVICE),
    ("# JMH version", "this is JMH's text; run it with `-rf json`"),
    ("| Method ", "this is BenchmarkDotNet's table; run it with `--exporters json`"),
    ("Mean +- std dev", "this is pyperf's text; run it with `-o FILE.json`"),
    ("Time (mean ± σ)", "this is hyperfine's text; run it with `--export-json FILE`"),
    ("avg (min … max)", "this is mitata's text; call `run({format: 'json'})`"),
];
const GOOGLE_ADVICE: &str = "this is Google Benchmark's table; run it with `--benchmark_format=json`";
/// What shells and runtimes print when a process dies.
const SIGNS_OF_DEATH: [&str; 6] =
    ["Segmentation fault", "Aborted", "Killed", "Illegal instruction", "terminate called", "Node.js v"];

/// What is noticed along the way that could explain a log without results, or with too few.
#[derive(Default)]
pub struct Clues {
    /// Go's readers have found something.
    pub is_of_go: bool,
    /// The log's first character that is not white space.
    first_char: Option<char>,
    /// The first line that would be a result of Go's without some prefix.
    prefixed_result: Option<u64>,
    advice: Option<&'static str>,
    /// The first line that reports a dead process.
    death: Option<(String, Place)>,
}

impl Clues {
    pub fn observe(&mut self, line: &str, place: &Place, has_samples: bool) {
        if self.first_char.is_none() {
            self.first_char = line.trim_start().chars().next();
        }
        if !has_samples && self.prefixed_result.is_none() && go_line::prefixed_result(line).is_some() {
            self.prefixed_result = place.line;
        }
        if !has_samples && self.advice.is_none() {
            self.advice =
                WRONG_REPORTS.iter().find(|(sign, _)| line.contains(sign)).map(|(_, advice)| *advice);
        }
        if !self.is_of_go && self.death.is_none() && SIGNS_OF_DEATH.iter().any(|sign| line.starts_with(sign))
        {
            self.death = Some((format!("a process died, saying `{}`", line.trim()), place.clone()));
        }
    }

    pub fn report_early_end(
        &self,
        log: &Log,
        damage: Option<&Damage>,
        has_text_results: bool,
        sink: &mut Sink,
    ) {
        let file = log.name.rsplit('/').next().unwrap_or_default();
        // A harness that dies before it writes leaves its file empty, but so does a quiet standard error.
        if self.first_char.is_none() && !file.contains("err") {
            let is_for_results = [".json", ".jsonl", ".xml"].iter().any(|ending| file.ends_with(ending));
            sink.abort(
                if is_for_results { Sign::Likely } else { Sign::Doubtful },
                &format!("{file} is empty"),
            );
        }
        if let Some((reason, place)) = &self.death {
            Sink { place, ..sink.reborrow() }.abort(Sign::Doubtful, reason);
        }
        if !has_text_results && let Some(Damage { message, is_cut_off }) = damage {
            let (problem, _remedy) = message.rsplit_once("; ").unwrap_or((message, ""));
            sink.abort(if *is_cut_off { Sign::Certain } else { Sign::Doubtful }, problem);
        }
    }

    pub fn why_no_results(&self, damage: Option<Damage>, advice: Option<&str>) -> String {
        if self.first_char.is_none() {
            "it is empty; check that the benchmark command ran and wrote to it".to_owned()
        } else if let Some(damage) = damage {
            damage.message
        } else if let Some(advice) = advice.or(self.advice) {
            advice.to_owned()
        } else if matches!(self.first_char, Some('[' | '{')) {
            format!(
                "it is JSON, but not the results of {HARNESSES}; \
                 give the harness's own file, and `go test -json` as it is, one event a line"
            )
        } else if let Some(line) = self.prefixed_result {
            format!(
                "line {line} has text before `Benchmark`; remove that prefix, since a result starts its line"
            )
        } else {
            format!(
                "expected lines like `BenchmarkName-8 1000 1234 ns/op`, CSV with the columns `name,value,unit`, \
                 or other results of: {HARNESSES}"
            )
        }
    }
}
