//! Notices when one series holds several benchmarks.
//!
//! Some logs cannot say whether a name that comes again is a rerun. Runs at two far levels show that it is not.

use foldhash::HashSet;

use crate::quote;
use crate::results::{Process, Results, SeriesKey};
use crate::row::Row;
use crate::verdict::Verdict;
use crate::warning::{Warning, WarningCode};

/// Noise rarely slows a quarter of the runs on both sides by this factor, and leaves none in between.
const LEVELS_FACTOR: f64 = 2.0;

/// The series whose processes lie at two levels on each side that has them.
pub(crate) fn find_mixtures(baseline: &Results, experiment: &Results) -> HashSet<SeriesKey> {
    let is_mixed_in_baseline = |key| baseline.processes.get(key).is_none_or(|it| has_two_levels(it));
    let mixed =
        experiment.processes.iter().filter(|(key, it)| has_two_levels(it) && is_mixed_in_baseline(*key));
    mixed.map(|(key, _)| key.clone()).collect()
}

/// A mixture hides a change in one of its parts, so it is never `unchanged`. Returns a warning for each.
pub(crate) fn doubt_mixtures(rows: &mut [Row], mixtures: &HashSet<SeriesKey>) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for row in rows.iter_mut().filter(|row| !mixtures.is_empty() && mixtures.contains(&row.key())) {
        if row.verdict == Verdict::Unchanged {
            (row.verdict, row.detectable) = (Verdict::Inconclusive, None);
            row.note = Some("several benchmarks may have this name".into());
        }
        let message = format!(
            "the runs of {} lie at levels {LEVELS_FACTOR} or more times apart, so several benchmarks may have \
             that name; give each its own, and with Cargo keep standard error in the log",
            quote::name(&row.name)
        );
        warnings.push(Warning::new(WarningCode::SameName, message));
    }
    warnings.dedup();
    warnings
}

/// Whether there is a wide gap with at least a quarter of the processes on each side of it. Pairs of
/// processes are known to be reruns.
fn has_two_levels(processes: &[Process]) -> bool {
    if processes.len() < 2 || processes.iter().any(|process| process.pair.is_some()) {
        return false;
    }
    let mut medians: Vec<_> = processes.iter().map(Process::median).collect();
    medians.sort_by(f64::total_cmp);
    let outer = (medians.len() - 1) / 4;
    let inner = &medians[outer..medians.len() - outer];
    inner.array_windows().any(|&[low, high]| low > 0.0 && high >= LEVELS_FACTOR * low)
}
