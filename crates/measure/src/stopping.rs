//! Judges the rounds so far, and says which benchmarks need more.

use std::collections::BTreeMap;

use anyhow::Result;
use perftrail_bench::{
    Comparison, Exception, Field, Log, Row, Sides, Thresholds, Verdict, compare, is_shown_slower,
    looks_slower, matches_filter, needs_rounds,
};

use crate::harness::BenchmarkKey;
use crate::options::Options;

/// The benchmarks that may or may not be worse by more than the threshold.
pub(crate) type Undecided = BTreeMap<BenchmarkKey, Doubt>;

/// What is known of an undecided benchmark.
#[derive(Default)]
pub(crate) struct Doubt {
    /// Its estimate is beyond the threshold, so the gate's outcome may hang on it.
    pub leans_slower: bool,
    /// Its interval reaches twice as far as the threshold.
    pub may_be_far_slower: bool,
    /// It will probably be a regression, so it is time to try other layouts.
    pub looks_slower: bool,
    /// Chance does not explain its slowdown, so only other layouts can keep it from being a regression.
    pub is_shown: bool,
}

/// What the rounds so far amount to.
pub(crate) struct Judgement {
    pub logs: [Vec<Log>; 2],
    pub comparison: Comparison,
    /// What the logs themselves say about the run, such as the CPU model.
    pub stated_metadata: BTreeMap<Field, String>,
    pub undecided: Undecided,
}

/// Judges the logs just as `compare` would.
///
/// The logs hold the thresholds, and those depend on which series there are. So `thresholds` is kept from
/// look to look, and `logs_with` is asked again whenever they have changed.
pub(crate) fn judge(
    logs_with: impl Fn(&Thresholds) -> [Vec<Log>; 2],
    thresholds: &mut Thresholds,
    options: &Options,
) -> Result<Judgement> {
    let logs = logs_with(thresholds);
    let sides = Sides::read(("the baseline", &logs[0]), ("the experiment", &logs[1]))?;
    let stated_metadata =
        sides.stated_metadata().into_iter().map(|(field, value)| (field, value.to_owned())).collect();
    let mut comparison = compare(sides);
    let exceptions: Vec<_> =
        comparison.results.iter().filter_map(|row| exception_for(row, options)).collect();
    if exceptions != thresholds.exceptions {
        thresholds.exceptions = exceptions;
        return judge(logs_with, thresholds, options);
    }
    options.policy.apply(&mut comparison);
    if let Some(filter) = options.filter {
        comparison.narrow_to(filter)?;
    }
    let threshold = options.threshold_percent / 100.0;
    let mut undecided = Undecided::new();
    for row in comparison.results.iter().filter(|row| needs_rounds(row, threshold)) {
        let doubt = undecided.entry((row.pkg.to_string(), row.name.to_string())).or_default();
        doubt.leans_slower |= row.is_worse() && row.distance() > threshold;
        let ends = [row.low, row.high].map(|end| end.map_or(f64::INFINITY, |end| row.better.loss(end - 1.0)));
        doubt.may_be_far_slower |= ends.iter().any(|worsening| *worsening > 2.0 * threshold);
        doubt.looks_slower |= looks_slower(row, threshold);
        doubt.is_shown |= is_shown_slower(row);
    }
    Ok(Judgement { logs, comparison, stated_metadata, undecided })
}

/// Whether a result is shown to be worse by more than the threshold, and the policy does not mute it.
pub(crate) fn is_slowdown(row: &Row, options: &Options) -> bool {
    row.verdict == Verdict::Regressed
        && row.muted.is_none()
        && 100.0 * row.distance() > options.threshold_percent
}

/// What the policy says of a series. One that the filter leaves out is as good as muted.
fn exception_for(row: &Row, options: &Options) -> Option<Exception> {
    let treatment = options.policy.treatment(&row.pkg, &row.name, &row.unit);
    let is_left_out = options.filter.is_some_and(|filter| !matches_filter(filter, &row.pkg, &row.name));
    let is_muted = treatment.mute.is_some() || is_left_out;
    let percent = treatment.threshold_percent();
    (is_muted || percent.is_some() || treatment.better.is_some()).then(|| Exception {
        pkg: row.pkg.to_string(),
        name: row.name.to_string(),
        unit: row.unit.to_string(),
        percent,
        better: treatment.better,
        is_muted,
    })
}
