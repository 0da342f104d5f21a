//! Ranks functions apart for each value of a label, and finds the profiles that a label takes samples from.

use std::cmp::Reverse;

use perftrail_model::{Activity, FunctionGroup, FunctionQuery, ProfileFilter, Project, Ranking};
use perftrail_profile::{SPAN_NAME, SampleType};
use perftrail_text::{excerpt, grouped};
use rayon::prelude::*;

use super::reader::{Profiles, SECONDS_PER_DAY};
use crate::error::ServiceError;

/// Each group takes a query.
const MAX_GROUPS: usize = 100;
const MAX_LISTED_KEYS: usize = 30;

impl Profiles {
    /// Samples without the label are in no group, so the groups need not add up to the whole.
    pub(super) fn groups(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        key: &str,
        query: &FunctionQuery,
    ) -> Result<Vec<FunctionGroup>, ServiceError> {
        let group_of = |value: String| {
            let mut within = filter.clone();
            if key == SPAN_NAME {
                within.transaction = Some(value.clone());
            } else {
                within.labels.insert(key.to_owned(), value.clone());
            }
            let Ranking { functions, profiles, mut whole, .. } =
                self.ranking(project, &within, sample_type, query)?;
            if functions.is_empty() {
                let any_one = FunctionQuery { all: true, limit: Some(1), ..FunctionQuery::default() };
                whole = self.ranking(project, &within, sample_type, &any_one)?.whole;
            }
            Ok(FunctionGroup { value, profiles, total: whole, functions })
        };
        let values = self.values_of(project, filter, sample_type, key)?;
        let mut groups = values.into_par_iter().map(group_of).collect::<Result<Vec<_>, ServiceError>>()?;
        groups.retain(|group| group.profiles > 0);
        groups.sort_by_key(|group| Reverse(group.total));
        Ok(groups)
    }

    /// The filter without what it asks of samples, if it asks anything of them. A snapshot or a stretch of time
    /// in which no sample has a label still counts, as 0.
    pub fn whole_profiles(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
    ) -> Result<Option<ProfileFilter>, ServiceError> {
        if filter.labels.is_empty() && filter.transaction.is_none() {
            return Ok(None);
        }
        let (latest, _) = self.index.latest_parts(project.id, filter, sample_type, 1)?;
        Ok(latest.first().filter(|part| part.slice_id.is_some()).map(|slice| {
            let info = &slice.profile.info;
            let mut whole = ProfileFilter {
                transaction: filter.transaction.clone().and(info.transaction.clone()),
                ..filter.clone()
            };
            whole.labels.retain(|key, _| info.labels.contains_key(key));
            whole
        }))
    }

    /// How much the filter's profiles cover in all.
    pub fn whole_activity(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
    ) -> Result<Activity, ServiceError> {
        let days = self.index.activity(project.id, filter, sample_type, SECONDS_PER_DAY)?;
        Ok(Activity {
            profiles: days.values().map(|day| day.profiles).sum(),
            seconds: days.values().map(|day| day.seconds).sum(),
        })
    }

    fn values_of(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        key: &str,
    ) -> Result<Vec<String>, ServiceError> {
        let is_transaction = key == SPAN_NAME;
        if let Some(only) = if is_transaction { filter.transaction.as_ref() } else { filter.labels.get(key) }
        {
            return Ok(vec![only.clone()]);
        }
        if is_transaction {
            let unlabelled = ProfileFilter { labels: Default::default(), ..filter.clone() };
            return self.busiest_transactions(project, &unlabelled, sample_type, MAX_GROUPS);
        }
        let mut known = self.labels(project, filter)?.labels;
        let problem = match known.remove(key) {
            Some(values) if values.len() <= MAX_GROUPS => return Ok(values),
            Some(values) => format!(
                "has {} values, and {MAX_GROUPS} groups are the most; narrow the time or the service",
                grouped(values.len() as u64)
            ),
            None if known.is_empty() => "is on no matching profile, and they have no others".to_owned(),
            None => {
                let keys: Vec<_> = known.into_keys().take(MAX_LISTED_KEYS).collect();
                format!("is on no matching profile; give one of: {}", keys.join(", "))
            }
        };
        Err(ServiceError::Invalid(format!("the label `{}` {problem}", excerpt(key, 60))))
    }
}
