//! To pprof. Packages and `in_app` survive; the order of samples does not.

use std::io::Write;

use bytes::Bytes;
use flate2::write::GzEncoder;
use indexmap::{IndexMap, IndexSet};
use prost::Message;

use crate::formats::pprof::EXPORTED_ROLES;
use crate::formats::pprof_messages as proto;
use crate::model::{Profile, Selection, Unit};

/// Gzipped, as pprof's own files are. Each sample has its thread as the label `thread_id`.
pub fn pprof(profile: &Profile, selection: &Selection) -> std::io::Result<Vec<u8>> {
    let mut strings = IndexSet::from([String::new()]);
    let mut string = |text: &str| {
        strings.get_index_of(text).unwrap_or_else(|| strings.insert_full(text.to_owned()).0) as u64
    };
    let sample_type = &profile.sample_types[selection.sample_type];
    let unit = match sample_type.unit {
        Unit::Ns => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Objects | Unit::Samples => "count",
    };
    let start = profile.start.unwrap_or(0);
    let (from, to) =
        selection.time.as_ref().map_or((start, i64::MAX), |time| (time.start.max(start), time.end));
    let mut message = proto::Profile {
        sample_type: vec![proto::ValueType { name: string(&sample_type.name), unit: string(unit) }],
        time_nanos: from,
        duration_nanos: (start.saturating_add(profile.duration).min(to) - from).max(0),
        ..proto::Profile::default()
    };

    // Ids count from 1.
    for (id, info) in (1..).zip(&profile.functions) {
        let (name, start_line) = (string(&info.function.name), info.line.unwrap_or(0).into());
        message.function.push(proto::Function {
            id,
            name,
            system_name: name,
            filename: string(&info.file),
            start_line,
        });
    }
    let mut mappings = IndexSet::new();
    for (id, frame) in (1..).zip(&profile.frames) {
        let info = &profile.functions[frame.function as usize];
        let build_id =
            EXPORTED_ROLES.iter().find(|(role, _)| *role == frame.role).map_or("", |(_, build_id)| build_id);
        let mapping_id =
            mappings.insert_full((string(&info.function.package), string(build_id))).0 as u64 + 1;
        let line =
            proto::Line { function_id: u64::from(frame.function) + 1, line: info.line.unwrap_or(0).into() };
        message.location.push(proto::Location { id, mapping_id, address: 0, line: vec![line] });
    }
    message.mapping = (1..)
        .zip(mappings)
        .map(|(id, (filename, build_id))| proto::Mapping { id, filename, build_id, has_functions: true })
        .collect();

    // Messages concatenate, so the samples need not all be in memory at once.
    let mut file = GzEncoder::new(Vec::new(), flate2::Compression::default());
    file.write_all(&message.encode_to_vec())?;
    for (track, samples) in profile.select(selection) {
        let mut values = IndexMap::<_, i64>::new();
        samples.for_each(|sample| *values.entry(sample.stack).or_default() += sample.value);
        let thread = track.thread_id.as_deref().map(|id| (string("thread_id"), string(id)));
        for (stack, value) in values {
            let location_id = profile.frames_of(stack).map(|frame| u64::from(frame.0) + 1).collect();
            let label = thread.map(|(key, text)| proto::Label { key, text, number: 0 }).into_iter().collect();
            file.write_all(
                &proto::Profile {
                    sample: vec![proto::Sample { location_id, value: vec![value], label }],
                    ..proto::Profile::default()
                }
                .encode_to_vec(),
            )?;
        }
    }
    let string_table = strings.into_iter().map(Bytes::from).collect();
    file.write_all(&proto::Profile { string_table, ..proto::Profile::default() }.encode_to_vec())?;
    file.finish()
}
