//! Times in the spellings that git, CI systems and people use.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::excerpt;

/// How much of a refused text the error repeats.
const MAX_QUOTED_CHARS: usize = 60;
/// Smaller numbers are years or compact dates such as `20261220`, not moments of the early 1970s.
const MIN_UNIX_SECONDS: i64 = 100_000_000;
/// What git prints with `--date=iso`, and by default.
const GIT_FORMATS: [&str; 2] = ["%Y-%m-%d %H:%M:%S%.f %z", "%a %b %e %H:%M:%S %Y %z"];

/// The error for a text that is no time or duration. Its message says what to write instead.
#[derive(Debug, thiserror::Error)]
#[error("`{text}` is not a time; write {expected}")]
pub struct TimeError {
    text: String,
    expected: &'static str,
}

impl TimeError {
    fn new(text: &str, expected: &'static str) -> Self {
        Self { text: excerpt(text, MAX_QUOTED_CHARS), expected }
    }
}

/// Parses RFC 3339, git's date formats, a date (midnight UTC) or Unix seconds.
///
/// A time of day without an offset is refused, since it would depend on the machine.
pub fn parse_instant(text: &str) -> Result<Timestamp, TimeError> {
    let expected = "it with its offset, like 2026-01-31T15:04:05Z, or as a date or Unix seconds";
    instant(text.trim()).ok_or_else(|| TimeError::new(text, expected))
}

/// Parses what [`parse_instant`] does, and also an age such as `7d` or `90m`, counted back from `now`.
pub fn parse_time_bound(text: &str, now: Timestamp) -> Result<Timestamp, TimeError> {
    if let Some(time) = instant(text.trim()) {
        return Ok(time);
    }
    if let Ok(age) = parse_duration(text)
        && let Ok(time) = now.checked_sub(age)
    {
        return Ok(time);
    }
    let expected = "an age like 90m, 24h or 7d, a date, or a time with its offset like 2026-01-31T15:04:05Z";
    Err(TimeError::new(text, expected))
}

/// Parses a duration of at least a second, like `90m`, `7d` or `1h30m`. A sign is ignored.
pub fn parse_duration(text: &str) -> Result<Duration, TimeError> {
    if let Ok(span) = text.trim().parse::<Span>()
        && let Ok(duration) = span.to_duration(SpanRelativeTo::days_are_24_hours())
        && duration.unsigned_abs().as_secs() > 0
    {
        return Ok(duration.unsigned_abs());
    }
    Err(TimeError::new(text, "a duration like 30s, 15m or 1d"))
}

fn instant(text: &str) -> Option<Timestamp> {
    if let Ok(seconds) = text.parse::<i64>() {
        if seconds < MIN_UNIX_SECONDS {
            return None;
        }
        return Timestamp::from_second(seconds).ok();
    }
    if text.len() == "2026-01-31".len() {
        return format!("{text}T00:00:00Z").parse().ok();
    }
    text.parse()
        .ok()
        .or_else(|| GIT_FORMATS.iter().find_map(|format| Timestamp::strptime(format, text).ok()))
        .or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_moment_agree() {
        for text in [
            "2026-12-20T22:42:05Z",
            "2026-12-20T17:42:05-05:00",
            " 2026-12-20 17:42:05 -0500",
            "Sun Dec 20 17:42:05 2026 -0500",
            "Sun, 20 Dec 2026 22:42:05 GMT",
            "1797806525",
        ] {
            assert_eq!(parse_instant(text).unwrap().to_string(), "2026-12-20T22:42:05Z", "{text}");
        }
    }

    #[test]
    fn ambiguous_times_are_refused() {
        for text in ["2026-12-20T17:42:05", "01/02/2026", "20261220", "1797806525000", ""] {
            assert!(parse_instant(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ages_count_back() {
        let now = parse_instant("2026-01-15").unwrap();
        assert_eq!(parse_time_bound("2w", now).unwrap().to_string(), "2026-01-01T00:00:00Z");
        assert_eq!(parse_time_bound("90m", now).unwrap().to_string(), "2026-01-14T22:30:00Z");
    }
}
