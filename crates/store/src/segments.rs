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
use perftrail_model::{Convert, ProfileOverrides};
use perftrail_profile::{Counts, Span};
use serde::{Deserialize, Serialize};
use zstd::bulk::Compressor;

use crate::archive::{Archive, content_hash};
use crate::error::StoreError;
use crate::forms::{Stored, as_stored};

const ROOT: &str = "profiles";
/// Ingest is bound by CPU, and higher levels gain little on profiles.
const ZSTD_LEVEL: i32 = 1;
/// The size of the length in front of each record.
const LENGTH_BYTES: usize = 4;

/// The segments that one process wrote in one hour. They are numbered from 1, so a reader can probe for
/// the next one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Lane {
    /// Hours since 1970.
    pub hour: i64,
    /// A random name, which the process chooses anew for each lane.
    pub node: String,
}

/// The name of one segment.
#[derive(Debug, Clone, PartialEq)]
pub struct SegmentKey {
    pub lane: Lane,
    pub sequence: u64,
}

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

/// One profile, span or summary in a segment.
pub struct Record {
    pub head: Head,
    pub body: Bytes,
}

impl Record {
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
        Ok([&(frame.len() as u32).to_le_bytes()[..], &frame].concat())
    }

    fn decode(encoded: &[u8], location: &Location) -> Result<Self, StoreError> {
        let decode = || -> std::io::Result<Self> {
            let plain = Bytes::from(zstd::decode_all(encoded.get(LENGTH_BYTES..).unwrap_or_default())?);
            let line_end =
                plain.iter().position(|&byte| byte == b'\n').ok_or(std::io::ErrorKind::UnexpectedEof)?;
            Ok(Self { head: serde_json::from_slice(&plain[..line_end])?, body: plain.slice(line_end + 1..) })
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

/// The records of one segment, each with its location. Only a damaged length hides later ones.
pub struct Records {
    segment: SegmentKey,
    bytes: Bytes,
    offset: usize,
}

impl Iterator for Records {
    type Item = (Location, Result<Record, StoreError>);

    fn next(&mut self) -> Option<Self::Item> {
        let rest = self.bytes.get(self.offset..)?;
        // An empty segment is reported as one damaged record.
        if rest.is_empty() && self.offset > 0 {
            return None;
        }
        let length = match rest.first_chunk().map(|length| u32::from_le_bytes(*length)) {
            // Zeros would pass for millions of empty records, so all the rest counts as one.
            None | Some(0) => rest.len().max(LENGTH_BYTES),
            Some(frame_bytes) => LENGTH_BYTES + frame_bytes as usize,
        };
        let location = Location {
            segment: self.segment.clone(),
            bytes: self.offset as u64..(self.offset + length) as u64,
        };
        let record = Record::decode(&rest[..length.min(rest.len())], &location);
        self.offset += length;
        Some((location, record))
    }
}

impl Archive {
    pub fn put_segment(&self, key: &SegmentKey, records: Vec<u8>) -> Result<(), StoreError> {
        if self.create(&key.path(), records.into())? {
            Ok(())
        } else {
            Err(StoreError::damaged(key, "it exists already"))
        }
    }

    /// None when there is no such segment.
    pub fn segment(&self, key: &SegmentKey) -> Result<Option<Records>, StoreError> {
        Ok(self.get(&key.path())?.map(|bytes| Records { segment: key.clone(), bytes, offset: 0 }))
    }

    pub fn record(&self, location: &Location) -> Result<Record, StoreError> {
        Record::decode(&self.get_range(&location.segment.path(), location.bytes.clone())?, location)
    }

    pub fn delete_segment(&self, key: &SegmentKey) -> Result<(), StoreError> {
        self.delete(&key.path())
    }

    /// The lanes from `first_hour` on, oldest first.
    pub fn lanes(&self, first_hour: i64) -> Result<Vec<Lane>, StoreError> {
        let mut lanes = Vec::new();
        for folder in self.children(&Path::from(ROOT))? {
            let Ok(start) = format!("{folder}:00:00Z").parse::<Timestamp>() else { continue };
            let hour = start.as_second() / 3600;
            if hour >= first_hour {
                let nodes = self.children(&Path::from(hour_folder(hour)))?;
                lanes.extend(nodes.into_iter().map(|node| Lane { hour, node }));
            }
        }
        Ok(lanes)
    }

    /// The numbers of a lane's segments, ascending. Retention leaves gaps in them.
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
