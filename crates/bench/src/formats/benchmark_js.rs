//! Benchmark.js: its benchmarks saved as JSON, which have samples, and the lines that `String(benchmark)` gives.

use serde::Deserialize;
use serde_json::Value;

use super::javascript::{THREW, error_message};
use super::json_shape::{Member, Shape};
use super::line_reader::{Heading, LineReader, printed_number};
use super::sink::{Namesakes, Sink};
use crate::error::ReadError;
use crate::identity::Identity;
use crate::quote;
use crate::results::MAX_SERIES;
use crate::trace::Extent;
use crate::trouble::Sign;

/// One benchmark of a suite.
#[derive(Deserialize)]
pub struct Benchmark {
    name: Option<String>,
    #[serde(default)]
    id: Value,
    error: Option<Value>,
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    /// The seconds of one call, for each cycle.
    sample: Vec<Option<f64>>,
}

pub fn is_benchmark(object: &Shape) -> bool {
    object.get("stats").has("sample")
}

/// Each benchmark comes with its key, which in a saved suite is its position.
pub fn read(benchmarks: Vec<Member<Benchmark>>, sink: &mut Sink) -> Result<(), ReadError> {
    let mut namesakes = Namesakes::default();
    for Member { parent, position, key, value: Benchmark { name, id, error, stats } } in benchmarks {
        sink.enter(parent, [position]);
        let key = Some(key.to_owned()).filter(|key| key.contains(|c: char| !c.is_ascii_digit()));
        let name = name.or(key).unwrap_or_else(|| format!("<Test #{id}>"));
        let name = namesakes.name(Identity::new(&name), sink)?;
        match error {
            Some(error) => sink.add_failure(&name, error_message(&error))?,
            None if stats.sample.is_empty() => sink.add_failure(&name, "it has no samples")?,
            None => sink.add_process(&name, "s", stats.sample)?,
        }
    }
    Ok(())
}

/// A reader of lines like `NAME x 1,234 ops/sec ±1.20% (90 runs sampled)`.
#[derive(Default)]
pub struct TextReader {
    heading: Heading,
    /// The lines that follow each other directly, each with its number, and its rate unless it threw.
    suite: Vec<(Identity, u64, Option<f64>)>,
    /// What the line before a suite has before its colon.
    may_have_thrown: Option<String>,
    /// The last suite lacks the line `Fastest is`, which most scripts print.
    lacks_ending: bool,
}

impl LineReader for TextReader {
    fn format(&self) -> &'static str {
        "Benchmark.js"
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        // A benchmark that threw has its name, a colon and a space. Before a suite, a heading may look the same.
        let threw = if self.suite.is_empty() { None } else { line.strip_suffix(": ") };
        if let Some((name, rate)) = parse_result(line).or(threw.map(|name| (name, None))) {
            if let Some(name) = self.may_have_thrown.take() {
                sink.abort(Sign::Names(name), THREW);
            }
            self.suite.push((self.heading.label(Identity::new(name)), sink.line(), rate));
            if self.suite.len() == MAX_SERIES {
                self.add_suite(None, sink)?;
            }
        } else if line.contains("Fastest") || line.contains("Slowest") {
            self.add_suite(Some(Namesakes::default()), sink)?;
            self.lacks_ending = false;
        } else {
            // One whose error has properties has those after the colon, and an editor may have trimmed the space.
            self.may_have_thrown = line.split_once(':').map(|(name, _)| quote::reason(name.trim()));
            if !self.suite.is_empty()
                && let Some(name) = self.may_have_thrown.take()
            {
                sink.abort(Sign::Names(name), THREW);
            }
            self.add_suite(None, sink)?;
            self.heading.observe(line);
        }
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        self.add_suite(None, sink)?;
        if self.lacks_ending {
            sink.abort(Sign::NoEnding, "the output ends before `Fastest is`");
        }
        Ok(())
    }
}

impl TextReader {
    /// Only lines that end with `Fastest is` are surely one run. In others, a name that comes again is a rerun.
    fn add_suite(&mut self, mut namesakes: Option<Namesakes>, sink: &mut Sink) -> Result<(), ReadError> {
        let suite = std::mem::take(&mut self.suite);
        if suite.is_empty() {
            return Ok(());
        }
        self.lacks_ending = true;
        for (identity, line, rate) in suite {
            let sink = &mut Sink { extent: Extent::Lines(line, line), ..sink.reborrow() };
            let name = match &mut namesakes {
                Some(namesakes) => namesakes.name(identity, sink)?,
                None => sink.name(identity)?,
            };
            match rate {
                Some(_) => sink.add_summary(&name, "ops/s", rate)?,
                None => sink.add_failure(&name, THREW)?,
            }
        }
        Ok(())
    }
}

fn parse_result(line: &str) -> Option<(&str, Option<f64>)> {
    let (before, after) = line.rsplit_once(" ops/sec ")?;
    let (name, rate) = before.rsplit_once(" x ")?;
    after.contains(" sampled)").then_some((name, Some(printed_number(rate.trim())?)))
}
