//! The index of profiles: one set of whole queries, on SQLite or on ClickHouse.

pub mod clickhouse;
mod model;
mod query;
mod sqlite;

use std::ops::Range;

use perftrail_profile::{Function, Row, SampleType};

pub use self::clickhouse::ClickHouseIndex;
pub use self::model::{
    Availability, Entry, IndexedSegment, JoinScope, NANOSECONDS_PER_DAY, Part, ProfileInfo, StoredProfile,
    timestamp,
};
pub use self::query::{
    Cursor, Example, ExampleOrder, ExampleQuery, Filter, FilterValues, FunctionQuery, FunctionStats,
    LINK_FIELDS, Percentiles, Release, SeriesPoint, Sort, Sums, TimeSeries, Trend,
};
pub use self::sqlite::SqliteIndex;
use crate::error::StoreError;
use crate::segments::{Lane, SegmentKey};

/// Declares the trait, and implements it by the methods of the same names, which lie in a file a topic.
macro_rules! profile_index {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        pub trait ProfileIndex: Send + Sync {$(
            $(#[$doc])* fn $name(&self, $($argument: $type),*) -> Result<$answer, StoreError>;
        )*}
        impl ProfileIndex for SqliteIndex {$(
            fn $name(&self, $($argument: $type),*) -> Result<$answer, StoreError> { Self::$name(self, $($argument),*) }
        )*}
        impl ProfileIndex for ClickHouseIndex {$(
            fn $name(&self, $($argument: $type),*) -> Result<$answer, StoreError> { Self::$name(self, $($argument),*) }
        )*}
    };
}

profile_index! {
    /// An index may deny having a span, since adding one again does no harm.
    fn contains(entries: &[&Entry]) -> Vec<bool>;
    /// Entries that the index has already are passed over.
    fn add_segments(segments: &[IndexedSegment]) -> ();
    /// Without a scope, those that the index knows to have been interrupted.
    fn pending_joins(scope: Option<&JoinScope>) -> Vec<Part>;
    fn complete_joins(sample_type: &SampleType, joins: &[(&Part, Vec<Row>)]) -> ();
    /// Makes queries on the time before `hour` quick. It changes no answer.
    fn roll_up(hour: i64) -> ();

    fn watermark() -> i64;
    fn raise_watermark(hour: i64) -> ();
    fn position(lane: &Lane) -> Option<u64>;
    fn expire(today: i64) -> Vec<SegmentKey>;
    fn forget_segments(keys: &[SegmentKey]) -> ();

    fn profile_count() -> u64;
    fn find_part(project_id: u64, id: &str) -> Option<Part>;
    fn chunks(project_id: u64, profiler_id: &str, time: &Range<i64>, limit: usize) -> Vec<StoredProfile>;
    fn latest_parts(project_id: u64, filter: &Filter, sample_type: &SampleType, limit: usize) -> (Vec<Part>, u64);

    fn sample_types(project_id: u64, filter: &Filter) -> Vec<SampleType>;
    fn filter_values(project_id: u64) -> FilterValues;
    /// Those with the most profiles first. The filter's times must cut no day.
    fn transactions(project_id: u64, filter: &Filter, sample_type: &SampleType, limit: usize) -> Vec<String>;
    fn releases(project_id: u64, filter: &Filter, sample_type: &SampleType) -> Vec<Release>;
    fn find_functions(project_id: u64, text: &str) -> Vec<Function>;
    fn has_function(project_id: u64, filter: &Filter, sample_type: &SampleType, function: &Function) -> bool;
    fn functions(project_id: u64, filter: &Filter, sample_type: &SampleType, query: &FunctionQuery)
        -> (Vec<FunctionStats>, usize, u64);
    fn examples(
        project_id: u64, filter: &Filter, sample_type: &SampleType, function: &Function, query: &ExampleQuery
    ) -> (Vec<Example>, Option<Cursor>);
    fn series(
        project_id: u64, filter: &Filter, sample_type: &SampleType, function: &Function,
        choose_step: &dyn Fn(i64) -> i64
    ) -> TimeSeries;
    fn trends(
        project_id: u64, filter: &Filter, sample_type: &SampleType, functions: &[Function], step_seconds: i64
    ) -> Vec<Trend>;
}
