//! One input file, wherever its bytes are.
//!
//! The methods that know one harness's file names are in that harness's file under `formats`.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use bytes::Bytes;
use perftrail_text::{Lines, TextError, check_size};

use crate::error::ReadError;
use crate::warning::Place;

/// A file that a benchmark run wrote, in any format, and not yet read.
#[derive(Debug, Clone)]
pub struct Log {
    /// The path below the folder that was given, or the file's own name. It may name a package.
    pub name: String,
    /// How messages refer to the log.
    pub label: String,
    pub content: Content,
}

/// Where the bytes of a log are. Either kind can be read more than once.
#[derive(Debug, Clone)]
pub enum Content {
    /// A regular file, streamed so that memory does not grow with its size.
    File(PathBuf),
    Bytes(Bytes),
}

impl Log {
    pub fn from_bytes(name: &str, bytes: impl Into<Bytes>) -> Self {
        Self { name: name.to_owned(), label: name.to_owned(), content: Content::Bytes(bytes.into()) }
    }

    /// The N of a name that starts with the folder `pair-N`.
    ///
    /// The logs in such a folder are one process, which ran next to that of the other side's `pair-N`.
    pub fn pair_in_name(name: &str) -> Option<u32> {
        let (number, _) = name.strip_prefix("pair-")?.split_once('/')?;
        number.parse().ok()
    }

    /// The whole text at once, cleaned as [`Lines`] does it.
    pub fn text(&self) -> Result<String, TextError> {
        let mut lines = self.lines()?.of_any_length();
        let mut text = String::new();
        while let Some((_, line)) = lines.next_line()? {
            text.extend([&line, "\n"]);
        }
        Ok(text)
    }

    /// Starts reading, unless the text is over the size limit.
    pub fn lines(&self) -> Result<Lines<'static>, TextError> {
        let (source, size) = self.content.open().map_err(TextError::Io)?;
        check_size(source, size)?;
        let (source, _) = self.content.open().map_err(TextError::Io)?;
        Lines::new(source)
    }

    pub(crate) fn place(&self, line: Option<u64>) -> Place {
        Place { file: self.label.as_str().into(), line }
    }

    pub(crate) fn error(&self, cause: TextError) -> ReadError {
        ReadError::Text { file: self.label.clone(), cause }
    }
}

impl Content {
    /// The raw bytes, and how many there are.
    pub fn open(&self) -> io::Result<(Box<dyn Read + Send>, u64)> {
        match self {
            Self::File(path) => Ok((Box::new(File::open(path)?), path.metadata()?.len())),
            Self::Bytes(bytes) => Ok((Box::new(Cursor::new(bytes.clone())), bytes.len() as u64)),
        }
    }
}
