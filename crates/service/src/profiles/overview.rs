//! What the pages show around functions: trends, releases, a distribution, callers and callees.

use std::collections::BTreeMap;

use perftrail_model::{
    Activity, Cursor, Example, ExampleQuery, FunctionList, ProfileFilter, Project, Release, Sums, TimeSeries,
    Trend,
};
use perftrail_profile::{CallTree, Function, Neighbours, SampleType, mean};

use super::functions::{Resolved, round_step};
use super::reader::Profiles;
use crate::error::ServiceError;

/// Steps within a day cannot use rollups, so more profiles than this get daily ones.
const MAX_PROFILES_FOR_SHORT_STEPS: u64 = 10_000;
const DAILY_STEP_SECONDS: i64 = 86_400;
/// Callers and callees come from as many examples as fit in this, compressed, and from at least one.
const MAX_MERGED_BYTES: u64 = 256 << 10;

/// One function over the time of a filter, with the releases of that time.
pub struct FunctionOverview {
    pub function: Function,
    pub sample_type: SampleType,
    /// With `total`, the figures that the list of functions has for it.
    pub charged: i64,
    pub total: i64,
    /// The number of snapshots that they are the mean of. Other sample types are summed.
    pub snapshots: Option<u64>,
    /// For a function that is never charged, so that `series` is all zeros: its sums in the same steps.
    pub caller_trend: Option<Trend>,
    pub series: TimeSeries,
    pub releases: Vec<Release>,
}

/// When the profiles of a filter were taken, with the releases of that time.
#[derive(Clone)]
pub struct ActivitySeries {
    pub step_seconds: i64,
    /// By the first second of each step that has profiles.
    pub steps: BTreeMap<i64, Activity>,
    pub releases: Vec<Release>,
}

impl Profiles {
    /// One trend for each function of a list.
    pub fn trends(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        list: &FunctionList,
    ) -> Result<Vec<Trend>, ServiceError> {
        let Some(sample_type) = list.full_sample_type() else { return Ok(Vec::new()) };
        let step_seconds = if list.profiles > MAX_PROFILES_FOR_SHORT_STEPS {
            DAILY_STEP_SECONDS
        } else {
            let releases = self.index.releases(project.id, filter, &sample_type)?;
            round_step(Release::seconds_spanned(&releases).unwrap_or(0))
        };
        let functions: Vec<_> = list.functions.iter().map(|stats| stats.function.function()).collect();
        Ok(self.index.trends(project.id, filter, &sample_type, &functions, step_seconds)?)
    }

    /// None when no profile matches.
    pub fn overview(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        function: &str,
    ) -> Result<Option<FunctionOverview>, ServiceError> {
        let Resolved { function, sample_type } = self.resolve(project, filter, function)?;
        let Some(sample_type) = sample_type else { return Ok(None) };
        let series = self.time_series(project, filter, &sample_type, &function, &round_step)?;
        let releases = self.index.releases(project.id, filter, &sample_type)?;
        let is_never_charged = series.points.iter().all(|point| point.charged == 0);
        let step_seconds = if is_never_charged { series.step_seconds } else { DAILY_STEP_SECONDS };
        let only = std::slice::from_ref(&function);
        let trend = self
            .index
            .trends(project.id, filter, &sample_type, only, step_seconds)?
            .pop()
            .unwrap_or_default();
        let snapshots = self.snapshots(project, filter, &sample_type)?;
        let figure = |of: fn(&Sums) -> i64| {
            let sum = trend.values().map(of).fold(0, i64::saturating_add);
            snapshots.map_or(sum, |snapshots| mean(sum, snapshots))
        };
        let [charged, total] = [figure(|sums| sums.charged), figure(|sums| sums.total)];
        let caller_trend = (is_never_charged && total > 0).then_some(trend);
        Ok(Some(FunctionOverview {
            function,
            sample_type,
            charged,
            total,
            snapshots,
            caller_trend,
            series,
            releases,
        }))
    }

    fn snapshots(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
    ) -> Result<Option<u64>, ServiceError> {
        if !sample_type.is_snapshot() {
            return Ok(None);
        }
        let whole = self.whole_profiles(project, filter, sample_type)?;
        Ok(Some(self.whole_activity(project, whole.as_ref().unwrap_or(filter), sample_type)?.profiles))
    }

    /// In the order of their first profiles.
    pub fn releases(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
    ) -> Result<Vec<Release>, ServiceError> {
        Ok(self.index.releases(project.id, filter, sample_type)?)
    }

    /// How many profiles match in each step of time.
    pub fn activity(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        sample_type: &SampleType,
    ) -> Result<ActivitySeries, ServiceError> {
        let releases = self.index.releases(project.id, filter, sample_type)?;
        let step_seconds = round_step(Release::seconds_spanned(&releases).unwrap_or(0));
        let steps = self.index.activity(project.id, filter, sample_type, step_seconds)?;
        Ok(ActivitySeries { step_seconds, steps, releases })
    }

    /// As [`Self::examples`], for a function that is known already. Also returns the next page's cursor.
    pub fn examples_of(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        overview: &FunctionOverview,
        query: &ExampleQuery,
    ) -> Result<(Vec<Example>, Option<Cursor>), ServiceError> {
        Ok(self.index.examples(project.id, filter, &overview.sample_type, &overview.function, query)?)
    }

    /// The function's callers and callees in the first few of `examples`, with the tree that they are from.
    pub fn neighbours(
        &self,
        project: &Project,
        overview: &FunctionOverview,
        examples: &[Example],
    ) -> Result<(CallTree, Neighbours), ServiceError> {
        let mut parts = Vec::new();
        let mut merged = 0;
        let mut bytes = 0;
        for example in examples.iter().filter(|example| example.is_stored) {
            let Some(part) = self.index.find_part(project.id, &example.id)? else { continue };
            bytes += part.profile.location.size();
            if bytes > MAX_MERGED_BYTES && !parts.is_empty() {
                break;
            }
            parts.extend(self.pieces_of(project, part)?);
            merged += 1;
        }
        let tree = CallTree { profiles: merged, ..self.merge_parts(&parts, &overview.sample_type, false)? };
        let Function { package, name } = &overview.function;
        let position =
            tree.functions.iter().position(|other| other.name == *name && other.package == *package);
        let neighbours = position.map(|position| tree.neighbours(position)).unwrap_or_default();
        Ok((tree, neighbours))
    }
}
