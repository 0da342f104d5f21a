//! Exports to pprof. Packages and `in_app` survive a round trip, but the order of samples does not.

use std::io::Write;

use bytes::Bytes;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use prost::Message;

use crate::formats::pprof_messages::{self as proto, exported_build_id};
use crate::model::{Profile, Sample, Selection, StackId};
use crate::sample_type::Unit;

/// Writes a pprof file, gzipped as pprof's own are. Each sample has its thread as the label `thread_id`.
pub fn pprof(profile: &Profile, selection: &Selection) -> std::io::Result<Vec<u8>> {
    let mut strings = StringTable::new();
    let mut tables = header(profile, selection, &mut strings);
    add_functions(&mut tables, profile, &mut strings);
    add_locations(&mut tables, profile, &mut strings);

    // Concatenated protobuf messages read as one, so the samples need not all be in memory at once.
    let mut file = GzEncoder::new(Vec::new(), flate2::Compression::default());
    file.write_all(&tables.encode_to_vec())?;
    for (track, samples) in profile.select(selection) {
        let thread_label = track.thread_id.as_deref().map(|id| proto::Label {
            key: strings.intern("thread_id"),
            text: strings.intern(id),
            number: 0,
        });
        for (stack, value) in sum_by_stack(samples) {
            let sample = proto::Sample {
                location_id: profile.frames_of(stack).map(|frame| id_of(frame.0)).collect(),
                value: vec![value],
                label: thread_label.into_iter().collect(),
            };
            let part = proto::Profile { sample: vec![sample], ..proto::Profile::default() };
            file.write_all(&part.encode_to_vec())?;
        }
    }
    let string_table = strings.0.into_iter().map(Bytes::from).collect();
    file.write_all(&proto::Profile { string_table, ..proto::Profile::default() }.encode_to_vec())?;
    file.finish()
}

/// pprof's table of strings, whose first entry must be the empty one.
struct StringTable(IndexSet<String>);

impl StringTable {
    fn new() -> Self {
        Self(IndexSet::from([String::new()]))
    }

    fn intern(&mut self, text: &str) -> u64 {
        self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.to_owned()).0) as u64
    }
}

/// pprof's ids count from 1, because 0 means none.
fn id_of(index: u32) -> u64 {
    u64::from(index) + 1
}

/// A message with the selection's sample type and time, and nothing else.
fn header(profile: &Profile, selection: &Selection, strings: &mut StringTable) -> proto::Profile {
    let sample_type = &profile.sample_types[selection.sample_type];
    let unit = match sample_type.unit {
        Unit::Ns => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Objects | Unit::Samples => "count",
    };
    let value_type = proto::ValueType { name: strings.intern(&sample_type.name), unit: strings.intern(unit) };

    let mut start = profile.start.unwrap_or(0);
    let mut end = start.saturating_add(profile.duration);
    if let Some(time) = &selection.time {
        start = start.max(time.start);
        end = end.min(time.end);
    }
    proto::Profile {
        sample_type: vec![value_type],
        time_nanos: start,
        // With a duration, a snapshot would be taken for the difference of two.
        duration_nanos: if sample_type.is_snapshot() { 0 } else { (end - start).max(0) },
        ..proto::Profile::default()
    }
}

fn add_functions(tables: &mut proto::Profile, profile: &Profile, strings: &mut StringTable) {
    for (id, info) in (1..).zip(&profile.functions) {
        let name = strings.intern(&info.function.name);
        tables.function.push(proto::Function {
            id,
            name,
            system_name: name,
            filename: strings.intern(&info.file),
            start_line: info.line.unwrap_or(0).into(),
        });
    }
}

/// Adds a location for each frame. Its mapping has the package as its file, and the role as its build id.
fn add_locations(tables: &mut proto::Profile, profile: &Profile, strings: &mut StringTable) {
    let mut mappings = IndexSet::new();
    for (id, frame) in (1..).zip(&profile.frames) {
        let info = &profile.functions[frame.function as usize];
        let filename = strings.intern(&info.function.package);
        let build_id = strings.intern(exported_build_id(frame.role));
        let mapping_id = id_of(mappings.insert_full((filename, build_id)).0 as u32);
        let number = frame.line.map(u32::from).or(info.line).unwrap_or(0);
        let line = proto::Line { function_id: id_of(frame.function), line: number.into() };
        tables.location.push(proto::Location { id, mapping_id, address: 0, line: vec![line] });
    }
    for (id, (filename, build_id)) in (1..).zip(mappings) {
        tables.mapping.push(proto::Mapping { id, filename, build_id, has_functions: true });
    }
}

fn sum_by_stack(samples: impl Iterator<Item = Sample>) -> IndexMap<StackId, i64> {
    let mut sums = IndexMap::new();
    for sample in samples {
        *sums.entry(sample.stack).or_default() += sample.value;
    }
    sums
}
