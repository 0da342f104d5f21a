//! Sentry's sample format: version 1 for a transaction, version 2 for a chunk of a continuous profile.
//!
//! The arithmetic follows vroom, so that figures and fingerprints agree with Sentry's.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::ReadOptions;
use super::json::{Capped, Text, lossy, parse};
use super::sentry_samples::{Samples, whole_number};
use super::sentry_scan::scan_samples;
use super::spans::{LATEST_SECOND, checked_id, nanoseconds};
use crate::builder::{Builder, MAX_DEPTH, MAX_FRAMES, MAX_STACKS, NewFrame, weigh_by_gaps};
use crate::error::ProfileError;
use crate::in_app;
use crate::model::{Format, FrameId, Origin, Profile, Role, Sample, SampleType, StackId, Track};

const FORMAT: &str = "Sentry profile";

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
    transactions: Option<Capped<Transaction<'a>, 1000>>,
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
    let not_sampled = || {
        ProfileError::Unsupported(
            "it is not in Sentry's sample format (Android's traces are not supported)".to_owned(),
        )
    };
    let (samples, rest) = scan_samples(&json).unzip();
    let with_scanned = || {
        let mut document: Document = serde_json::from_str(rest.as_ref()?).ok()?;
        document.profile.as_mut().filter(|body| body.samples.are_scanned)?.samples = samples?;
        Some(document)
    };
    let mut document = with_scanned()
        .map_or_else(|| parse(FORMAT, &json), Ok)
        .map_err(|error| if is_android_trace(&json) { not_sampled() } else { error })?;
    let body = document.profile.take().ok_or_else(not_sampled)?;
    let is_chunk = match &*document.version {
        "1" => false,
        "2" => true,
        other => {
            return Err(ProfileError::Unsupported(format!(
                "it has version `{other:.20}` of Sentry's sample format; only 1 and 2 are known"
            )));
        }
    };

    let mut builder = Builder::new(&options.in_app);
    builder.expect(body.frames.0.len(), 2 * body.frames.0.len() + body.stacks.0.len());
    let stacks = intern_stacks(&mut builder, &body, &document.platform)?;
    let mut tracks = split_by_thread(body, &stacks, is_chunk)?;
    let transaction = document
        .transaction
        .as_ref()
        .or(document.transactions.as_ref().and_then(|list| list.0.first()))
        .filter(|_| !is_chunk);
    let mut start = nanoseconds(&document.timestamp);
    for track in &mut tracks {
        transaction.into_iter().for_each(|transaction| keep_within(track, transaction));
        weigh_by_gaps(&mut track.samples);
        if !is_chunk {
            fill_idle_stacks(&mut builder, &mut track.samples)?;
        }
    }
    if is_chunk {
        start = tracks.iter().filter_map(|track| Some(track.samples.first()?.offset)).min();
        tracks
            .iter_mut()
            .flat_map(|track| &mut track.samples)
            .for_each(|sample| sample.offset -= start.unwrap_or(0));
    }

    let id = |field, text: &str| {
        checked_id(text)
            .map_err(|problem| ProfileError::malformed(FORMAT, format_args!("`{field}` {problem}")))
    };
    let origin = Origin {
        id: if is_chunk { id("chunk_id", &document.chunk_id)? } else { id("event_id", &document.event_id)? },
        profiler_id: id("profiler_id", &document.profiler_id)?.filter(|_| is_chunk),
        transaction: transaction.and_then(|transaction| transaction.name.non_empty()),
        release: document.release.non_empty(),
        environment: document.environment.non_empty(),
        platform: document.platform.non_empty(),
    };
    Ok(Profile { origin, start, ..builder.finish(Format::Sentry, vec![SampleType::wall()], tracks)? })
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

fn intern_stacks(builder: &mut Builder, body: &Body, platform: &str) -> Result<Vec<StackId>, ProfileError> {
    let frames: Vec<_> =
        body.frames.0.iter().map(|frame| intern_frame(builder, frame, platform)).collect::<Result<_, _>>()?;
    // `python -c` and multiprocessing wrap everything in this frame.
    let is_wrapper = |index: &u32| {
        body.frames
            .0
            .get(*index as usize)
            .is_some_and(|frame| &*frame.function == "<module>" && &*frame.filename == "<string>")
    };
    let intern = |(number, Capped(indexes)): (usize, &Capped<u32, MAX_DEPTH>)| {
        let unwrapped = indexes
            .split_last()
            .filter(|(root, _)| platform == "python" && is_wrapper(root))
            .map_or(&indexes[..], |(_, rest)| rest);
        unwrapped.iter().rev().try_fold(StackId::EMPTY, |stack, &index| {
            let dangling = || {
                ProfileError::malformed(
                    FORMAT,
                    format_args!("stack {number} names frame {index}, which does not exist"),
                )
            };
            let frame = *frames.get(index as usize).ok_or_else(dangling)?;
            let frame = if stack == StackId::EMPTY { builder.skipped(frame) } else { frame };
            builder.push(stack, frame)
        })
    };
    body.stacks.0.iter().enumerate().map(intern).collect()
}

fn intern_frame(
    builder: &mut Builder,
    frame: &Frame,
    profile_platform: &str,
) -> Result<FrameId, ProfileError> {
    let platform = if frame.platform.is_empty() { profile_platform } else { &frame.platform };
    let package = if frame.module.is_empty() { library_name(&frame.package) } else { &frame.module };
    let is_unreadable = match platform {
        "cocoa" => matches!(&*frame.function, "unknown" | "<redacted>"),
        // An obfuscated class has lost its package.
        "java" | "android" => !package.contains('.'),
        _ => false,
    };
    let stated = frame.in_app.filter(|_| platform == profile_platform);
    let by_rule =
        || in_app::by_platform(platform, &frame.abs_path, &frame.module, &frame.package).unwrap_or(false);
    let variant = [if package.is_empty() { &frame.filename } else { "" }, &frame.instruction_addr];
    builder.frame(NewFrame {
        package,
        name: if frame.function.is_empty() { "(anonymous)" } else { &frame.function },
        file: if frame.abs_path.is_empty() { &frame.filename } else { &frame.abs_path },
        line: frame.lineno.map(|line| line as u32),
        stated_role: match stated {
            _ if frame.function.is_empty() || is_unreadable => Some(Role::Skipped),
            stated => stated.map(|in_app| if in_app { Role::Application } else { Role::Library }),
        },
        in_app: stated.unwrap_or_else(by_rule),
        variant,
    })
}

fn library_name(path: &str) -> &str {
    let file = path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or(path);
    [".so", ".dylib", ".a", ".dll", ".exe"]
        .iter()
        .find_map(|extension| file.strip_suffix(extension))
        .unwrap_or(file)
}

fn split_by_thread(body: Body, stacks: &[StackId], is_chunk: bool) -> Result<Vec<Track>, ProfileError> {
    let Samples { threads, without_timestamp, without_elapsed, latest_timestamp, are_scanned, .. } =
        body.samples;
    if are_scanned {
        return Err(ProfileError::malformed(FORMAT, "its samples are no list"));
    }
    if let Some(number) = if is_chunk { without_timestamp } else { without_elapsed } {
        return Err(ProfileError::malformed(FORMAT, format_args!("sample {number} has no valid time")));
    }
    if is_chunk && latest_timestamp > LATEST_SECOND {
        return Err(ProfileError::Unsupported(
            "its samples are timed in milliseconds, not seconds; upgrade the SDK".to_owned(),
        ));
    }
    let name_of = |id: &str| body.thread_metadata.as_ref()?.get(id)?.name.non_empty();
    let track = |(id, mut samples): (Cow<str>, Vec<Sample>)| {
        for sample in &mut samples {
            let dangling = || {
                ProfileError::malformed(
                    FORMAT,
                    format_args!("a sample names stack {}, which does not exist", sample.stack.0),
                )
            };
            let stack = *stacks.get(sample.stack.0 as usize).ok_or_else(dangling)?;
            *sample = Sample { stack, offset: if is_chunk { sample.offset } else { sample.value }, value: 0 };
        }
        Ok(Track {
            thread_name: name_of(&id),
            thread_id: Some(id.into()),
            is_timeline: true,
            samples,
            ..Track::default()
        })
    };
    threads.into_iter().map(track).collect()
}

fn keep_within(track: &mut Track, transaction: &Transaction) {
    track.is_bystander = !transaction.active_thread_id.is_empty()
        && track.thread_id.as_deref() != Some(&transaction.active_thread_id);
    let [start, end] = [&transaction.relative_start_ns, &transaction.relative_end_ns]
        .map(|text| whole_number(text).unwrap_or(0));
    track.samples.retain(|sample| end == 0 || (start..=end).contains(&sample.offset));
}

/// An idle thread is still inside whatever surrounds its activity on both sides.
fn fill_idle_stacks(builder: &mut Builder, samples: &mut [Sample]) -> Result<(), ProfileError> {
    let mut last_active: Option<usize> = None;
    for index in 0..samples.len() {
        if samples[index].stack == StackId::EMPTY {
            continue;
        }
        if let Some(before) = last_active.replace(index).filter(|before| before + 1 < index) {
            let shared = builder.common_root(samples[before].stack, samples[index].stack)?;
            samples[before + 1..index].iter_mut().for_each(|idle| idle.stack = shared);
        }
    }
    Ok(())
}
