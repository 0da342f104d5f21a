//! Reads the text of `perf script`: a header line for each sample, then its frames, the leaf first.

use std::sync::LazyLock;

use indexmap::IndexMap;
use perftrail_text::excerpt;
use regex::Regex;

use super::frame_names::function_name;
use super::options::ReadOptions;
use super::text::content_lines;
use crate::builder::{Builder, NewFrame, sample_type_index};
use crate::error::{Notice, ProfileError, Reason};
use crate::in_app;
use crate::limits::{MAX_DEPTH, MAX_TRACKS, TOO_MANY_TRACKS};
use crate::model::{Format, Profile, Sample, StackId, Track};
use crate::sample_type::{SampleType, Unit};

/// How many lines may pass without a header before text is taken for something else.
const SNIFFED_LINES: usize = 100;
/// The letters that can follow an event's name, as in `cycles:ppp`.
const EVENT_MODIFIERS: &str = "ukhGHpPSDIWe";

/// Matches `command pid/tid [cpu] time: period event: rest`. Its groups are the fields of [`Header`].
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"^(.*?) +",                       // command
        r"(?:[0-9]+/)?(-?[0-9]+) +",       // pid/tid
        r"(?:\[[0-9]+\] +)?",              // [cpu]
        r"[0-9]+\.[0-9]+:",                // time:
        r"(?: +(?:([0-9]+) +)?([^ ]+):)?", // period event:
        r"(?: +(.*))?$",                   // rest
    );
    Regex::new(pattern).expect("the pattern is valid")
});

/// The same where `-F` has left out the time. It needs the event, since little else would mark it.
static UNTIMED_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"^(.*?) +",                     // command
        r"(?:[0-9]+/)?(-?[0-9]+) +",     // pid/tid
        r"(?:\[[0-9]+\] +)?",            // [cpu]
        r"(?:([0-9]+) +)?([a-z][^ ]*):", // period event:
        r"(?: +([0-9a-f]+ .*))?$",       // rest
    );
    Regex::new(pattern).expect("the pattern is valid")
});

/// The line that begins a sample.
struct Header<'a> {
    command: &'a str,
    thread_id: &'a str,
    /// How many events the sample stands for.
    period: Option<i64>,
    event: &'a str,
    /// In a profile that was recorded without `-g`, this is the sample's only frame.
    rest: &'a str,
}

/// One line of a sample's stack.
struct Frame<'a> {
    symbol: &'a str,
    /// The path of the binary that holds the symbol, or `inlined`.
    binary: &'a str,
    /// The source file and line, which `-F +srcline` prints below the frame.
    place: Option<(&'a str, u32)>,
}

pub fn is_perf_script(text: &str) -> bool {
    let lines = || content_lines(text).take(SNIFFED_LINES).map(|(_, line)| line);
    // A header without a time could be a sentence, so it counts only with a frame that has its binary.
    let has_frame = |header: Header, next| {
        [header.rest, next].into_iter().filter_map(parse_frame).any(|it| !it.binary.is_empty())
    };
    let mut pairs = lines().zip(lines().skip(1).chain([""]));
    pairs.any(|(line, next)| {
        parse_header(line).is_some_and(|header| HEADER.is_match(line) || has_frame(header, next))
    })
}

pub fn read(text: &str, options: &ReadOptions, notices: &mut Vec<Notice>) -> Result<Profile, ProfileError> {
    let mut reader = Reader {
        builder: Builder::new(&options.in_app, options.keeps_lines),
        sample_types: Vec::new(),
        tracks: IndexMap::new(),
    };
    // The sample that is being read. It ends at the next header, or with the text.
    let mut header = None;
    let mut frames = Vec::new();
    for (number, line) in content_lines(text) {
        if let Some(next) = parse_header(line) {
            if let Some(finished) = header.replace(next) {
                reader.add_sample(&finished, &frames)?;
                frames.clear();
            }
        } else if let Some(place) = parse_place(line)
            && let Some(frame) = frames.last_mut()
        {
            let frame: &mut Frame = frame;
            frame.place = Some(place).filter(|(_, line)| *line > 0);
        } else if header.is_some()
            && let Some(frame) = parse_frame(line)
        {
            frames.push(frame);
            if frames.len() > MAX_DEPTH {
                return Err(ProfileError::TooDeep);
            }
        } else {
            Notice::add(notices, Reason::BadLine, || {
                format!("line {number}: skipped `{}`, which is no sample or frame", excerpt(line, 60))
            });
        }
    }
    if let Some(last) = header {
        reader.add_sample(&last, &frames)?;
    }
    reader.builder.finish(Format::PerfScript, reader.sample_types, reader.tracks.into_values().collect())
}

/// The profile so far.
struct Reader<'a> {
    builder: Builder<'a>,
    sample_types: Vec<SampleType>,
    /// The track of each thread id and sample type.
    tracks: IndexMap<(&'a str, usize), Track>,
}

impl<'a> Reader<'a> {
    fn add_sample(&mut self, header: &Header<'a>, frames: &[Frame]) -> Result<(), ProfileError> {
        let sample_type = sample_type_index(&mut self.sample_types, header.sample_type())?;
        let stack = if frames.is_empty() {
            self.intern_stack(parse_frame(header.rest).as_slice())?
        } else {
            self.intern_stack(frames)?
        };
        let track = self.tracks.entry((header.thread_id, sample_type)).or_insert_with(|| Track {
            thread_id: Some(header.thread_id.into()),
            thread_name: Some(header.command.to_owned()),
            sample_type,
            ..Track::default()
        });
        track.samples.push(Sample { stack, offset: 0, value: header.period.unwrap_or(1) });
        if self.tracks.len() > MAX_TRACKS {
            return Err(TOO_MANY_TRACKS);
        }
        Ok(())
    }

    fn intern_stack(&mut self, frames: &[Frame]) -> Result<StackId, ProfileError> {
        let mut stack = StackId::EMPTY;
        let mut binary = "";
        for frame in frames.iter().rev() {
            // An inlined function is in its caller's binary.
            if frame.binary != "inlined" {
                binary = frame.binary;
            }
            let package = binary.rsplit('/').next().unwrap_or(binary);
            let frame = self.builder.renamed_frame(
                NewFrame {
                    package,
                    name: &function_name(frame.symbol),
                    file: frame.place.map_or(binary, |(file, _)| file),
                    line: frame.place.map(|(_, line)| line),
                    in_app: in_app::by_binary(binary),
                    ..NewFrame::default()
                },
                (package, frame.symbol),
            )?;
            stack = self.builder.push(stack, frame)?;
        }
        Ok(stack)
    }
}

impl Header<'_> {
    /// The period of a clock is a time. That of any other event is a count.
    fn sample_type(&self) -> SampleType {
        let event = match self.event.rsplit_once(':') {
            Some((event, suffix)) if suffix.chars().all(|c| EVENT_MODIFIERS.contains(c)) => event,
            _ => self.event,
        };
        // Each kind of core in a hybrid CPU counts an event on its own, as in `cpu_atom/cycles:Pu/`.
        let event = match event.split('/').collect::<Vec<_>>()[..] {
            ["cpu_core" | "cpu_atom" | "cpu_lowpower", event, ..] => event.split(':').next().unwrap_or(event),
            _ => event,
        };
        match event.split('/').next() {
            Some("cpu-clock" | "task-clock") if self.period.is_some() => SampleType::cpu(),
            Some("") => SampleType::samples(),
            _ => SampleType::new(&excerpt(event, 100), Unit::Samples),
        }
    }
}

fn parse_header(line: &str) -> Option<Header<'_>> {
    // This cheap test keeps nearly all frames from being matched against the pattern.
    if !line.contains(": ") && !line.ends_with(':') {
        return None;
    }
    let captures = HEADER.captures(line).or_else(|| UNTIMED_HEADER.captures(line))?;
    let group = |index| captures.get(index).map_or("", |group| group.as_str());
    Some(Header {
        command: group(1),
        thread_id: group(2),
        period: group(3).parse().ok(),
        event: group(4),
        rest: group(5),
    })
}

/// Parses `cart.c:31`. Where perf finds no source, it prints `??:0` or `libc.so.6[2724a]`, which get line 0.
fn parse_place(line: &str) -> Option<(&str, u32)> {
    let line = line.trim_end_matches(" (inlined)");
    if line.ends_with(']') && !line.contains(' ') {
        return Some((line, 0));
    }
    let (file, number) = line.rsplit_once(':')?;
    Some((file, number.parse().ok()?))
}

/// Parses a line such as `11c3 operator()(int)+0x6a (/srv/my app (deleted))`.
fn parse_frame(line: &str) -> Option<Frame<'_>> {
    let (address, rest) = line.split_once(' ')?;
    if !address.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let (symbol, binary) = split_binary(rest).unwrap_or((rest, ""));
    let symbol = symbol.rsplit_once("+0x").map_or(symbol, |(symbol, _offset)| symbol).trim();
    Some(Frame {
        place: None,
        symbol: if symbol.is_empty() { "[unknown]" } else { symbol },
        binary: binary.trim_end_matches(" (deleted)"),
    })
}

/// Splits `symbol (binary)`. Both may hold spaces and brackets, so the last bracket is matched with its own.
fn split_binary(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0_i32;
    let opening = text.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })?;
    let (symbol, bracketed) = text.split_at(text.floor_char_boundary(opening));
    // Without a space before it, the bracket holds the symbol's own parameters.
    let is_binary = bracketed.starts_with('(') && (symbol.is_empty() || symbol.ends_with(' '));
    if is_binary { Some((symbol, &bracketed[1..bracketed.len() - 1])) } else { None }
}
