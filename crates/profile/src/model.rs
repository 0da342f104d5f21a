//! The one model behind every format.
//!
//! Stacks are interned as a table of nodes that link to their parents, so a sample is one integer
//! and two stacks share a prefix exactly when they share a node.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::function::Function;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FrameId(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct StackId(pub u32);

impl StackId {
    pub const EMPTY: Self = Self(0);
}

#[derive(Debug)]
pub struct Profile {
    pub format: Format,
    pub origin: Origin,
    /// The default one first; never empty.
    pub sample_types: Vec<SampleType>,
    /// Nanoseconds since 1970, where the format tells.
    pub start: Option<i64>,
    pub duration: i64,
    pub(crate) functions: Vec<FunctionInfo>,
    pub(crate) frames: Vec<Frame>,
    pub(crate) stacks: Vec<Stack>,
    pub(crate) tracks: Vec<Track>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Sentry,
    Pprof,
    V8,
    Folded,
    Speedscope,
    PerfScript,
}

/// What the sender says about a profile.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Origin {
    pub id: Option<String>,
    /// Set for a chunk of a continuous profile.
    pub profiler_id: Option<String>,
    pub transaction: Option<String>,
    pub release: Option<String>,
    pub environment: Option<String>,
    pub platform: Option<String>,
}

/// Values of different sample types never add up.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct SampleType {
    #[serde(rename = "sample_type")]
    pub name: String,
    pub unit: Unit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Ns,
    Bytes,
    Objects,
    Samples,
}

#[derive(Debug)]
pub(crate) struct FunctionInfo {
    pub function: Function,
    pub file: Arc<str>,
    pub line: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    pub function: u32,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Application,
    Library,
    /// Drawn in trees but never charged, like the roots and nameless frames of Sentry's formats.
    Skipped,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Stack {
    pub parent: StackId,
    pub frame: FrameId,
    pub depth: u16,
}

/// The samples of one thread in one sample type.
#[derive(Debug, Default)]
pub(crate) struct Track {
    pub thread_id: Option<Arc<str>>,
    pub thread_name: Option<String>,
    pub sample_type: usize,
    /// The samples are in order, and each lasts for its value.
    pub is_timeline: bool,
    /// Another thread of a transaction's process: shown on request, never summarised.
    pub is_bystander: bool,
    pub samples: Vec<Sample>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample {
    pub stack: StackId,
    /// Nanoseconds from the profile's start, on a timeline.
    pub offset: i64,
    pub value: i64,
}

/// A part of a profile.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// An index into [`Profile::sample_types`].
    pub sample_type: usize,
    pub thread_id: Option<String>,
    /// Nanoseconds since 1970. Samples on a timeline are clipped to it.
    pub time: Option<Range<i64>>,
}

impl SampleType {
    /// Elapsed time, whether or not the thread was running.
    pub fn wall() -> Self {
        Self::new("wall", Unit::Ns)
    }

    pub fn new(name: &str, unit: Unit) -> Self {
        Self { name: name.to_owned(), unit }
    }
}

impl Unit {
    /// The reverse of [`Self::as_str`].
    pub fn named(name: &str) -> Self {
        [Self::Ns, Self::Bytes, Self::Objects]
            .into_iter()
            .find(|unit| unit.as_str() == name)
            .unwrap_or(Self::Samples)
    }

    pub fn as_str(self) -> &'static str {
        ["ns", "bytes", "objects", "samples"][self as usize]
    }
}

impl Profile {
    /// The index of a sample type; the error lists those that exist.
    pub fn sample_type_named(&self, name: Option<&str>) -> Result<usize, String> {
        let Some(name) = name else { return Ok(0) };
        self.sample_types.iter().position(|known| known.name == name).ok_or_else(|| {
            let names: Vec<_> = self.sample_types.iter().map(|known| known.name.as_str()).collect();
            format!("there is no sample type `{name}`; give one of: {}", names.join(", "))
        })
    }

    /// Roughly, and without its texts, which are no larger than in the file.
    pub fn memory_bytes(&self) -> usize {
        let samples: usize = self.tracks.iter().map(|track| size_of_val(&track.samples[..])).sum();
        samples + size_of_val(&self.stacks[..]) + 2 * size_of_val(&self.functions[..])
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().map(|info| &info.function)
    }

    pub fn has_timeline(&self) -> bool {
        self.tracks.iter().any(|track| track.is_timeline)
    }

    /// The ids of the threads that have one, each with its name.
    pub fn threads(&self) -> BTreeMap<&str, Option<&str>> {
        self.tracks
            .iter()
            .filter_map(|track| Some((track.thread_id.as_deref()?, track.thread_name.as_deref())))
            .collect()
    }

    pub(crate) fn stack(&self, id: StackId) -> Stack {
        self.stacks[id.0 as usize]
    }

    pub(crate) fn leaf(&self, id: StackId) -> Frame {
        self.frames[self.stack(id).frame.0 as usize]
    }

    /// From the leaf to the root.
    pub(crate) fn frames_of(&self, id: StackId) -> impl Iterator<Item = FrameId> {
        let path = std::iter::successors(Some(id), |&id| Some(self.stack(id).parent));
        path.take_while(|&id| id != StackId::EMPTY).map(|id| self.stack(id).frame)
    }

    /// Each selected track with its selected samples.
    pub(crate) fn select<'a>(
        &'a self,
        selection: &'a Selection,
    ) -> impl Iterator<Item = (&'a Track, impl Iterator<Item = Sample>)> {
        let is_selected = |track: &&Track| {
            let is_thread = selection
                .thread_id
                .as_deref()
                .map_or(!track.is_bystander, |id| track.thread_id.as_deref() == Some(id));
            is_thread && track.sample_type == selection.sample_type
        };
        self.tracks.iter().filter(is_selected).map(|track| {
            let origin = self.start.unwrap_or(0);
            let window = selection
                .time
                .as_ref()
                .filter(|_| track.is_timeline)
                .map(|time| (time.start.saturating_sub(origin), time.end.saturating_sub(origin)));
            let samples = window.map_or(&track.samples[..], |(from, to)| {
                let rest = &track.samples
                    [track.samples.partition_point(|sample| sample.offset + sample.value <= from)..];
                &rest[..rest.partition_point(|sample| sample.offset < to && from < to)]
            });
            let clip = move |&sample: &Sample| {
                window.map_or(sample, |(from, to)| Sample {
                    offset: sample.offset.max(from),
                    value: (sample.offset + sample.value).min(to) - sample.offset.max(from),
                    ..sample
                })
            };
            (track, samples.iter().map(clip).filter(|sample| sample.value != 0))
        })
    }
}
