//! Steps in the time per profile of production's busy functions.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use perftrail_profile::{Function, SampleType, TreeFunction, Unit};
use perftrail_stats::{detect_changes, median};
use perftrail_store::profiles::{Filter, FunctionQuery, Release, Sort, Sums, Trend};
use perftrail_store::{Event, Project, StoreError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::journal::Decision;
use crate::profiles::Profiles;
use crate::{Service, ServiceError};

const WINDOW: SignedDuration = SignedDuration::from_hours(30 * 24);
const STEPS: [i64; 6] = [60, 300, 900, 3600, 21_600, 86_400];
const MAX_POINTS: i64 = 150;
const BUSY_FUNCTIONS: u32 = 50;
const MIN_RATIO: f64 = 1.1;
/// Of the scope's time: less is not worth anyone's attention.
const MIN_SHARE: f64 = 0.01;
/// In standard errors. Many functions are watched for a long time, so chance gets many tries.
const MIN_STRENGTH: f64 = 6.0;
/// A small store is examined whenever it has changed, and a large one this often.
const SMALL_STORE: u64 = 5000;
pub const INTERVAL_SECONDS: i64 = 900;

/// A function that got slower in production. Its JSON is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ProductionStep {
    pub function: TreeFunction,
    pub sample_type: String,
    /// Its time per profile after the step, over that before.
    pub ratio: f64,
    pub release: Option<String>,
    pub previous_release: Option<String>,
    /// Where it shows most.
    pub transaction: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    /// The level before lasts from `since` to `time`, and the one after from there to `until`.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    pub step_seconds: i64,
    pub recovered: bool,
}

impl ProductionStep {
    pub fn sides(&self) -> [Filter; 2] {
        let Self { transaction, environment, service, .. } = self.clone();
        let scope = Filter {
            transaction,
            environment,
            service,
            sample_type: Some(self.sample_type.clone()),
            ..Filter::default()
        };
        let is_by_release = self.previous_release.is_some();
        let release = |name: &Option<String>| name.clone().filter(|_| is_by_release);
        [
            Filter {
                since: Some(self.since),
                until: Some(self.time - SignedDuration::from_millis(1)),
                release: release(&self.previous_release),
                ..scope.clone()
            },
            Filter {
                since: Some(self.time),
                until: Some(self.until),
                release: release(&self.release),
                ..scope
            },
        ]
    }

    /// The same step is placed a little differently as points arrive, and in other transactions.
    fn is_same(&self, other: &Self) -> bool {
        let is_near = self.time.duration_since(other.time).as_secs().abs()
            <= 5 * self.step_seconds.max(other.step_seconds);
        (&self.function.package, &self.function.name) == (&other.function.package, &other.function.name)
            && (is_near || self.previous_release.is_some() && self.release == other.release)
    }
}

impl Service {
    /// A large store is left alone if it was examined within `patience_seconds`.
    pub fn examine_production(&self, project: &Project, patience_seconds: i64) -> Result<(), ServiceError> {
        let Some(profiles) = self.profiles_if_any()? else { return Ok(()) };
        let is_time = |found: &SampleType| matches!(found.unit, Unit::Ns | Unit::Samples);
        let Some(sample_type) = profiles.sample_types(project, &Filter::default())?.into_iter().find(is_time)
        else {
            return Ok(());
        };
        let (memo, now) = (format!("production {}", project.id), self.now().as_second());
        let earlier: Option<(u64, i64, i64)> = self.index.memo(&memo)?;
        if earlier.is_some_and(|(count, _, second)| count > SMALL_STORE && now - second < patience_seconds) {
            return Ok(());
        }
        let releases = profiles.index.releases(project.id, &Filter::default(), &sample_type)?;
        let (count, latest) = (
            releases.iter().map(|release| release.profiles).sum(),
            releases.iter().map(|release| release.last).max().unwrap_or_default(),
        );
        if earlier.is_none_or(|(known, second, _)| (known, second) != (count, latest.as_second())) {
            let mut steps = Vec::new();
            for scope in profiles.scopes(project, latest.min(self.now()) - WINDOW, &sample_type)? {
                steps.extend(profiles.steps_in(project, &scope, &sample_type)?);
            }
            steps.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (index, (_, step)) in steps.iter().enumerate() {
                if !steps[..index].iter().any(|(_, stronger)| stronger.is_same(step)) {
                    self.note_step(project, step)?;
                }
            }
        }
        Ok(self.index.set_memo(&memo, &(count, latest.as_second(), now))?)
    }

    fn note_step(&self, project: &Project, step: &ProductionStep) -> Result<(), ServiceError> {
        self.commit(|| {
            let known = self
                .index
                .production_changes::<ProductionStep>(project.id)?
                .into_iter()
                .find(|(_, known, _)| known.is_same(step));
            let (change_id, finding) = match known {
                Some((_, known, _)) if known.recovered || !step.recovered => return Ok(Decision::Done(())),
                Some((id, known, _)) => (id, ProductionStep { recovered: true, ..known }),
                None => (self.index.last_change_id()? + 1, step.clone()),
            };
            Ok(Decision::Append(
                Event::ProductionChanged {
                    project_id: project.id,
                    change_id,
                    finding: serde_json::to_value(finding).map_err(StoreError::from)?,
                },
                (),
            ))
        })
    }
}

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
    fn scopes(
        &self,
        project: &Project,
        since: Timestamp,
        sample_type: &SampleType,
    ) -> Result<Vec<Filter>, ServiceError> {
        let known = self.filter_values(project)?;
        let each = |names: Vec<String>| {
            if names.is_empty() { vec![None] } else { names.into_iter().map(Some).collect() }
        };
        let by_transaction = known.transactions.iter().map(|name| (Some(name.clone()), None));
        let by_service = each(known.services)
            .into_iter()
            .filter(|service| service.is_some() || known.transactions.is_empty())
            .map(|service| (None, service));
        let parts: Vec<_> = by_transaction.chain(by_service).collect();
        let scope = |environment: &Option<String>,
                     (transaction, service): (Option<String>, Option<String>)| Filter {
            since: Some(since),
            environment: environment.clone(),
            transaction,
            service,
            sample_type: Some(sample_type.name.clone()),
            ..Filter::default()
        };
        Ok(each(known.environments)
            .iter()
            .flat_map(|environment| parts.iter().map(move |part| scope(environment, part.clone())))
            .collect())
    }

    /// Each with its strength.
    fn steps_in(
        &self,
        project: &Project,
        scope: &Filter,
        sample_type: &SampleType,
    ) -> Result<Vec<(f64, ProductionStep)>, ServiceError> {
        let releases = self.index.releases(project.id, scope, sample_type)?;
        let ends =
            || releases.iter().flat_map(|release| [release.first.as_second(), release.last.as_second()]);
        let Some(extent) = ends().max().zip(ends().min()).map(|(last, first)| last - first) else {
            return Ok(Vec::new());
        };
        let step_seconds = STEPS.into_iter().find(|step| extent / step < MAX_POINTS).unwrap_or(86_400);
        let courses = self.courses(project, scope, sample_type, step_seconds)?;
        let level: f64 = courses.charged.iter().map(|values| middle(values)).sum();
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
                let shift =
                    |values: &[f64]| middle(&values[step.index..end]) - middle(&values[first..step.index]);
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
            let usual: Vec<_> = courses.charged.iter().map(|values| middle(values)).collect();
            for (index, divisor) in courses.divisors.iter_mut().enumerate() {
                let loads: Vec<_> = courses
                    .charged
                    .iter()
                    .zip(&usual)
                    .filter(|(_, usual)| **usual > 0.0)
                    .map(|(values, usual)| values[index] / usual)
                    .collect();
                *divisor *= Some(middle(&loads)).filter(|load| *load > 0.0).unwrap_or(1.0);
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

fn middle(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    if sorted.is_empty() { 0.0 } else { median(&sorted) }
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
