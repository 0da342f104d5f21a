//! Reads Chrome's trace events: V8's samples where the file has any, and spans on threads.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{Capped, Text, lossy, parse};
use super::options::ReadOptions;
use super::trace_spans::Spans;
use super::v8;
use super::v8_nodes::{MAX_NODES, Node};
use crate::builder::Builder;
use crate::error::{Notice, ProfileError, Reason};
use crate::limits::{MAX_SAMPLES, MAX_TRACKS, TOO_MANY_SAMPLES, TOO_MANY_TRACKS};
use crate::model::{Format, Profile, Track};
use crate::sample_type::{SampleType, Unit};

const FORMAT: &str = "trace";
const MAX_EVENTS: usize = 3_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Document<'a> {
    trace_events: Capped<Event<'a>, MAX_EVENTS>,
}

/// One event. Its times are microseconds, whatever the file's `displayTimeUnit` says.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    /// The kind of event, as one letter.
    ph: Text<'a>,
    name: Text<'a>,
    pid: Text<'a>,
    tid: Text<'a>,
    id: Option<&'a RawValue>,
    ts: Option<f64>,
    dur: Option<f64>,
    args: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Arguments<'a> {
    name: Text<'a>,
    data: ChunkData<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ChunkData<'a> {
    cpu_profile: ChunkProfile<'a>,
    time_deltas: Capped<f64, MAX_SAMPLES>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ChunkProfile<'a> {
    nodes: Capped<Node<'a>, MAX_NODES>,
    samples: Capped<u32, MAX_SAMPLES>,
}

/// A process and one of its threads.
type ThreadKey<'a> = (&'a str, &'a str);

/// One run of V8's profiler, joined from its chunks.
#[derive(Default)]
struct Recording<'a> {
    /// The thread that was sampled. The chunks come from another.
    thread: ThreadKey<'a>,
    start: f64,
    nodes: Vec<Node<'a>>,
    samples: Vec<u32>,
    deltas: Vec<f64>,
}

/// The events that matter, sorted by what they are part of.
#[derive(Default)]
struct Trace<'a> {
    thread_names: BTreeMap<ThreadKey<'a>, Option<String>>,
    /// By process and id.
    recordings: BTreeMap<(&'a str, &'a str), Recording<'a>>,
    spans: BTreeMap<ThreadKey<'a>, Spans<'a>>,
}

pub fn read(
    content: &[u8],
    options: &ReadOptions,
    notices: &mut Vec<Notice>,
) -> Result<Profile, ProfileError> {
    let mut json = lossy(content);
    // A program that traces until it dies leaves its list open.
    if json.trim_start().starts_with('[') && !json.trim_end().ends_with(']') {
        json = format!("{}]", json.trim_end().trim_end_matches(',')).into();
    }
    let Capped(events) = if json.trim_start().starts_with('[') {
        parse(FORMAT, &json)?
    } else {
        parse::<Document>(FORMAT, &json)?.trace_events
    };
    let mut trace = Trace::default();
    for event in &events {
        trace.add(event)?;
    }
    let Trace { thread_names, recordings, spans } = trace;
    let track = |thread: ThreadKey, sample_type, samples| Track {
        thread_id: Some(if thread.1.is_empty() {
            thread.0.into()
        } else {
            format!("{}/{}", thread.0, thread.1).into()
        }),
        thread_name: thread_names.get(&thread).cloned().flatten(),
        sample_type,
        is_timeline: true,
        samples,
        ..Track::default()
    };

    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let mut tracks = Vec::new();
    for Recording { thread, start, nodes, samples, deltas } in without_repeats(recordings, notices) {
        tracks.push(track(thread, 0, v8::timeline(&mut builder, &nodes, &samples, &deltas, start, notices)?));
    }
    // Spans cover the same time as samples do, so beside those they are a type of their own.
    let mut sample_types = vec![SampleType::wall()];
    if !tracks.is_empty() && !spans.is_empty() {
        sample_types.push(SampleType::new("spans", Unit::Ns));
    }
    for (thread, spans) in spans {
        tracks.push(track(thread, sample_types.len() - 1, spans.into_samples(&mut builder, notices)?));
    }
    if tracks.is_empty() {
        let problem =
            "this trace has neither samples nor spans on a thread; record it with the CPU profiler on";
        return Err(ProfileError::Unsupported(problem.to_owned()));
    }
    v8::start_at_zero(&mut tracks);
    builder.finish(Format::TraceEvents, sample_types, tracks)
}

impl<'a> Trace<'a> {
    fn add(&mut self, event: &'a Event<'a>) -> Result<(), ProfileError> {
        let thread = (&*event.pid, &*event.tid);
        let arguments = || event.args.map_or(Ok(Arguments::default()), |args| parse(FORMAT, args.get()));
        let recording = (&*event.pid, event.id.map_or("", RawValue::get));
        let time = event.ts.unwrap_or(0.0);
        match (&*event.ph, &*event.name) {
            ("M", "thread_name") => drop(self.thread_names.insert(thread, arguments()?.name.non_empty())),
            ("P", "Profile") => {
                let recording = self.recordings.entry(recording).or_default();
                recording.thread = thread;
                recording.start = time;
            }
            ("P", "ProfileChunk") => {
                let ChunkData { cpu_profile, time_deltas } = arguments()?.data;
                let first = || Recording { thread, start: time, ..Recording::default() };
                let recording = self.recordings.entry(recording).or_insert_with(first);
                recording.nodes.extend(cpu_profile.nodes.0);
                recording.samples.extend(cpu_profile.samples.0);
                recording.deltas.extend(time_deltas.0);
                if recording.samples.len().max(recording.deltas.len()) > MAX_SAMPLES {
                    return Err(TOO_MANY_SAMPLES);
                }
            }
            ("B", name) => self.spans.entry(thread).or_default().begin(name, time),
            ("E", _) => self.spans.entry(thread).or_default().end(time),
            ("X", name) => self.spans.entry(thread).or_default().complete(name, time, event.dur),
            // Asynchronous, flow, counter and instant events are on no stack.
            _ => {}
        }
        if self.spans.len() + self.recordings.len() > MAX_TRACKS { Err(TOO_MANY_TRACKS) } else { Ok(()) }
    }
}

/// Two profilers may sample one thread at once, which would double its time. The first to begin counts.
fn without_repeats<'a>(
    recordings: BTreeMap<(&str, &str), Recording<'a>>,
    notices: &mut Vec<Notice>,
) -> Vec<Recording<'a>> {
    let mut recordings: Vec<_> = recordings.into_values().filter(|it| !it.samples.is_empty()).collect();
    recordings.sort_by(|a, b| a.thread.cmp(&b.thread).then(a.start.total_cmp(&b.start)));
    recordings.dedup_by(|later, earlier| {
        let is_repeat = later.thread == earlier.thread
            && later.start < earlier.start + earlier.deltas.iter().sum::<f64>();
        if is_repeat {
            Notice::add(notices, Reason::BadSample, || {
                "left out a second recording of the same thread and time".to_owned()
            });
        }
        is_repeat
    });
    recordings
}
