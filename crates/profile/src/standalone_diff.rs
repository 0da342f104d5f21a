//! Compares two sets of profiles that belong to no run or release, such as two files.

use crate::diff::{Basis, Diff, Differ, Incomparable, Patch, Source};
use crate::model::Profile;
use crate::sample_type::Meaning;

/// Why two sets of profiles could not be compared.
#[derive(Debug, thiserror::Error)]
pub enum StandaloneDiffError {
    /// A profile lacks the sample type that was asked for. `side` is 0 for the old set and 1 for the new.
    #[error("{problem}")]
    NoSampleType { side: usize, problem: String },
    #[error(transparent)]
    Incomparable(#[from] Incomparable),
}

/// Compares the old profiles with the new ones. Each side needs at least one.
///
/// `ratio` is the new side's cost over the old one's for equal work. Without it, profiles that are all of
/// the same transaction are compared per transaction, snapshots by their means, and others by the
/// functions that did not change.
pub fn standalone_diff(
    sides: &[Vec<Profile>; 2],
    sample_type: Option<&str>,
    ratio: Option<f64>,
    patch: Option<&Patch>,
) -> Result<Diff, StandaloneDiffError> {
    let transaction = &sides[0][0].origin.transaction;
    let is_per_transaction = transaction.is_some()
        && sides.iter().flatten().all(|profile| profile.origin.transaction == *transaction);

    let mut is_unscaled = false;
    let mut differ = Differ::new(patch);
    for (side, profiles) in sides.iter().enumerate() {
        for profile in profiles {
            let index = sample_type_index(profile, sample_type)
                .map_err(|problem| StandaloneDiffError::NoSampleType { side, problem })?;
            let found = &profile.sample_types[index];
            // One lock often has all of the waits, so they would be scaled away.
            is_unscaled = found.is_snapshot() || found.is_contention() && found.meaning == Meaning::Total;
            let weight = if is_per_transaction || is_unscaled { 1.0 / profiles.len() as f64 } else { 1.0 };
            let source =
                Source { weight, is_transaction: is_per_transaction, ..Source::whole(profile, index) };
            differ.add(side, source);
        }
    }
    let basis = match ratio {
        Some(ratio) => Basis::Ratio(ratio),
        None if is_unscaled => Basis::Snapshot,
        None if is_per_transaction => Basis::Transaction,
        None => Basis::Unknown,
    };
    let (diff, _) = differ.finish(basis)?;
    Ok(diff)
}

/// A heap profile defaults to what was allocated: what is in use at the end says little about a slowdown.
fn sample_type_index(profile: &Profile, name: Option<&str>) -> Result<usize, String> {
    if name.is_none()
        && let Ok(index) = profile.sample_type_named(Some("alloc_space"))
    {
        return Ok(index);
    }
    profile.sample_type_named(name)
}
