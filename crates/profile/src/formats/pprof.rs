//! Reads pprof, with every sample type, inlined frames and labels.
//!
//! Samples may come before the tables that they refer to, so the file is read twice: first for the tables
//! (`pprof_tables`, `pprof_locations`), then for the samples, one at a time.

use prost::Message;

use super::options::ReadOptions;
use super::pprof_labels::LabelFilter;
use super::pprof_locations::Locations;
use super::pprof_messages::{self as proto, LAST_TAG, SAMPLE_TAG, fields};
use super::pprof_tables::{Column, FORMAT, Strings, read_sample_types, read_tables};
use crate::builder::Builder;
use crate::error::{Notice, ProfileError, Reason};
use crate::limits::MAX_SAMPLES;
use crate::model::{Format, Profile, Sample, StackId, Track};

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
    let (sample_types, columns) = read_sample_types(&tables, &strings)?;
    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let locations = Locations::intern(&mut builder, &tables, &strings)?;
    let stacks_per_part = STACKS_PER_PART.max(STACKS_PER_FUNCTION * tables.function.len());

    let mut tracks: Vec<_> =
        (0..columns.len()).map(|sample_type| Track { sample_type, ..Track::default() }).collect();
    let mut labels = LabelFilter::new(&options.labels, &strings);
    // One message serves for all samples, so that its lists are allocated once.
    let mut sample = proto::Sample::default();
    for (number, field) in fields(content).flatten().filter(|field| field.tag == SAMPLE_TAG).enumerate() {
        sample.clear();
        sample.merge(field.payload).map_err(|error| ProfileError::malformed(FORMAT, error))?;
        if !labels.keeps(&sample) {
            continue;
        }
        match locations.intern_stack(&mut builder, &sample)? {
            Some(stack) if sample.value.len() >= columns.len() => {
                add_values(&mut tracks, &columns, stack, &sample.value);
            }
            _ => {
                report_dropped(notices, number);
                continue;
            }
        }
        if let Some(take_part) = &mut take_part
            && builder.stack_count() > stacks_per_part
        {
            builder.flush(Format::Pprof, &sample_types, &mut tracks, take_part)?;
        }
        if (number + 1) * columns.len() > MAX_SAMPLES {
            return Err(ProfileError::TooMany("20 million sample values"));
        }
    }
    labels.check_matched()?;

    let mut profile = builder.finish(Format::Pprof, sample_types, tracks)?;
    if tables.time_nanos > 0 {
        profile.start = Some(tables.time_nanos);
    }
    profile.duration = tables.duration_nanos.max(0);
    if profile.functions.iter().any(|info| info.file.ends_with(".go")) {
        profile.origin.platform = Some("go".to_owned());
    }
    Ok(profile)
}

/// Adds each of a pprof sample's values, unless it is 0, to the track of its sample type.
fn add_values(tracks: &mut [Track], columns: &[Column], stack: StackId, values: &[i64]) {
    for (track, column) in tracks.iter_mut().zip(columns) {
        let value = values[column.index];
        if value != 0 {
            track.samples.push(Sample { stack, offset: 0, value: value.saturating_mul(column.scale) });
        }
    }
}

fn report_dropped(notices: &mut Vec<Notice>, number: usize) {
    Notice::add(notices, Reason::BadSample, || {
        format!("dropped sample {number}: it has too few values, or names a location that does not exist")
    });
}
