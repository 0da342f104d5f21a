//! What the JSON formats share: telling them apart, and lenient, bounded fields.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::error::ProfileError;

pub enum JsonKind {
    Sentry,
    V8,
    Speedscope,
    Envelope,
    Broken(serde_json::Error),
}

impl JsonKind {
    /// Reads only up to the first key that gives the format away.
    pub fn of(content: &[u8]) -> Option<Self> {
        if !starts_object(content) {
            return None;
        }
        let mut kind = None;
        let outcome = serde_json::Deserializer::from_slice(content).deserialize_map(KeySniffer(&mut kind));
        let has_item_header = || {
            let mut lines = content.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
            lines
                .nth(1)
                .is_some_and(|line| starts_object(line) && memchr::memmem::find(line, b"\"type\"").is_some())
        };
        kind.or_else(|| outcome.err().map(Self::Broken))
            .or_else(|| has_item_header().then_some(Self::Envelope))
    }
}

/// Tells JSON from a folded stack such as PHP's `{main};run 3`.
pub fn starts_object(content: &[u8]) -> bool {
    content
        .trim_ascii_start()
        .strip_prefix(b"{")
        .is_some_and(|rest| matches!(rest.trim_ascii_start().first(), Some(b'"' | b'}')))
}

struct KeySniffer<'a>(&'a mut Option<JsonKind>);

impl<'de> Visitor<'de> for KeySniffer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            *self.0 = match &*key {
                "profile" | "chunk_id" | "sampled_profile" => Some(JsonKind::Sentry),
                "nodes" | "timeDeltas" => Some(JsonKind::V8),
                "shared" | "profiles" => Some(JsonKind::Speedscope),
                _ => None,
            };
            if self.0.is_some() {
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// Replaces invalid bytes, which profilers copy from symbol tables.
pub fn lossy(content: &[u8]) -> Cow<'_, str> {
    str::from_utf8(content).map_or_else(|_| String::from_utf8_lossy(content), Cow::Borrowed)
}

pub fn parse<'a, T: Deserialize<'a>>(format: &str, json: &'a str) -> Result<T, ProfileError> {
    serde_json::from_str(json).map_err(|error| match error.to_string() {
        problem if problem.starts_with(OVER_THE_CAP) => ProfileError::Malformed(format!(
            "{problem}; limit the profiler's stack depth, or profile a shorter time"
        )),
        problem => ProfileError::malformed(format, problem),
    })
}

const OVER_THE_CAP: &str = "a list is longer than the limit";

/// A list of at most `MAX` entries: `{},` is three bytes of input, but far more in memory.
pub struct Capped<T, const MAX: usize>(pub Vec<T>);

impl<T, const MAX: usize> Default for Capped<T, MAX> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>, const MAX: usize> Deserialize<'de> for Capped<T, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListVisitor<T, const MAX: usize>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>, const MAX: usize> Visitor<'de> for ListVisitor<T, MAX> {
            type Value = Capped<T, MAX>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::new();
                while let Some(entry) = list.next_element()? {
                    if entries.len() == MAX {
                        return Err(de::Error::custom(format_args!(
                            "{OVER_THE_CAP} of {} entries",
                            perftrail_text::grouped(MAX as u64)
                        )));
                    }
                    entries.push(entry);
                }
                Ok(Capped(entries))
            }
        }

        deserializer.deserialize_seq(ListVisitor(PhantomData))
    }
}

/// A string, borrowed where it has no escapes. SDKs also write ids as numbers, and nothing as null.
#[derive(Default, Clone)]
pub struct Text<'a>(pub Cow<'a, str>);

impl Text<'_> {
    pub fn non_empty(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0.to_string())
    }
}

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextVisitor;

        impl<'de> Visitor<'de> for TextVisitor {
            type Value = Cow<'de, str>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string or a number")
            }

            fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
                Ok(text.into())
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(text.to_owned().into())
            }

            fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
                Ok(number.to_string().into())
            }

            fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
                Ok(number.to_string().into())
            }

            fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
                Ok(number.to_string().into())
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok("".into())
            }
        }

        deserializer.deserialize_any(TextVisitor).map(Text)
    }
}
