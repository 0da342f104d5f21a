//! Follows functions over time, in steps: one function with its percentiles, or several with their sums.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;

use foldhash::HashMap;
use perftrail_model::{Activity, ProfileFilter, SeriesPoint, TimeSeries, Trend};
use perftrail_profile::{Function, SampleType};
use perftrail_stats::Sketch;
use rusqlite::{Connection, named_params};

use super::appearances::{Appearance, FunctionSearch, Starts};
use super::buckets::{Bucket, NO_PART, SELECTED, for_each_part, matching_buckets, read_rollup};
use super::functions::find_function_id;
use super::index::SqliteIndex;
use super::packing::{Blob, PackedRow};
use crate::error::StoreError;
use crate::profiles::timestamp;

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

impl SqliteIndex {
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
        let appearances = self.database.read(|connection| {
            let search =
                FunctionSearch::for_whole_spans(connection, project_id, filter, sample_type, function)?;
            let mut appearances = Vec::new();
            search.for_each_day(Starts::Needed, |of_day| {
                appearances.extend(of_day);
                ControlFlow::Continue(())
            })?;
            Ok(appearances)
        })?;
        let first = appearances.iter().map(start_second).min().unwrap_or(0);
        let last = appearances.iter().map(start_second).max().unwrap_or(0);
        Ok(time_series(&appearances, choose_step(last - first)))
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
        self.database.read(|connection| {
            let mut builder = TrendBuilder::new(connection, project_id, functions, step_seconds)?;
            for bucket in matching_buckets(connection, project_id, filter, Some(sample_type))? {
                builder.add_bucket(connection, &bucket)?;
            }
            Ok(builder.trends)
        })
    }

    pub fn activity(
        &self,
        project_id: u64,
        filter: &ProfileFilter,
        sample_type: &SampleType,
        step_seconds: i64,
    ) -> Result<BTreeMap<i64, Activity>, StoreError> {
        self.database.read(|connection| {
            let mut query = connection.prepare_cached(&format!(
                "SELECT start / 1000000000 / :step * :step, count(*), total(duration) / 1e9 FROM members
                 WHERE bucket_id = :bucket AND {SELECTED} GROUP BY 1"
            ))?;
            let mut steps = BTreeMap::<i64, Activity>::new();
            for bucket in matching_buckets(connection, project_id, filter, Some(sample_type))? {
                let mut rows = query.query(
                    &*bucket.members().bound(named_params! {":bucket": bucket.id, ":step": step_seconds}),
                )?;
                while let Some(row) = rows.next()? {
                    let activity = steps.entry(row.get(0)?).or_default();
                    activity.profiles += row.get::<_, u64>(1)?;
                    activity.seconds += row.get::<_, f64>(2)?;
                }
            }
            Ok(steps)
        })
    }
}

fn start_second(appearance: &Appearance) -> i64 {
    appearance.start / NANOSECONDS_PER_SECOND
}

fn time_series(appearances: &[Appearance], step_seconds: i64) -> TimeSeries {
    let mut steps = BTreeMap::<i64, (i64, Sketch)>::new();
    let mut overall = Sketch::default();
    for appearance in appearances {
        let second = start_second(appearance);
        let (charged, sketch) = steps.entry(second - second % step_seconds).or_default();
        *charged = charged.saturating_add(appearance.charged);
        sketch.add(appearance.charged);
        overall.add(appearance.charged);
    }
    let points = steps.into_iter().map(|(second, (charged, sketch))| SeriesPoint {
        time: timestamp(second * NANOSECONDS_PER_SECOND),
        charged,
        percentiles: (&sketch).into(),
    });
    TimeSeries { step_seconds, points: points.collect(), overall }
}

/// The trends of several functions, which are summed in one pass over the buckets.
struct TrendBuilder {
    trends: Vec<Trend>,
    /// For the row id of each wanted function, its index in `trends`.
    indexes: HashMap<i64, usize>,
    /// A part's rows are sorted by function, so unpacking can stop at this one.
    last_function_id: i64,
    step_seconds: i64,
}

impl TrendBuilder {
    fn new(
        connection: &Connection,
        project_id: u64,
        functions: &[Function],
        step_seconds: i64,
    ) -> Result<Self, StoreError> {
        let mut indexes = HashMap::default();
        for (index, function) in functions.iter().enumerate() {
            if let Some(function_id) = find_function_id(connection, project_id, function)? {
                indexes.insert(function_id, index);
            }
        }
        let last_function_id = indexes.keys().copied().max().unwrap_or(0);
        Ok(Self { trends: vec![Trend::new(); functions.len()], indexes, last_function_id, step_seconds })
    }

    fn add_bucket(&mut self, connection: &Connection, bucket: &Bucket) -> Result<(), StoreError> {
        // A rollup sums a whole day, so neither the filter nor a step may cut that day.
        let uses_rollup = bucket.rolled_part != NO_PART
            && bucket.some_members.is_none()
            && self.step_seconds % SECONDS_PER_DAY == 0;
        if uses_rollup {
            read_rollup(connection, bucket.id, |blob| self.add_blob(bucket.day * SECONDS_PER_DAY, blob))?;
        }
        let after_part = if uses_rollup { bucket.rolled_part } else { NO_PART };
        for_each_part(connection, bucket.id, after_part, &bucket.members(), |part| {
            self.add_blob(part.start / NANOSECONDS_PER_SECOND, part.blob)
        })
    }

    fn add_blob(&mut self, second: i64, blob: Blob) -> io::Result<()> {
        blob.rows()?.read_up_to(self.last_function_id, |PackedRow { function_id, usage, parts, .. }| {
            if let Some(&index) = self.indexes.get(&function_id) {
                let sums = self.trends[index].entry(second - second % self.step_seconds).or_default();
                sums.charged = sums.charged.saturating_add(usage.charged);
                sums.total = sums.total.saturating_add(usage.total);
                sums.profiles += parts;
            }
            Ok(())
        })
    }
}
