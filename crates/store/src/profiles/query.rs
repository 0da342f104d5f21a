//! The questions that can be asked of profiles, and their answers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use perftrail_profile::{Function, FunctionUsage, SampleType, Unit, Usage};
use perftrail_stats::Sketch;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Availability, Part, timestamp};

/// What a template for links to profiles elsewhere may hold.
pub const LINK_FIELDS: [&str; 5] = ["{project_id}", "{profile_id}", "{thread_id}", "{start}", "{end}"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// The earliest start of a profile.
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// The latest start of a profile.
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    pub release: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// Continuous profiles are then clipped to this transaction's spans.
    pub transaction: Option<String>,
    /// Default: the commonest.
    pub sample_type: Option<String>,
}

/// The days that have profiles, and the 20 latest values of each other filter.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FilterValues {
    #[schema(value_type = Option<String>, format = DateTime)]
    pub first_day: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_day: Option<Timestamp>,
    pub releases: Vec<String>,
    pub environments: Vec<String>,
    pub services: Vec<String>,
    pub transactions: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct FunctionQuery {
    /// A part of the name or package, in any case.
    pub search: Option<String>,
    #[param(inline, required = false)]
    pub sort: Sort,
    /// Include library code and waiting.
    #[param(required = false)]
    pub all: bool,
    /// Only functions that no profiled benchmark runs.
    #[param(required = false)]
    pub uncovered: bool,
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    #[default]
    Charged,
    #[serde(rename = "self")]
    Own,
    Total,
    Count,
    Max,
    Profiles,
    P50,
    P75,
    P95,
    P99,
    Name,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct FunctionStats {
    #[serde(flatten)]
    pub function: FunctionUsage,
    #[serde(flatten)]
    pub percentiles: Percentiles,
}

/// Of the charged value per profile, over the profiles that have the function; within 1%.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Percentiles {
    pub profiles: u64,
    pub p50: i64,
    pub p75: i64,
    pub p95: i64,
    pub p99: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SeriesPoint {
    /// The start of the step.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub charged: i64,
    #[serde(flatten)]
    pub percentiles: Percentiles,
}

/// One function's charged value per profile: in each step that has it, and over all of them.
#[derive(Debug, Default)]
pub struct TimeSeries {
    pub step_seconds: i64,
    pub points: Vec<SeriesPoint>,
    pub overall: Sketch,
}

/// One function's sums, by the first second of each step that has it.
pub type Trend = BTreeMap<i64, Sums>;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sums {
    pub charged: i64,
    pub total: i64,
    pub profiles: u64,
}

/// The profiles of one release, or of none.
#[derive(Debug, Clone, PartialEq)]
pub struct Release {
    pub name: Option<String>,
    /// The starts of its first and last profile.
    pub first: Timestamp,
    pub last: Timestamp,
    pub profiles: u64,
}

impl Release {
    /// From the first profile of any to the last.
    pub fn seconds_spanned(all: &[Self]) -> Option<i64> {
        let first = all.iter().map(|release| release.first.as_second()).min()?;
        all.iter().map(|release| release.last.as_second() - first).max()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct ExampleQuery {
    #[param(inline, required = false)]
    pub order: ExampleOrder,
    /// The least `sum`.
    pub min: Option<i64>,
    /// The greatest `sum`.
    pub max: Option<i64>,
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    #[param(value_type = Option<String>)]
    pub cursor: Option<Cursor>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExampleOrder {
    #[default]
    Worst,
    /// Nearest to the median first.
    Typical,
    Latest,
}

/// The last example of a page, so that new profiles cannot make later pages repeat one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor {
    pub(super) rank: i64,
    pub(super) start: i64,
    pub(super) part: i64,
    pub(super) median: i64,
}

/// One profile or chunk in which a function appears; under a transaction filter, one span of a chunk.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Example {
    pub id: String,
    /// For a continuous profile, its profiler.
    pub profile_id: String,
    pub is_continuous: bool,
    pub chunk_id: Option<String>,
    /// The thread of the longest stretch.
    pub thread_id: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub start: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub end: Timestamp,
    pub transaction_name: Option<String>,
    pub release: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    pub platform: Option<String>,
    pub retention_days: u16,
    pub min: i64,
    pub max: i64,
    pub sum: i64,
    pub count: u64,
    #[serde(rename = "self")]
    pub own: Option<i64>,
    pub total: Option<i64>,
    /// False for a profile of which only the summary came here.
    pub is_stored: bool,
    pub url: Option<String>,
}

impl Example {
    pub(super) fn new(part: Part, usage: &Usage, thread_id: Option<String>) -> Self {
        let (id, time) = (part.id(), part.time());
        let Part { profile, span } = part;
        let info = profile.info;
        let example = Self {
            id,
            is_continuous: info.profiler_id.is_some(),
            chunk_id: info.joinable_profiler().map(|_| info.id.clone()),
            profile_id: info.profiler_id.unwrap_or(info.id),
            thread_id,
            start: timestamp(time.start),
            end: timestamp(time.end),
            transaction_name: span.map(|span| span.transaction).or(info.transaction),
            release: info.release,
            environment: info.environment,
            service: info.service,
            platform: info.platform,
            retention_days: info.retention_days,
            min: usage.min,
            max: usage.max,
            sum: usage.charged,
            count: usage.count,
            own: usage.known(usage.own),
            total: usage.known(usage.total),
            is_stored: info.availability == Availability::Stored,
            url: None,
        };
        match info.availability {
            Availability::Linked(template) if !template.is_empty() => {
                Self { url: Some(example.fill_in(&template, info.project_id)), ..example }
            }
            _ => example,
        }
    }

    fn fill_in(&self, template: &str, project_id: u64) -> String {
        let values = [
            project_id.to_string(),
            self.profile_id.clone(),
            self.thread_id.clone().unwrap_or_default(),
            self.start.to_string(),
            self.end.to_string(),
        ];
        LINK_FIELDS.iter().zip(values).fold(template.to_owned(), |link, (field, value)| {
            link.replace(field, &utf8_percent_encode(&value, NON_ALPHANUMERIC).to_string())
        })
    }
}

/// Of the functions that a person could mean by `text`, the closest matches.
pub(super) fn closest(text: &str, mut candidates: Vec<Function>) -> Vec<Function> {
    let least = candidates.iter().filter_map(|function| function.answers_to(text)).min();
    candidates.retain(|function| least.is_some() && function.answers_to(text) == least);
    candidates.sort_unstable();
    candidates
}

/// From how many profiles have each as their default, and at all.
pub(super) fn commonest_first(counts: impl IntoIterator<Item = (SampleType, (u64, u64))>) -> Vec<SampleType> {
    let mut counts: Vec<_> = counts.into_iter().filter(|(_, (_, parts))| *parts > 0).collect();
    // In a tie, time is what people ask about.
    counts.sort_by_cached_key(|(found, (defaults, parts))| {
        (Reverse((*defaults, found.unit == Unit::Ns, *parts)), found.name.clone())
    });
    counts.into_iter().map(|(found, _)| found).collect()
}

impl Filter {
    /// In nanoseconds since 1970, both ends included.
    pub(super) fn time(&self) -> (i64, i64) {
        let nanoseconds =
            |time: Timestamp| time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        // Times are shown to the microsecond, and such a time must find its own profile.
        (
            self.since.map_or(i64::MIN, nanoseconds),
            self.until.map_or(i64::MAX, |until| nanoseconds(until).saturating_add(999)),
        )
    }
}

impl From<&Sketch> for Percentiles {
    fn from(sketch: &Sketch) -> Self {
        let [p50, p75, p95, p99] = sketch.percentiles([50, 75, 95, 99]);
        Self { profiles: sketch.count(), p50, p75, p95, p99 }
    }
}

impl Cursor {
    /// Of equal rank the latest comes first, since a rebuild numbers the parts anew.
    pub(super) fn place(&self) -> impl Ord + use<> {
        (self.rank, std::cmp::Reverse(self.start), self.part)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}.{:x}.{:x}.{:x}", self.rank, self.start, self.part, self.median)
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split('.').map(|number| u64::from_str_radix(number, 16).ok()).collect::<Vec<_>>()[..] {
            [Some(rank), Some(start), Some(part), Some(median)] => {
                Ok(Self { rank: rank as i64, start: start as i64, part: part as i64, median: median as i64 })
            }
            _ => Err("give the `next_cursor` of the previous page"),
        }
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
