//! Small helpers for messages that quote users' text.

use std::borrow::Cow;

/// Shows control and direction-changing characters as escapes, so that text cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// Breaks up anything in a line that a CI system would take as a command.
///
/// CI systems obey commands such as `::error::` in a job's output, even if a benchmark's name put them there.
pub fn inert(line: &str) -> String {
    let line = line.replace("##[", "## [").replace("##teamcity[", "## teamcity[");
    if line.trim_start().starts_with("::") { line.replacen("::", "'::", 1) } else { line }
}

/// The start of `text`, cut after `max_chars` characters and made safe to print.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

/// Writes an error and all its sources on one line, since HTTP clients keep the useful part deep down.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Separates thousands, so that `1234567` becomes `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Writes a number with its noun, like `1 run` or `1,200 runs`. The noun's plural must add an s.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number as u64), if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("a\u{1b}[2J\u{202e}é\n"), r"a\u{1b}[2J\u{202e}é\n");
    }

    #[test]
    fn excerpts_end_on_a_character() {
        assert_eq!(excerpt("ééé", 2), "éé…");
        assert_eq!(excerpt("éé", 2), "éé");
    }

    #[test]
    fn counts_read_naturally() {
        assert_eq!(count(1, "run"), "1 run");
        assert_eq!(count(1_002_030, "run"), "1,002,030 runs");
    }
}
