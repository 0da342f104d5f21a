//! Folded stacks: `root;caller;leaf 12` on each line.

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
    let (mut builder, mut samples) = (Builder::new(&options.in_app), Vec::new());
    let (mut stray_lines, mut has_calls) = (0, false);
    for (index, line) in
        text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    {
        // py-spy writes a bare count for a thread without frames.
        let (frames, count) = if counts.one_per_line {
            (line, "1")
        } else {
            line.rsplit_once(char::is_whitespace).unwrap_or(("", line))
        };
        let Some(count) = count.parse::<f64>().ok().filter(|count| count.is_finite() && *count >= 0.0) else {
            stray_lines += 1;
            Notice::add(notices, Reason::BadLine, || {
                format!("line {}: skipped `{}`, which does not end in a count", index + 1, excerpt(line, 60))
            });
            continue;
        };
        let stack = frames.split(';').map(str::trim).filter(|name| !name.is_empty()).try_fold(
            StackId::EMPTY,
            |stack, name| {
                has_calls |= stack != StackId::EMPTY;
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
    let is_declared_and_blank = options.counts.is_some() && stray_lines == 0;
    if !has_calls && stacks <= stray_lines && !is_declared_and_blank {
        return Err(ProfileError::Unrecognised);
    }
    builder.finish(
        Format::Folded,
        vec![counts.sample_type.clone()],
        vec![Track { samples, ..Track::default() }],
    )
}
