//! The parts of logs that a series was read from. `trace.rs` gathers them.

/// Where one series of a comparison was read from.
#[derive(Debug, Default)]
pub struct Origins {
    /// For the baseline and for the experiment, the logs that hold the series, in their order.
    pub sides: [Vec<Origin>; 2],
    /// The series is in more places than are kept, so the last ones are missing.
    pub is_partial: bool,
}

/// The parts of one log that hold a series.
#[derive(Debug)]
pub struct Origin {
    /// The position of the log's run among those of its side.
    pub run: usize,
    /// The position of the log among those of its run.
    pub log: usize,
    /// Some part is a whole entry of JSON or a whole file, and so may hold more than this series.
    pub has_entries: bool,
    /// In order, and without overlaps.
    spans: Vec<Span>,
}

/// A point in a log's text.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub line: u64,
    /// In bytes from the end of the line's indentation, which the reader of JSON drops.
    pub column: usize,
}

/// The text from `start` up to `end`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    pub const WHOLE_LOG: Self = Self::of_lines(1, u64::MAX);

    pub const fn of_lines(first: u64, last: u64) -> Self {
        Self { start: Position { line: first, column: 0 }, end: Position { line: last, column: usize::MAX } }
    }

    fn is_entry(&self) -> bool {
        self.end.column != usize::MAX || *self == Self::WHOLE_LOG
    }

    /// The span's share of one of its lines. `…` stands for the rest, unless that is only punctuation.
    fn part_of(&self, number: u64, line: &str) -> String {
        let text = line.trim_start();
        let indentation = &line[..line.len() - text.len()];
        let start = if number == self.start.line { text.floor_char_boundary(self.start.column) } else { 0 };
        let end =
            if number == self.end.line { text.floor_char_boundary(self.end.column) } else { text.len() };
        let [before, after] = [&text[..start], &text[end..]]
            .map(|outside| if outside.contains(char::is_alphanumeric) { "…" } else { outside });
        [indentation, before, &text[start..end], after].concat()
    }
}

impl Origin {
    pub(crate) fn new(run: usize, log: usize, mut spans: Vec<Span>) -> Self {
        let has_entries = spans.iter().any(Span::is_entry);
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        Self { run, log, has_entries, spans }
    }

    /// What a line of the log has of the series: mostly all of it or nothing, but a line of JSON may have
    /// several parts. The line must come from [`perftrail_text::Lines`].
    pub fn parts_of(&self, number: u64, line: &str) -> Vec<String> {
        let first = self.spans.partition_point(|span| span.end.line < number);
        let on_this_line = self.spans[first..].iter().take_while(|span| span.start.line <= number);
        on_this_line.map(|span| span.part_of(number, line)).collect()
    }
}
