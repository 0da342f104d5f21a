//! From a filter to the rows that answer it: rollups where they are current and whole, else parts.

use perftrail_profile::SampleType;

use super::client::Bindings;
use super::rollups::ROWS;
use super::{ClickHouseIndex, NANOSECONDS_PER_HOUR};
use crate::error::StoreError;
use crate::profiles::Filter;

pub struct Sources {
    pub bindings: Bindings,
    /// The conditions that all tables have the same columns for.
    shared: String,
    has_transaction: bool,
    /// Whether the filter has days that are rolled up, hours outside those, and hours that are not.
    has_days: bool,
    has_hours: bool,
    has_parts: bool,
}

/// Binds a filter. The condition covers its service, environment, release and sample type.
pub fn bind(mut bindings: Bindings, filter: &Filter, sample_type: Option<&SampleType>) -> (Bindings, String) {
    let mut condition = "project_id = {project:UInt64}".to_owned();
    let name = sample_type.map(|found| found.name.clone());
    for (column, value) in [
        ("service", &filter.service),
        ("environment", &filter.environment),
        ("release", &filter.release),
        ("sample_type", &name),
    ] {
        if let Some(value) = value {
            bindings = bindings.text(column, value);
            // Only where it must, since `ifNull` hides a column's dictionary.
            let text = if value.is_empty() { format!("ifNull({column}, '')") } else { column.to_owned() };
            condition += &format!(" AND {text} = {{{column}:String}}");
        }
    }
    let (since, until) = filter.time();
    let bindings = bindings
        .text("unit", sample_type.map_or("", |found| found.unit.as_str()))
        .text("transaction", filter.transaction.as_deref().unwrap_or_default());
    (bindings.number("since", since).number("until", until), condition)
}

impl ClickHouseIndex {
    pub(super) fn sources(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: Option<&SampleType>,
    ) -> Result<Sources, StoreError> {
        self.sources_by_step(project_id, filter, sample_type, 86_400)
    }

    /// Uses no rollup that a step of `step_seconds` would cut.
    pub(super) fn sources_by_step(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: Option<&SampleType>,
        step_seconds: i64,
    ) -> Result<Sources, StoreError> {
        let (since, until) = filter.time();
        let start = |hour: u32| i64::from(hour) * NANOSECONDS_PER_HOUR;
        let is_usable = |first: u32, hours: u32| {
            since <= start(first)
                && start(first + hours) - 1 <= until
                && step_seconds % (3600 * i64::from(hours)) == 0
        };
        let (mut days, mut hours, mut raw_hours) = (Vec::new(), Vec::new(), Vec::new());
        for ((_, first), day) in self.days(project_id)? {
            if day.is_current() && is_usable(first, 24) {
                days.push(first);
                continue;
            }
            for (hour, (touches, rolled)) in
                day.hours.into_iter().filter(|(hour, _)| start(*hour) <= until && since < start(hour + 1))
            {
                if touches == rolled && is_usable(hour, 1) { &mut hours } else { &mut raw_hours }.push(hour);
            }
        }
        let (bindings, condition) = bind(self.within(project_id), filter, sample_type);
        let blocks = |periods: &[u32], hours: u32| {
            Vec::from_iter(std::collections::BTreeSet::from_iter(
                periods.iter().map(|hour| hour / (24 * hours)),
            ))
        };
        Ok(Sources {
            shared: condition
                + " AND ({unit:String} = '' OR unit = {unit:String}) AND expires > toDateTime({today:UInt32})",
            has_transaction: filter.transaction.as_ref().is_some_and(|name| !name.is_empty()),
            has_days: !days.is_empty(),
            has_hours: !hours.is_empty(),
            has_parts: !raw_hours.is_empty(),
            // An empty list has no type, and no hour is the last that a UInt32 holds.
            bindings: [
                ("blocks_of_days", blocks(&days, 24)),
                ("blocks_of_hours", blocks(&hours, 1)),
                ("days", days),
                ("hours", hours),
                ("raw_hours", raw_hours),
            ]
            .into_iter()
            .fold(bindings, |bindings, (name, hours)| {
                bindings.numbers(name, hours.into_iter().chain([u32::MAX]))
            }),
        })
    }
}

impl Sources {
    /// The condition on parts, whatever their hour.
    pub fn of_parts(&self) -> String {
        let scope = if self.has_transaction { "transaction = {transaction:String}" } else { "span_id = ''" };
        format!("{} AND {scope} AND start_ns BETWEEN {{since:Int64}} AND {{until:Int64}}", self.shared)
    }

    /// A query with the columns of the rollups of parts.
    pub fn part_counts(&self) -> String {
        let rolled = format!(
            "SELECT hour, sample_type, unit, release, parts, default_parts, kept_parts, first_ns, last_ns FROM perftrail_part_rollups_$ FINAL
            WHERE {} AND transaction = {{transaction:String}} AND (hour IN {{hours:Array(UInt32)}} OR hour - hour % 24 IN {{days:Array(UInt32)}})",
            self.shared
        );
        let raw = format!(
            "SELECT hour, sample_type, unit, release, count() AS parts, sum(is_default) AS default_parts, countIf(keeping = 0) AS kept_parts,
                min(start_ns) AS first_ns, max(start_ns) AS last_ns
            FROM perftrail_parts_$ FINAL WHERE {} AND hour IN {{raw_hours:Array(UInt32)}} GROUP BY hour, sample_type, unit, release",
            self.of_parts()
        );
        if self.has_parts { format!("{rolled} UNION ALL {raw}") } else { rolled }
    }

    /// A query with `transaction` and `parts`, for a filter whose times cut no hour.
    pub fn transaction_counts(&self) -> String {
        format!(
            "SELECT transaction, parts FROM perftrail_part_rollups_$ FINAL
            WHERE {0} AND (hour IN {{hours:Array(UInt32)}} OR hour - hour % 24 IN {{days:Array(UInt32)}})
            UNION ALL SELECT transaction, count() AS parts FROM perftrail_parts_$ FINAL
            WHERE {0} AND hour IN {{raw_hours:Array(UInt32)}} GROUP BY transaction",
            self.shared
        )
    }

    /// A query with the columns of the rollups of functions, and `second`. With `is_narrowed`, it
    /// has only the bound `functions`.
    pub fn function_rows(&self, is_narrowed: bool) -> String {
        const FIGURES: &str =
            "function_id, in_app, is_summary, own, total, charged, waiting, stretches, least, most";
        let only = if is_narrowed { "AND function_id IN {functions:Array(UInt64)}" } else { "" };
        let rolled = |hours: u8, list: &str| {
            format!(
                "SELECT toInt64(hour) * 3600 AS second, parts, buckets, counts, {FIGURES} FROM perftrail_function_rollups_$ FINAL
                WHERE {} AND hours = {hours} AND transaction = {{transaction:String}} AND hour IN {{{list}:Array(UInt32)}}
                    AND intDiv(hour, 24 * hours) IN {{blocks_of_{list}:Array(UInt32)}} {only}",
                self.shared
            )
        };
        let raw = format!(
            "SELECT intDiv(start_ns, 1000000000) AS second, toUInt64(1) AS parts, [bucket] AS buckets, [toUInt64(1)] AS counts, {FIGURES}
            FROM perftrail_parts_$ FINAL ARRAY JOIN {ROWS} WHERE {} AND hour IN {{raw_hours:Array(UInt32)}} {only}",
            self.of_parts()
        );
        let pieces = [
            (self.has_days || !self.has_hours && !self.has_parts, rolled(24, "days")),
            (self.has_hours, rolled(1, "hours")),
            (self.has_parts, raw),
        ];
        Vec::from_iter(pieces.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, sql)| sql))
            .join(" UNION ALL ")
    }
}
