//! Examples: the stored profiles behind a function.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perftrail_model::{self as model, Convert};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::functions::FunctionName;
use super::trees::Unit;
use crate::documented::documented;

/// Selects and orders a page of one function's examples.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct ExampleQuery {
    #[param(inline, required = false)]
    order: ExampleOrder,
    /// The least `sum`.
    min: Option<i64>,
    /// The greatest `sum`.
    max: Option<i64>,
    limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    #[param(value_type = Option<String>)]
    cursor: Option<Cursor>,
}
documented!(struct ExampleQuery = model::ExampleQuery { order, min, max, limit, cursor });

/// Which examples come first.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExampleOrder {
    #[default]
    Worst,
    /// Nearest to the median first.
    Typical,
    Latest,
}
documented!(enum ExampleOrder = model::ExampleOrder { Worst, Typical, Latest });

/// A page of one function's examples.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Examples {
    sample_type: Option<String>,
    unit: Option<Unit>,
    function: FunctionName,
    examples: Vec<Example>,
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Cursor>,
    /// For how long acknowledged profiles have been waiting for the index. Null if the answer lacks none.
    lag_seconds: Option<u64>,
}
documented!(struct Examples = model::ExamplePage { sample_type, unit, function, examples, next_cursor, lag_seconds });

/// One profile or chunk in which a function appears; under a transaction filter, one whole span.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Example {
    id: String,
    /// For a continuous profile, its profiler.
    profile_id: String,
    is_continuous: bool,
    chunk_id: Option<String>,
    /// The thread of the longest stretch.
    thread_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    start: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    end: Timestamp,
    transaction_name: Option<String>,
    release: Option<String>,
    environment: Option<String>,
    service: Option<String>,
    platform: Option<String>,
    /// Those of the whole profile.
    #[serde(default)]
    labels: BTreeMap<String, String>,
    retention_days: u16,
    min: i64,
    max: i64,
    sum: i64,
    count: u64,
    #[serde(rename = "self")]
    own: Option<i64>,
    total: Option<i64>,
    /// False for a profile of which only the summary came here.
    is_stored: bool,
    url: Option<String>,
}
documented!(struct Example = model::Example {
    id, profile_id, is_continuous, chunk_id, thread_id, start, end, transaction_name, release, environment,
    service, platform, labels, retention_days, min, max, sum, count, own, total, is_stored, url,
});

/// Where the next page starts. To a client it is opaque text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Cursor(model::Cursor);

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<Cursor> for String {
    fn from(Cursor(cursor): Cursor) -> Self {
        cursor.to_string()
    }
}

impl Convert<Cursor> for model::Cursor {
    fn convert(&self) -> Cursor {
        Cursor(*self)
    }
}

impl Convert<model::Cursor> for Cursor {
    fn convert(&self) -> model::Cursor {
        self.0
    }
}
