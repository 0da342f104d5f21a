//! Steps and drifts in plain series, which may have gaps and belong to no stored history.

use perftrail_stats::detect_changes;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use crate::formats::series::PlainSeries;

/// What the detector found in one series. Its JSON is a line of `perftrail detect --format json`.
#[derive(Debug, Serialize)]
pub struct SeriesChanges {
    pub id: Value,
    /// The index of the first point after each step.
    pub changes: Vec<usize>,
    pub steps: Vec<LevelShift>,
    pub drifts: Vec<LevelShift>,
}

/// A move from one level to another, either at once (a step) or over many points (a drift).
///
/// Its indexes are positions in the series as it was given, gaps included.
#[derive(Debug, Serialize)]
pub struct LevelShift {
    /// The first point after a step, or the first point of a drift.
    pub index: usize,
    /// With `latest`: the range that holds a step's index with 95% confidence. A drift has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earliest: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<usize>,
    /// The last point of a drift. A step has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<usize>,
    pub before: f64,
    pub after: f64,
    /// `after` over `before`, unless that is not finite.
    pub ratio: Option<f64>,
}

impl SeriesChanges {
    /// Searches the series in parallel, and keeps their order.
    pub fn detect_all(series: Vec<PlainSeries>) -> Vec<Self> {
        series.into_par_iter().map(Self::detect).collect()
    }

    fn detect(series: PlainSeries) -> Self {
        // The detector takes no gaps, so `positions` leads from its indexes back to those of the series.
        let points = series.values.into_iter().enumerate();
        let (positions, values): (Vec<_>, Vec<_>) =
            points.filter_map(|(position, value)| Some((position, value?))).unzip();
        let detected = detect_changes(&values);

        let mut steps = Vec::new();
        for step in &detected.steps {
            // A step may as well be at any gap right before its first point.
            let earliest = Some(positions[step.place.likely.start() - 1] + 1);
            let latest = Some(positions[*step.place.likely.end()]);
            let shift = LevelShift::new(positions[step.index], None, step.before, step.after);
            steps.push(LevelShift { earliest, latest, ..shift });
        }
        let mut drifts = Vec::new();
        for drift in &detected.drifts {
            let end = Some(positions[drift.end]);
            drifts.push(LevelShift::new(positions[drift.start], end, drift.before, drift.after));
        }
        Self { id: series.id, changes: steps.iter().map(|step| step.index).collect(), steps, drifts }
    }
}

impl LevelShift {
    fn new(index: usize, end: Option<usize>, before: f64, after: f64) -> Self {
        let ratio = after / before;
        Self {
            index,
            earliest: None,
            latest: None,
            end,
            before,
            after,
            ratio: ratio.is_finite().then_some(ratio),
        }
    }
}
