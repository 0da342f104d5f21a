//! From the levels that fit a series best to the steps that can be trusted, each in its place.

use super::evidence::Evidence;
use super::placement::{Place, place};
use super::short_levels::{add_excursions, landing};
use super::tuning::{self, MIN_LEVEL_POINTS};

/// A step that has passed its tests.
pub struct Edge {
    /// The index of the first point after it.
    pub index: usize,
    pub place: Place,
    /// Its size in standard errors.
    pub t: f64,
}

/// `edges` are those of the levels that fit best, and `inflation` is their noise's.
pub fn settle(values: &[f64], mut edges: Vec<usize>, spread: f64, inflation: f64) -> Vec<Edge> {
    add_excursions(values, &mut edges, spread);
    let mut steps = Vec::new();
    for _ in 0..tuning::PLACEMENT_ROUNDS {
        let evidence = drop_weak_steps(values, &mut edges, spread, inflation);
        if evidence.is_empty() {
            return Vec::new();
        }
        let places = place(values, &mut edges, spread, inflation);
        steps.clear();
        let mut start = 0;
        for ((&[_, index, end], place), evidence) in edges.array_windows().zip(places).zip(evidence) {
            // A level may have reached its least length only by taking in a point of its neighbour.
            if start + MIN_LEVEL_POINTS <= *place.likely.end()
                && place.likely.start() + MIN_LEVEL_POINTS <= end
            {
                let likely = index.min(*place.likely.start())..=index.max(*place.likely.end());
                let possible = index.min(*place.possible.start())..=index.max(*place.possible.end());
                steps.push(Edge { index, place: Place { likely, possible }, t: evidence.t });
                start = index;
            }
        }
        if steps.len() + 2 == edges.len() {
            break;
        }
        edges = edges_of(&steps, values.len());
    }
    split_at_landings(values, steps, spread)
}

/// The start of each level, and then the end of the last.
pub fn edges_of(steps: &[Edge], points: usize) -> Vec<usize> {
    [0].into_iter().chain(steps.iter().map(|step| step.index)).chain([points]).collect()
}

/// Removes failing steps from `edges`, the weakest first, and returns the evidence for each that stays.
fn drop_weak_steps(values: &[f64], edges: &mut Vec<usize>, spread: f64, inflation: f64) -> Vec<Evidence> {
    let test = |edges: &[usize], step: usize| {
        let before = &values[edges[step]..edges[step + 1]];
        let after = &values[edges[step + 1]..edges[step + 2]];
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

fn split_at_landings(values: &[f64], steps: Vec<Edge>, spread: f64) -> Vec<Edge> {
    let edges = edges_of(&steps, values.len());
    let mut split = Vec::<Edge>::new();
    for (&[start, index, end], step) in edges.array_windows().zip(steps) {
        let start = split.last().map_or(start, |earlier| earlier.index);
        let sharp = |index| Edge { index, place: Place::at(index), t: step.t };
        match landing(values, [start, index, end], spread) {
            Some(points) => split.extend([sharp(points.start), sharp(points.end)]),
            None => split.push(step),
        }
    }
    split
}
