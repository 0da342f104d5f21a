//! What goes into an index of profiles, and what it knows of each.

use std::ops::Range;

use jiff::Timestamp;
use perftrail_profile::{Row, SampleType, Span};

use crate::segments::{Location, SegmentKey};

pub const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;

/// Times are nanoseconds since 1970.
#[derive(Debug, Clone, PartialEq)]
pub struct ProfileInfo {
    pub project_id: u64,
    pub id: String,
    pub profiler_id: Option<String>,
    pub start: i64,
    pub end: i64,
    pub service: Option<String>,
    pub environment: Option<String>,
    pub release: Option<String>,
    pub transaction: Option<String>,
    pub platform: Option<String>,
    pub retention_days: u16,
    pub expires: i64,
    pub availability: Availability,
}

#[derive(Debug, Clone)]
pub struct StoredProfile {
    pub info: ProfileInfo,
    pub location: Location,
}

/// A profile, or a chunk within one span.
#[derive(Debug, Clone)]
pub struct Part {
    pub profile: StoredProfile,
    pub span: Option<Span>,
}

impl Part {
    pub fn id(&self) -> String {
        self.span.as_ref().map_or_else(
            || self.profile.info.id.clone(),
            |span| format!("{}-{}", self.profile.info.id, span.id),
        )
    }

    pub fn time(&self) -> Range<i64> {
        let ProfileInfo { start, end, .. } = self.profile.info;
        self.span.as_ref().map_or(start..end, |span| start.max(span.start)..end.min(span.end))
    }
}

pub enum Entry {
    /// The rows of each sample type, the default one first.
    Profile {
        info: Box<ProfileInfo>,
        rows: Vec<(SampleType, Vec<Row>)>,
    },
    Span {
        project_id: u64,
        expires: i64,
        span: Span,
    },
}

pub struct IndexedSegment<'a> {
    pub key: SegmentKey,
    /// The sequence that this one follows in its lane; 0 for the first.
    pub previous: u64,
    pub entries: Vec<(&'a Entry, Range<u64>)>,
}

impl Entry {
    pub fn project_and_expiry(&self) -> (u64, i64) {
        match self {
            Self::Profile { info, .. } => (info.project_id, info.expires),
            Self::Span { project_id, expires, .. } => (*project_id, *expires),
        }
    }

    /// Entries are the same delivery when this is equal.
    pub fn identity(&self) -> (u64, Option<&str>, &str) {
        match self {
            Self::Profile { info, .. } => (info.project_id, None, &info.id),
            Self::Span { project_id, span, .. } => (*project_id, Some(&span.profiler_id), &span.id),
        }
    }
}

/// To the microsecond: further digits are noise from senders' floating-point seconds.
pub fn timestamp(nanoseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(nanoseconds / 1000).unwrap_or_default()
}

/// Where a profile's samples are.
#[derive(Debug, Clone, PartialEq)]
pub enum Availability {
    Stored,
    /// Only its summary is here. The text is a template for links to it, or empty.
    Linked(String),
    /// It counts, but is no example.
    Discarded,
}

impl Availability {
    /// As the indexes store it.
    pub(super) fn columns(&self) -> (u8, &str) {
        match self {
            Self::Stored => (0, ""),
            Self::Linked(link) => (1, link),
            Self::Discarded => (2, ""),
        }
    }

    pub(super) fn from_columns(code: u8, link: String) -> Self {
        match code {
            0 => Self::Stored,
            1 => Self::Linked(link),
            _ => Self::Discarded,
        }
    }
}

/// A stretch of one profiler's time, within which chunks and spans may have to be joined.
#[derive(Debug, Clone, PartialEq)]
pub struct JoinScope {
    pub project_id: u64,
    pub profiler_id: String,
    pub start: i64,
    pub end: i64,
}

impl JoinScope {
    /// One for each profiler of `entries`.
    pub fn covering<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<Self> {
        let mut extents = std::collections::BTreeMap::new();
        for entry in entries {
            let (profiler_id, start, end) = match entry {
                Entry::Profile { info, .. } => (info.joinable_profiler(), info.start, info.end),
                Entry::Span { span, .. } => (Some(&span.profiler_id), span.start, span.end),
            };
            let Some(profiler_id) = profiler_id else { continue };
            let extent = extents.entry((entry.project_and_expiry().0, profiler_id)).or_insert((start, end));
            *extent = (extent.0.min(start), extent.1.max(end));
        }
        extents
            .into_iter()
            .map(|((project_id, profiler_id), (start, end))| Self {
                project_id,
                profiler_id: profiler_id.clone(),
                start,
                end,
            })
            .collect()
    }
}

impl ProfileInfo {
    /// Only a chunk whose samples are here can be clipped to spans.
    pub(super) fn joinable_profiler(&self) -> Option<&String> {
        self.profiler_id.as_ref().filter(|_| self.availability == Availability::Stored)
    }
}
