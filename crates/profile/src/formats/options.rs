//! What a caller can tell the readers.

use crate::model::SampleType;

/// The caller's choices for reading a profile. The default reads everything, by each format's own rules.
#[derive(Debug, Default)]
pub struct ReadOptions {
    /// Only the pprof samples that have all of these labels, each a key and a value, are kept.
    pub labels: Vec<(String, String)>,
    /// Prefixes of the application's packages, names or files. They replace the platform's rule.
    pub in_app: Vec<String>,
    /// If set, the sender has declared that text is folded stacks, and this says what their counts mean.
    pub counts: Option<Counts>,
    /// Frames keep the line that was running. That makes more stacks, and ends a stretch at each new line.
    pub keeps_lines: bool,
}

/// What a sender says that the counts of folded stacks mean, since the format itself has no unit.
#[derive(Debug, Clone, PartialEq)]
pub struct Counts {
    pub sample_type: SampleType,
    /// The value of a count of one, in the sample type's unit.
    pub scale: f64,
    /// Each line is one sample and has no count, as in Pyroscope's format `lines`.
    pub one_per_line: bool,
}
