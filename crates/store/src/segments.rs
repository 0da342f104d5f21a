//! Segments of profiles in the archive: many records in one durable write.
//!
//! A segment is `profiles/HOUR/NODE/SEQUENCE.seg`, and holds records of one project and expiry day.
//! A record is a 32-bit little-endian length, then a zstd frame with a checksum around one line of
//! JSON and the profile's own bytes.
//!
//! The first record begins with the segment's *seal*, which has its size and a hash of its name. A record that
//! was deleted is *blank*: it keeps its length, so that no other record moves. Both are frames that zstd skips.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use jiff::Timestamp;
use object_store::path::Path;
use perftrail_model::{Convert, ProfileOverrides};
use perftrail_profile::{Counts, Span};
use serde::{Deserialize, Serialize};
use zstd::bulk::Compressor;

use crate::archive::{Archive, content_hash};
use crate::error::StoreError;
use crate::forms::{Stored, as_stored};
use crate::segment_key::ROOT;
pub use crate::segment_key::{Lane, SegmentKey};

/// Ingest is bound by CPU, and higher levels gain little on profiles.
const ZSTD_LEVEL: i32 = 1;
/// The size of the length in front of each record.
const LENGTH_BYTES: usize = 4;
/// Begins a frame that zstd skips. Its length follows, in four bytes.
const SKIPPABLE: [u8; 4] = [0x50, 0x2a, 0x4d, 0x18];
const SEAL_BYTES: usize = 24;

/// Where a record is: a range of bytes in a segment.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub segment: SegmentKey,
    pub bytes: Range<u64>,
}

impl Location {
    /// The bytes that the record takes, compressed.
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

/// The first line of a record, with what the profile's own bytes cannot tell. Its JSON
/// is a stored format: only ever add to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    pub project_id: u64,
    /// The first day, counted from 1970, on which the record is gone.
    pub expires: i64,
    /// The last event that its writer knew of. It tells a profile that was sent again from one that was deleted.
    #[serde(default)]
    pub after_event: u64,
    #[serde(flatten)]
    pub subject: Subject,
}

/// What a record holds. Its JSON is a stored format too.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The body is a profile, as it was sent.
    Profile {
        id: String,
        /// Nanoseconds since 1970.
        start: i64,
        retention_days: u16,
        /// The body is the payload of an envelope's item, so its format needs no guessing.
        from_envelope: bool,
        #[serde(rename = "given", with = "as_stored")]
        overrides: Box<ProfileOverrides>,
    },
    /// The body is empty.
    Span(#[serde(with = "as_stored")] Span),
    /// The body is a `profiles-call-tree` message.
    Summary {
        id: String,
        retention_days: u16,
        /// The template for a link to the profile itself. It may be empty.
        link: String,
    },
}

impl Subject {
    /// None for a span.
    pub fn profile_id(&self) -> Option<&str> {
        match self {
            Self::Profile { id, .. } | Self::Summary { id, .. } => Some(id),
            Self::Span(_) => None,
        }
    }
}

/// One profile, span or summary in a segment.
pub struct Record {
    pub head: Head,
    pub body: Bytes,
}

impl Record {
    /// Its frame, without the length in front.
    pub fn encode(&self) -> Result<Vec<u8>, StoreError> {
        // Setting a compressor up costs as much as using it, so they are reused.
        static IDLE: Mutex<Vec<Compressor>> = Mutex::new(Vec::new());
        let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);

        let plain = [&serde_json::to_vec(&self.head)?[..], b"\n", &self.body].concat();
        let reused = idle().pop();
        let mut compressor = reused.map_or_else(|| Compressor::new(ZSTD_LEVEL), Ok)?;
        compressor.include_checksum(true)?;
        let frame = compressor.compress(&plain)?;
        idle().push(compressor);
        Ok(frame)
    }

    /// None for a blank.
    fn decode(encoded: &[u8], location: &Location) -> Result<Option<Self>, StoreError> {
        let decode = || -> std::io::Result<Option<Self>> {
            if encoded.len() as u64 != location.size() {
                return Err(std::io::Error::other("it is cut off"));
            }
            let frames = encoded.get(LENGTH_BYTES..).unwrap_or_default();
            let plain = Bytes::from(zstd::decode_all(frames)?);
            if plain.is_empty() && frames.starts_with(&SKIPPABLE) {
                return Ok(None);
            }
            let line_end =
                plain.iter().position(|&byte| byte == b'\n').ok_or(std::io::ErrorKind::UnexpectedEof)?;
            Ok(Some(Self {
                head: serde_json::from_slice(&plain[..line_end])?,
                body: plain.slice(line_end + 1..),
            }))
        };
        decode().map_err(|problem| {
            let problem = format!("the record at byte {}: {problem}", location.bytes.start);
            StoreError::damaged(&location.segment, problem)
        })
    }
}

/// The id of a profile that has none of its own. It follows from its content and what was given with it,
/// and never from the clock, so that sending it again changes nothing.
pub fn content_id(content: &[u8], overrides: &ProfileOverrides) -> Result<String, StoreError> {
    let ProfileOverrides { service, environment, release, at, until, sender, counts, labels, .. } = overrides;
    let counts: <Option<Counts> as Stored>::Form = counts.convert();
    let mut identity = serde_json::to_vec(&(
        content_hash(content),
        service,
        environment,
        release,
        at,
        until,
        sender,
        counts,
    ))?;
    // A sender's labels are in `sender` already, and a profile without any keeps the id that it always had.
    if sender.is_none() && !labels.is_empty() {
        identity.extend(serde_json::to_vec(labels)?);
    }
    Ok(content_hash(&identity)[..32].to_owned())
}

/// The bytes of one segment.
pub struct Segment {
    key: SegmentKey,
    bytes: Bytes,
}

impl Segment {
    /// Each record with its location, and without the blanks. Only a damaged length hides later ones.
    pub fn records(&self) -> impl Iterator<Item = Result<(Location, Record), StoreError>> {
        let records = self.ranges().filter_map(|range| {
            let location = self.location(&range);
            let encoded = &self.bytes[range.start..range.end.min(self.bytes.len())];
            Record::decode(encoded, &location).map(|record| Some((location, record?))).transpose()
        });
        self.check_seal().err().map(Err).into_iter().chain(records)
    }

    /// The first release wrote no seal.
    fn is_sealed(&self) -> bool {
        self.bytes.get(LENGTH_BYTES..).is_some_and(|frames| frames.starts_with(&SKIPPABLE))
            && self.bytes.get(LENGTH_BYTES + 8).is_some_and(|first| *first != 0)
    }

    fn check_seal(&self) -> Result<(), StoreError> {
        if self.is_sealed() && !self.bytes[LENGTH_BYTES..].starts_with(&seal(&self.key, self.bytes.len())) {
            return Err(StoreError::damaged(
                &self.key,
                "its size or its name is not what it was written with",
            ));
        }
        Ok(())
    }

    fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let range_at = |start: usize| {
            let rest = &self.bytes[start..];
            let length = match rest.first_chunk().map(|length| u32::from_le_bytes(*length)) {
                // Zeros would pass for millions of empty records, so all the rest counts as one.
                None | Some(0) => rest.len().max(LENGTH_BYTES),
                Some(frame_bytes) => LENGTH_BYTES + frame_bytes as usize,
            };
            start..start + length
        };
        // An empty segment is reported as one damaged record.
        std::iter::successors(Some(range_at(0)), move |last| {
            (last.end < self.bytes.len()).then(|| range_at(last.end))
        })
    }

    fn location(&self, range: &Range<usize>) -> Location {
        Location { segment: self.key.clone(), bytes: range.start as u64..range.end as u64 }
    }
}

/// Its content never begins with a zero, as that of a blank does.
fn seal(key: &SegmentKey, segment_bytes: usize) -> Vec<u8> {
    let name = content_hash(key.to_string().as_bytes());
    skippable_frame(&[&name.as_bytes()[..8], &(segment_bytes as u64).to_le_bytes()].concat())
}

fn skippable_frame(content: &[u8]) -> Vec<u8> {
    [&SKIPPABLE[..], &(content.len() as u32).to_le_bytes(), content].concat()
}

/// A segment with these frames, and the bytes that each record takes in it.
fn pack(key: &SegmentKey, frames: &[&[u8]]) -> (Vec<u8>, Vec<Range<u64>>) {
    let size = SEAL_BYTES + frames.iter().map(|frame| LENGTH_BYTES + frame.len()).sum::<usize>();
    let mut bytes = Vec::with_capacity(size);
    let mut ranges = Vec::new();
    let mut seal = seal(key, size);
    for frame in frames {
        let start = bytes.len() as u64;
        bytes.extend(((seal.len() + frame.len()) as u32).to_le_bytes());
        bytes.append(&mut seal);
        bytes.extend_from_slice(frame);
        ranges.push(start..bytes.len() as u64);
    }
    (bytes, ranges)
}

impl Archive {
    /// Takes the frames of [`Record::encode`], and returns the bytes that each record takes in the segment.
    pub fn put_segment(&self, key: &SegmentKey, frames: &[&[u8]]) -> Result<Vec<Range<u64>>, StoreError> {
        let (bytes, ranges) = pack(key, frames);
        if self.create(&key.path(), bytes.into())? {
            Ok(ranges)
        } else {
            Err(StoreError::damaged(key, "it exists already"))
        }
    }

    /// None when there is no such segment.
    pub fn segment(&self, key: &SegmentKey) -> Result<Option<Segment>, StoreError> {
        Ok(self.get(&key.path())?.map(|bytes| Segment { key: key.clone(), bytes }))
    }

    pub fn has_segment(&self, key: &SegmentKey) -> Result<bool, StoreError> {
        self.has(&key.path())
    }

    pub fn record(&self, location: &Location) -> Result<Record, StoreError> {
        let record =
            Record::decode(&self.get_range(&location.segment.path(), location.bytes.clone())?, location)?;
        record.ok_or_else(|| StoreError::damaged(&location.segment, "the profile has been deleted from it"))
    }

    /// Overwrites the records that `is_deleted` picks. The segment itself stays until it expires, so that it
    /// does not pass for lost.
    pub fn blank_records(
        &self,
        key: &SegmentKey,
        is_deleted: impl Fn(&Head) -> bool,
    ) -> Result<(), StoreError> {
        let Some(segment) = self.segment(key)? else { return Ok(()) };
        let mut deleted = Vec::new();
        let mut has_others = false;
        for record in segment.records() {
            match record {
                Ok((location, record)) if is_deleted(&record.head) => deleted.push(location.bytes),
                _ => has_others = true,
            }
        }
        if deleted.is_empty() {
            return Ok(());
        }
        if !has_others {
            return self.put(&key.path(), pack(key, &[&[]]).0.into());
        }
        let mut bytes = segment.bytes.to_vec();
        for Range { start, end } in deleted {
            let kept = LENGTH_BYTES + if start == 0 && segment.is_sealed() { SEAL_BYTES } else { 0 };
            let frame = &mut bytes[start as usize + kept..end as usize];
            frame.copy_from_slice(&skippable_frame(&vec![0; frame.len() - skippable_frame(&[]).len()]));
        }
        self.put(&key.path(), bytes.into())
    }

    pub(crate) fn is_blank_segment(&self, path: &Path) -> Result<bool, StoreError> {
        let blank_bytes = LENGTH_BYTES + SEAL_BYTES;
        let first_length = (SEAL_BYTES as u32).to_le_bytes();
        Ok(self
            .get(path)?
            .is_some_and(|bytes| bytes.len() == blank_bytes && bytes.starts_with(&first_length)))
    }

    pub fn delete_segment(&self, key: &SegmentKey) -> Result<(), StoreError> {
        self.delete(&key.path())
    }

    /// The lanes from `first_hour` on, oldest first.
    pub fn lanes(&self, first_hour: i64) -> Result<Vec<Lane>, StoreError> {
        self.lanes_below(ROOT, first_hour)
    }

    /// The hour of the latest lane.
    pub fn last_hour(&self) -> Result<Option<i64>, StoreError> {
        Ok(self.children(&Path::from(ROOT))?.iter().rev().find_map(|folder| hour_of(folder)))
    }

    /// As [`Self::lanes`], for any folder that has `HOUR/NODE` below it.
    pub(crate) fn lanes_below(&self, root: &str, first_hour: i64) -> Result<Vec<Lane>, StoreError> {
        let mut lanes = Vec::new();
        for folder in self.children(&Path::from(root))? {
            if let Some(hour) = hour_of(&folder).filter(|hour| *hour >= first_hour) {
                let nodes = self.children(&Path::from(format!("{root}/{folder}")))?;
                lanes.extend(nodes.into_iter().map(|node| Lane { hour, node }));
            }
        }
        Ok(lanes)
    }

    /// The numbers of a lane's segments beyond `after`, ascending. Retention leaves gaps in them.
    pub fn sequences(&self, lane: &Lane, after: u64) -> Result<Vec<u64>, StoreError> {
        let objects = self.list(&Path::from(format!("{ROOT}/{lane}")), Some(&lane.segment(after).path()))?;
        let number_of = |path: &Path| path.filename()?.strip_suffix(".seg")?.parse().ok();
        let mut sequences: Vec<_> = objects.iter().filter_map(|object| number_of(&object.location)).collect();
        sequences.sort_unstable();
        Ok(sequences)
    }
}

fn hour_of(folder: &str) -> Option<i64> {
    Some(format!("{folder}:00:00Z").parse::<Timestamp>().ok()?.as_second() / 3600)
}
