//! Finds whole JSON documents among the other lines of a log, by counting brackets.

use std::borrow::Cow;

use crate::origin::Position;

/// A document is held in memory whole. The message of `ReadError::LargeDocument` repeats this figure.
pub const MAX_DOCUMENT_BYTES: usize = 256 << 20;

/// The text of one JSON object or array.
#[derive(Default)]
pub struct Document {
    /// Where in the log it starts.
    pub start: Position,
    /// It stops before its brackets close.
    pub is_cut_off: bool,
    text: Vec<u8>,
    /// A harness wrote a bare `NaN` or infinity, which JSON does not allow.
    has_non_finite: bool,
}

impl Document {
    /// A log that is one document and nothing else.
    pub fn of_log(text: &str) -> Self {
        let lines: Vec<_> = text.lines().map(str::trim_start).collect();
        Self { start: Position { line: 1, column: 0 }, text: lines.join("\n").into(), ..Self::default() }
    }

    /// The text as valid JSON in which nothing has moved: digits overwrite each bare `NaN` or infinity.
    pub fn with_non_finite_masked(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.text.len());
        for (token, _) in tokens(&self.text) {
            if is_not_finite(token) {
                json.resize(json.len() + token.len(), b'1')
            } else {
                json.extend(token)
            }
        }
        json
    }

    /// The text, with `replacement` for each bare `NaN` or infinity.
    pub fn with_non_finite_as(&self, replacement: &str) -> Cow<'_, [u8]> {
        if !self.has_non_finite {
            return Cow::Borrowed(&self.text);
        }
        let mut json = Vec::with_capacity(self.text.len());
        for (token, _) in tokens(&self.text) {
            json.extend_from_slice(if is_not_finite(token) { replacement.as_bytes() } else { token });
        }
        Cow::Owned(json)
    }

    /// Whether it gets as far as a key, unlike a stray bracket in a build's output.
    pub fn has_a_key(&self) -> bool {
        self.text.iter().find(|byte| !b"[{".contains(byte) && !byte.is_ascii_whitespace()) == Some(&b'"')
    }
}

/// A scanner that gathers lines from the start of a document until its brackets close.
#[derive(Default)]
pub struct Documents {
    open: Option<Document>,
    /// How many brackets are open.
    depth: usize,
    /// The last token leaves room for a value, as `:` does.
    expects_value: bool,
}

impl Documents {
    /// Takes a line from `unread`, and returns the document that it ends, if any.
    ///
    /// What follows that document on the line is left in `unread`, for the next call. `start` is where
    /// `unread` is in the log.
    pub fn add(&mut self, start: Position, unread: &mut &str) -> Option<Document> {
        let line = std::mem::take(unread).trim_start();
        if self.open.is_none() && !starts_document(line) {
            return None;
        }
        let document = self.open.get_or_insert_with(|| Document { start, ..Document::default() });
        let mut length = 0;
        // A JSON string cannot span lines, so each line starts outside of one.
        for (token, is_in_string) in tokens(line.as_bytes()) {
            match token[0] {
                _ if is_in_string => {}
                // Where no value can stand, this is the document of the next process.
                b'{' | b'[' if self.depth > 0 && !self.expects_value && starts_document(&line[length..]) => {
                    *unread = &line[length..];
                    return self.take_unfinished();
                }
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                _ => document.has_non_finite |= is_not_finite(token),
            }
            if !token[0].is_ascii_whitespace() {
                self.expects_value = !is_in_string && b"[,:".contains(&token[0]);
            }
            length += token.len();
            document.text.extend_from_slice(token);
            if self.depth == 0 {
                *unread = &line[length..];
                return self.open.take();
            }
        }
        document.text.push(b'\n');
        None
    }

    /// Ends the document that is still open, if there is one.
    pub fn take_unfinished(&mut self) -> Option<Document> {
        self.depth = 0;
        self.open.take().map(|document| Document { is_cut_off: true, ..document })
    }

    pub fn is_too_large(&self) -> bool {
        self.open.as_ref().is_some_and(|document| document.text.len() > MAX_DOCUMENT_BYTES)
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

/// Each token, and whether it is within a string. A token is an escape within a string, a bare word outside of
/// one, or else a single byte.
fn tokens(mut text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
    let mut is_in_string = false;
    std::iter::from_fn(move || {
        let length = match *text.first()? {
            b'\\' if is_in_string => text.len().min(2),
            _ if is_in_string => 1,
            _ => text.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'-').count().max(1),
        };
        let (token, rest) = text.split_at(length);
        text = rest;
        is_in_string ^= token == b"\"";
        Some((token, is_in_string))
    })
}

fn is_not_finite(token: &[u8]) -> bool {
    let word = token.strip_prefix(b"-").unwrap_or(token);
    ["nan", "inf", "infinity"].iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}
