//! Steps in the time per profile of production's busy functions.
//!
//! A *scope* is one transaction or one service in one environment. Its profiles are summed in equal
//! intervals of time, which play the part that commits play for benchmarks.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use perftrail_model::{Change, ChangeState, ProductionStep, ProfileFilter, Release, Sums, Trend};
use perftrail_profile::{Function, TreeFunction};
use perftrail_stats::{Step, detect_changes, median_of};

use super::decisions::has_outgrown;
use super::tuning::{
    INTERVAL_SECONDS, MAX_INTERVALS, MAX_MOVE, MAX_PRODUCTION_RATIO, MIN_PRODUCTION_RATIO,
    MIN_PRODUCTION_SHARE, MIN_PRODUCTION_STRENGTH, MOVED_SHARE, NEARBY_INTERVALS, RECOVERED_REMAINDER,
    RELEASE_REACH_INTERVALS,
};

/// The width of the intervals for a scope whose profiles span this many seconds.
pub fn interval_seconds(spanned: i64) -> i64 {
    let [.., longest] = INTERVAL_SECONDS;
    INTERVAL_SECONDS.into_iter().find(|seconds| spanned / seconds < MAX_INTERVALS).unwrap_or(longest)
}

/// The busy functions of one scope over time.
pub struct ScopeHistory<'a> {
    scope: &'a ProfileFilter,
    interval_seconds: i64,
    /// The first second of each interval that has profiles.
    starts: Vec<i64>,
    /// What each interval's sums are divided by: its profiles, and outside a transaction also its load.
    divisors: Vec<f64>,
    functions: &'a [Function],
    /// For each function and interval, the charged time per profile.
    charged: Vec<Vec<f64>>,
}

/// A rise in one function that is large and clear enough for the inbox.
pub struct Rise {
    pub step: ProductionStep,
    /// In standard errors.
    pub strength: f64,
    /// Other functions got faster at the same time, so it needs [`ScopeHistory::caller_confirms`].
    pub may_have_moved: bool,
    /// The intervals of the level before it, and those of the level after it.
    before: Range<usize>,
    after: Range<usize>,
    size: f64,
}

impl<'a> ScopeHistory<'a> {
    /// `trends` starts with one for each of `functions`. Any further ones only help to count the profiles.
    pub fn new(
        scope: &'a ProfileFilter,
        interval_seconds: i64,
        functions: &'a [Function],
        trends: &[Trend],
    ) -> Self {
        let mut profiles = BTreeMap::<i64, u64>::new();
        for (start, sums) in trends.iter().flatten() {
            let count = profiles.entry(*start).or_default();
            *count = sums.profiles.max(*count);
        }
        let mut history = Self {
            scope,
            interval_seconds,
            starts: profiles.keys().copied().collect(),
            divisors: profiles.values().map(|count| *count as f64).collect(),
            functions,
            charged: Vec::new(),
        };
        history.divide(trends);
        if scope.transaction.is_none() {
            history.allow_for_load();
            history.divide(trends);
        }
        history
    }

    /// `releases` are those of the scope, in the order of their first profiles.
    pub fn rises(&self, releases: &[Release]) -> Vec<Rise> {
        let whole_level: f64 = self.charged.iter().map(|values| median_of(values)).sum();
        let steps: Vec<_> = self.charged.iter().map(|values| detect_changes(values).steps).collect();
        let mut rises = Vec::new();
        for (function, own_steps) in self.functions.iter().zip(&steps) {
            for (number, step) in own_steps.iter().enumerate() {
                let size = step.after - step.before;
                if step.strength < MIN_PRODUCTION_STRENGTH
                    || step.after < MIN_PRODUCTION_RATIO * step.before
                    || size < MIN_PRODUCTION_SHARE * whole_level
                {
                    continue;
                }
                let later_steps = &own_steps[number + 1..];
                let before = own_steps[..number].last().map_or(0, |previous| previous.index)..step.index;
                let after = step.index..later_steps.first().map_or(self.starts.len(), |next| next.index);
                let recovered =
                    later_steps.iter().any(|later| later.after - step.before <= RECOVERED_REMAINDER * size);
                rises.push(Rise {
                    step: self.describe(function, step, before.start..after.end, releases, recovered),
                    strength: step.strength,
                    may_have_moved: fallen_near(&steps, step.index) >= MOVED_SHARE * size,
                    before,
                    after,
                    size,
                });
            }
        }
        rises
    }

    /// Whether the total of the function's caller rose too, which it does not if time only moved below it.
    pub fn caller_confirms(&self, rise: &Rise, caller: &Trend) -> bool {
        let totals = self.per_profile(caller, |sums| sums.total);
        median_of(&totals[rise.after.clone()]) - median_of(&totals[rise.before.clone()])
            >= MOVED_SHARE * rise.size
    }

    fn divide(&mut self, trends: &[Trend]) {
        let own_trends = &trends[..self.functions.len()];
        self.charged = own_trends.iter().map(|trend| self.per_profile(trend, |sums| sums.charged)).collect();
    }

    /// More traffic fills each chunk more, for all functions alike, so the typical function sets the scale.
    fn allow_for_load(&mut self) {
        let usual_levels: Vec<_> = self.charged.iter().map(|values| median_of(values)).collect();
        for (interval, divisor) in self.divisors.iter_mut().enumerate() {
            let loads: Vec<_> = self
                .charged
                .iter()
                .zip(&usual_levels)
                .filter(|(_, usual)| **usual > 0.0)
                .map(|(values, usual)| values[interval] / usual)
                .collect();
            let load = median_of(&loads);
            if load > 0.0 {
                *divisor *= load;
            }
        }
    }

    fn per_profile(&self, trend: &Trend, figure: fn(&Sums) -> i64) -> Vec<f64> {
        let intervals = self.starts.iter().zip(&self.divisors);
        intervals.map(|(start, divisor)| trend.get(start).map_or(0, figure) as f64 / divisor).collect()
    }

    /// `intervals` are those of the levels on both sides of the step.
    fn describe(
        &self,
        function: &Function,
        step: &Step,
        intervals: Range<usize>,
        releases: &[Release],
        recovered: bool,
    ) -> ProductionStep {
        let mut described = ProductionStep {
            function: TreeFunction {
                fingerprint: function.fingerprint().to_string(),
                package: function.package.clone(),
                name: function.name.clone(),
                file: None,
                line: None,
                in_app: true,
            },
            sample_type: self.scope.sample_type.clone().unwrap_or_default(),
            ratio: (step.after / step.before).min(MAX_PRODUCTION_RATIO),
            release: None,
            previous_release: None,
            transaction: self.scope.transaction.clone(),
            environment: self.scope.environment.clone(),
            service: self.scope.service.clone(),
            since: self.start_of(intervals.start),
            time: self.start_of(step.index),
            until: self.start_of(intervals.end),
            step_seconds: self.interval_seconds,
            recovered,
        };
        attribute_to_release(&mut described, releases);
        described
    }

    /// The interval after the last one starts where that ends.
    fn start_of(&self, interval: usize) -> Timestamp {
        let end = self.starts[self.starts.len() - 1] + self.interval_seconds;
        Timestamp::from_second(self.starts.get(interval).copied().unwrap_or(end)).unwrap_or_default()
    }
}

/// Keeps the strongest of the rises that are the same step, as seen in several scopes.
pub fn distinct_steps(mut rises: Vec<Rise>) -> Vec<ProductionStep> {
    rises.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    let mut steps = Vec::new();
    for (rank, rise) in rises.iter().enumerate() {
        if !rises[..rank].iter().any(|stronger| is_same_step(&stronger.step, &rise.step)) {
            steps.push(rise.step.clone());
        }
    }
    steps
}

/// What a step adds to the changes that are known: the id of a change and its step, or else nothing.
///
/// A known change stays as it was first described, and only ever learns that it has recovered. One that has
/// been decided on does not stand for a step that is much larger.
pub fn news_in(step: &ProductionStep, known: &[Change], last_id: u64) -> Option<(u64, ProductionStep)> {
    let stands_for_it = |change: &&Change| {
        let is_outgrown = |known: &ProductionStep| has_outgrown(step.ratio.ln(), known.ratio.ln());
        change.triage.state == ChangeState::Open || !change.production.as_ref().is_some_and(is_outgrown)
    };
    let mut known_steps = known
        .iter()
        .filter(stands_for_it)
        .filter_map(|change| Some((change.id, change.production.as_ref()?)));
    match known_steps.find(|(_, known)| is_same_step(known, step)) {
        None => Some((last_id + 1, step.clone())),
        Some((id, known)) if step.recovered && !known.recovered => {
            Some((id, ProductionStep { recovered: true, ..known.clone() }))
        }
        Some(_) => None,
    }
}

/// The same step is placed a little differently as profiles arrive, and in other transactions.
fn is_same_step(first: &ProductionStep, second: &ProductionStep) -> bool {
    let is_same_function =
        first.function.package == second.function.package && first.function.name == second.function.name;
    let reach = MAX_MOVE as i64 * first.step_seconds.max(second.step_seconds);
    let is_near = first.time.duration_since(second.time).as_secs().abs() <= reach;
    let is_same_release = first.previous_release.is_some() && first.release == second.release;
    is_same_function && (is_near || is_same_release)
}

/// The time that all functions together lost at about one interval.
fn fallen_near(steps: &[Vec<Step>], interval: usize) -> f64 {
    steps
        .iter()
        .flatten()
        .filter(|step| step.index.abs_diff(interval) <= NEARBY_INTERVALS && step.after < step.before)
        .map(|step| step.before - step.after)
        .sum()
}

/// Names the release that ran from the step on. If that began about then, its start is the better time.
fn attribute_to_release(step: &mut ProductionStep, releases: &[Release]) {
    let distance = |release: &Release| release.first.duration_since(step.time).as_secs().abs();
    let rollout = releases
        .windows(2)
        .filter(|pair| distance(&pair[1]) <= RELEASE_REACH_INTERVALS * step.step_seconds)
        .min_by_key(|pair| distance(&pair[1]));
    if let Some([previous, new]) = rollout {
        step.previous_release.clone_from(&previous.name);
        step.release.clone_from(&new.name);
        step.time = new.first;
    } else if let Some(running) = releases.iter().rfind(|release| release.first <= step.time) {
        step.release.clone_from(&running.name);
    }
}
