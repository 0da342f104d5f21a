//! Reads the Firefox Profiler's processed format, which samply writes. Its tables are objects of parallel lists.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::frame_names::{function_name, unsymbolised};
use super::json::{Capped, Text, lossy, parse};
use super::options::ReadOptions;
use crate::builder::{Builder, NewFrame, sample_type_index};
use crate::error::{Notice, ProfileError, Reason};
use crate::in_app;
use crate::limits::{MAX_FRAMES, MAX_SAMPLES, MAX_STACKS, MAX_TRACKS, TOO_MANY_SAMPLES};
use crate::model::{Format, FrameId, Profile, Sample, StackId, Track};
use crate::sample_type::{SampleType, Unit};

const FORMAT: &str = "Firefox profile";
const KNOWN_VERSIONS: RangeInclusive<u32> = 47..=70;
const NO_SYMBOLS: &str = "its native frames are bare addresses without symbols, so they are listed by binary; \
                          for their names, open it with `samply load` and download it from there";
/// A thread's tables take far more memory than `{}` takes in the file.
const MAX_THREADS: usize = MAX_TRACKS / 2;

/// A column of indexes or numbers. Null and -1 both mean none.
type Column = Capped<Option<i32>, MAX_STACKS>;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Heading {
    meta: Meta,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    preprocessed_profile_version: Option<u32>,
    /// This and `start_time` are in milliseconds.
    interval: Option<f64>,
    start_time: Option<f64>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Document<'a> {
    libs: Capped<Library<'a>, MAX_FRAMES>,
    shared: Scope<'a>,
    threads: Capped<Scope<'a>, MAX_THREADS>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Library<'a> {
    name: Text<'a>,
    path: Text<'a>,
}

/// A thread, or what all threads share. Each later version has moved more of the tables to the latter.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Scope<'a> {
    name: Text<'a>,
    tid: Text<'a>,
    samples: Samples<'a>,
    string_array: Option<Capped<Text<'a>, MAX_STACKS>>,
    stack_table: Option<Box<Table>>,
    frame_table: Box<Table>,
    func_table: Box<Table>,
    resource_table: Box<Table>,
    sources: Box<Table>,
}

/// The columns that are read of any table.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Table {
    frame: Column,
    prefix: Column,
    /// How many rows earlier a stack's caller is, or 0 for a root. It has replaced `prefix`.
    prefix_offset: Column,
    func: Column,
    line: Column,
    lib: Column,
    name: Column,
    resource: Column,
    #[serde(alias = "filename")]
    file_name: Column,
    source: Column,
    line_number: Column,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Samples<'a> {
    stack: Column,
    weight: Option<Capped<f64, MAX_SAMPLES>>,
    weight_type: Text<'a>,
    time: Capped<f64, MAX_SAMPLES>,
    time_deltas: Capped<f64, MAX_SAMPLES>,
}

pub fn read(
    content: &[u8],
    options: &ReadOptions,
    notices: &mut Vec<Notice>,
) -> Result<Profile, ProfileError> {
    let json = lossy(content);
    let Heading { meta } = parse(FORMAT, &json)?;
    check_version(&meta)?;
    let document: Document = parse(FORMAT, &json)?;
    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let shared_stacks = intern_stacks(&mut builder, &document, &document.shared, notices)?;

    let mut sample_types = Vec::new();
    let mut tracks = Vec::new();
    let mut count = 0;
    for thread in document.threads.0.iter().filter(|thread| !thread.samples.stack.0.is_empty()) {
        let own_stacks = intern_stacks(&mut builder, &document, thread, notices)?;
        let stacks = if thread.stack_table.is_some() { &own_stacks } else { &shared_stacks };
        for (sample_type, scale) in scales(&thread.samples.weight_type, meta.interval) {
            let samples = thread.samples.weighed(stacks, scale)?;
            count += samples.len();
            tracks.push(Track {
                thread_id: Some((*thread.tid).into()),
                thread_name: thread.name.non_empty(),
                sample_type: sample_type_index(&mut sample_types, sample_type)?,
                samples,
                ..Track::default()
            });
        }
        if count > MAX_SAMPLES {
            return Err(TOO_MANY_SAMPLES);
        }
    }
    if sample_types.is_empty() {
        sample_types.push(SampleType::wall());
    }
    let seconds =
        document.threads.0.iter().filter_map(|thread| thread.samples.milliseconds()).fold(0.0, f64::max)
            / 1e3;
    let start = meta.start_time.filter(|start| *start > 0.0).map(|start| (start * 1e6) as i64);
    Ok(Profile {
        start,
        duration: (seconds * 1e9) as i64,
        ..builder.finish(Format::Firefox, sample_types, tracks)?
    })
}

fn check_version(meta: &Meta) -> Result<(), ProfileError> {
    let problem = match meta.preprocessed_profile_version {
        Some(version) if KNOWN_VERSIONS.contains(&version) => return Ok(()),
        Some(version) => format!(
            "it has version {version} of Firefox's processed format, and only {} to {} are known; \
             save it with samply, or upgrade perftrail",
            KNOWN_VERSIONS.start(),
            KNOWN_VERSIONS.end()
        ),
        None if meta.interval.is_some() => {
            "it is in Firefox's raw format; open it in the Firefox Profiler, and give what that downloads"
                .to_owned()
        }
        None => return Err(ProfileError::Unrecognised),
    };
    Err(ProfileError::Unsupported(problem))
}

/// The sample types that a kind of weight gives, each with the value of a weight of 1. samply also samples
/// threads that sleep, so its time is wall time.
fn scales(weight_type: &str, interval: Option<f64>) -> Vec<(SampleType, f64)> {
    match weight_type {
        "tracing-ms" => vec![(SampleType::wall(), 1e6)],
        "bytes" => vec![(SampleType::new("bytes", Unit::Bytes), 1.0)],
        _ => {
            let time = interval
                .filter(|interval| *interval > 0.0)
                .map(|it| (SampleType::wall(), (it * 1e6).round()));
            time.into_iter().chain([(SampleType::samples(), 1.0)]).collect()
        }
    }
}

impl Samples<'_> {
    fn weighed(&self, stacks: &[StackId], scale: f64) -> Result<Vec<Sample>, ProfileError> {
        let mut samples = Vec::new();
        for row in 0..self.stack.0.len() {
            let Some(index) = cell(&self.stack, row) else { continue };
            let weight = self.weight.as_ref().map_or(Some(&1.0), |weights| weights.0.get(row));
            let (&stack, weight) =
                stacks.get(index).zip(weight).ok_or_else(|| lacks("sample", row, "stack or weight"))?;
            samples.push(Sample { stack, offset: 0, value: (weight * scale).round() as i64 });
        }
        Ok(samples)
    }

    /// The time from the first sample to the last.
    fn milliseconds(&self) -> Option<f64> {
        match &self.time_deltas.0[..] {
            [] => Some(self.time.0.last()? - self.time.0.first()?),
            [_, later @ ..] => Some(later.iter().sum()),
        }
    }
}

fn cell(column: &Column, row: usize) -> Option<usize> {
    usize::try_from((*column.0.get(row)?)?).ok()
}

fn lacks(table: &str, row: usize, what: &str) -> ProfileError {
    ProfileError::malformed(FORMAT, format_args!("{table} {row} has no valid {what}"))
}

/// The stack of each row of a scope's table. It is empty for a scope without one.
fn intern_stacks(
    builder: &mut Builder,
    document: &Document,
    scope: &Scope,
    notices: &mut Vec<Notice>,
) -> Result<Vec<StackId>, ProfileError> {
    let Some(table) = &scope.stack_table else { return Ok(Vec::new()) };
    let frames =
        (0..scope.frame_table.func.0.len()).map(|row| intern_frame(builder, document, scope, row, notices));
    let frames = frames.collect::<Result<Vec<_>, _>>()?;
    let mut stacks = Vec::<StackId>::new();
    let mut leaves = Vec::<Frame>::new();
    for row in 0..table.frame.0.len() {
        let frame = *cell(&table.frame, row)
            .and_then(|it| frames.get(it))
            .ok_or_else(|| lacks("stack", row, "frame"))?;
        let offset = cell(&table.prefix_offset, row).filter(|offset| *offset > 0);
        let parent = match cell(&table.prefix, row).or(offset.map(|offset| row.wrapping_sub(offset))) {
            None => StackId::EMPTY,
            Some(caller) if caller >= row => return Err(lacks("stack", row, "caller")),
            Some(caller) if leaves[caller].is_label_of(frame, builder) => builder.parent(stacks[caller]),
            Some(caller) => stacks[caller],
        };
        stacks.push(builder.push(parent, frame.id)?);
        leaves.push(frame);
    }
    Ok(stacks)
}

#[derive(Clone, Copy)]
struct Frame {
    id: FrameId,
    /// It is in a binary, or in the code that a JIT compiler made.
    is_code: bool,
}

impl Frame {
    /// samply shows a call of JavaScript as two frames: a label, and below it the compiled code.
    fn is_label_of(self, callee: Self, builder: &Builder) -> bool {
        !self.is_code && callee.is_code && builder.function_of(self.id) == builder.function_of(callee.id)
    }
}

fn intern_frame(
    builder: &mut Builder,
    document: &Document,
    scope: &Scope,
    row: usize,
    notices: &mut Vec<Notice>,
) -> Result<Frame, ProfileError> {
    let Scope { frame_table: frames, func_table: functions, resource_table: resources, .. } = scope;
    let strings = scope.string_array.as_ref().or(document.shared.string_array.as_ref());
    let text = |index: Option<usize>| Some(&**strings?.0.get(index?)?);
    let function = cell(&frames.func, row).ok_or_else(|| lacks("frame", row, "function"))?;
    let name = text(cell(&functions.name, function)).ok_or_else(|| lacks("function", function, "name"))?;
    let library =
        cell(&frames.lib, row).or_else(|| cell(&resources.lib, cell(&functions.resource, function)?));
    let library = library.and_then(|index| document.libs.0.get(index));
    let (binary, path) = library.map_or(("", ""), |library| (&*library.name, &*library.path));
    let source = || cell(&document.shared.sources.file_name, cell(&functions.source, function)?);
    let file = text(cell(&functions.file_name, function).or_else(source)).unwrap_or_default();
    let line = cell(&frames.line, row).map(|line| line as u32);

    let id = if name.starts_with("0x") {
        if notices.iter().all(|notice| notice.reason != Reason::NoSymbols) {
            Notice::add(notices, Reason::NoSymbols, || NO_SYMBOLS.to_owned());
        }
        let in_app = library.is_some() && in_app::by_binary(path) && !path.starts_with("/usr/bin");
        builder.frame(NewFrame {
            package: binary,
            name: &unsymbolised(binary),
            in_app,
            ..NewFrame::default()
        })?
    } else if let Some((name, file, start_line)) = split_script(name) {
        let in_app = in_app::by_source_file(file);
        builder.frame(NewFrame {
            package: file,
            name,
            file,
            start_line,
            line,
            in_app,
            ..NewFrame::default()
        })?
    } else {
        // The binary of compiled code is a file that is named after its process.
        let is_jit = binary.starts_with("perf-") || binary.starts_with("jit-");
        let is_native = library.is_some() && !is_jit;
        builder.frame(NewFrame {
            package: if is_native { binary } else { file },
            name: &function_name(name),
            file,
            start_line: cell(&functions.line_number, function).map(|line| line as u32),
            line,
            in_app: if file.is_empty() { is_native } else { in_app::by_source_file(file) }
                && in_app::by_binary(path),
            ..NewFrame::default()
        })?
    };
    Ok(Frame { id, is_code: library.is_some() })
}

/// Splits `JS:*parse /srv/cart.js:1:19` into its name, file and line. The mark says how it was compiled.
fn split_script(frame: &str) -> Option<(&str, &str, Option<u32>)> {
    let (rest, column) = frame.rsplit_once(':')?;
    let (rest, line) = rest.rsplit_once(':')?;
    column.parse::<u32>().ok()?;
    let rest = ["JS:", "Eval:", "Script:"].iter().find_map(|kind| rest.strip_prefix(kind)).unwrap_or(rest);
    let file_start = [" /", " file:", " node:", " http"].iter().filter_map(|start| rest.find(start)).min();
    let (name, file) = rest.split_at(file_start.or(rest.rfind(' '))?);
    let name = name.trim_start_matches(['~', '^', '+', '*', '\'']);
    Some((if name.is_empty() { "(anonymous)" } else { name }, &file[1..], Some(line.parse().ok()?)))
}
