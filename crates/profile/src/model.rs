//! The one model behind every format.
//!
//! Stacks are interned as a table of nodes that link to their parents, so a sample's stack is one integer,
//! and two stacks share a prefix exactly when they share a node.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use crate::function::Function;
use crate::labels::{Labels, combinations};
use crate::sample_type::SampleType;

/// A profile in memory: samples, each with a stack and a value, grouped into tracks.
///
/// A sample names a stack, a stack a frame, and a frame a function, each by its index in a table. Only the
/// builder makes a profile, so every index is valid, and the values of a sample type add up without overflow.
#[derive(Debug)]
pub struct Profile {
    pub format: Format,
    pub origin: Origin,
    /// What the samples measure. There is at least one type, and the first is the default.
    pub sample_types: Vec<SampleType>,
    /// When profiling began, in nanoseconds since 1970, if the format says.
    pub start: Option<i64>,
    /// How long profiling went on, in nanoseconds; 0 if that is unknown.
    pub duration: i64,
    pub(crate) functions: Vec<FunctionInfo>,
    pub(crate) frames: Vec<Frame>,
    /// The first is the empty stack, and a parent always comes before its children.
    pub(crate) stacks: Vec<Stack>,
    pub(crate) tracks: Vec<Track>,
    /// Where the stacks are only an estimate: for each sample type, each function's total as the file has it.
    pub(crate) exact_totals: Vec<Vec<i64>>,
    /// The frames whose line is in another file than their function, as after inlining.
    pub(crate) inlined_files: HashMap<FrameId, Arc<str>>,
    /// Other fingerprints that lead to a function, each with its index. See [`Self::aliases`].
    pub(crate) aliases: Vec<(u32, u32)>,
}

/// The file format that a profile was read from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Sentry,
    Pprof,
    V8,
    Folded,
    Speedscope,
    PerfScript,
    Jfr,
    CProfile,
    Callgrind,
    TraceEvents,
    Firefox,
}

/// What the sender says about where a profile comes from. Most formats say little or nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Origin {
    /// The sender's id for the profile or chunk.
    pub id: Option<String>,
    /// The id that all chunks of one continuous profile share. Only a chunk has it.
    pub profiler_id: Option<String>,
    /// The name of the transaction (a request or a task) that the profile covers.
    pub transaction: Option<String>,
    pub release: Option<String>,
    pub environment: Option<String>,
    pub platform: Option<String>,
    /// The id of the program's binary.
    pub build_id: Option<String>,
    /// The labels that all of its samples have.
    pub labels: Labels,
}

/// A function with the place in the source where the profile first mentions it.
#[derive(Debug)]
pub(crate) struct FunctionInfo {
    pub function: Function,
    /// The source file or binary; empty if it is unknown.
    pub file: Arc<str>,
    pub line: Option<u32>,
    /// Its format has no packages, and it has one only because another function has its name.
    pub is_namesake: bool,
}

impl Format {
    /// Whether a function's own line is where it begins. Otherwise it is just one that was sampled.
    pub(crate) fn has_start_lines(self) -> bool {
        matches!(self, Self::Pprof | Self::V8 | Self::TraceEvents)
    }
}

/// An index into [`Profile::frames`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FrameId(pub u32);

/// A function as it appears on a stack. One function can have several frames, with different roles or lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    /// An index into [`Profile::functions`].
    pub function: u32,
    pub role: Role,
    /// The line that was running, if the format has it and the reader was asked to keep it.
    pub line: Option<NonZeroU32>,
}

/// Whose code a frame is, which decides who is charged with its samples.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Application,
    Library,
    /// The frame is drawn in trees but never charged, like the roots and nameless frames of Sentry's formats.
    Skipped,
}

/// An index into [`Profile::stacks`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct StackId(pub u32);

/// A call stack, stored as its innermost frame and the stack of that frame's caller.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stack {
    pub parent: StackId,
    pub frame: FrameId,
    /// How many frames the whole stack has.
    pub depth: u16,
}

/// The samples of one thread, if the format has threads, in one sample type and with the same labels.
#[derive(Debug, Default)]
pub(crate) struct Track {
    pub thread_id: Option<Arc<str>>,
    pub thread_name: Option<String>,
    /// An index into [`Profile::sample_types`].
    pub sample_type: usize,
    /// The samples are in the order of time, and each lasts for its value.
    pub is_timeline: bool,
    /// The thread ran beside a transaction's own. It is left out unless a selection asks for it by its id.
    pub is_background: bool,
    pub labels: Labels,
    pub samples: Vec<Sample>,
}

/// A stack that the profiler saw, with the cost that it stands for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sample {
    pub stack: StackId,
    /// On a timeline, when the sample begins, in nanoseconds from the profile's start.
    pub offset: i64,
    /// The cost, in the unit of the track's sample type.
    pub value: i64,
}

/// The part of a profile to look at. The default is the whole profile, in its default sample type.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// An index into [`Profile::sample_types`].
    pub sample_type: usize,
    pub thread_id: Option<String>,
    /// Samples on a timeline are clipped to this range, in nanoseconds since 1970. Other samples ignore it.
    pub time: Option<Range<i64>>,
    /// Only the samples that have all of these.
    pub labels: Labels,
}

/// A range of a timeline, in nanoseconds from the profile's start.
#[derive(Clone, Copy)]
struct Window {
    start: i64,
    end: i64,
}

impl StackId {
    /// The stack without frames, which is the parent of every root frame.
    pub const EMPTY: Self = Self(0);
}

impl Profile {
    /// The index of the named sample type, or else of the default one. The error lists those that exist.
    pub fn sample_type_named(&self, name: Option<&str>) -> Result<usize, String> {
        let Some(name) = name else { return Ok(0) };
        let found = SampleType::find_named(&self.sample_types, name).first().copied();
        found.ok_or_else(|| SampleType::none_named(&self.sample_types, name))
    }

    /// Every combination of labels that some sample has, but for the empty one.
    pub fn slices(&self) -> BTreeSet<Labels> {
        let distinct: BTreeSet<_> = self.tracks.iter().map(|track| &track.labels).collect();
        distinct.into_iter().flat_map(combinations).collect()
    }

    /// The fingerprints that functions had under the names of their frames, such as with py-spy's line numbers.
    /// The first release offered those, so they still lead to their functions.
    pub fn aliases(&self) -> impl Iterator<Item = (u32, &Function)> {
        self.aliases
            .iter()
            .map(|&(fingerprint, function)| (fingerprint, &self.functions[function as usize].function))
    }

    /// Whether its format has only callers and callees, from which the stacks were estimated.
    pub fn has_estimated_stacks(&self) -> bool {
        !self.exact_totals.is_empty()
    }

    /// A rough size of the profile in memory. It leaves out the texts, which are no larger than in the file.
    pub fn memory_bytes(&self) -> usize {
        let samples: usize = self.tracks.iter().map(|track| size_of_val(&track.samples[..])).sum();
        samples + size_of_val(&self.stacks[..]) + 2 * size_of_val(&self.functions[..])
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().map(|info| &info.function)
    }

    /// Whether the profile knows when its samples were taken, rather than only their sums.
    pub fn has_timeline(&self) -> bool {
        self.tracks.iter().any(|track| track.is_timeline)
    }

    /// Whether its frames have the lines that were running.
    pub fn has_lines(&self) -> bool {
        self.frames.iter().any(|frame| frame.line.is_some())
    }

    /// The name of each thread, by its id. Threads without an id are left out.
    pub fn threads(&self) -> BTreeMap<&str, Option<&str>> {
        self.tracks
            .iter()
            .filter_map(|track| Some((track.thread_id.as_deref()?, track.thread_name.as_deref())))
            .collect()
    }

    pub(crate) fn frame(&self, id: FrameId) -> Frame {
        self.frames[id.0 as usize]
    }

    pub(crate) fn stack(&self, id: StackId) -> Stack {
        self.stacks[id.0 as usize]
    }

    /// The innermost frame of a stack, which must not be the empty one.
    pub(crate) fn leaf(&self, id: StackId) -> Frame {
        self.frame(self.stack(id).frame)
    }

    /// The frames of a stack, from the leaf to the root.
    pub(crate) fn frames_of(&self, id: StackId) -> impl Iterator<Item = FrameId> {
        let path = std::iter::successors(Some(id), |&id| Some(self.stack(id).parent));
        path.take_while(|&id| id != StackId::EMPTY).map(|id| self.stack(id).frame)
    }

    /// Each selected track with its selected samples. Samples without a value are left out.
    pub(crate) fn select<'a>(
        &'a self,
        selection: &'a Selection,
    ) -> impl Iterator<Item = (&'a Track, impl Iterator<Item = Sample>)> {
        let origin = self.start.unwrap_or(0);
        let window = selection.time.as_ref().map(|time| Window {
            start: time.start.saturating_sub(origin),
            end: time.end.saturating_sub(origin),
        });
        let tracks = self.tracks.iter().filter(|track| selection.includes(track));
        tracks.map(move |track| (track, track.samples_within(window)))
    }

    /// The selected samples of all selected tracks.
    pub(crate) fn selected_samples<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = Sample> {
        self.select(selection).flat_map(|(_, samples)| samples)
    }
}

impl Selection {
    fn includes(&self, track: &Track) -> bool {
        let includes_thread = match &self.thread_id {
            Some(id) => track.thread_id.as_deref() == Some(id),
            None => !track.is_background,
        };
        let has_labels = self.labels.iter().all(|(key, value)| track.labels.get(key) == Some(value));
        includes_thread && track.sample_type == self.sample_type && has_labels
    }
}

impl Track {
    fn samples_within(&self, window: Option<Window>) -> impl Iterator<Item = Sample> {
        let window = if self.is_timeline { window } else { None };
        let samples = match window {
            Some(window) => window.overlapping(&self.samples),
            None => &self.samples,
        };
        samples
            .iter()
            .map(move |&sample| window.map_or(sample, |window| window.clip(sample)))
            .filter(|sample| sample.value != 0)
    }
}

impl Window {
    /// The samples of a timeline that lie at least partly in the window.
    fn overlapping(self, samples: &[Sample]) -> &[Sample] {
        if self.start >= self.end {
            return &[];
        }
        let rest = &samples[samples.partition_point(|sample| sample.offset + sample.value <= self.start)..];
        &rest[..rest.partition_point(|sample| sample.offset < self.end)]
    }

    fn clip(self, sample: Sample) -> Sample {
        let start = sample.offset.max(self.start);
        let end = (sample.offset + sample.value).min(self.end);
        Sample { stack: sample.stack, offset: start, value: end - start }
    }
}
