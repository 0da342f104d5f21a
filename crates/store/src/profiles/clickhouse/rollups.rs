//! Which rollups are current, and computing the others anew.

use std::collections::BTreeMap;

use super::ClickHouseIndex;
use super::binary::Block;
use super::client::Bindings;
use crate::error::StoreError;

const DIMENSIONS: &str = "sample_type, unit, service, environment, release, expires";
/// A part counts for all profiles unless it is clipped, and for its transaction if it has one.
const SCOPES: &str = "arrayJoin(arrayFilter((name, counts) -> counts, ['', toString(transaction)], [span_id = '', transaction != '']))";

/// A part's rows, under the names of a rollup's columns.
pub const ROWS: &str = "row_function_id AS function_id, row_in_app AS in_app, row_is_summary AS is_summary, row_self AS own, row_total AS total, \
    row_charged AS charged, row_waiting AS waiting, row_count AS stretches, row_min AS least, row_max AS most, row_bucket AS bucket";

/// Adds up rows or rollups, in the order of a rollup's columns from `in_app` to `most`.
pub fn sums() -> String {
    let [own, total, charged, waiting] = ["own", "total", "charged", "waiting"].map(saturating_sum);
    format!(
        "max(in_app) AS any_in_app, max(is_summary) AS any_summary, {own} AS sum_own, {total} AS sum_total, {charged} AS sum_charged, {waiting} AS sum_waiting,
         sum(stretches) AS sum_stretches, minIf(least, stretches > 0) AS min_least, maxIf(most, stretches > 0) AS max_most"
    )
}

/// A fleet's wall time passes 2^63 nanoseconds within days.
pub fn saturating_sum(column: &str) -> String {
    format!("toInt64(greatest(least(sum(toInt128({column})), 9223372036854775807), -9223372036854775807))")
}

/// One day of one project.
#[derive(Default)]
pub struct Day {
    /// Each hour that has parts, with its touches and the touches that its rollups have seen.
    pub hours: BTreeMap<u32, (u64, u64)>,
    rolled: u64,
}

impl Day {
    fn touches(&self) -> u64 {
        self.hours.values().map(|(touches, _)| touches).sum()
    }

    pub fn is_current(&self) -> bool {
        self.rolled == self.touches()
    }
}

impl ClickHouseIndex {
    /// By project and first hour; of all projects if `project_id` is 0.
    pub(super) fn days(&self, project_id: u64) -> Result<BTreeMap<(u64, u32), Day>, StoreError> {
        let sql = "SELECT project_id, hours, hour, sum(touches), max(rolled) FROM perftrail_periods_$
            WHERE hours > 0 AND ({project:UInt64} = 0 OR project_id = {project:UInt64}) GROUP BY project_id, hours, hour";
        let mut days = BTreeMap::<_, Day>::new();
        for (project_id, hours, hour, touches, rolled) in
            self.client.select::<(u64, u8, u32, _, _)>(sql, &self.within(project_id))?
        {
            let day = days.entry((project_id, hour - hour % 24)).or_default();
            match hours {
                1 => drop(day.hours.insert(hour, (touches, rolled))),
                _ => day.rolled = rolled,
            }
        }
        Ok(days)
    }

    /// The touches are read first, so a write that the rollup misses leaves its hour out of date.
    pub fn roll_up(&self, current_hour: i64) -> Result<(), StoreError> {
        for ((project_id, first_hour), day) in
            self.days(0)?.into_iter().rev().filter(|(_, day)| !day.is_current())
        {
            let due: Vec<_> = day
                .hours
                .iter()
                .filter(|(hour, (touches, rolled))| touches != rolled && i64::from(**hour) < current_hour)
                .collect();
            let bindings = self
                .within(project_id)
                .number("version", day.touches())
                .number("day", first_hour)
                .numbers("hours", due.iter().map(|(hour, _)| hour));
            let mut done = Block::new("perftrail_periods_$ (project_id, hours, hour, rolled)");
            if !due.is_empty() {
                self.roll_up_hours(&bindings)?;
            }
            for (hour, (touches, _)) in due {
                done.put((project_id, 1_u8, *hour, *touches));
            }
            if i64::from(first_hour) + 24 <= current_hour {
                self.roll_up_day(&bindings)?;
                done.put((project_id, 24_u8, first_hour, day.touches()));
            }
            self.client.insert([done])?;
        }
        Ok(())
    }

    fn roll_up_hours(&self, bindings: &Bindings) -> Result<(), StoreError> {
        let (sums, due) = (sums(), "project_id = {project:UInt64} AND hour IN {hours:Array(UInt32)}");
        let functions = format!(
            "INSERT INTO perftrail_function_rollups_$
            SELECT project_id, 1, hour, function_id, {SCOPES} AS scope, {DIMENSIONS}, {{version:UInt64}}, count(), {sums},
                sumMap([bucket], [toUInt64(1)]).1, sumMap([bucket], [toUInt64(1)]).2
            FROM perftrail_parts_$ FINAL ARRAY JOIN {ROWS} WHERE {due} GROUP BY project_id, hour, function_id, scope, {DIMENSIONS}"
        );
        let parts = format!(
            "INSERT INTO perftrail_part_rollups_$
            SELECT project_id, hour, {SCOPES} AS scope, {DIMENSIONS}, {{version:UInt64}}, count(), sum(is_default), countIf(keeping = 0), min(start_ns), max(start_ns)
            FROM perftrail_parts_$ FINAL WHERE {due} GROUP BY project_id, hour, scope, {DIMENSIONS}"
        );
        self.client.execute(&functions, bindings).and_then(|()| self.client.execute(&parts, bindings))
    }

    fn roll_up_day(&self, bindings: &Bindings) -> Result<(), StoreError> {
        let sql = format!(
            "INSERT INTO perftrail_function_rollups_$
            SELECT project_id, 24, {{day:UInt32}}, function_id, transaction, {DIMENSIONS}, {{version:UInt64}}, sum(parts), {},
                sumMap(buckets, counts).1, sumMap(buckets, counts).2
            FROM perftrail_function_rollups_$ FINAL WHERE project_id = {{project:UInt64}} AND hours = 1
                AND intDiv(hour, 24 * hours) = intDiv({{day:UInt32}}, 24) AND hour BETWEEN {{day:UInt32}} AND {{day:UInt32}} + 23
            GROUP BY project_id, function_id, transaction, {DIMENSIONS}",
            sums()
        );
        self.client.execute(&sql, bindings)
    }
}
