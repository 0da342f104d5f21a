//! The labels that Pyroscope's Java agent sends beside a recording, whose events refer to them by number.

use std::collections::HashMap;

use bytes::Bytes;
use prost::Message;

use super::chunk::Value;
use crate::error::ProfileError;
use crate::labels::SPAN_NAME;
use crate::unpack::unpack;

/// They are decoded whole, which takes many times their size.
const MAX_BYTES: usize = 4 << 20;

/// The agent's `LabelsSnapshot`.
#[derive(Message)]
pub struct Contexts {
    #[prost(map = "int64, message", tag = "1")]
    contexts: HashMap<i64, Context>,
    #[prost(map = "int64, string", tag = "2")]
    strings: HashMap<i64, String>,
}

/// The labels of some samples, as keys into the strings.
#[derive(PartialEq, Message)]
struct Context {
    #[prost(btree_map = "int64, int64", tag = "1")]
    labels: std::collections::BTreeMap<i64, i64>,
}

impl Contexts {
    pub fn parse(raw: &Bytes) -> Result<Self, ProfileError> {
        let mut size = raw.len();
        let unpacked = unpack(raw, &mut |more| {
            size += more;
            size <= MAX_BYTES
        });
        match unpacked {
            Ok(bytes) if size <= MAX_BYTES => {
                Self::decode(bytes).map_err(|error| ProfileError::malformed("list of labels", error))
            }
            Ok(_) | Err(ProfileError::Busy) => Err(ProfileError::TooMany("4 MiB of labels")),
            Err(error) => Err(error),
        }
    }

    /// The numbers by which an event refers to its labels and to its span's name.
    pub fn keys_of(&self, event: Value) -> [i64; 2] {
        if self.strings.is_empty() {
            return [0; 2];
        }
        ["contextId", "spanName"].map(|field| event.number(field).unwrap_or(0))
    }

    pub fn labels(&self, [context, span_name]: [i64; 2]) -> Vec<(&str, &str)> {
        let text = |key: &i64| self.strings.get(key).map(String::as_str);
        let pairs = self.contexts.get(&context).into_iter().flat_map(|context| &context.labels);
        let span_name = text(&span_name).filter(|_| span_name != 0).map(|name| (SPAN_NAME, name));
        pairs.filter_map(|(key, value)| text(key).zip(text(value))).chain(span_name).collect()
    }
}
