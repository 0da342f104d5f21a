//! Reads JDK Flight Recorder's files, as a JVM or async-profiler writes them: CPU, allocation and locks.
//!
//! A recording is a row of chunks, each of which describes its own types (`metadata`) and has its own
//! constants (`chunk`). `events` says which events are samples, and `stacks` names their frames.

mod chunk;
mod contexts;
mod cursor;
mod events;
mod metadata;
mod stacks;

use foldhash::HashMap;

pub use self::chunk::MAGIC;
use self::chunk::{Chunk, Value};
use self::contexts::Contexts;
use self::events::{Scales, lock_types};
use self::stacks::Stacks;
use super::options::ReadOptions;
use super::tracks::{Thread, Tracks};
use crate::builder::{Builder, sample_type_index};
use crate::error::{Notice, ProfileError};
use crate::limits::{MAX_SAMPLES, TOO_MANY_SAMPLES};
use crate::model::{Format, Profile};
use crate::sample_type::{SampleType, Unit};

/// The first of these that a recording has is its default.
const PREFERRED_TYPES: [&str; 5] = ["cpu", "wall", "samples", "alloc_space", "lock_delay"];

/// The profile so far.
struct Reader<'a> {
    builder: Builder<'a>,
    tracks: Tracks<'a>,
    sample_types: Vec<SampleType>,
    scales: Scales,
    contexts: Contexts,
    samples: usize,
}

pub fn read(
    mut rest: &[u8],
    options: &ReadOptions,
    notices: &mut Vec<Notice>,
) -> Result<Profile, ProfileError> {
    let stated_period = options.counts.as_ref().filter(|counts| counts.sample_type.unit == Unit::Ns);
    let mut reader = Reader {
        builder: Builder::new(&options.in_app, options.keeps_lines),
        tracks: Tracks::new(options),
        sample_types: Vec::new(),
        scales: Scales::new(stated_period.map(|counts| counts.scale.round() as i64)),
        contexts: Contexts::parse(&options.jfr_labels)?,
        samples: 0,
    };
    let mut previous = None;
    let mut start = None;
    let mut duration = 0_i64;
    while !rest.is_empty() {
        let chunk = Chunk::take(&mut rest)?;
        reader.add_chunk(&chunk, previous.as_ref(), notices)?;
        start = start.or(Some(chunk.start).filter(|start| *start > 0));
        duration = duration.saturating_add(chunk.duration.max(0));
        previous = Some(chunk);
    }

    let Reader { builder, tracks, sample_types: mut found, scales, .. } = reader;
    for sample_type in lock_types().into_iter().filter(|_| scales.records_locks) {
        sample_type_index(&mut found, sample_type)?;
    }
    let mut sample_types = if found.is_empty() { vec![SampleType::cpu()] } else { found.clone() };
    sample_types
        .sort_by_key(|it| PREFERRED_TYPES.iter().position(|name| *name == it.name).unwrap_or(usize::MAX));
    let (mut tracks, labels) = tracks.finish(notices)?;
    for track in &mut tracks {
        track.sample_type = sample_type_index(&mut sample_types, found[track.sample_type].clone())?;
    }
    let mut profile = builder.finish(Format::Jfr, sample_types, tracks)?;
    profile.origin.platform = Some("java".to_owned());
    profile.origin.labels = labels;
    Ok(Profile { start, duration, ..profile })
}

impl Reader<'_> {
    fn add_chunk(
        &mut self,
        chunk: &Chunk,
        previous: Option<&Chunk>,
        notices: &mut Vec<Notice>,
    ) -> Result<(), ProfileError> {
        self.scales.enter(chunk);
        let mut stacks = Stacks::default();
        let mut threads = HashMap::default();
        let mut label_sets = HashMap::default();
        for event in chunk.events() {
            let values = self.scales.values(event);
            if values.is_empty() {
                continue;
            }
            let keys = self.contexts.keys_of(event);
            let labels =
                label_sets.entry(keys).or_insert_with(|| self.tracks.label_set(&self.contexts.labels(keys)));
            let Some(labels) = *labels else { continue };
            let field = if event.number("sampledThread").is_some() { "sampledThread" } else { "eventThread" };
            let thread = threads.entry(event.number(field)).or_insert_with(|| thread_of(event.get(field)?));
            let stack = stacks.of_event(event, previous, &mut self.builder, notices)?;
            for (sample_type, value) in values {
                let sample_type = sample_type_index(&mut self.sample_types, sample_type)?;
                self.tracks.add(thread.as_ref(), sample_type, labels, stack, value)?;
                self.samples += 1;
            }
            if self.samples > MAX_SAMPLES {
                return Err(TOO_MANY_SAMPLES);
            }
        }
        chunk.check_steps()
    }
}

/// Virtual threads can be millions, and have no id in the system, so they all count as one thread.
fn thread_of(thread: Value) -> Option<Thread> {
    let id = thread.number("osThreadId").unwrap_or(0);
    let name =
        ["javaName", "osName"].into_iter().filter_map(|field| thread.text(field)).find(|it| !it.is_empty());
    Some((id.to_string().into(), name.map(|name| perftrail_text::excerpt(&name, 200))))
}
