//! Allocation that is spread over a benchmark's operations, and so wobbles with their number.

use foldhash::{HashMap, HashSet};

use crate::metric::{ALLOCATED_BYTES, ALLOCATIONS};
use crate::row::Row;
use crate::verdict::Verdict;

/// What a benchmark allocates at its start leaves fewer bytes than this in each operation.
pub(crate) const STRAY_BYTES: f64 = 8.0;

/// Whether a move from `before` to `after` in `unit` is only a few stray bytes.
///
/// `allocations` gives the most that the benchmark counted in an operation, if it counts them at all.
pub fn is_stray_bytes(
    unit: &str,
    before: f64,
    after: f64,
    allocations: impl FnOnce() -> Option<f64>,
) -> bool {
    // JMH counts no allocations, but shows a share of one as a fraction of a byte.
    let is_a_share = before.max(after) < STRAY_BYTES && (before.fract() != 0.0 || after.fract() != 0.0);
    let allocates_nothing = || allocations().map_or(is_a_share, |count| count < 1.0);
    unit == ALLOCATED_BYTES && (after - before).abs() < STRAY_BYTES && allocates_nothing()
}

/// Takes back the verdicts that rest on stray bytes.
pub(crate) fn excuse_stray_bytes(rows: &mut [Row]) {
    let changed = rows.iter().filter(|row| row.verdict.is_change() && &*row.unit == ALLOCATED_BYTES);
    let names: HashSet<_> = changed.map(|row| row.name.clone()).collect();
    let mut allocations = HashMap::default();
    for row in rows.iter().filter(|row| &*row.unit == ALLOCATIONS && names.contains(&row.name)) {
        let most = row.baseline.iter().chain(&row.experiment).map(|side| side.median).fold(0.0, f64::max);
        allocations.insert((row.pkg.clone(), row.name.clone()), most);
    }
    for row in rows.iter_mut().filter(|row| row.verdict.is_change()) {
        let counted = || allocations.get(&(row.pkg.clone(), row.name.clone())).copied();
        if row.medians().is_some_and(|(before, after)| is_stray_bytes(&row.unit, before, after, counted)) {
            row.verdict = Verdict::Unchanged;
        }
    }
}
