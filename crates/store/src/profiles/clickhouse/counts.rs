//! Describes the profiles that match a filter without reading their functions: their sample types,
//! transactions and releases, and the values that filters can take.

use std::collections::BTreeSet;

use perftrail_model::{FilterValues, ProfileFilter, Release, Source};
use perftrail_profile::{SampleType, Unit};
use serde::Deserialize;

use super::columns::none_if_empty;
use super::index::ClickHouseIndex;
use crate::error::StoreError;
use crate::profiles::answers::{TypeInUse, default_first};
use crate::profiles::new_part::split_pair;
use crate::profiles::{NANOSECONDS_PER_DAY, timestamp};

/// One value that a filter can take, with the first and the last day on which a profile has it.
#[derive(Deserialize)]
struct FilterValueRow {
    /// The index of its column in the query's `ARRAY JOIN`.
    field: u8,
    value: String,
    first_day: i64,
    last_day: i64,
}

impl ClickHouseIndex {
    /// The sample types of the profiles that match, the default first.
    pub fn sample_types(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
    ) -> Result<Vec<SampleType>, StoreError> {
        let sources = self.sources(project_id, filter, None)?;
        let part_counts = sources.part_counts();
        let sql = format!(
            "SELECT sample_type, unit, max(default_parts) > 0, max(is_snapshot) FROM ({part_counts})
             GROUP BY sample_type, unit"
        );
        let rows = self.client.select::<(String, String, u8, u8)>(&sql, &sources.bindings)?;
        Ok(default_first(rows.into_iter().map(|(name, unit, is_default, is_snapshot)| TypeInUse {
            name,
            unit: Unit::named(&unit),
            is_default: is_default == 1,
            is_snapshot: is_snapshot == 1,
        })))
    }

    pub fn services(&self, project_id: u64, filter: &ProfileFilter) -> Result<BTreeSet<Source>, StoreError> {
        let sources = self.sources(project_id, filter, None)?;
        let sql = format!("SELECT DISTINCT service, environment FROM ({})", sources.part_counts());
        let rows = self.client.select(&sql, &sources.bindings)?;
        Ok(rows.into_iter().map(|(service, environment)| Source { service, environment }).collect())
    }

    pub fn labels(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
    ) -> Result<BTreeSet<(String, String)>, StoreError> {
        let sources = self.sources(project_id, filter, None)?;
        let sql = format!("SELECT DISTINCT label FROM ({})", sources.labels());
        let rows = self.client.select::<(String,)>(&sql, &sources.bindings)?;
        Ok(rows.iter().map(|(pair,)| split_pair(pair)).collect())
    }

    /// The releases of the profiles that match, in order of their first profile.
    pub fn releases(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
    ) -> Result<Vec<Release>, StoreError> {
        let sources = self.sources(project_id, filter, Some(sample_type))?;
        let part_counts = sources.part_counts();
        let sql = format!(
            "SELECT release, min(first_ns) AS first, max(last_ns), sum(parts) FROM ({part_counts})
             GROUP BY release ORDER BY first, release"
        );
        let mut releases = Vec::new();
        for (name, first, last, profiles) in self.client.select(&sql, &sources.bindings)? {
            releases.push(Release {
                name: none_if_empty(name),
                first: timestamp(first),
                last: timestamp(last),
                profiles,
            });
        }
        Ok(releases)
    }

    /// The transactions with the most profiles first. Hours that the filter cuts count whole.
    pub fn transactions(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<Vec<String>, StoreError> {
        let sources = self.sources(project_id, filter, Some(sample_type))?;
        let transaction_counts = sources.transaction_counts();
        let sql = format!(
            "SELECT transaction, sum(parts) FROM ({transaction_counts}) WHERE transaction != ''
             GROUP BY transaction ORDER BY sum(parts) DESC, transaction LIMIT {limit}"
        );
        let rows: Vec<(String, u64)> = self.client.select(&sql, &sources.bindings)?;
        Ok(rows.into_iter().map(|(name, _)| name).collect())
    }

    pub fn filter_values(&self, project_id: u64) -> Result<FilterValues, StoreError> {
        let sources = self.sources(project_id, &ProfileFilter::default(), None)?;
        let columns = "hour, release, environment, service, transaction";
        let is_live = "project_id = {project:UInt64} AND expires > toDateTime({today:UInt32})";
        // One query serves all four filters. Every profile has the fifth value, 'any', which thus gives the
        // project's first and last day.
        let sql = format!(
            "SELECT field, value, intDiv(min(hour), 24), intDiv(max(hour), 24) AS last_day
             FROM (SELECT {columns}, first_ns FROM perftrail_part_rollups_$ WHERE {is_live}
                   UNION ALL
                   SELECT {columns}, min(start_ns) AS first_ns FROM perftrail_parts_$
                   WHERE {is_live} AND hour IN {{raw_hours:Array(UInt32)}} GROUP BY {columns})
             ARRAY JOIN [0, 1, 2, 3, 4] AS field, [release, environment, service, transaction, 'any'] AS value
             WHERE value != ''
             GROUP BY field, value
             ORDER BY if(field = 0, min(first_ns), last_day) DESC, if(field = 0, value, '') DESC, value"
        );
        let mut values = FilterValues {
            first_day: None,
            last_day: None,
            releases: Vec::new(),
            environments: Vec::new(),
            services: Vec::new(),
            transactions: Vec::new(),
        };
        for row in self.client.select::<FilterValueRow>(&sql, &sources.bindings)? {
            match row.field {
                0 => values.releases.push(row.value),
                1 => values.environments.push(row.value),
                2 => values.services.push(row.value),
                3 => values.transactions.push(row.value),
                _ => {
                    values.first_day = Some(timestamp(row.first_day * NANOSECONDS_PER_DAY));
                    values.last_day = Some(timestamp(row.last_day * NANOSECONDS_PER_DAY));
                }
            }
        }
        Ok(values)
    }
}
