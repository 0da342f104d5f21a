//! Points that another tool published. Each commit becomes a run whose one log is its rows.

use perftrail_model::{Import, ImportedRow, NewLog, NewRun, Run, RunContext, Saved, Side};
use perftrail_store::{StoreError, encode_imported_rows};

use super::recorder::Recorder;
use crate::error::ServiceError;

impl Recorder {
    pub fn import(
        &self,
        project: &str,
        Import { metadata, mut rows }: Import,
    ) -> Result<Saved<Run>, ServiceError> {
        // The order of a server's answer must not change a run's identity. Of repeats, the last counts.
        rows.reverse();
        rows.sort_by(|a, b| series_of(a).cmp(&series_of(b)));
        rows.dedup_by(|a, b| series_of(a) == series_of(b));

        let raw = encode_imported_rows(rows).map_err(StoreError::from)?;
        let log = NewLog { side: Side::Experiment, name: "imported.json".to_owned(), raw: raw.into() };
        let context = RunContext { is_imported: true, is_backfill: true, ..RunContext::default() };
        let saved = self.save(project, NewRun { metadata, context, logs: vec![log] })?;
        let run = self.runs.get(&self.projects.get(project)?, saved.value.run_id.unwrap_or_default())?;
        Ok(Saved { value: run, is_new: saved.is_new })
    }
}

fn series_of(row: &ImportedRow) -> [&str; 3] {
    [&row.pkg, &row.name, &row.unit]
}
