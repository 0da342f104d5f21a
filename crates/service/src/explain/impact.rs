//! What the cause of a change costs in production.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use perftrail_profile::diff::stable_key;
use perftrail_profile::{Function, TreeFunction, Unit};
use perftrail_store::Project;
use perftrail_store::profiles::{Example, Filter, FunctionQuery};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::history::Change;
use crate::profiles::Profiles;
use crate::{Service, ServiceError};

/// Before the latest day that has profiles.
const WINDOW: SignedDuration = SignedDuration::from_hours(6 * 24);

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Impact {
    /// The function as production names it, `PACKAGE:NAME`.
    pub function: String,
    /// Of the application's time in the last week of profiles, with all that it calls.
    pub share: f64,
    /// `share` times the function's slowdown, which holds only if production uses it as the benchmark does.
    pub estimate: f64,
}

impl Profiles {
    /// Each function by its stable key, with its share.
    fn shares(&self, project: &Project) -> Result<HashMap<String, (Function, f64)>, ServiceError> {
        let Some(last_day) = self.filter_values(project)?.last_day else { return Ok(HashMap::new()) };
        let filter = Filter { since: last_day.checked_sub(WINDOW).ok(), ..Filter::default() };
        let list = self.functions(
            project,
            &filter,
            &FunctionQuery {
                all: true,
                limit: Some(5000),
                sort: crate::Sort::Total,
                ..FunctionQuery::default()
            },
        )?;
        let functions = || {
            list.functions
                .iter()
                .map(|stats| &stats.function)
                .filter(|_| matches!(list.unit, Some(Unit::Ns | Unit::Samples)))
        };
        let all = functions()
            .filter(|own| own.usage.in_app)
            .map(|own| (own.usage.charged - own.usage.waiting) as f64)
            .sum::<f64>();
        let share = |usage: &perftrail_profile::Usage| {
            ((usage.total.max(usage.charged) - usage.waiting) as f64 / all).clamp(0.0, 1.0)
        };
        // Of functions with one key, the heaviest comes last and stays.
        Ok(functions()
            .rev()
            .filter(|_| all > 0.0)
            .map(|own| (stable_key(&own.package, &own.name), (own.function(), share(&own.usage))))
            .collect())
    }
}

impl Service {
    pub(crate) fn add_impacts(&self, project: &Project, changes: &mut [Change]) -> Result<(), ServiceError> {
        let Some(profiles) = changes
            .iter()
            .any(|change| change.cause.is_some())
            .then(|| self.profiles_if_any())
            .transpose()?
            .flatten()
        else {
            return Ok(());
        };
        let shares = profiles.shares(project)?;
        for change in changes {
            change.impact = change.cause.as_ref().and_then(|cause| {
                let (Function { package, name }, share) = shares.get(&cause.key())?;
                Some(Impact {
                    function: format!("{package}:{name}"),
                    share: *share,
                    estimate: share * cause.ratio.map_or(1.0, |ratio| (ratio - 1.0).max(0.0)),
                })
            });
        }
        Ok(())
    }

    /// From before the commit of `time`, and from the latest day, which is likeliest to have it.
    pub(super) fn production_examples(
        &self,
        project: &Project,
        function: Option<&TreeFunction>,
        time: Timestamp,
    ) -> Result<[Vec<Example>; 2], ServiceError> {
        let Some((function, profiles)) = function.zip(self.profiles_if_any()?) else {
            return Ok(Default::default());
        };
        let Some((Function { package, name }, _)) =
            profiles.shares(project)?.remove(&stable_key(&function.package, &function.name))
        else {
            return Ok(Default::default());
        };
        let sides = [
            Filter { until: Some(time), ..Filter::default() },
            Filter { since: profiles.filter_values(project)?.last_day.max(Some(time)), ..Filter::default() },
        ];
        profiles.examples_around(project, &sides, Some(&TreeFunction { package, name, ..function.clone() }))
    }
}
