//! Looks into JSON without reading it whole, to tell whose it is.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::results::MAX_SERIES;

/// The members of an object in their order. Unlike a map, it keeps a key that comes twice.
pub struct Members<T>(pub Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Members<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor(PhantomData))
    }
}

struct MembersVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for MembersVisitor<T> {
    type Value = Members<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members<T>, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = map.next_entry()? {
            members.push(member);
        }
        Ok(Members(members))
    }
}

/// One member of a list or an object, parsed, with its place in the document.
pub struct Member<'a, T> {
    /// The path of the list or the object.
    pub parent: &'a str,
    pub position: usize,
    /// It is empty in a list.
    pub key: &'a str,
    pub value: T,
}

/// The outer level of an object or a list. A list's items have empty keys, and any other value has no members.
#[derive(Default)]
pub struct Shape<'a> {
    pub is_list: bool,
    pub members: Vec<(String, &'a RawValue)>,
    /// It has more members than a run may have series. The rest are not kept, to bound the memory.
    pub is_partial: bool,
}

struct ShapeVisitor;

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shape<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape<'de>, A::Error> {
        let mut shape = Shape { is_list: true, ..Shape::default() };
        while let Some(item) = list.next_element()? {
            shape.push(String::new(), item);
        }
        Ok(shape)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape<'de>, A::Error> {
        let mut shape = Shape::default();
        while let Some((key, value)) = map.next_entry()? {
            shape.push(key, value);
        }
        Ok(shape)
    }
}

impl<'de> Deserialize<'de> for Shape<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor)
    }
}

impl<'a> Shape<'a> {
    pub fn parse(json: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }

    fn push(&mut self, key: String, value: &'a RawValue) {
        self.is_partial = self.members.len() == MAX_SERIES;
        if !self.is_partial {
            self.members.push((key, value));
        }
    }

    pub fn of(value: &'a RawValue) -> Self {
        Self::parse(value.get().as_bytes()).unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub fn raw(&self, key: &str) -> Option<&'a RawValue> {
        self.members.iter().find(|(own, _)| own == key).map(|(_, value)| *value)
    }

    pub fn get(&self, key: &str) -> Self {
        self.raw(key).map(Self::of).unwrap_or_default()
    }

    pub fn first(&self) -> Self {
        self.children().next().unwrap_or_default()
    }

    pub fn children(&self) -> impl Iterator<Item = Self> {
        self.members.iter().map(|(_, value)| Self::of(value))
    }
}

/// A value as part of a name or a message, so a string is without its quotes.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A number, which shell scripts often write as a string.
pub fn as_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}
