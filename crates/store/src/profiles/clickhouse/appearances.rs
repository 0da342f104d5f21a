//! Finds the parts in which one function appears. Its examples and its time series are made from these.
//!
//! Both tables of examples are sorted by project, fingerprint and time, so only that function's key range
//! is read. They have no labels, so a filter on those reads the parts instead.

use perftrail_model::ProfileFilter;
use perftrail_profile::{Function, SampleType, Unit};

use super::bindings::Bindings;
use super::columns::{clamped_second, function_id};
use super::index::ClickHouseIndex;
use super::overlaps::{or_overlaps, overlapping_pieces, time_of_parts};
use super::sources::{bind_filter, scope_of_parts};
use super::timeline::JOINED;
use super::usage::saturating_sum;
use crate::error::StoreError;
use crate::profiles::window::{WholeSpans, Window, has_transaction};

/// A subquery for the parts that match a filter and have one function.
///
/// Its columns are `part_id`, `start_ns`, `charged` and `keeping`. A part that was written twice may have two
/// rows, since the tables of examples do not replace rows.
pub struct Appearances {
    pub sql: String,
    pub bindings: Bindings,
    /// Whether the pieces of each span are one row, which starts when the span does. Every row then also has
    /// the column `pieces`, with the id and the start of each of its parts.
    pub has_whole_spans: bool,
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

    /// As [`Self::appearances`], but a span has one row, however many chunks it crosses.
    pub(super) fn appearances_with_whole_spans(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Result<Appearances, StoreError> {
        let of_parts = self.appearances(project_id, filter, sample_type, function);
        if !has_transaction(filter) || !self.has_joined_spans(&of_parts.bindings)? {
            return Ok(of_parts);
        }
        let WholeSpans { filter, first_start } = WholeSpans::matching(filter);
        let Appearances { sql: parts, bindings, .. } =
            self.appearances(project_id, &filter, sample_type, function);
        let pieces = overlapping_pieces();
        let sum = saturating_sum("charged");
        // A part that is no piece gets an empty `span_id` from the join, and is a group of its own.
        let sql = format!(
            "SELECT first_id AS part_id, start AS start_ns, sum_charged AS charged, any_keeping AS keeping, pieces
             FROM (SELECT min(part_id) AS first_id, min(if(span_id = '', start_ns, span_start)) AS start,
                          {sum} AS sum_charged, any(keeping) AS any_keeping, groupArray((part_id, start_ns)) AS pieces
                   FROM (SELECT DISTINCT part_id, start_ns, charged, keeping FROM ({parts})) AS parts
                   LEFT JOIN ({pieces}) AS of_spans USING part_id
                   GROUP BY profiler_id, span_id, if(span_id = '', part_id, 0))
             WHERE start >= {{first_start:Int64}}"
        );
        Ok(Appearances { sql, bindings: bindings.number("first_start", first_start), has_whole_spans: true })
    }

    /// Whether a chunk has been clipped to any span of the bound transaction that overlaps the bound time.
    fn has_joined_spans(&self, bindings: &Bindings) -> Result<bool, StoreError> {
        let sql = format!(
            "SELECT kind FROM perftrail_timelines_$
             WHERE project_id = {{project:UInt64}} AND kind = {JOINED} AND transaction = {{transaction:String}}
               AND end_ns > {{since:Int64}} AND start_ns <= {{until:Int64}}
             LIMIT 1"
        );
        Ok(!self.client.select::<(u8,)>(&sql, bindings)?.is_empty())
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
            return Appearances { sql, bindings, has_whole_spans: false };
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
        Appearances { sql, bindings, has_whole_spans: false }
    }
}
