//! What Julia's `BenchmarkTools.save` writes. Times are nanoseconds.

use serde::Deserialize;
use serde_json::Value;

use super::json_shape::Members;
use super::sink::{Namesakes, Sink};
use crate::environment::Aspect;
use crate::error::ReadError;
use crate::identity::Identity;
use crate::metric::{ALLOCATED_BYTES, ALLOCATIONS};

/// The name of a trial that was saved outside of any group.
const UNNAMED: &str = "trial";

/// The versions, and the values that were saved.
#[derive(Deserialize)]
pub struct Saved(Value, Vec<Typed>);

/// A value's type, such as `BenchmarkGroup`, and its fields.
#[derive(Deserialize)]
struct Typed(String, Fields);

#[derive(Deserialize)]
struct Fields {
    /// A group's members. The keys `1` and `"1"` are written alike.
    data: Option<Members<Typed>>,
    /// A `Trial` has every sample.
    #[serde(default)]
    times: Vec<Option<f64>>,
    /// A `TrialEstimate` has one figure, and does not say which.
    #[serde(default)]
    time: Value,
    #[serde(default)]
    memory: Value,
    #[serde(default)]
    allocs: Value,
}

pub fn read(Saved(versions, values): Saved, sink: &mut Sink) -> Result<(), ReadError> {
    sink.describe_environment(Aspect::Runtime, versions["Julia"].as_str().map(|it| format!("Julia {it}")));
    let mut namesakes = Namesakes::default();
    for (position, value) in values.into_iter().enumerate() {
        read_value("", value, ("/1", position), &mut namesakes, sink)?;
    }
    Ok(())
}

/// `path` names the value's groups, whereas `parent` and `position` say where it is in the document.
fn read_value(
    path: &str,
    value: Typed,
    (parent, position): (&str, usize),
    namesakes: &mut Namesakes,
    sink: &mut Sink,
) -> Result<(), ReadError> {
    let Typed(kind, fields) = value;
    if let Some(Members(members)) = fields.data {
        let group = format!("{parent}/{position}/1/data");
        for (position, (key, member)) in members.into_iter().enumerate() {
            let path = if path.is_empty() { key } else { format!("{path}/{key}") };
            read_value(&path, member, (&group, position), namesakes, sink)?;
        }
    }
    // Parameters and judgements are no measurements.
    if !matches!(kind.trim_start_matches("BenchmarkTools."), "Trial" | "TrialEstimate") {
        return Ok(());
    }
    let name = namesakes.name(Identity::new(if path.is_empty() { UNNAMED } else { path }), sink)?;
    sink.enter(parent, [position]);
    sink.add_samples_or(&name, "ns", fields.times, fields.time.as_f64())?;
    for (unit, count) in [(ALLOCATED_BYTES, fields.memory), (ALLOCATIONS, fields.allocs)] {
        count.as_f64().map_or(Ok(()), |count| sink.add_count(&name, unit, count))?;
    }
    Ok(())
}
