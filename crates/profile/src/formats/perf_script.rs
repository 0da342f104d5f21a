//! The text of `perf script`: a header line for each sample, then its frames, the leaf first.

use std::sync::LazyLock;

use indexmap::IndexMap;
use perftrail_text::excerpt;
use regex::Regex;

use super::ReadOptions;
use crate::builder::{Builder, MAX_DEPTH, MAX_TRACKS, NewFrame, sample_type_index};
use crate::error::{Notice, ProfileError, Reason};
use crate::in_app;
use crate::model::{Format, Profile, Sample, SampleType, StackId, Track, Unit};

/// `command pid/tid [cpu] time: period event:`, and without `-g` the one frame after that.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(.*?) +(?:[0-9]+/)?(-?[0-9]+) +(?:\[[0-9]+\] +)?[0-9]+\.[0-9]+:(?: +(?:([0-9]+) +)?([^ ]+):)?(?: +(.*))?$";
    Regex::new(pattern).expect("the pattern is valid")
});

struct Header<'a> {
    command: &'a str,
    thread_id: &'a str,
    period: Option<i64>,
    event: &'a str,
    rest: &'a str,
}

/// A symbol and the binary that it is in.
type Frame<'a> = (&'a str, &'a str);

pub fn is_perf_script(text: &str) -> bool {
    content_lines(text).take(100).any(|(_, line)| parse_header(line).is_some())
}

pub fn read(text: &str, options: &ReadOptions, notices: &mut Vec<Notice>) -> Result<Profile, ProfileError> {
    let (mut builder, mut sample_types) = (Builder::new(&options.in_app), Vec::new());
    let mut tracks = IndexMap::<_, Track>::new();
    let mut lines = content_lines(text).map(|(number, line)| (number, line, parse_header(line))).peekable();
    while let Some((number, line, header)) = lines.next() {
        let mut stray = |number, line| {
            Notice::add(notices, Reason::BadLine, || {
                format!("line {number}: skipped `{}`, which is no sample or frame", excerpt(line, 60))
            })
        };
        let Some(header) = header else {
            stray(number, line);
            continue;
        };
        let mut frames = Vec::new();
        while let Some((number, line, _)) = lines.next_if(|(.., header)| header.is_none()) {
            parse_frame(line).map_or_else(|| stray(number, line), |frame| frames.push(frame));
            if frames.len() > MAX_DEPTH {
                return Err(ProfileError::TooDeep);
            }
        }
        if frames.is_empty() {
            frames.extend(parse_frame(header.rest));
        }

        let sample_type = sample_type_index(&mut sample_types, sample_type(&header))?;
        let new_track = || Track {
            thread_id: Some(header.thread_id.into()),
            thread_name: Some(header.command.to_owned()),
            sample_type,
            ..Track::default()
        };
        let sample = Sample {
            stack: intern_stack(&mut builder, &frames)?,
            offset: 0,
            value: header.period.unwrap_or(1),
        };
        tracks.entry((header.thread_id, sample_type)).or_insert_with(new_track).samples.push(sample);
        if tracks.len() > MAX_TRACKS {
            return Err(ProfileError::TooMany("100,000 threads"));
        }
    }
    builder.finish(Format::PerfScript, sample_types, tracks.into_values().collect())
}

fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

fn parse_header(line: &str) -> Option<Header<'_>> {
    // Spares nearly all frames the pattern.
    if !line.contains(": ") && !line.ends_with(':') {
        return None;
    }
    let captures = HEADER.captures(line)?;
    let part = |index| captures.get(index).map_or("", |found| found.as_str());
    Some(Header {
        command: part(1),
        thread_id: part(2),
        period: part(3).parse().ok(),
        event: part(4),
        rest: part(5),
    })
}

/// Only the period of a clock is a time.
fn sample_type(header: &Header) -> SampleType {
    let is_modifiers = |text: &str| text.chars().all(|c| "ukhGHpPSDIWe".contains(c));
    let event = header
        .event
        .rsplit_once(':')
        .filter(|(_, end)| is_modifiers(end))
        .map_or(header.event, |(event, _)| event);
    match event.split('/').next() {
        Some("cpu-clock" | "task-clock") if header.period.is_some() => SampleType::new("cpu", Unit::Ns),
        Some("") => SampleType::new("samples", Unit::Samples),
        _ => SampleType::new(&excerpt(event, 100), Unit::Samples),
    }
}

/// `11c3 operator()(int)+0x6a (/srv/my app (deleted))`: both parts may hold spaces and brackets.
fn parse_frame(line: &str) -> Option<Frame<'_>> {
    let (_, rest) =
        line.split_once(' ').filter(|(address, _)| address.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    let mut depth = 0_i32;
    let opening = rest.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    });
    let (symbol, binary) = match opening.map(|opening| rest.split_at(rest.floor_char_boundary(opening))) {
        Some((symbol, binary)) if binary.starts_with('(') && (symbol.is_empty() || symbol.ends_with(' ')) => {
            (symbol, &binary[1..binary.len() - 1])
        }
        _ => (rest, ""),
    };
    let symbol = symbol.rsplit_once("+0x").map_or(symbol, |(symbol, _)| symbol).trim();
    Some((if symbol.is_empty() { "[unknown]" } else { symbol }, binary.trim_end_matches(" (deleted)")))
}

fn intern_stack(builder: &mut Builder, frames: &[Frame]) -> Result<StackId, ProfileError> {
    let mut binary = "";
    frames.iter().rev().try_fold(StackId::EMPTY, |stack, &(name, stated)| {
        // An inlined function is in its caller's binary.
        binary = if stated == "inlined" { binary } else { stated };
        let package = binary.rsplit('/').next().unwrap_or(binary);
        let frame = builder.frame(NewFrame {
            package,
            name,
            file: binary,
            in_app: in_app::by_binary(binary),
            ..NewFrame::default()
        })?;
        builder.push(stack, frame)
    })
}
