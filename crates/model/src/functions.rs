//! Questions about the functions of stored profiles, and their answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_profile::{Function, FunctionUsage, Unit};
use perftrail_stats::Sketch;

/// Selects stored profiles. The times are those of their starts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProfileFilter {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub release: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// Under this filter, continuous profiles are clipped to the transaction's spans.
    pub transaction: Option<String>,
    /// None takes the commonest.
    pub sample_type: Option<String>,
}

impl ProfileFilter {
    /// The earliest and the latest start that match, in nanoseconds since 1970.
    pub fn time(&self) -> (i64, i64) {
        let nanoseconds =
            |time: Timestamp| time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let since = self.since.map_or(i64::MIN, nanoseconds);
        // Times are shown to the microsecond, and such a time must find its own profile.
        let until = self.until.map_or(i64::MAX, |until| nanoseconds(until).saturating_add(999));
        (since, until)
    }
}

/// What a [`ProfileFilter`] can be set to: the days that have profiles, and the 20 latest of each other value.
#[derive(Debug)]
pub struct FilterValues {
    pub first_day: Option<Timestamp>,
    pub last_day: Option<Timestamp>,
    pub releases: Vec<String>,
    pub environments: Vec<String>,
    pub services: Vec<String>,
    pub transactions: Vec<String>,
}

/// Selects and orders a page of functions.
#[derive(Debug, Clone, Default)]
pub struct FunctionQuery {
    /// A part of the name or package, in any case.
    pub search: Option<String>,
    pub sort: FunctionSort,
    /// Includes library code and waiting.
    pub all: bool,
    /// Keeps only functions that no profiled benchmark runs.
    pub uncovered: bool,
    pub limit: Option<u32>,
    /// How many functions the earlier pages have shown.
    pub cursor: Option<u32>,
}

/// The figure that functions are ranked by.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum FunctionSort {
    #[default]
    Charged,
    /// Self time.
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

/// A page of functions, summed over the profiles that match.
#[derive(Debug, Default)]
pub struct FunctionList {
    /// This and `unit` are None when no profile matches.
    pub sample_type: Option<String>,
    pub unit: Option<Unit>,
    /// All sample types of the matching profiles, the commonest first.
    pub sample_types: Vec<String>,
    pub profiles: u64,
    pub functions: Vec<FunctionStats>,
    pub next_cursor: Option<String>,
}

/// What one function cost in all, and how that varies between profiles.
#[derive(Debug, Clone)]
pub struct FunctionStats {
    pub function: FunctionUsage,
    pub percentiles: Percentiles,
}

/// The distribution of a function's charged value over the profiles that have it, accurate to 1%.
#[derive(Debug, Clone, Copy, Default)]
pub struct Percentiles {
    pub profiles: u64,
    pub p50: i64,
    pub p75: i64,
    pub p95: i64,
    pub p99: i64,
}

impl From<&Sketch> for Percentiles {
    fn from(sketch: &Sketch) -> Self {
        let [p50, p75, p95, p99] = sketch.percentiles([50, 75, 95, 99]);
        Self { profiles: sketch.count(), p50, p75, p95, p99 }
    }
}

/// The function that an answer is about.
#[derive(Debug)]
pub struct FunctionName {
    pub fingerprint: String,
    pub package: Arc<str>,
    pub name: Arc<str>,
}

impl From<Function> for FunctionName {
    fn from(function: Function) -> Self {
        Self {
            fingerprint: function.fingerprint().to_string(),
            package: function.package,
            name: function.name,
        }
    }
}

/// One function over time, with its name and unit. The options are None when no profile matches.
#[derive(Debug)]
pub struct FunctionSeries {
    pub sample_type: Option<String>,
    pub unit: Option<Unit>,
    pub function: FunctionName,
    pub step_seconds: Option<i64>,
    pub points: Vec<SeriesPoint>,
}

/// A function's charged value in equal steps of time, as an index returns it.
#[derive(Debug, Default)]
pub struct TimeSeries {
    pub step_seconds: i64,
    /// Steps without a profile are left out.
    pub points: Vec<SeriesPoint>,
    /// The distribution over all steps.
    pub overall: Sketch,
}

/// A function's charged value within one step of time.
#[derive(Debug, Clone)]
pub struct SeriesPoint {
    /// The start of the step.
    pub time: Timestamp,
    pub charged: i64,
    pub percentiles: Percentiles,
}

/// One function's sums, by the first second of each step that has it. It is cheaper than a [`TimeSeries`].
pub type Trend = BTreeMap<i64, Sums>;

/// One function's values, added up over the profiles of one step of time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sums {
    pub charged: i64,
    pub total: i64,
    pub profiles: u64,
}

/// When a release was profiled, and how often. Profiles without a release count as one without a name.
#[derive(Debug, Clone, PartialEq)]
pub struct Release {
    pub name: Option<String>,
    /// The starts of its first and its last profile.
    pub first: Timestamp,
    pub last: Timestamp,
    pub profiles: u64,
}

impl Release {
    /// The time from the first profile of any release to the last.
    pub fn seconds_spanned(releases: &[Self]) -> Option<i64> {
        let first = releases.iter().map(|release| release.first.as_second()).min()?;
        releases.iter().map(|release| release.last.as_second() - first).max()
    }
}
