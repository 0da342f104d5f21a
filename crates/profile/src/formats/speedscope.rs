//! Reads speedscope's file format: several profiles, sampled or evented, that share their frames.

use serde::Deserialize;

use super::frame_names::function_name;
use super::json::{Capped, Text, lossy, parse};
use super::options::ReadOptions;
use crate::builder::{Builder, NewFrame, sample_type_index};
use crate::error::{Notice, ProfileError, Reason};
use crate::in_app;
use crate::limits::{MAX_DEPTH, MAX_FRAMES, MAX_SAMPLES, MAX_TRACKS};
use crate::model::{Format, FrameId, Profile, Sample, StackId, Track};
use crate::sample_type::{SampleType, Unit};

const FORMAT: &str = "speedscope file";

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Document<'a> {
    shared: Shared<'a>,
    profiles: Capped<Part<'a>, MAX_TRACKS>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Shared<'a> {
    frames: Capped<Frame<'a>, MAX_FRAMES>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Frame<'a> {
    name: Text<'a>,
    file: Text<'a>,
    line: Option<f64>,
}

/// One of the file's profiles, which becomes a track. It has either samples with weights, or events.
#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    name: Text<'a>,
    unit: Text<'a>,
    /// The stack of each sample as indexes into the shared frames, the root first.
    samples: Capped<Capped<u32, MAX_DEPTH>, MAX_SAMPLES>,
    weights: Capped<f64, MAX_SAMPLES>,
    events: Capped<Event, MAX_SAMPLES>,
}

/// A frame being entered or left at some time.
#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    frame: u32,
    at: f64,
}

#[derive(Clone, Copy, Deserialize)]
enum EventKind {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

pub fn read(
    content: &[u8],
    options: &ReadOptions,
    notices: &mut Vec<Notice>,
) -> Result<Profile, ProfileError> {
    let json = lossy(content);
    let document: Document = parse(FORMAT, &json)?;
    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let frames = intern_frames(&mut builder, &document.shared.frames.0)?;

    let count_scale = count_scale(&document.profiles.0, notices);

    let mut sample_types = Vec::new();
    let mut tracks = Vec::new();
    for (number, part) in document.profiles.0.iter().enumerate() {
        let Some((sample_type, scale)) = sample_type_and_scale(&part.unit) else {
            let problem = format!("profile {number} has the unknown unit `{}`", &*part.unit);
            return Err(ProfileError::malformed(FORMAT, problem));
        };
        let scale = if sample_type.unit == Unit::Samples { count_scale } else { scale };
        let mut reader = PartReader {
            builder: &mut builder,
            frames: &frames,
            number,
            scale,
            elapsed: 0.0,
            samples: Vec::new(),
        };
        reader.read_samples(&part.samples.0, &part.weights.0)?;
        reader.read_events(&part.events.0)?;
        tracks.push(Track {
            thread_id: Some(number.to_string().into()),
            thread_name: part.name.non_empty(),
            is_timeline: sample_type.unit == Unit::Ns,
            sample_type: sample_type_index(
                &mut sample_types,
                options.declared.apply(&sample_type.name, sample_type.clone()),
            )?,
            samples: reader.samples,
            ..Track::default()
        });
    }
    if sample_types.is_empty() {
        sample_types.push(SampleType::samples());
    }
    builder.finish(Format::Speedscope, sample_types, tracks)
}

/// Values are whole numbers, so weights without a unit are multiplied until rounding hardly changes them.
fn count_scale(parts: &[Part], notices: &mut Vec<Notice>) -> f64 {
    let counted = parts.iter().filter(|part| matches!(&*part.unit, "none" | ""));
    let numbers =
        counted.flat_map(|part| part.weights.0.iter().chain(part.events.0.iter().map(|event| &event.at)));
    let is_whole_at =
        |scale: &f64| numbers.clone().all(|it| (it * scale - (it * scale).round()).abs() < 1e-6);
    let scale = [1.0, 1e3].into_iter().find(is_whole_at).unwrap_or(1e6);
    if scale > 1.0 {
        Notice::add(notices, Reason::BadSample, || {
            format!("its weights have fractions and no unit, so they are multiplied by {scale}")
        });
    }
    scale
}

fn intern_frames(builder: &mut Builder, frames: &[Frame]) -> Result<Vec<FrameId>, ProfileError> {
    // If no frame has a file, the lack of one does not mark a frame as built in.
    let has_files = frames.iter().any(|frame| !frame.file.is_empty());
    let mut ids = Vec::with_capacity(frames.len());
    for Frame { name, file, line } in frames {
        let name = if name.is_empty() { "(anonymous)" } else { name };
        ids.push(builder.renamed_frame(
            NewFrame {
                package: file,
                name: &function_name(name),
                file,
                line: line.map(|line| line as u32),
                in_app: !has_files || in_app::by_source_file(file),
                ..NewFrame::default()
            },
            (file, name),
        )?);
    }
    Ok(ids)
}

fn sample_type_and_scale(unit: &str) -> Option<(SampleType, f64)> {
    match unit {
        "nanoseconds" => Some((SampleType::wall(), 1.0)),
        "microseconds" => Some((SampleType::wall(), 1e3)),
        "milliseconds" => Some((SampleType::wall(), 1e6)),
        "seconds" => Some((SampleType::wall(), 1e9)),
        "bytes" => Some((SampleType::new("bytes", Unit::Bytes), 1.0)),
        "none" | "" => Some((SampleType::samples(), 1.0)),
        _ => None,
    }
}

/// Collects the samples of one of the file's profiles.
struct PartReader<'a, 'b> {
    builder: &'a mut Builder<'b>,
    /// The interned frame for each of the shared ones.
    frames: &'a [FrameId],
    /// The profile's position in the file, for errors.
    number: usize,
    /// The factor from the profile's unit to the sample type's.
    scale: f64,
    /// The running total of the weights. Rounding it, and not each weight, keeps errors from adding up.
    elapsed: f64,
    samples: Vec<Sample>,
}

impl PartReader<'_, '_> {
    fn read_samples(
        &mut self,
        stacks: &[Capped<u32, MAX_DEPTH>],
        weights: &[f64],
    ) -> Result<(), ProfileError> {
        if stacks.len() != weights.len() || weights.iter().any(|weight| *weight < 0.0) {
            return Err(self.error("needs one weight of 0 or more for each sample"));
        }
        for (Capped(indexes), weight) in stacks.iter().zip(weights) {
            let mut stack = StackId::EMPTY;
            for &index in indexes {
                stack = self.push(stack, index)?;
            }
            self.add_sample(stack, *weight);
        }
        Ok(())
    }

    /// Makes a sample of the time between each two events.
    fn read_events(&mut self, events: &[Event]) -> Result<(), ProfileError> {
        let mut stack = StackId::EMPTY;
        // The index of the event that opened each frame on the stack.
        let mut openings = Vec::new();
        for (index, &Event { kind, frame, at }) in events.iter().enumerate() {
            let gap = at - events[index.saturating_sub(1)].at;
            if gap < 0.0 {
                return Err(self.error(&format!("has event {index} at {at}, before the one that it follows")));
            }
            self.add_sample(stack, gap);
            match kind {
                EventKind::Open => {
                    openings.push(index);
                    stack = self.push(stack, frame)?;
                }
                EventKind::Close => {
                    if openings.pop().is_none_or(|opening| events[opening].frame != frame) {
                        return Err(self.error(&format!(
                            "has event {index} closing frame {frame}, which is not the innermost open one"
                        )));
                    }
                    stack = self.builder.parent(stack);
                }
            }
        }
        if let Some(&index) = openings.last() {
            let frame = events[index].frame;
            return Err(
                self.error(&format!("has event {index} opening frame {frame}, which is never closed"))
            );
        }
        Ok(())
    }

    fn push(&mut self, stack: StackId, index: u32) -> Result<StackId, ProfileError> {
        let Some(&frame) = self.frames.get(index as usize) else {
            return Err(self.error(&format!("names frame {index}, which does not exist")));
        };
        self.builder.push(stack, frame)
    }

    fn add_sample(&mut self, stack: StackId, weight: f64) {
        let offset = self.elapsed.round() as i64;
        self.elapsed += weight * self.scale;
        self.samples.push(Sample { stack, offset, value: self.elapsed.round() as i64 - offset });
    }

    fn error(&self, problem: &str) -> ProfileError {
        ProfileError::malformed(FORMAT, format_args!("profile {} {problem}", self.number))
    }
}
