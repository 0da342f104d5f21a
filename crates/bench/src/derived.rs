//! Finds the results that only repeat another of their benchmark, as `B/s` does `sec/op`.

use foldhash::HashMap;

use crate::metric::derived_from;
use crate::verdict::Verdict;

/// A rate may miss the inverse of its time's change by this share of that change, since medians and rounding
/// do not invert exactly, and some harnesses divide by another clock.
const RELATIVE_SLACK: f64 = 0.25;
const ABSOLUTE_SLACK: f64 = 0.01;

/// How one series moved, in a comparison or in a history.
#[derive(Clone, Copy)]
pub struct Movement<'a> {
    pub pkg: &'a str,
    pub name: &'a str,
    pub unit: &'a str,
    pub verdict: Verdict,
    pub ratio: Option<f64>,
}

/// For each movement that is derived, the unit that it follows from: its benchmark has the same verdict in that
/// unit, and moved by as much. `None` stands for a series that takes no part.
pub fn find_derived<'a>(
    movements: impl Iterator<Item = Option<Movement<'a>>> + Clone,
) -> Vec<Option<&'static str>> {
    let changes = movements.map(|movement| movement.filter(|it| it.verdict.is_change()));
    let ratios: HashMap<_, _> =
        changes.clone().flatten().map(|it| ((it.pkg, it.name, it.unit, it.verdict), it.ratio)).collect();
    let origin_of = |own: Movement| {
        let (unit, power) = derived_from(own.unit)?;
        let expected = power * (*ratios.get(&(own.pkg, own.name, unit, own.verdict))?)?.ln();
        let miss = (own.ratio?.ln() - expected).abs();
        (miss <= ABSOLUTE_SLACK + RELATIVE_SLACK * expected.abs()).then_some(unit)
    };
    changes.map(|change| change.and_then(origin_of)).collect()
}
