//! Reads pprof, with every sample type, inlined frames and labels.
//!
//! Samples may come before the tables that they refer to, so the file is read twice: first for the tables
//! (`pprof_tables`, `pprof_locations`), then for the samples, one at a time.

use prost::Message;

use super::options::ReadOptions;
use super::pprof_locations::Locations;
use super::pprof_messages::{self as proto, LAST_TAG, SAMPLE_TAG, fields};
use super::pprof_sample_types::read_sample_types;
use super::pprof_tables::{FORMAT, Strings, read_tables};
use super::tracks::{LabelSet, Tracks};
use crate::builder::Builder;
use crate::error::{Notice, ProfileError, Reason};
use crate::limits::MAX_SAMPLES;
use crate::model::{Format, Profile};

/// How far into a file to look for a byte that no text has.
const SNIFFED_BYTES: usize = 256;
/// When a file is read in parts, a part ends once it has this many stacks.
const STACKS_PER_PART: usize = 100_000;
/// Summarising a part costs time for every function, so a file with many functions gets larger parts.
const STACKS_PER_FUNCTION: usize = 8;

/// pprof has no signature, but it starts with well-formed fields, and has control bytes that text lacks.
pub fn is_pprof(content: &[u8]) -> bool {
    let has_control_byte = content.iter().take(SNIFFED_BYTES).any(|byte| (1..=8).contains(byte));
    has_control_byte && fields(content).take(2).all(|field| field.is_ok_and(|field| field.tag <= LAST_TAG))
}

/// With `take_part`, the samples go there in parts, and the result holds only the last part.
pub fn read(
    content: &[u8],
    options: &ReadOptions,
    notices: &mut Vec<Notice>,
    mut take_part: Option<&mut dyn FnMut(&Profile)>,
) -> Result<Profile, ProfileError> {
    let tables = read_tables(content)?;
    let strings = Strings::new(&tables);
    let (sample_types, columns) = read_sample_types(&tables, &strings, &options.declared)?;
    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let locations = Locations::intern(&mut builder, &tables, &strings)?;
    let stacks_per_part = STACKS_PER_PART.max(STACKS_PER_FUNCTION * tables.function.len());

    let mut tracks = Tracks::new(options);
    // One message serves for all samples, so that its lists are allocated once.
    let mut sample = proto::Sample::default();
    for (number, field) in fields(content).flatten().filter(|field| field.tag == SAMPLE_TAG).enumerate() {
        sample.clear();
        sample.merge(field.payload).map_err(|error| ProfileError::malformed(FORMAT, error))?;
        let Some(labels) = label_set(&mut tracks, &sample, &strings, options) else { continue };
        let stack = locations.intern_stack(&mut builder, &sample)?;
        let Some(stack) = stack.filter(|_| sample.value.len() >= columns.len()) else {
            report_dropped(notices, number);
            continue;
        };
        for (sample_type, column) in columns.iter().enumerate() {
            let value = sample.value[column.index];
            if value != 0 {
                tracks.add(None, sample_type, labels, stack, value.saturating_mul(column.scale))?;
            }
        }
        if let Some(take_part) = &mut take_part
            && builder.stack_count() > stacks_per_part
        {
            builder.flush(Format::Pprof, &sample_types, &mut tracks.list, take_part)?;
        }
        if (number + 1) * columns.len() > MAX_SAMPLES {
            return Err(ProfileError::TooMany("20 million sample values"));
        }
    }
    let (tracks, labels) = tracks.finish(notices)?;

    let mut profile = builder.finish(Format::Pprof, sample_types, tracks)?;
    if tables.time_nanos > 0 {
        profile.start = Some(tables.time_nanos);
    }
    profile.origin.labels = labels;
    let build_id = tables.mapping.first().map(|program| strings.get(program.build_id));
    profile.origin.build_id = build_id.filter(|id| !id.is_empty()).map(|id| format!("{id:.100}"));
    profile.duration = tables.duration_nanos.max(0);
    if profile.functions.iter().any(|info| info.file.ends_with(".go")) {
        profile.origin.platform = Some("go".to_owned());
    }
    Ok(profile)
}

/// A label that is a number, such as an allocation's size, can be filtered by but is not kept.
fn label_set(
    tracks: &mut Tracks,
    sample: &proto::Sample,
    strings: &Strings,
    options: &ReadOptions,
) -> Option<LabelSet> {
    let (numbers, texts): (Vec<_>, Vec<_>) = match (options.labels.is_empty(), options.keeps_labels) {
        (true, false) => return Some(LabelSet::default()),
        (true, true) => (Vec::new(), sample.label.iter().filter(|label| label.text != 0).collect()),
        (false, _) => sample.label.iter().partition(|label| label.text == 0),
    };
    let numbers: Vec<_> =
        numbers.iter().map(|label| (strings.get(label.key), label.number.to_string())).collect();
    let texts = texts.iter().map(|label| (strings.get(label.key), strings.get(label.text)));
    tracks.label_set(&texts.chain(numbers.iter().map(|(key, number)| (*key, &**number))).collect::<Vec<_>>())
}

fn report_dropped(notices: &mut Vec<Notice>, number: usize) {
    Notice::add(notices, Reason::BadSample, || {
        format!("dropped sample {number}: it has too few values, or names a location that does not exist")
    });
}
