//! Decides what counts as one independent sample.
//!
//! Samples of one process agree better than two runs do, so taking each as independent would raise false
//! alarms. Where a harness says which samples share a process, each process counts once if there are enough.

use foldhash::HashMap;
use perftrail_stats::{median, median_interval, paired_p};

use crate::judge::Evidence;
use crate::results::{Process, Results, SeriesKey};
use crate::row::Row;

/// With fewer processes a side, all samples count, and a larger change is needed. Fewer pairs get no verdict.
pub(crate) const MIN_PROCESSES: usize = 5;
/// The change that is needed with fewer than [`MIN_PROCESSES`], where the noise between runs is unknown.
pub(crate) const MIN_CHANGE_WITHIN_PROCESSES: f64 = 0.1;
/// After how many pairs `measure` looks at its results. It also looks when its time ends.
pub const LOOKS: [u32; 8] = [6, 9, 14, 21, 32, 48, 72, 108];

/// The experimental design of one series: how its samples came about, and so how they are tested.
pub(crate) enum Design {
    /// Each sample is the median of a process of its own.
    Independent,
    /// The samples come from too few processes to show the noise between runs.
    FewProcesses,
    /// The sides ran in turns. This holds the experiment's median over the baseline's in each pair, sorted.
    Pairs(Vec<f64>),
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
        let design = Design::of(&baseline_processes, &experiment_processes);
        if !matches!(design, Design::FewProcesses) {
            replace_samples(baseline, &key, &baseline_processes);
            replace_samples(experiment, &key, &experiment_processes);
        }
        designs.insert(key, design);
    }
    designs
}

fn replace_samples(side: &mut Results, key: &SeriesKey, processes: &[Process]) {
    if !processes.is_empty() {
        side.series.insert(key.clone(), processes.iter().map(Process::median).collect());
    }
}

/// The ratio within each pair that both sides have, sorted.
fn pair_ratios(baseline: &[Process], experiment: &[Process]) -> Vec<f64> {
    let mut ratios = Vec::new();
    for process in experiment {
        if process.pair.is_some()
            && let Some(partner) = baseline.iter().find(|other| other.pair == process.pair)
        {
            ratios.push(process.median() / partner.median());
        }
    }
    ratios.sort_by(f64::total_cmp);
    ratios
}

impl Design {
    fn of(baseline: &[Process], experiment: &[Process]) -> Self {
        let ratios = pair_ratios(baseline, experiment);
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
    let looks = LOOKS.len() + 1;
    Evidence::sampled((p * looks as f64).min(1.0))
}
