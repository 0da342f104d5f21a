//! One input file, wherever its bytes are.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::PathBuf;

use bytes::Bytes;
use perftrail_text::{Lines, TextError, check_size};

use crate::formats::roachprod;

#[derive(Debug, Clone)]
pub struct Log {
    /// The path below the folder that was given, or the file's own name. It may name a package.
    pub name: String,
    /// How messages refer to the log.
    pub label: String,
    pub content: Content,
}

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

    /// What the name adds to the content. Logs that agree in both give the same results.
    pub fn meaning_of_name(name: &str) -> String {
        roachprod::Role::of(name).to_string()
    }

    pub fn lines(&self) -> Result<Lines<'static>, TextError> {
        let (source, size) = self.content.open().map_err(TextError::Io)?;
        check_size(source, size)?;
        Lines::new(self.content.open().map_err(TextError::Io)?.0)
    }
}

impl Content {
    /// The raw bytes, and how many there are.
    pub fn open(&self) -> std::io::Result<(Box<dyn Read + Send>, u64)> {
        Ok(match self {
            Content::File(path) => (Box::new(File::open(path)?), path.metadata()?.len()),
            Content::Bytes(bytes) => (Box::new(Cursor::new(bytes.clone())), bytes.len() as u64),
        })
    }
}
