//! The messages of OpenTelemetry's profiles, version 1.10 and later, as far as they are read.
//!
//! A number that is named like a text or a message is an index into the dictionary, where 0 means none.
//! Lists that can be long stay as bytes, and are decoded one entry at a time.

use bytes::Bytes;
use prost::{Message, Oneof};

/// An `ExportProfilesServiceRequest`, or a file of `ProfilesData`, which has the same fields.
#[derive(Message)]
pub struct Request {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub resource_profiles: Vec<Bytes>,
    #[prost(bytes = "bytes", tag = "2")]
    pub dictionary: Bytes,
}

/// The tables that all profiles of a request share.
#[derive(Message)]
pub struct Dictionary {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub mappings: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub locations: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    pub functions: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub strings: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "6")]
    pub attributes: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "7")]
    pub stacks: Vec<Bytes>,
}

/// The profiles of one process or service.
#[derive(Message)]
pub struct ResourceProfiles {
    #[prost(bytes = "bytes", tag = "1")]
    pub resource: Bytes,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub scope_profiles: Vec<Bytes>,
}

/// What was profiled.
#[derive(Message)]
pub struct Resource {
    #[prost(message, repeated, tag = "1")]
    pub attributes: Vec<KeyValue>,
}

/// The profiles of one profiler.
#[derive(Message)]
pub struct ScopeProfiles {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub profiles: Vec<Bytes>,
}

/// The samples of one sample type.
#[derive(Message)]
pub struct Profile {
    #[prost(message, optional, tag = "1")]
    pub sample_type: Option<ValueType>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub samples: Vec<Bytes>,
    #[prost(fixed64, tag = "3")]
    pub time_unix_nano: u64,
    #[prost(uint64, tag = "4")]
    pub duration_nano: u64,
    #[prost(message, optional, tag = "5")]
    pub period_type: Option<ValueType>,
    #[prost(int64, tag = "6")]
    pub period: i64,
    #[prost(uint32, repeated, tag = "11")]
    pub attributes: Vec<u32>,
}

/// What a value measures.
#[derive(Clone, Copy, Message)]
pub struct ValueType {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(uint32, tag = "2")]
    pub unit: u32,
}

/// A stack with its values. Without any, each timestamp counts as 1.
#[derive(Message)]
pub struct Sample {
    #[prost(uint32, tag = "1")]
    pub stack: u32,
    #[prost(uint32, repeated, tag = "2")]
    pub attributes: Vec<u32>,
    /// It is not used, but version 1.9 has a list here, which thus fails to decode.
    #[prost(uint32, tag = "3")]
    pub link: u32,
    #[prost(int64, repeated, tag = "4")]
    pub values: Vec<i64>,
    #[prost(fixed64, repeated, tag = "5")]
    pub timestamps: Vec<u64>,
}

/// A stack, with its leaf first.
#[derive(Message)]
pub struct Stack {
    #[prost(uint32, repeated, tag = "1")]
    pub locations: Vec<u32>,
}

/// An address, with its inlined frames first.
#[derive(Message)]
pub struct Location {
    #[prost(uint32, tag = "1")]
    pub mapping: u32,
    #[prost(uint64, tag = "2")]
    pub address: u64,
    #[prost(message, repeated, tag = "3")]
    pub lines: Vec<Line>,
}

/// One frame of a location.
#[derive(Message)]
pub struct Line {
    #[prost(uint32, tag = "1")]
    pub function: u32,
    #[prost(int64, tag = "2")]
    pub line: i64,
}

/// A binary.
#[derive(Message)]
pub struct Mapping {
    #[prost(uint32, tag = "4")]
    pub filename: u32,
}

/// A function's names and its place in the source.
#[derive(Message)]
pub struct Function {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(uint32, tag = "2")]
    pub system_name: u32,
    #[prost(uint32, tag = "3")]
    pub filename: u32,
    #[prost(int64, tag = "4")]
    pub start_line: i64,
}

/// An attribute in the dictionary.
#[derive(Message)]
pub struct Attribute {
    #[prost(uint32, tag = "1")]
    pub key: u32,
    #[prost(message, optional, tag = "2")]
    pub value: Option<AnyValue>,
}

/// An attribute of a resource. Its key is either written out, or in the dictionary.
#[derive(Message)]
pub struct KeyValue {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, optional, tag = "2")]
    pub value: Option<AnyValue>,
    #[prost(uint32, tag = "3")]
    pub key_index: u32,
}

/// An attribute's value.
#[derive(Message)]
pub struct AnyValue {
    #[prost(oneof = "Value", tags = "1, 2, 3, 8")]
    pub value: Option<Value>,
}

/// The kinds of value that can be a label's.
#[derive(Oneof)]
pub enum Value {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(int64, tag = "3")]
    Number(i64),
    #[prost(uint32, tag = "8")]
    TextIndex(u32),
}
