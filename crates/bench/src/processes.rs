//! Decides what counts as one independent sample.
//!
//! Samples of one process agree better than two runs do, so taking each as independent would raise false
//! alarms. Where a harness says which samples share a process, each process counts once if there are enough.

use foldhash::HashMap;
use perftrail_stats::{median, median_interval, paired_p};

use crate::judge::{Evidence, Precision};
use crate::results::{Process, Results, SeriesKey};
use crate::row::Row;

/// With fewer processes a side, all samples count, and a larger change is needed. Fewer pairs get no verdict.
pub(crate) const MIN_PROCESSES: usize = 5;
/// The change that is needed with fewer than [`MIN_PROCESSES`], where the noise between runs is unknown.
pub(crate) const MIN_CHANGE_WITHIN_PROCESSES: f64 = 0.1;
/// Pairs that come without a plan may have been looked at this often, as those of the first release were.
const LOOKS: f64 = 9.0;

/// The experimental design of one series: how its samples came about, and so how they are tested.
pub(crate) enum Design {
    /// Each sample is the median of a process of its own.
    Independent,
    /// The samples come from too few processes to show the noise between runs.
    FewProcesses,
    /// The sides ran in turns. This holds the experiment's median over the baseline's in each pair, sorted.
    Pairs(Vec<f64>),
    /// `measure` ran the sides together, and could stop after any round. These are in the order of the rounds.
    Rounds(Vec<Pair>),
}

/// The values of two processes that ran next to each other.
pub(crate) struct Pair {
    pub baseline: f64,
    pub experiment: f64,
    pub layout: u32,
}

/// The design of each series whose processes are known. The samples of any other are taken as independent.
pub(crate) type Designs = HashMap<SeriesKey, Design>;

/// Finds each series' design. Where there are enough processes, their medians replace the samples.
pub(crate) fn collapse_processes(baseline: &mut Results, experiment: &mut Results) -> Designs {
    let keys: Vec<_> = baseline.processes.keys().chain(experiment.processes.keys()).cloned().collect();
    let mut designs = Designs::default();
    for key in keys {
        if designs.contains_key(&key) {
            continue;
        }
        let baseline_processes = baseline.processes.remove(&key).unwrap_or_default();
        let experiment_processes = experiment.processes.remove(&key).unwrap_or_default();
        let design = Design::of(&baseline_processes, &experiment_processes, experiment.plan.is_some());
        if !matches!(design, Design::FewProcesses) {
            replace_samples(baseline, &key, &baseline_processes);
            replace_samples(experiment, &key, &experiment_processes);
        }
        designs.insert(key, design);
    }
    designs
}

fn replace_samples(side: &mut Results, key: &SeriesKey, processes: &[Process]) {
    let medians: Vec<_> = processes.iter().filter(|process| !process.is_duet).map(Process::median).collect();
    if !medians.is_empty() {
        side.series.insert(key.clone(), medians);
    }
}

/// The pairs that both sides have, in the experiment's order.
pub(crate) fn pairs(baseline: &[Process], experiment: &[Process]) -> Vec<Pair> {
    let partners: HashMap<_, _> =
        baseline.iter().rev().filter_map(|process| Some((process.pair?, process))).collect();
    let pair_of = |process: &Process| {
        let partner = partners.get(&process.pair?)?;
        Some(Pair { baseline: partner.median(), experiment: process.median(), layout: process.layout })
    };
    experiment.iter().filter_map(pair_of).collect()
}

impl Design {
    fn of(baseline: &[Process], experiment: &[Process], has_plan: bool) -> Self {
        let pairs = pairs(baseline, experiment);
        if has_plan && !pairs.is_empty() {
            return Self::Rounds(pairs);
        }
        let mut ratios: Vec<_> = pairs.iter().map(|pair| pair.experiment / pair.baseline).collect();
        ratios.sort_by(f64::total_cmp);
        // Pairs are tested as logarithms.
        if !ratios.is_empty() && ratios.iter().all(|ratio| ratio.is_finite() && *ratio > 0.0) {
            return Self::Pairs(ratios);
        }
        let has_few = |processes: &[Process]| (1..MIN_PROCESSES).contains(&processes.len());
        if has_few(baseline) || has_few(experiment) { Self::FewProcesses } else { Self::Independent }
    }

    /// Corrects the figures and the evidence that came from taking the samples as independent.
    pub fn apply(&self, row: &mut Row, evidence: &mut Evidence) {
        match (self, &mut *evidence) {
            (Self::FewProcesses, Evidence::Sampled { min_change, .. }) => {
                *min_change = MIN_CHANGE_WITHIN_PROCESSES;
            }
            (Self::Pairs(ratios), Evidence::Sampled { .. } | Evidence::TooFewSamples) => {
                *evidence = measure_pairs(row, ratios);
            }
            _ => {}
        }
    }
}

/// Takes a row's ratio, interval and p from the sorted ratios of its pairs.
fn measure_pairs(row: &mut Row, ratios: &[f64]) -> Evidence {
    let whole_range = (ratios[0], ratios[ratios.len() - 1]);
    let (low, high) = median_interval(ratios).unwrap_or(whole_range);
    let logarithms: Vec<_> = ratios.iter().map(|ratio| ratio.ln()).collect();
    let p = paired_p(&logarithms);
    row.ratio = Some(median(ratios));
    row.low = Some(low);
    row.center = row.ratio;
    row.high = Some(high);
    row.p = Some(p);
    if ratios.len() < MIN_PROCESSES {
        return Evidence::TooFewSamples;
    }
    // Each look is another chance of a false alarm, so each gets its share of the error.
    let count = ratios.len() as f64;
    let mean = logarithms.iter().sum::<f64>() / count;
    let variance = logarithms.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    Evidence::sampled((p * LOOKS).min(1.0), Precision::of_t_test((variance / count).sqrt(), count - 1.0))
}
