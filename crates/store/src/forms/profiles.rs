//! The stored forms in the heads of a segment's records.

use jiff::Timestamp;
use perftrail_model::{self as model, mirror};
use perftrail_profile as profile;
use serde::{Deserialize, Serialize};

use super::stored::stored;

/// Is kept with each profile, so that reading it again gives the same rows.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProfileOverrides {
    service: Option<String>,
    environment: Option<String>,
    release: Option<String>,
    at: Option<Timestamp>,
    until: Option<Timestamp>,
    sender: Option<String>,
    in_app: Vec<String>,
    counts: Option<Counts>,
}
stored!(struct ProfileOverrides = model::ProfileOverrides {
    service, environment, release, at, until, sender, in_app, counts,
});

/// Is kept with a folded profile. Its text is also a part of that profile's id.
#[derive(Serialize, Deserialize)]
pub struct Counts {
    #[serde(flatten)]
    sample_type: SampleType,
    scale: f64,
    one_per_line: bool,
}
stored!(struct Counts = profile::Counts { sample_type, scale, one_per_line });

#[derive(Serialize, Deserialize)]
struct SampleType {
    #[serde(rename = "sample_type")]
    name: String,
    unit: Unit,
}
mirror!(struct SampleType = profile::SampleType { name, unit });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Unit {
    Ns,
    Bytes,
    Objects,
    Samples,
}
mirror!(enum Unit = profile::Unit { Ns, Bytes, Objects, Samples });

/// All that is kept of a transaction: its record has no body.
#[derive(Serialize, Deserialize)]
pub struct Span {
    id: String,
    profiler_id: String,
    thread_id: Option<String>,
    transaction: String,
    start: i64,
    end: i64,
}
stored!(struct Span = profile::Span { id, profiler_id, thread_id, transaction, start, end });
