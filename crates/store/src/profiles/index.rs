//! The queries that both indexes of profiles answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use perftrail_model::{
    Activity, Cursor, Example, ExampleQuery, FilterValues, FunctionQuery, ProfileFilter, ProfileSelection,
    Ranking, Release, Source, TimeSeries, Trend,
};
use perftrail_profile::{Function, SampleType};

use super::{
    ClickHouseIndex, Difference, Entry, IndexedSegment, JoinScope, Mark, Part, PartRows, Reading,
    SqliteIndex, StoredProfile,
};
use crate::error::StoreError;
use crate::segments::{Lane, Location, SegmentKey};

/// Declares the trait, and implements it for each index by its methods of the same names. Rust wants a
/// trait's implementation in one block, and this lets each index keep a file for each topic.
macro_rules! profile_index {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        /// Function summaries of stored profiles. Each method also takes `&self`, and can fail.
        pub trait ProfileIndex: Send + Sync {$(
            $(#[$doc])* fn $name(&self, $($argument: $type),*) -> Result<$answer, StoreError>;
        )*}
        impl ProfileIndex for SqliteIndex {$(
            fn $name(&self, $($argument: $type),*) -> Result<$answer, StoreError> {
                Self::$name(self, $($argument),*)
            }
        )*}
        impl ProfileIndex for ClickHouseIndex {$(
            fn $name(&self, $($argument: $type),*) -> Result<$answer, StoreError> {
                Self::$name(self, $($argument),*)
            }
        )*}
    };
}

profile_index! {
    /// Where the archive has each entry, if it is a profile that the index has whole.
    fn locate(entries: &[&Entry]) -> Vec<Option<Location>>;
    /// Entries that the index has already are passed over. Returns the segments that have such a copy of a
    /// profile from elsewhere.
    fn add_segments(segments: &[IndexedSegment]) -> BTreeSet<SegmentKey>;
    /// The pairs of a chunk and a span that have no clipped rows yet. Without a scope, these are the ones
    /// that the index knows to have been interrupted.
    fn pending_joins(scope: Option<&JoinScope>) -> Vec<Part>;
    /// Stores the clipped rows of pending joins.
    fn complete_joins(joins: &[(&Part, PartRows)]) -> ();
    /// Some of the readings that have no rows yet, of one meter or of all. Each meter's oldest comes first.
    fn unsettled_readings(meter: Option<&str>) -> Vec<Reading>;
    /// The nearest readings of the same meter: the earlier ones, the nearest first, and the settled later ones.
    fn readings_around(reading: &Reading, limit: usize) -> [Vec<Reading>; 2];
    /// Stores a reading's difference, and the rows of that.
    fn settle_reading(reading: &Reading, difference: &Difference, parts: &[PartRows]) -> ();
    /// None until the reading is settled.
    fn difference_of(reading: &Reading) -> Option<Difference>;
    /// For a rebuild in place: drops everything if some rows are those of an earlier release, and the archive
    /// with these lanes can replace them.
    fn forget_outdated(archived: &[Lane]) -> ();
    /// Makes queries on the time before `hour` quick. It changes no answer.
    fn roll_up(hour: i64) -> ();

    /// It is 0 until it is raised.
    fn mark(mark: Mark) -> i64;
    /// A mark never falls.
    fn raise_mark(mark: Mark, value: i64) -> ();
    /// The sequence number up to which a lane's segments have been read.
    fn position(lane: &Lane) -> Option<u64>;
    /// By sequence number, the day on which each of a lane's segments expires.
    fn segments_of(lane: &Lane) -> BTreeMap<u64, i64>;
    /// The last segment of each lane, with its day of expiry. They are those from `first_hour` on, and those of
    /// the last hour before it that has any.
    fn last_segments(first_hour: i64) -> Vec<(SegmentKey, i64)>;
    /// Removes expired rows, and returns some of the segments that can be deleted now.
    fn expire(today: i64) -> Vec<SegmentKey>;
    /// Notes that segments are gone from the archive.
    fn forget_segments(keys: &[SegmentKey]) -> ();

    /// Up to `limit` whole profiles, in no order.
    fn find_profiles(project_id: u64, selection: &ProfileSelection, limit: usize) -> Vec<StoredProfile>;
    /// The profiles whose bytes are in a lane, of any project.
    fn profiles_in(lane: &Lane) -> Vec<StoredProfile>;
    /// Removes profiles of one project, with all rows that they gave.
    fn remove_profiles(project_id: u64, profiles: &[StoredProfile]) -> ();
    fn remove_project(project_id: u64) -> ();

    /// By project, how many profiles expire by `day`.
    fn profile_counts(day: i64) -> BTreeMap<u64, u64>;
    fn profile_count() -> u64;
    /// Finds a part by the id of its example.
    fn find_part(project_id: u64, id: &str) -> Option<Part>;
    /// A continuous profiler's chunks that overlap a time, given in nanoseconds since 1970.
    fn chunks(project_id: u64, profiler_id: &str, time: &Range<i64>, limit: usize) -> Vec<StoredProfile>;
    /// The latest parts whose samples are stored, and how many parts match in all.
    fn latest_parts(project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, limit: usize)
        -> (Vec<Part>, u64);
    /// As `latest_parts`, among the parts whose rows have the function.
    fn latest_parts_with(
        project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, function: &Function, limit: usize
    ) -> (Vec<Part>, u64);

    /// The default first.
    fn sample_types(project_id: u64, filter: &ProfileFilter) -> Vec<SampleType>;
    fn filter_values(project_id: u64) -> FilterValues;
    /// The labels of the profiles that match, whatever labels the filter has, and those of their samples.
    fn labels(project_id: u64, filter: &ProfileFilter) -> BTreeSet<(String, String)>;
    /// Days or hours that the filter cuts may count whole.
    fn services(project_id: u64, filter: &ProfileFilter) -> BTreeSet<Source>;
    /// By the first second of each step that has profiles.
    fn activity(project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, step_seconds: i64)
        -> BTreeMap<i64, Activity>;
    /// Those with the most profiles first. The filter's times must cut no day, and match by starts.
    fn transactions(project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, limit: usize)
        -> Vec<String>;
    /// In the order of their first profiles.
    fn releases(project_id: u64, filter: &ProfileFilter, sample_type: &SampleType) -> Vec<Release>;
    /// The functions that a person could mean by `text`.
    fn find_functions(project_id: u64, text: &str) -> Vec<Function>;
    /// The functions that have had this fingerprint under another name.
    fn find_aliases(project_id: u64, fingerprint: u32) -> Vec<Function>;
    fn has_function(project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, function: &Function)
        -> bool;
    fn functions(project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, query: &FunctionQuery)
        -> Ranking;
    /// A page of examples, and the cursor for the next page. A span is one example, however many chunks it
    /// crosses, and matches the filter's time as a whole.
    fn examples(
        project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, function: &Function,
        query: &ExampleQuery
    ) -> (Vec<Example>, Option<Cursor>);
    /// `choose_step` gets the seconds that the profiles span, and returns those of one step. Spans count as
    /// in `examples`.
    fn series(
        project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, function: &Function,
        choose_step: &dyn Fn(i64) -> i64
    ) -> TimeSeries;
    /// One trend for each of `functions`.
    fn trends(
        project_id: u64, filter: &ProfileFilter, sample_type: &SampleType, functions: &[Function],
        step_seconds: i64
    ) -> Vec<Trend>;
}
