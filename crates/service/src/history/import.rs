//! Points that another tool published. Each commit becomes a run whose one log is its rows.

use perftrail_bench::{Better, Comparison, Estimate, Metadata, Row, SeriesKey};
use perftrail_store::{RunContext, Side};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{NewRun, Run, Service, ServiceError};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Import {
    pub metadata: Metadata,
    pub rows: Vec<ImportedRow>,
}

/// Its JSON is a stored format.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ImportedRow {
    pub pkg: String,
    pub name: String,
    pub unit: String,
    pub low: f64,
    pub center: f64,
    pub high: f64,
    pub baseline_median: Option<f64>,
    pub experiment_median: Option<f64>,
}

impl Service {
    /// Also tells whether the run is new.
    pub fn import(
        &self,
        project: &str,
        Import { metadata, mut rows }: Import,
    ) -> Result<(Run, bool), ServiceError> {
        // The order of a server's answer must not change a run's identity. Of repeats, the last counts.
        rows.reverse();
        rows.sort_by(|a, b| (&a.pkg, &a.name, &a.unit).cmp(&(&b.pkg, &b.name, &b.unit)));
        rows.dedup_by(|a, b| (&a.pkg, &a.name, &a.unit) == (&b.pkg, &b.name, &b.unit));
        let log = serde_json::to_vec(&rows).map_err(perftrail_store::StoreError::from)?;
        let context = RunContext { is_imported: true, is_backfill: true, ..RunContext::default() };
        let saved = self.save_run(
            project,
            NewRun {
                metadata,
                context,
                logs: vec![(Side::Experiment, "imported.json".to_owned(), log.into())],
            },
        )?;
        Ok((self.run(&self.project(project)?, saved.comparison.run_id.unwrap_or_default())?, saved.is_new))
    }
}

/// Without samples, nothing can be judged.
pub(crate) fn imported_comparison(log: &[u8]) -> Result<Comparison, ServiceError> {
    let rows: Vec<ImportedRow> = serde_json::from_slice(log)
        .map_err(|error| ServiceError::Invalid(format!("the imported rows cannot be read: {error}")))?;
    let row = |imported: ImportedRow| {
        let [baseline, experiment] = [imported.baseline_median, imported.experiment_median]
            .map(|median| median.map(|median| Estimate { n: 0, median, low: None, high: None }));
        let (better, key) = (
            Better::by_convention(&imported.unit),
            SeriesKey { pkg: imported.pkg.into(), name: imported.name.into(), unit: imported.unit.into() },
        );
        Row {
            low: Some(imported.low),
            center: Some(imported.center),
            high: Some(imported.high),
            baseline,
            experiment,
            ..Row::empty(key, better)
        }
    };
    Ok(Comparison::new(rows.into_iter().map(row).collect(), Vec::new()))
}
