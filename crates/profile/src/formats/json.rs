//! What the JSON formats share: telling them apart, and lenient, bounded fields.
//!
//! serde's errors reach the user, and name the struct that was expected. So renaming a struct that a
//! format deserialises changes a message.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use crate::error::ProfileError;

/// How the error of a list that is too long begins, by which [`parse`] tells it from damage.
const OVER_THE_CAP: &str = "a list is longer than the limit";
/// A list is a trace if an event's key `ph` comes within this many bytes.
const SNIFFED_LIST_BYTES: usize = 1 << 16;

/// The format of content that starts as JSON.
pub enum JsonKind {
    Sentry,
    V8,
    Speedscope,
    TraceEvents,
    Firefox,
    Envelope,
    /// It is valid JSON, but no key is one of a profile.
    Foreign,
    /// The JSON turned out invalid before any key gave its format away.
    Broken(serde_json::Error),
}

impl JsonKind {
    /// Reads only up to the first key that gives the format away. Gives `None` for what is no JSON.
    pub fn of(content: &[u8]) -> Option<Self> {
        if let Some(first_member) = content.trim_ascii_start().strip_prefix(b"[")
            && starts_object(first_member)
        {
            let start = &first_member[..first_member.len().min(SNIFFED_LIST_BYTES)];
            let is_trace = memchr::memmem::find(start, b"\"ph\"").is_some();
            return Some(if is_trace { Self::TraceEvents } else { Self::Foreign });
        }
        if !starts_object(content) {
            return None;
        }
        let mut kind = None;
        let outcome = serde_json::Deserializer::from_slice(content).deserialize_map(KeySniffer(&mut kind));
        // Stopping at a key makes the parser report an error, which then means nothing.
        if kind.is_some() {
            return kind;
        }
        match outcome {
            Err(error) => Some(Self::Broken(error)),
            Ok(()) if has_item_header(content) => Some(Self::Envelope),
            Ok(()) => Some(Self::Foreign),
        }
    }

    /// The format that a top-level key gives away.
    fn by_key(key: &str) -> Option<Self> {
        match key {
            "profile" | "chunk_id" | "sampled_profile" => Some(Self::Sentry),
            "nodes" | "timeDeltas" | "head" => Some(Self::V8),
            "traceEvents" => Some(Self::TraceEvents),
            "meta" | "libs" | "threads" => Some(Self::Firefox),
            "shared" | "profiles" => Some(Self::Speedscope),
            _ => None,
        }
    }
}

/// The offset of the first line that starts a JSON object, or a list of them.
pub fn find_json_line(text: &str) -> Option<usize> {
    let line_ends = memchr::memchr_iter(b'\n', text.as_bytes());
    let mut line_starts = std::iter::once(0).chain(line_ends.map(|end| end + 1));
    line_starts.find(|&start| {
        let line = text[start..].trim_start_matches([' ', '\t']);
        line.starts_with(['{', '[']) && starts_object(line.strip_prefix('[').unwrap_or(line).as_bytes())
    })
}

/// Tells JSON from a folded stack such as PHP's `{main};run 3`.
fn starts_object(content: &[u8]) -> bool {
    let Some(rest) = content.trim_ascii_start().strip_prefix(b"{") else { return false };
    matches!(rest.trim_ascii_start().first(), Some(b'"' | b'}'))
}

/// An envelope's first line may be just `{}`, but its second is an item's header, which has a `type`.
fn has_item_header(content: &[u8]) -> bool {
    let mut lines = content.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let Some(second) = lines.nth(1) else { return false };
    starts_object(second) && memchr::memmem::find(second, b"\"type\"").is_some()
}

/// A visitor that skips through an object's entries until a key gives the format away, and stores that.
struct KeySniffer<'a>(&'a mut Option<JsonKind>);

impl<'de> Visitor<'de> for KeySniffer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            *self.0 = JsonKind::by_key(&key);
            if key == "profile" {
                // Sentry's profiles and the answers of V8's inspector both have this key.
                return map.next_value_seed(InnerSniffer(self.0));
            }
            if self.0.is_some() {
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// Looks at the first key within `profile`, and corrects the format if that is one of V8's.
struct InnerSniffer<'a>(&'a mut Option<JsonKind>);

impl<'de> DeserializeSeed<'de> for InnerSniffer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for InnerSniffer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if map
            .next_key::<Text>()?
            .is_some_and(|key| ["nodes", "head", "startTime", "endTime"].contains(&&*key))
        {
            *self.0 = Some(JsonKind::V8);
        }
        Ok(())
    }
}

/// The content as text. Invalid bytes, which profilers copy from symbol tables, are replaced.
pub fn lossy(content: &[u8]) -> Cow<'_, str> {
    // The strict check is much the faster one, and nearly always passes.
    str::from_utf8(content).map_or_else(|_| String::from_utf8_lossy(content), Cow::Borrowed)
}

/// Parses a whole document. `format` names the kind of file in an error.
pub fn parse<'a, T: Deserialize<'a>>(format: &str, json: &'a str) -> Result<T, ProfileError> {
    serde_json::from_str(json).map_err(|error| {
        let problem = error.to_string();
        if problem.starts_with(OVER_THE_CAP) {
            ProfileError::Malformed(format!(
                "{problem}; limit the profiler's stack depth, or profile a shorter time"
            ))
        } else {
            ProfileError::malformed(format, problem)
        }
    })
}

/// A list that fails to parse beyond `MAX` entries: `{},` is three bytes of input, but far more in memory.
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

/// A lenient string, borrowed from the input unless it has escapes. It also accepts a number, as which some
/// SDKs write ids, and null, which becomes empty.
#[derive(Default, Clone)]
pub struct Text<'a>(pub Cow<'a, str>);

impl Text<'_> {
    pub fn non_empty(&self) -> Option<String> {
        if self.0.is_empty() { None } else { Some(self.0.to_string()) }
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
