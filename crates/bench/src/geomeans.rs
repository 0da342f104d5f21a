//! Geometric means, which sum up a package's results in one unit whatever their sizes.

use std::sync::Arc;

use indexmap::IndexMap;
use perftrail_stats::geomean;

use crate::metric::Better;
use crate::row::Row;

/// The geometric means of one package's results in one unit. Each is `None` where a value is not positive.
#[derive(Debug, Clone, PartialEq)]
pub struct Geomean {
    pub pkg: Arc<str>,
    pub unit: Arc<str>,
    pub better: Better,
    /// How many benchmarks are on both sides; only they enter `ratio`.
    pub n: usize,
    pub baseline: Option<f64>,
    pub experiment: Option<f64>,
    pub ratio: Option<f64>,
}

/// One for each package and unit, in the order in which `rows` first have them.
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
        // One change from zero leaves the whole group without a ratio.
        ratio: geomean(paired().map(|row| row.ratio.unwrap_or(f64::NAN))),
    }
}
