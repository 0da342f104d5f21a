//! Catch2's console reporter, which keeps only the mean of each benchmark.
//!
//! A test case and its sections are named between two rules. In the table below them, a benchmark has three
//! lines, of which the second starts with its mean. With `--benchmark-no-analysis` it has one.

use super::line_reader::{LineReader, printed_seconds};
use super::sink::{Namesakes, Sink, Started};
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::metric::TIME;
use crate::trouble::Sign;

/// The width at which a benchmark's name is wrapped.
const NAME_WIDTH: usize = 34;
/// No real title or name has more lines, and each benchmark's name holds them all.
const MAX_NAME_LINES: usize = 16;

/// A reader of this output.
#[derive(Default)]
pub struct Reader {
    executable: Option<Source>,
    /// The lines since the last rule, which are a title if another rule follows.
    since_rule: Option<Vec<String>>,
    /// The lines between the last two rules.
    between_rules: Vec<String>,
    /// The test case and its sections, like `case/section`.
    title: String,
    table: Option<Table>,
    namesakes: Namesakes,
    /// The sign that the log gives by stopping here, before the totals.
    early_end: Option<Sign>,
}

#[derive(Default)]
struct Table {
    has_mean_in_first_line: bool,
    /// The lines of a name that was wrapped.
    name_so_far: Vec<String>,
    /// The first line of the last benchmark's name.
    name_line: u64,
    /// The benchmark whose mean is still to come.
    started: Option<Started>,
}

impl LineReader for Reader {
    fn format(&self) -> &'static str {
        "Catch2"
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let text = line.trim();
        if text.ends_with("application.")
            && let Some((executable, _)) = text.split_once(" is a Catch")
        {
            self.finish(sink)?;
            self.executable = Some(Source::of_file("executable", executable));
            self.early_end = Some(Sign::Certain);
        } else if is_rule(text, '-') {
            self.between_rules = self.since_rule.replace(Vec::new()).unwrap_or_default();
        } else if is_rule(text, '.') {
            self.end_table(sink)?;
            self.title = title_of(&self.between_rules);
            self.since_rule = None;
        } else if text.starts_with("benchmark name  ") {
            self.end_table(sink)?;
            let has_mean_in_first_line = text.ends_with("mean") || text.ends_with("average");
            self.table = Some(Table { has_mean_in_first_line, ..Table::default() });
            self.early_end.get_or_insert(Sign::NoEnding);
        } else if self.early_end.is_some() && is_totals(text) {
            self.early_end = None;
            self.finish(sink)?;
        } else {
            if let Some(lines) = self.since_rule.as_mut().filter(|lines| lines.len() < MAX_NAME_LINES) {
                lines.push(line.trim_end().to_owned());
            }
            if self.early_end.is_some() {
                self.read_within_run(line, sink)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        self.end_table(sink)?;
        let Self { executable, early_end, .. } = std::mem::take(self);
        if let Some(sign) = early_end {
            let reason = "the output ends before Catch2's totals";
            Sink { source: executable.as_ref(), ..sink.reborrow() }.abort(sign, reason);
        }
        Ok(())
    }
}

impl Reader {
    fn read_within_run(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let sink = &mut Sink { source: self.executable.as_ref(), ..sink.reborrow() };
        let text = line.trim();
        if let Some(place) = text.strip_suffix(": FAILED:") {
            let reason = format!("the test case failed at {place}");
            let running = self.table.as_mut().and_then(|table| table.take_running(&self.title));
            let name =
                running.map_or(Ok(self.title.clone()), |identity| self.namesakes.name(identity, sink))?;
            return sink.add_failure(&name, &reason);
        }
        if text == "due to a fatal error condition:" {
            sink.abort(Sign::Certain, "it crashed");
        }
        let Some(table) = &mut self.table else { return Ok(()) };
        if let Some((rest_of_name, mean)) = split_mean_line(text) {
            // The line after that of the mean looks the same, and finds nothing started.
            if let Some(Started { identity, .. }) = table.started.take() {
                let name =
                    self.namesakes.name(Identity::new(&format!("{} {rest_of_name}", identity.name)), sink)?;
                sink.since(table.name_line).add_summary(&name, TIME, Some(mean))?;
            }
            table.name_so_far.clear();
        } else if let Some((last_part, reason)) = text.split_once("Benchmark failed (") {
            let started = table.started.take().map(|started| started.identity);
            let name = self
                .namesakes
                .name(started.unwrap_or_else(|| table.identify(&self.title, last_part)), sink)?;
            sink.add_failure(&name, reason.trim_end_matches(')'))?;
        } else if let Some((last_part, seconds)) = split_first_line(text) {
            if let Some(started) = table.started.take() {
                sink.fail_unfinished(started)?;
            }
            table.name_line = sink.line() - table.name_so_far.len() as u64;
            let identity = table.identify(&self.title, last_part);
            if table.has_mean_in_first_line {
                let name = self.namesakes.name(identity, sink)?;
                sink.since(table.name_line).add_summary(&name, TIME, Some(seconds))?;
            } else {
                table.started = Some(sink.start(identity));
            }
        } else if text.is_empty() || text.len() > NAME_WIDTH + 1 || line.starts_with("  ") {
            table.name_so_far.clear();
        } else if table.started.is_none() && table.name_so_far.len() < MAX_NAME_LINES {
            table.name_so_far.push(text.to_owned());
        }
        Ok(())
    }

    fn end_table(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        self.table
            .take()
            .and_then(|table| table.started)
            .map_or(Ok(()), |started| sink.fail_unfinished(started))
    }
}

impl Table {
    /// The benchmark whose name has been printed, and no mean.
    fn take_running(&mut self, title: &str) -> Option<Identity> {
        let started = self.started.take().map(|started| started.identity);
        started.or_else(|| (!self.name_so_far.is_empty()).then(|| self.identify(title, "")))
    }

    /// A name is wrapped at a space, or within a word with a hyphen in the last column.
    fn identify(&mut self, title: &str, last_part: &str) -> Identity {
        let mut name = if title.is_empty() { String::new() } else { format!("{title}/") };
        for part in self.name_so_far.drain(..) {
            match part.strip_suffix('-') {
                Some(start_of_word) if part.len() >= NAME_WIDTH => name += start_of_word,
                _ => name.extend([&part, " "]),
            }
        }
        Identity::new(&(name + last_part))
    }
}

fn is_rule(text: &str, character: char) -> bool {
    text.len() >= 40 && text.chars().all(|own| own == character)
}

fn is_totals(text: &str) -> bool {
    ["test cases: ", "All tests passed", "No tests ran"].iter().any(|start| text.starts_with(start))
}

/// A section is indented by two spaces. Any other line carries on a name that was wrapped.
fn title_of(lines: &[String]) -> String {
    let mut title = String::new();
    for line in lines {
        if !title.is_empty() {
            title.push(if line.len() - line.trim_start().len() == 2 { '/' } else { ' ' });
        }
        title += line.trim();
    }
    title
}

/// Splits `NAME  100  775  449.5 us` into the name and the duration.
fn split_first_line(text: &str) -> Option<(&str, f64)> {
    let (name, [samples, iterations, value, unit]) = split_last_words(text);
    let are_counts = [samples, iterations].iter().all(|count| count.parse::<u64>().is_ok());
    if are_counts { Some((name, printed_seconds(value, unit)?)) } else { None }
}

/// Splits `570 ns  47.7 ns  2.13 us` into its first duration and what comes before, where version 2 may wrap a name.
fn split_mean_line(text: &str) -> Option<(&str, f64)> {
    let (before, [mean, unit, low, low_unit, high, high_unit]) = split_last_words(text);
    printed_seconds(low, low_unit).and(printed_seconds(high, high_unit))?;
    Some((before, printed_seconds(mean, unit)?))
}

fn split_last_words<const COUNT: usize>(mut text: &str) -> (&str, [&str; COUNT]) {
    let mut words = [""; COUNT];
    for word in words.iter_mut().rev() {
        let (before, last) = text.rsplit_once(char::is_whitespace).unwrap_or(("", text));
        (text, *word) = (before.trim_end(), last);
    }
    (text, words)
}
