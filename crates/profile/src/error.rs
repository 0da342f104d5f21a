//! Why a profile was refused ([`ProfileError`]), or a part of one was left out ([`Notice`]).

use strum::IntoStaticStr;

/// Why a profile cannot be read. The messages call it "it", so that a caller can put its name in front.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("it is larger than the limit of 200 MiB (after decompression); profile a shorter time")]
    TooLarge,
    /// The caller refused the memory to read it. Nothing is wrong with the profile itself.
    #[error("too many profiles are being read at once; send it again shortly")]
    Busy,
    #[error("a stack is deeper than the limit of 10,000 frames; limit the profiler's stack depth")]
    TooDeep,
    /// It is over a limit, which the text gives with its number.
    #[error("it has more than the limit of {0}; profile a shorter time")]
    TooMany(&'static str),
    /// It is in a known format, but breaks that format's rules.
    #[error("{0}")]
    Malformed(String),
    /// It is valid, but of a kind that cannot be summarised, or not with the given options.
    #[error("{0}")]
    Unsupported(String),
    #[error(
        "it is no profile that perftrail knows; give pprof, JFR, cProfile, callgrind, .cpuprofile, a Chrome \
         trace, a Firefox or samply profile, speedscope, OTLP, a Sentry profile or envelope, folded stacks or \
         the text of `perf script`"
    )]
    Unrecognised,
}

impl ProfileError {
    /// The usual error for a damaged file. `format` names the kind of file, such as "pprof file".
    pub(crate) fn malformed(format: &str, problem: impl std::fmt::Display) -> Self {
        Self::Malformed(format!(
            "this {format} is cut off or damaged: {}; get it from the profiler again",
            perftrail_text::excerpt(&problem.to_string(), 300)
        ))
    }
}

/// A report that something was left out while the rest was read. One notice covers all cases of a reason.
#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    pub reason: Reason,
    /// The description of the first case.
    pub message: String,
    /// How many further cases there were.
    pub more: u64,
}

/// Why something was left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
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

impl Reason {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether SDKs send such items all day, so that they are counted but need nobody's attention.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::OtherItem | Self::SpanWithoutProfiler)
    }

    /// Whether the sender must be told, so that it does not believe that the item was stored.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::BadProfile | Self::TooOld | Self::InFuture)
    }
}

impl Notice {
    /// Records a case in `notices`. Only the first case of each reason has its message built and kept.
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
            write!(f, " (and {} more like it)", perftrail_text::grouped(self.more))?;
        }
        Ok(())
    }
}
