//! Finds the parts in which one function appears. Its examples and its time series are made from these.
//!
//! Both tables of examples are sorted by project, fingerprint and time, so only that function's key range
//! is read. They have no labels, so a filter on those reads the parts instead.

use perftrail_model::ProfileFilter;
use perftrail_profile::{Function, SampleType, Unit};

use super::bindings::Bindings;
use super::columns::{clamped_second, function_id};
use super::index::ClickHouseIndex;
use super::overlaps::{or_overlaps, time_of_parts};
use super::sources::{bind_filter, scope_of_parts};
use crate::error::StoreError;
use crate::profiles::window::{Window, has_transaction};

/// A subquery for the parts that match a filter and have one function.
///
/// Its columns are `part_id`, `start_ns`, `charged` and `keeping`. A part that was written twice may have two
/// rows, since the tables of examples do not replace rows.
pub struct Appearances {
    pub sql: String,
    pub bindings: Bindings,
}

impl ClickHouseIndex {
    /// Whether any profile that matches has the function.
    pub fn has_function(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Result<bool, StoreError> {
        let appearances = self.appearances(project_id, filter, sample_type, function);
        let sql = format!("SELECT part_id FROM ({}) LIMIT 1", appearances.sql);
        let rows: Vec<(i64,)> = self.client.select(&sql, &appearances.bindings)?;
        Ok(!rows.is_empty())
    }

    pub(super) fn appearances(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Appearances {
        let window = Window::of(filter);
        let (bindings, mut common) = bind_filter(self.bind_project(project_id), filter, Some(sample_type));
        let bindings = bindings
            .number("first", clamped_second(window.earliest))
            .number("last", clamped_second(window.latest))
            .number("fingerprint", function.fingerprint())
            .number("function", function_id(function));
        if !filter.labels.is_empty() {
            let scope = scope_of_parts(filter);
            let time = time_of_parts(filter);
            let sql = format!(
                "SELECT part_id, start_ns, row_charged[indexOf(row_function_id, {{function:UInt64}})] AS charged, keeping
                 FROM perftrail_parts_$
                 WHERE {common} AND unit = {{unit:String}} AND {scope} AND has(row_function_id, {{function:UInt64}})
                   AND {time} AND expires > toDateTime({{today:UInt32}})"
            );
            return Appearances { sql, bindings };
        }
        // The fingerprint and the seconds narrow the key range, and the id and nanoseconds make it exact.
        common += " AND fingerprint = {fingerprint:UInt64} AND function_id = {function:UInt64}";
        if filter.since.is_some() || filter.until.is_some() {
            common += " AND start_timestamp BETWEEN toDateTime({first:UInt32}) AND toDateTime({last:UInt32})";
            common += " AND ";
            common += &or_overlaps(filter, "start_ns BETWEEN {since:Int64} AND {until:Int64}");
        }

        let has_transaction = has_transaction(filter);
        let scope = if has_transaction { "transaction = {transaction:String}" } else { "is_clipped = 0" };
        let mut sql = format!(
            "SELECT part_id, start_ns, charged, keeping FROM perftrail_other_examples_$
             WHERE {common} AND unit = {{unit:String}} AND {scope} AND expires > toDateTime({{today:UInt32}})"
        );
        // The dataset holds only time, and no clipped parts.
        if sample_type.unit == Unit::Ns {
            let scope = if has_transaction { "AND transaction_name = {transaction:String}" } else { "" };
            sql += &format!(
                " UNION ALL
                 SELECT part_id, start_ns, toInt64(sum) AS charged, keeping FROM functions_examples_$
                 WHERE {common} {scope}
                   AND toUInt32(end_timestamp) + 86400 * retention_days >= {{today:UInt32}}"
            );
        }
        Appearances { sql, bindings }
    }
}
