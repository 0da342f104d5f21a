//! github-action-benchmark's custom JSON: a list of names, units and values.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sink::Sink;
use crate::error::ReadError;
use crate::metric::{Better, Metric};
use crate::unit::UnitFacts;

/// One item of the list, which is one result. `pkg` and `better` are perftrail's own additions.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub unit: String,
    /// A number, which shell scripts often write as a string.
    pub value: Value,
    #[serde(default)]
    pub pkg: String,
    pub better: Option<Better>,
}

impl Entry {
    pub fn number(&self) -> Option<f64> {
        self.value.as_f64().or_else(|| self.value.as_str()?.trim().parse().ok())
    }
}

pub fn read(entries: Vec<Entry>, sink: &mut Sink) -> Result<(), ReadError> {
    let mut first_units = HashMap::default();
    for entry in &entries {
        let pkg = if entry.pkg.is_empty() { sink.pkg } else { &entry.pkg };
        let mut sink = Sink { pkg, ..sink.reborrow() };
        if let Some(better) = entry.better {
            sink.describe_series(&entry.name, &entry.unit, UnitFacts::direction(better));
        }
        let kind = (&entry.pkg, &entry.name, Metric::of(&entry.unit).base);
        if *first_units.entry(kind).or_insert(&entry.unit) != &entry.unit {
            sink.describe_series(
                &entry.name,
                &entry.unit,
                UnitFacts { stands_alone: true, ..UnitFacts::default() },
            );
        }
        sink.add_summary(&entry.name, &entry.unit, entry.number())?;
    }
    Ok(())
}
