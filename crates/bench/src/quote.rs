//! Shortens text from a log for a message, so that a garbled line cannot flood the output.

use perftrail_text::excerpt;

/// Quotes one field of a line, such as a number, a unit or a hash.
pub fn word(text: &str) -> String {
    excerpt(text, 40)
}

/// Quotes a setting, a tag or a column's heading.
pub fn label(text: &str) -> String {
    excerpt(text, 60)
}

/// Quotes the name of a benchmark, a package or a machine.
pub fn name(text: &str) -> String {
    excerpt(text, 80)
}

/// Quotes a sentence that says why something failed.
pub fn reason(text: &str) -> String {
    excerpt(text, 200)
}
