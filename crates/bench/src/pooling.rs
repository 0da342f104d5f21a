//! Merges several runs of one commit, so that a sample which was saved twice counts once.

use foldhash::HashSet;

use crate::names::without_cpu_suffix;
use crate::results::Results;

/// Each run numbers its pairs from 1. Those of each further run are moved up by this, to keep them apart.
const PAIRS_PER_RUN: u32 = 1 << 16;

/// The samples of several runs of one series, in the order of the runs.
///
/// A run that repeats an earlier one's samples adds only what is new: its log is a cached baseline,
/// the same log compressed, or the old log with more appended.
pub fn pool_samples<'a>(runs: impl IntoIterator<Item = &'a [f64]>) -> Vec<f64> {
    let mut kept: Vec<&[f64]> = Vec::new();
    let includes = |longer: &[f64], shorter: &[f64]| longer.starts_with(shorter) || longer.ends_with(shorter);
    for samples in runs {
        if !kept.iter().any(|earlier| includes(earlier, samples)) {
            kept.retain(|earlier| !includes(samples, earlier));
            kept.push(samples);
        }
    }
    kept.concat()
}

/// Adds the failures, samples and processes of `earlier` runs to the `latest`.
pub(crate) fn pool_runs(latest: &mut Results, mut earlier: Vec<Results>) {
    pool_failures(latest, &mut earlier);
    pool_series(latest, &earlier);
    for run in &mut earlier {
        latest.identities.append(&mut run.identities);
        if let Some((trace, earlier_trace)) = latest.trace.as_mut().zip(run.trace.take()) {
            trace.absorb(earlier_trace);
        }
        for (key, facts) in run.series_facts.drain() {
            latest.series_facts.entry(key).or_insert(facts);
        }
    }
    pool_processes(latest, earlier);
}

/// An earlier failure of a benchmark stands unless the latest run has measured that benchmark.
fn pool_failures(latest: &mut Results, earlier: &mut [Results]) {
    let mut measured = HashSet::default();
    for key in latest.series.keys() {
        measured.insert((Some(&*key.pkg), &*key.name));
        measured.insert((Some(&*key.pkg), without_cpu_suffix(&key.name)));
    }
    let mut standing = Vec::new();
    for failure in earlier.iter_mut().flat_map(|run| run.failures.drain(..)) {
        if failure.name().is_some_and(|name| !measured.contains(&(failure.pkg.as_deref(), name))) {
            standing.push(failure);
        }
    }
    latest.failures.splice(..0, standing);
}

fn pool_series(latest: &mut Results, earlier: &[Results]) {
    for key in earlier.iter().flat_map(|run| run.series.keys()) {
        latest.series.entry(key.clone()).or_default();
    }
    for (key, samples) in &mut latest.series {
        let others = earlier.iter().filter_map(|run| run.series.get(key));
        *samples = pool_samples(std::iter::once(&*samples).chain(others).map(Vec::as_slice));
    }
}

fn pool_processes(latest: &mut Results, earlier: Vec<Results>) {
    for (number, run) in (1..).zip(earlier) {
        let offset = PAIRS_PER_RUN.wrapping_mul(number);
        for (key, mut processes) in run.processes {
            let known = latest.processes.entry(key).or_default();
            processes.retain(|process| !known.iter().any(|other| other.samples == process.samples));
            for process in &mut processes {
                process.pair = process.pair.map(|pair| pair.wrapping_add(offset));
            }
            known.extend(processes);
        }
    }
}
