//! Reads the part of Python's `marshal` format that cProfile writes: numbers, texts, tuples and dictionaries.

use std::borrow::Cow;

use crate::error::ProfileError;

pub const FORMAT: &str = "cProfile file";
/// A type's code has this bit if the value may be referred to later.
pub const REFERABLE: u8 = 0x80;
const MAX_VALUES: usize = 10_000_000;
/// cProfile's own values lie four deep.
const MAX_NESTING: usize = 8;

/// An index into [`Values`]. A value that the file refers to again is there once.
pub type ValueId = u32;

/// One value. A dictionary is a list of its keys and values in turn.
pub enum Value<'a> {
    Number(f64),
    Text(Cow<'a, str>),
    List(Box<[ValueId]>),
}

/// All the values of a file.
pub struct Values<'a> {
    all: Vec<Value<'a>>,
    /// The values that can be referred to. One that is still being read is `None`.
    referable: Vec<Option<ValueId>>,
    content: &'a [u8],
    offset: usize,
}

impl<'a> Values<'a> {
    /// Also returns the outermost value.
    pub fn parse(content: &'a [u8]) -> Result<(Self, ValueId), ProfileError> {
        let mut values = Self { all: Vec::new(), referable: Vec::new(), content, offset: 0 };
        let root = values.read(0)?;
        if values.offset < content.len() {
            return Err(values.damage("more follows its end, as when files are joined"));
        }
        Ok((values, root))
    }

    pub fn list(&self, id: ValueId) -> Option<&[ValueId]> {
        if let Value::List(members) = &self.all[id as usize] { Some(members) } else { None }
    }

    pub fn number(&self, id: ValueId) -> Option<f64> {
        if let Value::Number(number) = self.all[id as usize] { Some(number) } else { None }
    }

    pub fn text(&self, id: ValueId) -> Option<&str> {
        if let Value::Text(text) = &self.all[id as usize] { Some(text) } else { None }
    }

    fn read(&mut self, depth: usize) -> Result<ValueId, ProfileError> {
        if depth > MAX_NESTING {
            return Err(self.damage("its values are nested too deeply"));
        }
        let [code] = self.take()?;
        if code == b'r' {
            let position = self.length()?;
            return self
                .referable
                .get(position)
                .copied()
                .flatten()
                .ok_or_else(|| self.damage("a reference is wrong"));
        }
        let slot = self.referable.len();
        if code & REFERABLE != 0 {
            self.referable.push(None);
        }
        let value = self.read_plain(code & !REFERABLE, depth)?;
        if self.all.len() == MAX_VALUES {
            return Err(ProfileError::TooMany("10 million values"));
        }
        let id = self.all.len() as ValueId;
        self.all.push(value);
        if code & REFERABLE != 0 {
            self.referable[slot] = Some(id);
        }
        Ok(id)
    }

    fn read_plain(&mut self, code: u8, depth: usize) -> Result<Value<'a>, ProfileError> {
        let length = match code {
            b'i' => return Ok(Value::Number(i32::from_le_bytes(self.take()?).into())),
            b'g' => return Ok(Value::Number(f64::from_le_bytes(self.take()?))),
            b'l' => return self.read_long(),
            b'{' => return self.read_dictionary(depth),
            b')' | b'z' | b'Z' => usize::from(self.take::<1>()?[0]),
            b'(' | b'a' | b'A' | b'u' | b't' | b's' => self.length()?,
            _ => return Err(self.damage("a value is of a kind that cProfile does not write")),
        };
        if matches!(code, b'(' | b')') {
            return Ok(Value::List((0..length).map(|_| self.read(depth + 1)).collect::<Result<_, _>>()?));
        }
        Ok(Value::Text(String::from_utf8_lossy(self.bytes(length)?)))
    }

    /// A number beyond 32 bits has digits of 15 bits, the lowest first. Only counts of calls get so large.
    fn read_long(&mut self) -> Result<Value<'a>, ProfileError> {
        let digits = i32::from_le_bytes(self.take()?).unsigned_abs() as usize;
        let (digits, _) = self.bytes(2 * digits)?.as_chunks();
        let number =
            digits.iter().rfold(0.0, |high, digit| high * 32768.0 + f64::from(u16::from_le_bytes(*digit)));
        Ok(Value::Number(number))
    }

    fn read_dictionary(&mut self, depth: usize) -> Result<Value<'a>, ProfileError> {
        let mut members = Vec::new();
        while self.content.get(self.offset) != Some(&b'0') {
            members.extend([self.read(depth + 1)?, self.read(depth + 1)?]);
        }
        self.offset += 1;
        Ok(Value::List(members.into()))
    }

    fn length(&mut self) -> Result<usize, ProfileError> {
        Ok(u32::from_le_bytes(self.take()?) as usize)
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], ProfileError> {
        let bytes = self.bytes(N)?;
        Ok(std::array::from_fn(|index| bytes[index]))
    }

    fn bytes(&mut self, length: usize) -> Result<&'a [u8], ProfileError> {
        let bytes = self.content[self.offset..].get(..length).ok_or_else(|| self.damage("it ends early"))?;
        self.offset += length;
        Ok(bytes)
    }

    fn damage(&self, problem: &str) -> ProfileError {
        ProfileError::malformed(FORMAT, format_args!("at byte {}, {problem}", self.offset))
    }
}
