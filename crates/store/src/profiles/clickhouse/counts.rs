//! What the matching profiles are, apart from their functions.

use perftrail_profile::{SampleType, Unit};

use super::{ClickHouseIndex, NANOSECONDS_PER_HOUR, unless_empty};
use crate::error::StoreError;
use crate::profiles::query::commonest_first;
use crate::profiles::{Filter, FilterValues, Release, timestamp};

impl ClickHouseIndex {
    pub fn sample_types(&self, project_id: u64, filter: &Filter) -> Result<Vec<SampleType>, StoreError> {
        let sources = self.sources(project_id, filter, None)?;
        let sql = format!(
            "SELECT sample_type, unit, sum(default_parts), sum(parts) FROM ({}) GROUP BY sample_type, unit",
            sources.part_counts()
        );
        let counts = self.client.select::<(String, String, u64, u64)>(&sql, &sources.bindings)?;
        Ok(commonest_first(counts.into_iter().map(|(name, unit, defaults, parts)| {
            (SampleType { name, unit: Unit::named(&unit) }, (defaults, parts))
        })))
    }

    pub fn releases(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
    ) -> Result<Vec<Release>, StoreError> {
        let sources = self.sources(project_id, filter, Some(sample_type))?;
        let sql = format!(
            "SELECT release, min(first_ns) AS first, max(last_ns), sum(parts) FROM ({}) GROUP BY release ORDER BY first, release",
            sources.part_counts()
        );
        let release = |(name, first, last, profiles)| Release {
            name: unless_empty(name),
            first: timestamp(first),
            last: timestamp(last),
            profiles,
        };
        Ok(self.client.select(&sql, &sources.bindings)?.into_iter().map(release).collect())
    }

    pub fn transactions(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        limit: usize,
    ) -> Result<Vec<String>, StoreError> {
        let sources = self.sources(project_id, filter, Some(sample_type))?;
        let sql = format!(
            "SELECT transaction, sum(parts) FROM ({}) WHERE transaction != '' GROUP BY transaction ORDER BY sum(parts) DESC, transaction LIMIT {limit}",
            sources.transaction_counts()
        );
        Ok(self
            .client
            .select::<(String, u64)>(&sql, &sources.bindings)?
            .into_iter()
            .map(|(name, _)| name)
            .collect())
    }

    pub fn filter_values(&self, project_id: u64) -> Result<FilterValues, StoreError> {
        let columns = "hour, release, environment, service, transaction";
        let live = "project_id = {project:UInt64} AND expires > toDateTime({today:UInt32})";
        let sql = format!(
            "SELECT field, value, intDiv(min(hour), 24), intDiv(max(hour), 24) AS last_day
            FROM (SELECT {columns} FROM perftrail_part_rollups_$ WHERE {live}
                UNION ALL SELECT DISTINCT {columns} FROM perftrail_parts_$ WHERE {live} AND hour IN {{raw_hours:Array(UInt32)}})
            ARRAY JOIN [0, 1, 2, 3, 4] AS field, [release, environment, service, transaction, 'any'] AS value
            WHERE value != '' GROUP BY field, value ORDER BY last_day DESC, value LIMIT 20 BY field"
        );
        let found: Vec<(u8, String, i64, i64)> =
            self.client.select(&sql, &self.sources(project_id, &Filter::default(), None)?.bindings)?;
        let of = |wanted: u8| found.iter().filter(move |(field, ..)| *field == wanted);
        let [releases, environments, services, transactions] =
            [0, 1, 2, 3].map(|field| of(field).map(|(_, value, ..)| value.clone()).collect());
        let day = |day: i64| timestamp(day * 24 * NANOSECONDS_PER_HOUR);
        let (first_day, last_day) = of(4).next().map(|&(.., first, last)| (day(first), day(last))).unzip();
        Ok(FilterValues { first_day, last_day, releases, environments, services, transactions })
    }
}
