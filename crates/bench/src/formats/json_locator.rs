//! Finds where an entry of a JSON document is in its log, for a trace.

use std::cell::LazyCell;
use std::ops::Range;

use foldhash::HashMap;

use super::json_documents::Document;
use super::json_shape::Shape;
use crate::origin::{Position, Span};
use crate::trace::Trace;

/// Gives their spans to the citations that were made while `document` was read.
pub fn locate_entries(document: &Document, trace: &mut Trace) {
    // Most documents have no citation.
    let json = LazyCell::new(|| document.with_non_finite_masked());
    let mut locator = None;
    trace.end_document(|path| locator.get_or_insert_with(|| Locator::new(&json, document.start)).span(path));
}

/// A document that is parsed only as far as paths lead into it, and no part of it twice.
struct Locator<'a> {
    json: &'a [u8],
    start: Position,
    /// The offset of each line but the first.
    line_starts: Vec<usize>,
    /// The lists and objects so far, by their offsets.
    shapes: HashMap<usize, Shape<'a>>,
}

impl<'a> Locator<'a> {
    fn new(json: &'a [u8], start: Position) -> Self {
        let line_starts = (1..=json.len()).filter(|offset| json[offset - 1] == b'\n').collect();
        Self { json, start, line_starts, shapes: HashMap::default() }
    }

    /// The entry at a path like `/files/0/groups/2`, with its key if it has one. A number is a position, in an
    /// object too. Where the path leads nowhere, this is the last entry on its way.
    fn span(&mut self, path: &str) -> Span {
        let mut key_start = 0;
        let mut value = 0..self.json.len();
        for step in path.split('/').skip(1) {
            let Some(member) = self.member(&value, step) else { break };
            (key_start, value) = member;
        }
        Span { start: self.position(key_start), end: self.position(value.end) }
    }

    /// Where a member of the list or object at `parent` starts, and where its value is.
    fn member(&mut self, parent: &Range<usize>, step: &str) -> Option<(usize, Range<usize>)> {
        let json = self.json;
        let parse = || Shape::parse(&json[parent.clone()]).unwrap_or_default();
        let members = &self.shapes.entry(parent.start).or_insert_with(parse).members;
        let position = step.parse().ok().or_else(|| members.iter().position(|(key, _)| key == step))?;
        let value_at = |position: usize| {
            // A shape borrows its values from the document, so their addresses give their offsets.
            let text = members.get(position)?.1.get();
            let start = text.as_ptr().addr() - json.as_ptr().addr();
            Some(start..start + text.len())
        };
        let value = value_at(position)?;
        let after_previous = if position == 0 { parent.start + 1 } else { value_at(position - 1)?.end };
        let gap =
            json[after_previous..].iter().take_while(|byte| **byte == b',' || byte.is_ascii_whitespace());
        Some((after_previous + gap.count(), value))
    }

    fn position(&self, offset: usize) -> Position {
        let earlier_lines = self.line_starts.partition_point(|start| *start <= offset);
        let column = match earlier_lines.checked_sub(1) {
            Some(last) => offset - self.line_starts[last],
            None => self.start.column + offset,
        };
        Position { line: self.start.line + earlier_lines as u64, column }
    }
}
