//! Rust's `cargo bench`, and the same lines from bencher and from Criterion's `--output-format bencher`.

use perftrail_text::excerpt;

use super::ReadError;
use super::sink::Sink;
use crate::warning::WarningCode;

/// `test NAME ... bench: 1,471.02 ns/iter (+/- 83.09) = 5432 MB/s`
pub fn read_line(line: &str, sink: &mut Sink) -> Result<(), ReadError> {
    let Some((name, outcome)) = line.strip_prefix("test ").and_then(|rest| rest.rsplit_once(" ... ")) else {
        return Ok(());
    };
    let Some(figures) = outcome.strip_prefix("bench:") else {
        return if outcome.trim() == "FAILED" { sink.fail(name.trim(), "it failed") } else { Ok(()) };
    };
    for figure in figures.split(" = ") {
        let mut words = figure.split_whitespace();
        match words
            .next()
            .and_then(|number| number.replace(',', "").parse().ok())
            .zip(words.next().filter(|unit| unit.contains('/')))
        {
            Some((value, unit)) => sink.summary(name.trim(), unit, Some(value))?,
            None => sink.warn(
                WarningCode::BadLine,
                format!(
                    "dropped a result of {}: `{}` is no number with a unit",
                    excerpt(name.trim(), 80),
                    excerpt(figure.trim(), 40)
                ),
            ),
        }
    }
    Ok(())
}
