//! How far noise slows single benchmarks in runs that look calm.

use perftrail_stats::{median_of, usual_noise};

use super::series::{Reading, Readings};
use super::tuning::{
    BURST_NEIGHBOURS, BURST_NOISE_MULTIPLE, MIN_TIMINGS_FOR_MOODS, RUNS_PER_BURST, SERIES_PER_BURST,
};

/// The cost of a burst that is common on this machine: it hits some benchmark in many runs, and has hit many
/// benchmarks. A few flaky benchmarks are thus not put down to the machine. It is 0 where there are no bursts.
pub fn common_burst(timings: &[Readings], points: usize) -> f64 {
    if timings.len() < MIN_TIMINGS_FOR_MOODS {
        return 0.0;
    }
    let mut worst_of_runs = vec![None; points];
    let mut worst_of_series = Vec::new();
    for series in timings {
        let mut worst = 0.0;
        for (position, burst) in bursts(series) {
            worst = burst.max(worst);
            worst_of_runs[position] = Some(burst.max(worst_of_runs[position].unwrap_or(0.0)));
        }
        worst_of_series.push(worst);
    }
    let of_runs = reached_by_one_in(RUNS_PER_BURST, worst_of_runs.into_iter().flatten().collect());
    of_runs.min(reached_by_one_in(SERIES_PER_BURST, worst_of_series))
}

/// For each calm point between others, its cost over their level, or 0 if that is within the series' usual noise.
fn bursts(series: &Readings) -> Vec<(usize, f64)> {
    let values = series.calm_values();
    if values.len() < BURST_NEIGHBOURS {
        return Vec::new();
    }
    let least = BURST_NOISE_MULTIPLE * usual_noise(&values);
    let burst = |(around, reading): (&[f64], &Reading)| {
        let cost = series.cost(reading.value / median_of(around));
        (reading.position, if cost > least { cost } else { 0.0 })
    };
    values.windows(BURST_NEIGHBOURS).zip(&series.calm[BURST_NEIGHBOURS / 2..]).map(burst).collect()
}

/// It takes at least two to reach it.
fn reached_by_one_in(share: usize, mut costs: Vec<f64>) -> f64 {
    costs.sort_unstable_by(|a, b| b.total_cmp(a));
    costs.get((costs.len() / share).max(1)).copied().unwrap_or(0.0)
}
