//! Searches through simulated histories with seeded noise.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::{Finding, Next, Pair, Search};

const THRESHOLD: f64 = 0.03;
/// About what ten minutes allow.
const ROUNDS: usize = 600;

/// The true level of each commit, and a noisy machine to measure it on.
struct History {
    levels: Vec<f64>,
    culprits: Vec<usize>,
    broken: BTreeSet<usize>,
    noise: f64,
    random: Rng,
}

#[derive(Debug, Default)]
struct Tally {
    /// Every culprit was found, or where it is next to a broken commit, its least range.
    exact: usize,
    /// Nothing false was said, but something was left open.
    partial: usize,
    wrong: usize,
    rounds: usize,
}

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

impl History {
    /// 16 to 256 commits, of which a tenth are broken, with steps of 5 to 30%. Each build is off by about
    /// 0.5%, and each round by 0.5 to 4%.
    fn with_steps(seed: u64, steps: usize) -> Self {
        let mut random = Rng::with_seed(seed);
        let last = random.usize(16..=256);
        let mut levels: Vec<_> = (0..=last).map(|_| 0.005 * normal(&mut random)).collect();
        let mut culprits = random.choose_multiple(1..=last, steps);
        culprits.sort();
        for &culprit in &culprits {
            let step = (0.05 + 0.25 * random.f64()).ln_1p();
            levels[culprit..].iter_mut().for_each(|level| *level += step);
        }
        let broken = (1..last).filter(|_| random.f64() < 0.1).collect();
        Self { levels, culprits, broken, noise: 0.005 + 0.035 * random.f64(), random }
    }

    /// One round in twenty is off by ten times the noise.
    fn round(&mut self, pair: Pair, is_in_burst: bool) -> f64 {
        let factor = if self.random.f64() < 0.05 { 10.0 } else { 1.0 } * if is_in_burst { 3.0 } else { 1.0 };
        self.levels[pair.after] - self.levels[pair.before] + factor * self.noise * normal(&mut self.random)
    }

    /// For a fifth of the time, in bursts of about ten rounds, the noise is threefold.
    fn search(&mut self, max_rounds: usize) -> (Finding, usize) {
        let mut search = Search::new(self.levels.len() - 1, THRESHOLD);
        let mut known = BTreeMap::<Pair, Vec<f64>>::new();
        let mut is_in_burst = false;
        for round in 0..max_rounds {
            is_in_burst ^= self.random.f64() < if is_in_burst { 0.1 } else { 0.025 };
            let pair = match search.next() {
                Next::Done => return (search.finding(), round),
                Next::Measure(after) => Pair { before: 0, after },
                Next::Confirm(pair) => pair,
            };
            if self.broken.contains(&pair.after) {
                search.skip(pair.after);
                continue;
            }
            let losses = known.entry(pair).or_default();
            losses.push(self.round(pair, is_in_burst));
            search.set_rounds(pair, losses);
        }
        (search.finding(), max_rounds)
    }

    /// A finding is wrong if a step has no culprit, a culprit is in no step or open range, or it sees a slope.
    fn judge(&mut self, max_rounds: usize, tally: &mut Tally) {
        let (finding, rounds) = self.search(max_rounds);
        let holds = |pair: &Pair, culprit: &usize| (pair.before + 1..=pair.after).contains(culprit);
        let is_in = |pairs: &[Pair], culprit| pairs.iter().any(|pair| holds(pair, culprit));
        let is_true = |step: &Pair| self.culprits.iter().any(|culprit| holds(step, culprit));
        let is_lost = |culprit| !is_in(&finding.steps, culprit) && !is_in(&finding.open, culprit);
        tally.rounds += rounds;
        if !finding.steps.iter().all(is_true) || self.culprits.iter().any(is_lost) || finding.slope.is_some()
        {
            tally.wrong += 1;
        } else if finding.ends_differ.is_some() && self.culprits.iter().all(|it| is_in(&finding.steps, it)) {
            tally.exact += 1;
        } else {
            tally.partial += 1;
        }
    }
}

fn tally(seeds: std::ops::Range<u64>, steps: usize, max_rounds: usize) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        History::with_steps(seed, steps).judge(max_rounds, &mut tally);
    }
    println!("{steps} steps within {max_rounds} rounds: {tally:?}");
    tally
}

#[test]
fn one_step_is_found_and_is_wrong_in_under_one_percent() {
    let tally = tally(0..2000, 1, ROUNDS);
    assert!(tally.wrong < 20 && tally.exact >= 1900, "{tally:?}");
}

#[test]
fn two_steps_are_both_found() {
    let tally = tally(2000..2600, 2, ROUNDS);
    assert!(tally.wrong < 6 && tally.exact >= 540, "{tally:?}");
}

#[test]
fn nothing_is_found_where_nothing_changed() {
    let tally = tally(3000..4000, 0, ROUNDS);
    assert!(tally.wrong < 10 && tally.exact >= 900, "{tally:?}");
}

#[test]
fn a_search_that_is_cut_short_leaves_the_culprit_in_its_range() {
    let tally = tally(4000..5000, 1, 25);
    assert!(tally.wrong < 10 && tally.partial >= 500, "{tally:?}");
}

#[test]
fn a_slope_is_no_step() {
    let (mut slopes, mut with_steps) = (0, 0);
    for seed in 5000..5100 {
        let mut history = History::with_steps(seed, 0);
        // Over 16 commits somewhere, each adds 1%.
        let start = history.random.usize(0..=history.levels.len() - 17);
        for (position, level) in history.levels.iter_mut().enumerate() {
            *level += 0.01 * position.saturating_sub(start).min(16) as f64;
        }
        history.broken.clear();
        let (finding, _) = history.search(ROUNDS / 2);
        with_steps += usize::from(!finding.steps.is_empty());
        let covers_middle = |(range, _): &(Pair, f64)| range.before <= start + 5 && range.after >= start + 11;
        slopes += usize::from(finding.slope.as_ref().is_some_and(covers_middle));
    }
    println!("{slopes} slopes, {with_steps} with steps");
    assert!(slopes >= 85 && with_steps <= 1, "{slopes} slopes, {with_steps} with steps");
}

#[test]
fn a_slowdown_that_was_undone_is_no_culprit() {
    let mut history = History { noise: 0.005, broken: BTreeSet::new(), ..History::with_steps(1, 0) };
    // The first measurement lands on commits that are twice as slow as the bad end.
    let level = |position| match position {
        28..=36 => 0.4,
        60.. => 0.2,
        _ => 0.0,
    };
    history.levels = (0..=64).map(level).collect();
    assert_eq!(history.search(ROUNDS).0.steps, [Pair { before: 59, after: 60 }]);
}

#[test]
fn a_revert_clears_its_own_commit_and_not_one_that_came_between() {
    for (reverted, lasting) in [(0.15, 0.1), (0.3, 0.1), (0.1, 0.3)] {
        let mut history = History { noise: 0.005, broken: BTreeSet::new(), ..History::with_steps(1, 0) };
        let level = |position| match position {
            ..10 => 0.0,
            10..40 => reverted,
            40..52 => reverted + lasting,
            _ => lasting,
        };
        history.levels = (0..=64).map(level).collect();
        assert_eq!(history.search(ROUNDS).0.steps, [Pair { before: 39, after: 40 }], "{reverted}");
    }
}

#[test]
fn a_commit_whose_first_rounds_misled_is_measured_again() {
    let mut search = Search::new(8, THRESHOLD);
    let mut set = |after, losses: &[f64]| search.set_rounds(Pair { before: 0, after }, losses);
    set(8, &[0.1, 0.12, 0.08, 0.11, 0.09, 0.1, 0.12, 0.08, 0.1, 0.1]);
    set(4, &[0.12, -0.02]);
    assert_eq!(search.next(), Next::Measure(4));
}
