//! Finds the stretches in which a series slopes.
//!
//! Levels alone turn a slope into a staircase. So the series is divided again, into pieces that are either
//! flat or straight, and a straight piece counts if it rises by more than wandering noise would.

use std::ops::Range;

use super::lines::Lines;
use super::tuning::{self, MIN_DRIFT_POINTS, MIN_LEVEL_POINTS, SPIKE_NEIGHBOURS};
use crate::summary::unsorted_median;

/// A straight stretch of a series.
#[derive(Clone)]
pub struct Slope {
    pub points: Range<usize>,
    /// The line's value at the first point.
    pub start: f64,
    /// What the line gains from its first point to its last.
    pub rise: f64,
    /// The slope in standard errors.
    t: f64,
}

impl Slope {
    fn through(values: &[f64], lines: &Lines, points: Range<usize>) -> Self {
        let n = points.len() as f64;
        let line = lines.through(points.clone());
        let rise = line.slope * (n - 1.0);
        let start = line.mean - rise / 2.0;
        let residual = |index: usize| values[index] - start - line.slope * (index - points.start) as f64;
        let products: f64 = points.clone().skip(1).map(|index| residual(index - 1) * residual(index)).sum();
        let squares = (line.total - line.explained).max(tuning::MIN_VARIANCE);
        let correlation = (products / squares + tuning::DRIFT_CORRELATION_BIAS / n)
            .clamp(0.0, tuning::MAX_DRIFT_CORRELATION);
        let t_squared = line.explained / (squares / (n - 2.0)) * (1.0 - correlation) / (1.0 + correlation);
        Self { points, start, rise, t: t_squared.sqrt() }
    }

    /// Slopes that follow each other in one direction are one drift, with a step or a bend between them.
    pub fn is_continued_by(&self, next: &Self) -> bool {
        self.points.end == next.points.start && self.rise * next.rise > 0.0
    }

    /// Whether a step of this size may be only what remains of the slope, which is never quite straight.
    /// The longer it is, the less its ends are known.
    pub fn may_leave(&self, index: usize, size: f64, spread: f64) -> bool {
        let margin = (self.points.len() / tuning::SLOPE_LENGTH_PER_MARGIN).max(MIN_LEVEL_POINTS);
        let per_point = self.rise.abs() / self.points.len() as f64;
        (self.points.start.saturating_sub(margin)..=self.points.end + margin).contains(&index)
            && size < tuning::OBVIOUS_STEP_SPREADS * spread + tuning::REMAINDER_SLOPE_POINTS * per_point
    }
}

/// `stairs` are the edges of the levels that fit best, and `inflation` is their noise's.
pub fn find(values: &[f64], stairs: &[usize], spread: f64, inflation: f64) -> Vec<Slope> {
    if values.len() < MIN_DRIFT_POINTS {
        return Vec::new();
    }
    let values = without_spikes(values, spread);
    let fit = Pieces::new(&values, stairs, inflation);

    let mut slopes = Vec::<Slope>::new();
    for &[start, end] in fit.edges(stairs).array_windows() {
        // Without a step to replace, a slope is no dearer than its own test.
        if stairs.len() == 2 || fit.cost(start..end).is_sloped {
            slopes.push(Slope::through(&values, &fit.lines, start..end));
        }
    }
    let drifts = slopes.chunk_by(Slope::is_continued_by).filter(|parts| is_beyond_wandering(parts, spread));
    drifts.flatten().cloned().collect()
}

/// Pulls each value in to the median of its neighbours. That leaves steps and the foot of a slope as they are.
fn without_spikes(values: &[f64], spread: f64) -> Vec<f64> {
    let reach = tuning::WINSOR_SPREADS * spread;
    let pulled_in = |index: usize| {
        let half = (SPIKE_NEIGHBOURS / 2).min(index).min(values.len() - 1 - index);
        let around = &values[index - half..=index + half];
        if around.iter().all(|other| (other - values[index]).abs() <= reach) {
            return values[index];
        }
        let scratch = &mut [0.0; SPIKE_NEIGHBOURS][..around.len()];
        scratch.copy_from_slice(around);
        let median = unsorted_median(scratch);
        values[index].clamp(median - reach, median + reach)
    };
    (0..values.len()).map(pulled_in).collect()
}

/// The strength of slopes that make up one drift, in standard errors.
pub fn strength(parts: &[Slope]) -> f64 {
    parts.iter().map(|part| part.t).fold(0.0, f64::hypot)
}

pub fn rise(parts: &[Slope]) -> f64 {
    parts.iter().map(|part| part.rise).sum()
}

fn is_beyond_wandering(parts: &[Slope], spread: f64) -> bool {
    let points: usize = parts.iter().map(|part| part.points.len()).sum();
    let min_spreads = tuning::MIN_DRIFT_SPREADS.max(tuning::SHORT_DRIFT_SPREAD_POINTS / points as f64);
    rise(parts).abs() >= tuning::MIN_DRIFT.max(min_spreads * spread)
        && strength(parts) >= tuning::MIN_DRIFT_STANDARD_ERRORS
}

/// What the slopes have added up to at each of `points` points.
pub fn trend(slopes: &[Slope], points: usize) -> Vec<f64> {
    let mut trend = Vec::with_capacity(points);
    let mut total = 0.0;
    for slope in slopes {
        trend.resize(slope.points.start, total);
        let per_point = slope.rise / (slope.points.len() - 1) as f64;
        trend.extend((0..slope.points.len()).map(|index| total + per_point * index as f64));
        total += slope.rise;
    }
    trend.resize(points, total);
    trend
}

/// What it costs to describe a series by flat and straight pieces, in sums of squares.
struct Pieces {
    lines: Lines,
    piece_penalty: f64,
    slope_penalty: f64,
}

/// The cost of the better way to describe one piece.
struct Cost {
    squares: f64,
    is_sloped: bool,
}

impl Pieces {
    fn new(values: &[f64], stairs: &[usize], inflation: f64) -> Self {
        let lines = Lines::of(values);
        let squares: f64 = stairs.array_windows().map(|&[start, end]| lines.through(start..end).total).sum();
        let variance = (squares / (values.len() + 1 - stairs.len()) as f64).max(tuning::MIN_SPREAD.powi(2));
        let unit = variance * inflation * (values.len() as f64).ln();
        Self {
            lines,
            piece_penalty: tuning::PIECE_PENALTY_PER_LN_POINTS * unit,
            slope_penalty: tuning::SLOPE_PENALTY_PER_LN_POINTS * unit,
        }
    }

    fn cost(&self, points: Range<usize>) -> Cost {
        let may_slope = points.len() >= MIN_DRIFT_POINTS;
        let line = self.lines.through(points);
        let gain = if may_slope { (line.explained - self.slope_penalty).max(0.0) } else { 0.0 };
        Cost { squares: line.total - gain + self.piece_penalty, is_sloped: gain > 0.0 }
    }

    /// The edges of the pieces that cost least. They are chosen among those of the stairs and a regular grid,
    /// by dynamic programming, and then moved to the best point between their neighbours on that grid.
    fn edges(&self, stairs: &[usize]) -> Vec<usize> {
        let &[_, _, .., n] = stairs else { return stairs.to_vec() };
        let spacing = (n / tuning::SLOPE_GRID_EDGES).max(MIN_LEVEL_POINTS);
        let mut places: Vec<_> = (0..n).step_by(spacing).chain(stairs.iter().copied()).collect();
        places.sort_unstable();
        places.dedup();

        // For each place: the least cost of the points before it, and where their last piece starts.
        let mut best = vec![(0.0, 0)];
        for (last, &end) in places.iter().enumerate().skip(1) {
            let totals = (last.saturating_sub(tuning::MAX_PLACES_IN_A_PIECE)..last)
                .filter(|&first| end - places[first] >= MIN_LEVEL_POINTS)
                .map(|first| (best[first].0 + self.cost(places[first]..end).squares, first));
            let least = totals.min_by(|a, b| f64::total_cmp(&a.0, &b.0));
            best.push(least.unwrap_or((f64::INFINITY, 0)));
        }
        let back = |&place: &usize| (place > 0).then(|| best[place].1);
        let mut edges: Vec<_> =
            std::iter::successors(Some(places.len() - 1), back).map(|place| places[place]).collect();
        edges.reverse();

        for inner in 1..edges.len() - 1 {
            let (start, end) = (edges[inner - 1], edges[inner + 1]);
            let earliest = (start + MIN_LEVEL_POINTS).max(edges[inner].saturating_sub(spacing));
            let latest = (end - MIN_LEVEL_POINTS).min(edges[inner] + spacing);
            let cost = |edge: usize| self.cost(start..edge).squares + self.cost(edge..end).squares;
            let cheapest = (earliest..=latest).min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
            edges[inner] = cheapest.unwrap_or(edges[inner]);
        }
        edges
    }
}
