//! The samples of a Sentry profile, sorted into threads as they are parsed.
//!
//! They are nearly all of a chunk's bytes, so a list of them first would double the memory touched.

use std::borrow::Cow;
use std::fmt;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Deserializer, Error, SeqAccess, Unexpected, Visitor};

use super::json::Text;
use super::sentry_scan::PLACEHOLDER;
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
    /// They were cut out of the document before it was parsed.
    pub are_scanned: bool,
    count: usize,
    last_thread: usize,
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
        deserializer.deserialize_any(Samples::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Samples<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of samples")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(RawSample { stack_id, thread_id, timestamp, elapsed_since_start_ns }) =
            list.next_element()?
        {
            let elapsed = elapsed_since_start_ns.and_then(|text| whole_number(&text));
            self.add(stack_id, thread_id.0, timestamp, elapsed).map_err(A::Error::custom)?;
        }
        Ok(self)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        match text == PLACEHOLDER.trim_matches('"') {
            true => Ok(Self { are_scanned: true, ..self }),
            false => Err(E::invalid_type(Unexpected::Other("a string"), &self)),
        }
    }
}

impl<'a> Samples<'a> {
    #[inline]
    pub fn add(
        &mut self,
        stack: u32,
        thread: Cow<'a, str>,
        timestamp: Option<f64>,
        elapsed: Option<i64>,
    ) -> Result<(), &'static str> {
        let valid = |time: Option<i64>, first_without: &mut Option<usize>| {
            time.filter(|time| *time >= 0).unwrap_or_else(|| {
                first_without.get_or_insert(self.count);
                0
            })
        };
        let offset = valid(timestamp.map(|seconds| (seconds * 1e9) as i64), &mut self.without_timestamp);
        let value = valid(elapsed, &mut self.without_elapsed);
        self.latest_timestamp = self.latest_timestamp.max(timestamp.unwrap_or(0.0));
        // Threads mostly take their turns in one order.
        let next = Some(self.last_thread + 1).filter(|next| *next < self.threads.len()).unwrap_or(0);
        self.last_thread = match self.threads.get_index(next) {
            Some((id, _)) if *id == thread => next,
            _ => {
                let entry = self.threads.entry(thread);
                let index = entry.index();
                entry.or_default();
                index
            }
        };
        self.threads[self.last_thread].push(Sample { stack: StackId(stack), offset, value });
        self.count += 1;
        if self.count > MAX_SAMPLES || self.threads.len() > MAX_TRACKS {
            return Err("a list is longer than the limit of 20 million samples or 100,000 threads");
        }
        Ok(())
    }
}

pub fn whole_number(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| Some(text.parse::<f64>().ok()? as i64))
}
