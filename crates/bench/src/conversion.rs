//! Joins the series of a benchmark whose units differ only in scale, such as `KB` and `MB`.
//!
//! A unit is converted only where it meets another. Stored series, policies and InfluxDB thus keep theirs.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::metric::Metric;
use crate::results::{Results, SeriesKey};
use crate::row::{Estimate, Row};

/// Whether two of these units can be converted to each other. That is rare, and spares a look at each series.
pub fn any_convertible<'a>(units: impl IntoIterator<Item = &'a str>) -> bool {
    let units: HashSet<_> = units.into_iter().collect();
    let bases: HashSet<_> = units.iter().map(|unit| Metric::of(unit).base).collect();
    bases.len() < units.len()
}

/// The same series in its base unit, and the factor that converts its values.
fn in_base_unit(key: &SeriesKey) -> (SeriesKey, f64) {
    let Metric { base, factor, .. } = Metric::of(&key.unit);
    (SeriesKey { unit: base.into(), ..key.clone() }, factor)
}

/// Converts a benchmark's series to their base unit where they have several units of one base.
pub(crate) fn unify_units(sides: &mut [&mut Results]) {
    if !any_convertible(sides.iter().flat_map(|side| side.series.keys()).map(|key| &*key.unit)) {
        return;
    }
    let mut units = HashMap::<SeriesKey, HashSet<Arc<str>>>::default();
    let mut kept_apart = HashSet::default();
    for side in sides.iter() {
        let mut on_result_lines = HashSet::default();
        for key in side.series.keys() {
            let (base, _) = in_base_unit(key);
            // Go has no processes, and its `ms/op` beside `ns/op` on one line is a figure of its own.
            let is_second_figure = !side.processes.contains_key(key) && !on_result_lines.insert(base.clone());
            if is_second_figure || side.series_facts.get(key).is_some_and(|facts| facts.stands_alone) {
                kept_apart.insert(base.clone());
            }
            units.entry(base).or_default().insert(key.unit.clone());
        }
    }
    let is_mixed =
        |base: &SeriesKey| units.get(base).is_some_and(|it| it.len() > 1) && !kept_apart.contains(base);
    for side in sides {
        side.move_series(|key| Some(in_base_unit(key)).filter(|(base, _)| is_mixed(base)));
    }
}

/// Converts each row that history knows under another unit, so that its series carries on.
pub fn adopt_units<'a>(rows: &mut [Row], known: impl Iterator<Item = &'a SeriesKey> + Clone) {
    let own: HashSet<_> = rows.iter().map(Row::key).collect();
    let absent = known.clone().filter(|key| !own.contains(key));
    let mut absent_by_base: HashMap<_, _> = absent.map(|key| (in_base_unit(key).0, key)).collect();
    if absent_by_base.is_empty() {
        return;
    }
    let known: HashSet<_> = known.collect();
    for row in rows.iter_mut().filter(|row| !known.contains(&row.key())) {
        let (base, factor) = in_base_unit(&row.key());
        if let Some(stored) = absent_by_base.remove(&base) {
            scale(row, factor / Metric::of(&stored.unit).factor);
            row.unit = stored.unit.clone();
        }
    }
}

fn scale(row: &mut Row, factor: f64) {
    for Estimate { median, low, high, .. } in row.baseline.iter_mut().chain(&mut row.experiment) {
        for value in [median].into_iter().chain(low).chain(high) {
            *value *= factor;
        }
    }
    row.best = row.best.map(|best| best * factor);
}
