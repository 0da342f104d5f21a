//! Exact segmentation on a grid of levels.
//!
//! With values and levels on one grid, the loss of a point at every level is a slice of one table,
//! so the best segmentation under any loss costs one short, vectorised loop per point.

/// A level must hold for this many points; anything shorter is a spike.
pub const MIN_LENGTH: usize = 3;
pub const CELLS_PER_SPREAD: f64 = 3.0;
/// Bounds the work per point. Only a long, steep ramp needs more, and gets a coarser grid.
const MAX_CELLS: f64 = 256.0;
/// Further apart than this many spreads, values are simply unlike, so wider gaps are closed up.
const MAX_GAP: f64 = 12.0;

pub struct Grid {
    /// The cell of each point.
    pub cells: Vec<usize>,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Segment {
    pub start: usize,
    pub end: usize,
    pub level: usize,
}

impl Grid {
    pub fn new(values: &[f64], spread: f64) -> Self {
        let mut order = Vec::from_iter(values.iter().copied().zip(0..));
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut positions, mut extent) = (vec![0.0; values.len()], 0.0);
        for pair in order.windows(2) {
            extent += ((pair[1].0 - pair[0].0) / spread).min(MAX_GAP);
            positions[pair[1].1] = extent;
        }
        let scale = CELLS_PER_SPREAD.min(MAX_CELLS / extent);
        let cell = |position: f64| (position * scale + 0.5) as usize;
        Self { cells: positions.into_iter().map(cell).collect(), size: cell(extent) + 1 }
    }

    /// Where a point at `cell` under `level` is in a table of losses or residuals.
    pub fn index(&self, cell: usize, level: usize) -> usize {
        level + self.size - 1 - cell
    }

    pub fn table_size(&self) -> usize {
        2 * self.size - 1
    }

    /// The segments with the least total of `losses`, plus `penalty` for each step.
    pub fn segment(&self, losses: &[f32], penalty: f32) -> Vec<Segment> {
        let n = self.cells.len();
        let losses_of = |point: usize| &losses[self.index(self.cells[point], 0)..][..self.size];
        // For each level: the best total whose last segment is at that level, and where that starts.
        let (mut totals, mut starts) = (vec![f32::INFINITY; self.size], vec![0_u32; self.size]);
        // For each end: the best total of the points before it, and its last segment.
        let mut best = vec![(f32::INFINITY, Segment { start: 0, end: 0, level: 0 }); n + 1];
        best[0].0 = 0.0;
        for end in MIN_LENGTH..=n {
            let start = end - MIN_LENGTH;
            let entry = best[start].0 + penalty;
            let (first, second, last) = (losses_of(start), losses_of(start + 1), losses_of(start + 2));
            let (totals, starts) = (&mut totals[..self.size], &mut starts[..self.size]);
            // Totals are not negative, so their bits order as they do, and integers vectorise.
            let mut least = u32::MAX;
            for level in 0..self.size {
                let fresh = entry + first[level] + second[level];
                let is_fresh = fresh < totals[level];
                starts[level] = if is_fresh { start as u32 } else { starts[level] };
                totals[level] = if is_fresh { fresh } else { totals[level] } + last[level];
                least = least.min(totals[level].to_bits());
            }
            let previous = best[end - 1].1.level;
            let level = if totals[previous].to_bits() == least {
                previous
            } else {
                totals.iter().position(|total| total.to_bits() == least).unwrap_or(0)
            };
            best[end] = (f32::from_bits(least), Segment { start: starts[level] as usize, end, level });
        }
        let mut segments = Vec::from_iter(std::iter::successors(Some(best[n].1), |later| {
            (later.start > 0).then(|| best[later.start].1)
        }));
        segments.reverse();
        segments
    }
}
