//! What all questions about profiles start from: which ones there are, and their samples.

use std::sync::Arc;

use jiff::Timestamp;
use perftrail_model::{FilterValues, KnownLabels, ProfileFilter, Project, Release, TimeMatch};
use perftrail_profile::{CallTree, Profile, SampleType, Selection, TreeBuilder};
use perftrail_store::profiles::{Part, ProfileIndex, StoredProfile};
use perftrail_store::{Archive, StoreError};
use rayon::prelude::*;

use super::differences::load_differenced;
use super::records::selection_of;
use crate::error::ServiceError;
use crate::memory;

pub(super) const SECONDS_PER_DAY: i64 = 86_400;
/// Small profiles are read this many at once, on all cores. A larger one is alone in memory.
const PROFILES_AT_ONCE: usize = 16;
const SMALL_PROFILE_BYTES: u64 = 64 << 10;

/// Answers questions about stored profiles. `functions`, `open` and `overview` each add some.
pub struct Profiles {
    pub(super) archive: Archive,
    pub(crate) index: Arc<dyn ProfileIndex>,
}

impl Profiles {
    pub fn filter_values(&self, project: &Project) -> Result<FilterValues, ServiceError> {
        Ok(self.index.filter_values(project.id)?)
    }

    /// The newest release that has a predecessor in its own service and environment, after that predecessor.
    /// If the filter has a release, it is that one.
    pub fn latest_two_releases(
        &self,
        project: &Project,
        filter: &ProfileFilter,
    ) -> Result<Option<[String; 2]>, ServiceError> {
        let mut pairs = Vec::new();
        for source in self.index.services(project.id, filter)? {
            let within = ProfileFilter {
                service: Some(source.service),
                environment: Some(source.environment),
                release: None,
                ..filter.clone()
            };
            let Some(sample_type) = self.index.sample_types(project.id, &within)?.into_iter().next() else {
                continue;
            };
            let mut releases = self.index.releases(project.id, &within, &sample_type)?;
            releases.retain(|release| release.name.is_some());
            let is_wanted = |pair: &&[Release]| filter.release.is_none() || pair[1].name == filter.release;
            if let Some([before, newest]) = releases.windows(2).rfind(is_wanted) {
                pairs.push((newest.first, [before, newest].map(|it| it.name.clone().unwrap_or_default())));
            }
        }
        Ok(pairs.into_iter().max().map(|(_, names)| names))
    }

    /// The values of each key among the labels of the profiles that match.
    pub fn labels(&self, project: &Project, filter: &ProfileFilter) -> Result<KnownLabels, ServiceError> {
        let mut known = KnownLabels::default();
        for (key, value) in self.index.labels(project.id, filter)? {
            known.labels.entry(key).or_default().push(value);
        }
        Ok(known)
    }

    /// The sample types that a query with this filter may use, the default first.
    pub fn sample_types(
        &self,
        project: &Project,
        filter: &ProfileFilter,
    ) -> Result<Vec<SampleType>, ServiceError> {
        usable_sample_types(&self.index.sample_types(project.id, filter)?, filter)
    }

    /// They are counted from the start of the filter's first day until now, which the index has sums for.
    /// That is the first day on which a matching profile can start.
    pub(crate) fn busiest_transactions(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<Vec<String>, ServiceError> {
        let start_of_day = |time: Timestamp| {
            Timestamp::from_second(time.as_second().div_euclid(SECONDS_PER_DAY) * SECONDS_PER_DAY).ok()
        };
        let earliest = filter.since.and_then(|since| since.checked_sub(filter.time_match.reach()).ok());
        let whole_days = ProfileFilter {
            since: earliest.and_then(start_of_day),
            until: None,
            time_match: TimeMatch::Starts,
            ..filter.clone()
        };
        Ok(self.index.transactions(project.id, &whole_days, sample_type, limit)?)
    }

    pub(super) fn load(&self, stored: &StoredProfile, keeps_lines: bool) -> Result<Profile, ServiceError> {
        Ok(load_differenced(&self.archive, &*self.index, stored, keeps_lines)?)
    }

    /// Gives `visit` the position and the samples of each part. Parts of one profile that follow each other
    /// share one read, and small profiles are read while the ones before them are visited.
    pub(crate) fn visit_parts(
        &self,
        parts: &[Part],
        sample_type: &SampleType,
        keeps_lines: bool,
        mut visit: impl FnMut(usize, &Profile, Selection) + Send,
    ) -> Result<(), ServiceError> {
        let by_profile: Vec<_> = parts.chunk_by(|a, b| a.profile.location == b.profile.location).collect();
        let is_small = |of_profile: &[Part]| of_profile[0].profile.location.size() <= SMALL_PROFILE_BYTES;
        let runs = by_profile.chunk_by(|a, b| is_small(a) && is_small(b));
        let reservation = memory::current();
        let load = |batch: &[&[Part]]| -> Result<Vec<_>, ServiceError> {
            let load = |stored| memory::within(reservation.clone(), || self.load(stored, keeps_lines));
            batch.par_iter().map(|of_profile| load(&of_profile[0].profile)).collect()
        };
        let mut position = 0;
        let mut visit_batch = |batch: &[&[Part]], profiles: Vec<Profile>| -> Result<(), ServiceError> {
            for (of_profile, profile) in batch.iter().zip(profiles) {
                let index = profile.sample_type_named(Some(&sample_type.name)).map_err(|_| {
                    ServiceError::Conflict(
                        "these profiles were indexed by an earlier release; run `perftrail rebuild`"
                            .to_owned(),
                    )
                })?;
                for part in *of_profile {
                    if let Some(selection) = selection_of(part, &profile, index) {
                        visit(position, &profile, selection);
                    }
                    position += 1;
                }
            }
            Ok(())
        };
        for run in runs {
            let mut waiting = (&run[..0], Vec::new());
            for batch in run.chunks(PROFILES_AT_ONCE) {
                let (visited, loaded) = rayon::join(|| visit_batch(waiting.0, waiting.1), || load(batch));
                visited?;
                waiting = match loaded {
                    // Rayon's threads cannot wait for memory, so this one does.
                    Err(ServiceError::Store(StoreError::Busy)) => {
                        memory::take_turn()?;
                        (batch, load(batch)?)
                    }
                    other => (batch, other?),
                };
            }
            visit_batch(waiting.0, waiting.1)?;
        }
        Ok(())
    }

    pub(crate) fn merge_parts(
        &self,
        parts: &[Part],
        sample_type: &SampleType,
        keeps_lines: bool,
    ) -> Result<CallTree, ServiceError> {
        let mut tree = TreeBuilder::new(sample_type.clone(), None);
        self.visit_parts(parts, sample_type, keeps_lines, |_, profile, selection| {
            tree.add(profile, &selection)
        })?;
        Ok(tree.finish())
    }
}

/// Narrows the sample types of the matching profiles to the one that the filter names, if it names one.
pub(super) fn usable_sample_types(
    available: &[SampleType],
    filter: &ProfileFilter,
) -> Result<Vec<SampleType>, ServiceError> {
    let Some(name) = &filter.sample_type else { return Ok(available.to_vec()) };
    let usable: Vec<_> =
        SampleType::find_named(available, name).into_iter().map(|it| available[it].clone()).collect();
    let names =
        |types: &[SampleType]| types.iter().map(|found| found.name.as_str()).collect::<Vec<_>>().join(", ");
    let problem = match &usable[..] {
        [] if !available.is_empty() => {
            format!("no matching profile has that sample type; give one of: {}", names(available))
        }
        [first, .., last] if first.name != last.name => {
            format!(
                "`{name}` could be several sample types, which never add up; give one of: {}",
                names(&usable)
            )
        }
        _ => return Ok(usable),
    };
    Err(ServiceError::Invalid(problem))
}
