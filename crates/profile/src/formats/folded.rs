//! Folded stacks: `root;caller;leaf 12` on each line.

use foldhash::HashSet;
use perftrail_text::excerpt;
use serde::{Deserialize, Serialize};

use super::ReadOptions;
use crate::builder::{Builder, MAX_SAMPLES, NewFrame};
use crate::error::{Notice, ProfileError, Reason};
use crate::model::{Format, Profile, Sample, SampleType, StackId, Track, Unit};

/// What a sender says that its counts mean; the format itself has no unit. Its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    #[serde(flatten)]
    pub sample_type: SampleType,
    /// The value of a count of one.
    pub scale: f64,
    /// Pyroscope's `lines`: each line is one sample, and has no count.
    pub one_per_line: bool,
}

pub fn read(text: &str, options: &ReadOptions, notices: &mut Vec<Notice>) -> Result<Profile, ProfileError> {
    let plain =
        Counts { sample_type: SampleType::new("samples", Unit::Samples), scale: 1.0, one_per_line: false };
    let counts = options.counts.as_ref().unwrap_or(&plain);
    let lines = || {
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    };
    let roots: HashSet<_> = lines().filter_map(|(_, line)| Some(line.split_once(';')?.0.trim())).collect();
    // `Total samples: 5` has the form of a stack, but reads like a sentence and calls nothing.
    let is_prose = |frames: &str| {
        options.counts.is_none()
            && frames.contains(' ')
            && !frames.contains([';', '(', '['])
            && !roots.contains(frames)
    };

    let (mut builder, mut samples, mut stray_lines) = (Builder::new(&options.in_app), Vec::new(), 0);
    for (number, line) in lines() {
        // py-spy writes a bare count for a thread without frames.
        let (frames, count) = if counts.one_per_line {
            (line, "1")
        } else {
            line.rsplit_once(char::is_whitespace).unwrap_or(("", line))
        };
        let Some(count) = count
            .parse::<f64>()
            .ok()
            .filter(|count| count.is_finite() && *count >= 0.0 && !is_prose(frames.trim()))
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
        let stack = frames.split(';').map(str::trim).filter(|name| !name.is_empty()).try_fold(
            StackId::EMPTY,
            |stack, name| {
                let frame = builder.frame(NewFrame { name, in_app: true, ..NewFrame::default() })?;
                builder.push(stack, frame)
            },
        )?;
        if samples.len() == MAX_SAMPLES {
            return Err(ProfileError::TooMany("20 million samples"));
        }
        samples.push(Sample { stack, offset: 0, value: (count * counts.scale).round() as i64 });
    }
    // Almost any text has some line that ends in a number.
    let stacks = samples.iter().filter(|sample| sample.stack != StackId::EMPTY).count();
    let is_plausible = stacks > stray_lines
        || stacks > 0 && !roots.is_empty()
        || options.counts.is_some() && stray_lines == 0;
    if !is_plausible {
        return Err(ProfileError::Unrecognised);
    }
    builder.finish(
        Format::Folded,
        vec![counts.sample_type.clone()],
        vec![Track { samples, ..Track::default() }],
    )
}
