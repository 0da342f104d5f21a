//! Whole gates of `measure` on simulated noise, with a look after every round.
//!
//! `TEST_GATES` sets how many gates each kind of noise gets. With `--nocapture`, the tests print their rates.

use fastrand::Rng;
use perftrail_bench::{
    Better, Comparison, Gate, GateOutcome, INSTRUCTIONS, Log, MIN_ROUNDS, MeasuredBenchmark, MeasuredSeries,
    MeasurementLog, Sides, Thresholds, Verdict, WarningCode, compare, needs_rounds,
};

use crate::{only, warnings};

const THRESHOLD: f64 = 0.05;
const BENCHMARKS: usize = 20;
/// The standard deviation of a quiet run's logarithm.
const SPREAD: f64 = 0.03;
const MAX_ROUNDS: usize = 100;

#[derive(Debug, Clone, Copy)]
enum Noise {
    Normal,
    /// Student's t with two degrees of freedom, which has no variance.
    HeavyTailed,
    /// Normal, but in spells of about 20 runs, a fifth of the time, each run is up to three times slower.
    Bursts,
}

const NOISES: [Noise; 3] = [Noise::Normal, Noise::HeavyTailed, Noise::Bursts];

struct Machine {
    noise: Noise,
    random: Rng,
    is_in_burst: bool,
}

impl Machine {
    fn new(noise: Noise, seed: u64) -> Self {
        Self { noise, random: Rng::with_seed(seed), is_in_burst: false }
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.random.f64()).ln()).sqrt() * (std::f64::consts::TAU * self.random.f64()).cos()
    }

    /// The factor by which the next run is off.
    fn factor(&mut self) -> f64 {
        let quiet = SPREAD * self.normal();
        match self.noise {
            Noise::Normal => quiet.exp(),
            Noise::HeavyTailed => (quiet / (-(1.0 - self.random.f64()).ln()).sqrt()).clamp(-5.0, 5.0).exp(),
            Noise::Bursts => {
                self.is_in_burst ^= self.random.u32(..if self.is_in_burst { 20 } else { 80 }) == 0;
                quiet.exp() * if self.is_in_burst { 1.0 + 2.0 * self.random.f64() } else { 1.0 }
            }
        }
    }

    /// Adds a round, in which the sides run in random order.
    fn run_round(&mut self, sides: &mut [MeasuredBenchmark; 2], ratio: f64) {
        let mut factors = [self.factor(), self.factor()];
        self.random.shuffle(&mut factors);
        add_round(sides, [factors[0], ratio * factors[1]], 0);
    }

    /// Gates a suite whose benchmarks have these true ratios.
    fn gate(&mut self, ratios: &[f64], max_rounds: usize) -> Comparison {
        let mut suite: Vec<_> = (0..ratios.len()).map(|index| benchmark(index, 1)).collect();
        let mut undecided: Vec<_> = (0..ratios.len()).collect();
        let mut rounds = 0;
        loop {
            for &index in &undecided {
                self.run_round(&mut suite[index], ratios[index]);
            }
            rounds += 1;
            if rounds >= MIN_ROUNDS {
                let comparison = judge(&suite);
                let rows = comparison.results.iter().filter(|row| needs_rounds(row, THRESHOLD));
                undecided = rows.map(|row| row.name.parse().unwrap()).collect();
                if undecided.is_empty() || rounds == max_rounds {
                    return comparison;
                }
            }
        }
    }
}

fn benchmark(index: usize, layouts: u32) -> [MeasuredBenchmark; 2] {
    let series =
        MeasuredSeries { unit: "sec/op".into(), better: Better::Lower, values: vec![], duets: vec![] };
    let name = index.to_string();
    let side =
        MeasuredBenchmark { name, series: vec![series], layouts, round_seconds: 1.0, ..Default::default() };
    [side.clone(), side]
}

fn add_round(sides: &mut [MeasuredBenchmark; 2], values: [f64; 2], layout: u32) {
    for (side, value) in sides.iter_mut().zip(values) {
        side.series[0].values.push(value);
        side.round_layouts.push(layout);
    }
}

fn logs(suite: &[[MeasuredBenchmark; 2]]) -> [Log; 2] {
    [0, 1].map(|side| {
        let thresholds = Thresholds { percent: 100.0 * THRESHOLD, exceptions: vec![] };
        let benchmarks = suite.iter().map(|sides| sides[side].clone()).collect();
        MeasurementLog { thresholds, benchmarks, ..Default::default() }.to_log()
    })
}

fn judge(suite: &[[MeasuredBenchmark; 2]]) -> Comparison {
    let [baseline, experiment] = logs(suite).map(|log| [log]);
    compare(Sides::read(("old", &baseline), ("new", &experiment)).unwrap())
}

fn outcome(comparison: &Comparison) -> GateOutcome {
    let gate = Gate { threshold_percent: 100.0 * THRESHOLD, fail_on: Gate::DEFAULT_FAIL_ON.into() };
    gate.evaluate(&comparison.results)
}

fn gates() -> u64 {
    std::env::var("TEST_GATES").map_or(12, |gates| gates.parse().unwrap())
}

fn count(comparison: &Comparison, verdict: Verdict) -> usize {
    comparison.results.iter().filter(|row| row.verdict == verdict).count()
}

#[test]
fn under_one_percent_of_unchanged_suites_fail() {
    for noise in NOISES {
        let (mut failed, mut undecided) = (0, 0);
        for seed in 0..gates() {
            let comparison = Machine::new(noise, seed).gate(&[1.0; BENCHMARKS], MAX_ROUNDS);
            failed += u64::from(matches!(outcome(&comparison), GateOutcome::Regressions(_)));
            undecided += count(&comparison, Verdict::Inconclusive);
        }
        println!("{noise:?}: {failed} of {} unchanged suites failed; {undecided} results undecided", gates());
        assert!(100 * failed < gates() && 20 * undecided < BENCHMARKS * gates() as usize, "{noise:?}");
    }
}

#[test]
fn under_five_percent_of_slowdowns_at_the_threshold_are_called_unchanged() {
    let mut ratios = [1.0; BENCHMARKS];
    let slowed = BENCHMARKS / 2;
    ratios[..slowed].fill(1.0 + THRESHOLD);
    // These gates use up all of their rounds, so by default there are fewer.
    let gates = if gates() < 100 { gates() / 3 } else { gates() };
    for noise in NOISES {
        let mut missed = 0;
        for seed in 0..gates {
            let comparison = Machine::new(noise, seed).gate(&ratios, MAX_ROUNDS);
            let rows = comparison.results.iter().filter(|row| row.name.parse::<usize>().unwrap() < slowed);
            missed += rows.filter(|row| row.verdict == Verdict::Unchanged).count();
        }
        let slowdowns = slowed * gates as usize;
        println!("{noise:?}: {missed} of {slowdowns} slowdowns at the threshold were called unchanged");
        assert!(20 * missed < slowdowns, "{noise:?}");
    }
}

#[test]
fn the_first_rounds_show_a_slowdown_of_a_fifth() {
    let mut ratios = [1.0; BENCHMARKS];
    ratios[0] = 1.2;
    let is_shown = |seed: &u64| {
        outcome(&Machine::new(Noise::Normal, *seed).gate(&ratios, MIN_ROUNDS)) == GateOutcome::Regressions(1)
    };
    let shown = (0..gates()).filter(is_shown).count() as u64;
    println!("six rounds showed 20% in {shown} of {} gates", gates());
    assert!(10 * shown >= 9 * gates());
}

#[test]
fn a_slowdown_that_is_neither_shown_nor_ruled_out_says_how_long_it_needs() {
    let mut sides = benchmark(0, 1);
    for ratio in [1.1, 1.9, 1.2, 1.5, 0.95, 1.4] {
        add_round(&mut sides, [1.0, ratio], 0);
    }
    let comparison = judge(&[sides]);
    let row = only(&comparison);
    assert_eq!((row.verdict, outcome(&comparison)), (Verdict::Inconclusive, GateOutcome::Undecided(1)));
    assert!(row.detectable > row.ratio, "{row:?}");
    assert!(warnings(&comparison, WarningCode::Undecided)[0].contains("deciding takes about"));
}

#[test]
fn a_renamed_measurement_gives_the_same_result() {
    let mut sides = benchmark(0, 1);
    for ratio in [1.21, 1.19, 1.2, 1.22, 1.18, 1.2] {
        add_round(&mut sides, [1.0, ratio], 0);
    }
    let suite = [sides];
    let [baseline, experiment] = logs(&suite).map(|log| [Log { name: "kept.json".into(), ..log }]);
    let sides = Sides::read(("old", &baseline), ("new", &experiment)).unwrap();
    assert!(sides.is_interleaved());
    let (renamed, original) = (compare(sides), judge(&suite));
    assert_eq!(only(&renamed).verdict, Verdict::Regressed);
    assert_eq!(only(&renamed).detectable, only(&original).detectable);
}

#[test]
fn three_rounds_decide_only_counts_that_repeat() {
    for (counts, expected) in
        [([1000.0, 1001.0, 999.0], Verdict::Regressed), ([1000.0, 1015.0, 990.0], Verdict::Inconclusive)]
    {
        let mut sides = benchmark(0, 1);
        for side in &mut sides {
            side.series[0].unit = INSTRUCTIONS.into();
        }
        for count in counts {
            add_round(&mut sides, [count, count + 60.0], 0);
        }
        assert_eq!(only(&judge(&[sides])).verdict, expected);
    }
}

#[test]
fn a_slowdown_must_hold_in_every_layout() {
    for (ratios, expected) in
        [([1.2, 1.2, 1.2], Verdict::Regressed), ([1.2, 1.2, 1.0], Verdict::Inconclusive)]
    {
        let mut sides = benchmark(0, 3);
        for round in 0..30 {
            add_round(&mut sides, [1.0, ratios[round % 3] + 0.001 * (round % 5) as f64], round as u32 % 3);
        }
        assert_eq!(only(&judge(&[sides])).verdict, expected);
    }
}
