//! Reads the profiles that are attached to runs, and finds which functions each benchmark runs.

use std::collections::BTreeSet;

use bytes::Bytes;
use perftrail_bench::{INSTRUCTIONS, TIME, is_throughput};
use perftrail_model::{Attachment, Coverage, Side};
use perftrail_profile::diff::{Differ, Source, benchmark_of};
use perftrail_profile::{Profile, ProfileError, ReadOptions, Unit, read};
use perftrail_store::{Archive, StoreError};

use crate::error::unreadable;
use crate::memory::{read_within, unpack_file};

/// The profiles in a file of any format. There is at least one. See [`ReadOptions::keeps_lines`].
pub fn read_profiles(
    raw: &Bytes,
    in_app: &[String],
    keeps_lines: bool,
) -> Result<Vec<Profile>, ProfileError> {
    let options = ReadOptions { in_app: in_app.to_vec(), keeps_lines, ..ReadOptions::default() };
    let unpacked = unpack_file(raw)?;
    let contents = read_within(&unpacked, || read(&unpacked, &options))?;
    if contents.items.is_empty() {
        return Err(ProfileError::Unsupported("the envelope holds no profile".to_owned()));
    }
    Ok(contents.items.into_iter().map(|item| item.profile).collect())
}

pub fn load(
    archive: &Archive,
    attachment: &Attachment,
    keeps_lines: bool,
) -> Result<Vec<Profile>, StoreError> {
    read_profiles(&archive.log(&attachment.sha256)?, &attachment.in_app, keeps_lines)
        .map_err(|error| unreadable(&attachment.name, error))
}

/// The index of the sample type that can explain a result in `unit`. Allocations need a profile of
/// allocations, and not one of the memory in use.
pub fn sample_type_for(profile: &Profile, unit: &str) -> Option<usize> {
    let types = &profile.sample_types;
    let allocated = |unit| types.iter().position(|found| found.unit == unit && !found.is_snapshot());
    let is_time_or_rate = unit == TIME || is_throughput(unit);
    match unit {
        "B/op" => allocated(Unit::Bytes),
        "allocs/op" => allocated(Unit::Objects),
        INSTRUCTIONS if types[0].unit == Unit::Samples => Some(0),
        _ if is_time_or_rate && matches!(types[0].unit, Unit::Ns | Unit::Samples) => Some(0),
        _ => None,
    }
}

/// Which functions each benchmark runs. Only an experiment's profile of time tells that.
pub fn coverage(archive: &Archive, attachment: &Attachment) -> Result<Vec<Coverage>, StoreError> {
    let profiles = match load(archive, attachment, false) {
        // One lost profile must not stop the event log.
        Err(error @ StoreError::Damaged { .. }) => {
            tracing::warn!("run {}: {error}", attachment.run_id);
            return Ok(Vec::new());
        }
        other => other?,
    };
    if attachment.side != Side::Experiment {
        return Ok(Vec::new());
    }
    Ok(profiles.iter().flat_map(|profile| coverage_in(profile, attachment)).collect())
}

fn coverage_in(profile: &Profile, attachment: &Attachment) -> Vec<Coverage> {
    let Some(sample_type) = sample_type_for(profile, TIME) else { return Vec::new() };
    let whole = || Source::whole(profile, sample_type);
    // A profile of a whole package tells its benchmarks apart by their functions.
    let benchmarks: BTreeSet<_> = profile.functions().filter_map(benchmark_of).collect();
    if benchmarks.is_empty() || !attachment.benchmark.is_empty() {
        return shares(whole(), attachment.run_id, &attachment.pkg, &attachment.benchmark);
    }
    benchmarks
        .into_iter()
        .flat_map(|(pkg, name)| {
            shares(Source { benchmark: Some(name), ..whole() }, attachment.run_id, pkg, name)
        })
        .collect()
}

fn shares(source: Source, run_id: u64, pkg: &str, benchmark: &str) -> Vec<Coverage> {
    let mut differ = Differ::default();
    differ.add(0, source);
    let coverage = |(function, share): (&str, f64)| Coverage {
        function: function.to_owned(),
        pkg: pkg.to_owned(),
        benchmark: benchmark.to_owned(),
        run_id,
        share,
    };
    differ.shares().into_iter().map(coverage).collect()
}
