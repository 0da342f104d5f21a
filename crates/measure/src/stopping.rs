//! The stopping rule: which benchmarks need more rounds.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use perftrail_bench::{Better, Comparison, Field, Log, Row, Sides, Verdict, compare, without_cpu_suffix};
use perftrail_stats::NOISE_FLOOR;

use crate::options::Options;

/// The pattern that every benchmark matches.
pub(crate) const ALL_BENCHMARKS: &str = ".";
/// Beyond this the pattern would not fit in an argument, and would spare little anyway.
const MAX_PATTERN_BYTES: usize = 32_000;
/// A regression of this many times the threshold is decided, even if its interval reaches below it.
const CLEAR_REGRESSION: f64 = 2.0;

/// What the rounds so far amount to.
pub(crate) struct Judgement {
    pub comparison: Comparison,
    /// What the logs themselves say about the run, such as the CPU model.
    pub stated_metadata: BTreeMap<Field, String>,
    /// The names of the benchmarks that may or may not be worse by more than the threshold.
    pub undecided: BTreeSet<String>,
}

pub(crate) fn judge([baseline, experiment]: &[Vec<Log>; 2], options: &Options) -> Result<Judgement> {
    let sides = Sides::read(("the baseline", baseline), ("the experiment", experiment))?;
    let stated_metadata =
        sides.stated_metadata().into_iter().map(|(field, value)| (field, value.to_owned())).collect();
    let mut comparison = compare(sides);
    options.policy.apply(&mut comparison);
    if let Some(filter) = options.filter {
        comparison.narrow_to(filter)?;
    }
    let threshold = options.threshold_percent / 100.0;
    let undecided_rows = comparison.results.iter().filter(|row| is_undecided(row, threshold));
    let undecided = undecided_rows.map(|row| row.name.to_string()).collect();
    Ok(Judgement { comparison, stated_metadata, undecided })
}

/// Whether more rounds could still change what a gate makes of this result. `threshold` is a fraction.
fn is_undecided(row: &Row, threshold: f64) -> bool {
    if row.muted.is_some() {
        return false;
    }
    // No number of rounds can show or rule out a change below the noise floor.
    let limit = threshold.max(NOISE_FLOOR);
    let (least, most) = worsening_interval(row);
    match row.verdict {
        Verdict::Inconclusive => true,
        Verdict::Suspect | Verdict::Unchanged => most > limit,
        Verdict::Regressed => most > limit && least < threshold && row.distance() < CLEAR_REGRESSION * limit,
        Verdict::Improved | Verdict::Failed | Verdict::Added | Verdict::Removed => false,
    }
}

/// The least and the most by which the result may be worse, as fractions. Negative means better.
fn worsening_interval(row: &Row) -> (f64, f64) {
    let (Some(low), Some(high)) = (row.low, row.high) else { return (0.0, 0.0) };
    let worsening = |ratio: f64| if row.better == Better::Lower { ratio - 1.0 } else { 1.0 - ratio };
    (worsening(low).min(worsening(high)), worsening(low).max(worsening(high)))
}

/// A regular expression that makes a harness run at least these benchmarks.
///
/// Go matches each part of a name on its own, so only the first parts are named.
pub(crate) fn pattern_for(names: &BTreeSet<String>) -> String {
    let first_parts: BTreeSet<_> =
        names.iter().map(|name| without_cpu_suffix(name).split('/').next().unwrap_or(name)).collect();
    let pattern = first_parts.into_iter().map(regex::escape).collect::<Vec<_>>().join("|");
    if pattern.len() <= MAX_PATTERN_BYTES { pattern } else { ALL_BENCHMARKS.to_owned() }
}
