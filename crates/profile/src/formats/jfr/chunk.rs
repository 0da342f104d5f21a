//! One chunk of a recording: its header, its events, and the constants that they refer to.
//!
//! Nothing is decoded ahead. A [`Value`] is a place in the chunk, and a field is found by skipping those
//! before it, so memory does not grow with what a recording holds beside its samples.

use std::borrow::Cow;
use std::cell::Cell;

use foldhash::HashMap;

use super::cursor::{Cursor, Text};
use super::metadata::{Class, Field, Layout, read_classes};
use crate::error::ProfileError;

pub const MAGIC: &[u8] = b"FLR\0";
const HEADER_BYTES: usize = 68;
const METADATA_EVENT: i64 = 0;
const CONSTANTS_EVENT: i64 = 1;
const MAX_CONSTANTS: usize = 5_000_000;
const MAX_NESTING: usize = 16;
/// Classes can be described so that skipping one takes for ever. Real recordings need under 10 steps a byte.
const STEPS_PER_BYTE: usize = 100;

/// A chunk whose classes and constants are known.
pub struct Chunk<'a> {
    /// In nanoseconds since 1970.
    pub start: i64,
    pub duration: i64,
    pub ticks_per_second: i64,
    events: &'a [u8],
    classes: HashMap<i64, Class>,
    /// By class and key.
    constants: HashMap<(i64, i64), Cursor<'a>>,
    steps_left: Cell<usize>,
}

/// An event, a constant or a field of one.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    chunk: &'a Chunk<'a>,
    pub class: i64,
    at: Cursor<'a>,
}

pub fn damage(problem: &str) -> ProfileError {
    ProfileError::malformed("JFR recording", problem)
}

impl<'a> Chunk<'a> {
    /// Takes the next chunk off the front of `rest`.
    pub fn take(rest: &mut &'a [u8]) -> Result<Self, ProfileError> {
        let header = rest.first_chunk::<HEADER_BYTES>().filter(|header| header.starts_with(MAGIC));
        let header = header.ok_or_else(|| damage("a chunk has no header"))?;
        let major = u16::from_be_bytes([header[4], header[5]]);
        let has_short_numbers = header[HEADER_BYTES - 1] & 1 == 1;
        if major != 2 || !has_short_numbers {
            return Err(ProfileError::Unsupported(format!(
                "it has version {major} of JFR's format, or a variant that is not known; record with OpenJDK 8u272 or later"
            )));
        }
        let (numbers, _) = header[8..].as_chunks();
        let [size, _constants, metadata, start, duration, _start_ticks, ticks_per_second] =
            std::array::from_fn(|index| i64::from_be_bytes(numbers[index]));
        let bytes =
            rest.split_off(..size as usize).filter(|bytes| bytes.len() > HEADER_BYTES && metadata > 0);
        let bytes =
            bytes.ok_or_else(|| damage("a chunk is unfinished, as while the JVM is still recording"))?;

        let metadata = bytes.get(metadata as usize..).and_then(|mut rest| take_event(&mut rest));
        let classes =
            metadata.filter(|(class, _)| *class == METADATA_EVENT).and_then(|(_, it)| read_classes(it));
        let mut chunk = Self {
            start,
            duration,
            ticks_per_second,
            events: &bytes[HEADER_BYTES..],
            classes: classes.ok_or_else(|| damage("its description of types cannot be read"))?,
            constants: HashMap::default(),
            steps_left: Cell::new(STEPS_PER_BYTE * bytes.len()),
        };
        chunk.find_constants()?;
        Ok(chunk)
    }

    pub fn class_id(&self, name: &str) -> Option<i64> {
        self.classes.iter().filter(|(_, class)| class.name == name).map(|(id, _)| *id).min()
    }

    pub fn events(&'a self) -> impl Iterator<Item = Value<'a>> {
        let mut rest = self.events;
        std::iter::from_fn(move || take_event(&mut rest)).map(|(class, at)| Value { chunk: self, class, at })
    }

    /// A constant of this chunk that a field of another chunk's event refers to.
    pub fn constant_for(&'a self, event: Value, field: &str) -> Option<Value<'a>> {
        let (field, mut at) = event.find(field)?;
        self.constant(field.class, at.number()?)
    }

    /// Fails if any value could not be read because the steps ran out.
    pub fn check_steps(&self) -> Result<(), ProfileError> {
        if self.steps_left.get() == 0 {
            Err(damage("its types refer to each other without end"))
        } else {
            Ok(())
        }
    }

    /// A constant may come after the events that use it, so all are found first.
    fn find_constants(&mut self) -> Result<(), ProfileError> {
        let mut rest = self.events;
        while !rest.is_empty() {
            let (class, event) = take_event(&mut rest).ok_or_else(|| damage("an event has a wrong size"))?;
            if class == CONSTANTS_EVENT && self.add_constants(event).is_none() {
                return Err(match self.constants.len() {
                    MAX_CONSTANTS => ProfileError::TooMany("5 million constants"),
                    _ => damage("a pool of constants cannot be read"),
                });
            }
        }
        Ok(())
    }

    fn add_constants(&mut self, mut event: Cursor<'a>) -> Option<()> {
        let [_start, _duration, _previous] = [event.number()?, event.number()?, event.number()?];
        let _kind = event.bytes(1)?;
        for _ in 0..event.count()? {
            let class = event.number()?;
            for _ in 0..event.count()? {
                if self.constants.len() == MAX_CONSTANTS {
                    return None;
                }
                self.constants.insert((class, event.number()?), event);
                self.skip_value(class, &mut event, 0)?;
            }
        }
        Some(())
    }

    fn skip_value(&self, class: i64, at: &mut Cursor, depth: usize) -> Option<()> {
        let class = self.classes.get(&class).filter(|_| depth < MAX_NESTING)?;
        let before = at.0.len();
        match class.layout {
            Layout::Bytes(length) => drop(at.bytes(length)?),
            Layout::Number => drop(at.number()?),
            Layout::Text => drop(at.text()?),
            Layout::Fields => {
                class.fields.iter().try_for_each(|field| self.skip_field(field, at, depth + 1))?;
                return self.spend(1);
            }
        }
        self.spend(before - at.0.len())
    }

    fn skip_field(&self, field: &Field, at: &mut Cursor, depth: usize) -> Option<()> {
        for _ in 0..if field.is_list { at.count()? } else { 1 } {
            if field.is_pooled {
                at.number()?;
                self.spend(1)?;
            } else {
                self.skip_value(field.class, at, depth)?;
            }
        }
        self.spend(1)
    }

    fn spend(&self, steps: usize) -> Option<()> {
        self.steps_left.set(self.steps_left.get().saturating_sub(steps));
        (self.steps_left.get() > 0).then_some(())
    }

    fn constant(&'a self, class: i64, key: i64) -> Option<Value<'a>> {
        Some(Value { chunk: self, class, at: *self.constants.get(&(class, key))? })
    }
}

/// Takes an event off the front of `rest`, and gives its class and its fields.
fn take_event<'a>(rest: &mut &'a [u8]) -> Option<(i64, Cursor<'a>)> {
    let size = usize::try_from(Cursor(rest).number()?).ok()?;
    let mut event = Cursor(rest.split_off(..size)?);
    event.number()?;
    Some((event.number()?, event))
}

impl<'a> Value<'a> {
    /// The field's value, or `None` if there is no such field or it is null.
    pub fn get(self, name: &str) -> Option<Self> {
        let (field, mut at) = self.find(name)?;
        if field.is_pooled {
            return self.chunk.constant(field.class, at.number()?);
        }
        Some(Self { class: field.class, at, ..self })
    }

    /// A field that is a number, or else its key in a pool.
    pub fn number(self, name: &str) -> Option<i64> {
        self.find(name)?.1.number()
    }

    /// A field that is a text, or a constant that only wraps one, such as a symbol.
    pub fn text(self, name: &str) -> Option<Cow<'a, str>> {
        let mut value = self.get(name)?;
        for _ in 0..MAX_NESTING {
            let class = self.chunk.classes.get(&value.class)?;
            let Layout::Text = class.layout else {
                value = value.get(&class.fields.first()?.name)?;
                continue;
            };
            let mut after = value.at;
            let text = after.text()?;
            self.chunk.spend((value.at.0.len() - after.0.len()) / 16)?;
            match text {
                Text::Inline(text) => return Some(text),
                Text::Pooled(key) => value = self.chunk.constant(value.class, key)?,
            }
        }
        None
    }

    /// The members of a field that is a list of values, and how many there are.
    pub fn list(self, name: &str) -> Option<(usize, impl Iterator<Item = Self>)> {
        let (field, mut at) = self.find(name).filter(|(field, _)| field.is_list && !field.is_pooled)?;
        let count = at.count()?;
        let members = (0..count).map_while(move |_| {
            let member = Self { class: field.class, at, ..self };
            self.chunk.skip_value(field.class, &mut at, 0)?;
            Some(member)
        });
        Some((count, members))
    }

    fn find(self, name: &str) -> Option<(&'a Field, Cursor<'a>)> {
        let fields = &self.chunk.classes.get(&self.class)?.fields;
        self.chunk.spend(fields.len() / 8)?;
        let position = fields.iter().position(|field| field.name == name)?;
        let mut at = self.at;
        fields[..position].iter().try_for_each(|field| self.chunk.skip_field(field, &mut at, 0))?;
        Some((&fields[position], at))
    }
}
