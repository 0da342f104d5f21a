//! Criterion's text, and cargo-criterion's JSON messages. `criterion_folder.rs` reads its folder.

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Deserialize;

use super::line_reader::LineReader;
use super::sink::{Sink, Started};
use crate::error::ReadError;
use crate::identity::Identity;
use crate::metric::Metric;
use crate::results::MAX_SERIES;
use crate::trouble::Sign;

/// cargo-criterion's message about one finished benchmark. A benchmark in the folder is converted to this.
#[derive(Deserialize)]
pub struct Message {
    pub id: String,
    pub iteration_count: Vec<f64>,
    /// The total of each sample, over the number of iterations at the same index.
    pub measured_values: Vec<Option<f64>>,
    pub unit: String,
    #[serde(default)]
    pub throughput: Vec<Throughput>,
}

/// The work of one iteration.
#[derive(Deserialize)]
pub struct Throughput {
    pub per_iteration: f64,
    pub unit: String,
}

/// Adds a benchmark's times, and its rates where it states its throughput.
pub fn read_message(message: Message, sink: &mut Sink) -> Result<(), ReadError> {
    let name = sink.name(Identity::new(&message.id))?;
    sink.add_process(&name, &message.unit, message.times_per_iteration())?;
    for Throughput { per_iteration, unit } in &message.throughput {
        let amount = match unit.to_lowercase().as_str() {
            "bytes" | "bytesdecimal" => "B",
            "bits" => "b",
            "elements" => "ops",
            _ => continue,
        };
        let unit = format!("{amount}/{}", message.unit);
        let Metric { base, factor, .. } = Metric::of(&unit);
        let rates = message.times_per_iteration().map(|time| Some(per_iteration / time? * factor));
        sink.add_process(&name, &base, rates)?;
    }
    Ok(())
}

impl Message {
    fn times_per_iteration(&self) -> impl Iterator<Item = Option<f64>> {
        let samples = self.measured_values.iter().zip(&self.iteration_count);
        samples.map(|(&total, iterations)| Some(total? / iterations))
    }
}

/// A reader of Criterion's terminal output: `NAME time: [low mid high]`, then perhaps `thrpt: […]`.
#[derive(Default)]
pub struct TextReader {
    /// A long name has a line of its own, before the time.
    previous_line: String,
    previous_line_number: u64,
    /// The benchmark whose time was on the last line, to which a throughput would belong, and the line of
    /// its name.
    just_timed: Option<(String, u64)>,
    /// For each name, the runs that have warmed up and not finished. Progress goes to standard error, so the
    /// next benchmark may seem to start before this one ends.
    started: IndexMap<String, Vec<Started>>,
    /// For each name, the times that came before their progress, as when standard error is appended.
    early_times: HashMap<String, usize>,
    /// The benchmark that has finished last, until its time comes.
    analysed: Option<Started>,
    has_times: bool,
}

impl LineReader for TextReader {
    fn format(&self) -> &'static str {
        "Criterion"
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        if let Some(progress) = line.trim_start().strip_prefix("Benchmarking ")
            && !line.contains("time:")
        {
            self.read_progress(progress, sink);
            return Ok(());
        }
        let just_timed = self.just_timed.take();
        if let Some(time) = PrintedEstimate::parse(line, "time:") {
            let name = if time.name.is_empty() { self.previous_line.trim() } else { time.name }.to_owned();
            let name_line = if time.name.is_empty() { self.previous_line_number } else { sink.line() };
            // It may have printed before its name, and Cargo may have announced the next target already.
            let analysed = self.analysed.take_if(|analysed| name.ends_with(&analysed.identity.name));
            let started = analysed.or_else(|| self.take_started(&name));
            if started.is_none() && self.early_times.len() < MAX_SERIES {
                *self.early_times.entry(name.clone()).or_default() += 1;
            }
            let name = sink.name(started.map_or_else(|| Identity::new(&name), |started| started.identity))?;
            sink.since(name_line).add_summary(&name, time.unit, Some(time.value))?;
            (self.just_timed, self.has_times) = (Some((name, name_line)), true);
            return Ok(());
        }
        line.clone_into(&mut self.previous_line);
        self.previous_line_number = sink.line();
        if let Some((name, name_line)) = just_timed
            && let Some(rate) = PrintedEstimate::parse(line, "thrpt:")
        {
            sink.since(name_line).add_summary(&name, rate.unit, Some(rate.value))?;
            // A rate of bytes may follow one of elements.
            self.just_timed = Some((name, name_line));
        }
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        // A log of standard error alone has the progress of every benchmark, and no times.
        if !self.has_times {
            return Ok(());
        }
        if self.analysed.is_some() {
            sink.abort(Sign::NoEnding, "the last benchmark has no time");
        }
        self.started
            .drain(..)
            .filter_map(|(_, mut runs)| runs.pop())
            .try_for_each(|it| sink.fail_unfinished(it))
    }
}

impl TextReader {
    fn take_started(&mut self, printed: &str) -> Option<Started> {
        let exact = self.started.get_mut(printed).and_then(Vec::pop);
        exact.or_else(|| self.started.last_mut().filter(|(name, _)| printed.ends_with(*name))?.1.pop())
    }

    fn read_progress(&mut self, progress: &str, sink: &Sink) {
        if let Some((name, _)) = progress.rsplit_once(": Warming up for ")
            && self.started.len() < MAX_SERIES
        {
            match self.early_times.get_mut(name.trim()) {
                Some(times @ 1..) => *times -= 1,
                _ => self
                    .started
                    .entry(name.trim().to_owned())
                    .or_default()
                    .push(sink.start(Identity::new(name))),
            }
        } else if let Some((name, _)) = progress.rsplit_once(": Analyzing") {
            self.analysed = self.started.get_mut(name.trim()).and_then(Vec::pop);
        }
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
