//! Which benchmarks run a function, and which of production's functions none runs.

use perftrail_model::{Change, ChangeFilter, Coverage, FunctionList, FunctionQuery, ProfileFilter, Project};
use perftrail_profile::diff::stable_key;

use super::explainer::Explainer;
use crate::error::ServiceError;

/// What the benchmarks know of one of production's functions.
#[derive(Default)]
pub struct FunctionInBenchmarks {
    /// The benchmarks that run it, the one with the greatest share first.
    pub coverage: Vec<Coverage>,
    /// The changes that it caused, in production too.
    pub changes: Vec<Change>,
}

impl Explainer {
    /// As [`crate::Profiles::functions`], but it also heeds [`FunctionQuery::uncovered`].
    pub fn functions(
        &self,
        project: &Project,
        filter: &ProfileFilter,
        query: &FunctionQuery,
    ) -> Result<FunctionList, ServiceError> {
        if !query.uncovered {
            return self.profiles.open()?.functions(project, filter, query);
        }
        if query.group_by.is_some() {
            return Err(ServiceError::Invalid(
                "uncovered functions cannot be grouped; give one of the two".to_owned(),
            ));
        }
        let covered = self.index.covered_functions(project.id)?;
        if covered.is_empty() {
            let message = "no run has a profile, so nothing is known of what the benchmarks run; \
                           attach one with `perftrail profile add FILE --run ID`";
            return Err(ServiceError::Conflict(message.to_owned()));
        }
        // Coverage is in another index than the profiles, so the page is cut here.
        let unpaged = FunctionQuery { limit: None, cursor: None, ..query.clone() };
        let mut list = self.profiles.open()?.functions(project, filter, &unpaged)?;
        list.functions.retain(|stats| {
            let function = &stats.function;
            function.usage.charged > 0 && !covered.contains(&stable_key(&function.package, &function.name))
        });
        Ok(page_of(list, query))
    }

    pub fn function_in_benchmarks(
        &self,
        project: &Project,
        package: &str,
        name: &str,
    ) -> Result<FunctionInBenchmarks, ServiceError> {
        let key = stable_key(package, name);
        let mut changes = self.inbox.without_impacts(project, &ChangeFilter::every_state())?;
        changes.retain(|change| change.cause().is_some_and(|cause| cause.key() == key));
        Ok(FunctionInBenchmarks { coverage: self.index.coverage(project.id, &key)?, changes })
    }
}

fn page_of(whole: FunctionList, query: &FunctionQuery) -> FunctionList {
    let matching = whole.functions.len();
    let skipped = query.cursor.unwrap_or(0) as usize;
    let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
    let functions: Vec<_> = whole.functions.into_iter().skip(skipped).take(limit).collect();
    let shown = skipped + functions.len();
    let next_cursor = if shown < matching && !functions.is_empty() { Some(shown.to_string()) } else { None };
    FunctionList { functions, next_cursor, ..whole }
}
