//! Tells from a run's own samples whether the machine was disturbed, and says how to settle its results.

use perftrail_stats::median_of;

use crate::metric::involves_time;
use crate::names::without_cpu_suffix;
use crate::processes::{Design, Designs};
use crate::results::Results;
use crate::row::{Row, finite};
use crate::verdict::Verdict;
use crate::warning::{Warning, WarningCode};

/// A benchmark with fewer samples shows too little of its scatter.
const MIN_SAMPLES: usize = 4;
/// In fewer benchmarks, scatter may be their own, and not the machine's.
const MIN_BENCHMARKS: usize = 5;
/// A benchmark is disturbed if the middle half of its samples spans more than this share of their median.
const DISTURBED_SPREAD: f64 = 0.15;
/// A run is disturbed if this share of its benchmarks is.
const DISTURBED_SHARE: f64 = 0.1;
/// A command that names more benchmarks than this is too long to read, and measures them all instead.
const MAX_NAMED: usize = 20;
/// One sample in this many is left out at each end, so that the extremes of many samples match those of few.
const SAMPLES_PER_OUTLIER: usize = 7;
/// A run's scatter is taken from at most this many of its timings, spread evenly over it.
const MAX_SCATTER_TIMINGS: usize = 1000;

/// The least and the greatest of sorted samples, apart from outliers.
pub fn extremes(sorted: &[f64]) -> (f64, f64) {
    let outliers = sorted.len() / SAMPLES_PER_OUTLIER;
    (sorted[outliers], sorted[sorted.len() - 1 - outliers])
}

/// How far apart the extremes of a typical timing's samples are, as a logarithm. None if too few timings tell.
pub fn scatter(side: &Results) -> Option<f64> {
    let timings: Vec<_> =
        side.series.iter().filter(|(key, samples)| samples.len() > 1 && involves_time(&key.unit)).collect();
    let spacing = timings.len().div_ceil(MAX_SCATTER_TIMINGS).max(1);
    let scatter_of = |samples: &[f64]| {
        let mut sorted = samples.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let (least, most) = extremes(&sorted);
        finite((most / least).ln().abs())
    };
    let all: Vec<_> =
        timings.iter().step_by(spacing).filter_map(|(_, samples)| scatter_of(samples)).collect();
    (all.len() >= MIN_BENCHMARKS).then(|| median_of(&all))
}

/// The samples must be sorted. Sides that ran in pairs met the same disturbances, and get no warning.
pub fn disturbed_machine(sides: [&Results; 2], designs: &Designs, rows: &[Row]) -> Option<Warning> {
    let are_paired = designs.values().any(|design| matches!(design, Design::Pairs(_) | Design::Rounds(_)));
    if are_paired || sides[0].series.is_empty() {
        return None;
    }
    let (during, share) = match sides.map(disturbed_share) {
        [Some(baseline), Some(experiment)] => ("both runs", baseline.min(experiment)),
        [Some(share), None] => ("the baseline's run", share),
        [None, Some(share)] => ("the experiment's run", share),
        [None, None] => return None,
    };
    let doubtful = rows.iter().filter(|row| matches!(row.verdict, Verdict::Regressed | Verdict::Suspect));
    let message = format!(
        "the machine was disturbed during {during}: the samples of {:.0}% of the benchmarks scatter widely, \
         so changes in timings may be noise; `{}` settles them",
        100.0 * share,
        measure_command(doubtful, sides[0].commit_as_baseline())
    );
    Some(Warning::new(WarningCode::DisturbedMachine, message))
}

/// The share of a run's timings that scatter widely, if that is too many.
fn disturbed_share(side: &Results) -> Option<f64> {
    let timings =
        side.series.iter().filter(|(key, sorted)| &*key.unit == "sec/op" && sorted.len() >= MIN_SAMPLES);
    let is_disturbed = |sorted: &[f64]| {
        let quarter = sorted.len() / 4;
        sorted[sorted.len() - 1 - quarter] - sorted[quarter] > DISTURBED_SPREAD * median_of(sorted)
    };
    let states: Vec<_> = timings.map(|(_, sorted)| is_disturbed(sorted)).collect();
    let share = states.iter().filter(|is_disturbed| **is_disturbed).count() as f64 / states.len() as f64;
    (states.len() >= MIN_BENCHMARKS && share >= DISTURBED_SHARE).then_some(share)
}

/// The shell command that measures the slower timings among `rows` again, with both sides interleaved.
pub fn measure_command<'a>(rows: impl IntoIterator<Item = &'a Row>, baseline: Option<&str>) -> String {
    let slower: Vec<_> = rows.into_iter().filter(|row| involves_time(&row.unit) && row.is_worse()).collect();
    let pattern = filter_for(slower.iter().copied());
    let mut words = vec!["perftrail", "measure"];
    if let Some(commit) = baseline {
        words.extend(["--baseline", commit]);
    }
    if (1..=MAX_NAMED).contains(&slower.len()) {
        words.extend(["--filter", &pattern]);
    }
    // Only a NUL cannot be quoted.
    shlex::try_join(words).unwrap_or_else(|_| "perftrail measure".to_owned())
}

/// A regular expression for just these rows' benchmarks, on a machine with any number of cores.
pub fn filter_for<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let mut names: Vec<_> =
        rows.into_iter().map(|row| regex::escape(without_cpu_suffix(&row.name))).collect();
    names.sort();
    names.dedup();
    format!("^({})(-[0-9]+)?$", names.join("|"))
}
