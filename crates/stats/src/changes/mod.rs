//! The change-point detector, which finds steps and drift in one series of measurements.
//!
//! 1. Segment under a capped squared loss, which shrugs off spikes (`grid`).
//! 2. Learn the series' own noise from the residuals, second modes included, and segment again (`noise`).
//! 3. Drop the steps that are small against their neighbourhood, or that a slope explains as well
//!    (`evidence`).
//! 4. Place the rest more finely (`placement`), and test the levels between them for drift.
//!
//! All constants are in `tuning`. Levels are passed around as *edges*: the index at which each level
//! starts, and then the length of the series.

mod evidence;
mod grid;
mod noise;
mod placement;
mod robust;
mod tuning;

use self::evidence::{Evidence, is_drifting};
use self::grid::Grid;
use self::noise::{capped_losses, learned_losses, variance_inflation};
use self::robust::unsorted_median;

/// A sudden, lasting change from one level to another.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    /// The index of the first point after the step.
    pub index: usize,
    /// The median of the level that ends here.
    pub before: f64,
    /// The median of the level that starts here.
    pub after: f64,
    /// The size of the step in standard errors.
    pub strength: f64,
}

/// A slow, lasting change between two steps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Drift {
    /// The index of the first point.
    pub start: usize,
    /// The index of the last point, which is part of the drift.
    pub end: usize,
    /// The median of the first few points.
    pub before: f64,
    /// The median of the last few points.
    pub after: f64,
}

/// All that the detector found in one series, each list in order of time.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    pub steps: Vec<Step>,
    pub drifts: Vec<Drift>,
}

/// Finds the steps and drifts in `values`, which are finite and in order of time.
pub fn detect_changes(values: &[f64]) -> Changes {
    if values.len() < 2 * tuning::MIN_LEVEL_POINTS || values.iter().all(|value| *value == values[0]) {
        return Changes::default();
    }
    let scaled = log_scaled(values);
    let spread = noise::spread(&scaled).max(tuning::MIN_SPREAD);

    let (mut edges, inflation) = segment(&scaled, spread);
    let evidence = drop_weak_steps(&scaled, &mut edges, spread, inflation);
    if !evidence.is_empty() {
        placement::refine(&scaled, &mut edges, spread);
    }

    let mut changes = Changes::default();
    for (&[start, index, end], evidence) in edges.array_windows().zip(evidence) {
        let before = level_of(&values[start..index]);
        let after = level_of(&values[index..end]);
        if before != after {
            changes.steps.push(Step { index, before, after, strength: evidence.t });
        }
    }
    for &[start, end] in edges.array_windows() {
        if is_drifting(&scaled[start..end], spread) {
            let part = ((end - start) / tuning::DRIFT_PARTS).max(tuning::MIN_DRIFT_PART_POINTS);
            let before = level_of(&values[start..start + part]);
            let after = level_of(&values[end - part..end]);
            changes.drifts.push(Drift { start, end: end - 1, before, after });
        }
    }
    changes
}

/// The usual relative difference of a value from its level, whatever steps the series has.
pub fn usual_noise(values: &[f64]) -> f64 {
    noise::spread(&log_scaled(values))
}

/// Returns the edges of the levels that fit best, and the noise's [`variance_inflation`].
fn segment(scaled: &[f64], spread: f64) -> (Vec<usize>, f64) {
    let grid = Grid::new(scaled, spread);
    let ln_n = (scaled.len() as f64).ln();
    let first_penalty = tuning::FIRST_PENALTY_PER_LN_POINTS * ln_n + tuning::FIRST_PENALTY_BASE;
    let learned_penalty = tuning::LEARNED_PENALTY_PER_LN_POINTS * ln_n + tuning::LEARNED_PENALTY_BASE;

    let mut segments = grid.segment(&capped_losses(&grid), first_penalty as f32);
    let mut inflation = 1.0;
    for _ in 0..tuning::LEARNING_ROUNDS {
        inflation = variance_inflation(&grid, &segments);
        let next = grid.segment(&learned_losses(&grid, &segments), (learned_penalty * inflation) as f32);
        let is_settled = next == segments || next.len() == 1;
        segments = next;
        if is_settled {
            break;
        }
    }
    let edges = segments.iter().map(|segment| segment.start).chain([scaled.len()]).collect();
    (edges, inflation)
}

/// Removes failing steps from `edges`, the weakest first, and returns the evidence for each that stays.
fn drop_weak_steps(scaled: &[f64], edges: &mut Vec<usize>, spread: f64, inflation: f64) -> Vec<Evidence> {
    let test = |edges: &[usize], step: usize| {
        let before = &scaled[edges[step]..edges[step + 1]];
        let after = &scaled[edges[step + 1]..edges[step + 2]];
        Evidence::for_step(before, after, spread, inflation)
    };
    let mut evidence: Vec<_> = (0..edges.len() - 2).map(|step| test(edges, step)).collect();
    while let Some(weakest) =
        (0..evidence.len()).min_by(|&a, &b| evidence[a].margin.total_cmp(&evidence[b].margin))
        && evidence[weakest].margin < 1.0
    {
        edges.remove(weakest + 1);
        evidence.remove(weakest);
        // Two levels have merged, so the steps at both ends of the new one are tested again.
        for neighbour in weakest.saturating_sub(1)..evidence.len().min(weakest + 1) {
            evidence[neighbour] = test(edges, neighbour);
        }
    }
    evidence
}

fn level_of(values: &[f64]) -> f64 {
    unsorted_median(&mut values.to_vec())
}

/// Takes logarithms, so that differences are relative.
///
/// A series that is not all positive gets `asinh`, which is linear near zero and logarithmic far from it.
fn log_scaled(values: &[f64]) -> Vec<f64> {
    if values.iter().all(|value| *value > 0.0) {
        return values.iter().map(|value| value.ln()).collect();
    }
    let mut sizes: Vec<_> = values.iter().map(|value| value.abs()).filter(|size| *size > 0.0).collect();
    let typical = if sizes.is_empty() { 1.0 } else { unsorted_median(&mut sizes) };
    let limit = tuning::MAX_RELATIVE_SIZE;
    values.iter().map(|value| (value / typical).clamp(-limit, limit).asinh()).collect()
}

#[cfg(test)]
mod tests {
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
                [Drift { start: 0, end: 149, before, after }] if after / before > 1.2
            ),
            "{changes:?}"
        );
    }

    #[test]
    fn extreme_values_are_survived() {
        assert_eq!(indexes(&[f64::MAX, f64::MAX, f64::MAX, f64::MAX, -5e-324, 0.0, 5e-324, 0.0]), [4]);
    }
}
