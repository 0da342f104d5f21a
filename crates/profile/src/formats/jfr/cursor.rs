//! Reads the numbers and texts of a recording.

use std::borrow::Cow;

use crate::limits::MAX_NAME_BYTES;

/// A place in a chunk. Each read moves it on, or gives `None` at the chunk's end.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

/// A text as it is written.
pub enum Text<'a> {
    Inline(Cow<'a, str>),
    /// Its key in the pool of strings.
    Pooled(i64),
}

impl<'a> Cursor<'a> {
    pub fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    /// LEB128, except that a ninth byte has eight bits.
    pub fn number(&mut self) -> Option<i64> {
        let mut number = 0;
        for shift in (0..56).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= i64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        Some(number | i64::from(*self.0.split_off_first()?) << 56)
    }

    /// The number of things that follow, each of which takes at least a byte.
    pub fn count(&mut self) -> Option<usize> {
        usize::try_from(self.number()?).ok().filter(|count| *count <= self.0.len())
    }

    /// A long text is cut, since no name is kept whole beyond that.
    pub fn text(&mut self) -> Option<Text<'a>> {
        const NULL: u8 = 0;
        const EMPTY: u8 = 1;
        const POOLED: u8 = 2;
        const UTF_8: u8 = 3;
        const UTF_16: u8 = 4;
        const LATIN_1: u8 = 5;

        let text = match *self.0.split_off_first()? {
            NULL | EMPTY => "".into(),
            POOLED => return Some(Text::Pooled(self.number()?)),
            UTF_8 => String::from_utf8_lossy(self.counted_bytes()?),
            LATIN_1 => self.counted_bytes()?.iter().map(|byte| char::from(*byte)).collect(),
            UTF_16 => {
                let units: Option<Vec<_>> = (0..self.count()?).map(|_| Some(self.number()? as u16)).collect();
                let units = units?;
                String::from_utf16_lossy(&units[..units.len().min(MAX_NAME_BYTES)]).into()
            }
            _ => return None,
        };
        Some(Text::Inline(text))
    }

    fn counted_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        Some(&self.bytes(length)?[..length.min(MAX_NAME_BYTES)])
    }
}
