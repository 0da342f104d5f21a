//! Reads Sentry's sample format: version 1 for a transaction, version 2 for a chunk of a continuous profile.
//!
//! The arithmetic follows vroom, Sentry's profiling service, so that figures and fingerprints agree with it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::json::{Capped, Text, lossy, parse};
use super::options::ReadOptions;
use super::sentry_fields::{LATEST_SECOND, parse_id, parse_time, parse_whole_number};
use super::sentry_samples::Samples;
use super::sentry_scan::scan_samples;
use crate::builder::{Builder, NewFrame, weigh_by_gaps};
use crate::error::ProfileError;
use crate::in_app;
use crate::limits::{MAX_DEPTH, MAX_FRAMES, MAX_STACKS};
use crate::model::{Format, FrameId, Origin, Profile, Role, Sample, StackId, Track};
use crate::sample_type::SampleType;

const FORMAT: &str = "Sentry profile";
const MAX_TRANSACTIONS: usize = 1000;
const LIBRARY_EXTENSIONS: [&str; 5] = [".so", ".dylib", ".a", ".dll", ".exe"];

/// What a profile covers, which its `version` tells.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Version 1 covers one transaction. Its samples are timed from the profile's start.
    Transaction,
    /// Version 2 is a chunk of a continuous profile. Its samples are timed from 1970.
    Chunk,
}

/// A whole profile of either version.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Document<'a> {
    version: Text<'a>,
    platform: Text<'a>,
    release: Text<'a>,
    environment: Text<'a>,
    event_id: Text<'a>,
    chunk_id: Text<'a>,
    profiler_id: Text<'a>,
    timestamp: Text<'a>,
    transaction: Option<Transaction<'a>>,
    /// Some SDKs send a list instead of `transaction`, and then the first counts.
    transactions: Option<Capped<Transaction<'a>, MAX_TRANSACTIONS>>,
    profile: Option<Body<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Transaction<'a> {
    name: Text<'a>,
    active_thread_id: Text<'a>,
    relative_start_ns: Text<'a>,
    relative_end_ns: Text<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    frames: Capped<Frame<'a>, MAX_FRAMES>,
    /// Each stack is a list of indexes into `frames`, the leaf first.
    stacks: Capped<Capped<u32, MAX_DEPTH>, MAX_STACKS>,
    samples: Samples<'a>,
    thread_metadata: Option<BTreeMap<String, ThreadMetadata<'a>>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Frame<'a> {
    function: Text<'a>,
    module: Text<'a>,
    package: Text<'a>,
    filename: Text<'a>,
    abs_path: Text<'a>,
    instruction_addr: Text<'a>,
    platform: Text<'a>,
    lineno: Option<f64>,
    in_app: Option<bool>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ThreadMetadata<'a> {
    name: Text<'a>,
}

/// Reads a bare profile, or the payload of an envelope's item.
pub fn read(content: &[u8], options: &ReadOptions) -> Result<Profile, ProfileError> {
    let json = lossy(content);
    let (scanned_samples, rest) = scan_samples(&json).unzip();
    let mut document = match parse_around_samples(scanned_samples, rest.as_deref()) {
        Some(document) => document,
        None => parse_whole(&json)?,
    };
    let body = document.profile.take().ok_or_else(not_sample_format)?;
    let kind = document.kind()?;

    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    builder.reserve(body.frames.0.len(), 2 * body.frames.0.len() + body.stacks.0.len());
    let stacks = intern_stacks(&mut builder, &body, &document.platform)?;
    let mut tracks = split_by_thread(body, &stacks, kind)?;
    let start = match kind {
        Kind::Transaction => {
            weigh_transaction(&mut builder, &mut tracks, document.transaction())?;
            parse_time(&document.timestamp)
        }
        Kind::Chunk => weigh_chunk(&mut tracks),
    };
    let origin = document.origin(kind)?;
    let profile = builder.finish(Format::Sentry, vec![SampleType::wall()], tracks)?;
    Ok(Profile { origin, start, ..profile })
}

/// The fast path: parses what the scanner left of the document, and puts the scanned samples into it.
/// Gives `None` if anything is amiss, such as the scanner having taken some other list called `samples`.
fn parse_around_samples<'a>(samples: Option<Samples<'a>>, rest: Option<&'a str>) -> Option<Document<'a>> {
    let mut document: Document = serde_json::from_str(rest?).ok()?;
    let body = document.profile.as_mut()?;
    if !body.samples.is_placeholder {
        return None;
    }
    body.samples = samples?;
    Some(document)
}

fn parse_whole(json: &str) -> Result<Document<'_>, ProfileError> {
    parse(FORMAT, json).map_err(|error| if is_android_trace(json) { not_sample_format() } else { error })
}

/// Android's first format puts a base64 trace where the others have an object.
fn is_android_trace(json: &str) -> bool {
    #[derive(Deserialize)]
    struct Android<'a> {
        #[serde(borrow, rename = "profile")]
        _trace: Text<'a>,
    }
    serde_json::from_str::<Android>(json).is_ok()
}

fn not_sample_format() -> ProfileError {
    ProfileError::Unsupported(
        "it is not in Sentry's sample format (Android's traces are not supported)".to_owned(),
    )
}

impl Document<'_> {
    fn kind(&self) -> Result<Kind, ProfileError> {
        match &*self.version {
            "1" => Ok(Kind::Transaction),
            "2" => Ok(Kind::Chunk),
            other => Err(ProfileError::Unsupported(format!(
                "it has version `{other:.20}` of Sentry's sample format; only 1 and 2 are known"
            ))),
        }
    }

    fn transaction(&self) -> Option<&Transaction<'_>> {
        self.transaction.as_ref().or_else(|| self.transactions.as_ref()?.0.first())
    }

    fn origin(&self, kind: Kind) -> Result<Origin, ProfileError> {
        let checked_id = |field, text: &str| {
            parse_id(text)
                .map_err(|problem| ProfileError::malformed(FORMAT, format_args!("`{field}` {problem}")))
        };
        let id = match kind {
            Kind::Transaction => checked_id("event_id", &self.event_id)?,
            Kind::Chunk => checked_id("chunk_id", &self.chunk_id)?,
        };
        let profiler_id = checked_id("profiler_id", &self.profiler_id)?;
        let mut origin = Origin {
            id,
            release: self.release.non_empty(),
            environment: self.environment.non_empty(),
            platform: self.platform.non_empty(),
            ..Origin::default()
        };
        match kind {
            Kind::Transaction => {
                origin.transaction = self.transaction().and_then(|transaction| transaction.name.non_empty());
            }
            Kind::Chunk => origin.profiler_id = profiler_id,
        }
        Ok(origin)
    }
}

/// Gives the interned stack for each of the file's stacks.
fn intern_stacks(builder: &mut Builder, body: &Body, platform: &str) -> Result<Vec<StackId>, ProfileError> {
    let mut frames = Vec::with_capacity(body.frames.0.len());
    for frame in &body.frames.0 {
        frames.push(intern_frame(builder, frame, platform)?);
    }
    let mut stacks = Vec::with_capacity(body.stacks.0.len());
    for (number, Capped(indexes)) in body.stacks.0.iter().enumerate() {
        let indexes = if platform == "python" { without_python_wrapper(indexes, body) } else { indexes };
        let mut stack = StackId::EMPTY;
        for &index in indexes.iter().rev() {
            let Some(&frame) = frames.get(index as usize) else {
                let problem = format!("stack {number} names frame {index}, which does not exist");
                return Err(ProfileError::malformed(FORMAT, problem));
            };
            // vroom never charges a root.
            let frame = if stack == StackId::EMPTY { builder.skipped(frame) } else { frame };
            stack = builder.push(stack, frame)?;
        }
        stacks.push(stack);
    }
    Ok(stacks)
}

/// Drops the root frame in which `python -c` and multiprocessing wrap everything.
fn without_python_wrapper<'a>(indexes: &'a [u32], body: &Body) -> &'a [u32] {
    if let Some((&root, rest)) = indexes.split_last()
        && let Some(root) = body.frames.0.get(root as usize)
        && &*root.function == "<module>"
        && &*root.filename == "<string>"
    {
        return rest;
    }
    indexes
}

fn intern_frame(
    builder: &mut Builder,
    frame: &Frame,
    profile_platform: &str,
) -> Result<FrameId, ProfileError> {
    let platform = if frame.platform.is_empty() { profile_platform } else { &frame.platform };
    let package = if frame.module.is_empty() { library_name(&frame.package) } else { &frame.module };
    // An SDK is believed only about the frames of its own platform.
    let stated_in_app = if platform == profile_platform { frame.in_app } else { None };
    let stated_role = if is_unreadable(&frame.function, package, platform) {
        Some(Role::Skipped)
    } else {
        stated_in_app.map(|in_app| if in_app { Role::Application } else { Role::Library })
    };
    let in_app = stated_in_app
        .or_else(|| in_app::by_platform(platform, &frame.abs_path, &frame.module, &frame.package))
        .unwrap_or(false);
    builder.frame(NewFrame {
        package,
        name: if frame.function.is_empty() { "(anonymous)" } else { &frame.function },
        file: if frame.abs_path.is_empty() { &frame.filename } else { &frame.abs_path },
        start_line: None,
        is_namesake: false,
        line: frame.lineno.map(|line| line as u32),
        stated_role,
        in_app,
        variant: [if package.is_empty() { &frame.filename } else { "" }, &frame.instruction_addr],
    })
}

/// Whether a frame's name would tell a reader nothing.
fn is_unreadable(function: &str, package: &str, platform: &str) -> bool {
    if function.is_empty() {
        return true;
    }
    match platform {
        "cocoa" => matches!(function, "unknown" | "<redacted>"),
        // An obfuscated class has lost its package.
        "java" | "android" => !package.contains('.'),
        _ => false,
    }
}

/// The name of a binary without its folder and extension: `libfoo` for `/usr/lib/libfoo.so`.
fn library_name(path: &str) -> &str {
    let file = path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or(path);
    LIBRARY_EXTENSIONS.iter().find_map(|extension| file.strip_suffix(extension)).unwrap_or(file)
}

/// Makes a track of each thread's samples, with their interned stacks and their times, but no values yet.
fn split_by_thread(body: Body, stacks: &[StackId], kind: Kind) -> Result<Vec<Track>, ProfileError> {
    check_samples(&body.samples, kind)?;
    let mut tracks = Vec::with_capacity(body.samples.threads.len());
    for (thread_id, mut samples) in body.samples.threads {
        for sample in &mut samples {
            let Some(&stack) = stacks.get(sample.stack.0 as usize) else {
                let problem = format!("a sample names stack {}, which does not exist", sample.stack.0);
                return Err(ProfileError::malformed(FORMAT, problem));
            };
            // Until here, a sample held the times of both versions; see `Samples`.
            let offset = if kind == Kind::Chunk { sample.offset } else { sample.value };
            *sample = Sample { stack, offset, value: 0 };
        }
        let metadata = body.thread_metadata.as_ref().and_then(|threads| threads.get(&*thread_id));
        tracks.push(Track {
            thread_name: metadata.and_then(|metadata| metadata.name.non_empty()),
            thread_id: Some(thread_id.into()),
            is_timeline: true,
            samples,
            ..Track::default()
        });
    }
    Ok(tracks)
}

fn check_samples(samples: &Samples, kind: Kind) -> Result<(), ProfileError> {
    // The file itself had the placeholder's text where its samples belong.
    if samples.is_placeholder {
        return Err(ProfileError::malformed(FORMAT, "its samples are no list"));
    }
    let first_untimed = match kind {
        Kind::Transaction => samples.first_without_elapsed,
        Kind::Chunk => samples.first_without_timestamp,
    };
    if let Some(number) = first_untimed {
        return Err(ProfileError::malformed(FORMAT, format_args!("sample {number} has no valid time")));
    }
    if kind == Kind::Chunk && samples.latest_timestamp > LATEST_SECOND {
        return Err(ProfileError::Unsupported(
            "its samples are timed in milliseconds, not seconds; upgrade the SDK".to_owned(),
        ));
    }
    Ok(())
}

/// Gives a chunk's samples their values, and times them from the earliest, whose own time is returned.
fn weigh_chunk(tracks: &mut [Track]) -> Option<i64> {
    for track in tracks.iter_mut() {
        weigh_by_gaps(&mut track.samples);
    }
    let start = tracks.iter().filter_map(|track| Some(track.samples.first()?.offset)).min()?;
    for track in tracks {
        for sample in &mut track.samples {
            sample.offset -= start;
        }
    }
    Some(start)
}

/// Gives a transaction's samples their values, after dropping those outside its time.
fn weigh_transaction(
    builder: &mut Builder,
    tracks: &mut [Track],
    transaction: Option<&Transaction>,
) -> Result<(), ProfileError> {
    let is_sampled = |id: &&str| tracks.iter().any(|track| track.thread_id.as_deref() == Some(id));
    // The SDK for .NET writes "0" where it does not know the thread.
    let active_thread = transaction
        .map(|it| &*it.active_thread_id)
        .filter(|id| !id.is_empty() && (*id != "0" || is_sampled(id)));
    for track in tracks {
        track.is_background = active_thread.is_some_and(|id| track.thread_id.as_deref() != Some(id));
        if let Some(transaction) = transaction {
            restrict_to_transaction(track, transaction);
        }
        weigh_by_gaps(&mut track.samples);
        fill_idle_stacks(builder, &mut track.samples)?;
    }
    Ok(())
}

fn restrict_to_transaction(track: &mut Track, transaction: &Transaction) {
    let start = parse_whole_number(&transaction.relative_start_ns).unwrap_or(0);
    let end = parse_whole_number(&transaction.relative_end_ns).unwrap_or(0);
    if end != 0 {
        track.samples.retain(|sample| (start..=end).contains(&sample.offset));
    }
}

/// Gives samples without a stack the frames that the samples before and after them share: an idle thread is
/// still inside whatever surrounds its activity on both sides.
fn fill_idle_stacks(builder: &mut Builder, samples: &mut [Sample]) -> Result<(), ProfileError> {
    let mut last_active: Option<usize> = None;
    for index in 0..samples.len() {
        if samples[index].stack == StackId::EMPTY {
            continue;
        }
        if let Some(before) = last_active
            && before + 1 < index
        {
            let shared = builder.common_prefix(samples[before].stack, samples[index].stack)?;
            for idle in &mut samples[before + 1..index] {
                idle.stack = shared;
            }
        }
        last_active = Some(index);
    }
    Ok(())
}
