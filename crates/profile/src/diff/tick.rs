//! Estimates what one tick of a profiler weighs, which decides how much a value varies by chance.
//!
//! A value of `n` ticks is taken as a Poisson count, so its variance is the value times a tick's weight.
//! Formats that add up equal stacks no longer show their ticks, and the weight must then be inferred.

use crate::model::{Format, Profile};
use crate::sample_type::Unit;

/// Go samples one allocation in this many bytes, unless it is told otherwise.
const HEAP_SAMPLE_BYTES: f64 = 512.0 * 1024.0;
/// What a profile of every call is worth. Two runs differ by about as much as so many samples would.
const TICKS_IF_TRACED: f64 = 2000.0;

/// The value of one tick in a sample type, which is at least 1. Gives `None` where each sample is one tick.
pub fn tick_weight(profile: &Profile, sample_type: usize) -> Option<f64> {
    let described = &profile.sample_types[sample_type];
    let weight = match described.unit {
        // These time every call, and their samples only follow from that.
        Unit::Ns if profile.has_estimated_stacks() => total(profile, sample_type) / TICKS_IF_TRACED,
        // perf's samples are the exception, since each counts a whole period of events.
        Unit::Samples if profile.format != Format::PerfScript => 1.0,
        Unit::Bytes => heap_tick_bytes(profile, sample_type),
        // `alloc_objects` comes from the same ticks as `alloc_space`, which tells how many there were.
        Unit::Objects => match index_of(profile, &described.name.replace("objects", "space")) {
            Some(space) if space != sample_type => {
                total(profile, sample_type) * heap_tick_bytes(profile, space) / total(profile, space)
            }
            _ => smallest(profile, sample_type),
        },
        _ if matches!(profile.format, Format::Pprof | Format::Folded | Format::Jfr | Format::Firefox) => {
            match ticks_of(profile, &described.name) {
                Some(ticks) => total(profile, sample_type) / total(profile, ticks),
                None => smallest(profile, sample_type),
            }
        }
        _ => return None,
    };
    Some(if weight.is_finite() { weight.max(1.0) } else { 1.0 })
}

/// The sample type that counts the ticks of a time: its waits for a delay, and else its samples.
fn ticks_of(profile: &Profile, name: &str) -> Option<usize> {
    let counted = name.strip_suffix("delay").map(|kind| format!("{kind}contentions"));
    index_of(profile, counted.as_deref().unwrap_or("samples"))
}

fn heap_tick_bytes(profile: &Profile, sample_type: usize) -> f64 {
    smallest(profile, sample_type).min(HEAP_SAMPLE_BYTES)
}

fn index_of(profile: &Profile, name: &str) -> Option<usize> {
    profile.sample_types.iter().position(|sample_type| sample_type.name == name)
}

fn total(profile: &Profile, sample_type: usize) -> f64 {
    magnitudes(profile, sample_type).sum()
}

/// The smallest value above 0, which is probably a single tick.
fn smallest(profile: &Profile, sample_type: usize) -> f64 {
    magnitudes(profile, sample_type).filter(|value| *value > 0.0).fold(f64::MAX, f64::min)
}

fn magnitudes(profile: &Profile, sample_type: usize) -> impl Iterator<Item = f64> {
    let tracks = profile.tracks.iter().filter(move |track| track.sample_type == sample_type);
    tracks.flat_map(|track| &track.samples).map(|sample| sample.value.abs() as f64)
}
