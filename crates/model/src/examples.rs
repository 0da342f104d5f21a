//! Examples: the stored profiles behind a function, and what opening one gives.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use perftrail_profile::{CallTree, Labels, Unit};

use crate::functions::FunctionName;

/// Selects and orders a page of one function's examples.
#[derive(Debug, Clone, Default)]
pub struct ExampleQuery {
    pub order: ExampleOrder,
    /// This and `max` bound an example's `sum`.
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub limit: Option<u32>,
    pub cursor: Option<Cursor>,
}

/// Which examples come first.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ExampleOrder {
    /// The greatest sum.
    #[default]
    Worst,
    /// The sum nearest to the median.
    Typical,
    Latest,
}

/// A page of one function's examples.
#[derive(Debug)]
pub struct ExamplePage {
    /// This and `unit` are None when no profile matches.
    pub sample_type: Option<String>,
    pub unit: Option<Unit>,
    pub function: FunctionName,
    pub examples: Vec<Example>,
    pub next_cursor: Option<Cursor>,
    /// For how long acknowledged profiles have been waiting for the index. None if the answer lacks none.
    pub lag_seconds: Option<u64>,
}

/// One profile or chunk in which a function appears. Under a transaction filter it is one span of a chunk.
#[derive(Debug, Clone)]
pub struct Example {
    /// What `profile export` takes.
    pub id: String,
    /// For a continuous profile, this names its profiler.
    pub profile_id: String,
    pub is_continuous: bool,
    pub chunk_id: Option<String>,
    /// The thread on which the function ran longest without interruption.
    pub thread_id: Option<String>,
    pub start: Timestamp,
    pub end: Timestamp,
    pub transaction_name: Option<String>,
    pub release: Option<String>,
    pub environment: Option<String>,
    pub service: Option<String>,
    pub platform: Option<String>,
    /// Those of the whole profile.
    pub labels: Labels,
    pub retention_days: u16,
    /// This, `max`, `sum` and `count` describe the uninterrupted stretches of the function's charged time.
    pub min: i64,
    pub max: i64,
    pub sum: i64,
    pub count: u64,
    /// Self time and total time are unknown for a profile that came as a summary.
    pub own: Option<i64>,
    pub total: Option<i64>,
    /// Is false for a profile of which only the summary came here.
    pub is_stored: bool,
    pub url: Option<String>,
}

/// The place of a page's last example in the ranking, so that new profiles cannot make later pages repeat one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cursor {
    /// The example's value under the chosen order. Lower comes first.
    pub rank: i64,
    pub start: i64,
    /// The index's number for the example, which breaks ties.
    pub part: i64,
    /// The median that the first page was ranked by, under [`ExampleOrder::Typical`].
    pub median: i64,
}

impl Cursor {
    /// A key for sorting. Of equal rank the latest comes first, since a rebuild numbers the parts anew.
    pub fn place(&self) -> impl Ord + use<> {
        (self.rank, Reverse(self.start), self.part)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}.{:x}.{:x}.{:x}", self.rank, self.start, self.part, self.median)
    }
}

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |digits| u64::from_str_radix(digits, 16).ok().map(u64::cast_signed);
        let numbers: Option<Vec<i64>> = text.split('.').map(parse).collect();
        match numbers.as_deref() {
            Some(&[rank, start, part, median]) => Ok(Self { rank, start, part, median }),
            _ => Err("give the `next_cursor` of the previous page"),
        }
    }
}

/// Selects the part of an example to open or export.
#[derive(Debug, Default)]
pub struct ProfileWindow {
    /// None means the transaction's thread, or else all threads.
    pub thread: Option<String>,
    /// A continuous profile opens on this time, across its chunks. Each end defaults to the example's own.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub sample_type: Option<String>,
    /// The tree also gets the cost of each line.
    pub keeps_lines: bool,
}

/// Says which of the matching profiles to merge, and what to keep of them.
#[derive(Debug, Default)]
pub struct MergeQuery {
    /// None takes 100, and more if they are quick to read.
    pub limit: Option<u32>,
    /// Takes the latest profiles that have this function, if any has.
    pub function: Option<String>,
    /// The tree also gets the cost of each line.
    pub keeps_lines: bool,
}

/// An example as a call tree with a timeline.
#[derive(Debug)]
pub struct OpenedProfile {
    pub id: String,
    pub thread_id: Option<String>,
    /// The id and name of each thread that could be opened.
    pub threads: BTreeMap<String, Option<String>>,
    /// Times on the timeline count from here.
    pub start: Timestamp,
    pub end: Timestamp,
    pub tree: CallTree,
}

/// The latest profiles that match a filter, merged into one call tree.
#[derive(Debug)]
pub struct MergedTree {
    /// How many profiles match. The tree says how many of them it holds.
    pub matching: u64,
    /// The release of the merged profiles, if they share one.
    pub release: Option<String>,
    pub tree: CallTree,
}

/// A file format that an example can be exported in.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ExportFormat {
    /// The bytes as they were sent.
    #[default]
    Original,
    Pprof,
    Speedscope,
}
