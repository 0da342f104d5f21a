//! Empties the tables for a rebuild, if they have figures that an earlier release got wrong.

use super::index::ClickHouseIndex;
use crate::error::StoreError;
use crate::segments::Lane;

/// Goes up whenever a release would give stored profiles other rows than the last one did.
pub const REVISION: u8 = 1;

/// The claims go last, so that a rebuild which breaks off before then empties everything again.
pub const TABLES: [&str; 12] = [
    "perftrail_segments",
    "perftrail_periods",
    "perftrail_function_rollups",
    "perftrail_part_rollups",
    "perftrail_parts",
    "functions_examples",
    "perftrail_other_examples",
    "perftrail_functions",
    "perftrail_aliases",
    "perftrail_readings",
    "perftrail_timelines",
    "perftrail_profiles",
];

impl ClickHouseIndex {
    /// Sentry's chunks and summaries, and its transactions but for .NET's, are read as they always were.
    pub fn forget_outdated(&self, archived: &[Lane]) -> Result<(), StoreError> {
        let sql = "SELECT id FROM perftrail_profiles_$ FINAL
                   WHERE revision < {revision:UInt8} AND keeping = 0 AND profiler_id = ''
                     AND (transaction = '' OR platform IN ('dotnet', 'csharp'))
                     AND expires > toDateTime({today:UInt32})
                   LIMIT 1";
        if self.client.select::<(String,)>(sql, &self.bind_today().number("revision", REVISION))?.is_empty() {
            return Ok(());
        }
        self.check_all_archived(archived)?;
        TABLES.into_iter().try_for_each(|table| self.client.empty_table(table))
    }

    fn check_all_archived(&self, archived: &[Lane]) -> Result<(), StoreError> {
        let sql = "SELECT DISTINCT hour, node FROM perftrail_segments_$ FINAL
                   WHERE is_deleted = 0 AND expires > toDateTime({today:UInt32})";
        let archived: foldhash::HashSet<_> = archived.iter().collect();
        let indexed = self.client.select(sql, &self.bind_today())?;
        if indexed.into_iter().all(|(hour, node)| archived.contains(&Lane { hour, node })) {
            return Ok(());
        }
        Err(StoreError::Setting(
            "ClickHouse has profiles that this archive lacks, so it was left as it is; check --archive, \
             and rebuild while no server is taking profiles in"
                .to_owned(),
        ))
    }
}
