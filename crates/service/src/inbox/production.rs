//! Fetches what `detect::production` needs from the stored profiles, and records the steps that it finds.

use jiff::Timestamp;
use perftrail_model::{FunctionQuery, FunctionSort, ProductionStep, ProfileFilter, Project, Release, Trend};
use perftrail_profile::{Function, SampleType, Unit};
use perftrail_store::{Event, ProductionExamination};

use crate::detect::production::{Rise, ScopeHistory, distinct_steps, interval_seconds, news_in};
use crate::detect::tuning::{BUSY_FUNCTIONS, BUSY_TRANSACTIONS, PRODUCTION_WINDOW, PROFILES_FOR_CALLER};
use crate::error::ServiceError;
use crate::journal::{Decision, Journal};
use crate::profiles::Profiles;

/// A store of up to this many profiles is quick to search, so it is searched whenever it has changed.
const SMALL_STORE: u64 = 5000;

/// The benchmarks' changes are worth having without production's, so an outage is only logged.
pub fn despite_an_outage(outcome: Result<(), ServiceError>) -> Result<(), ServiceError> {
    match outcome {
        Err(error) if error.is_outage() => {
            tracing::warn!("the inbox lacks the latest from production: {error}");
            Ok(())
        }
        other => other,
    }
}

/// A large store is left alone if it was examined within `interval_seconds`.
pub fn examine(
    journal: &Journal,
    profiles: &Profiles,
    project: &Project,
    now: Timestamp,
    interval_seconds: i64,
) -> Result<(), ServiceError> {
    let everything = ProfileFilter::default();
    let sample_types = profiles.sample_types(project, &everything)?;
    let Some(sample_type) = sample_types.iter().find(|found| matches!(found.unit, Unit::Ns | Unit::Samples))
    else {
        return Ok(());
    };
    let earlier = journal.index.production_examination(project.id)?;
    if earlier.is_some_and(|last| {
        last.profiles > SMALL_STORE && now.as_second() - last.examined_second < interval_seconds
    }) {
        return Ok(());
    }

    let releases = profiles.index.releases(project.id, &everything, sample_type)?;
    let latest = releases.iter().map(|release| release.last).max().unwrap_or_default();
    let current = ProductionExamination {
        profiles: releases.iter().map(|release| release.profiles).sum(),
        latest_profile_second: latest.as_second(),
        examined_second: now.as_second(),
    };
    let is_unchanged = earlier.is_some_and(|last| {
        last.profiles == current.profiles && last.latest_profile_second == current.latest_profile_second
    });
    if !is_unchanged {
        let search = Search { profiles, project, sample_type };
        for step in search.steps_since(latest.min(now) - PRODUCTION_WINDOW)? {
            record(journal, project, &step)?;
        }
    }
    Ok(journal.index.set_production_examination(project.id, current)?)
}

fn record(journal: &Journal, project: &Project, step: &ProductionStep) -> Result<(), ServiceError> {
    journal.commit(|| {
        let known = journal.index.production_changes(project.id)?;
        let Some((change_id, step)) = news_in(step, &known, journal.index.last_change_id()?) else {
            return Ok(Decision::Done(()));
        };
        Ok(Decision::Append(
            Event::ProductionChanged { project_id: project.id, change_id, step: Box::new(step) },
            (),
        ))
    })
}

/// One search through a project's profiles of time.
struct Search<'a> {
    profiles: &'a Profiles,
    project: &'a Project,
    sample_type: &'a SampleType,
}

impl Search<'_> {
    fn steps_since(&self, since: Timestamp) -> Result<Vec<ProductionStep>, ServiceError> {
        let mut rises = Vec::new();
        for scope in self.scopes(since)? {
            rises.extend(self.rises_in(&scope)?);
        }
        Ok(distinct_steps(rises))
    }

    /// Each transaction is watched on its own, so that a shift of traffic between them is no step. So is
    /// each service. An environment without either is watched whole.
    fn scopes(&self, since: Timestamp) -> Result<Vec<ProfileFilter>, ServiceError> {
        let known = self.profiles.filter_values(self.project)?;
        let mut environments: Vec<_> = known.environments.into_iter().map(Some).collect();
        if environments.is_empty() {
            environments.push(None);
        }
        let mut scopes = Vec::new();
        for environment in environments {
            let sample_type = Some(self.sample_type.name.clone());
            let whole =
                ProfileFilter { since: Some(since), environment, sample_type, ..ProfileFilter::default() };
            let transactions = self.profiles.busiest_transactions(
                self.project,
                &whole,
                self.sample_type,
                BUSY_TRANSACTIONS,
            )?;
            if transactions.is_empty() && known.services.is_empty() {
                scopes.push(whole.clone());
            }
            for transaction in transactions {
                scopes.push(ProfileFilter { transaction: Some(transaction), ..whole.clone() });
            }
            for service in &known.services {
                scopes.push(ProfileFilter { service: Some(service.clone()), ..whole.clone() });
            }
        }
        Ok(scopes)
    }

    fn rises_in(&self, scope: &ProfileFilter) -> Result<Vec<Rise>, ServiceError> {
        let releases = self.profiles.index.releases(self.project.id, scope, self.sample_type)?;
        let Some(spanned) = Release::seconds_spanned(&releases) else { return Ok(Vec::new()) };
        let seconds = interval_seconds(spanned);

        let busy =
            self.functions(scope, FunctionQuery { limit: Some(BUSY_FUNCTIONS), ..FunctionQuery::default() })?;
        // The commonest function is in all profiles, or nearly, so its trend counts them.
        let commonest = FunctionQuery {
            limit: Some(1),
            all: true,
            sort: FunctionSort::Profiles,
            ..FunctionQuery::default()
        };
        let mut fetched = busy.clone();
        fetched.extend(
            self.functions(scope, commonest)?.into_iter().filter(|function| !busy.contains(function)),
        );
        let history = ScopeHistory::new(scope, seconds, &busy, &self.trends(scope, &fetched, seconds)?);

        let mut confirmed = Vec::new();
        for rise in history.rises(&releases) {
            if !rise.may_have_moved
                || self
                    .caller_trend(scope, &rise.step)?
                    .is_some_and(|caller| history.caller_confirms(&rise, &caller))
            {
                confirmed.push(rise);
            }
        }
        Ok(confirmed)
    }

    /// The trend of the function's main caller after the step. None if that is unknown.
    fn caller_trend(
        &self,
        scope: &ProfileFilter,
        step: &ProductionStep,
    ) -> Result<Option<Trend>, ServiceError> {
        let [_, after] = step.sides();
        let (parts, _) = self.profiles.index.latest_parts(
            self.project.id,
            &after,
            self.sample_type,
            PROFILES_FOR_CALLER,
        )?;
        let tree = self.profiles.merge_parts(&parts, self.sample_type)?;
        let own = tree
            .functions
            .iter()
            .position(|other| other.package == step.function.package && other.name == step.function.name);
        let Some(caller) = own.and_then(|own| tree.neighbours(own).callers.first()?.0) else {
            return Ok(None);
        };
        let caller = &tree.functions[caller];
        let caller = Function { package: caller.package.clone(), name: caller.name.clone() };
        Ok(self.trends(scope, &[caller], step.step_seconds)?.pop())
    }

    fn functions(&self, scope: &ProfileFilter, query: FunctionQuery) -> Result<Vec<Function>, ServiceError> {
        let (page, ..) = self.profiles.index.functions(self.project.id, scope, self.sample_type, &query)?;
        Ok(page.iter().map(|stats| stats.function.function()).collect())
    }

    fn trends(
        &self,
        scope: &ProfileFilter,
        functions: &[Function],
        seconds: i64,
    ) -> Result<Vec<Trend>, ServiceError> {
        Ok(self.profiles.index.trends(self.project.id, scope, self.sample_type, functions, seconds)?)
    }
}
