//! Which benchmarks run a function, and which of production's functions none runs.

use perftrail_profile::diff::stable_key;
use perftrail_store::profiles::{Filter, FunctionQuery};
use perftrail_store::{Exercise, Project};

use crate::history::{Change, ChangeFilter};
use crate::profiles::FunctionList;
use crate::{Service, ServiceError};

#[derive(Default)]
pub struct FunctionInBenchmarks {
    pub exercises: Vec<Exercise>,
    /// Those that it caused, in production too.
    pub changes: Vec<Change>,
}

impl Service {
    /// As [`crate::profiles::Profiles::functions`], and also heeds `uncovered`.
    pub fn functions(
        &self,
        project: &Project,
        filter: &Filter,
        query: &FunctionQuery,
    ) -> Result<FunctionList, ServiceError> {
        if !query.uncovered {
            return self.profiles()?.functions(project, filter, query);
        }
        let exercised = self.index.exercised_functions(project.id)?;
        if exercised.is_empty() {
            return Err(ServiceError::Conflict("no run has a profile, so nothing is known of what the benchmarks run; attach one with `perftrail profile add FILE --run ID`".to_owned()));
        }
        let mut list = self.profiles()?.functions(
            project,
            filter,
            &FunctionQuery { limit: None, cursor: None, ..query.clone() },
        )?;
        list.functions.retain(|stats| {
            stats.function.usage.charged > 0
                && !exercised.contains(&stable_key(&stats.function.package, &stats.function.name))
        });
        let (first, matching) = (query.cursor.unwrap_or(0) as usize, list.functions.len());
        list.functions = list
            .functions
            .into_iter()
            .skip(first)
            .take(query.limit.map_or(usize::MAX, |limit| limit as usize))
            .collect();
        list.next_cursor = Some(first + list.functions.len())
            .filter(|shown| *shown < matching && *shown > first)
            .map(|shown| shown.to_string());
        Ok(list)
    }

    pub fn function_in_benchmarks(
        &self,
        project: &Project,
        package: &str,
        name: &str,
    ) -> Result<FunctionInBenchmarks, ServiceError> {
        let key = stable_key(package, name);
        let mut changes =
            self.found_changes(project, &ChangeFilter { all: true, ..ChangeFilter::default() })?;
        changes.retain(|change| change.cause.as_ref().is_some_and(|cause| cause.key() == key));
        Ok(FunctionInBenchmarks { exercises: self.index.exercises(project.id, &key)?, changes })
    }
}
