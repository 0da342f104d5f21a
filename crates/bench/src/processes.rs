//! Samples of one process agree better than two runs do, so processes are what counts.

use perftrail_stats::{median, median_interval, paired_p};

use crate::comparison::Row;
use crate::results::{Process, Results, SeriesKey};
use crate::verdict::Evidence;

/// With fewer a side, all samples count, and a larger change is needed.
pub(crate) const MIN_PROCESSES: usize = 5;
pub(crate) const MIN_CHANGE_WITHIN_PROCESSES: f64 = 0.1;
/// After how many pairs `measure` looks at its results. It also looks when its time ends.
pub const LOOKS: [u32; 8] = [6, 9, 14, 21, 32, 48, 72, 108];

/// How a series' samples came about.
pub(crate) enum Design {
    /// Each counts on its own.
    Independent,
    FewProcesses,
    /// The experiment's median over the baseline's in each pair, sorted.
    Pairs(Vec<f64>),
}

/// Where there are enough processes, leaves each side with one median of each.
pub(crate) fn settle(mut sides: [&mut Results; 2]) -> foldhash::HashMap<SeriesKey, Design> {
    let keys = Vec::from_iter(sides.iter().flat_map(|side| side.processes.keys().cloned()));
    let mut designs = foldhash::HashMap::default();
    for key in keys {
        let [baseline, experiment] =
            sides.each_mut().map(|side| side.processes.remove(&key).unwrap_or_default());
        let present = || [&baseline, &experiment].into_iter().filter(|processes| !processes.is_empty());
        let of_pair = |process: &Process| {
            Some(
                middle(process)
                    / middle(
                        baseline.iter().find(|other| other.pair.is_some() && other.pair == process.pair)?,
                    ),
            )
        };
        let mut ratios =
            Vec::from_iter(experiment.iter().filter(|process| process.pair.is_some()).filter_map(of_pair));
        ratios.sort_by(f64::total_cmp);
        let has_pairs = !ratios.is_empty() && ratios.iter().all(|ratio| ratio.is_finite() && *ratio > 0.0);
        if has_pairs || present().all(|processes| processes.len() >= MIN_PROCESSES) {
            for (side, processes) in
                sides.iter_mut().zip([&baseline, &experiment]).filter(|(_, processes)| !processes.is_empty())
            {
                side.series.insert(key.clone(), processes.iter().map(middle).collect());
            }
            designs.entry(key).or_insert(if has_pairs { Design::Pairs(ratios) } else { Design::Independent });
        } else {
            designs.insert(key, Design::FewProcesses);
        }
    }
    designs
}

impl Design {
    /// Corrects what was found by taking the samples as independent.
    pub fn apply(&self, row: &mut Row, evidence: &mut Evidence) {
        match (self, &mut *evidence) {
            (Self::FewProcesses, Evidence::Sampled { min_change, .. }) => {
                *min_change = MIN_CHANGE_WITHIN_PROCESSES
            }
            (Self::Pairs(ratios), Evidence::Sampled { .. } | Evidence::TooFewSamples) => {
                let (low, high) = median_interval(ratios).unwrap_or((ratios[0], ratios[ratios.len() - 1]));
                (row.ratio, row.low, row.center, row.high) =
                    (Some(median(ratios)), Some(low), Some(median(ratios)), Some(high));
                let p = paired_p(&Vec::from_iter(ratios.iter().map(|ratio| ratio.ln())));
                row.p = Some(p);
                // Each look is another chance of a false alarm, so each gets its share of the error.
                let over_all_looks = (p * (LOOKS.len() + 1) as f64).min(1.0);
                *evidence = if ratios.len() >= MIN_PROCESSES {
                    Evidence::sampled(over_all_looks)
                } else {
                    Evidence::TooFewSamples
                };
            }
            _ => {}
        }
    }
}

fn middle(process: &Process) -> f64 {
    perftrail_stats::median_of(&process.samples)
}
