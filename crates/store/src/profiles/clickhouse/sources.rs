//! Decides where the answer to a filter is read from, and writes the subqueries that read it.
//!
//! A day or an hour is read from its rollups if they are current and the filter neither cuts it nor has
//! labels. The other hours are *raw*, and are read from their parts, as are those in the margins of the
//! filter's [`Window`]. Both kinds of subquery have the same columns.

use std::collections::{BTreeMap, BTreeSet};

use perftrail_model::ProfileFilter;
use perftrail_profile::SampleType;

use super::bindings::Bindings;
use super::columns::{HOURS_PER_DAY, NANOSECONDS_PER_HOUR, SECONDS_PER_DAY, SECONDS_PER_HOUR, empty_if_none};
use super::index::ClickHouseIndex;
use super::overlaps::time_of_parts;
use super::rollups::{DAILY, Day, HOURLY};
use super::usage::PART_ROWS;
use crate::error::StoreError;
use crate::profiles::new_part::label_pairs;
use crate::profiles::window::{Window, has_transaction};

/// Every list of hours is bound with this impossible hour at its end, because an empty list has no type.
const NO_HOUR: u32 = u32::MAX;
/// The sorting key of function rollups groups this many periods into a block, within which a function's rows
/// are together. A query must name the blocks for ClickHouse to use the key.
const PERIODS_PER_BLOCK: u32 = 24;

/// The condition on the rollups of parts, which exist only by the hour, that selects what is not raw.
const IS_ROLLED_UP: &str = "(hour IN {hours:Array(UInt32)} OR hour - hour % 24 IN {days:Array(UInt32)})";

/// The rollups and raw parts that together answer one filter, each profile counting once.
pub struct Sources {
    /// The values for all the subqueries that this makes.
    pub bindings: Bindings,
    /// The conditions for which parts and rollups have the same columns.
    common_condition: String,
    /// The condition on a part's transaction and labels.
    scope: String,
    /// The condition on a part's time.
    time: String,
    periods: Periods,
}

/// Which functions a subquery reads.
#[derive(Clone, Copy)]
pub enum Functions {
    All,
    /// Only those whose ids the caller binds as `functions`.
    Bound,
}

/// The filter's time, split by what it is read from. Each period is given by its first hour since 1970.
#[derive(Default)]
struct Periods {
    rolled_days: Vec<u32>,
    /// They are outside the rolled days.
    rolled_hours: Vec<u32>,
    raw_hours: Vec<u32>,
}

/// Binds all of a filter, and returns the condition on its project, service, environment, release and the
/// sample type's name. The tables differ in how they hold time, unit and transaction, so the caller adds the
/// conditions on those.
pub fn bind_filter(
    mut bindings: Bindings,
    filter: &ProfileFilter,
    sample_type: Option<&SampleType>,
) -> (Bindings, String) {
    let mut condition = "project_id = {project:UInt64}".to_owned();
    for (column, value) in [
        ("service", filter.service.as_ref()),
        ("environment", filter.environment.as_ref()),
        ("release", filter.release.as_ref()),
        ("sample_type", sample_type.map(|sample_type| &sample_type.name)),
    ] {
        let Some(value) = value else { continue };
        bindings = bindings.text(column, value);
        // The dataset holds null for none. `ifNull` hides a column's dictionary, so it is used sparingly.
        let text = if value.is_empty() { format!("ifNull({column}, '')") } else { column.to_owned() };
        condition += &format!(" AND {text} = {{{column}:String}}");
    }
    let Window { earliest, since, until, latest, ends_after } = Window::of(filter);
    for (name, time) in [("earliest", earliest), ("since", since), ("until", until), ("latest", latest)] {
        bindings = bindings.number(name, time).number(&format!("{name}_hour"), time / NANOSECONDS_PER_HOUR);
    }
    let bindings = bindings
        .text("unit", sample_type.map_or("", |sample_type| sample_type.unit.as_str()))
        .text("transaction", empty_if_none(&filter.transaction))
        .texts("labels", &label_pairs(&filter.labels))
        .number("ends_after", ends_after);
    (bindings, condition)
}

/// The condition on a part's transaction and labels, which [`bind_filter`] has the values for.
pub fn scope_of_parts(filter: &ProfileFilter) -> String {
    let of_transaction = if has_transaction(filter) {
        "transaction = {transaction:String}"
    } else {
        "(span_id = '' OR transaction = '')"
    };
    let of_labels = if filter.labels.is_empty() {
        "empty(own_labels)"
    } else {
        "hasAll({labels:Array(String)}, own_labels) AND hasAll(labels, {labels:Array(String)})"
    };
    format!("{of_transaction} AND {of_labels}")
}

impl ClickHouseIndex {
    /// Without a `sample_type`, all types match.
    pub(super) fn sources(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: Option<&SampleType>,
    ) -> Result<Sources, StoreError> {
        self.sources_by_step(project_id, filter, sample_type, SECONDS_PER_DAY)
    }

    /// As [`Self::sources`], but without any rollup that a step of `step_seconds` would cut.
    pub(super) fn sources_by_step(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: Option<&SampleType>,
        step_seconds: i64,
    ) -> Result<Sources, StoreError> {
        let periods = Periods::new(self.days(project_id)?, filter, step_seconds);
        let (bindings, mut common_condition) =
            bind_filter(self.bind_project(project_id), filter, sample_type);
        common_condition += " AND ({unit:String} = '' OR unit = {unit:String})";
        common_condition += " AND expires > toDateTime({today:UInt32})";
        Ok(Sources {
            bindings: periods.bind(bindings),
            common_condition,
            scope: scope_of_parts(filter),
            time: time_of_parts(filter),
            periods,
        })
    }
}

impl Periods {
    fn new(days: BTreeMap<(u64, u32), Day>, filter: &ProfileFilter, step_seconds: i64) -> Self {
        let Window { earliest, since, until, latest, .. } = Window::of(filter);
        let start_of = |hour: u32| i64::from(hour) * NANOSECONDS_PER_HOUR;
        let is_uncut = |first_hour: u32, hours: u32| {
            filter.labels.is_empty()
                && since <= start_of(first_hour)
                && start_of(first_hour + hours) - 1 <= until
                && step_seconds % (SECONDS_PER_HOUR * i64::from(hours)) == 0
        };
        let mut periods = Self::default();
        for ((_, first_hour), day) in days {
            if day.is_current() && is_uncut(first_hour, HOURS_PER_DAY) {
                periods.rolled_days.push(first_hour);
                continue;
            }
            for (number, hour) in day.hours {
                let overlaps_filter = start_of(number) <= latest && earliest < start_of(number + 1);
                if !overlaps_filter {
                    continue;
                }
                if hour.is_current() && is_uncut(number, 1) {
                    periods.rolled_hours.push(number);
                } else {
                    periods.raw_hours.push(number);
                }
            }
        }
        periods
    }

    fn bind(&self, mut bindings: Bindings) -> Bindings {
        for (name, list) in [
            ("blocks_of_days", &blocks_of(&self.rolled_days, DAILY)),
            ("blocks_of_hours", &blocks_of(&self.rolled_hours, HOURLY)),
            ("days", &self.rolled_days),
            ("hours", &self.rolled_hours),
            ("raw_hours", &self.raw_hours),
        ] {
            bindings = bindings.numbers(name, list.iter().chain([&NO_HOUR]));
        }
        bindings
    }
}

/// The distinct blocks of the sorting key that hold these periods, each of which is `length` hours long.
fn blocks_of(first_hours: &[u32], length: u8) -> Vec<u32> {
    let hours_per_block = PERIODS_PER_BLOCK * u32::from(length);
    let blocks: BTreeSet<_> = first_hours.iter().map(|hour| hour / hours_per_block).collect();
    blocks.into_iter().collect()
}

impl Sources {
    /// The condition that selects the filter's parts, whether their hours are raw or not.
    pub fn part_condition(&self) -> String {
        format!("{} AND {} AND {}", self.common_condition, self.scope, self.time)
    }

    /// A subquery that counts the filter's parts by hour, sample type, release, service and environment.
    pub fn part_counts(&self) -> String {
        let common = &self.common_condition;
        let rolled = format!(
            "SELECT hour, sample_type, unit, release, service, environment, is_snapshot,
                    parts, default_parts, kept_parts, first_ns, last_ns
             FROM perftrail_part_rollups_$ FINAL
             WHERE {common} AND transaction = {{transaction:String}} AND {IS_ROLLED_UP}"
        );
        if self.periods.raw_hours.is_empty() {
            return rolled;
        }
        let part_condition = self.part_condition();
        format!(
            "{rolled}
             UNION ALL
             SELECT hour, sample_type, unit, release, service, environment, is_snapshot,
                    count() AS parts, sum(is_default) AS default_parts,
                    countIf(keeping = 0) AS kept_parts, min(start_ns) AS first_ns, max(start_ns) AS last_ns
             FROM perftrail_parts_$ FINAL
             WHERE {part_condition} AND hour IN {{raw_hours:Array(UInt32)}}
             GROUP BY hour, sample_type, unit, release, service, environment, is_snapshot"
        )
    }

    /// A subquery with the columns `second`, `parts` and `seconds`, which is how long those parts last.
    pub fn activity(&self) -> String {
        let common = &self.common_condition;
        let part_condition = self.part_condition();
        format!(
            "SELECT toInt64(hour) * 3600 AS second, parts, seconds FROM perftrail_part_rollups_$ FINAL
             WHERE {common} AND transaction = {{transaction:String}} AND {IS_ROLLED_UP}
             UNION ALL
             SELECT intDiv(start_ns, 1000000000) AS second, toUInt64(1) AS parts, duration_ns / 1e9 AS seconds
             FROM perftrail_parts_$ FINAL WHERE {part_condition} AND hour IN {{raw_hours:Array(UInt32)}}"
        )
    }

    /// A subquery with the column `label`, for all parts within the filter's time, whatever their labels.
    pub fn labels(&self) -> String {
        format!(
            "SELECT arrayJoin(labels) AS label FROM perftrail_parts_$
             WHERE {} AND {}
               AND ({{transaction:String}} = '' OR transaction = {{transaction:String}})
               AND ({IS_ROLLED_UP} OR hour IN {{raw_hours:Array(UInt32)}})",
            self.common_condition, self.time
        )
    }

    /// A subquery with the columns `transaction` and `parts`. Hours that the filter cuts count whole.
    pub fn transaction_counts(&self) -> String {
        let common = &self.common_condition;
        format!(
            "SELECT transaction, parts FROM perftrail_part_rollups_$ FINAL
             WHERE {common} AND {IS_ROLLED_UP}
             UNION ALL
             SELECT transaction, count() AS parts FROM perftrail_parts_$ FINAL
             WHERE {common} AND hour IN {{raw_hours:Array(UInt32)}} AND empty(own_labels)
             GROUP BY transaction"
        )
    }

    /// A subquery with the columns of the function rollups, and with the `second` at which each row starts.
    /// A raw part's row looks like a rollup of that one part.
    pub fn function_rows(&self, functions: Functions) -> String {
        let columns = "function_id, in_app, is_summary, own, total, charged, waiting, stretches, least, most";
        let common = &self.common_condition;
        let function_condition = match functions {
            Functions::All => "",
            Functions::Bound => "AND function_id IN {functions:Array(UInt64)}",
        };
        let rollups = |length: u8, list: &str| {
            format!(
                "SELECT toInt64(hour) * 3600 AS second, parts, buckets, counts, {columns}
                 FROM perftrail_function_rollups_$ FINAL
                 WHERE {common} AND hours = {length} AND transaction = {{transaction:String}}
                   AND hour IN {{{list}:Array(UInt32)}}
                   AND intDiv(hour, 24 * hours) IN {{blocks_of_{list}:Array(UInt32)}}
                   {function_condition}"
            )
        };
        let Periods { rolled_days, rolled_hours, raw_hours } = &self.periods;
        let mut subqueries = Vec::new();
        // With nothing to read at all, the days' subquery still provides the columns.
        if !rolled_days.is_empty() || rolled_hours.is_empty() && raw_hours.is_empty() {
            subqueries.push(rollups(DAILY, "days"));
        }
        if !rolled_hours.is_empty() {
            subqueries.push(rollups(HOURLY, "hours"));
        }
        if !raw_hours.is_empty() {
            let part_condition = self.part_condition();
            subqueries.push(format!(
                "SELECT intDiv(start_ns, 1000000000) AS second, toUInt64(1) AS parts,
                        [bucket] AS buckets, [toUInt64(1)] AS counts, {columns}
                 FROM perftrail_parts_$ FINAL ARRAY JOIN {PART_ROWS}
                 WHERE {part_condition} AND hour IN {{raw_hours:Array(UInt32)}} {function_condition}"
            ));
        }
        subqueries.join(" UNION ALL ")
    }
}
