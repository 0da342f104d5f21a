//! Profiles on their way in, and what their sender is told.

use bytes::Bytes;
use jiff::Timestamp;
use perftrail_profile::{Counts, Notice};

/// One file or request body that holds profiles.
pub struct Upload {
    pub kind: UploadKind,
    pub body: Bytes,
    pub overrides: ProfileOverrides,
}

/// How an upload is read.
#[derive(Clone, Copy, PartialEq)]
pub enum UploadKind {
    /// Its compression and format are recognised by its content.
    File,
    /// It is an envelope from one of Sentry's SDKs.
    Envelope,
}

/// What came with a profile, as flags or labels, and takes precedence over what the profile itself says.
#[derive(Debug, Clone, Default)]
pub struct ProfileOverrides {
    pub service: Option<String>,
    pub environment: Option<String>,
    pub release: Option<String>,
    /// When the profile started.
    pub at: Option<Timestamp>,
    /// When it ended, for formats that have no duration.
    pub until: Option<Timestamp>,
    /// Labels such as the host, which tell apart senders whose profiles happen to be equal.
    pub sender: Option<String>,
    /// The prefixes that mark application code.
    pub in_app: Vec<String>,
    /// What the numbers of a folded profile mean.
    pub counts: Option<Counts>,
}

/// What became of the contents of some uploads.
#[derive(Debug, Default)]
pub struct Receipt {
    pub profiles: Vec<StoredItem>,
    /// How many transactions were kept, to be joined with continuous profiles.
    pub spans: usize,
    pub skipped: Vec<Notice>,
}

/// A profile that is durable and visible to queries.
#[derive(Debug)]
pub struct StoredItem {
    pub id: String,
    /// It had been stored before, and counts once.
    pub duplicate: bool,
}
