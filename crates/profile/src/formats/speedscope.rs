//! speedscope's file format: several profiles, sampled or evented, that share their frames.

use serde::Deserialize;

use super::ReadOptions;
use super::json::{Capped, Text, lossy, parse};
use crate::builder::{Builder, MAX_DEPTH, MAX_FRAMES, MAX_SAMPLES, MAX_TRACKS, NewFrame, sample_type_index};
use crate::error::ProfileError;
use crate::in_app;
use crate::model::{Format, FrameId, Profile, Sample, SampleType, StackId, Track, Unit};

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

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    name: Text<'a>,
    unit: Text<'a>,
    /// The root first.
    samples: Capped<Capped<u32, MAX_DEPTH>, MAX_SAMPLES>,
    weights: Capped<f64, MAX_SAMPLES>,
    events: Capped<Event, MAX_SAMPLES>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    frame: u32,
    at: f64,
}

#[derive(Deserialize)]
enum EventKind {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

pub fn read(content: &[u8], options: &ReadOptions) -> Result<Profile, ProfileError> {
    let json = lossy(content);
    let document: Document = parse(FORMAT, &json)?;
    let mut builder = Builder::new(&options.in_app);
    let has_files = document.shared.frames.0.iter().any(|frame| !frame.file.is_empty());
    let intern = |Frame { name, file, line }: &Frame| {
        let (name, in_app) =
            (if name.is_empty() { "(anonymous)" } else { name }, !has_files || in_app::by_source_file(file));
        builder.frame(NewFrame {
            package: file,
            name,
            file,
            line: line.map(|line| line as u32),
            in_app,
            ..NewFrame::default()
        })
    };
    let frames: Vec<_> = document.shared.frames.0.iter().map(intern).collect::<Result<_, _>>()?;

    let (mut sample_types, mut tracks) = (Vec::new(), Vec::new());
    for (number, part) in document.profiles.0.iter().enumerate() {
        let (sample_type, scale) = match &*part.unit {
            "nanoseconds" => (SampleType::wall(), 1.0),
            "microseconds" => (SampleType::wall(), 1e3),
            "milliseconds" => (SampleType::wall(), 1e6),
            "seconds" => (SampleType::wall(), 1e9),
            "bytes" => (SampleType::new("bytes", Unit::Bytes), 1.0),
            "none" | "" => (SampleType::new("samples", Unit::Samples), 1.0),
            other => {
                return Err(ProfileError::malformed(
                    FORMAT,
                    format_args!("profile {number} has the unknown unit `{other}`"),
                ));
            }
        };
        let mut reader = PartReader {
            builder: &mut builder,
            frames: &frames,
            number,
            scale,
            elapsed: 0.0,
            samples: Vec::new(),
        };
        reader.read_samples(part)?;
        reader.read_events(&part.events.0)?;
        tracks.push(Track {
            thread_id: Some(number.to_string().into()),
            thread_name: part.name.non_empty(),
            is_timeline: sample_type.unit == Unit::Ns,
            sample_type: sample_type_index(&mut sample_types, sample_type)?,
            is_bystander: false,
            samples: reader.samples,
        });
    }
    if sample_types.is_empty() {
        sample_types.push(SampleType::new("samples", Unit::Samples));
    }
    builder.finish(Format::Speedscope, sample_types, tracks)
}

struct PartReader<'a, 'b> {
    builder: &'a mut Builder<'b>,
    frames: &'a [FrameId],
    number: usize,
    scale: f64,
    /// Rounding the running total keeps fractional weights from adding up their errors.
    elapsed: f64,
    samples: Vec<Sample>,
}

impl PartReader<'_, '_> {
    fn read_samples(
        &mut self,
        Part { samples: Capped(stacks), weights: Capped(weights), .. }: &Part,
    ) -> Result<(), ProfileError> {
        if stacks.len() != weights.len() || weights.iter().any(|weight| *weight < 0.0) {
            return Err(self.error("needs one weight of 0 or more for each sample"));
        }
        for (Capped(indexes), weight) in stacks.iter().zip(weights) {
            let stack = indexes.iter().try_fold(StackId::EMPTY, |stack, &index| self.push(stack, index))?;
            self.add(stack, *weight);
        }
        Ok(())
    }

    fn read_events(&mut self, events: &[Event]) -> Result<(), ProfileError> {
        let (mut stack, mut open) = (StackId::EMPTY, Vec::new());
        for (index, event) in events.iter().enumerate() {
            let gap = event.at - events[index.saturating_sub(1)].at;
            if gap < 0.0 {
                return Err(
                    self.error(&format!("has event {index} at {}, before the one that it follows", event.at))
                );
            }
            self.add(stack, gap);
            stack = match event.kind {
                EventKind::Open => {
                    open.push((index, event.frame));
                    self.push(stack, event.frame)?
                }
                EventKind::Close if open.pop().is_some_and(|(_, frame)| frame == event.frame) => {
                    self.builder.parent(stack)
                }
                EventKind::Close => {
                    return Err(self.error(&format!(
                        "has event {index} closing frame {}, which is not the innermost open one",
                        event.frame
                    )));
                }
            };
        }
        open.last().map_or(Ok(()), |(index, frame)| {
            Err(self.error(&format!("has event {index} opening frame {frame}, which is never closed")))
        })
    }

    fn push(&mut self, stack: StackId, index: u32) -> Result<StackId, ProfileError> {
        let frame = self
            .frames
            .get(index as usize)
            .ok_or_else(|| self.error(&format!("names frame {index}, which does not exist")))?;
        self.builder.push(stack, *frame)
    }

    fn add(&mut self, stack: StackId, weight: f64) {
        let offset = self.elapsed.round() as i64;
        self.elapsed += weight * self.scale;
        self.samples.push(Sample { stack, offset, value: self.elapsed.round() as i64 - offset });
    }

    fn error(&self, problem: &str) -> ProfileError {
        ProfileError::malformed(FORMAT, format_args!("profile {} {problem}", self.number))
    }
}
