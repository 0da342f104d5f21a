//! Steps in the time per profile of production's busy functions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perftrail_profile::{Function, SampleType, TreeFunction};
use perftrail_stats::{detect_changes, median_of};
use perftrail_store::Project;
use perftrail_store::profiles::{Filter, FunctionQuery, Release, Sort, Sums, Trend};

use super::production::ProductionStep;
use crate::ServiceError;
use crate::profiles::Profiles;

const STEPS: [i64; 6] = [60, 300, 900, 3600, 21_600, 86_400];
const MAX_POINTS: i64 = 150;
const BUSY_FUNCTIONS: u32 = 50;
const BUSY_TRANSACTIONS: usize = 100;
const MIN_RATIO: f64 = 1.1;
/// Of the scope's time: less is not worth anyone's attention.
const MIN_SHARE: f64 = 0.01;
/// In standard errors. Many functions are watched for a long time, so chance gets many tries.
const MIN_STRENGTH: f64 = 6.0;

/// The busy functions of one scope over time.
struct Courses {
    /// The first second of each step that has profiles.
    seconds: Vec<i64>,
    functions: Vec<Function>,
    /// For each function and step, per profile.
    charged: Vec<Vec<f64>>,
    /// What each step's values were divided by.
    divisors: Vec<f64>,
}

impl Profiles {
    /// Each transaction on its own, so that a shift between them is no step. Without any, each service.
    pub(super) fn scopes(
        &self,
        project: &Project,
        since: Timestamp,
        sample_type: &SampleType,
    ) -> Result<Vec<Filter>, ServiceError> {
        let known = self.filter_values(project)?;
        let each = |names: Vec<String>| {
            if names.is_empty() { vec![None] } else { names.into_iter().map(Some).collect() }
        };
        let mut scopes = Vec::new();
        for environment in each(known.environments) {
            let whole = Filter {
                since: Some(since),
                environment,
                sample_type: Some(sample_type.name.clone()),
                ..Filter::default()
            };
            let transactions = self.busiest_transactions(project, &whole, sample_type, BUSY_TRANSACTIONS)?;
            let services = each(known.services.clone())
                .into_iter()
                .filter(|service| service.is_some() || transactions.is_empty());
            scopes.extend(
                transactions.iter().map(|name| Filter { transaction: Some(name.clone()), ..whole.clone() }),
            );
            scopes.extend(services.map(|service| Filter { service, ..whole.clone() }));
        }
        Ok(scopes)
    }

    /// Each with its strength.
    pub(super) fn steps_in(
        &self,
        project: &Project,
        scope: &Filter,
        sample_type: &SampleType,
    ) -> Result<Vec<(f64, ProductionStep)>, ServiceError> {
        let releases = self.index.releases(project.id, scope, sample_type)?;
        let Some(extent) = Release::seconds_spanned(&releases) else {
            return Ok(Vec::new());
        };
        let step_seconds = STEPS.into_iter().find(|step| extent / step < MAX_POINTS).unwrap_or(86_400);
        let courses = self.courses(project, scope, sample_type, step_seconds)?;
        let level: f64 = courses.charged.iter().map(|values| median_of(values)).sum();
        let steps: Vec<_> = courses.charged.iter().map(|values| detect_changes(values).steps).collect();
        let at = |index: usize| {
            Timestamp::from_second(
                courses
                    .seconds
                    .get(index)
                    .copied()
                    .unwrap_or(courses.seconds[courses.seconds.len() - 1] + step_seconds),
            )
            .unwrap_or_default()
        };
        let mut found = Vec::new();
        for (function, own) in courses.functions.iter().zip(&steps) {
            for (position, step) in own.iter().enumerate() {
                let rise = step.after - step.before;
                if step.strength < MIN_STRENGTH
                    || step.after < MIN_RATIO * step.before
                    || rise < MIN_SHARE * level
                {
                    continue;
                }
                let (first, end) = (
                    position.checked_sub(1).map_or(0, |before| own[before].index),
                    own.get(position + 1).map_or(courses.seconds.len(), |next| next.index),
                );
                let shift = |values: &[f64]| {
                    median_of(&values[step.index..end]) - median_of(&values[first..step.index])
                };
                let (release, previous_release, time) =
                    releases_around(&releases, at(step.index), step_seconds);
                let candidate = ProductionStep {
                    function: TreeFunction {
                        fingerprint: function.fingerprint().to_string(),
                        package: function.package.clone(),
                        name: function.name.clone(),
                        file: None,
                        line: None,
                        in_app: true,
                    },
                    sample_type: sample_type.name.clone(),
                    ratio: (step.after / step.before).min(1000.0),
                    release,
                    previous_release,
                    transaction: scope.transaction.clone(),
                    environment: scope.environment.clone(),
                    service: scope.service.clone(),
                    since: at(first),
                    time,
                    until: at(end),
                    step_seconds,
                    recovered: own[position + 1..]
                        .iter()
                        .any(|later| later.after - step.before <= 0.25 * rise),
                };
                // What other functions lost at the same time.
                let falls = steps
                    .iter()
                    .flatten()
                    .filter(|other| other.index.abs_diff(step.index) <= 2 && other.after < other.before);
                let may_have_moved = falls.map(|other| other.before - other.after).sum::<f64>() >= 0.5 * rise;
                if !may_have_moved
                    || self
                        .caller_course(project, scope, &candidate, sample_type, &courses)?
                        .is_some_and(|totals| shift(&totals) >= 0.5 * rise)
                {
                    found.push((step.strength, candidate));
                }
            }
        }
        Ok(found)
    }

    fn courses(
        &self,
        project: &Project,
        scope: &Filter,
        sample_type: &SampleType,
        step_seconds: i64,
    ) -> Result<Courses, ServiceError> {
        let listed = |query: FunctionQuery| {
            Ok::<_, ServiceError>(Vec::from_iter(
                self.index
                    .functions(project.id, scope, sample_type, &query)?
                    .0
                    .iter()
                    .map(|stats| stats.function.function()),
            ))
        };
        let functions = listed(FunctionQuery { limit: Some(BUSY_FUNCTIONS), ..FunctionQuery::default() })?;
        // The commonest function is in all profiles, or nearly, so it counts them.
        let commonest = listed(FunctionQuery {
            limit: Some(1),
            all: true,
            sort: Sort::Profiles,
            ..FunctionQuery::default()
        })?;
        let counted = [
            functions.clone(),
            commonest.into_iter().filter(|function| !functions.contains(function)).collect(),
        ]
        .concat();
        let trends = self.index.trends(project.id, scope, sample_type, &counted, step_seconds)?;
        let mut counts = BTreeMap::<i64, u64>::new();
        for (second, sums) in trends.iter().flatten() {
            counts
                .entry(*second)
                .and_modify(|count| *count = sums.profiles.max(*count))
                .or_insert(sums.profiles);
        }
        let mut courses = Courses {
            seconds: counts.keys().copied().collect(),
            divisors: counts.values().map(|count| *count as f64).collect(),
            charged: Vec::new(),
            functions,
        };
        let per_profile = |courses: &Courses| {
            Vec::from_iter(
                trends[..courses.functions.len()]
                    .iter()
                    .map(|trend| courses.per_profile(trend, |sums| sums.charged)),
            )
        };
        courses.charged = per_profile(&courses);
        if scope.transaction.is_none() {
            // More traffic fills each chunk more, for all functions alike, so the typical one sets the scale.
            let usual: Vec<_> = courses.charged.iter().map(|values| median_of(values)).collect();
            for (index, divisor) in courses.divisors.iter_mut().enumerate() {
                let loads: Vec<_> = courses
                    .charged
                    .iter()
                    .zip(&usual)
                    .filter(|(_, usual)| **usual > 0.0)
                    .map(|(values, usual)| values[index] / usual)
                    .collect();
                *divisor *= Some(median_of(&loads)).filter(|load| *load > 0.0).unwrap_or(1.0);
            }
            courses.charged = per_profile(&courses);
        }
        Ok(courses)
    }

    /// The total of the function's main caller after the step; none if that is unknown.
    fn caller_course(
        &self,
        project: &Project,
        scope: &Filter,
        step: &ProductionStep,
        sample_type: &SampleType,
        courses: &Courses,
    ) -> Result<Option<Vec<f64>>, ServiceError> {
        let [_, after] = step.sides();
        let tree =
            self.merge_parts(&self.index.latest_parts(project.id, &after, sample_type, 20)?.0, sample_type)?;
        let own = tree
            .functions
            .iter()
            .position(|other| (&other.package, &other.name) == (&step.function.package, &step.function.name));
        let Some(caller) =
            own.and_then(|own| tree.neighbours(own).callers.first()?.0).map(|caller| &tree.functions[caller])
        else {
            return Ok(None);
        };
        let caller = Function { package: caller.package.clone(), name: caller.name.clone() };
        let trend = self.index.trends(project.id, scope, sample_type, &[caller], step.step_seconds)?.pop();
        Ok(trend.map(|trend| courses.per_profile(&trend, |sums| sums.total)))
    }
}

impl Courses {
    fn per_profile(&self, trend: &Trend, figure: fn(&Sums) -> i64) -> Vec<f64> {
        self.seconds
            .iter()
            .zip(&self.divisors)
            .map(|(second, divisor)| trend.get(second).map_or(0, figure) as f64 / divisor)
            .collect()
    }
}

/// The release that ran from `time` on. If it started about then, also the one before it, and its
/// start as the better time.
fn releases_around(
    releases: &[Release],
    time: Timestamp,
    step_seconds: i64,
) -> (Option<String>, Option<String>, Timestamp) {
    let distance = |release: &Release| release.first.duration_since(time).as_secs().abs();
    match releases
        .windows(2)
        .filter(|pair| distance(&pair[1]) <= 3 * step_seconds)
        .min_by_key(|pair| distance(&pair[1]))
    {
        Some([previous, new]) => (new.name.clone(), previous.name.clone(), new.first),
        _ => (
            releases.iter().rfind(|release| release.first <= time).and_then(|release| release.name.clone()),
            None,
            time,
        ),
    }
}
