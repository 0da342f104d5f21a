//! From one function to the profiles that have it. These queries read only its key range.

use foldhash::HashMap;
use perftrail_profile::{Function, SampleType, Unit};
use perftrail_stats::Sketch;

use super::client::Bindings;
use super::functions::UsageRow;
use super::rollups::{ROWS, saturating_sum};
use super::sources::bind;
use super::{ClickHouseIndex, MAX_BOUND, NANOSECONDS_PER_HOUR, date_time, function_id, unless_empty};
use crate::error::StoreError;
use crate::profiles::{
    Cursor, Example, ExampleOrder, ExampleQuery, Filter, SeriesPoint, TimeSeries, timestamp,
};

/// As [`Sketch::bucket_of`]. Rounding in `log2` is harmless, since neighbouring shifts agree where they meet.
const BUCKET: &str = "toInt16(sign(charged) * (64 * (toUInt8(greatest(floor(log2(abs(charged) + 0.5)) - 6, 0)) AS shift) + bitShiftRight(abs(charged), shift)))";

/// A query for `part_id`, `start_ns`, `charged` and `keeping` of one function, which may repeat rows.
struct Appearances {
    sql: String,
    bindings: Bindings,
}

impl ClickHouseIndex {
    fn appearances(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Appearances {
        let (bindings, condition) = bind(self.within(project_id), filter, Some(sample_type));
        let (since, until) = filter.time();
        let [first, last] = [since, until].map(|time| date_time(time / 1_000_000_000));
        let bindings = bindings
            .number("first", first)
            .number("last", last)
            .number("fingerprint", function.fingerprint())
            .number("function", function_id(function));
        let mut shared =
            condition + " AND fingerprint = {fingerprint:UInt64} AND function_id = {function:UInt64}";
        if filter.since.or(filter.until).is_some() {
            shared += " AND start_timestamp BETWEEN toDateTime({first:UInt32}) AND toDateTime({last:UInt32}) AND start_ns BETWEEN {since:Int64} AND {until:Int64}";
        }
        let (in_dataset, in_others) = match filter.transaction.as_deref() {
            None | Some("") => ("", "is_clipped = 0"),
            Some(_) => ("AND transaction_name = {transaction:String}", "transaction = {transaction:String}"),
        };
        let mut sql = format!(
            "SELECT part_id, start_ns, charged, keeping FROM perftrail_other_examples_$
            WHERE {shared} AND unit = {{unit:String}} AND {in_others} AND expires > toDateTime({{today:UInt32}})"
        );
        if sample_type.unit == Unit::Ns {
            sql += &format!(
                " UNION ALL SELECT part_id, start_ns, toInt64(sum) AS charged, keeping FROM functions_examples_$
                WHERE {shared} {in_dataset} AND toUInt32(end_timestamp) + 86400 * retention_days >= {{today:UInt32}}"
            );
        }
        Appearances { sql, bindings }
    }

    pub fn has_function(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Result<bool, StoreError> {
        let Appearances { sql, bindings } = self.appearances(project_id, filter, sample_type, function);
        Ok(!self
            .client
            .select::<(i64,)>(&format!("SELECT part_id FROM ({sql}) LIMIT 1"), &bindings)?
            .is_empty())
    }

    pub fn examples(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        function: &Function,
        query: &ExampleQuery,
    ) -> Result<(Vec<Example>, Option<Cursor>), StoreError> {
        let limit = query.limit.unwrap_or(u32::MAX) as usize;
        let mut ranked =
            self.ranked(self.appearances(project_id, filter, sample_type, function), query, limit + 1)?;
        let next = ranked.get(limit).and(ranked.get(limit.wrapping_sub(1))).copied();
        ranked.truncate(limit);
        let sql = format!(
            "SELECT part_id, profile_id, span_id, (in_app, is_summary, own, total, charged, waiting, stretches, least, most), thread_id
            FROM perftrail_parts_$ ARRAY JOIN {ROWS}, row_thread_id AS thread_id
            WHERE project_id = {{project:UInt64}} AND hour IN {{hours:Array(UInt32)}} AND part_id IN {{parts:Array(Int64)}} AND function_id = {{function:UInt64}}"
        );
        let mut examples = Vec::new();
        for page in ranked.chunks(MAX_BOUND) {
            let bindings = self
                .within(project_id)
                .number("function", function_id(function))
                .numbers("parts", page.iter().map(|cursor| cursor.part));
            let rows = self.client.select::<(i64, String, String, UsageRow, String)>(
                &sql,
                &bindings.numbers("hours", page.iter().map(|cursor| cursor.start / NANOSECONDS_PER_HOUR)),
            )?;
            let mut rows: HashMap<_, _> = rows
                .into_iter()
                .map(|(part, id, span_id, usage, thread_id)| (part, ((id, span_id), (usage, thread_id))))
                .collect();
            // A write that is under way, or broke off, may have only some of its rows.
            let (ids, figures): (Vec<_>, Vec<_>) =
                page.iter().filter_map(|cursor| rows.remove(&cursor.part)).unzip();
            let found = self.parts(project_id, &ids)?.into_iter().zip(figures);
            examples.extend(found.filter_map(|(part, (usage, thread_id))| {
                Some(Example::new(part?, &usage.into(), unless_empty(thread_id)))
            }));
        }
        Ok((examples, next))
    }

    /// Up to `wanted` parts in order.
    fn ranked(
        &self,
        Appearances { sql, bindings }: Appearances,
        query: &ExampleQuery,
        wanted: usize,
    ) -> Result<Vec<Cursor>, StoreError> {
        let offered =
            format!("({sql}) WHERE keeping < 2 AND charged BETWEEN {{min:Int64}} AND {{max:Int64}}");
        let bindings = bindings
            .number("min", query.min.unwrap_or(i64::MIN))
            .number("max", query.max.unwrap_or(i64::MAX));
        let (median,) = match query.cursor {
            Some(cursor) => (cursor.median,),
            None if query.order != ExampleOrder::Typical => (0,),
            None => self.client.select_one(&format!("SELECT quantileExactLow(0.5)(charged) FROM (SELECT DISTINCT part_id, charged FROM {offered})"), &bindings)?,
        };
        let rank = match query.order {
            ExampleOrder::Worst => "-charged",
            ExampleOrder::Typical => "toInt64(abs(charged - {median:Int64}))",
            ExampleOrder::Latest => "-start_ns",
        };
        let sql = format!(
            "SELECT {rank} AS ranking, part_id, start_ns FROM {offered} AND (ranking > {{rank:Int64}} OR ranking = {{rank:Int64}}
                AND (start_ns < {{start:Int64}} OR start_ns = {{start:Int64}} AND part_id > {{part:Int64}}))
            ORDER BY ranking, start_ns DESC, part_id LIMIT {{limit:UInt64}}"
        );
        // Repeats are rare and adjacent. Dropping them here spares ClickHouse from sorting all rows.
        let mut ranked = Vec::<Cursor>::new();
        loop {
            let after = ranked.last().copied().or(query.cursor).unwrap_or(Cursor {
                rank: i64::MIN,
                start: i64::MAX,
                part: i64::MIN,
                median,
            });
            let asked = wanted - ranked.len();
            let bindings = bindings
                .clone()
                .number("median", median)
                .number("rank", after.rank)
                .number("start", after.start)
                .number("part", after.part)
                .number("limit", asked);
            let rows: Vec<(i64, i64, i64)> = self.client.select(&sql, &bindings)?;
            ranked.extend(rows.iter().map(|&(rank, part, start)| Cursor { rank, start, part, median }));
            ranked.dedup_by_key(|cursor| cursor.part);
            if rows.len() < asked || ranked.len() == wanted {
                return Ok(ranked);
            }
        }
    }

    pub fn series(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        function: &Function,
        choose_step: &dyn Fn(i64) -> i64,
    ) -> Result<TimeSeries, StoreError> {
        let Appearances { sql, bindings } = self.appearances(project_id, filter, sample_type, function);
        let (first, last): (i64, i64) = self
            .client
            .select_one(&format!("SELECT min(start_ns), max(start_ns) FROM ({sql})"), &bindings)?;
        let step_seconds = choose_step(last / 1_000_000_000 - first / 1_000_000_000);
        let (rows, bindings) = if step_seconds % 3600 == 0 {
            let sources = self.sources_by_step(project_id, filter, Some(sample_type), step_seconds)?;
            (sources.function_rows(true), sources.bindings.numbers("functions", [function_id(function)]))
        } else {
            let columns = format!(
                "intDiv(start_ns, 1000000000) AS second, charged, [{BUCKET}] AS buckets, [toUInt64(1)] AS counts"
            );
            (
                format!("SELECT {columns} FROM (SELECT DISTINCT part_id, start_ns, charged FROM ({sql}))"),
                bindings,
            )
        };
        let sql = format!(
            "SELECT second - second % {{step:Int64}} AS step, {}, sumMap(buckets, counts) FROM ({rows}) GROUP BY step ORDER BY step",
            saturating_sum("charged")
        );
        let mut course = TimeSeries { step_seconds, ..TimeSeries::default() };
        for (second, charged, (buckets, counts)) in self
            .client
            .select::<(i64, i64, (Vec<i32>, Vec<u64>))>(&sql, &bindings.number("step", step_seconds))?
        {
            let mut sketch = Sketch::default();
            for (bucket, count) in buckets.into_iter().zip(counts) {
                sketch.add_bucket(bucket, count);
                course.overall.add_bucket(bucket, count);
            }
            course.points.push(SeriesPoint {
                time: timestamp(second * 1_000_000_000),
                charged,
                percentiles: (&sketch).into(),
            });
        }
        Ok(course)
    }
}
