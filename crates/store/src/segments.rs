//! Segments of profiles in the archive: many records in one durable write.
//!
//! A segment is `profiles/HOUR/NODE/SEQUENCE.seg`, and holds records of one project and expiry day.
//! A record is a 32-bit little-endian length, then a zstd frame with a checksum around one line of
//! JSON and the profile's own bytes.

use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use jiff::Timestamp;
use object_store::path::Path;
use perftrail_profile::{Counts, Span};
use serde::{Deserialize, Serialize};
use zstd::bulk::Compressor;

use crate::archive::Archive;
use crate::error::StoreError;

const ROOT: &str = "profiles";
/// Ingest is bound by CPU, and higher levels gain little on profiles.
const ZSTD_LEVEL: i32 = 1;

/// One process's segments of one hour, numbered from 1.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Lane {
    /// Hours since 1970.
    pub hour: i64,
    pub node: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SegmentKey {
    pub lane: Lane,
    pub sequence: u64,
}

/// Where a record is.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub segment: SegmentKey,
    pub bytes: Range<u64>,
}

/// What the bytes of a record cannot tell. Its JSON is a stored format: only ever add to it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    pub project_id: u64,
    /// The first day, counted from 1970, on which the record is gone.
    pub expires: i64,
    #[serde(flatten)]
    pub subject: Subject,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// `start` is in nanoseconds since 1970.
    Profile {
        id: String,
        start: i64,
        retention_days: u16,
        /// The bytes are the payload of an envelope's item, so their format needs no guessing.
        from_envelope: bool,
        given: Box<ProfileOverrides>,
    },
    Span(Span),
    /// The bytes are a `profiles-call-tree` message.
    Summary {
        id: String,
        retention_days: u16,
        link: String,
    },
}

/// What came with a profile, and beats what the profile itself says.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProfileOverrides {
    pub service: Option<String>,
    pub environment: Option<String>,
    pub release: Option<String>,
    pub at: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Labels such as the host, which tell apart senders whose profiles happen to be equal.
    pub sender: Option<String>,
    pub in_app: Vec<String>,
    pub counts: Option<Counts>,
}

pub struct Record {
    pub head: Head,
    pub body: Bytes,
}

impl Record {
    pub fn encode(&self) -> Result<Vec<u8>, StoreError> {
        let plain = [&serde_json::to_vec(&self.head)?[..], b"\n", &self.body].concat();
        // Setting one up costs as much as using it.
        static IDLE: Mutex<Vec<Compressor>> = Mutex::new(Vec::new());
        let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let mut compressor = reused.map_or_else(|| Compressor::new(ZSTD_LEVEL), Ok)?;
        compressor.include_checksum(true)?;
        let frame = compressor.compress(&plain)?;
        idle().push(compressor);
        Ok([&(frame.len() as u32).to_le_bytes()[..], &frame].concat())
    }

    fn decode(encoded: &[u8], location: &Location) -> Result<Self, StoreError> {
        let decode = || -> std::io::Result<Self> {
            let plain = Bytes::from(zstd::decode_all(encoded.get(4..).unwrap_or_default())?);
            let line_end =
                plain.iter().position(|&byte| byte == b'\n').ok_or(std::io::ErrorKind::UnexpectedEof)?;
            Ok(Self { head: serde_json::from_slice(&plain[..line_end])?, body: plain.slice(line_end + 1..) })
        };
        decode().map_err(|problem| {
            StoreError::damaged(
                &location.segment,
                format_args!("the record at byte {}: {problem}", location.bytes.start),
            )
        })
    }
}

/// A record in a segment, or why it cannot be read.
type Found = (Location, Result<Record, StoreError>);

impl Archive {
    pub fn put_segment(&self, key: &SegmentKey, records: Vec<u8>) -> Result<(), StoreError> {
        if self.create(&key.path(), records.into())? {
            Ok(())
        } else {
            Err(StoreError::damaged(key, "it exists already"))
        }
    }

    /// None when there is no such segment.
    pub fn segment(
        &self,
        key: &SegmentKey,
    ) -> Result<Option<impl Iterator<Item = Found> + use<>>, StoreError> {
        let (segment, mut start) = (key.clone(), 0);
        Ok(self.get(&key.path())?.map(|bytes| {
            std::iter::from_fn(move || {
                let rest = bytes.get(start..).filter(|rest| !rest.is_empty() || start == 0)?;
                let length = rest.first_chunk().map_or(4, |length| 4 + u32::from_le_bytes(*length) as usize);
                // Zeros would pass for millions of empty records.
                let length = if length == 4 { rest.len().max(4) } else { length };
                let location =
                    Location { segment: segment.clone(), bytes: start as u64..(start + length) as u64 };
                start += length;
                let record = Record::decode(&rest[..length.min(rest.len())], &location);
                Some((location, record))
            })
        }))
    }

    pub fn record(&self, location: &Location) -> Result<Record, StoreError> {
        Record::decode(&self.get_range(&location.segment.path(), location.bytes.clone())?, location)
    }

    pub fn delete_segment(&self, key: &SegmentKey) -> Result<(), StoreError> {
        self.delete(&key.path())
    }

    /// The lanes from `first_hour` on, oldest first.
    pub fn lanes(&self, first_hour: i64) -> Result<Vec<Lane>, StoreError> {
        let hour_of =
            |name: &String| Some(format!("{name}:00:00Z").parse::<Timestamp>().ok()?.as_second() / 3600);
        let mut lanes = Vec::new();
        for hour in
            self.children(&Path::from(ROOT))?.iter().filter_map(hour_of).filter(|hour| *hour >= first_hour)
        {
            lanes.extend(
                self.children(&Path::from(hour_folder(hour)))?.into_iter().map(|node| Lane { hour, node }),
            );
        }
        Ok(lanes)
    }

    /// Ascending; retention leaves gaps.
    pub fn sequences(&self, lane: &Lane) -> Result<Vec<u64>, StoreError> {
        let names = self.children(&Path::from(format!("{}/{}", hour_folder(lane.hour), lane.node)))?;
        Ok(names.iter().filter_map(|name| name.strip_suffix(".seg")?.parse().ok()).collect())
    }
}

impl SegmentKey {
    fn path(&self) -> Path {
        Path::from(self.to_string())
    }
}

impl fmt::Display for SegmentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{:010}.seg", hour_folder(self.lane.hour), self.lane.node, self.sequence)
    }
}

fn hour_folder(hour: i64) -> String {
    format!("{ROOT}/{}", Timestamp::from_second(hour * 3600).unwrap_or_default().strftime("%Y-%m-%dT%H"))
}
