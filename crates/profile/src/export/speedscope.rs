//! Exports to speedscope, with a profile for each thread and the samples in order.

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{Profile, Sample, Selection, StackId};
use crate::sample_type::Unit;

/// A whole speedscope file.
#[derive(Serialize)]
struct Document<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    exporter: &'static str,
    shared: Value,
    profiles: Vec<SampledProfile<'a>>,
}

/// The samples of one thread.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SampledProfile<'a> {
    r#type: &'static str,
    name: &'a str,
    unit: &'static str,
    start_value: i64,
    end_value: i64,
    /// The stack of each sample as indexes into the shared frames, the root first.
    samples: Vec<Vec<u32>>,
    weights: Vec<i64>,
}

/// Writes a speedscope file. It fails for negative values, which speedscope cannot show.
pub fn speedscope(profile: &Profile, selection: &Selection) -> std::io::Result<Vec<u8>> {
    let unit = match profile.sample_types[selection.sample_type].unit {
        Unit::Ns => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Objects | Unit::Samples => "none",
    };
    let mut profiles = Vec::new();
    for (track, samples) in profile.select(selection) {
        let samples: Vec<Sample> = samples.collect();
        let mut stacks = Vec::new();
        let mut weights = Vec::<i64>::new();
        // Consecutive samples of one stack look the same as one long sample, and that makes a smaller file.
        for run in samples.chunk_by(|a, b| a.stack == b.stack) {
            stacks.push(functions_from_root(profile, run[0].stack));
            weights.push(run.iter().map(|sample| sample.value).sum());
        }
        if weights.iter().any(|weight| *weight < 0) {
            return Err(std::io::Error::other(
                "speedscope cannot show the negative values of a diff; export pprof instead",
            ));
        }
        profiles.push(SampledProfile {
            r#type: "sampled",
            name: track.thread_name.as_deref().or(track.thread_id.as_deref()).unwrap_or("profile"),
            unit,
            start_value: 0,
            end_value: weights.iter().sum(),
            samples: stacks,
            weights,
        });
    }
    let document = Document {
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: "perftrail",
        shared: json!({"frames": shared_frames(profile)}),
        profiles,
    };
    Ok(serde_json::to_vec(&document)?)
}

fn functions_from_root(profile: &Profile, stack: StackId) -> Vec<u32> {
    let mut functions: Vec<_> = profile.frames_of(stack).map(|frame| profile.frame(frame).function).collect();
    functions.reverse();
    functions
}

/// A frame of speedscope's for each function, at the function's own index.
fn shared_frames(profile: &Profile) -> Vec<Value> {
    let frames = profile.functions.iter().map(|info| {
        let file = if info.file.is_empty() { &info.function.package } else { &info.file };
        json!({"name": info.function.name, "file": file, "line": info.line})
    });
    frames.collect()
}
