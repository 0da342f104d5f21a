//! What goes into an index of profiles, and what it knows of each.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use perftrail_profile::{Function, Labels, Row, SampleType, Span};

use crate::segments::{Location, SegmentKey};

pub const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;

/// All that an index knows of a profile, apart from its functions.
#[derive(Debug, Clone, PartialEq)]
pub struct ProfileInfo {
    pub project_id: u64,
    pub id: String,
    /// Is set for a chunk of a continuous profile.
    pub profiler_id: Option<String>,
    /// This and `end` are nanoseconds since 1970.
    pub start: i64,
    pub end: i64,
    pub service: Option<String>,
    pub environment: Option<String>,
    pub release: Option<String>,
    pub transaction: Option<String>,
    pub platform: Option<String>,
    pub labels: Labels,
    pub retention_days: u16,
    /// The first day, counted from 1970, on which the profile is gone.
    pub expires: i64,
    pub availability: Availability,
}

/// A profile, and where its bytes are in the archive.
#[derive(Debug, Clone)]
pub struct StoredProfile {
    pub info: ProfileInfo,
    pub location: Location,
}

/// The unit that queries add up: a profile, a slice of it, or the piece of a chunk within one span. Each is an
/// example, except that the pieces of one span make one together.
#[derive(Debug, Clone)]
pub struct Part {
    pub profile: StoredProfile,
    pub span: Option<Span>,
    pub slice_id: Option<String>,
    /// See [`PartRows::duration`]. Only the latest parts of a sample type come with it, and others have 0.
    pub duration: i64,
}

/// A profile that has totals since its process began.
#[derive(Debug, Clone)]
pub struct Reading {
    /// It is the same for all readings that may be of one process.
    pub meter: String,
    pub profile: StoredProfile,
}

/// What was settled about a reading.
#[derive(Debug, Clone)]
pub struct Difference {
    /// The id of the reading whose totals are taken away. None if the process is new.
    pub base: Option<String>,
    /// The nanoseconds that the difference covers, or 0 if that is unknown.
    pub duration: i64,
}

impl Difference {
    /// That of a reading which counts for nothing: it is its own base.
    pub fn nothing(id: &str) -> Self {
        Self { base: Some(id.to_owned()), duration: 0 }
    }
}

impl Part {
    pub(super) fn whole(profile: StoredProfile) -> Self {
        Self { profile, span: None, slice_id: None, duration: 0 }
    }

    pub fn id(&self) -> String {
        match self.span.as_ref().map(|span| &span.id).or(self.slice_id.as_ref()) {
            Some(piece) => format!("{}-{piece}", self.profile.info.id),
            None => self.profile.info.id.clone(),
        }
    }

    /// Whether its samples are those of one request or task, and not those of a stretch of time.
    pub fn is_one_transaction(&self) -> bool {
        self.span.is_some() || self.profile.info.transaction.is_some()
    }

    /// Whether its span goes on in another chunk.
    pub fn crosses_chunks(&self) -> bool {
        let ProfileInfo { start, end, .. } = self.profile.info;
        self.span.as_ref().is_some_and(|span| span.start < start || span.end > end)
    }

    pub fn time(&self) -> Range<i64> {
        let ProfileInfo { start, end, .. } = self.profile.info;
        self.span.as_ref().map_or(start..end, |span| start.max(span.start)..end.min(span.end))
    }
}

/// Some of a profile's samples in one sample type, as a row for each function.
pub struct PartRows {
    pub sample_type: SampleType,
    /// Whether `sample_type` is the profile's default one.
    pub is_default: bool,
    /// The labels that select the samples. They are empty for all of them.
    pub slice: Labels,
    /// For how many nanoseconds a process was watched. It is 0 if that is unknown, and for a single transaction.
    pub duration: i64,
    pub rows: Vec<Row>,
}

/// What one record of the archive adds to an index.
pub enum Entry {
    Profile {
        info: Box<ProfileInfo>,
        /// Those of totals are not among them, since they follow when the reading is settled.
        parts: Vec<PartRows>,
        /// Is set if the profile is a [`Reading`].
        meter: Option<String>,
        /// Further fingerprints that lead to its functions.
        aliases: Vec<(u32, Function)>,
    },
    Span {
        project_id: u64,
        expires: i64,
        span: Span,
    },
}

/// A number that says how far an index has followed the archive. Indexes store these codes.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// The hour, counted from 1970, before which all segments have been read.
    Watermark = 0,
    /// The event of the last deletion whose rows are gone.
    RowsDeleted = 1,
    /// The event of the last deletion that has been carried out in the archive too.
    ArchivePurged = 2,
}

/// The entries of one segment, on their way into an index.
pub struct IndexedSegment<'a> {
    pub key: SegmentKey,
    /// The sequence number that this one follows in its lane. It is 0 for the first.
    pub previous: u64,
    /// The day on which all of it expires. None if that is unknown, or if the segment is gone.
    pub expires: Option<i64>,
    /// Each comes with the bytes that its record takes in the segment.
    pub entries: Vec<(&'a Entry, Range<u64>)>,
}

impl<'a> IndexedSegment<'a> {
    /// It expires with its entries.
    pub fn new(key: SegmentKey, previous: u64, entries: Vec<(&'a Entry, Range<u64>)>) -> Self {
        Self {
            key,
            previous,
            expires: entries.first().map(|(entry, _)| entry.project_and_expiry().1),
            entries,
        }
    }
}

impl Entry {
    pub fn project_and_expiry(&self) -> (u64, i64) {
        match self {
            Self::Profile { info, .. } => (info.project_id, info.expires),
            Self::Span { project_id, expires, .. } => (*project_id, *expires),
        }
    }

    pub fn meter(&self) -> Option<&str> {
        if let Self::Profile { meter, .. } = self { meter.as_deref() } else { None }
    }

    /// Entries with the same identity count once. It is the project, a span's profiler, and the id.
    pub fn identity(&self) -> (u64, Option<&str>, &str) {
        match self {
            Self::Profile { info, .. } => (info.project_id, None, &info.id),
            Self::Span { project_id, span, .. } => (*project_id, Some(&span.profiler_id), &span.id),
        }
    }
}

/// Keeps only the microseconds, since further digits are noise from senders' floating-point seconds.
pub fn timestamp(nanoseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(nanoseconds / 1000).unwrap_or_default()
}

/// A time as the indexes hold it, or the nearest one that they can.
pub(super) fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Whether a profile's samples can be opened. Indexes store it in the columns `keeping` and `link`.
#[derive(Debug, Clone, PartialEq)]
pub enum Availability {
    /// They are in the archive.
    Stored,
    /// Only its summary is here. The text is a template for links to it, or empty.
    Linked(String),
    /// The sender kept no samples. The profile counts, but is no example.
    Discarded,
}

impl Availability {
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
    /// Makes one scope for each profiler among `entries`.
    pub fn covering<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<Self> {
        let mut extents = BTreeMap::new();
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
        if self.availability == Availability::Stored { self.profiler_id.as_ref() } else { None }
    }
}
