//! The first pass over a pprof file: its tables and its strings.

use std::borrow::Cow;

use prost::Message;

use super::pprof_messages::{self as proto, LOCATION_TAG, SAMPLE_TAG, fields};
use crate::error::ProfileError;
use crate::limits::MAX_DEPTH;

pub const FORMAT: &str = "pprof file";
const MAX_TABLE_ENTRIES: usize = 4_000_000;
/// The largest sample or location. It is enough for the deepest stack that is allowed, and bounds the memory
/// that decoding one message can take.
const MAX_MESSAGE_BYTES: usize = 32 * MAX_DEPTH;

/// A file's string table as text, with invalid bytes replaced.
pub struct Strings<'a>(Vec<Cow<'a, str>>);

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
