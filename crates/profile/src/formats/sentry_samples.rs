//! The samples of a Sentry profile, sorted into threads as they are parsed.
//!
//! They are nearly all of a chunk's bytes, so a list of them first would double the memory touched.

use std::borrow::Cow;
use std::fmt;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};

use super::json::Text;
use crate::builder::{MAX_SAMPLES, MAX_TRACKS};
use crate::model::{Sample, StackId};

/// The version and the stacks may come later in the file. Until then a sample holds the file's own
/// stack index, its `timestamp` as `offset`, and its `elapsed_since_start_ns` as `value`.
#[derive(Default)]
pub struct Samples<'a> {
    pub threads: IndexMap<Cow<'a, str>, Vec<Sample>, RandomState>,
    /// The first sample that lacks either time.
    pub without_timestamp: Option<usize>,
    pub without_elapsed: Option<usize>,
    pub latest_timestamp: f64,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct RawSample<'a> {
    stack_id: u32,
    thread_id: Text<'a>,
    timestamp: Option<f64>,
    elapsed_since_start_ns: Option<Text<'a>>,
}

impl<'de: 'a, 'a> Deserialize<'de> for Samples<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Samples::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Samples<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of samples")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        let mut number = 0;
        while let Some(sample) = list.next_element::<RawSample>()? {
            let valid = |time: Option<i64>, first_without: &mut Option<usize>| {
                time.filter(|time| *time >= 0).unwrap_or_else(|| {
                    first_without.get_or_insert(number);
                    0
                })
            };
            let offset =
                valid(sample.timestamp.map(|seconds| (seconds * 1e9) as i64), &mut self.without_timestamp);
            let value = valid(
                sample.elapsed_since_start_ns.and_then(|text| whole_number(&text)),
                &mut self.without_elapsed,
            );
            self.latest_timestamp = self.latest_timestamp.max(sample.timestamp.unwrap_or(0.0));
            self.threads.entry(sample.thread_id.0).or_default().push(Sample {
                stack: StackId(sample.stack_id),
                offset,
                value,
            });
            number += 1;
            if number > MAX_SAMPLES || self.threads.len() > MAX_TRACKS {
                return Err(A::Error::custom(
                    "it has more than the limit of 20 million samples or 100,000 threads",
                ));
            }
        }
        Ok(self)
    }
}

pub fn whole_number(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| Some(text.parse::<f64>().ok()? as i64))
}
