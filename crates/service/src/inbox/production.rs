//! Searches every service, environment and sample type of the stored profiles, and records what it finds.

use std::collections::BTreeSet;

use jiff::Timestamp;
use perftrail_model::{ProductionStep, ProfileFilter, Project, Release};
use perftrail_profile::{Function, SampleType};
use perftrail_store::{Event, ProductionExamination};

use super::leaks::find_leaks;
use super::scope::Scope;
use crate::detect::known_steps::{distinct_steps, news_in};
use crate::detect::production::{Rise, ScopeHistory, Watched, interval_seconds};
use crate::detect::tuning::{BUSY_TRANSACTIONS, INTERVAL_SECONDS, PRODUCTION_WINDOW};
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

/// Whether a search would keep a reader waiting. Profiles are counted only while there were few.
pub fn is_large(journal: &Journal, profiles: &Profiles, project: &Project) -> Result<bool, ServiceError> {
    let earlier = journal.index.production_examination(project.id)?;
    Ok(earlier.is_some_and(|last| last.profiles > SMALL_STORE)
        || profiles.index.profile_count()? > SMALL_STORE)
}

/// A large store is left alone if it was examined within `interval_seconds`.
pub fn examine(
    journal: &Journal,
    profiles: &Profiles,
    project: &Project,
    now: Timestamp,
    interval_seconds: i64,
) -> Result<(), ServiceError> {
    let earlier = journal.index.production_examination(project.id)?;
    if earlier.is_some_and(|last| {
        last.profiles > SMALL_STORE && (now.as_second() - last.examined_second).abs() < interval_seconds
    }) {
        return Ok(());
    }

    let everything = ProfileFilter::default();
    let mut releases = Vec::new();
    for sample_type in without_counts(profiles.sample_types(project, &everything)?) {
        releases.extend(profiles.index.releases(project.id, &everything, &sample_type)?);
    }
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
        let known = journal.index.production_changes(project.id)?;
        let leaks: Vec<_> =
            known.iter().filter_map(|it| it.production.as_ref()).filter(|it| it.rate.is_some()).collect();
        for step in search(profiles, project, latest.min(now) - PRODUCTION_WINDOW, &leaks)? {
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

/// Each service in each environment is searched on its own, so that none hides another's regression.
fn search(
    profiles: &Profiles,
    project: &Project,
    since: Timestamp,
    known_leaks: &[&ProductionStep],
) -> Result<Vec<ProductionStep>, ServiceError> {
    let recent = ProfileFilter { since: Some(since), ..ProfileFilter::default() };
    let sources = profiles.index.services(project.id, &recent)?;
    let has_services = sources.iter().any(|source| !source.service.is_empty());
    let has_environments = sources.iter().any(|source| !source.environment.is_empty());
    let mut leaks = Vec::new();
    let mut rises = Vec::new();
    for source in sources {
        let service = has_services.then_some(source.service);
        let environment = has_environments.then_some(source.environment);
        let of_source = ProfileFilter { service, environment, ..recent.clone() };
        for sample_type in &without_counts(profiles.sample_types(project, &of_source)?) {
            let scope = Scope { profiles, project, sample_type, filter: of_source.clone() };
            if sample_type.is_snapshot() {
                leaks.extend(find_leaks(&scope, known_leaks)?);
            }
            // A known leak that has just stopped is among the new ones too, and that is its current state.
            let is_current = |known: &&ProductionStep| {
                !leaks.iter().any(|new| {
                    new.recovered
                        && new.time == known.time
                        && new.function.function() == known.function.function()
                })
            };
            let current = known_leaks.iter().copied().filter(is_current).chain(&leaks);
            let of_scope: Vec<_> = current.filter(|leak| scope.has(leak)).collect();
            let found = rises_of_service(&scope)?.into_iter();
            rises.extend(found.filter(|rise| !of_scope.iter().any(|leak| is_part_of(leak, &rise.step))));
        }
    }
    Ok([leaks, distinct_steps(rises)].concat())
}

/// A leak passes for a row of steps, for as long as it lasts.
fn is_part_of(leak: &ProductionStep, step: &ProductionStep) -> bool {
    let is_in_its_release = step.release.is_some() && step.release == leak.release;
    leak.function.function() == step.function.function()
        && (!leak.recovered || step.time <= leak.until || is_in_its_release)
}

/// Leaves out the types that only count what another one weighs, such as `alloc_objects`, and the differences
/// of snapshots.
fn without_counts(all: Vec<SampleType>) -> Vec<SampleType> {
    let weighed_as = |name: &str| {
        Some(name.replace("objects", "space").replace("contentions", "delay")).filter(|other| other != name)
    };
    let is_count =
        |it: &SampleType| weighed_as(&it.name).is_some_and(|name| all.iter().any(|other| other.name == name));
    all.iter().filter(|it| !is_count(it) && !it.name.ends_with("_change")).cloned().collect()
}

/// Each transaction is watched on its own, so that a shift of traffic between them is no step. The whole
/// service is watched for the functions that are busy in none.
fn rises_of_service(whole: &Scope) -> Result<Vec<Rise>, ServiceError> {
    let Scope { profiles, project, sample_type, filter } = whole;
    let mut rises = Vec::new();
    let mut watched = BTreeSet::new();
    for name in profiles.busiest_transactions(project, filter, sample_type, BUSY_TRANSACTIONS)? {
        let scope = Scope { filter: ProfileFilter { transaction: Some(name), ..filter.clone() }, ..*whole };
        let functions = scope.busy_functions()?;
        let (found, is_per_transaction) = rises_in(&scope, &functions)?;
        rises.extend(found);
        // Samples that only carry a span's name do not say how often it ran.
        if is_per_transaction {
            watched.extend(functions);
        }
    }
    let (found, _) = rises_in(whole, &whole.busy_functions()?)?;
    rises.extend(found.into_iter().filter(|rise| !watched.contains(&rise.step.function.function())));
    Ok(rises)
}

/// Also says whether each of the scope's profiles is one transaction.
fn rises_in(scope: &Scope, functions: &[Function]) -> Result<(Vec<Rise>, bool), ServiceError> {
    let releases = scope.releases()?;
    let Some(spanned) = Release::seconds_spanned(&releases) else { return Ok((Vec::new(), false)) };
    let seconds = interval_seconds(spanned, &INTERVAL_SECONDS);
    let watched = Watched {
        filter: &scope.filter,
        sample_type: scope.sample_type,
        interval_seconds: seconds,
        activity: scope.activity(seconds)?,
    };
    let history = ScopeHistory::new(watched, functions, &scope.trends(functions, seconds)?);
    let mut confirmed = Vec::new();
    for rise in history.rises(&releases) {
        if !rise.may_have_moved
            || scope.caller_trend(&rise.step)?.is_some_and(|it| history.caller_confirms(&rise, &it))
        {
            confirmed.push(rise);
        }
    }
    Ok((confirmed, history.is_per_transaction()))
}
