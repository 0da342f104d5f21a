//! One input file, wherever its bytes are.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::PathBuf;

use bytes::Bytes;
use perftrail_text::{Lines, TextError, check_size};

use crate::formats::{criterion, roachprod};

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
        let pair = Self::pair_in_name(name).map_or(String::new(), |pair| format!(" of pair {pair}"));
        format!("{}{pair}", roachprod::Role::of(name))
    }

    /// The logs in a folder `pair-N` are one process, which ran next to that of the other side's `pair-N`.
    pub fn pair_in_name(name: &str) -> Option<u32> {
        name.strip_prefix("pair-")?.split_once('/')?.0.parse().ok()
    }

    /// Whether Criterion keeps its results in this folder.
    pub fn is_criterions(folder: &std::path::Path) -> bool {
        let has_results = |folder: &std::path::Path| folder.join(criterion::DESCRIPTION).exists();
        let below = |folder: std::path::PathBuf| {
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
        };
        has_results(folder)
            || below(folder.to_owned())
                .any(|function| has_results(&function) || below(function).any(|value| has_results(&value)))
    }

    /// Drops what Criterion's folder holds besides its latest samples.
    pub fn drop_byproducts(logs: &mut Vec<Self>) {
        if logs.iter().any(criterion::is_description) {
            logs.retain(|log| !criterion::is_byproduct(&log.name));
        }
    }

    pub fn text(&self) -> Result<String, TextError> {
        let (mut lines, mut text) = (self.lines()?.of_any_length(), String::new());
        while let Some((_, line)) = lines.next_line()? {
            text.extend([&line, "\n"]);
        }
        Ok(text)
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
