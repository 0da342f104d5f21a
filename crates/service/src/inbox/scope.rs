//! The profiles that are searched together, and the queries that a search makes of them.

use std::collections::BTreeMap;

use perftrail_model::{
    Activity, FunctionQuery, ProductionStep, ProfileFilter, Project, Release, Source, Trend,
};
use perftrail_profile::{Function, SampleType};

use crate::detect::tuning::{BUSY_FUNCTIONS, PROFILES_FOR_CALLER};
use crate::error::ServiceError;
use crate::profiles::Profiles;

/// One sample type of one service in one environment, or of one transaction there.
pub struct Scope<'a> {
    pub profiles: &'a Profiles,
    pub project: &'a Project,
    pub sample_type: &'a SampleType,
    pub filter: ProfileFilter,
}

impl Scope<'_> {
    pub fn has(&self, step: &ProductionStep) -> bool {
        step.source() == Source::named(&self.filter.service, &self.filter.environment)
            && step.sample_type == self.sample_type.name
    }

    pub fn releases(&self) -> Result<Vec<Release>, ServiceError> {
        Ok(self.profiles.index.releases(self.project.id, &self.filter, self.sample_type)?)
    }

    pub fn busy_functions(&self) -> Result<Vec<Function>, ServiceError> {
        let query = FunctionQuery { limit: Some(BUSY_FUNCTIONS), ..FunctionQuery::default() };
        let ranking =
            self.profiles.index.functions(self.project.id, &self.filter, self.sample_type, &query)?;
        Ok(ranking.functions.iter().map(|stats| stats.function.function()).collect())
    }

    pub fn activity(&self, seconds: i64) -> Result<BTreeMap<i64, Activity>, ServiceError> {
        Ok(self.profiles.index.activity(self.project.id, &self.filter, self.sample_type, seconds)?)
    }

    pub fn trends(&self, functions: &[Function], seconds: i64) -> Result<Vec<Trend>, ServiceError> {
        Ok(self.profiles.index.trends(self.project.id, &self.filter, self.sample_type, functions, seconds)?)
    }

    /// The trend of the function's main caller after the step. None if that is unknown.
    pub fn caller_trend(&self, step: &ProductionStep) -> Result<Option<Trend>, ServiceError> {
        let [_, after] = step.sides();
        let (parts, _) = self.profiles.index.latest_parts(
            self.project.id,
            &after,
            self.sample_type,
            PROFILES_FOR_CALLER,
        )?;
        let tree = self.profiles.merge_parts(&parts, self.sample_type, false)?;
        let own = tree.functions.iter().position(|other| other.function() == step.function.function());
        let Some(caller) = own.and_then(|own| tree.neighbours(own).callers.first()?.0) else {
            return Ok(None);
        };
        Ok(self.trends(&[tree.functions[caller].function()], step.step_seconds)?.pop())
    }
}
