//! Steps in what production's busy functions cost.
//!
//! A *scope* is one sample type of one service in one environment, or of one transaction there. Its profiles
//! are summed in equal intervals of time, which play the part that commits play for benchmarks.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use perftrail_model::{Activity, Curve, CurvePoint, ProductionStep, ProfileFilter, Release, Sums, Trend};
use perftrail_profile::{Function, SampleType, TreeFunction, Unit};
use perftrail_stats::{Step, detect_changes, median_of};

use super::tuning::{
    MAX_INTERVALS, MAX_PRODUCTION_RATIO, MIN_FUNCTIONS_FOR_LOAD, MIN_HELD_BYTES, MIN_HELD_COUNT,
    MIN_OTHER_RATIO, MIN_OTHER_SHARE, MIN_PRODUCTION_RATIO, MIN_PRODUCTION_SHARE, MIN_PRODUCTION_STRENGTH,
    MIN_RATIO_BEYOND_LOAD, MIN_WAIT_PER_SECOND, MOVED_SHARE, NEARBY_INTERVALS, RECOVERED_REMAINDER,
    RELEASE_REACH_INTERVALS,
};

/// The width of the intervals for a scope whose profiles span this many seconds. `widths` are ascending.
pub fn interval_seconds(spanned: i64, widths: &[i64]) -> i64 {
    let longest = widths[widths.len() - 1];
    widths.iter().copied().find(|seconds| spanned / seconds < MAX_INTERVALS).unwrap_or(longest)
}

/// The smallest rise in a snapshot that is worth anyone's attention.
pub fn least_rise(sample_type: &SampleType) -> f64 {
    if sample_type.unit == Unit::Bytes { MIN_HELD_BYTES } else { MIN_HELD_COUNT }
}

/// A scope, and how much of it was profiled in each interval.
pub struct Watched<'a> {
    pub filter: &'a ProfileFilter,
    pub sample_type: &'a SampleType,
    pub interval_seconds: i64,
    pub activity: BTreeMap<i64, Activity>,
}

/// What an interval's sums are divided by.
#[derive(Clone, Copy, PartialEq)]
enum Per {
    /// Each profile is one piece of work, so the load plays no part.
    Transaction,
    Second,
    /// They are snapshots, or do not say how long they last.
    Profile,
}

/// The busy functions of one scope over time.
pub struct ScopeHistory<'a> {
    scope: Watched<'a>,
    per: Per,
    /// The first second of each interval that has profiles.
    starts: Vec<i64>,
    /// For each interval, its profiles or its seconds.
    divisors: Vec<f64>,
    /// For each interval, how busy it was against a usual one, going by the typical function.
    loads: Vec<f64>,
    /// Only one function is usually busy, and the work that it did is unknown.
    is_alone: bool,
    functions: &'a [Function],
    /// For each function and interval, what it was charged with, over the interval's divisor.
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
    /// `trends` has one for each of `functions`.
    pub fn new(scope: Watched<'a>, functions: &'a [Function], trends: &[Trend]) -> Self {
        let timed = scope.activity.values().filter(|interval| interval.seconds > 0.0).count();
        let per = if 2 * timed > scope.activity.len() && !scope.sample_type.is_snapshot() {
            Per::Second
        } else if timed == 0 && scope.filter.transaction.is_some() {
            Per::Transaction
        } else {
            Per::Profile
        };
        let divisor = |it: &Activity| if per == Per::Second { it.seconds } else { it.profiles as f64 };
        let intervals = scope.activity.iter().map(|(start, activity)| (*start, divisor(activity)));
        let (starts, divisors) = intervals.filter(|(_, divisor)| *divisor > 0.0).unzip();
        let mut history = Self {
            scope,
            per,
            starts,
            divisors,
            loads: Vec::new(),
            is_alone: false,
            functions,
            charged: Vec::new(),
        };
        history.charged = trends.iter().map(|trend| history.divided(trend, |sums| sums.charged)).collect();
        let usual = history.charged.iter().filter(|values| median_of(values) > 0.0).count();
        history.is_alone = usual == 1 && per != Per::Transaction;
        history.loads = history.typical_loads();
        history
    }

    pub fn is_per_transaction(&self) -> bool {
        self.per == Per::Transaction
    }

    /// `releases` are those of the scope, in the order of their first profiles.
    pub fn rises(&self, releases: &[Release]) -> Vec<Rise> {
        let levels: Vec<_> = self.charged.iter().map(|values| self.as_judged(values)).collect();
        let least = self.least_size(levels.iter().map(|values| median_of(values)).sum());
        let steps: Vec<_> = levels.iter().map(|values| detect_changes(values).steps).collect();
        let mut rises = Vec::new();
        for ((function, own_steps), charged) in self.functions.iter().zip(&steps).zip(&self.charged) {
            for (number, step) in own_steps.iter().enumerate() {
                let size = step.after - step.before;
                let (earlier_steps, later_steps) = (&own_steps[..number], &own_steps[number + 1..]);
                let before = earlier_steps.last().map_or(0, |previous| previous.index)..step.index;
                let after = step.index..later_steps.first().map_or(self.starts.len(), |next| next.index);
                let least_ratio = if self.rises_whatever_the_load(charged, &before, &after) {
                    self.least_ratio()
                } else if self.is_absolute() {
                    MIN_RATIO_BEYOND_LOAD
                } else {
                    continue;
                };
                if step.strength < MIN_PRODUCTION_STRENGTH
                    || size < least
                    || step.after < least_ratio * self.level_to_beat(step, earlier_steps)
                {
                    continue;
                }
                let recovered =
                    later_steps.iter().any(|later| later.after - step.before <= RECOVERED_REMAINDER * size);
                rises.push(Rise {
                    step: ProductionStep {
                        recovered,
                        curve: Some(self.curve(charged)),
                        ..self.describe(function, step, before.start..after.end, releases)
                    },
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
        let totals = self.as_judged(&self.divided(caller, |sums| sums.total));
        median_of(&totals[rise.after.clone()]) - median_of(&totals[rise.before.clone()])
            >= MOVED_SHARE * rise.size
    }

    /// What is held or waited for does not grow in step with the load, so it is never rescaled. Neither is a
    /// scope's only function, which would be its own measure of the load.
    fn is_absolute(&self) -> bool {
        self.is_held_or_waited_for() || self.is_alone
    }

    fn is_held_or_waited_for(&self) -> bool {
        self.scope.sample_type.is_snapshot() || self.scope.sample_type.is_contention()
    }

    fn as_judged(&self, values: &[f64]) -> Vec<f64> {
        if self.is_absolute() { values.to_vec() } else { self.without_load(values) }
    }

    fn without_load(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(&self.loads).map(|(value, load)| value / load).collect()
    }

    /// More traffic raises every function. And when all others get faster, one that stayed as it was rises
    /// against them. So a step has to show both with the load taken out and with it left in.
    fn rises_whatever_the_load(&self, values: &[f64], before: &Range<usize>, after: &Range<usize>) -> bool {
        let rises = |values: &[f64]| {
            median_of(&values[after.clone()]) >= MIN_PRODUCTION_RATIO * median_of(&values[before.clone()])
        };
        let other = if self.is_absolute() { &self.without_load(values) } else { values };
        rises(other)
    }

    /// Waits and memory follow the daily load, so they count only beyond the highest level so far.
    fn level_to_beat(&self, step: &Step, earlier_steps: &[Step]) -> f64 {
        let earlier = if self.is_absolute() { earlier_steps } else { &[] };
        earlier.iter().map(|step| step.before).fold(step.before, f64::max)
    }

    fn least_ratio(&self) -> f64 {
        if self.scope.sample_type.is_run_time() { MIN_PRODUCTION_RATIO } else { MIN_OTHER_RATIO }
    }

    fn least_size(&self, whole_level: f64) -> f64 {
        let sample_type = self.scope.sample_type;
        let is_wait_per_second =
            sample_type.is_contention() && sample_type.unit == Unit::Ns && self.per == Per::Second;
        let floor = match (sample_type.is_snapshot(), is_wait_per_second) {
            (true, _) => least_rise(sample_type),
            (_, true) => MIN_WAIT_PER_SECOND,
            _ => 0.0,
        };
        floor
            .max(whole_level * if sample_type.is_run_time() { MIN_PRODUCTION_SHARE } else { MIN_OTHER_SHARE })
    }

    /// More traffic raises all functions alike, so the typical function shows the load.
    fn typical_loads(&self) -> Vec<f64> {
        let with_levels = self.charged.iter().map(|values| (values, median_of(values)));
        let usual: Vec<_> = with_levels.filter(|(_, level)| *level > 0.0).collect();
        let is_known = !self.is_per_transaction()
            && (!self.is_held_or_waited_for() || usual.len() >= MIN_FUNCTIONS_FOR_LOAD);
        let load_in = |interval: usize| {
            let loads: Vec<_> = usual.iter().map(|(values, level)| values[interval] / level).collect();
            Some(median_of(&loads)).filter(|load| is_known && *load > 0.0).unwrap_or(1.0)
        };
        (0..self.starts.len()).map(load_in).collect()
    }

    fn divided(&self, trend: &Trend, figure: fn(&Sums) -> i64) -> Vec<f64> {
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
    ) -> ProductionStep {
        let Watched { filter, sample_type, interval_seconds, .. } = self.scope;
        let mut described = ProductionStep {
            ratio: (step.after / step.before).min(MAX_PRODUCTION_RATIO),
            since: self.start_of(intervals.start),
            until: self.start_of(intervals.end),
            ..new_step(function, filter, sample_type, self.start_of(step.index), interval_seconds)
        };
        attribute_to_release(&mut described, releases);
        described
    }

    fn curve(&self, values: &[f64]) -> Curve {
        let points = self.starts.iter().zip(values).map(|(&second, &value)| CurvePoint { second, value });
        Curve { is_per_second: self.per == Per::Second, points: points.collect() }
    }

    /// The interval after the last one starts where that ends.
    fn start_of(&self, interval: usize) -> Timestamp {
        let end = self.starts[self.starts.len() - 1] + self.scope.interval_seconds;
        Timestamp::from_second(self.starts.get(interval).copied().unwrap_or(end)).unwrap_or_default()
    }
}

/// A step of no size and no length, in the scope that `filter` selects.
pub fn new_step(
    function: &Function,
    filter: &ProfileFilter,
    sample_type: &SampleType,
    time: Timestamp,
    step_seconds: i64,
) -> ProductionStep {
    ProductionStep {
        function: TreeFunction {
            fingerprint: function.fingerprint().to_string(),
            package: function.package.clone(),
            name: function.name.clone(),
            file: None,
            line: None,
            in_app: true,
        },
        sample_type: sample_type.name.clone(),
        unit: Some(sample_type.unit),
        ratio: 1.0,
        rate: None,
        release: None,
        previous_release: None,
        transaction: filter.transaction.clone(),
        environment: filter.environment.clone(),
        service: filter.service.clone(),
        since: time,
        time,
        until: time,
        step_seconds,
        recovered: false,
        curve: None,
    }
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
