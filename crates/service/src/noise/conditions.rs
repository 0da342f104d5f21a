//! The state of the machine during each run of a timeline, from what the whole suite shows.

use perftrail_bench::{Better, SeriesKey, involves_time};
use perftrail_model::{Level, LevelMatrix, Point};
use perftrail_stats::{median_of, usual_noise};

use super::bursts::common_burst;
use super::moods::Moods;
use super::series::{Reading, Readings, Source, shared_cost};
use super::tuning::{
    BURST_NOISE_MULTIPLE, HARMLESS_SCATTER, MAX_MOOD_SENSITIVITY, MAX_POINTS_FOR_SCATTER, MAX_REACH,
    MAX_WITNESSES, MIN_REACH, POINTS_BESIDE_A_MOOD, POINTS_BEYOND_A_BURST, POINTS_BEYOND_REACH,
    POINTS_PER_SCATTER, REACH_PER_BURST, REACH_PER_SCATTER, REFERENCE_POINTS,
};

/// What noise did in some runs whose levels can be compared with each other.
pub struct Conditions<'a> {
    points: &'a [Point],
    positions: Vec<usize>,
    pub source: Source,
    /// This and `disturbances` have an entry for each point.
    is_disturbed: &'a [bool],
    disturbances: Vec<Disturbance>,
    moods: Moods,
    /// See [`common_burst`].
    pub common_burst: f64,
}

/// What noise did in one disturbed run, in costs.
#[derive(Clone, Copy)]
pub struct Disturbance {
    /// To most of the suite.
    pub typical: f64,
    /// The most that it may have done to any one benchmark.
    pub reach: f64,
}

impl Disturbance {
    /// `slowdowns` are the costs of the run's timings over their levels.
    pub fn of(slowdowns: &mut [f64], scatter: f64, common_burst: f64) -> Self {
        if slowdowns.is_empty() {
            return Self { typical: 0.0, reach: f64::INFINITY };
        }
        let typical = shared_cost(slowdowns).max(0.0);
        let worst_tenth = slowdowns[(slowdowns.len() - 1) * 9 / 10].max(0.0);
        let reach = MIN_REACH + worst_tenth + REACH_PER_SCATTER * scatter;
        Self { typical, reach: reach.max(REACH_PER_BURST * common_burst).min(MAX_REACH) }
    }
}

impl<'a> Conditions<'a> {
    /// `levels` and `is_disturbed` are those of `points`, of which only `positions` are read.
    pub fn of(
        points: &'a [Point],
        is_disturbed: &'a [bool],
        levels: &LevelMatrix,
        positions: Vec<usize>,
        source: Source,
    ) -> Self {
        let timings: Vec<_> =
            levels.series.iter().enumerate().filter(|(_, (key, _))| involves_time(&key.unit)).collect();
        let read = |&(column, (key, better)): &(usize, (&SeriesKey, &Better))| {
            Readings::of(&key.unit, *better, &levels.column(column), &positions, source, is_disturbed)
        };
        let spacing = timings.len().div_ceil(MAX_WITNESSES).max(1);
        let witnesses: Vec<_> =
            timings.iter().step_by(spacing).map(read).filter(|series| series.is_timing).collect();

        let common_burst = common_burst(&witnesses, points.len());
        let mut slowdowns = vec![Vec::new(); points.len()];
        for series in &witnesses {
            for reading in &series.disturbed {
                slowdowns[reading.position].extend(slowdown(series, reading));
            }
        }
        let disturbances = std::iter::zip(&mut slowdowns, points)
            .map(|(slowdowns, point)| Disturbance::of(slowdowns, point.scatter.unwrap_or(0.0), common_burst))
            .collect();
        let moods = Moods::of(&witnesses, points.len());
        Self { points, positions, source, is_disturbed, disturbances, moods, common_burst }
    }

    /// See [`Moods::range`].
    pub fn mood_range(&self) -> f64 {
        self.moods.range
    }

    /// A series' values, without the bursts in its samples.
    ///
    /// The latest runs count as calm for it, disturbed or not, if they agree on a level that noise cannot explain.
    pub fn read(&self, unit: &str, better: Better, levels: &[Level]) -> Readings {
        let mut series = Readings::of(unit, better, levels, &self.positions, self.source, self.is_disturbed);
        if series.is_timing {
            self.trust_what_is_beyond_reach(&mut series);
        }
        series
    }

    /// The calm values, as they would have been with the machine in its usual mood.
    pub fn without_moods(&self, series: &Readings) -> Vec<f64> {
        if !series.is_timing || self.moods.range == 0.0 {
            return series.calm_values();
        }
        let corrected =
            |reading: &Reading| reading.value / series.better.loss(self.moods.costs[reading.position]).exp();
        series.calm.iter().map(corrected).collect()
    }

    /// Whether a timing's slower level, which costs this much more than its other, has outlasted the noise.
    ///
    /// The more the runs' samples scatter beside the step, the longer that takes.
    pub fn has_outlasted_scatter(&self, slower_level: &[Reading], cost: f64) -> bool {
        let known: Vec<_> =
            slower_level.iter().filter_map(|reading| self.points[reading.position].scatter).collect();
        let scatter = if known.is_empty() { 0.0 } else { median_of(&known) };
        let for_scatter = if scatter < HARMLESS_SCATTER { 0.0 } else { POINTS_PER_SCATTER * scatter / cost };
        slower_level.len() as f64 >= for_scatter.min(MAX_POINTS_FOR_SCATTER)
    }

    /// Whether such a level may be only the machine's bursts or moods, a few times in a row.
    pub fn may_be_bursts(&self, slower_level: &[Reading], cost: f64) -> bool {
        cost <= (REACH_PER_BURST * self.common_burst).max(MAX_MOOD_SENSITIVITY * self.moods.range)
            && slower_level.len() < POINTS_BEYOND_A_BURST
    }

    /// Whether a series that moved by `cost` between two sets of points only went along with a moody machine.
    pub fn went_with_suite(&self, [before, after]: [&[Reading]; 2], cost: f64) -> bool {
        let suite_cost = |side: &[Reading]| {
            let costs = side.iter().map(|reading| self.moods.suite_costs[reading.position]);
            let known: Vec<_> = costs.filter(|cost| cost.is_finite()).collect();
            (!known.is_empty()).then(|| median_of(&known))
        };
        let explains = |before, after| {
            let moved = suite_cost(after).zip(suite_cost(before)).map(|(after, before)| after - before);
            moved.is_some_and(|moved| MAX_MOOD_SENSITIVITY * moved / cost >= 1.0)
        };
        let just_before = &before[before.len().saturating_sub(POINTS_BESIDE_A_MOOD)..];
        let just_after = &after[..after.len().min(POINTS_BESIDE_A_MOOD)];
        // Far from the step, the suite may have had a change of its own. That excuses only what a mood could.
        cost.abs() <= MAX_MOOD_SENSITIVITY * self.moods.range && explains(just_before, just_after)
            || cost.abs() <= self.moods.range && explains(before, after)
    }

    /// Whether a disturbed run is slower than the series' level before it by more than noise can explain.
    pub fn is_beyond_reach(&self, series: &Readings, reading: &Reading) -> bool {
        slowdown(series, reading).is_some_and(|cost| cost > self.disturbances[reading.position].reach)
    }

    /// Takes the latest calm value out of a series if it may be a burst, and the `next` does not bear it out.
    pub fn take_possible_burst(&self, series: &mut Readings, next: Option<f64>) -> Option<f64> {
        let latest = *series.calm.last().filter(|_| series.is_timing)?;
        let cost = slowdown(series, &latest).filter(|cost| *cost <= REACH_PER_BURST * self.common_burst)?;
        let least = BURST_NOISE_MULTIPLE * usual_noise(&series.calm_values());
        let is_borne_out = next.is_some_and(|next| series.cost(latest.value / next) < cost / 2.0);
        let may_be_a_burst = cost > least && !is_borne_out;
        series.calm.pop_if(|_| may_be_a_burst).map(|reading| reading.value)
    }

    /// The most that passing noise has cost a series in a disturbed run.
    pub fn worst_noise(series: &Readings) -> f64 {
        let has_passed = |reading: &&Reading| {
            let next = series.calm.get(series.calm.partition_point(|calm| calm.position < reading.position));
            next.is_some_and(|next| series.better.is_worse(next.value, reading.value))
        };
        series
            .disturbed
            .iter()
            .filter(has_passed)
            .filter_map(|reading| slowdown(series, reading))
            .fold(0.0, f64::max)
    }

    fn trust_what_is_beyond_reach(&self, series: &mut Readings) {
        let is_beyond = |reading: &&Reading| self.is_beyond_reach(series, reading);
        let first = series.disturbed.len() - series.disturbed.iter().rev().take_while(is_beyond).count();
        let beyond = &series.disturbed[first..];
        let Some(last) = beyond.last().filter(|_| beyond.len() >= POINTS_BEYOND_REACH) else { return };
        // Enough calm runs after them show the level better.
        if series.calm.iter().filter(|calm| calm.position > last.position).count() >= POINTS_BEYOND_REACH {
            return;
        }
        let without_noise = |reading: &Reading| {
            reading.value / series.better.loss(self.disturbances[reading.position].typical).exp()
        };
        let value = median_of(&beyond.iter().map(without_noise).collect::<Vec<_>>());
        series.calm.extend(series.disturbed.drain(first..).map(|reading| Reading {
            value,
            best: value,
            ..reading
        }));
        series.calm.sort_by_key(|reading| reading.position);
    }
}

/// The cost of a run's value over the series' level before it. None if no calm run came before.
fn slowdown(series: &Readings, reading: &Reading) -> Option<f64> {
    let end = series.calm.partition_point(|calm| calm.position < reading.position);
    let before: Vec<_> =
        series.calm[end.saturating_sub(REFERENCE_POINTS)..end].iter().map(|calm| calm.value).collect();
    (!before.is_empty()).then(|| series.cost(reading.value / median_of(&before)))
}
