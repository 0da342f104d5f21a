//! The first pass over a pprof file: its tables, its strings and its sample types.

use std::borrow::Cow;

use perftrail_text::excerpt;
use prost::Message;

use super::pprof_meaning::Habits;
use super::pprof_messages::{self as proto, LOCATION_TAG, SAMPLE_TAG, fields};
use crate::error::ProfileError;
use crate::limits::{MAX_DEPTH, MAX_SAMPLE_TYPES, TOO_MANY_SAMPLE_TYPES};
use crate::sample_type::{SampleType, Unit};

pub const FORMAT: &str = "pprof file";
const MAX_TABLE_ENTRIES: usize = 4_000_000;
/// The largest sample or location. It is enough for the deepest stack that is allowed, and bounds the memory
/// that decoding one message can take.
const MAX_MESSAGE_BYTES: usize = 32 * MAX_DEPTH;

/// A file's string table as text, with invalid bytes replaced.
pub struct Strings<'a>(Vec<Cow<'a, str>>);

/// Where one sample type's value is in each sample.
pub struct Column {
    /// The position among a sample's values.
    pub index: usize,
    /// The factor from the file's unit to the sample type's.
    pub scale: i64,
}

impl<'a> Strings<'a> {
    pub fn new(tables: &'a proto::Profile) -> Self {
        Self(tables.string_table.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect())
    }

    /// An index beyond the table gives the empty string.
    pub fn get(&self, index: u64) -> &str {
        self.0.get(index as usize).map_or("", |text| text)
    }
}

impl proto::Function {
    pub fn name_in<'a>(&self, strings: &'a Strings) -> &'a str {
        let names = [strings.get(self.name), strings.get(self.system_name)];
        names.into_iter().find(|name| !name.is_empty()).unwrap_or("(unknown)")
    }
}

/// Decodes everything but the samples, and checks that all fields, the samples included, are complete.
pub fn read_tables(content: &[u8]) -> Result<proto::Profile, ProfileError> {
    let mut tables = proto::Profile::default();
    let mut entries = 0;
    for field in fields(content) {
        let field = field.map_err(|offset| {
            ProfileError::malformed(FORMAT, format_args!("the field at byte {offset} is incomplete"))
        })?;
        if matches!(field.tag, SAMPLE_TAG | LOCATION_TAG) && field.payload.len() > MAX_MESSAGE_BYTES {
            return Err(ProfileError::TooDeep);
        }
        if field.tag == SAMPLE_TAG {
            continue;
        }
        tables.merge(field.whole).map_err(|error| ProfileError::malformed(FORMAT, error))?;
        // A location counts once for each of its lines.
        entries += match tables.location.last() {
            Some(location) if field.tag == LOCATION_TAG => location.line.len().max(1),
            _ => 1,
        };
        if entries > MAX_TABLE_ENTRIES {
            return Err(ProfileError::TooMany("4 million strings, functions and locations"));
        }
    }
    if tables.string_table.is_empty() {
        return Err(ProfileError::malformed(FORMAT, "it has no string table"));
    }
    Ok(tables)
}

/// Gives the sample types, with the default first, and the column of each.
pub fn read_sample_types(
    tables: &proto::Profile,
    strings: &Strings,
    habits: &Habits,
) -> Result<(Vec<SampleType>, Vec<Column>), ProfileError> {
    let value_types = &tables.sample_type;
    if value_types.len() > MAX_SAMPLE_TYPES {
        return Err(TOO_MANY_SAMPLE_TYPES);
    }
    let Some(default) = default_column(tables, strings) else {
        return Err(ProfileError::malformed(FORMAT, "it has no sample type"));
    };
    let others = (0..value_types.len()).filter(|&index| index != default);

    let mut sample_types = Vec::<SampleType>::new();
    let mut columns = Vec::new();
    for index in std::iter::once(default).chain(others) {
        let stated_name = strings.get(value_types[index].name);
        let (unit, scale) = unit_and_scale(stated_name, strings.get(value_types[index].unit));
        let mut sample_type = habits.interpret(SampleType::new(&excerpt(stated_name, 100), unit));
        // A name must pick one column.
        if sample_types.iter().any(|earlier| earlier.name == sample_type.name) {
            sample_type.name += &format!("_{index}");
        }
        sample_types.push(sample_type);
        columns.push(Column { index, scale });
    }
    Ok((sample_types, columns))
}

/// The column that the file names as its default, or else the last, as in pprof itself.
fn default_column(tables: &proto::Profile, strings: &Strings) -> Option<usize> {
    let value_types = &tables.sample_type;
    if tables.default_sample_type != 0 {
        let name = strings.get(tables.default_sample_type);
        if let Some(index) = value_types.iter().position(|value_type| strings.get(value_type.name) == name) {
            return Some(index);
        }
    }
    value_types.len().checked_sub(1)
}

fn unit_and_scale(name: &str, unit: &str) -> (Unit, i64) {
    match unit {
        "nanoseconds" | "ns" => (Unit::Ns, 1),
        "microseconds" | "us" => (Unit::Ns, 1_000),
        "milliseconds" | "ms" => (Unit::Ns, 1_000_000),
        "seconds" | "s" => (Unit::Ns, 1_000_000_000),
        "bytes" | "By" => (Unit::Bytes, 1),
        "kilobytes" => (Unit::Bytes, 1024),
        // Go gives `alloc_objects` and `samples` the same unit, `count`.
        _ if unit == "objects" || name.contains("objects") => (Unit::Objects, 1),
        _ => (Unit::Samples, 1),
    }
}
