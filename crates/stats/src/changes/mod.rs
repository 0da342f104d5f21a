//! Steps and drift in a series of measurements.
//!
//! 1. Segment under a capped squared loss, which shrugs off spikes.
//! 2. Learn the series' own noise from the residuals, second modes included, and segment again.
//! 3. Drop the steps that are small against their neighbourhood, or that a slope explains as well.
//! 4. Place the rest more finely.

mod evidence;
mod grid;
mod noise;
mod placement;

use self::evidence::{drift, evidence};
use self::grid::{Grid, MIN_LENGTH};
use self::noise::{capped_losses, learned_losses, variance_inflation};

/// Keeps the grid coarse on counters; no step this small is reported anyway.
const MIN_SPREAD: f64 = 0.0005;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    /// Of the first point after the step.
    pub index: usize,
    /// The medians of the levels on either side.
    pub before: f64,
    pub after: f64,
    /// The step over its standard error.
    pub strength: f64,
}

/// A slow, lasting change between two steps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Drift {
    pub start: usize,
    /// Of the last point.
    pub end: usize,
    pub before: f64,
    pub after: f64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    pub steps: Vec<Step>,
    pub drifts: Vec<Drift>,
}

/// `values` are finite and in order of time.
pub fn detect_changes(values: &[f64]) -> Changes {
    if values.len() < 2 * MIN_LENGTH || values.iter().all(|value| *value == values[0]) {
        return Changes::default();
    }
    let scaled = scaled(values);
    let spread = noise::spread(&scaled).max(MIN_SPREAD);
    let (grid, ln_n) = (Grid::new(&scaled, spread), (values.len() as f64).ln());

    let mut segments = grid.segment(&capped_losses(&grid), (1.5 * ln_n + 2.0) as f32);
    let mut inflation = 1.0;
    for _ in 0..2 {
        inflation = variance_inflation(&grid, &segments);
        let again = grid.segment(&learned_losses(&grid, &segments), ((1.2 * ln_n + 0.5) * inflation) as f32);
        if std::mem::replace(&mut segments, again) == segments || segments.len() == 1 {
            break;
        }
    }

    let mut edges: Vec<_> = segments.iter().map(|segment| segment.start).chain([values.len()]).collect();
    let evidence_of = |three: &[usize]| {
        evidence(&scaled[three[0]..three[1]], &scaled[three[1]..three[2]], spread, inflation)
    };
    let mut support: Vec<_> = edges.windows(3).map(evidence_of).collect();
    while let Some(weakest) = (0..support.len())
        .min_by(|&a, &b| support[a].margin.total_cmp(&support[b].margin))
        .filter(|&index| support[index].margin < 1.0)
    {
        edges.remove(weakest + 1);
        support.remove(weakest);
        for neighbour in weakest.saturating_sub(1)..support.len().min(weakest + 1) {
            support[neighbour] = evidence_of(&edges[neighbour..]);
        }
    }

    if edges.len() > 2 {
        placement::refine(&scaled, &mut edges, spread);
    }

    let level = |start: usize, end: usize| unsorted_median(&mut values[start..end].to_vec());
    let steps = edges.windows(3).zip(support).map(|(three, evidence)| Step {
        strength: evidence.t,
        index: three[1],
        before: level(three[0], three[1]),
        after: level(three[1], three[2]),
    });
    let drifting = edges.windows(2).filter(|two| drift(&scaled[two[0]..two[1]], spread));
    let drifts = drifting.map(|two| {
        let tenth = ((two[1] - two[0]) / 10).max(5);
        Drift {
            start: two[0],
            end: two[1] - 1,
            before: level(two[0], two[0] + tenth),
            after: level(two[1] - tenth, two[1]),
        }
    });
    Changes { steps: steps.filter(|step| step.before != step.after).collect(), drifts: drifts.collect() }
}

/// The usual relative difference of a value from its level, whatever steps the series has.
pub fn usual_noise(values: &[f64]) -> f64 {
    noise::spread(&scaled(values))
}

/// Logarithms, so that differences are relative; near zero and below it, the nearest thing to them.
fn scaled(values: &[f64]) -> Vec<f64> {
    if values.iter().all(|value| *value > 0.0) {
        return values.iter().map(|value| value.ln()).collect();
    }
    let mut sizes: Vec<_> = values.iter().map(|value| value.abs()).filter(|size| *size > 0.0).collect();
    let typical = if sizes.is_empty() { 1.0 } else { unsorted_median(&mut sizes) };
    values.iter().map(|value| (value / typical).clamp(-1e100, 1e100).asinh()).collect()
}

fn unsorted_median(values: &mut [f64]) -> f64 {
    let is_even = values.len().is_multiple_of(2);
    let (lower, &mut upper, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    if is_even { upper.midpoint(lower.iter().copied().fold(f64::MIN, f64::max)) } else { upper }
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
        let changes = detect_changes(&noisy(&Vec::from_iter(
            (0..150).map(|index| (100.0 + 0.2 * f64::from(index), 1)),
        )));
        assert!(
            changes.steps.is_empty()
                && matches!(changes.drifts[..], [Drift { start: 0, end: 149, before, after }] if after / before > 1.2),
            "{changes:?}"
        );
    }

    #[test]
    fn extreme_values_are_survived() {
        assert_eq!(indexes(&[f64::MAX, f64::MAX, f64::MAX, f64::MAX, -5e-324, 0.0, 5e-324, 0.0]), [4]);
    }
}
