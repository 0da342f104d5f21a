//! Rust's `cargo bench`, and the same lines from bencher and from Criterion's `--output-format bencher`.

use super::sink::Sink;
use crate::error::ReadError;
use crate::quote;
use crate::results::UNKNOWN_REASON;
use crate::warning::WarningCode;

/// Reads a line like `test NAME ... bench: 1,471.02 ns/iter (+/- 83.09) = 5432 MB/s`, and ignores any other.
pub fn read_line(line: &str, sink: &mut Sink) -> Result<(), ReadError> {
    let Some((name, outcome)) = line.strip_prefix("test ").and_then(|rest| rest.rsplit_once(" ... ")) else {
        return Ok(());
    };
    let name = name.trim();
    if outcome.trim() == "FAILED" {
        return sink.add_failure(name, UNKNOWN_REASON);
    }
    let Some(figures) = outcome.strip_prefix("bench:") else { return Ok(()) };
    for figure in figures.split(" = ") {
        if let Some((value, unit)) = parse_figure(figure) {
            sink.add_summary(name, unit, Some(value))?;
        } else {
            let message = format!(
                "dropped a result of {}: `{}` is no number with a unit",
                quote::name(name),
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
    let value = words.next()?.replace(',', "").parse().ok()?;
    let unit = words.next()?;
    unit.contains('/').then_some((value, unit))
}
