//! A message of Sentry's `profiles-call-tree` topic: a profile's functions, without its stacks.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::builder::MAX_NAME_BYTES;
use crate::error::ProfileError;
use crate::function::Function;
use crate::model::Origin;
use crate::summary::{Row, Usage};

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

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
    self_times_ns: Vec<u64>,
    #[serde(default)]
    thread_id: Value,
}

pub struct Summary {
    pub project_id: u64,
    pub retention_days: u16,
    /// Without `id` or `profiler_id` if the profile was not kept.
    pub origin: Origin,
    /// Nanoseconds since 1970.
    pub start: i64,
    pub end: i64,
    pub rows: Vec<Row>,
}

pub fn read_summary(bytes: &[u8]) -> Result<Summary, ProfileError> {
    let wrong = |problem: &str| {
        ProfileError::Malformed(format!(
            "it is no `profiles-call-tree` message: {}",
            perftrail_text::excerpt(problem, 200)
        ))
    };
    if bytes.len() > MAX_MESSAGE_BYTES {
        return Err(wrong("it is larger than the limit of 16 MiB"));
    }
    let message: Message = serde_json::from_slice(bytes).map_err(|error| wrong(&error.to_string()))?;
    let id = message.profile_id.replace('-', "").to_lowercase();
    if id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(wrong("`profile_id` is no UUID"));
    }
    let start = message.start_timestamp.filter(|start| *start != 0.0).unwrap_or(message.timestamp);
    let end = message.end_timestamp.unwrap_or(start).max(start);
    if start < 0.0 || end > 4e9 {
        return Err(wrong("its times are not Unix seconds"));
    }
    let mut rows = IndexMap::<_, Row, foldhash::fast::RandomState>::default();
    for MessageFunction { function: name, package, in_app, self_times_ns, thread_id } in message.functions {
        let [package, name] =
            [&package, &name].map(|text| text[..text.floor_char_boundary(MAX_NAME_BYTES)].into());
        let function = Function { package, name };
        let is_waiting = function.is_waiting();
        let row = rows.entry(function.clone()).or_insert(Row {
            function,
            usage: Usage::default(),
            thread_id: None,
        });
        let longest = row.usage.max;
        row.usage.add(&Usage { in_app, is_summary: true, ..Usage::default() });
        for time in self_times_ns.into_iter().filter(|time| *time > 0) {
            let charged = i64::try_from(time).map_err(|_| wrong("a self time is beyond 2^63"))?;
            row.usage.add(&Usage {
                charged,
                waiting: if is_waiting { charged } else { 0 },
                count: 1,
                min: charged,
                max: charged,
                ..Usage::default()
            });
        }
        if row.usage.max > longest {
            row.thread_id = match thread_id {
                Value::String(id) if !id.is_empty() => Some(perftrail_text::excerpt(&id, 200).into()),
                Value::Number(id) => Some(id.to_string().into()),
                _ => None,
            };
        }
    }
    let kept = Some(id).filter(|id| id.bytes().any(|digit| digit != b'0'));
    let (id, profiler_id) =
        if message.profiling_type.as_deref() == Some("continuous") { (None, kept) } else { (kept, None) };
    let Message {
        project_id,
        retention_days,
        transaction_name: transaction,
        release,
        environment,
        platform,
        ..
    } = message;
    let origin = Origin { id, profiler_id, transaction, release, environment, platform: Some(platform) };
    let [start, end] = [start, end].map(|seconds| (seconds * 1e6).round() as i64 * 1000);
    Ok(Summary { project_id, retention_days, origin, start, end, rows: rows.into_values().collect() })
}
