//! From a path on the command line to logs.

use std::collections::HashSet;
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use perftrail_bench::{Content, Log};
use perftrail_text::{MAX_TEXT_BYTES, TextError, printable};
use walkdir::WalkDir;

use crate::beside::{self, Beside};

/// A file, a folder or standard input.
pub struct Input {
    pub label: String,
    pub logs: Vec<Log>,
    pub profiles: Vec<Beside>,
}

impl Input {
    /// With `in_memory`, the bytes that are compared are the bytes that get saved, even if a file
    /// is still growing.
    pub fn open(path: &Path, in_memory: bool) -> Result<Self> {
        if path == Path::new("-") {
            if std::io::stdin().is_terminal() {
                bail!("`-` reads standard input, but nothing is piped in; pipe a log, or give its path");
            }
            let label = "standard input".to_owned();
            let content = Content::Bytes(read_bounded(std::io::stdin()).context(label.clone())?);
            return Ok(Self {
                logs: vec![Log { name: "stdin.txt".to_owned(), label: label.clone(), content }],
                label,
                profiles: Vec::new(),
            });
        }
        let (mut logs, mut seen) = (Vec::new(), HashSet::new());
        let is_hidden = |entry: &walkdir::DirEntry| {
            entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let is_for_profiles = |entry: &walkdir::DirEntry| {
            entry.depth() == 1 && entry.file_name() == beside::FOLDER && !Log::is_criterions(entry.path())
        };
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_hidden(entry) && !is_for_profiles(entry))
        {
            let entry = entry.map_err(|error| unreadable(path, &error))?;
            // A link such as `latest` must not count its log twice.
            if entry.path().canonicalize().is_ok_and(|real| !seen.insert(real)) {
                continue;
            }
            // A pipe counts only when it is named itself, as by `<(go test -bench .)`.
            if entry.file_type().is_file() || entry.depth() == 0 && !entry.file_type().is_dir() {
                let parts: Vec<_> = entry
                    .path()
                    .iter()
                    .rev()
                    .take(entry.depth().max(1))
                    .map(|part| part.to_string_lossy())
                    .collect();
                let name = printable(&parts.into_iter().rev().collect::<Vec<_>>().join("/")).into_owned();
                let label = entry.path().display().to_string();
                let content = match in_memory || !entry.file_type().is_file() {
                    true => Content::Bytes(read_file(entry.path()).with_context(|| label.clone())?),
                    false => Content::File(entry.into_path()),
                };
                logs.push(Log { name, label, content });
            }
        }
        Log::drop_byproducts(&mut logs);
        Ok(Self { label: path.display().to_string(), logs, profiles: Beside::find(path)? })
    }

    /// Several paths as one side, in memory.
    pub fn join(paths: &[PathBuf]) -> Result<Self> {
        let (mut all, mut labels, mut names) = (
            Self { label: String::new(), logs: Vec::new(), profiles: Vec::new() },
            Vec::new(),
            HashSet::new(),
        );
        for path in paths {
            let mut input = Self::open(path, true)?;
            // Each measurement numbers its pairs from 1.
            let pairs_so_far = all.logs.iter().filter_map(|log| Log::pair_in_name(&log.name)).max();
            for log in &mut input.logs {
                if let (Some(earlier), Some(pair), Some((_, rest))) =
                    (pairs_so_far, Log::pair_in_name(&log.name), log.name.split_once('/'))
                {
                    log.name = format!("pair-{:03}/{rest}", earlier.saturating_add(pair));
                }
            }
            // Files of several folders may share a name.
            while input.logs.iter().any(|log| names.contains(&log.name)) {
                input.logs.iter_mut().for_each(|log| log.name = format!("{}/{}", labels.len() + 1, log.name));
            }
            names.extend(input.logs.iter().map(|log| log.name.clone()));
            all.logs.extend(input.logs);
            all.profiles.extend(input.profiles);
            labels.push(input.label);
        }
        Ok(Self { label: labels.join(", "), ..all })
    }
}

fn unreadable(root: &Path, error: &walkdir::Error) -> anyhow::Error {
    let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
    anyhow!(
        "{}: {cause}; give a benchmark log, a folder of logs, or `-` for standard input",
        error.path().unwrap_or(root).display()
    )
}

fn read_file(path: &Path) -> Result<Bytes> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_TEXT_BYTES {
        bail!(TextError::TooLarge);
    }
    read_bounded(file)
}

fn read_bounded(source: impl Read) -> Result<Bytes> {
    let mut bytes = Vec::new();
    if source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_TEXT_BYTES {
        bail!(TextError::TooLarge);
    }
    Ok(bytes.into())
}
