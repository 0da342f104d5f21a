//! What the pages show around functions: trends, releases, a distribution, callers and callees.

use perftrail_profile::{CallTree, Function, Neighbours, SampleType};
use perftrail_store::Project;
use perftrail_store::profiles::{Example, ExampleQuery, Filter, Release, TimeSeries, Trend};

use super::queries::round_step;
use super::{FunctionList, Profiles};
use crate::ServiceError;

/// Steps within a day cannot use rollups, so more profiles than this get daily ones.
const MAX_PROFILES_FOR_SHORT_STEPS: u64 = 10_000;
/// Callers and callees come from as many examples as fit in this, compressed, and at least one.
const MAX_MERGED_BYTES: u64 = 256 << 10;

pub struct FunctionOverview {
    pub function: Function,
    pub sample_type: SampleType,
    pub course: TimeSeries,
    pub releases: Vec<Release>,
}

impl Profiles {
    /// For each function of a list.
    pub fn trends(
        &self,
        project: &Project,
        filter: &Filter,
        list: &FunctionList,
    ) -> Result<Vec<Trend>, ServiceError> {
        let Some((name, unit)) = list.sample_type.as_deref().zip(list.unit) else { return Ok(Vec::new()) };
        let sample_type = SampleType::new(name, unit);
        let step_seconds = if list.profiles > MAX_PROFILES_FOR_SHORT_STEPS {
            86_400
        } else {
            let releases = self.index.releases(project.id, filter, &sample_type)?;
            round_step(perftrail_store::profiles::Release::seconds_spanned(&releases).unwrap_or(0))
        };
        let functions: Vec<_> = list.functions.iter().map(|stats| stats.function.function()).collect();
        Ok(self.index.trends(project.id, filter, &sample_type, &functions, step_seconds)?)
    }

    /// None when no profile matches.
    pub fn overview(
        &self,
        project: &Project,
        filter: &Filter,
        function: &str,
    ) -> Result<Option<FunctionOverview>, ServiceError> {
        let (function, Some(sample_type)) = self.resolve(project, filter, function)? else { return Ok(None) };
        let course = self.index.series(project.id, filter, &sample_type, &function, &round_step)?;
        let releases = self.index.releases(project.id, filter, &sample_type)?;
        Ok(Some(FunctionOverview { function, sample_type, course, releases }))
    }

    /// As [`Self::examples`], for a function that is resolved already.
    pub fn examples_of(
        &self,
        project: &Project,
        filter: &Filter,
        overview: &FunctionOverview,
        query: &ExampleQuery,
    ) -> Result<(Vec<Example>, Option<crate::Cursor>), ServiceError> {
        Ok(self.index.examples(project.id, filter, &overview.sample_type, &overview.function, query)?)
    }

    /// The function's callers and callees in the first of `examples`, with the tree that they are from.
    pub fn neighbours(
        &self,
        project: &Project,
        overview: &FunctionOverview,
        examples: &[Example],
    ) -> Result<(CallTree, Neighbours), ServiceError> {
        let (mut parts, mut bytes) = (Vec::new(), 0);
        for example in examples.iter().filter(|example| example.is_stored) {
            let Some(part) = self.index.find_part(project.id, &example.id)? else { continue };
            bytes += part.profile.location.bytes.end - part.profile.location.bytes.start;
            if bytes > MAX_MERGED_BYTES && !parts.is_empty() {
                break;
            }
            parts.push(part);
        }
        let tree = self.merge_parts(&parts, &overview.sample_type)?;
        let Function { package, name } = &overview.function;
        let position =
            tree.functions.iter().position(|other| other.name == *name && other.package == *package);
        let neighbours = position.map(|position| tree.neighbours(position)).unwrap_or_default();
        Ok((tree, neighbours))
    }
}
