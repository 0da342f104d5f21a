//! The parts of Sentry's transactions and spans that tie them to a continuous profile.

use perftrail_text::parse_instant;
use serde::{Deserialize, Serialize};

use super::json::{Capped, Text};
use crate::error::{Notice, Reason};

/// In the year 2096. A later "second" is a millisecond.
pub const LATEST_SECOND: f64 = 4e9;
pub const MAX_SPANS: usize = 10_000;

/// A transaction's time on a profiled thread. Its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub id: String,
    pub profiler_id: String,
    /// None means every thread.
    pub thread_id: Option<String>,
    pub transaction: String,
    /// Nanoseconds since 1970.
    pub start: i64,
    pub end: i64,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Transaction<'a> {
    event_id: Text<'a>,
    transaction: Text<'a>,
    start_timestamp: Text<'a>,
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

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Fields<'a> {
    profiler_id: Text<'a>,
    #[serde(rename = "thread.id")]
    thread_id: Text<'a>,
}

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

/// The texts of a span as either kind of item gives them.
struct Found<'a> {
    id: Text<'a>,
    name: Text<'a>,
    fields: Fields<'a>,
    times: [Text<'a>; 2],
}

pub fn read_transaction(
    json: &str,
    spans: &mut Vec<Span>,
    notices: &mut Vec<Notice>,
) -> serde_json::Result<()> {
    let event: Transaction = serde_json::from_str(json)?;
    let contexts = event.contexts.unwrap_or_default();
    let trace = contexts.trace.unwrap_or_default();
    let fields = Fields {
        profiler_id: contexts.profile.unwrap_or_default().profiler_id,
        ..trace.data.unwrap_or_default()
    };
    let id = if trace.span_id.is_empty() { event.event_id } else { trace.span_id };
    keep(
        Found { id, name: event.transaction, fields, times: [event.start_timestamp, event.timestamp] },
        spans,
        notices,
    );
    Ok(())
}

pub fn read_span_list(
    json: &str,
    spans: &mut Vec<Span>,
    notices: &mut Vec<Notice>,
) -> serde_json::Result<()> {
    for span in serde_json::from_str::<SpanList>(json)?.items.0 {
        if span.is_segment != Some(true) {
            Notice::add(notices, Reason::OtherItem, || {
                "skipped a span that is only part of a transaction".to_owned()
            });
            continue;
        }
        let attributes = span.attributes.unwrap_or_default();
        let fields =
            Fields { profiler_id: attributes.profiler_id.value, thread_id: attributes.thread_id.value };
        keep(
            Found {
                id: span.span_id,
                name: span.name,
                fields,
                times: [span.start_timestamp, span.end_timestamp],
            },
            spans,
            notices,
        );
    }
    Ok(())
}

fn keep(found: Found, spans: &mut Vec<Span>, notices: &mut Vec<Notice>) {
    if found.fields.profiler_id.is_empty() {
        return Notice::add(notices, Reason::SpanWithoutProfiler, || {
            "skipped a transaction that names no continuous profiler".to_owned()
        });
    }
    let complete = || {
        let (start, end) = (nanoseconds(&found.times[0])?, nanoseconds(&found.times[1])?);
        let (id, profiler_id) = (checked_id(&found.id).ok()??, checked_id(&found.fields.profiler_id).ok()??);
        (start <= end).then_some(Span {
            id,
            profiler_id,
            thread_id: found.fields.thread_id.non_empty(),
            transaction: found.name.non_empty()?,
            start,
            end,
        })
    };
    match complete() {
        Some(span) => spans.push(span),
        None => Notice::add(notices, Reason::BadSpan, || {
            "dropped a transaction that lacks a valid id, name, start or end".to_owned()
        }),
    }
}

/// Sentry writes a time as RFC 3339 or as seconds with a fraction.
pub fn nanoseconds(text: &str) -> Option<i64> {
    let time = match text.parse::<f64>() {
        Ok(seconds) => (seconds * 1e9) as i128,
        Err(_) => parse_instant(text).or_else(|_| parse_instant(&format!("{text}Z"))).ok()?.as_nanosecond(),
    };
    (1..(LATEST_SECOND * 1e9) as i128).contains(&time).then_some(time as i64)
}

/// Ids go into URLs. A UUID is the same with and without its dashes.
pub fn checked_id(text: &str) -> Result<Option<String>, &'static str> {
    let id = text.replace('-', "").to_ascii_lowercase();
    if id.len() > 64 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err("is not an id of up to 64 letters and digits");
    }
    Ok(Some(id).filter(|id| !id.is_empty()))
}
