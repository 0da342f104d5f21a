//! Finds whole JSON documents among the other lines of a log, by counting brackets.

/// A document is held in memory whole. The message of `ReadError::LargeDocument` repeats this figure.
const MAX_DOCUMENT_BYTES: usize = 256 << 20;

/// The text of one JSON object or array, with `null` for each bare `NaN` or infinity that a harness wrote.
pub struct Document {
    /// The line of the log on which it starts.
    pub first_line: u64,
    pub json: Vec<u8>,
}

/// A scanner that gathers lines from the start of a document until its brackets close.
#[derive(Default)]
pub struct Documents {
    text: Vec<u8>,
    /// How many brackets are open.
    depth: usize,
    first_line: Option<u64>,
}

impl Documents {
    /// Takes a line from `unread`, and returns the document that it completes, if any.
    ///
    /// What follows that document on the line is left in `unread`, for the next call.
    pub fn add(&mut self, number: u64, unread: &mut &str) -> Option<Document> {
        let line = std::mem::take(unread).trim_start();
        if self.first_line.is_none() && !starts_document(line) {
            return None;
        }
        let first_line = *self.first_line.get_or_insert(number);
        let mut rest = line.as_bytes();
        // A JSON string cannot span lines.
        let mut is_in_string = false;
        while !rest.is_empty() {
            let (token, after) = rest.split_at(token_length(rest, is_in_string));
            rest = after;
            self.text.extend_from_slice(if is_not_finite(token) { b"null" } else { token });
            match token[0] {
                b'"' => is_in_string = !is_in_string,
                b'{' | b'[' if !is_in_string => self.depth += 1,
                b'}' | b']' if !is_in_string => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 {
                *unread = &line[line.len() - rest.len()..];
                return Some(Document { first_line, json: std::mem::take(self).text });
            }
        }
        self.text.push(b'\n');
        None
    }

    /// The line on which the unfinished document began, if there is one.
    pub fn open_since(&self) -> Option<u64> {
        self.first_line
    }

    /// Forgets the unfinished document.
    pub fn discard(&mut self) {
        if self.first_line.is_some() {
            *self = Self::default();
        }
    }

    pub fn is_too_large(&self) -> bool {
        self.text.len() > MAX_DOCUMENT_BYTES
    }
}

/// Whether a line opens an object or a list of objects, unlike a log's prefix such as `[INFO]`.
fn starts_document(line: &str) -> bool {
    let mut chars = line.chars();
    let expected = match chars.next() {
        Some('{') => '"',
        Some('[') => '{',
        _ => return false,
    };
    chars.find(|c| !c.is_whitespace()).is_none_or(|next| next == expected)
}

/// A token is an escape within a string, a bare word outside of one, or else a single byte.
fn token_length(text: &[u8], is_in_string: bool) -> usize {
    if is_in_string {
        return if text[0] == b'\\' { text.len().min(2) } else { 1 };
    }
    text.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'-').count().max(1)
}

fn is_not_finite(token: &[u8]) -> bool {
    let word = token.strip_prefix(b"-").unwrap_or(token);
    ["nan", "inf", "infinity"].iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}
