//! Rust's `cargo bench`, and the same lines from bencher and from Criterion's `--output-format bencher`.
//!
//! A result is `test NAME ... bench: 1,471.02 ns/iter (+/- 83.09) = 5432 MB/s`. The name is printed before
//! the benchmark runs, so its own output or a crash can come before `bench:`.

use super::line_reader::{LineReader, printed_number};
use super::sink::{Sink, Started};
use crate::error::ReadError;
use crate::identity::{Identity, Source};
use crate::quote;
use crate::trouble::{Sign, UNKNOWN_REASON};
use crate::warning::{Place, WarningCode};

/// A reader of these lines.
#[derive(Default)]
pub struct Reader {
    binary: Option<Binary>,
    /// The test whose name has been printed, but not its outcome.
    started: Option<Started>,
    /// Some line was surely libtest's. Any program may print one that starts like a result.
    is_libtest: bool,
}

/// A binary that has said `running N tests`, and not yet `test result:`.
struct Binary {
    announced: usize,
    reported: usize,
    place: Place,
    source: Option<Source>,
}

impl LineReader for Reader {
    fn format(&self) -> &'static str {
        "cargo bench"
    }

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let line = line.trim();
        if let Some(announced) = announced_tests(line) {
            self.finish(sink)?;
            self.is_libtest = true;
            let (place, source) = (sink.place.clone(), sink.source.cloned());
            self.binary = Some(Binary { announced, reported: 0, place, source });
        } else if line.starts_with("test result: ") {
            // The outcome of a plain test may be lost among what other threads print.
            (self.binary, self.started) = (None, None);
        } else if let Some((name, outcome)) = line.strip_prefix("test ").and_then(split_name) {
            if self.binary.is_none() {
                self.fail_started(sink)?;
            }
            self.started = Some(sink.start(Identity::new(name)));
            self.read_outcome(outcome.trim(), sink)?;
        } else {
            self.read_outcome(line, sink)?;
        }
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        self.fail_started(sink)?;
        if let Some(Binary { announced, reported, place, source }) = self.binary.take()
            && reported < announced
        {
            let reason = format!("the output stops after {reported} of its {announced} tests");
            Sink { place: &place, source: source.as_ref(), ..sink.reborrow() }.abort(Sign::Likely, &reason);
        }
        Ok(())
    }
}

impl Reader {
    /// Reads text that may end the test that has started.
    fn read_outcome(&mut self, text: &str, sink: &mut Sink) -> Result<(), ReadError> {
        let Some(started) = &self.started else { return Ok(()) };
        let figures = text.rsplit_once("bench:").map(|(_, figures)| figures).filter(|it| is_whole(it));
        if let Some(figures) = figures {
            self.is_libtest = true;
            read_figures(&started.identity, figures, &mut sink.since(started.line()))?;
        } else if text == "FAILED" {
            let name = sink.name(started.identity.clone())?;
            sink.add_failure(&name, UNKNOWN_REASON)?;
        } else if text != "ok" && text != "ignored" && !text.starts_with("ignored, ") {
            return Ok(());
        }
        self.started = None;
        if let Some(binary) = &mut self.binary {
            binary.reported += 1;
        }
        Ok(())
    }

    fn fail_started(&mut self, sink: &mut Sink) -> Result<(), ReadError> {
        match self.started.take() {
            Some(started) if self.is_libtest => sink.fail_unfinished(started),
            _ => Ok(()),
        }
    }
}

fn announced_tests(line: &str) -> Option<usize> {
    let (number, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    if matches!(noun, "test" | "tests") { number.parse().ok() } else { None }
}

/// Both a name and what a benchmark prints may have dots of their own.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let end = text.rfind(" ... bench:").or_else(|| text.find(" ..."))?;
    Some((&text[..end], &text[end + " ...".len()..]))
}

/// Whether the first unit is all there, which it may not be where a log is cut off.
fn is_whole(figures: &str) -> bool {
    let per = parse_figure(figures).and_then(|(_, unit)| unit.split_once('/')).map(|(_, per)| per);
    figures.contains("/iter") || per.is_some_and(|per| !"iter".starts_with(per))
}

fn read_figures(identity: &Identity, figures: &str, sink: &mut Sink) -> Result<(), ReadError> {
    let name = sink.name(identity.clone())?;
    for figure in figures.split(" = ") {
        if let Some((value, unit)) = parse_figure(figure) {
            sink.add_summary(&name, unit, Some(value))?;
        } else {
            let message = format!(
                "dropped a result of {}: `{}` is no number with a unit",
                sink.quoted(&name),
                quote::word(figure.trim())
            );
            sink.warn(WarningCode::BadLine, message);
        }
    }
    Ok(())
}

/// The value and unit at the start of `1,471.02 ns/iter (+/- 83.09)`.
fn parse_figure(figure: &str) -> Option<(f64, &str)> {
    let mut words = figure.split_whitespace();
    let value = printed_number(words.next()?)?;
    let unit = words.next()?;
    unit.split_once('/').is_some_and(|(_, per)| !per.is_empty()).then_some((value, unit))
}
