//! Interns what a format's reader finds, and holds it to the limits.
//!
//! A small file can describe a huge profile, so the limits are on what is described.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use indexmap::IndexSet;

use crate::error::ProfileError;
use crate::function::Function;
use crate::model::{
    Format, Frame, FrameId, FunctionInfo, Origin, Profile, Role, Sample, SampleType, Stack, StackId, Track,
};

pub const MAX_DEPTH: usize = 10_000;
pub const MAX_FRAMES: usize = 1_000_000;
pub const MAX_SAMPLES: usize = 20_000_000;
pub const MAX_STACKS: usize = 20_000_000;
pub const MAX_TRACKS: usize = 100_000;
pub const MAX_SAMPLE_TYPES: usize = 32;
/// Bounds the time to intern or walk a profile.
const MAX_STEPS: u64 = 200_000_000;
const TOO_MANY_STEPS: ProfileError = ProfileError::TooMany("200 million frames over all samples");
/// Longer names, such as whole `data:` URLs, are cut.
pub const MAX_NAME_BYTES: usize = 4096;
/// Leaves room to add a time to any total.
const MAX_TOTAL: u64 = 1 << 61;

/// A frame as a format describes it.
#[derive(Default, Clone, Copy)]
pub struct NewFrame<'a> {
    pub package: &'a str,
    pub name: &'a str,
    pub file: &'a str,
    pub line: Option<u32>,
    /// The sender's word, which beats the user's prefixes.
    pub stated_role: Option<Role>,
    /// By the platform's rule, which the user's prefixes replace.
    pub in_app: bool,
    /// Tells apart frames of one function that must not extend each other's stretches.
    pub variant: [&'a str; 2],
}

pub struct Builder<'a> {
    in_app_prefixes: &'a [String],
    hasher: RandomState,
    functions: Vec<FunctionInfo>,
    function_ids: HashTable<u32>,
    /// Thousands of functions can share one long file name.
    texts: HashSet<Arc<str>>,
    frames: IndexSet<(Frame, u64), RandomState>,
    stacks: Vec<Stack>,
    stack_ids: HashTable<u32>,
    steps: u64,
}

impl<'a> Builder<'a> {
    pub fn new(in_app_prefixes: &'a [String]) -> Self {
        Self {
            in_app_prefixes,
            hasher: RandomState::default(),
            functions: Vec::new(),
            function_ids: HashTable::new(),
            texts: HashSet::default(),
            frames: IndexSet::default(),
            stacks: vec![Stack { parent: StackId::EMPTY, frame: FrameId(u32::MAX), depth: 0 }],
            stack_ids: HashTable::new(),
            steps: 0,
        }
    }

    /// Before the first frame: spares the tables from growing step by step.
    pub fn expect(&mut self, frames: usize, stacks: usize) {
        self.functions.reserve(frames);
        self.frames.reserve(frames);
        self.texts.reserve(frames / 2);
        self.stacks.reserve(stacks);
        (self.function_ids, self.stack_ids) =
            (HashTable::with_capacity(frames), HashTable::with_capacity(stacks / 4));
    }

    pub fn frame(&mut self, frame: NewFrame) -> Result<FrameId, ProfileError> {
        if self.frames.len() >= MAX_FRAMES {
            return Err(ProfileError::TooMany("1 million different frames"));
        }
        let [package, name, file] = [frame.package, frame.name, frame.file]
            .map(|text| &text[..text.floor_char_boundary(MAX_NAME_BYTES)]);
        let Self { hasher, functions, function_ids, texts, .. } = self;
        let key =
            |id: &u32| (&*functions[*id as usize].function.package, &*functions[*id as usize].function.name);
        let entry = function_ids.entry(
            hasher.hash_one((package, name)),
            |id| key(id) == (package, name),
            |id| hasher.hash_one(key(id)),
        );
        let function = *entry.or_insert(functions.len() as u32).get();
        if function as usize == functions.len() {
            let [package, file] = [package, file].map(|text| {
                texts.get(text).cloned().unwrap_or_else(|| {
                    let shared = Arc::<str>::from(text);
                    texts.insert(shared.clone());
                    shared
                })
            });
            functions.push(FunctionInfo {
                function: Function { package, name: name.into() },
                file,
                line: frame.line,
            });
        }
        let in_app = match self.in_app_prefixes {
            [] => frame.in_app,
            prefixes => prefixes
                .iter()
                .any(|prefix| [package, name, file].iter().any(|text| text.starts_with(prefix))),
        };
        let role = frame.stated_role.unwrap_or(if in_app { Role::Application } else { Role::Library });
        Ok(FrameId(
            self.frames.insert_full((Frame { function, role }, self.hasher.hash_one(frame.variant))).0 as u32,
        ))
    }

    /// The same frame, but never charged.
    pub fn skipped(&mut self, id: FrameId) -> FrameId {
        let (frame, variant) = self.frames[id.0 as usize];
        FrameId(self.frames.insert_full((Frame { role: Role::Skipped, ..frame }, variant)).0 as u32)
    }

    /// The stack in which `parent` calls `frame`.
    pub fn push(&mut self, parent: StackId, frame: FrameId) -> Result<StackId, ProfileError> {
        self.steps += 1;
        let Self { hasher, stacks, stack_ids, .. } = self;
        let key = |id: &u32| (stacks[*id as usize].parent, stacks[*id as usize].frame);
        // Most stacks directly follow their parent, and those need no place in the table.
        let next = parent.0 + 1;
        let id = if next as usize == stacks.len() || key(&next) == (parent, frame) {
            next
        } else {
            let entry = stack_ids.entry(
                hasher.hash_one((parent, frame)),
                |id| key(id) == (parent, frame),
                |id| hasher.hash_one(key(id)),
            );
            *entry.or_insert(stacks.len() as u32).get()
        };
        if id as usize == stacks.len() {
            stacks.push(Stack { parent, frame, depth: stacks[parent.0 as usize].depth + 1 });
        }
        match () {
            () if usize::from(stacks[id as usize].depth) > MAX_DEPTH => Err(ProfileError::TooDeep),
            () if stacks.len() > MAX_STACKS => Err(ProfileError::TooMany("20 million different stacks")),
            () if self.steps > MAX_STEPS => Err(TOO_MANY_STEPS),
            () => Ok(StackId(id)),
        }
    }

    pub fn parent(&self, stack: StackId) -> StackId {
        self.stacks[stack.0 as usize].parent
    }

    /// The frames that both stacks have in common, from the root.
    pub fn common_root(&mut self, mut a: StackId, mut b: StackId) -> Result<StackId, ProfileError> {
        while a != b {
            // A node is always interned after its parent.
            let deeper = if a.0 > b.0 { &mut a } else { &mut b };
            *deeper = self.parent(*deeper);
            self.steps += 1;
        }
        if self.steps > MAX_STEPS { Err(TOO_MANY_STEPS) } else { Ok(a) }
    }

    pub fn stack_count(&self) -> usize {
        self.stacks.len()
    }

    /// Shows the samples so far as a profile, and forgets them and their stacks. The frames stay.
    pub fn hand_over(
        &mut self,
        format: Format,
        sample_types: &[SampleType],
        tracks: &mut Vec<Track>,
        take: &mut dyn FnMut(&Profile),
    ) -> Result<(), ProfileError> {
        let part = Self {
            functions: std::mem::take(&mut self.functions),
            frames: self.frames.clone(),
            stacks: std::mem::take(&mut self.stacks),
            ..Self::new(&[])
        };
        let profile = part.finish(format, sample_types.to_vec(), std::mem::take(tracks))?;
        take(&profile);
        (self.functions, self.stacks, *tracks) = (profile.functions, profile.stacks, profile.tracks);
        self.stacks.truncate(1);
        self.stack_ids.clear();
        tracks.iter_mut().for_each(|track| track.samples.clear());
        Ok(())
    }

    /// The first of `sample_types` is the default.
    pub fn finish(
        self,
        format: Format,
        sample_types: Vec<SampleType>,
        tracks: Vec<Track>,
    ) -> Result<Profile, ProfileError> {
        if tracks.len() > MAX_TRACKS {
            return Err(ProfileError::TooMany("100,000 threads"));
        }
        let (mut steps, mut totals) = (0, vec![0_u64; sample_types.len()]);
        for track in &tracks {
            let mut previous = StackId::EMPTY;
            for sample in &track.samples {
                totals[track.sample_type] =
                    totals[track.sample_type].saturating_add(sample.value.unsigned_abs());
                steps += if sample.stack == previous {
                    0
                } else {
                    u64::from(self.stacks[sample.stack.0 as usize].depth)
                };
                previous = sample.stack;
            }
        }
        if steps > MAX_STEPS {
            return Err(TOO_MANY_STEPS);
        }
        let ends = tracks.iter().filter(|track| track.is_timeline).filter_map(|track| track.samples.last());
        let duration = ends.map(|last| last.offset.saturating_add(last.value)).max().unwrap_or(0);
        if totals.into_iter().chain([duration.unsigned_abs()]).any(|total| total > MAX_TOTAL) {
            return Err(ProfileError::Malformed(
                "its values add up to more than 2^61; check their unit".to_owned(),
            ));
        }
        let frames = self.frames.into_iter().map(|(frame, _)| frame).collect();
        Ok(Profile {
            format,
            origin: Origin::default(),
            sample_types,
            start: None,
            duration,
            functions: self.functions,
            frames,
            stacks: self.stacks,
            tracks,
        })
    }
}

/// Sorts samples by time and lets each last until the next, so that the last weighs nothing.
pub fn weigh_by_gaps(samples: &mut [Sample]) {
    samples.sort_by_key(|sample| sample.offset);
    for index in 1..samples.len() {
        samples[index - 1].value = samples[index].offset.saturating_sub(samples[index - 1].offset);
    }
}

/// The index of a sample type, which is added if new.
pub fn sample_type_index(known: &mut Vec<SampleType>, wanted: SampleType) -> Result<usize, ProfileError> {
    match known.iter().position(|other| *other == wanted) {
        Some(index) => Ok(index),
        None if known.len() == MAX_SAMPLE_TYPES => Err(ProfileError::TooMany("32 sample types")),
        None => {
            known.push(wanted);
            Ok(known.len() - 1)
        }
    }
}
