//! The messages of pprof's `profile.proto`, as far as they are read or written here.
//!
//! Numbers named like texts are indexes into the string table.

use bytes::Bytes;
use prost::Message;

/// Written whole, but read field by field: samples decoded all at once take many times their size.
#[derive(Message)]
pub struct Profile {
    #[prost(message, repeated, tag = "1")]
    pub sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    pub sample: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    pub mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    pub location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    pub function: Vec<Function>,
    #[prost(bytes = "bytes", repeated, tag = "6")]
    pub string_table: Vec<Bytes>,
    #[prost(int64, tag = "9")]
    pub time_nanos: i64,
    #[prost(int64, tag = "10")]
    pub duration_nanos: i64,
    #[prost(uint64, tag = "14")]
    pub default_sample_type: u64,
}

pub const SAMPLE_TAG: u32 = 2;

#[derive(Message)]
pub struct ValueType {
    #[prost(uint64, tag = "1")]
    pub name: u64,
    #[prost(uint64, tag = "2")]
    pub unit: u64,
}

#[derive(Message)]
pub struct Sample {
    /// The leaf first.
    #[prost(uint64, repeated, tag = "1")]
    pub location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    pub value: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    pub label: Vec<Label>,
}

#[derive(Message)]
pub struct Label {
    #[prost(uint64, tag = "1")]
    pub key: u64,
    #[prost(uint64, tag = "2")]
    pub text: u64,
    #[prost(int64, tag = "3")]
    pub number: i64,
}

#[derive(Message)]
pub struct Mapping {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "5")]
    pub filename: u64,
    #[prost(uint64, tag = "6")]
    pub build_id: u64,
    #[prost(bool, tag = "7")]
    pub has_functions: bool,
}

#[derive(Message)]
pub struct Location {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub mapping_id: u64,
    #[prost(uint64, tag = "3")]
    pub address: u64,
    /// The innermost first; all but the last are inlined.
    #[prost(message, repeated, tag = "4")]
    pub line: Vec<Line>,
}

#[derive(Message)]
pub struct Line {
    #[prost(uint64, tag = "1")]
    pub function_id: u64,
    #[prost(int64, tag = "2")]
    pub line: i64,
}

#[derive(Message)]
pub struct Function {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub name: u64,
    #[prost(uint64, tag = "3")]
    pub system_name: u64,
    #[prost(uint64, tag = "4")]
    pub filename: u64,
    #[prost(int64, tag = "5")]
    pub start_line: i64,
}

/// One field of a message.
pub struct Field<'a> {
    pub tag: u32,
    /// With its key, so that it can be merged into a message.
    pub whole: &'a [u8],
    /// Empty unless the field has a length.
    pub payload: &'a [u8],
}

/// The fields of a message; the error is the offset of one that is damaged.
pub fn fields(message: &[u8]) -> impl Iterator<Item = Result<Field<'_>, usize>> {
    fn split(mut rest: &[u8]) -> Option<(Field<'_>, &[u8])> {
        let start = rest;
        let key = prost::encoding::decode_varint(&mut rest).ok().filter(|key| (8..1 << 32).contains(key))?;
        let length = match key & 7 {
            0 => prost::encoding::decode_varint(&mut rest).map(|_| 0).ok()?,
            1 => 8,
            2 => prost::decode_length_delimiter(&mut rest).ok()?,
            5 => 4,
            _ => return None,
        };
        let (payload, rest) = rest.split_at_checked(length)?;
        Some((Field { tag: (key >> 3) as u32, whole: &start[..start.len() - rest.len()], payload }, rest))
    }

    let mut rest = message;
    std::iter::from_fn(move || {
        let (offset, current) = (message.len() - rest.len(), std::mem::take(&mut rest));
        (!current.is_empty()).then(|| {
            let (field, after) = split(current).ok_or(offset)?;
            rest = after;
            Ok(field)
        })
    })
}
