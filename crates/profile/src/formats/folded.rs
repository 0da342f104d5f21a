//! Reads folded stacks, which have `root;caller;leaf 12` on each line.
//!
//! The format has no signature and is tried last, so this reader also decides whether text is a profile.

use foldhash::{HashMap, HashSet};
use perftrail_text::excerpt;

use super::frame_names::function_name;
use super::options::{Counts, ReadOptions};
use super::text::content_lines;
use crate::builder::{Builder, NewFrame};
use crate::error::{Notice, ProfileError, Reason};
use crate::function::split_place;
use crate::in_app;
use crate::limits::{MAX_SAMPLES, TOO_MANY_SAMPLES};
use crate::model::{Format, FrameId, Profile, Sample, StackId, Track};
use crate::sample_type::SampleType;

/// So many lines may stand around stacks with calls, such as a profiler's own messages.
const MAX_TITLE_LINES: usize = 20;
/// Without any call, only lines that nearly all end in a count make a profile.
const MIN_STACKS_PER_STRAY_LINE: usize = 4;

pub fn read(text: &str, options: &ReadOptions, notices: &mut Vec<Notice>) -> Result<Profile, ProfileError> {
    let is_declared = options.counts.is_some();
    let plain = Counts { sample_type: SampleType::samples(), scale: 1.0, one_per_line: false };
    let counts = options.counts.as_ref().unwrap_or(&plain);
    let roots: HashSet<_> =
        content_lines(text).filter_map(|(_, line)| Some(line.split_once(';')?.0.trim())).collect();

    if !is_declared && is_difference(text) {
        return Err(ProfileError::Unsupported(
            "each line has two counts, as in a difference of folded stacks; \
             give the two profiles to `perftrail explain --profiles`"
                .to_owned(),
        ));
    }

    let mut frames_by_name = HashMap::default();
    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let mut samples = Vec::new();
    let mut stray_lines = 0;
    for (number, line) in content_lines(text) {
        let parsed = if counts.one_per_line { Some((line, 1.0)) } else { split_count(line) };
        let Some((frames, count)) = parsed.filter(|(frames, _)| is_declared || !is_prose(frames, &roots))
        else {
            stray_lines += 1;
            Notice::add(notices, Reason::BadLine, || {
                format!("line {number}: skipped `{}`, which is no stack with a count", excerpt(line, 60))
            });
            continue;
        };
        if count.fract() != 0.0 && counts.scale == 1.0 {
            Notice::add(notices, Reason::BadSample, || {
                format!("line {number}: rounded the count {count}; scale the counts to whole numbers")
            });
        }
        let stack = intern_stack(&mut builder, frames, &mut frames_by_name)?;
        if samples.len() == MAX_SAMPLES {
            return Err(TOO_MANY_SAMPLES);
        }
        samples.push(Sample { stack, offset: 0, value: (count * counts.scale).round() as i64 });
    }

    // Almost any text has some line that ends in a number, so it takes more to be called a profile.
    let stacks = samples.iter().filter(|sample| sample.stack != StackId::EMPTY).count();
    let has_calls = stacks > 0 && !roots.is_empty() && stray_lines <= MAX_TITLE_LINES.max(stacks);
    let is_profile =
        stacks > MIN_STACKS_PER_STRAY_LINE * stray_lines || has_calls || (is_declared && stray_lines == 0);
    if !is_profile {
        return Err(ProfileError::Unrecognised);
    }
    let track = Track { samples, ..Track::default() };
    let sample_type = options.declared.apply(&counts.sample_type.name, counts.sample_type.clone());
    builder.finish(Format::Folded, vec![sample_type], vec![track])
}

/// Whether every line has a stack of its own and two counts. In `main;shard 7 30`, the 7 is part of a name
/// if other lines have one count, or are of other shards.
fn is_difference(text: &str) -> bool {
    let mut stacks = HashSet::default();
    let has_two_counts = |line| {
        let stack = split_count(line).and_then(|(rest, _)| split_count(rest));
        stack.is_some_and(|(stack, _)| !stack.is_empty() && stacks.insert(stack))
    };
    let mut lines = content_lines(text).map(|(_, line)| line).filter(|line| line.contains(';'));
    lines.clone().nth(1).is_some() && lines.all(has_two_counts)
}

/// Splits a line into its frames and its count, if it ends in a valid one.
fn split_count(line: &str) -> Option<(&str, f64)> {
    // py-spy writes a bare count for a thread without frames.
    let (frames, count) = line.rsplit_once(char::is_whitespace).unwrap_or(("", line));
    let count = count.parse::<f64>().ok().filter(|count| count.is_finite() && *count >= 0.0)?;
    Some((frames, count))
}

/// `Total samples: 5` or `count: 5` has the form of a stack, but reads like a sentence and is no other stack's root.
fn is_prose(frames: &str, roots: &HashSet<&str>) -> bool {
    let frames = frames.trim();
    (frames.contains(' ') || frames.ends_with(':'))
        && !frames.contains([';', '(', '['])
        && !roots.contains(frames)
}

fn intern_stack<'a>(
    builder: &mut Builder,
    frames: &'a str,
    frames_by_name: &mut HashMap<&'a str, FrameId>,
) -> Result<StackId, ProfileError> {
    let mut stack = StackId::EMPTY;
    for name in frames.split(';').map(str::trim).filter(|name| !name.is_empty()) {
        let frame = match frames_by_name.get(name) {
            Some(&frame) => frame,
            None => *frames_by_name.entry(name).or_insert(intern_frame(builder, name)?),
        };
        stack = builder.push(stack, frame)?;
    }
    Ok(stack)
}

/// py-spy's `tax (shop/pricing.py:31)` is the function `tax` of that file, whatever the line.
fn intern_frame(builder: &mut Builder, written: &str) -> Result<FrameId, ProfileError> {
    let plain = function_name(written);
    let (name, file, line) =
        split_place(&plain).map_or((&*plain, "", None), |it| (it.name, it.file, it.line));
    let in_app = file.is_empty() || in_app::by_relative_file(file);
    builder.renamed_frame(
        NewFrame { package: file, name, file, line, in_app, ..NewFrame::default() },
        ("", written),
    )
}
