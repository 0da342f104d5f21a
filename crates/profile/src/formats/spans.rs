//! Reads the parts of Sentry's transactions and spans that tie them to a continuous profile.
//!
//! A chunk of a continuous profile names no transaction. The transaction arrives on its own, either as an
//! item of type `transaction` or in a list of type `span`, and names the profiler, its thread and its time.

use serde::Deserialize;

use super::json::{Capped, Text};
use super::sentry_fields::{parse_id, parse_time};
use crate::error::{Notice, Reason};

/// The most spans in one envelope.
pub const MAX_SPANS: usize = 10_000;

/// The time that a transaction spent on a continuously profiled thread.
#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    pub id: String,
    /// The id that the chunks with this span's samples share.
    pub profiler_id: String,
    /// `None` means every thread.
    pub thread_id: Option<String>,
    /// The transaction's name.
    pub transaction: String,
    /// When it began, in nanoseconds since 1970.
    pub start: i64,
    /// When it ended, which is never before `start`.
    pub end: i64,
}

/// The payload of an item of type `transaction`.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Transaction<'a> {
    event_id: Text<'a>,
    transaction: Text<'a>,
    start_timestamp: Text<'a>,
    /// When the transaction ended.
    timestamp: Text<'a>,
    contexts: Option<Contexts<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Contexts<'a> {
    profile: Option<Fields<'a>>,
    trace: Option<Trace<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Trace<'a> {
    span_id: Text<'a>,
    data: Option<Fields<'a>>,
}

/// The keys of interest in the `profile` context and in a trace's `data`, which have one each.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Fields<'a> {
    profiler_id: Text<'a>,
    #[serde(rename = "thread.id")]
    thread_id: Text<'a>,
}

/// The payload of an item of type `span`.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct SpanList<'a> {
    items: Capped<StreamedSpan<'a>, MAX_SPANS>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct StreamedSpan<'a> {
    span_id: Text<'a>,
    name: Text<'a>,
    /// The span is a whole transaction, rather than a part of one.
    is_segment: Option<bool>,
    start_timestamp: Text<'a>,
    end_timestamp: Text<'a>,
    attributes: Option<Attributes<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Attributes<'a> {
    #[serde(rename = "sentry.profiler_id")]
    profiler_id: Attribute<'a>,
    #[serde(rename = "thread.id")]
    thread_id: Attribute<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Attribute<'a> {
    value: Text<'a>,
}

/// The unchecked texts of a span, from either type of item.
struct RawSpan<'a> {
    id: Text<'a>,
    profiler_id: Text<'a>,
    thread_id: Text<'a>,
    transaction: Text<'a>,
    start: Text<'a>,
    end: Text<'a>,
}

/// Reads an item of type `transaction`, and adds either its span or a notice.
pub fn read_transaction(
    json: &str,
    spans: &mut Vec<Span>,
    notices: &mut Vec<Notice>,
) -> serde_json::Result<()> {
    let event: Transaction = serde_json::from_str(json)?;
    let contexts = event.contexts.unwrap_or_default();
    let trace = contexts.trace.unwrap_or_default();
    let raw = RawSpan {
        id: if trace.span_id.is_empty() { event.event_id } else { trace.span_id },
        profiler_id: contexts.profile.unwrap_or_default().profiler_id,
        thread_id: trace.data.unwrap_or_default().thread_id,
        transaction: event.transaction,
        start: event.start_timestamp,
        end: event.timestamp,
    };
    raw.add_to(spans, notices);
    Ok(())
}

/// Reads an item of type `span`, and adds a span or a notice for each of its entries.
pub fn read_span_list(
    json: &str,
    spans: &mut Vec<Span>,
    notices: &mut Vec<Notice>,
) -> serde_json::Result<()> {
    let list: SpanList = serde_json::from_str(json)?;
    for span in list.items.0 {
        if span.is_segment != Some(true) {
            Notice::add(notices, Reason::OtherItem, || {
                "skipped a span that is only part of a transaction".to_owned()
            });
            continue;
        }
        let attributes = span.attributes.unwrap_or_default();
        let raw = RawSpan {
            id: span.span_id,
            profiler_id: attributes.profiler_id.value,
            thread_id: attributes.thread_id.value,
            transaction: span.name,
            start: span.start_timestamp,
            end: span.end_timestamp,
        };
        raw.add_to(spans, notices);
    }
    Ok(())
}

impl RawSpan<'_> {
    fn add_to(&self, spans: &mut Vec<Span>, notices: &mut Vec<Notice>) {
        if self.profiler_id.is_empty() {
            Notice::add(notices, Reason::SpanWithoutProfiler, || {
                "skipped a transaction that names no continuous profiler".to_owned()
            });
        } else if let Some(span) = self.checked() {
            spans.push(span);
        } else {
            Notice::add(notices, Reason::BadSpan, || {
                "dropped a transaction that lacks a valid id, name, start or end".to_owned()
            });
        }
    }

    fn checked(&self) -> Option<Span> {
        let span = Span {
            id: parse_id(&self.id).ok()??,
            profiler_id: parse_id(&self.profiler_id).ok()??,
            thread_id: self.thread_id.non_empty(),
            transaction: self.transaction.non_empty()?,
            start: parse_time(&self.start)?,
            end: parse_time(&self.end)?,
        };
        (span.start <= span.end).then_some(span)
    }
}
