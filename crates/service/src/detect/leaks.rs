//! Memory, goroutines and the like that one function holds ever more of.
//!
//! A leak is no step, so it is looked for in the *lives* of a service: the stretches between its deployments
//! and restarts. A cache that fills up grows too, but it slows down, or stays below a level that it had before.

use std::collections::BTreeMap;

use perftrail_model::{Activity, Trend};
use perftrail_stats::median_of;

use super::tuning::{
    LEAK_POINTS_IF_BRIEF, MAX_FALLING_PAIRS, MIN_LAST_QUARTER_SHARE, MIN_LEAK_POINTS, MIN_LEAK_RATIO,
    MIN_LEAK_SECONDS, MIN_QUARTER_SHARE, RESTART_SHARE,
};

/// What a function held on average within the interval that starts at `second`.
#[derive(Debug, Clone, Copy)]
pub struct Holding {
    pub second: i64,
    pub value: f64,
}

/// One function's holdings from a start or a restart until the next. It has enough of them to be judged.
pub struct Life<'a> {
    /// The position of its release among those that were given.
    pub release: usize,
    holdings: &'a [Holding],
}

/// A stretch in which a function's holdings keep growing.
#[derive(Debug)]
pub struct Growth {
    pub first_second: i64,
    pub last_second: i64,
    pub per_second: f64,
    /// The level of its last quarter over that of its first.
    pub ratio: f64,
}

/// A snapshot without the function counts as 0.
pub fn holdings(trend: &Trend, activity: &BTreeMap<i64, Activity>) -> Vec<Holding> {
    let holding = |(&second, activity): (&i64, &Activity)| {
        let sum = trend.get(&second).map_or(0, |sums| sums.charged);
        Holding { second, value: sum as f64 / activity.profiles as f64 }
    };
    activity.iter().map(holding).collect()
}

/// The lives within each release's holdings, in the order in which they end.
pub fn lives(releases: &[Vec<Holding>]) -> Vec<Life<'_>> {
    let mut lives = Vec::new();
    for (release, holdings) in releases.iter().enumerate() {
        let mut start = 0;
        for end in 1..=holdings.len() {
            let recent = &holdings[end.saturating_sub(3).max(start)..end];
            if holdings.get(end).is_none_or(|next| next.value < RESTART_SHARE * level(recent)) {
                lives.push(Life { release, holdings: &holdings[start..end] });
                start = end;
            }
        }
    }
    lives.retain(|life| life.holdings.len() >= MIN_LEAK_POINTS);
    lives.sort_by_key(|life| life.holdings.last().map(|last| last.second));
    lives
}

/// The growth of the last life, if it leaks. `least` is the smallest rise that matters.
pub fn leak_in(lives: &[Life], least: f64) -> Option<Growth> {
    let (last, earlier) = lives.split_last()?;
    growth_beyond(last, steady_peak(earlier, least), least)
}

/// The same for one process. Processes that restart in turns have a level mean, but an old one holds more than
/// that. `service` has the lives of the mean.
pub fn leak_in_process(lives: &[Life], service: &[Life], least: f64) -> Option<Growth> {
    let ((last, earlier), (mean, earlier_means)) = (lives.split_last()?, service.split_last()?);
    let latest_mean = level(&mean.holdings[mean.holdings.len() - MIN_LEAK_POINTS..]);
    let known_peak = steady_peak(earlier, least).max(steady_peak(earlier_means, least)).max(latest_mean);
    growth_beyond(last, known_peak, least)
}

fn steady_peak(lives: &[Life], least: f64) -> f64 {
    let steady = lives.iter().filter(|life| growth_of(life.holdings, 0.0, least).is_none());
    steady.map(|life| peak(life.holdings)).fold(0.0, f64::max)
}

fn growth_beyond(last: &Life, known_peak: f64, least: f64) -> Option<Growth> {
    // A leak may begin at any time, as when a flag is turned on.
    [1, 2, 4, 8].into_iter().find_map(|part| {
        let (before, holdings) = last.holdings.split_at(last.holdings.len() - last.holdings.len() / part);
        growth_of(holdings, known_peak.max(peak(before)), least)
    })
}

impl Life<'_> {
    /// The growth per second in its later half.
    pub fn latest_rate(&self) -> f64 {
        rate(&self.holdings[self.holdings.len() / 2..])
    }

    pub fn last_second(&self) -> i64 {
        self.holdings.last().map_or(0, |last| last.second)
    }
}

fn growth_of(holdings: &[Holding], known_peak: f64, least: f64) -> Option<Growth> {
    let count = holdings.len();
    let (first_second, last_second) = (holdings.first()?.second, holdings.last()?.second);
    let needed =
        if last_second - first_second < MIN_LEAK_SECONDS { LEAK_POINTS_IF_BRIEF } else { MIN_LEAK_POINTS };
    if count < needed {
        return None;
    }
    let quarters =
        [0, 1, 2, 3].map(|quarter| level(&holdings[quarter * count / 4..(quarter + 1) * count / 4]));
    let [first, .., third, last] = quarters;
    let rise = last - first;
    let is_large = rise >= least && last >= MIN_LEAK_RATIO * first.max(known_peak);
    let keeps_growing = quarters.windows(2).all(|pair| pair[1] - pair[0] >= MIN_QUARTER_SHARE * rise)
        && last - third >= MIN_LAST_QUARTER_SHARE * rise;
    let falling =
        || slopes(holdings).filter(|slope| *slope < 0.0).count() as f64 / slopes(holdings).count() as f64;
    (is_large && keeps_growing && falling() <= MAX_FALLING_PAIRS).then(|| Growth {
        first_second,
        last_second,
        per_second: rate(holdings),
        ratio: last / first,
    })
}

fn level(holdings: &[Holding]) -> f64 {
    median_of(&holdings.iter().map(|holding| holding.value).collect::<Vec<_>>())
}

/// The highest level that lasted for a few intervals.
fn peak(holdings: &[Holding]) -> f64 {
    holdings.windows(3).map(level).fold(0.0, f64::max)
}

/// Theil and Sen's slope, which the swings of a garbage collector do not move.
fn rate(holdings: &[Holding]) -> f64 {
    median_of(&slopes(holdings).collect::<Vec<_>>())
}

/// The slope between each two holdings.
fn slopes(holdings: &[Holding]) -> impl Iterator<Item = f64> {
    holdings.iter().enumerate().flat_map(move |(position, a)| {
        holdings[position + 1..].iter().map(move |b| (b.value - a.value) / (b.second - a.second) as f64)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: f64 = 1_048_576.0;

    /// A holding a minute, in MiB, with Go's error of sampling one allocation in 512 KiB.
    fn sampled(seed: u64, minutes: std::ops::Range<i64>, held: impl Fn(f64) -> f64) -> Vec<Holding> {
        let mut random = fastrand::Rng::with_seed(seed);
        let holding = |minute: i64| {
            let value = held(minute as f64);
            let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
            Holding { second: 60 * minute, value: MIB * (value + normal * (value / 2.0).sqrt()).max(0.0) }
        };
        minutes.map(holding).collect()
    }

    fn leak(releases: &[Vec<Holding>]) -> Option<Growth> {
        leak_in(&lives(releases), 8.0 * MIB)
    }

    /// In how many of 100 trials `held` is called a leak after `minutes`.
    fn alarms(minutes: i64, held: impl Fn(f64) -> f64) -> usize {
        (0..100).filter(|seed| leak(&[sampled(*seed, 0..minutes, &held)]).is_some()).count()
    }

    #[test]
    fn steady_growth_is_a_leak_with_its_rate() {
        assert!(alarms(60, |minute| 20.0 + 3.0 * minute) >= 98);
        let growth = leak(&[sampled(1, 0..60, |minute| 20.0 + 3.0 * minute)]).unwrap();
        assert!((growth.per_second * 60.0 / MIB - 3.0).abs() < 0.2, "{growth:?}");
    }

    #[test]
    fn a_leak_is_found_between_restarts_and_when_it_begins_late() {
        assert!(alarms(125, |minute| 5.0 + 8.0 * (minute % 40.0)) >= 95);
        assert!(alarms(140, |minute| 50.0 + 8.0 * (minute - 100.0).max(0.0)) >= 95);
    }

    #[test]
    fn levels_steps_caches_and_daily_load_are_no_leaks() {
        assert_eq!(alarms(140, |_| 30.0), 0);
        assert_eq!(alarms(140, |minute| if minute < 90.0 { 100.0 } else { 300.0 }), 0);
        assert_eq!(alarms(140, |minute| 400.0 * (1.0 - (-minute / 20.0).exp())), 0);
        for minutes in 50..140 {
            let day = |minute: f64| 300.0 - 200.0 * (minute / 48.0 * std::f64::consts::TAU).cos();
            assert!(leak(&[sampled(minutes as u64, 0..minutes, day)]).is_none(), "after {minutes}");
        }
    }

    #[test]
    fn a_cache_that_fills_after_a_deployment_is_a_leak_only_beyond_its_old_size() {
        let old = sampled(1, 0..60, |_| 400.0);
        let new = |minutes: i64| sampled(2, 60..60 + minutes, |minute| 10.0 * (minute - 60.0));
        assert!(leak(&[new(30)]).is_some());
        assert!(leak(&[old.clone(), new(30)]).is_none());
        assert!(leak(&[old, new(80)]).is_some());
    }
}
