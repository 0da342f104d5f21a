//! From one function to the profiles that have it.

use std::collections::BTreeMap;

use perftrail_profile::{Function, SampleType, Usage};
use perftrail_stats::Sketch;
use rusqlite::Connection;

use super::SqliteIndex;
use super::buckets::{Bucket, each_part, matching};
use super::functions::function_id;
use super::packing::unpack_part;
use super::stored::part;
use crate::error::StoreError;
use crate::profiles::{
    Availability, Cursor, Example, ExampleOrder, ExampleQuery, Filter, SeriesPoint, TimeSeries, timestamp,
};

struct Appearance {
    bucket: i64,
    part: i64,
    charged: i64,
    /// 0 unless it was asked for.
    start: i64,
}

/// One function within one filter.
struct Search<'a> {
    connection: &'a Connection,
    function: i64,
    buckets: Vec<Bucket>,
    has_postings: bool,
}

impl SqliteIndex {
    pub fn examples(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        function: &Function,
        query: &ExampleQuery,
    ) -> Result<(Vec<Example>, Option<Cursor>), StoreError> {
        self.database.read(|connection| {
            let search = Search::new(connection, project_id, filter, sample_type, function)?;
            let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
            let ranked = search.ranked(query, limit)?;
            let next = ranked.get(limit).and(ranked.get(limit.wrapping_sub(1))).copied();
            Ok((
                ranked
                    .iter()
                    .take(limit)
                    .map(|cursor| search.example(cursor.part))
                    .collect::<Result<_, _>>()?,
                next,
            ))
        })
    }

    pub fn has_function(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Result<bool, StoreError> {
        self.database.read(|connection| {
            let (search, mut found) =
                (Search::new(connection, project_id, filter, sample_type, function)?, Vec::new());
            for bucket in &search.buckets {
                search.collect(bucket, false, &mut found)?;
                if !found.is_empty() {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// `choose_step` gets the time from the first profile to the last; both are in seconds.
    /// Steps without a profile are left out.
    pub fn series(
        &self,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        function: &Function,
        choose_step: &dyn Fn(i64) -> i64,
    ) -> Result<TimeSeries, StoreError> {
        const NANOSECONDS: i64 = 1_000_000_000;
        let found = self.database.read(|connection| {
            let (search, mut found) =
                (Search::new(connection, project_id, filter, sample_type, function)?, Vec::new());
            search.buckets.iter().try_for_each(|bucket| search.collect(bucket, true, &mut found))?;
            Ok(found)
        })?;
        let seconds = || found.iter().map(|appearance| appearance.start / NANOSECONDS);
        let step = choose_step(seconds().max().zip(seconds().min()).map_or(0, |(last, first)| last - first));
        let (mut steps, mut overall) = (BTreeMap::<_, (i64, Sketch)>::new(), Sketch::default());
        for (appearance, second) in found.iter().zip(seconds()) {
            let (charged, sketch) = steps.entry(second - second % step).or_default();
            *charged = charged.saturating_add(appearance.charged);
            sketch.add(appearance.charged);
            overall.add(appearance.charged);
        }
        let point = |(second, (charged, sketch)): (i64, (i64, Sketch))| SeriesPoint {
            time: timestamp(second * NANOSECONDS),
            charged,
            percentiles: (&sketch).into(),
        };
        Ok(TimeSeries { step_seconds: step, points: steps.into_iter().map(point).collect(), overall })
    }
}

impl<'a> Search<'a> {
    fn new(
        connection: &'a Connection,
        project_id: u64,
        filter: &Filter,
        sample_type: &SampleType,
        function: &Function,
    ) -> Result<Self, StoreError> {
        let function = function_id(connection, project_id, function)?.unwrap_or(0);
        let has_postings = filter.transaction.as_ref().is_none_or(String::is_empty);
        Ok(Self {
            connection,
            function,
            buckets: matching(connection, project_id, filter, Some(sample_type))?,
            has_postings,
        })
    }

    /// The next `limit` examples in order, and one more if there is one.
    fn ranked(&self, query: &ExampleQuery, limit: usize) -> Result<Vec<Cursor>, StoreError> {
        let is_latest = query.order == ExampleOrder::Latest;
        let is_after_cursor = |own: &Cursor| query.cursor.is_none_or(|cursor| own.place() > cursor.place());
        let (mut found, mut of_day) = (Vec::new(), Vec::new());
        for day in self.buckets.chunk_by(|a, b| a.day == b.day) {
            day.iter()
                .filter(|bucket| bucket.availability != Availability::Discarded)
                .try_for_each(|bucket| self.collect(bucket, is_latest, &mut of_day))?;
            found.extend(of_day.drain(..).filter(|&Appearance { part, charged, start, .. }| {
                (query.min.unwrap_or(i64::MIN)..=query.max.unwrap_or(i64::MAX)).contains(&charged)
                    && (!is_latest || is_after_cursor(&Cursor { rank: -start, start, part, median: 0 }))
            }));
            if is_latest && found.len() > limit {
                break;
            }
        }

        let median = match query.cursor {
            Some(cursor) => cursor.median,
            None if query.order != ExampleOrder::Typical || found.is_empty() => 0,
            None => {
                let middle = (found.len() - 1) / 2;
                found.select_nth_unstable_by_key(middle, |appearance| appearance.charged).1.charged
            }
        };
        let rank = |appearance: &Appearance| match query.order {
            ExampleOrder::Worst => -appearance.charged,
            ExampleOrder::Typical => appearance.charged.saturating_sub(median).saturating_abs(),
            ExampleOrder::Latest => -appearance.start,
        };
        // Only the ranks that can reach this page are worth looking up their starts.
        let first = query.cursor.map_or(i64::MIN, |cursor| cursor.rank);
        let mut later = Vec::from_iter(found.iter().map(rank).filter(|rank| *rank > first));
        let last = if limit < later.len() { *later.select_nth_unstable(limit).1 } else { i64::MAX };
        let mut start_of = self
            .connection
            .prepare_cached("SELECT start FROM members WHERE bucket_id = ? AND part_id = ?")?;
        let mut ranked = Vec::new();
        for appearance in found.iter().filter(|appearance| (first..=last).contains(&rank(appearance))) {
            let start = match appearance.start {
                0 => start_of.query_row([appearance.bucket, appearance.part], |row| row.get(0))?,
                known => known,
            };
            ranked.push(Cursor { rank: rank(appearance), start, part: appearance.part, median });
        }
        ranked.retain(is_after_cursor);
        ranked.sort_unstable_by_key(Cursor::place);
        ranked.truncate(limit.saturating_add(1));
        Ok(ranked)
    }

    fn collect(
        &self,
        bucket: &Bucket,
        with_start: bool,
        found: &mut Vec<Appearance>,
    ) -> Result<(), StoreError> {
        if !self.has_postings {
            return each_part(self.connection, bucket.id, 0, bucket.time(), |part, start, blob| {
                found.extend(self.row_in(blob)?.map(|(usage, _)| Appearance {
                    bucket: bucket.id,
                    part,
                    charged: usage.charged,
                    start,
                }));
                Ok(())
            });
        }
        let (since, until) = bucket.time();
        let with_start = with_start || bucket.edge.is_some();
        let mut query = self.connection.prepare_cached(match with_start {
            true => "SELECT part_id, charged, start FROM postings CROSS JOIN members USING (bucket_id, part_id) WHERE bucket_id = ? AND function_id = ?",
            false => "SELECT part_id, charged FROM postings WHERE bucket_id = ? AND function_id = ?",
        })?;
        let mut rows = query.query([bucket.id, self.function])?;
        while let Some(row) = rows.next()? {
            let start = if with_start { row.get(2)? } else { 0 };
            if (since..=until).contains(&start) {
                found.push(Appearance { bucket: bucket.id, part: row.get(0)?, charged: row.get(1)?, start });
            }
        }
        Ok(())
    }

    fn row_in(&self, blob: &[u8]) -> std::io::Result<Option<(Usage, Option<String>)>> {
        let mut found = None;
        unpack_part(blob, |function, usage, thread| {
            if function == self.function {
                found = Some((*usage, thread.map(|thread| String::from_utf8_lossy(thread).into_owned())));
            }
            function < self.function
        })?;
        Ok(found)
    }

    fn example(&self, part_id: i64) -> Result<Example, StoreError> {
        let mut query = self.connection.prepare_cached("SELECT rows FROM parts WHERE id = ?")?;
        let (usage, thread_id) = query
            .query_row([part_id], |row| Ok(self.row_in(row.get_ref(0)?.as_blob()?)))??
            .unwrap_or_default();
        Ok(Example::new(part(self.connection, part_id)?, &usage, thread_id))
    }
}
