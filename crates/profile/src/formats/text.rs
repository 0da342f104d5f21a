//! What the text formats share: clean lines, however the file was saved.

use perftrail_text::{Lines, TextError};

use crate::error::ProfileError;
use crate::unpack::GZIP_MAGIC;

/// Converts content to UTF-8 with plain line endings, and without a CI log's colours and timestamps.
/// Content that is not text is [`ProfileError::Unrecognised`].
pub fn normalise(content: &[u8]) -> Result<String, ProfileError> {
    // `Lines` would decompress another layer of gzip, which would escape the size limit.
    if content.starts_with(GZIP_MAGIC) {
        return Err(ProfileError::Unrecognised);
    }
    let unreadable = |error: TextError| ProfileError::Malformed(error.to_string());
    let mut lines = Lines::new(content).map_err(unreadable)?.of_any_length();
    let mut text = String::with_capacity(content.len() + 1);
    while let Some((_, line)) = lines.next_line().map_err(unreadable)? {
        text.push_str(&line);
        text.push('\n');
    }
    if lines.first_nul().is_some() {
        return Err(ProfileError::Unrecognised);
    }
    Ok(text)
}

/// The lines that are neither blank nor comments, trimmed, each with its number from 1.
pub fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
