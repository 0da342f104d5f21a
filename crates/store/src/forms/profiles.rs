//! The stored forms in the heads of a segment's records.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perftrail_model::{self as model, Convert, mirror};
use perftrail_profile as profile;
use serde::{Deserialize, Serialize};

use super::stored::{Stored, stored};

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
    /// The first release has none, and kept Pyroscope's only within `sender`.
    labels: Option<profile::Labels>,
    declared: Declared,
    #[serde(with = "hex")]
    jfr_labels: Vec<u8>,
    is_scraped: bool,
}

impl Stored for model::ProfileOverrides {
    type Form = ProfileOverrides;
}

impl Convert<ProfileOverrides> for model::ProfileOverrides {
    fn convert(&self) -> ProfileOverrides {
        let Self {
            service,
            environment,
            release,
            at,
            until,
            sender,
            in_app,
            counts,
            labels,
            declared,
            jfr_labels,
            is_scraped,
        } = self.clone();
        ProfileOverrides {
            service,
            environment,
            release,
            at,
            until,
            sender,
            in_app,
            is_scraped,
            counts: counts.convert(),
            labels: Some(labels),
            declared: declared.convert(),
            jfr_labels: jfr_labels.into(),
        }
    }
}

impl Convert<model::ProfileOverrides> for ProfileOverrides {
    fn convert(&self) -> model::ProfileOverrides {
        let overrides = model::ProfileOverrides {
            service: self.service.clone(),
            environment: self.environment.clone(),
            release: self.release.clone(),
            at: self.at,
            until: self.until,
            sender: self.sender.clone(),
            in_app: self.in_app.clone(),
            counts: self.counts.convert(),
            labels: self.labels.clone().unwrap_or_default(),
            declared: self.declared.convert(),
            jfr_labels: self.jfr_labels.clone().into(),
            is_scraped: self.is_scraped,
        };
        let (None, Some(sender)) = (&self.labels, &self.sender) else { return overrides };
        let labels: Vec<_> = sender.split(',').filter_map(|label| label.split_once('=')).collect();
        overrides.with_senders_labels(&labels)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Declared {
    kind: Option<String>,
    is_delta: bool,
    is_averaged: bool,
    types: BTreeMap<String, DeclaredType>,
}
mirror!(struct Declared = profile::Declared { kind, is_delta, is_averaged, types });

#[derive(Serialize, Deserialize)]
struct DeclaredType {
    display_name: Option<String>,
    meaning: Meaning,
}
mirror!(struct DeclaredType = profile::DeclaredType { display_name, meaning });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Meaning {
    Flow,
    Snapshot,
    Total,
}
mirror!(enum Meaning = profile::Meaning { Flow, Snapshot, Total });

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
mirror!(struct SampleType = profile::SampleType { name, unit } without { meaning });

/// Is also kept with a change in production.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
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
