//! The functions of profiles, and what they cost.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_model::{self as model, Convert, mirror};
use perftrail_profile as profile;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::trees::{Meaning, SampleType, Unit};
use crate::documented::{Documented, documented};

/// Selects stored profiles.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ProfileFilter {
    /// Profiles that start from this time on, or that started within the hour before and still run.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    /// The latest start of a profile.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    release: Option<String>,
    environment: Option<String>,
    service: Option<String>,
    /// Continuous profiles are then clipped to this transaction's spans.
    transaction: Option<String>,
    /// Only samples with all of these labels, as in `region=eu,route=/cart`.
    #[param(value_type = Option<String>)]
    #[serde(default, skip_serializing_if = "LabelList::is_empty")]
    labels: LabelList,
    /// Default: CPU time, or else wall time.
    sample_type: Option<String>,
}

impl Documented for model::ProfileFilter {
    type Document = ProfileFilter;
}

mirror!(@struct model::ProfileFilter => ProfileFilter { since, until, release, environment, service, transaction, labels, sample_type });

impl Convert<model::ProfileFilter> for ProfileFilter {
    fn convert(&self) -> model::ProfileFilter {
        let filter = model::ProfileFilter {
            since: self.since,
            until: self.until,
            time_match: model::TimeMatch::Overlaps,
            release: self.release.clone(),
            environment: self.environment.clone(),
            service: self.service.clone(),
            transaction: self.transaction.clone(),
            labels: Default::default(),
            sample_type: self.sample_type.clone(),
        };
        filter.with_labels(self.labels.0.clone())
    }
}

/// Labels as one parameter. A backslash goes before each comma and backslash within a label.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LabelList(pub profile::Labels);

impl LabelList {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl TryFrom<String> for LabelList {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        model::parse_labels(&text).map(Self)
    }
}

impl From<LabelList> for String {
    fn from(LabelList(labels): LabelList) -> Self {
        model::labels_text(&labels)
    }
}

impl Convert<LabelList> for profile::Labels {
    fn convert(&self) -> LabelList {
        LabelList(self.clone())
    }
}

/// The labels that some profiles have.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct KnownLabels {
    /// The values of each key.
    labels: BTreeMap<String, Vec<String>>,
}
documented!(struct KnownLabels = model::KnownLabels { labels });

/// The days that have profiles, and all values of each other filter, the latest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FilterValues {
    #[schema(value_type = Option<String>, format = DateTime)]
    first_day: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    last_day: Option<Timestamp>,
    releases: Vec<String>,
    environments: Vec<String>,
    services: Vec<String>,
    transactions: Vec<String>,
}
documented!(struct FilterValues = model::FilterValues {
    first_day, last_day, releases, environments, services, transactions,
});

/// Selects and orders a page of functions.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct FunctionQuery {
    /// A part of the name or package, in any case.
    search: Option<String>,
    #[param(inline, required = false)]
    sort: FunctionSort,
    /// Include library code and waiting.
    #[param(required = false)]
    all: bool,
    /// Only functions that no profiled benchmark runs.
    #[param(required = false)]
    uncovered: bool,
    /// The key of a label. Each of its values then gets a page of its own too.
    group_by: Option<String>,
    limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    cursor: Option<u32>,
}
documented!(struct FunctionQuery = model::FunctionQuery { search, sort, all, uncovered, group_by, limit, cursor } without { needs_only_sums });

/// The figure that functions are ranked by.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FunctionSort {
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
documented!(enum FunctionSort = model::FunctionSort {
    Charged, Own, Total, Count, Max, Profiles, P50, P75, P95, P99, Name,
});

/// A page of functions, summed over the profiles that match, or averaged if those are snapshots.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FunctionList {
    /// With `unit`, null when no profile matches.
    sample_type: Option<String>,
    unit: Option<Unit>,
    #[serde(default)]
    meaning: Option<Meaning>,
    /// All that the matching profiles have, the default first.
    sample_types: Vec<String>,
    profiles: u64,
    functions: Vec<FunctionStats>,
    /// With `group_by`: one for each value, the costliest first.
    #[serde(default)]
    groups: Vec<FunctionGroup>,
    next_cursor: Option<String>,
    /// For how long acknowledged profiles have been waiting for the index. Null if the answer lacks none.
    lag_seconds: Option<u64>,
}
documented!(struct FunctionList = model::FunctionList {
    sample_type, unit, meaning, sample_types, profiles, functions, groups, next_cursor, lag_seconds,
} without { whole });

/// The functions of the samples that have one value of a label.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FunctionGroup {
    value: String,
    profiles: u64,
    /// The sum of `self` over all functions.
    total: i64,
    functions: Vec<FunctionStats>,
}
documented!(struct FunctionGroup = model::FunctionGroup { value, profiles, total, functions });

/// What one function cost in all, and how that varies between profiles.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FunctionStats {
    #[serde(flatten)]
    function: FunctionUsage,
    #[serde(flatten)]
    percentiles: Percentiles,
}
documented!(struct FunctionStats = model::FunctionStats { function, percentiles });

/// A function and its cost.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FunctionUsage {
    /// The 32-bit hash of the package and name, in decimal.
    fingerprint: String,
    package: Arc<str>,
    name: Arc<str>,
    #[serde(flatten)]
    usage: Usage,
}
documented!(struct FunctionUsage = profile::FunctionUsage { fingerprint, package, name, usage });

/// What a function cost, in the unit of the sample type.
///
/// `self` and `total` are null if some of the cost came from a summary, which has no stacks.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// At least one of the function's frames is application code.
    in_app: bool,
    /// The value of the samples in which the function is the leaf.
    #[serde(rename = "self")]
    own: Option<i64>,
    /// The value of the samples in which it is anywhere on the stack. Recursion is counted once.
    total: Option<i64>,
    /// The value of the samples in which it is the leaf, or the nearest application caller of a library leaf.
    charged: i64,
    /// The part of `charged` that was spent in known sleeps, locks and idle loops.
    waiting: i64,
    /// In how many uninterrupted stretches on the stack the function was charged.
    count: u64,
    /// The least that it was charged in one stretch; 0 without any.
    min: i64,
    /// The most that it was charged in one stretch; 0 without any.
    max: i64,
}

impl Convert<Usage> for profile::Usage {
    fn convert(&self) -> Usage {
        let Self { in_app, charged, waiting, count, min, max, .. } = *self;
        Usage {
            in_app,
            own: self.known(self.own),
            total: self.known(self.total),
            charged,
            waiting,
            count,
            min,
            max,
        }
    }
}

impl Convert<profile::Usage> for Usage {
    fn convert(&self) -> profile::Usage {
        let Self { in_app, own, total, charged, waiting, count, min, max } = *self;
        let is_summary = own.is_none();
        profile::Usage {
            in_app,
            own: own.unwrap_or(0),
            total: total.unwrap_or(0),
            charged,
            waiting,
            count,
            min,
            max,
            is_summary,
        }
    }
}

/// The distribution of a function's charged value over the profiles that have it, accurate to 1%.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Percentiles {
    profiles: u64,
    p50: i64,
    p75: i64,
    p95: i64,
    p99: i64,
}
documented!(struct Percentiles = model::Percentiles { profiles, p50, p75, p95, p99 });

/// The function that an answer is about.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct FunctionName {
    fingerprint: String,
    package: Arc<str>,
    name: Arc<str>,
}
documented!(struct FunctionName = model::FunctionName { fingerprint, package, name });

/// One function over time. All that can be null is so when no profile matches.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Series {
    sample_type: Option<String>,
    unit: Option<Unit>,
    #[serde(default)]
    meaning: Option<Meaning>,
    function: FunctionName,
    step_seconds: Option<i64>,
    /// Steps without a profile are left out.
    points: Vec<SeriesPoint>,
}
documented!(struct Series = model::FunctionSeries { sample_type, unit, meaning, function, step_seconds, points });

/// A function's charged value within one step of time.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SeriesPoint {
    /// The start of the step.
    #[schema(value_type = String, format = DateTime)]
    time: Timestamp,
    /// The sum over the step's profiles, or the mean if they are snapshots.
    charged: i64,
    #[serde(flatten)]
    percentiles: Percentiles,
}
documented!(struct SeriesPoint = model::SeriesPoint { time, charged, percentiles });

/// The functions of one file, the costliest first. `profile top` prints it, and no route returns it.
#[derive(Serialize, Deserialize)]
pub struct Top {
    #[serde(flatten)]
    sample_type: SampleType,
    /// The value of all samples.
    total: i64,
    functions: Vec<FunctionUsage>,
    /// Only with `--lines`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lines: Vec<LineUsage>,
}
documented!(struct Top = profile::Top { sample_type, total, functions, lines });

/// One line of a function, with its cost.
#[derive(Serialize, Deserialize)]
pub struct LineUsage {
    package: Arc<str>,
    name: Arc<str>,
    file: Arc<str>,
    line: u32,
    #[serde(rename = "self")]
    own: i64,
    total: i64,
}
documented!(struct LineUsage = profile::LineUsage { package, name, file, line, own, total });
