//! Nests the spans of one thread of a trace, and makes a sample of each time between two of their ends.

use std::cmp::Reverse;

use crate::builder::{Builder, NewFrame};
use crate::error::{Notice, ProfileError, Reason};
use crate::function::split_place;
use crate::in_app;
use crate::limits::MAX_TOTAL;
use crate::model::{FrameId, Sample, StackId};

/// Chrome writes whole microseconds, so a span may seem to outlast its parent by this much.
const MAX_ROUNDING_NS: i64 = 2000;

/// Its times are whole nanoseconds, in which a child's end cannot pass its parent's by rounding alone.
struct Span<'a> {
    name: &'a str,
    start: i64,
    /// None if the trace stopped before it ended.
    end: Option<i64>,
    /// Of two spans with the same times, the one with the lower number is the outer one.
    order: i64,
}

/// The spans of one thread, as they are read. Times come in microseconds.
#[derive(Default)]
pub struct Spans<'a> {
    spans: Vec<Span<'a>>,
    /// Each `B` with its name, and each `E`. They may come in any order of time.
    edges: Vec<(i64, Option<&'a str>)>,
}

impl<'a> Spans<'a> {
    pub fn begin(&mut self, name: &'a str, time: f64) {
        self.edges.push((nanoseconds(time), Some(name)));
    }

    pub fn end(&mut self, time: f64) {
        self.edges.push((nanoseconds(time), None));
    }

    /// A complete span is written when it ends, so after its children.
    pub fn complete(&mut self, name: &'a str, time: f64, duration: Option<f64>) {
        let start = nanoseconds(time);
        let end = duration.map(|duration| start + nanoseconds(duration).max(0));
        self.spans.push(Span { name, start, end, order: -(self.spans.len() as i64) });
    }

    pub fn into_samples(
        mut self,
        builder: &mut Builder,
        notices: &mut Vec<Notice>,
    ) -> Result<Vec<Sample>, ProfileError> {
        self.pair_edges(notices);
        let last = self.spans.iter().map(|span| span.end.unwrap_or(span.start)).max().unwrap_or(0);
        self.spans.sort_by_key(|span| (span.start, Reverse(span.end.unwrap_or(last)), span.order));
        let has_files = self.spans.iter().any(|span| split_place(span.name).is_some());

        let mut timeline = Timeline {
            samples: Vec::new(),
            open: Vec::new(),
            now: self.spans.first().map_or(0, |it| it.start),
        };
        for span in &self.spans {
            timeline.advance_to(span.start);
            let (parent, parent_end) = timeline.open.last().copied().unwrap_or((StackId::EMPTY, last));
            if span.end.is_some_and(|end| end - parent_end > MAX_ROUNDING_NS) {
                Notice::add(notices, Reason::BadSample, || {
                    format!(
                        "the span `{:.60}` outlasts the one that it began in, so it ends with that",
                        span.name
                    )
                });
            }
            let frame = intern_frame(builder, span.name, has_files)?;
            timeline.open.push((builder.push(parent, frame)?, span.end.unwrap_or(last).min(parent_end)));
        }
        timeline.advance_to(last);
        Ok(timeline.samples)
    }

    fn pair_edges(&mut self, notices: &mut Vec<Notice>) {
        self.edges.sort_by_key(|(time, _)| *time);
        let mut open = Vec::new();
        for &(time, name) in &self.edges {
            if let Some(name) = name {
                open.push(self.spans.len());
                self.spans.push(Span { name, start: time, end: None, order: self.spans.len() as i64 });
            } else if let Some(innermost) = open.pop() {
                self.spans[innermost].end = Some(time);
            } else {
                Notice::add(notices, Reason::BadSample, || {
                    "left out a span that began before the trace".to_owned()
                });
            }
        }
        for span in self.spans.iter().filter(|span| span.end.is_none()) {
            Notice::add(notices, Reason::BadSample, || {
                format!("the span `{:.60}` has no end, so it lasts until its thread's last event", span.name)
            });
        }
    }
}

struct Timeline {
    samples: Vec<Sample>,
    /// The stack and the end of each span that has begun, the innermost last.
    open: Vec<(StackId, i64)>,
    now: i64,
}

impl Timeline {
    /// The time outside all spans counts for nothing.
    fn advance_to(&mut self, time: i64) {
        while let Some(&(stack, end)) = self.open.last() {
            let until = end.min(time);
            if until > self.now {
                self.samples.push(Sample { stack, offset: self.now, value: until - self.now });
                self.now = until;
            }
            if end > time {
                return;
            }
            self.open.pop();
        }
        self.samples.push(Sample { stack: StackId::EMPTY, offset: self.now, value: 0 });
        self.now = time;
    }
}

/// VizTracer writes `load (/srv/rows.py:1)`. Among such names, one without a file is built in.
fn intern_frame(builder: &mut Builder, name: &str, has_files: bool) -> Result<FrameId, ProfileError> {
    let (name, file, start_line) =
        split_place(name).map_or((name, "", None), |it| (it.name, it.file, it.line));
    let name = if name.is_empty() { "(anonymous)" } else { name };
    let in_app = !has_files || in_app::by_source_file(file);
    builder.frame(NewFrame { package: file, name, file, start_line, in_app, ..NewFrame::default() })
}

/// The limits leave room to add two times, and still hold every date in this century.
fn nanoseconds(microseconds: f64) -> i64 {
    let limit = (2 * MAX_TOTAL - 1) as i64;
    ((microseconds * 1e3).round() as i64).clamp(-limit / 2, limit)
}
