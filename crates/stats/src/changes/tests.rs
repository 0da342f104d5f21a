//! The detector on made-up series.

use super::*;

/// Each level for its length, with repeatable noise of up to 2%.
fn noisy(levels: &[(f64, usize)]) -> Vec<f64> {
    let mut state = 1_u64;
    let mut noise = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        1.0 + 0.04 * ((state >> 11) as f64 / (1_u64 << 53) as f64 - 0.5)
    };
    levels.iter().flat_map(|&(level, length)| vec![level; length]).map(|level| level * noise()).collect()
}

fn indexes(values: &[f64]) -> Vec<usize> {
    detect_changes(values).steps.iter().map(|step| step.index).collect()
}

#[test]
fn steps_reverts_and_the_last_three_points_are_found() {
    assert_eq!(
        indexes(&noisy(&[(100.0, 30), (120.0, 8), (100.0, 30), (80.0, 20), (95.0, 3)])),
        [30, 38, 68, 88]
    );
    assert_eq!(indexes(&noisy(&[(-5.0, 20), (-7.0, 20)])), [20]);
}

#[test]
fn spikes_and_a_second_mode_are_no_steps() {
    assert_eq!(
        detect_changes(&noisy(&[(100.0, 20), (300.0, 2), (100.0, 20), (30.0, 1)])),
        Changes::default()
    );
    let lengths = [2, 1, 1, 3, 4, 1, 1, 2, 3, 1, 2, 2, 1, 1, 5, 3, 1, 1, 2, 1].repeat(3);
    assert_eq!(indexes(&noisy(&Vec::from_iter([100.0, 125.0].into_iter().cycle().zip(lengths)))), [0; 0]);
}

#[test]
fn counters_step_from_zero() {
    let values = [[0.0; 5], [3.0; 5], [4.0; 5]].concat();
    let steps: Vec<_> =
        detect_changes(&values).steps.iter().map(|step| (step.index, step.before, step.after)).collect();
    assert_eq!(steps, [(5, 0.0, 3.0), (10, 3.0, 4.0)]);
}

#[test]
fn a_slope_is_drift_and_no_staircase() {
    let ramp: Vec<_> = (0..150).map(|index| (100.0 + 0.2 * f64::from(index), 1)).collect();
    let changes = detect_changes(&noisy(&ramp));
    assert!(changes.steps.is_empty(), "{changes:?}");
    assert!(
        matches!(
            changes.drifts[..],
            [Drift { start: 0, end: 149, before, after, .. }] if after / before > 1.2
        ),
        "{changes:?}"
    );
}

#[test]
fn extreme_values_are_survived() {
    assert_eq!(indexes(&[f64::MAX, f64::MAX, f64::MAX, f64::MAX, -5e-324, 0.0, 5e-324, 0.0]), [4]);
}

/// Repeatable noise that is close to normal, with a standard deviation of 1.
struct Dice(u64);

impl Dice {
    fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.unit()).sum::<f64>() - 6.0
    }

    /// A series with 1% of noise around `level`, which gives each index's level in percent.
    fn series(&mut self, points: usize, level: impl Fn(usize) -> f64) -> Vec<f64> {
        (0..points).map(|index| ((level(index) + self.normal()) / 100.0).exp()).collect()
    }
}

#[test]
fn a_blip_before_a_large_step_does_not_take_the_blame() {
    let values = [
        1007.5, 1005.6, 1000.8, 1002.6, 1000.6, 1009.4, 997.4, 996.4, 992.6, 1004.4, 1007.8, 1018.6, 1299.7,
        1298.4, 1295.3, 1305.9,
    ];
    let steps = detect_changes(&values).steps;
    assert!(matches!(&steps[..], [Step { index: 12, place, .. }] if *place == Place::at(12)), "{steps:?}");
    // With one point fewer, the new level has held for only two.
    assert_eq!(indexes(&values[..14]), [0; 0]);
}

#[test]
fn large_steps_are_placed_exactly_whatever_the_blips() {
    let mut dice = Dice(1);
    let is_exact = |trial: &usize| {
        let points = [16, 30, 80][trial % 3];
        let at = 5 + (dice.unit() * (points - 8) as f64) as usize;
        let size = 10.0 * 10_f64.powf(dice.unit());
        let mut values = dice.series(points, |index| if index < at { 0.0 } else { size });
        if trial.is_multiple_of(2) {
            values[at - 1] = ((2.0 + 2.0 * dice.unit()) / 100.0).exp();
        }
        indexes(&values).contains(&at)
    };
    let exact = (0..2000).filter(is_exact).count();
    assert!(exact >= 1990, "{exact}");
}

#[test]
fn the_range_of_a_small_step_holds_it() {
    let mut dice = Dice(2);
    let steps: Vec<_> = (0..1000)
        .filter_map(|_| {
            detect_changes(&dice.series(60, |index| if index < 30 { 0.0 } else { 2.0 })).steps.pop()
        })
        .collect();
    let exact = steps.iter().filter(|step| step.index == 30).count();
    let held = steps.iter().filter(|step| step.place.likely.contains(&30)).count();
    let width: usize = steps.iter().map(|step| step.place.likely.clone().count()).sum();
    assert!(steps.len() > 900 && 10 * exact < 8 * steps.len(), "{exact} of {}", steps.len());
    assert!(100 * held >= 95 * steps.len() && width < 5 * steps.len(), "{held}, {width} of {}", steps.len());
}

#[test]
fn steps_at_neighbouring_points_are_both_found() {
    assert_eq!(indexes(&noisy(&[(100.0, 20), (130.0, 2), (300.0, 20)])), [20, 22]);
    assert_eq!(indexes(&noisy(&[(100.0, 20), (130.0, 1), (300.0, 20)])), [20, 21]);
    // Where there are spikes, one point between the levels may be another, so the range covers both of its sides.
    let steps = detect_changes(&noisy(&[(100.0, 9), (40.0, 1), (100.0, 10), (150.0, 1), (200.0, 20)])).steps;
    assert!(matches!(&steps[..], [step] if step.place.likely == (20..=21)), "{steps:?}");
}

#[test]
fn a_revert_and_a_second_landing_are_steps_of_their_own() {
    assert_eq!(indexes(&noisy(&[(100.0, 15), (130.0, 3), (100.0, 20)])), [15, 18]);
    assert_eq!(indexes(&noisy(&[(100.0, 15), (130.0, 3), (100.0, 3), (130.0, 10)])), [15, 18, 21]);
    let steps = detect_changes(&noisy(&[(100.0, 18), (130.0, 1), (100.0, 1), (130.0, 10)])).steps;
    assert!(matches!(&steps[..], [step] if step.place.likely == (18..=20)), "{steps:?}");
}

#[test]
fn the_foot_of_a_slope_is_no_step_however_little_noise_there_is() {
    let mut dice = Dice(5);
    for noise in [0.0, 0.05, 0.1, 0.2, 0.5] {
        let mut has_step = |_: &i32| {
            let value = |index: u32| {
                ((0.8 * f64::from(index.saturating_sub(29)) + noise * dice.normal()) / 100.0).exp()
            };
            !indexes(&(0..75).map(value).collect::<Vec<_>>()).is_empty()
        };
        let with_step = (0..100).filter(&mut has_step).count();
        assert!(with_step <= 2, "{with_step} at {noise}%");
    }
}

#[test]
fn a_slope_is_found_wherever_it_lies() {
    let ramp = |index: usize| 0.8 * (index.clamp(30, 74) - 30) as f64;
    let jumps = |index: usize, at: &[usize]| 20.0 * at.iter().filter(|at| index >= **at).count() as f64;
    let cases: [(usize, &[usize]); 4] = [(75, &[]), (120, &[]), (120, &[30, 75]), (120, &[52])];
    let mut dice = Dice(3);
    for (points, steps) in cases {
        let is_right = |_: &usize| {
            let found = detect_changes(&dice.series(points, |index| ramp(index) + jumps(index, steps)));
            let is_in_place = |drift: &Drift| drift.start.abs_diff(30) <= 6 && drift.end.abs_diff(74) <= 6;
            matches!(&found.drifts[..], [drift] if is_in_place(drift))
                && found.steps.iter().map(|step| step.index).eq(steps.iter().copied())
        };
        let right = (0..100).filter(is_right).count();
        assert!(right >= 90, "{right} with {points} points and steps at {steps:?}");
    }
}

#[test]
fn flat_noise_has_no_drift_and_an_exact_staircase_keeps_its_steps() {
    let mut dice = Dice(4);
    assert!((0..1000).all(|_| detect_changes(&dice.series(80, |_| 0.0)).drifts.is_empty()));
    let stairs: Vec<_> = (0..30).map(|index| f64::from(10 + index / 5)).collect();
    assert_eq!(indexes(&stairs), [5, 10, 15, 20, 25]);
}
