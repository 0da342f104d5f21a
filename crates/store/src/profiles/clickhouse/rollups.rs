//! Finds out which rollups are current, and computes the others anew.
//!
//! An hour's rollups are computed from its parts, and a day's from its hours. Each carries the day's touches
//! as its version, so a later computation replaces an earlier one, even if two servers run them at once.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::binary::Block;
use super::bindings::Bindings;
use super::columns::HOURS_PER_DAY;
use super::index::ClickHouseIndex;
use super::usage::{PART_ROWS, usage_sums};
use crate::error::StoreError;

/// The column `hours` holds a period's length, which is this for an hour and [`DAILY`] for a day.
pub const HOURLY: u8 = 1;
pub const DAILY: u8 = 24;
/// Project ids count from 1, so this one can stand for all projects.
const ALL_PROJECTS: u64 = 0;

/// The columns that keep rollups apart, besides their period, function and transaction.
const DIMENSIONS: &str = "sample_type, unit, service, environment, release, expires";
/// Repeats a part for each rollup's `transaction` under which it counts: under the empty one, which holds all
/// profiles, unless the part is clipped, and under its own if it has one.
const SCOPES: &str = "arrayJoin(arrayFilter(
    (name, counts) -> counts, ['', toString(transaction)], [span_id = '', transaction != '']))";

/// How far the rollups of one hour have followed the writes to it.
#[derive(Clone, Copy)]
pub struct Hour {
    touches: u64,
    /// How many of the touches its rollups have seen.
    rolled_touches: u64,
}

impl Hour {
    pub fn is_current(self) -> bool {
        self.rolled_touches == self.touches
    }
}

/// How far the rollups of one project's day, and of each of its hours, have followed the writes.
#[derive(Default)]
pub struct Day {
    /// The hours that have parts, by their number since 1970.
    pub hours: BTreeMap<u32, Hour>,
    /// How many of the hours' touches the day's own rollups have seen.
    rolled_touches: u64,
}

impl Day {
    pub fn is_current(&self) -> bool {
        self.rolled_touches == self.touches()
    }

    fn touches(&self) -> u64 {
        self.hours.values().map(|hour| hour.touches).sum()
    }
}

#[derive(Deserialize)]
struct PeriodRow {
    project_id: u64,
    length: u8,
    first_hour: u32,
    touches: u64,
    rolled_touches: u64,
}

impl ClickHouseIndex {
    /// The days that have parts, by their project and their first hour.
    pub(super) fn days(&self, project_id: u64) -> Result<BTreeMap<(u64, u32), Day>, StoreError> {
        let sql = "SELECT project_id, hours, hour, sum(touches), max(rolled) FROM perftrail_periods_$
                   WHERE hours > 0 AND ({project:UInt64} = 0 OR project_id = {project:UInt64})
                   GROUP BY project_id, hours, hour";
        let mut days = BTreeMap::<_, Day>::new();
        for period in self.client.select(sql, &self.bind_project(project_id))? {
            let PeriodRow { project_id, length, first_hour, touches, rolled_touches } = period;
            let day = days.entry((project_id, first_hour - first_hour % HOURS_PER_DAY)).or_default();
            if length == HOURLY {
                day.hours.insert(first_hour, Hour { touches, rolled_touches });
            } else {
                day.rolled_touches = rolled_touches;
            }
        }
        Ok(days)
    }

    /// Brings the rollups of all hours and days that end by `current_hour` up to date.
    ///
    /// The touches are read before the parts, so a write that a rollup misses leaves its hour out of date.
    pub fn roll_up(&self, current_hour: i64) -> Result<(), StoreError> {
        // A project's latest days come first, since they are queried most.
        for ((project_id, first_hour), day) in self.days(ALL_PROJECTS)?.into_iter().rev() {
            if !day.is_current() {
                self.refresh_day(project_id, first_hour, &day, current_hour)?;
            }
        }
        Ok(())
    }

    /// Rolls up those of a day's hours that are over and out of date, then the day itself if it is over, and
    /// only then records them as current.
    fn refresh_day(
        &self,
        project_id: u64,
        first_hour: u32,
        day: &Day,
        current_hour: i64,
    ) -> Result<(), StoreError> {
        let mut due_hours = Vec::new();
        let mut refreshed = Block::new("perftrail_periods_$ (project_id, hours, hour, rolled)");
        for (&number, hour) in &day.hours {
            if !hour.is_current() && i64::from(number) < current_hour {
                due_hours.push(number);
                refreshed.put((project_id, HOURLY, number, hour.touches));
            }
        }
        let bindings = self
            .bind_project(project_id)
            .number("version", day.touches())
            .number("day", first_hour)
            .numbers("hours", &due_hours);
        if !due_hours.is_empty() {
            self.roll_up_hours(&bindings)?;
        }
        if i64::from(first_hour) + i64::from(HOURS_PER_DAY) <= current_hour {
            self.roll_up_day(&bindings)?;
            refreshed.put((project_id, DAILY, first_hour, day.touches()));
        }
        self.client.insert([refreshed])
    }

    fn roll_up_hours(&self, bindings: &Bindings) -> Result<(), StoreError> {
        let sums = usage_sums();
        let is_due = "project_id = {project:UInt64} AND hour IN {hours:Array(UInt32)} AND empty(own_labels)";
        // `sumMap` counts the parts in each of a sketch's buckets, and gives the buckets and the counts.
        let function_rollups = format!(
            "INSERT INTO perftrail_function_rollups_$
             SELECT project_id, 1, hour, function_id, {SCOPES} AS scope, {DIMENSIONS}, {{version:UInt64}},
                    count(), {sums}, sumMap([bucket], [toUInt64(1)]).1, sumMap([bucket], [toUInt64(1)]).2
             FROM perftrail_parts_$ FINAL ARRAY JOIN {PART_ROWS}
             WHERE {is_due}
             GROUP BY project_id, hour, function_id, scope, {DIMENSIONS}"
        );
        let part_rollups = format!(
            "INSERT INTO perftrail_part_rollups_$
             SELECT project_id, hour, {SCOPES} AS scope, {DIMENSIONS}, {{version:UInt64}},
                    count(), sum(is_default), countIf(keeping = 0), min(start_ns), max(start_ns),
                    sum(duration_ns / 1e9), max(is_snapshot)
             FROM perftrail_parts_$ FINAL
             WHERE {is_due}
             GROUP BY project_id, hour, scope, {DIMENSIONS}"
        );
        self.client.execute(&function_rollups, bindings)?;
        self.client.execute(&part_rollups, bindings)
    }

    /// Only functions have daily rollups. Those of parts are few enough to be read by the hour.
    fn roll_up_day(&self, bindings: &Bindings) -> Result<(), StoreError> {
        let sums = usage_sums();
        // The condition with `intDiv` repeats the table's sorting key, so that ClickHouse reads only this day.
        let sql = format!(
            "INSERT INTO perftrail_function_rollups_$
             SELECT project_id, 24, {{day:UInt32}}, function_id, transaction, {DIMENSIONS},
                    {{version:UInt64}}, sum(parts), {sums},
                    sumMap(buckets, counts).1, sumMap(buckets, counts).2
             FROM perftrail_function_rollups_$ FINAL
             WHERE project_id = {{project:UInt64}} AND hours = 1
               AND intDiv(hour, 24 * hours) = intDiv({{day:UInt32}}, 24)
               AND hour BETWEEN {{day:UInt32}} AND {{day:UInt32}} + 23
             GROUP BY project_id, function_id, transaction, {DIMENSIONS}"
        );
        self.client.execute(&sql, bindings)
    }
}
