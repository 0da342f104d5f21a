//! github-action-benchmark's custom JSON: a list of names, units and values.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json_shape::as_number;
use super::sink::Sink;
use crate::error::ReadError;
use crate::metric::{Better, Metric};
use crate::unit::UnitFacts;

/// One item of the list, which is one result. `pkg` and `better` are perftrail's own additions.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub unit: String,
    pub value: Value,
    #[serde(default)]
    pub pkg: String,
    pub better: Option<Better>,
}

impl Entry {
    pub fn number(&self) -> Option<f64> {
        as_number(&self.value)
    }
}

pub fn read(entries: Vec<Entry>, sink: &mut Sink) -> Result<(), ReadError> {
    let mut first_units = HashMap::default();
    for (position, entry) in entries.iter().enumerate() {
        sink.enter("", [position]);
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
