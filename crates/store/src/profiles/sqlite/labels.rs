//! Lists the labels of the profiles that a filter selects.

use std::collections::BTreeSet;

use perftrail_model::ProfileFilter;
use rusqlite::named_params;

use super::buckets::{SELECTED, buckets_with_slices};
use super::index::SqliteIndex;
use super::label_sets::parse_label_set;
use crate::error::StoreError;
use crate::profiles::new_part::split_pair;

impl SqliteIndex {
    pub fn labels(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
    ) -> Result<BTreeSet<(String, String)>, StoreError> {
        let unlabelled = ProfileFilter { labels: Default::default(), ..filter.clone() };
        self.database.read(|connection| {
            let mut select_sets = connection.prepare_cached(&format!(
                "SELECT labels FROM label_sets
                 WHERE id IN (SELECT label_set_id FROM members WHERE bucket_id = :bucket AND {SELECTED})"
            ))?;
            let mut pairs = BTreeSet::new();
            for bucket in buckets_with_slices(connection, project_id, &unlabelled, None, true)? {
                let mut rows =
                    select_sets.query(&*bucket.members().bound(named_params! {":bucket": bucket.id}))?;
                while let Some(row) = rows.next()? {
                    pairs.extend(parse_label_set(&row.get::<_, String>(0)?)?);
                }
            }
            Ok(pairs.iter().map(|pair| split_pair(pair)).collect())
        })
    }
}
