//! Follows functions over time, in steps: one function with its percentiles, or several with their sums.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perftrail_model::{Activity, ProfileFilter, SeriesPoint, Sums, TimeSeries, Trend};
use perftrail_profile::{Function, SampleType};
use perftrail_stats::Sketch;
use serde::Deserialize;

use super::appearances::Appearances;
use super::bindings::{Bindings, MAX_BOUND_IDS};
use super::columns::{NANOSECONDS_PER_SECOND, SECONDS_PER_HOUR, function_id};
use super::index::ClickHouseIndex;
use super::sources::Functions;
use super::usage::saturating_sum;
use crate::error::StoreError;
use crate::profiles::timestamp;

/// [`Sketch::bucket_of`] for the column `charged`, since the tables of examples do not store the bucket.
/// Rounding in `log2` is harmless, because neighbouring shifts give the same bucket where they meet.
const BUCKET_OF_CHARGED: &str = "toInt16(sign(charged) * (
    64 * (toUInt8(greatest(floor(log2(abs(charged) + 0.5)) - 6, 0)) AS shift)
    + bitShiftRight(abs(charged), shift)))";

/// One step of a time series.
#[derive(Deserialize)]
struct StepRow {
    first_second: i64,
    charged: i64,
    /// The sketch's buckets, and the count in each.
    sketch: (Vec<i32>, Vec<u64>),
}

impl ClickHouseIndex {
    /// One function's charged value per profile, in each step that has a profile.
    ///
    /// `choose_step` gets the seconds from the first profile to the last, and returns the step in seconds.
    pub fn series(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        function: &Function,
        choose_step: &dyn Fn(i64) -> i64,
    ) -> Result<TimeSeries, StoreError> {
        let Appearances { sql: appearances, bindings, has_whole_spans } =
            self.appearances_with_whole_spans(project_id, filter, sample_type, function)?;
        let sql = format!("SELECT min(start_ns), max(start_ns) FROM ({appearances})");
        let (first, last): (i64, i64) = self.client.select_one(&sql, &bindings)?;
        let step_seconds = choose_step(last / NANOSECONDS_PER_SECOND - first / NANOSECONDS_PER_SECOND);

        // Steps of whole hours can use rollups, unless there are spans, which those count by their pieces. Other
        // steps read the function's examples, which are far fewer rows than those of all parts.
        if step_seconds % SECONDS_PER_HOUR == 0 && !has_whole_spans {
            let sources = self.sources_by_step(project_id, filter, Some(sample_type), step_seconds)?;
            let rows = sources.function_rows(Functions::Bound);
            let bindings = sources.bindings.numbers("functions", [function_id(function)]);
            return self.sum_by_step(&rows, bindings, step_seconds);
        }
        let rows = format!(
            "SELECT intDiv(start_ns, 1000000000) AS second, charged,
                    [{BUCKET_OF_CHARGED}] AS buckets, [toUInt64(1)] AS counts
             FROM (SELECT DISTINCT part_id, start_ns, charged FROM ({appearances}))"
        );
        self.sum_by_step(&rows, bindings, step_seconds)
    }

    /// A trend for each of `functions`, in their order.
    pub fn trends(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        functions: &[Function],
        step_seconds: i64,
    ) -> Result<Vec<Trend>, StoreError> {
        let sources = self.sources_by_step(project_id, filter, Some(sample_type), step_seconds)?;
        let function_rows = sources.function_rows(Functions::Bound);
        let charged = saturating_sum("charged");
        let total = saturating_sum("total");
        let sql = format!(
            "SELECT function_id, second - second % {{step:Int64}} AS step, {charged}, {total}, sum(parts)
             FROM ({function_rows}) GROUP BY function_id, step"
        );
        let ids: Vec<_> = functions.iter().map(function_id).collect();
        let mut trends = HashMap::<u64, Trend>::default();
        for batch in ids.chunks(MAX_BOUND_IDS) {
            let bindings = sources.bindings.clone().number("step", step_seconds).numbers("functions", batch);
            for (id, step, charged, total, profiles) in self.client.select(&sql, &bindings)? {
                trends.entry(id).or_default().insert(step, Sums { charged, total, profiles });
            }
        }
        Ok(ids.iter().map(|id| trends.remove(id).unwrap_or_default()).collect())
    }

    pub fn activity(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        step_seconds: i64,
    ) -> Result<BTreeMap<i64, Activity>, StoreError> {
        let sources = self.sources_by_step(project_id, filter, Some(sample_type), step_seconds)?;
        let sql = format!(
            "SELECT second - second % {{step:Int64}} AS step, sum(parts), sum(seconds) FROM ({}) GROUP BY step",
            sources.activity()
        );
        let rows = self.client.select(&sql, &sources.bindings.number("step", step_seconds))?;
        Ok(rows.into_iter().map(|(step, profiles, seconds)| (step, Activity { profiles, seconds })).collect())
    }

    /// `rows` is a subquery with the columns `second`, `charged`, `buckets` and `counts`.
    fn sum_by_step(
        &self,
        rows: &str,
        bindings: Bindings,
        step_seconds: i64,
    ) -> Result<TimeSeries, StoreError> {
        let charged = saturating_sum("charged");
        let sql = format!(
            "SELECT second - second % {{step:Int64}} AS step, {charged}, sumMap(buckets, counts)
             FROM ({rows}) GROUP BY step ORDER BY step"
        );
        let mut series = TimeSeries { step_seconds, ..TimeSeries::default() };
        for step in self.client.select::<StepRow>(&sql, &bindings.number("step", step_seconds))? {
            let (buckets, counts) = step.sketch;
            let mut sketch = Sketch::default();
            for (bucket, count) in buckets.into_iter().zip(counts) {
                sketch.add_bucket(bucket, count);
                series.overall.add_bucket(bucket, count);
            }
            series.points.push(SeriesPoint {
                time: timestamp(step.first_second * NANOSECONDS_PER_SECOND),
                charged: step.charged,
                percentiles: (&sketch).into(),
            });
        }
        Ok(series)
    }
}
