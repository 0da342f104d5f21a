//! Exact segmentation on a grid of levels.
//!
//! With values and levels on one grid, the loss of a point at every level is a slice of one table,
//! so the best segmentation under any loss costs one short, vectorised loop per point.

use super::tuning::{CELLS_PER_SPREAD, MAX_CELLS, MAX_GAP_SPREADS, MIN_LEVEL_POINTS};

// `Grid::segment` spells out the first points of a level, so that its inner loop vectorises.
const _: () = assert!(MIN_LEVEL_POINTS == 3);

/// A series whose values are rounded to cells. The same cells are the levels that a segment can take.
pub struct Grid {
    /// The cell of each point.
    pub cells: Vec<usize>,
    /// How many cells there are.
    pub size: usize,
}

/// The points `start..end`, fitted with one level.
#[derive(Clone, Copy, PartialEq)]
pub struct Segment {
    pub start: usize,
    pub end: usize,
    /// A cell of the grid.
    pub level: usize,
}

/// The best segmentation of the points up to some end.
#[derive(Clone, Copy)]
struct Prefix {
    /// Its losses and penalties together.
    total: f32,
    last: Segment,
}

impl Grid {
    pub fn new(values: &[f64], spread: f64) -> Self {
        let mut ascending: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
        ascending.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        // A position is the distance from the least value, in spreads, with wide gaps closed up.
        let mut positions = vec![0.0; values.len()];
        let mut extent = 0.0;
        for &[(below, _), (value, point)] in ascending.array_windows() {
            extent += ((value - below) / spread).min(MAX_GAP_SPREADS);
            positions[point] = extent;
        }
        let scale = CELLS_PER_SPREAD.min(MAX_CELLS / extent);
        let nearest_cell = |position: f64| (position * scale + 0.5) as usize;
        Self { cells: positions.into_iter().map(nearest_cell).collect(), size: nearest_cell(extent) + 1 }
    }

    /// Where a point at `cell` under `level` is in a table of losses or residuals.
    ///
    /// Such a table has an entry for each difference `level - cell`, with 0 in the middle.
    pub fn index(&self, cell: usize, level: usize) -> usize {
        level + self.size - 1 - cell
    }

    pub fn table_size(&self) -> usize {
        2 * self.size - 1
    }

    /// The segments with the least total of `losses`, plus `penalty` for each step.
    ///
    /// This is dynamic programming. At each point, each level either carries on its segment, or starts a
    /// fresh one of the least length after the best segmentation of the points before that.
    pub fn segment(&self, losses: &[f32], penalty: f32) -> Vec<Segment> {
        let n = self.cells.len();
        let losses_of = |point: usize| &losses[self.index(self.cells[point], 0)..][..self.size];
        // For each level: the best total whose last segment is at that level, and where that starts.
        let mut totals = vec![f32::INFINITY; self.size];
        let mut starts = vec![0_u32; self.size];
        let unreached = Prefix { total: f32::INFINITY, last: Segment { start: 0, end: 0, level: 0 } };
        let mut best = vec![unreached; n + 1];
        best[0].total = 0.0;
        for end in MIN_LEVEL_POINTS..=n {
            let start = end - MIN_LEVEL_POINTS;
            let entry = best[start].total + penalty;
            let first = losses_of(start);
            let second = losses_of(start + 1);
            let last = losses_of(start + 2);
            // Slices of one known length spare the loop its bounds checks.
            let totals = &mut totals[..self.size];
            let starts = &mut starts[..self.size];
            // Totals are not negative, so their bits order as they do, and integers vectorise.
            let mut least = u32::MAX;
            for level in 0..self.size {
                let fresh = entry + first[level] + second[level];
                let is_fresh = fresh < totals[level];
                starts[level] = if is_fresh { start as u32 } else { starts[level] };
                totals[level] = if is_fresh { fresh } else { totals[level] } + last[level];
                least = least.min(totals[level].to_bits());
            }
            let previous = best[end - 1].last.level;
            let level = if totals[previous].to_bits() == least {
                previous
            } else {
                totals.iter().position(|total| total.to_bits() == least).unwrap_or(0)
            };
            let last = Segment { start: starts[level] as usize, end, level };
            best[end] = Prefix { total: f32::from_bits(least), last };
        }
        trace_back(&best)
    }
}

/// Follows the last segments from the end of the series to its start, and returns them in order of time.
fn trace_back(best: &[Prefix]) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut end = best.len() - 1;
    while end > 0 {
        let segment = best[end].last;
        segments.push(segment);
        end = segment.start;
    }
    segments.reverse();
    segments
}
