//! Writes pprof files as Go does, with as much of `profile.proto` as that takes.

use indexmap::IndexSet;
use jiff::Timestamp;
use prost::Message;

use crate::program::Program;
use crate::stacks::Frame;

/// The nanoseconds between two samples of Go's CPU profiler.
pub const CPU_TICK: i64 = 10_000_000;

/// What the values of a profile measure.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Cpu,
    Heap,
}

/// `values` has stacks, the root first, each with its nanoseconds or bytes.
pub fn encode(program: &Program, kind: Kind, start: Timestamp, values: &[(&[Frame], i64)]) -> Vec<u8> {
    let mut profile = Profile { time_nanos: start.as_nanosecond() as i64, ..Profile::default() };
    profile.add_string("");
    let (name, unit) = match kind {
        Kind::Cpu => ("cpu", "nanoseconds"),
        Kind::Heap => ("inuse_space", "bytes"),
    };
    profile.sample_type = vec![ValueType { name: profile.add_string(name), unit: profile.add_string(unit) }];
    if kind == Kind::Cpu {
        profile.duration_nanos = values.iter().map(|(_, value)| value).sum();
    }

    let mut frames = IndexSet::new();
    for (stack, value) in values {
        let location_id = stack.iter().rev().map(|frame| id_at(frames.insert_full(*frame).0)).collect();
        profile.sample.push(Sample { location_id, value: vec![*value] });
    }
    let mut functions = IndexSet::new();
    for (position, frame) in frames.iter().enumerate() {
        let function_id = id_at(functions.insert_full(frame.function).0);
        let line = vec![Line { function_id, line: frame.line.into() }];
        profile.location.push(Location { id: id_at(position), line });
    }
    for (position, function) in functions.iter().map(|id| program.function(*id)).enumerate() {
        let name = profile.add_string(&function.full_name());
        let filename = profile.add_string(function.file);
        profile.function.push(Function { id: id_at(position), name, filename });
    }
    profile.encode_to_vec()
}

/// pprof's ids count from 1.
fn id_at(position: usize) -> u64 {
    position as u64 + 1
}

/// In it and its parts, a number that is named like a text is an index into `string_table`.
#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
}

impl Profile {
    fn add_string(&mut self, text: &str) -> u64 {
        self.string_table.push(text.to_owned());
        self.string_table.len() as u64 - 1
    }
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    filename: u64,
}
