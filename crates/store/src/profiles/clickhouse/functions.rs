//! Functions ranked over many profiles, and over time.

use foldhash::HashMap;
use perftrail_profile::{Function, FunctionUsage, SampleType, Usage};
use perftrail_stats::Sketch;
use serde::Deserialize;

use super::rollups::{saturating_sum, sums};
use super::sources::Sources;
use super::{ClickHouseIndex, MAX_BOUND, function_id};
use crate::error::StoreError;
use crate::profiles::query::closest;
use crate::profiles::{Filter, FunctionQuery, FunctionStats, Percentiles, Sort, Sums, Trend};

/// A [`Usage`], with its columns in the order of a rollup's.
#[derive(Deserialize)]
pub struct UsageRow(u8, u8, i64, i64, i64, i64, u64, i64, i64);

impl From<UsageRow> for Usage {
    fn from(UsageRow(in_app, is_summary, own, total, charged, waiting, count, min, max): UsageRow) -> Self {
        Self {
            in_app: in_app == 1,
            is_summary: is_summary == 1,
            own,
            total,
            charged,
            waiting,
            count,
            min,
            max,
        }
    }
}

/// The bucket of a percentile, by nearest rank, over the rows of a group.
fn percentile(percent: u8) -> String {
    let sketch = "sumMap(buckets, counts)";
    format!(
        "arrayElement({sketch}.1, arrayFirstIndex(seen -> seen * 100 >= {percent} * sum(parts), arrayCumSum({sketch}.2)))"
    )
}

impl ClickHouseIndex {
    /// Ranks without sketches unless the order needs them, and then reads those of the page.
    pub fn functions(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        query: &FunctionQuery,
    ) -> Result<(Vec<FunctionStats>, usize, u64), StoreError> {
        let sources = self.sources(project_id, filter, Some(sample_type))?;
        let rank = match query.sort {
            Sort::Charged => "sum_charged".to_owned(),
            Sort::Own => "sum_own".to_owned(),
            Sort::Total => "sum_total".to_owned(),
            Sort::Count => "sum_stretches".to_owned(),
            Sort::Max => "max_most".to_owned(),
            Sort::Profiles => "sum(parts)".to_owned(),
            Sort::P50 => percentile(50),
            Sort::P75 => percentile(75),
            Sort::P95 => percentile(95),
            Sort::P99 => percentile(99),
            Sort::Name => "0".to_owned(),
        };
        let order = if query.sort == Sort::Name { "" } else { "ranking DESC, sum_total DESC," };
        // Where nothing is application code, everything is.
        let sql = format!(
            "SELECT package, name, (is_own, any_summary, sum_own, sum_total, sum_charged, sum_waiting, sum_stretches, min_least, max_most), count() OVER ()
            FROM (SELECT *, toUInt8(any_in_app OR NOT max(any_in_app) OVER ()) AS is_own
                FROM (SELECT function_id, {}, {rank} AS ranking FROM ({}) GROUP BY function_id)) AS totals
            JOIN (SELECT function_id, package, name FROM perftrail_functions_$ FINAL WHERE project_id = {{project:UInt64}}) AS names USING function_id
            WHERE positionCaseInsensitiveUTF8(concat(package, '.', name), {{search:String}}) > 0
                AND ({{all:UInt8}} OR is_own AND NOT (sum_waiting > 0 AND sum_waiting >= 0.9 * sum_charged))
            ORDER BY {order} name, package LIMIT {{limit:UInt32}} OFFSET {{offset:UInt32}}",
            sums(),
            sources.function_rows(false)
        );
        let bindings = sources
            .bindings
            .clone()
            .text("search", query.search.as_deref().unwrap_or_default())
            .number("all", u8::from(query.all));
        let bindings = bindings
            .number("limit", query.limit.unwrap_or(u32::MAX))
            .number("offset", query.cursor.unwrap_or(0));
        let page: Vec<(String, String, UsageRow, usize)> = self.client.select(&sql, &bindings)?;
        let matching = page.first().map_or(0, |(.., matching)| *matching);
        let page: Vec<_> = page
            .into_iter()
            .map(|(package, name, usage, _)| (Function { package: package.into(), name: name.into() }, usage))
            .collect();
        let percentiles = self.percentiles(&sources, page.iter().map(|(function, _)| function))?;
        let stats = page.into_iter().map(|(function, usage)| FunctionStats {
            percentiles: percentiles.get(&function_id(&function)).copied().unwrap_or_default(),
            function: FunctionUsage::new(function, usage.into()),
        });
        let (profiles,) = self
            .client
            .select_one(&format!("SELECT sum(parts) FROM ({})", sources.part_counts()), &sources.bindings)?;
        Ok((stats.collect(), matching, profiles))
    }

    fn percentiles<'a>(
        &self,
        sources: &Sources,
        functions: impl ExactSizeIterator<Item = &'a Function>,
    ) -> Result<HashMap<u64, Percentiles>, StoreError> {
        let is_narrowed = functions.len() <= MAX_BOUND;
        let sql = format!(
            "SELECT function_id, sum(parts), [{}] FROM ({}) GROUP BY function_id",
            [50, 75, 95, 99].map(percentile).join(", "),
            sources.function_rows(is_narrowed)
        );
        let bindings = sources
            .bindings
            .clone()
            .numbers("functions", functions.take(MAX_BOUND).map(function_id).chain([0]));
        let of_row = |(id, profiles, buckets): (u64, u64, [i32; 4])| {
            let [p50, p75, p95, p99] = buckets.map(Sketch::value_of);
            (id, Percentiles { profiles, p50, p75, p95, p99 })
        };
        Ok(self.client.select(&sql, &bindings)?.into_iter().map(of_row).collect())
    }

    pub fn find_functions(&self, project_id: u64, text: &str) -> Result<Vec<Function>, StoreError> {
        let sql = "SELECT DISTINCT package, name FROM perftrail_functions_$ WHERE project_id = {project:UInt64}
            AND (position(name, {text:String}) > 0 OR endsWith({text:String}, name) OR fingerprint = {fingerprint:Int64})";
        let bindings = self
            .within(project_id)
            .text("text", text)
            .number("fingerprint", text.parse::<u32>().map_or(-1, i64::from));
        let found = self.client.select::<(String, String)>(sql, &bindings)?;
        Ok(closest(
            text,
            found
                .into_iter()
                .map(|(package, name)| Function { package: package.into(), name: name.into() })
                .collect(),
        ))
    }

    pub fn trends(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        functions: &[Function],
        step_seconds: i64,
    ) -> Result<Vec<Trend>, StoreError> {
        let sources = self.sources_by_step(project_id, filter, Some(sample_type), step_seconds)?;
        let [charged, total] = ["charged", "total"].map(saturating_sum);
        let sql = format!(
            "SELECT function_id, second - second % {{step:Int64}} AS step, {charged}, {total}, sum(parts) FROM ({}) GROUP BY function_id, step",
            sources.function_rows(true)
        );
        let (ids, mut trends) =
            (Vec::from_iter(functions.iter().map(function_id)), HashMap::<u64, Trend>::default());
        for ids in ids.chunks(MAX_BOUND) {
            let bindings = sources.bindings.clone().number("step", step_seconds).numbers("functions", ids);
            for (id, step, charged, total, profiles) in self.client.select(&sql, &bindings)? {
                trends.entry(id).or_default().insert(step, Sums { charged, total, profiles });
            }
        }
        Ok(ids.iter().map(|id| trends.remove(id).unwrap_or_default()).collect())
    }
}
