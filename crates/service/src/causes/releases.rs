//! Compares two sets of production profiles, such as two releases, by the fairest measure that they have:
//! per transaction, per second profiled, or as the mean of their snapshots.

use std::collections::HashSet;

use perftrail_model::{ProfileFilter, Project};
use perftrail_profile::SampleType;
use perftrail_profile::diff::{Basis, Diff, DiffTree, Differ, Incomparable, Patch, Source};
use perftrail_store::profiles::Part;
use perftrail_text::excerpt;
use rayon::prelude::*;

use crate::error::ServiceError;
use crate::profiles::Profiles;

/// Only this many of each side's latest profiles are read.
const MAX_PROFILES: usize = 300;
/// They are shared out among this many of the busiest transactions, so each gets at least ten.
const MAX_TRANSACTIONS: usize = 30;
const MAX_QUOTED_RELEASE_CHARS: usize = 80;
const MAX_LISTED_RELEASES: usize = 20;

/// The profiles of one transaction, or else of everything, on both sides.
struct Stratum {
    parts: [Vec<Part>; 2],
    /// How many profiles match in all, of which `parts` are the latest.
    matching: u64,
}

impl Stratum {
    /// Samples that only carry a span's name do not say how often it ran.
    fn is_of_transactions(&self) -> bool {
        self.parts.iter().flatten().all(Part::is_one_transaction)
    }
}

/// One side's profiles, and the factor for all their values.
struct Weighted {
    parts: Vec<Part>,
    weight: f64,
}

pub fn compare(
    profiles: &Profiles,
    project: &Project,
    sides: &[ProfileFilter; 2],
    patch: Option<&Patch>,
) -> Result<(Diff, DiffTree), ServiceError> {
    let sample_type = shared_sample_type(profiles, project, sides)?;
    let mut differ = Differ::new(patch);
    let strata = strata_by_transaction(profiles, project, sides, &sample_type)?;
    if strata.is_empty() {
        let Some(whole) = stratum(profiles, project, sides, &sample_type, MAX_PROFILES)? else {
            let message = "one side has only summaries from `perftrail consume`, \
                           which have no stacks to compare; see the function's page instead";
            return Err(ServiceError::Conflict(message.to_owned()));
        };
        let (basis, weighted) = weigh_whole(whole.parts, &sample_type);
        for (side, Weighted { parts, weight }) in weighted.into_iter().enumerate() {
            let weight = weight * labelled_share(profiles, project, &sides[side], &sample_type)?;
            profiles.visit_parts(&parts, &sample_type, patch.is_some(), |_, profile, selection| {
                differ
                    .add(side, Source { profile, selection, weight, benchmark: None, is_transaction: false });
            })?;
        }
        return Ok(differ.finish(basis)?);
    }

    // Both sides get the same mix of transactions, so a shift in traffic changes nothing.
    let all_matching: u64 = strata.iter().map(|stratum| stratum.matching).sum();
    let mut all_parts = Vec::new();
    let mut sides_and_weights = Vec::new();
    for stratum in strata {
        for (side, parts) in stratum.parts.into_iter().enumerate() {
            let weight = stratum.matching as f64 / all_matching as f64 / count_transactions(&parts) as f64;
            all_parts.extend(parts);
            sides_and_weights.resize(all_parts.len(), (side, weight));
        }
    }
    profiles.visit_parts(&all_parts, &sample_type, patch.is_some(), |position, profile, selection| {
        let (side, weight) = sides_and_weights[position];
        differ.add(side, Source { profile, selection, weight, benchmark: None, is_transaction: true });
    })?;
    Ok(differ.finish(Basis::Transaction)?)
}

/// Where the work that was done is unknown. Profiles that do not say how long they last, such as the first
/// totals of a process, are left out if both sides have others.
fn weigh_whole(sides: [Vec<Part>; 2], sample_type: &SampleType) -> (Basis, [Weighted; 2]) {
    if sample_type.is_snapshot() {
        return (Basis::Snapshot, sides.map(|parts| Weighted { weight: 1.0 / parts.len() as f64, parts }));
    }
    let timed = [per_second(&sides[0]), per_second(&sides[1])];
    if timed.iter().all(|side| !side.parts.is_empty()) {
        return (Basis::Time, timed);
    }
    (Basis::Unknown, sides.map(|parts| Weighted { weight: 1.0, parts }))
}

/// In which share of the profiles some sample has the filter's labels. The others hold 0 of them.
fn labelled_share(
    profiles: &Profiles,
    project: &Project,
    filter: &ProfileFilter,
    sample_type: &SampleType,
) -> Result<f64, ServiceError> {
    let Some(whole) = profiles.whole_profiles(project, filter, sample_type)? else { return Ok(1.0) };
    let labelled = profiles.whole_activity(project, filter, sample_type)?.profiles;
    Ok(labelled as f64
        / profiles.whole_activity(project, &whole, sample_type)?.profiles.max(labelled).max(1) as f64)
}

fn per_second(parts: &[Part]) -> Weighted {
    let parts: Vec<_> = parts.iter().filter(|part| part.duration > 0).cloned().collect();
    Weighted { weight: 1e9 / parts.iter().map(|part| part.duration as f64).sum::<f64>(), parts }
}

/// A transaction that crosses two chunks has two parts.
fn count_transactions(parts: &[Part]) -> usize {
    let ids: HashSet<_> =
        parts.iter().map(|part| part.span.as_ref().map_or(&part.profile.info.id, |span| &span.id)).collect();
    ids.len()
}

fn strata_by_transaction(
    profiles: &Profiles,
    project: &Project,
    sides: &[ProfileFilter; 2],
    sample_type: &SampleType,
) -> Result<Vec<Stratum>, ServiceError> {
    if sides[0].transaction != sides[1].transaction {
        let mut whole = Vec::from_iter(stratum(profiles, project, sides, sample_type, MAX_PROFILES)?);
        whole.retain(Stratum::is_of_transactions);
        return Ok(whole);
    }
    let transactions = match &sides[0].transaction {
        Some(name) => vec![name.clone()],
        None => profiles.busiest_transactions(project, &sides[1], sample_type, MAX_TRANSACTIONS)?,
    };
    let of_transaction = |name: &String| {
        let within = sides.clone().map(|filter| ProfileFilter { transaction: Some(name.clone()), ..filter });
        stratum(profiles, project, &within, sample_type, MAX_PROFILES / transactions.len())
    };
    let strata: Result<Vec<_>, _> = transactions.par_iter().map(of_transaction).collect();
    let mut strata: Vec<_> = strata?.into_iter().flatten().collect();
    strata.retain(Stratum::is_of_transactions);
    Ok(strata)
}

/// None unless both sides have profiles with stacks.
fn stratum(
    profiles: &Profiles,
    project: &Project,
    sides: &[ProfileFilter; 2],
    sample_type: &SampleType,
    limit: usize,
) -> Result<Option<Stratum>, ServiceError> {
    let (baseline, matching_before) =
        profiles.index.latest_parts(project.id, &sides[0], sample_type, limit)?;
    let (experiment, matching_after) =
        profiles.index.latest_parts(project.id, &sides[1], sample_type, limit)?;
    if baseline.is_empty() || experiment.is_empty() {
        return Ok(None);
    }
    Ok(Some(Stratum { parts: [baseline, experiment], matching: matching_before + matching_after }))
}

fn shared_sample_type(
    profiles: &Profiles,
    project: &Project,
    sides: &[ProfileFilter; 2],
) -> Result<SampleType, ServiceError> {
    let baseline = sample_types_of(profiles, project, &sides[0])?;
    let experiment = sample_types_of(profiles, project, &sides[1])?;
    if let Some(shared) = baseline.iter().find(|found| experiment.iter().any(|other| other.is_like(found))) {
        return Ok(shared.clone());
    }
    let describe = |found: &SampleType| format!("`{}` in {}", found.name, found.unit.as_str());
    Err(Incomparable::OtherUnits(describe(&baseline[0]), describe(&experiment[0])).into())
}

/// There is at least one.
fn sample_types_of(
    profiles: &Profiles,
    project: &Project,
    filter: &ProfileFilter,
) -> Result<Vec<SampleType>, ServiceError> {
    let sample_types = profiles.sample_types(project, filter)?;
    if !sample_types.is_empty() {
        return Ok(sample_types);
    }
    let Some(release) = &filter.release else {
        return Err(ServiceError::NotFound("the profiles of that time have expired".to_owned()));
    };
    let mut releases = profiles.filter_values(project)?.releases;
    releases.truncate(MAX_LISTED_RELEASES);
    Err(ServiceError::NotFound(format!(
        "no profile of release `{}` matches; the latest releases are: {}",
        excerpt(release, MAX_QUOTED_RELEASE_CHARS),
        releases.join(", ")
    )))
}
