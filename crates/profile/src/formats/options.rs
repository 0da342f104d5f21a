//! What a caller can tell the readers.

use bytes::Bytes;

use crate::sample_type::{Declared, SampleType};

/// The caller's choices for reading a profile. The default reads everything, by each format's own rules.
#[derive(Debug, Default)]
pub struct ReadOptions {
    /// Only the samples that have all of these labels, each a key and a value, are kept.
    pub labels: Vec<(String, String)>,
    /// Prefixes of the application's packages, names or files. They replace the platform's rule.
    pub in_app: Vec<String>,
    /// If set, the sender has declared that text is folded stacks, and this says what their counts mean.
    pub counts: Option<Counts>,
    /// Frames keep the line that was running. That makes more stacks, and ends a stretch at each new line.
    pub keeps_lines: bool,
    /// Samples keep their labels, within the limits on those.
    pub keeps_labels: bool,
    pub declared: Declared,
    /// The labels that Pyroscope's Java agent sends beside a recording.
    pub jfr_labels: Bytes,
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
