//! Holds the exact computations against enumeration, and checks them at the largest sizes.

use perftrail_stats::{Bootstrap, mann_whitney_p, median};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

/// Either heavily tied small numbers around zero, or distinct positive ones.
fn sample(max_size: usize) -> impl Strategy<Value = Vec<f64>> {
    prop_oneof![
        prop::collection::vec((-2..4).prop_map(f64::from), 1..=max_size),
        prop::collection::vec(0.5..4.0, 1..=max_size),
    ]
    .prop_map(sorted)
}

/// The median of every possible resample, with how often it occurs.
fn all_resampled_medians(values: &[f64]) -> Vec<(f64, u64)> {
    let n = values.len();
    let resample = |code: usize| sorted((0..n).map(|draw| values[code / n.pow(draw as u32) % n]).collect());
    let medians = sorted((0..n.pow(n as u32)).map(|code| median(&resample(code))).collect());
    medians.chunk_by(|a, b| a == b).map(|equal| (equal[0], equal.len() as u64)).collect()
}

fn enumerated_quantiles(baseline: &[f64], experiment: &[f64]) -> [f64; 3] {
    let experiment = all_resampled_medians(experiment);
    let mut ratios = Vec::new();
    for (b, b_count) in all_resampled_medians(baseline) {
        for &(e, e_count) in &experiment {
            let from_zero = if e < 0.0 { e - 1.0 } else { e + 1.0 };
            ratios.push((if b == 0.0 { from_zero } else { e / b }, b_count * e_count));
        }
    }
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    let total: u64 = ratios.iter().map(|(_, count)| count).sum();
    [25, 500, 975].map(|per_mille| {
        let mut seen = 0;
        let reached = ratios.iter().find(|(_, count)| {
            seen += count;
            seen * 1000 >= total * per_mille
        });
        reached.map_or(f64::NAN, |(ratio, _)| *ratio)
    })
}

fn enumerated_p(baseline: &[f64], experiment: &[f64]) -> f64 {
    let pooled = [baseline, experiment].concat();
    let twice_u = |first: u32| -> usize {
        let side =
            |wanted| pooled.iter().enumerate().filter(move |(i, _)| first >> i & 1 == wanted).map(|(_, v)| v);
        side(1).flat_map(|a| side(0).map(move |b| usize::from(a > b) + usize::from(a >= b))).sum()
    };
    let observed = twice_u((1 << baseline.len()) - 1);
    if observed == baseline.len() * experiment.len() {
        return 1.0;
    }
    let splits = (0..1_u32 << pooled.len()).filter(|mask| mask.count_ones() as usize == baseline.len());
    let all: Vec<_> = splits.map(twice_u).collect();
    let tail =
        all.iter().filter(|&&u| u <= observed).count().min(all.iter().filter(|&&u| u >= observed).count());
    (2.0 * tail as f64 / all.len() as f64).min(1.0)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn bootstrap_equals_enumeration(baseline in sample(6), experiment in sample(5)) {
        let interval = Bootstrap::default().ratio_of_medians(&baseline, &experiment);
        let expected = enumerated_quantiles(&baseline, &experiment);
        prop_assert_eq!([interval.low, interval.center, interval.high], expected);
    }

    #[test]
    fn p_equals_enumeration_in_either_order(baseline in sample(7), experiment in sample(7)) {
        let expected = enumerated_p(&baseline, &experiment);
        prop_assert!((mann_whitney_p(&baseline, &experiment) - expected).abs() < 1e-12);
        prop_assert!((mann_whitney_p(&experiment, &baseline) - expected).abs() < 1e-12);
    }

    #[test]
    fn extreme_values_end_in_an_ordered_interval(
        values in prop::collection::vec(prop::num::f64::NORMAL | prop::num::f64::ZERO, 2..24)
    ) {
        let (baseline, experiment) = values.split_at(values.len() / 2);
        let interval =
            Bootstrap::default().ratio_of_medians(&sorted(baseline.to_vec()), &sorted(experiment.to_vec()));
        prop_assert!(interval.low <= interval.center && interval.center <= interval.high);
    }
}

#[test]
fn ties_with_unequal_sizes_use_the_smaller_tail() {
    // One split in C(7, 2) = 21 puts both ones on the short side.
    assert!((mann_whitney_p(&[0.0; 5], &[1.0, 1.0]) - 2.0 / 21.0).abs() < 1e-15);
}

#[test]
fn the_largest_exact_test_is_exact() {
    let values: Vec<_> = (0..100).map(f64::from).collect();
    let splits = 100_891_344_545_564_193_334_812_497_256.0;
    assert!((mann_whitney_p(&values[..50], &values[50..]) * splits / 2.0 - 1.0).abs() < 1e-12);
}

#[test]
fn a_hundred_thousand_samples_follow_the_normal_limit() {
    const N: u32 = 100_000;
    let uniform_from = |start: f64| (0..N).map(|i| start + f64::from(i) / f64::from(N)).collect::<Vec<_>>();
    let baseline = uniform_from(1.0);
    let experiment = uniform_from(1.002_005);

    // The median of a unit uniform has a standard error of 1/(2√n).
    let interval = Bootstrap::default().ratio_of_medians(&baseline, &experiment);
    let ratio = 1.502_005 / 1.5;
    let error = f64::sqrt(2.0) * 0.5 / f64::from(N).sqrt() / 1.5;
    assert!((interval.center - ratio).abs() < 0.02 * error);
    assert!((interval.high - interval.low - 3.92 * error).abs() < 0.02 * error);

    // U/n² = (1 − 0.002005)²/2, which is z = 1.5515.
    assert!((mann_whitney_p(&baseline, &experiment) - 0.1208).abs() < 2e-4);
}
