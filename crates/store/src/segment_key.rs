//! The names of segments in the archive.

use std::fmt;

use jiff::Timestamp;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

pub(crate) const ROOT: &str = "profiles";

/// The segments that one process wrote in one hour. They are numbered from 1, so a reader can probe for
/// the next one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lane {
    /// Hours since 1970.
    pub hour: i64,
    /// A random name, which the process chooses anew for each lane.
    pub node: String,
}

/// The name of one segment. Events hold it, so its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SegmentKey {
    #[serde(flatten)]
    pub lane: Lane,
    pub sequence: u64,
}

impl Lane {
    pub fn segment(&self, sequence: u64) -> SegmentKey {
        SegmentKey { lane: self.clone(), sequence }
    }
}

impl SegmentKey {
    pub(crate) fn path(&self) -> Path {
        Path::from(self.to_string())
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = Timestamp::from_second(self.hour.saturating_mul(3600)).unwrap_or_default();
        write!(f, "{}/{}", start.strftime("%Y-%m-%dT%H"), self.node)
    }
}

/// Like `2026-01-15T12/0123456789abcdef`.
impl fmt::Display for SegmentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{ROOT}/{}/{:010}.seg", self.lane, self.sequence)
    }
}
