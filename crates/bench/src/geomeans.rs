//! Geometric means per package and unit.

use indexmap::IndexMap;
use perftrail_stats::geomean;

use crate::comparison::{Geomean, Row};

pub fn geomeans(rows: &[Row]) -> Vec<Geomean> {
    let mut groups: IndexMap<_, Vec<&Row>, foldhash::fast::RandomState> = IndexMap::default();
    for row in rows.iter().filter(|row| row.baseline.is_some() || row.experiment.is_some()) {
        groups.entry((&row.pkg, &row.unit)).or_default().push(row);
    }
    groups.into_values().map(|group| summarise(&group)).collect()
}

fn summarise(group: &[&Row]) -> Geomean {
    let paired = || group.iter().filter(|row| row.medians().is_some());
    Geomean {
        pkg: group[0].pkg.clone(),
        unit: group[0].unit.clone(),
        better: group[0].better,
        n: paired().count(),
        baseline: geomean(group.iter().filter_map(|row| Some(row.baseline?.median))),
        experiment: geomean(group.iter().filter_map(|row| Some(row.experiment?.median))),
        ratio: geomean(paired().map(|row| row.ratio.unwrap_or(f64::NAN))),
    }
}
