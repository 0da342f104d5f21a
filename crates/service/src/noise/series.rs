//! One series' values, as far as its own samples vouch for them.

use perftrail_bench::{Better, involves_time};
use perftrail_model::Level;
use perftrail_stats::median_of;

use super::tuning::{GAP_NEIGHBOURS, WIDE_GAP_MULTIPLE};

/// Which of a point's figures is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Medians,
    /// The points share a baseline, so their ratios cancel the machine's drift.
    Ratios,
}

/// A series' value at one position of its timeline.
#[derive(Clone, Copy)]
pub struct Reading {
    pub position: usize,
    pub value: f64,
    /// Its best sample, or else `value` as it was measured.
    pub best: f64,
}

/// The values of one series, sorted by whether their runs can be trusted. Each list is oldest first.
pub struct Readings {
    pub better: Better,
    /// It is a time or a rate, and all of its values are positive.
    pub is_timing: bool,
    /// Noise cannot move it, as with a count of allocations.
    pub is_exact: bool,
    pub calm: Vec<Reading>,
    pub disturbed: Vec<Reading>,
    /// The usual cost of a median over its run's best sample.
    usual_gap: f64,
}

impl Readings {
    /// Reads `levels` at `positions`. `is_disturbed` has an entry for each level.
    pub fn of(
        unit: &str,
        better: Better,
        levels: &[Level],
        positions: &[usize],
        source: Source,
        is_disturbed: &[bool],
    ) -> Self {
        let read = |&position: &usize| {
            let Level { value, ratio, best } = levels[position];
            let (value, best) = if source == Source::Ratios { (ratio, ratio) } else { (value, best) };
            let best = if best.is_finite() { best } else { value };
            value.is_finite().then_some(Reading { position, value: value.into(), best: best.into() })
        };
        let all: Vec<_> = positions.iter().filter_map(read).collect();
        let is_timed = involves_time(unit);
        let is_timing = is_timed && all.iter().all(|reading| reading.value > 0.0);
        let varies = |reading: &&Reading| {
            let Level { value, best, .. } = levels[reading.position];
            best.is_finite() && best != value
        };
        let is_exact = !is_timed && 2 * all.iter().filter(varies).count() < all.len();
        let (disturbed, calm) =
            all.into_iter().partition(|reading| !is_exact && is_disturbed[reading.position]);
        let mut readings = Self { better, is_timing, is_exact, calm, disturbed, usual_gap: 0.0 };
        if is_timing && source == Source::Medians {
            readings.remove_bursts();
        }
        readings
    }

    pub fn cost(&self, value: f64) -> f64 {
        self.better.loss(value.ln())
    }

    pub fn calm_values(&self) -> Vec<f64> {
        self.calm.iter().map(|reading| reading.value).collect()
    }

    /// What a run's median would have been without a burst, as far as its best sample tells.
    pub fn without_burst(&self, median: f64, best: f64) -> f64 {
        self.within_gap(median, best, self.usual_gap)
    }

    fn within_gap(&self, median: f64, best: f64, gap: f64) -> f64 {
        let limit = best * self.better.loss(gap).exp();
        if limit > 0.0 && self.better.is_worse(limit, median) { limit } else { median }
    }

    fn remove_bursts(&mut self) {
        let gap_of =
            |reading: &Reading| Some(self.cost(reading.value / reading.best)).filter(|gap| gap.is_finite());
        let gaps: Vec<_> = self.calm.iter().map(|reading| gap_of(reading).unwrap_or(0.0)).collect();
        let known: Vec<_> = gaps.iter().copied().filter(|gap| *gap > 0.0).collect();
        if known.is_empty() {
            return;
        }
        self.usual_gap = median_of(&known);
        for (index, &gap) in gaps.iter().enumerate() {
            let mut allowed_gap = self.usual_gap;
            if gap > WIDE_GAP_MULTIPLE * self.usual_gap {
                let end = (index + GAP_NEIGHBOURS / 2 + 1).max(GAP_NEIGHBOURS).min(gaps.len());
                allowed_gap = median_of(&gaps[end.saturating_sub(GAP_NEIGHBOURS)..end]).max(allowed_gap);
            }
            let Reading { value, best, .. } = self.calm[index];
            self.calm[index].value = self.within_gap(value, best, allowed_gap);
        }
        for index in 0..self.disturbed.len() {
            let reading = self.disturbed[index];
            self.disturbed[index].value = self.without_burst(reading.value, reading.best);
        }
    }
}

/// What most of a suite has suffered, from the cost of each timing. It sorts them, and needs at least one.
///
/// It is the mean of a low stretch of them, since noise adds to some timings, and a commit to few.
pub fn shared_cost(costs: &mut [f64]) -> f64 {
    costs.sort_unstable_by(f64::total_cmp);
    let low = &costs[costs.len() / 6..=costs.len() * 2 / 5];
    low.iter().sum::<f64>() / low.len() as f64
}
