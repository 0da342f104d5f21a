//! Why a profile, or a part of one, was not taken.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("it is larger than the limit of 200 MiB (after decompression); profile a shorter time")]
    TooLarge,
    #[error("too many profiles are being read at once; send it again shortly")]
    Busy,
    #[error("a stack is deeper than the limit of 10,000 frames; limit the profiler's stack depth")]
    TooDeep,
    #[error("it has more than the limit of {0}; profile a shorter time")]
    TooMany(&'static str),
    #[error("{0}")]
    Malformed(String),
    /// Sound in its own terms, but of a kind that cannot be summarised.
    #[error("{0}")]
    Unsupported(String),
    #[error(
        "it is no profile that perftrail knows; give pprof, a Sentry profile or envelope, .cpuprofile, speedscope, folded stacks or the text of `perf script`"
    )]
    Unrecognised,
}

impl ProfileError {
    pub(crate) fn malformed(format: &str, problem: impl std::fmt::Display) -> Self {
        Self::Malformed(format!(
            "this {format} is cut off or damaged: {}; get it from the profiler again",
            perftrail_text::excerpt(&problem.to_string(), 300)
        ))
    }
}

/// Something that was left out, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Notice {
    pub reason: Reason,
    pub message: String,
    /// How many more were left out for this reason.
    pub more: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// An envelope item that has nothing to do with profiling.
    OtherItem,
    SpanWithoutProfiler,
    BadSpan,
    UnsupportedProfile,
    BadProfile,
    TooOld,
    BadSample,
    BadLine,
    FunctionsCut,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OtherItem => "other_item",
            Self::SpanWithoutProfiler => "span_without_profiler",
            Self::BadSpan => "bad_span",
            Self::UnsupportedProfile => "unsupported_profile",
            Self::BadProfile => "bad_profile",
            Self::TooOld => "too_old",
            Self::BadSample => "bad_sample",
            Self::BadLine => "bad_line",
            Self::FunctionsCut => "functions_cut",
        }
    }

    /// SDKs send these all day; they are counted, but need nobody's attention.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::OtherItem | Self::SpanWithoutProfiler)
    }

    /// The sender must not believe that such an item was stored.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::BadProfile | Self::TooOld)
    }
}

impl Notice {
    /// Adds to `notices`, which keep one message for each reason and count the rest.
    pub fn add(notices: &mut Vec<Self>, reason: Reason, message: impl FnOnce() -> String) {
        match notices.iter_mut().find(|notice| notice.reason == reason) {
            Some(first) => first.more += 1,
            None => notices.push(Self { reason, message: message(), more: 0 }),
        }
    }
}

impl std::fmt::Display for Notice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)?;
        if self.more > 0 {
            write!(f, " (and {} more like it)", perftrail_text::grouped(self.more))
        } else {
            Ok(())
        }
    }
}
