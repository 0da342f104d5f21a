//! Reads a message of Sentry's Kafka topic `profiles-call-tree`: a profile's functions, without its stacks.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use perftrail_text::excerpt;
use serde::Deserialize;
use serde_json::Value;

use super::sentry_fields::LATEST_SECOND;
use crate::error::ProfileError;
use crate::function::Function;
use crate::limits::truncate_name;
use crate::model::Origin;
use crate::summary::Row;
use crate::usage::Usage;

/// The largest message that [`read_summary`] accepts.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
const UUID_DIGITS: usize = 32;

/// A whole message. Its times are seconds since 1970.
#[derive(Deserialize)]
struct Message<'a> {
    project_id: u64,
    profile_id: String,
    platform: String,
    transaction_name: Option<String>,
    timestamp: f64,
    retention_days: u16,
    environment: Option<String>,
    release: Option<String>,
    start_timestamp: Option<f64>,
    end_timestamp: Option<f64>,
    profiling_type: Option<String>,
    #[serde(borrow)]
    functions: Vec<MessageFunction<'a>>,
}

#[derive(Deserialize)]
struct MessageFunction<'a> {
    #[serde(borrow)]
    function: Cow<'a, str>,
    #[serde(borrow, default)]
    package: Cow<'a, str>,
    in_app: bool,
    /// What the function was charged with in each of its stretches.
    self_times_ns: Vec<u64>,
    #[serde(default)]
    thread_id: Value,
}

/// A profile of which only each function's charged time is known, so it has no tree and cannot be exported.
pub struct Summary {
    pub project_id: u64,
    pub retention_days: u16,
    /// It has neither `id` nor `profiler_id` if Sentry did not keep the profile itself.
    pub origin: Origin,
    /// When the profile began, in nanoseconds since 1970.
    pub start: i64,
    /// When it ended, which is never before `start`.
    pub end: i64,
    pub rows: Vec<Row>,
}

pub fn read_summary(bytes: &[u8]) -> Result<Summary, ProfileError> {
    if bytes.len() > MAX_MESSAGE_BYTES {
        return Err(invalid("it is larger than the limit of 16 MiB"));
    }
    let message: Message = serde_json::from_slice(bytes).map_err(|error| invalid(&error.to_string()))?;
    let id = parse_profile_id(&message.profile_id)?;
    let start = message.start_timestamp.filter(|start| *start != 0.0).unwrap_or(message.timestamp);
    let end = message.end_timestamp.unwrap_or(start).max(start);
    if start < 0.0 || end > LATEST_SECOND {
        return Err(invalid("its times are not Unix seconds"));
    }

    let mut origin = Origin {
        transaction: message.transaction_name,
        release: message.release,
        environment: message.environment,
        platform: Some(message.platform),
        ..Origin::default()
    };
    if message.profiling_type.as_deref() == Some("continuous") {
        origin.profiler_id = id;
    } else {
        origin.id = id;
    }
    Ok(Summary {
        project_id: message.project_id,
        retention_days: message.retention_days,
        origin,
        start: nanoseconds(start),
        end: nanoseconds(end),
        rows: rows_of(message.functions)?,
    })
}

/// Gives `None` for the UUID of all zeros, which marks a profile that was not kept.
fn parse_profile_id(text: &str) -> Result<Option<String>, ProfileError> {
    let id = text.replace('-', "").to_lowercase();
    if id.len() != UUID_DIGITS || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(invalid("`profile_id` is no UUID"));
    }
    Ok(if id.bytes().all(|digit| digit == b'0') { None } else { Some(id) })
}

/// Makes one row of each function, which a message may list more than once.
fn rows_of(entries: Vec<MessageFunction>) -> Result<Vec<Row>, ProfileError> {
    let mut rows = IndexMap::<Function, Row, RandomState>::default();
    for entry in entries {
        let function = Function {
            package: truncate_name(&entry.package).into(),
            name: truncate_name(&entry.function).into(),
        };
        let is_waiting = function.is_waiting();
        let empty_row = Row { function: function.clone(), usage: Usage::default(), thread_id: None };
        let row = rows.entry(function).or_insert(empty_row);
        row.usage.in_app |= entry.in_app;
        row.usage.is_summary = true;

        let longest_before = row.usage.max;
        for time in entry.self_times_ns.into_iter().filter(|time| *time > 0) {
            let charged = i64::try_from(time).map_err(|_| invalid("a self time is beyond 2^63"))?;
            let waiting = if is_waiting { charged } else { 0 };
            row.usage.add(&Usage { waiting, ..Usage::of_stretch(charged) });
        }
        if row.usage.max > longest_before {
            row.thread_id = parse_thread_id(entry.thread_id);
        }
    }
    Ok(rows.into_values().collect())
}

fn parse_thread_id(value: Value) -> Option<Arc<str>> {
    match value {
        Value::String(id) if !id.is_empty() => Some(excerpt(&id, 200).into()),
        Value::Number(id) => Some(id.to_string().into()),
        _ => None,
    }
}

/// Rounds to microseconds, which is about all that a float of seconds since 1970 can hold.
fn nanoseconds(seconds: f64) -> i64 {
    (seconds * 1e6).round() as i64 * 1000
}

fn invalid(problem: &str) -> ProfileError {
    ProfileError::Malformed(format!("it is no `profiles-call-tree` message: {}", excerpt(problem, 200)))
}
