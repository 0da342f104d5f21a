//! What the readers of terminal output have in common.

use super::sink::Sink;
use crate::error::ReadError;
use crate::identity::Identity;
use crate::metric::{Metric, TIME};
use crate::quote;

/// A reader of one harness's output. It is shown every line of a log, and passes over what is not its own.
pub trait LineReader {
    /// What messages call the format.
    fn format(&self) -> &'static str;

    fn read_line(&mut self, line: &str, sink: &mut Sink) -> Result<(), ReadError>;

    /// Is called at the end of the log, where whatever is still open did not finish.
    fn finish(&mut self, sink: &mut Sink) -> Result<(), ReadError>;
}

/// Parses a number as programs print it, with a decimal point and perhaps commas between thousands.
pub fn printed_number(text: &str) -> Option<f64> {
    let (whole, _) = text.split_once('.').unwrap_or((text, ""));
    let is_grouped_well = whole.split(',').skip(1).all(|group| group.len() == 3);
    let is_plain = text.starts_with(|c: char| c.is_ascii_digit()) && !text[whole.len()..].contains(',');
    if is_grouped_well && is_plain { text.replace(',', "").parse().ok() } else { None }
}

/// The seconds in a duration such as `1.5 µs`. Catch2 and Divan write `m` for minutes.
pub fn printed_seconds(number: &str, unit: &str) -> Option<f64> {
    let metric = Metric::of(if unit == "m" { "min" } else { unit });
    if metric.base == TIME { Some(printed_number(number)? * metric.factor) } else { None }
}

/// The last line that a script printed before its results. Only that tells suites apart whose benchmarks have
/// the same names.
#[derive(Default)]
pub struct Heading(String);

impl Heading {
    pub fn observe(&mut self, line: &str) {
        let text = line.trim_matches(|c: char| c.is_whitespace() || "#=-*:`".contains(c));
        if text.contains(char::is_alphanumeric) && !counts_runs(text) && !tells_time(text) {
            self.0 = quote::name(text);
        }
    }

    pub fn label(&self, identity: Identity) -> Identity {
        if self.0.is_empty() { identity } else { identity.with_label("suite", &self.0) }
    }
}

/// Whether a line is like `Done in 5.1s`, or has a time of day. Such a line differs between reruns.
fn tells_time(text: &str) -> bool {
    let word = text.split_whitespace().find(|word| word.contains(char::is_alphabetic)).unwrap_or_default();
    let is_clock =
        |[hour, colon, minute]: &[u8; 3]| hour.is_ascii_digit() && *colon == b':' && minute.is_ascii_digit();
    ["done", "finished", "elapsed", "took", "real", "user", "sys"]
        .iter()
        .any(|own| word.trim_end_matches(':').eq_ignore_ascii_case(own))
        || text.as_bytes().array_windows().any(is_clock)
}

/// Whether a line is like `Run 2 of 5`.
fn counts_runs(text: &str) -> bool {
    let (word, rest) = text.split_once([' ', '#']).unwrap_or_default();
    ["run", "round", "iteration", "attempt", "trial"].iter().any(|own| word.eq_ignore_ascii_case(own))
        && rest.trim_start_matches('#').starts_with(|c: char| c.is_ascii_digit())
}
