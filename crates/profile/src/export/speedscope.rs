//! To speedscope, with a profile for each thread and the samples in order.

use serde::Serialize;
use serde_json::json;

use crate::model::{Profile, Selection, Unit};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    r#type: &'static str,
    name: &'a str,
    unit: &'static str,
    start_value: i64,
    end_value: i64,
    samples: Vec<Vec<u32>>,
    weights: Vec<i64>,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    exporter: &'static str,
    shared: serde_json::Value,
    profiles: Vec<Part<'a>>,
}

pub fn speedscope(profile: &Profile, selection: &Selection) -> std::io::Result<Vec<u8>> {
    let unit = match profile.sample_types[selection.sample_type].unit {
        Unit::Ns => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Objects | Unit::Samples => "none",
    };
    let mut profiles = Vec::new();
    for (track, samples) in profile.select(selection) {
        let name = track.thread_name.as_deref().or(track.thread_id.as_deref()).unwrap_or("profile");
        let mut part = Part {
            r#type: "sampled",
            name,
            unit,
            start_value: 0,
            end_value: 0,
            samples: Vec::new(),
            weights: Vec::new(),
        };
        for run in Vec::from_iter(samples).chunk_by(|a, b| a.stack == b.stack) {
            let mut stack: Vec<_> = profile
                .frames_of(run[0].stack)
                .map(|frame| profile.frames[frame.0 as usize].function)
                .collect();
            stack.reverse();
            part.samples.push(stack);
            part.weights.push(run.iter().map(|sample| sample.value).sum());
        }
        if part.weights.iter().any(|weight| *weight < 0) {
            return Err(std::io::Error::other(
                "speedscope cannot show the negative values of a diff; export pprof instead",
            ));
        }
        part.end_value = part.weights.iter().sum();
        profiles.push(part);
    }
    let frames = profile.functions.iter().map(|info| {
        let file = if info.file.is_empty() { &info.function.package } else { &info.file };
        json!({"name": info.function.name, "file": file, "line": info.line})
    });
    let shared = json!({"frames": Vec::from_iter(frames)});
    Ok(serde_json::to_vec(&Document {
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: "perftrail",
        shared,
        profiles,
    })?)
}
