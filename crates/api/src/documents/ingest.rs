//! Profiles on their way in, and what their sender is told.

use jiff::Timestamp;
use perftrail_model as model;
use perftrail_profile as profile;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::functions::LabelList;
use crate::documented::documented;

/// What comes with a file. Each value takes precedence over what the profile itself says.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AddOptions {
    pub release: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// When the profile started. Default: its own time, else now.
    #[param(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
    /// Prefixes of the application's packages, names or files, separated by commas.
    pub in_app: Option<String>,
    /// Labels for the whole profile, as in `region=eu,instance=web-1`.
    #[param(value_type = Option<String>)]
    #[serde(default, skip_serializing_if = "LabelList::is_empty")]
    pub labels: LabelList,
    pub retention_days: Option<u16>,
}

/// What became of the contents of a request.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    profiles: Vec<StoredItem>,
    /// How many transactions were kept, to be joined with continuous profiles.
    spans: usize,
    skipped: Vec<Notice>,
    /// The profiles are only in the archive so far, and queries will see them later.
    #[serde(default)]
    index_lags: bool,
}
documented!(struct Receipt = model::Receipt { profiles, spans, skipped, index_lags });

/// A profile that is durable.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct StoredItem {
    id: String,
    /// It had been stored before, and counts once.
    duplicate: bool,
}
documented!(struct StoredItem = model::StoredItem { id, duplicate });

/// A report that something was left out while the rest was read. One notice covers all cases of a reason.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Notice {
    reason: Reason,
    /// The description of the first case.
    message: String,
    /// How many further cases there were.
    more: u64,
}
documented!(struct Notice = profile::Notice { reason, message, more });

/// Why something was left out.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// An item of an envelope has nothing to do with profiling.
    OtherItem,
    /// A transaction names no continuous profiler, so no samples belong to it.
    SpanWithoutProfiler,
    /// A transaction cannot be parsed, or lacks its id, name or times.
    BadSpan,
    /// A profile in an envelope is valid, but of a kind that cannot be summarised.
    UnsupportedProfile,
    /// A profile is damaged, or over a limit.
    BadProfile,
    /// A profile is too old to be stored.
    TooOld,
    /// A profile's time has not come yet, so some clock is wrong.
    InFuture,
    /// A sample was dropped, or its value was rounded.
    BadSample,
    /// A line of a text format is neither a sample nor a frame.
    BadLine,
    /// A profile has more functions than are indexed.
    FunctionsCut,
    /// A profile has more labels than can be filtered by.
    LabelsCut,
    /// Frames are bare addresses, so their functions are unknown.
    NoSymbols,
}
documented!(enum Reason = profile::Reason {
    OtherItem, SpanWithoutProfiler, BadSpan, UnsupportedProfile, BadProfile, TooOld, InFuture, BadSample, BadLine,
    FunctionsCut, LabelsCut, NoSymbols,
});
