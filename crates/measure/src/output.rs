//! What a command printed and what it cost.

use bytes::Bytes;
use perftrail_text::excerpt;

/// How much of the end of each output stream an error quotes.
const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 1 << 16;
const TAIL_LINE_CHARS: usize = 400;
/// A failure's reason is the first line of its output with one of these words, in lower case.
const TELLING_WORDS: [&str; 5] = ["panic", "error", ".go:", "assert", "fatal"];

/// All that is known of a command that has ended.
pub(crate) struct Output {
    pub stdout: Bytes,
    pub stderr: Bytes,
    pub wall_seconds: f64,
    /// Of the command and the processes that it waited for.
    pub cpu_seconds: f64,
}

impl Output {
    /// Its standard output.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// A sentence with the last lines of both streams. It starts with a full stop, to follow a message.
    pub fn tail(&self) -> String {
        let lines = [last_lines(&self.stdout), last_lines(&self.stderr)].concat();
        if lines.is_empty() {
            return ". It printed nothing".to_owned();
        }
        format!(". Its output ends:\n{}", lines.join("\n"))
    }
}

/// The line that says most about a failure, whose message may end in a [`Output::tail`].
pub(crate) fn telling_line(message: &str) -> String {
    let is_telling = |line: &&str| TELLING_WORDS.iter().any(|word| line.to_lowercase().contains(word));
    let reason = message.lines().skip(1).find(is_telling).or(message.split(". It").next());
    reason.unwrap_or_default().trim().to_owned()
}

/// The end of a stream, without colours and safe to print.
fn last_lines(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
    let lines: Vec<_> = text.trim_end().lines().collect();
    let clean = |line: &&str| {
        let plain = anstream::adapter::strip_str(&line.replace('\t', "  ")).to_string();
        excerpt(&plain, TAIL_LINE_CHARS)
    };
    lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(clean).collect()
}
