//! Answers that are costly to derive, remembered under keys that name what they were derived from.

use perftrail_bench::SeriesKey;
use perftrail_model::{Attachment, Cause, Convert};
use rusqlite::OptionalExtension;

use super::Index;
use crate::archive::content_hash;
use crate::error::StoreError;
use crate::forms::{Stored, decode, encode};

/// All that decides which cause a series' slowdown gets.
pub struct CauseInputs<'a> {
    pub series: &'a SeriesKey,
    /// Only two decimals count, since the ratio shifts a little with each new point.
    pub ratio: f64,
    /// The profiles from before the slowdown, and those from after it.
    pub attachments: &'a [Vec<Attachment>; 2],
}

/// The state of a project's profiles when they were last searched for steps.
#[derive(Clone, Copy)]
pub struct ProductionExamination {
    pub profiles: u64,
    /// This and `examined_second` count from 1970.
    pub latest_profile_second: i64,
    pub examined_second: i64,
}

impl CauseInputs<'_> {
    fn memo_key(&self) -> Result<String, StoreError> {
        let series: <SeriesKey as Stored>::Form = self.series.convert();
        let attachments: [<Vec<Attachment> as Stored>::Form; 2] =
            self.attachments.each_ref().map(Convert::convert);
        let inputs = serde_json::to_vec(&(series, format!("{:.2}", self.ratio), attachments))?;
        Ok(format!("cause {}", content_hash(&inputs)))
    }
}

impl Index {
    /// `Some(None)` says that these inputs are known to show no clear cause.
    pub fn remembered_cause(&self, inputs: &CauseInputs) -> Result<Option<Option<Cause>>, StoreError> {
        let Some(json) = self.memo(&inputs.memo_key()?)? else { return Ok(None) };
        Ok(Some(decode(&json)?))
    }

    pub fn remember_cause(&self, inputs: &CauseInputs, cause: &Option<Cause>) -> Result<(), StoreError> {
        self.set_memo(&inputs.memo_key()?, &encode(cause)?)
    }

    pub fn production_examination(
        &self,
        project_id: u64,
    ) -> Result<Option<ProductionExamination>, StoreError> {
        let Some(json) = self.memo(&production_key(project_id))? else { return Ok(None) };
        let (profiles, latest_profile_second, examined_second) = serde_json::from_str(&json)?;
        Ok(Some(ProductionExamination { profiles, latest_profile_second, examined_second }))
    }

    pub fn set_production_examination(
        &self,
        project_id: u64,
        last: ProductionExamination,
    ) -> Result<(), StoreError> {
        let json = serde_json::to_string(&(last.profiles, last.latest_profile_second, last.examined_second))?;
        self.set_memo(&production_key(project_id), &json)
    }

    fn memo(&self, key: &str) -> Result<Option<String>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached("SELECT value FROM memos WHERE key = ?")?;
            Ok(query.query_row([key], |row| row.get(0)).optional()?)
        })
    }

    fn set_memo(&self, key: &str, json: &str) -> Result<(), StoreError> {
        self.database.write(|transaction| {
            transaction.execute("INSERT OR REPLACE INTO memos VALUES (?, ?)", [key, json])?;
            Ok(())
        })
    }
}

fn production_key(project_id: u64) -> String {
    format!("production {project_id}")
}
