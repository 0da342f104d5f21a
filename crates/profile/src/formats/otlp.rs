//! Reads OpenTelemetry's profiles, by making a pprof file of each.
//!
//! The profiles of a request share one dictionary, but each is stored and expires on its own. The protocol
//! also still changes between versions, whereas a stored pprof file will always be readable.

use std::collections::BTreeMap;

use bytes::Bytes;
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use perftrail_text::excerpt;
use prost::Message;

use super::contents::{Contents, Item};
use super::options::ReadOptions;
use super::otlp_messages::{self as otlp, AnyValue, Dictionary, Value, ValueType};
use super::pprof;
use super::pprof_messages::{self as proto, fields};
use crate::error::ProfileError;
use crate::labels::Labels;
use crate::limits::{MAX_DEPTH, MAX_LABEL_CHARS};
use crate::sample_type::{SampleType, Unit};
use crate::unpack::MAX_PROFILE_BYTES;

const MAX_PROFILES: usize = 10_000;
/// The most fields of one message, each of which takes some memory however short it is.
const MAX_FIELDS: usize = 4_000_000;
/// The largest message that is decoded whole.
const MAX_ENTRY_BYTES: usize = 100 * MAX_DEPTH;

/// It has just two fields, both of them messages. pprof has those too, but also a table of strings.
pub fn is_otlp(content: &[u8]) -> bool {
    let tags = || fields(content).map(|field| field.map_or(0, |field| field.tag));
    let has_strings = |dictionary| fields(dictionary).flatten().any(|field| field.tag == 5);
    tags().all(|tag| matches!(tag, 1 | 2))
        && fields(content).flatten().any(|field| field.tag == 2 && has_strings(field.payload))
}

pub fn read(content: &Bytes, options: &ReadOptions) -> Result<Contents, ProfileError> {
    let request: otlp::Request = decode_list(content)?;
    let dictionary = decode_list(&request.dictionary)?;
    let mut contents = Contents::default();
    let mut room = MAX_PROFILE_BYTES;
    for resource in &request.resource_profiles {
        let resource: otlp::ResourceProfiles = decode_list(resource)?;
        let resource_labels = resource_labels(&dictionary, &resource.resource)?;
        for scope in &resource.scope_profiles {
            for profile in decode_list::<otlp::ScopeProfiles>(scope)?.profiles {
                if contents.items.len() == MAX_PROFILES {
                    return Err(ProfileError::TooMany("10,000 profiles in a request"));
                }
                let profile: otlp::Profile = decode_list(&profile)?;
                let mut converter = Converter::new(&dictionary, &mut room);
                let mut labels = resource_labels.clone();
                for &index in &profile.attributes {
                    labels.extend(converter.attribute(index)?);
                }
                converter.spend(labels.iter().map(|(key, value)| key.len() + value.len()).sum())?;
                let payload = converter.convert(&profile)?;
                let profile = pprof::read(&payload, options, &mut contents.notices, None)?;
                contents.items.push(Item { profile, payload: Some(payload), labels });
            }
        }
    }
    Ok(contents)
}

fn resource_labels(dictionary: &Dictionary, resource: &Bytes) -> Result<Labels, ProfileError> {
    let mut labels = BTreeMap::new();
    for attribute in decode::<otlp::Resource>(resource)?.attributes {
        let key = match attribute.key_index {
            0 => excerpt(&attribute.key, MAX_LABEL_CHARS),
            index => label_text(dictionary, index)?,
        };
        labels.extend(value_text(dictionary, attribute.value)?.map(|value| (key, value)));
    }
    Ok(labels)
}

/// Writes one profile as pprof, with only those entries of the dictionary that it uses. An entry's id there
/// is its index plus one.
struct Converter<'a> {
    dictionary: &'a Dictionary,
    /// How many more bytes all the profiles of the request may take.
    room: &'a mut usize,
    written: Vec<u8>,
    strings: IndexSet<Bytes, RandomState>,
    locations: HashSet<u32>,
    functions: HashSet<u32>,
    mappings: HashSet<u32>,
}

impl<'a> Converter<'a> {
    fn new(dictionary: &'a Dictionary, room: &'a mut usize) -> Self {
        Self {
            dictionary,
            room,
            written: Vec::new(),
            strings: IndexSet::from_iter([Bytes::new()]),
            locations: HashSet::default(),
            functions: HashSet::default(),
            mappings: HashSet::default(),
        }
    }

    fn convert(mut self, profile: &otlp::Profile) -> Result<Bytes, ProfileError> {
        let own_type = profile.sample_type.ok_or_else(|| broken("a profile has no sample type"))?;
        let mut sample_type = vec![self.value_type(own_type)?];
        // A count of samples is a time too, once it is multiplied by the time between two.
        let unit_of = |value_type: ValueType| label_text(self.dictionary, value_type.unit);
        let period = match profile.period_type.filter(|_| profile.period > 0) {
            Some(period_type) if unit_of(own_type)? == "count" && unit_of(period_type)? == "nanoseconds" => {
                sample_type.push(self.value_type(period_type)?);
                Some(profile.period)
            }
            _ => None,
        };
        // In pprof, a snapshot with a duration would pass for Go's difference of two.
        let is_snapshot =
            SampleType::new(&label_text(self.dictionary, own_type.name)?, Unit::Samples).is_snapshot();
        self.write(proto::Profile {
            sample_type,
            time_nanos: profile.time_unix_nano as i64,
            duration_nanos: if is_snapshot { 0 } else { profile.duration_nano as i64 },
            ..proto::Profile::default()
        })?;
        for sample in &profile.samples {
            self.write_sample(decode_list(sample)?, period)?;
        }
        let string_table = std::mem::take(&mut self.strings).into_iter().collect();
        self.write(proto::Profile { string_table, ..proto::Profile::default() })?;
        Ok(self.written.into())
    }

    fn write_sample(&mut self, sample: otlp::Sample, period: Option<i64>) -> Result<(), ProfileError> {
        let value = match (&sample.values[..], sample.timestamps.len()) {
            ([], 0) => return Err(broken("a sample has neither a value nor a time")),
            ([], times) => times as i64,
            (values, _) => values.iter().fold(0_i64, |sum, value| sum.saturating_add(*value)),
        };
        let mut label = Vec::new();
        for index in sample.attributes {
            if let Some((key, value)) = self.attribute(index)? {
                label.push(proto::Label {
                    key: self.intern(key.into())?,
                    text: self.intern(value.into())?,
                    number: 0,
                });
            }
        }
        let stack: otlp::Stack = self.entry(&self.dictionary.stacks, sample.stack)?;
        let location_id =
            stack.locations.into_iter().map(|index| self.location(index)).collect::<Result<_, _>>()?;
        let value = [value].into_iter().chain(period.map(|period| period.saturating_mul(value))).collect();
        self.write(proto::Profile {
            sample: vec![proto::Sample { location_id, value, label }],
            ..Default::default()
        })
    }

    fn location(&mut self, index: u32) -> Result<u64, ProfileError> {
        let id = u64::from(index) + 1;
        if self.locations.insert(index) {
            let otlp::Location { mapping, address, lines } = self.entry(&self.dictionary.locations, index)?;
            let mut line = Vec::new();
            for frame in lines {
                line.push(proto::Line { function_id: self.function(frame.function)?, line: frame.line });
            }
            let location = proto::Location { id, mapping_id: self.mapping(mapping)?, address, line };
            self.write(proto::Profile { location: vec![location], ..proto::Profile::default() })?;
        }
        Ok(id)
    }

    fn function(&mut self, index: u32) -> Result<u64, ProfileError> {
        let id = u64::from(index) + 1;
        if self.functions.insert(index) {
            let found: otlp::Function = self.entry(&self.dictionary.functions, index)?;
            let function = proto::Function {
                id,
                name: self.string(found.name)?,
                system_name: self.string(found.system_name)?,
                filename: self.string(found.filename)?,
                start_line: found.start_line,
            };
            self.write(proto::Profile { function: vec![function], ..proto::Profile::default() })?;
        }
        Ok(id)
    }

    fn mapping(&mut self, index: u32) -> Result<u64, ProfileError> {
        let id = u64::from(index) + 1;
        if self.mappings.insert(index) {
            let found: otlp::Mapping = self.entry(&self.dictionary.mappings, index)?;
            let mapping = proto::Mapping { id, filename: self.string(found.filename)?, ..Default::default() };
            self.write(proto::Profile { mapping: vec![mapping], ..proto::Profile::default() })?;
        }
        Ok(id)
    }

    fn attribute(&mut self, index: u32) -> Result<Option<(String, String)>, ProfileError> {
        let otlp::Attribute { key, value } = self.entry(&self.dictionary.attributes, index)?;
        let key = label_text(self.dictionary, key)?;
        Ok(value_text(self.dictionary, value)?.map(|value| (key, value)))
    }

    fn value_type(&mut self, ValueType { name, unit }: ValueType) -> Result<proto::ValueType, ProfileError> {
        Ok(proto::ValueType { name: self.string(name)?, unit: self.string(unit)? })
    }

    fn string(&mut self, index: u32) -> Result<u64, ProfileError> {
        self.intern(raw_entry(&self.dictionary.strings, index)?)
    }

    fn intern(&mut self, text: Bytes) -> Result<u64, ProfileError> {
        self.spend(text.len() / 16)?;
        Ok(self.strings.insert_full(text).0 as u64)
    }

    fn entry<T: Message + Default>(&mut self, table: &[Bytes], index: u32) -> Result<T, ProfileError> {
        let bytes = raw_entry(table, index)?;
        self.spend(1 + bytes.len() / 16)?;
        decode(&bytes)
    }

    /// Protobuf messages that follow each other read as one.
    fn write(&mut self, part: proto::Profile) -> Result<(), ProfileError> {
        self.spend(part.encoded_len())?;
        self.written.extend(part.encode_to_vec());
        Ok(())
    }

    /// Many samples can refer to one large entry, so looking at it costs some room too.
    fn spend(&mut self, bytes: usize) -> Result<(), ProfileError> {
        *self.room = self.room.checked_sub(bytes).ok_or(ProfileError::TooLarge)?;
        Ok(())
    }
}

/// Index 0 means none, even if the sender has left the table's empty first entry out.
fn raw_entry(table: &[Bytes], index: u32) -> Result<Bytes, ProfileError> {
    let entry = table.get(index as usize).cloned().or((index == 0).then(Bytes::new));
    entry.ok_or_else(|| broken(&format!("it refers to entry {index} of a table that has {}", table.len())))
}

fn label_text(dictionary: &Dictionary, index: u32) -> Result<String, ProfileError> {
    let bytes = raw_entry(&dictionary.strings, index)?;
    Ok(excerpt(&String::from_utf8_lossy(&bytes[..bytes.len().min(8 * MAX_LABEL_CHARS)]), MAX_LABEL_CHARS))
}

/// None for a list, a map or the like.
fn value_text(dictionary: &Dictionary, value: Option<AnyValue>) -> Result<Option<String>, ProfileError> {
    Ok(match value.and_then(|any| any.value) {
        Some(Value::Text(text)) => Some(excerpt(&text, MAX_LABEL_CHARS)),
        Some(Value::TextIndex(index)) => Some(label_text(dictionary, index)?),
        Some(Value::Flag(flag)) => Some(flag.to_string()),
        Some(Value::Number(number)) => Some(number.to_string()),
        None => None,
    })
}

fn decode<T: Message + Default>(bytes: &Bytes) -> Result<T, ProfileError> {
    if bytes.len() > MAX_ENTRY_BYTES {
        return Err(ProfileError::TooMany("1 MB for a stack, an attribute or a resource"));
    }
    decode_list(bytes)
}

fn decode_list<T: Message + Default>(bytes: &Bytes) -> Result<T, ProfileError> {
    if fields(bytes).nth(MAX_FIELDS).is_some() {
        return Err(ProfileError::TooMany("4 million entries in a list"));
    }
    T::decode(bytes.clone()).map_err(|error| broken(&error.to_string()))
}

fn broken(problem: &str) -> ProfileError {
    ProfileError::Malformed(format!(
        "it is not OpenTelemetry's profiles: {}; send version 1.10 or later of the protocol, in protobuf",
        excerpt(problem, 200)
    ))
}
