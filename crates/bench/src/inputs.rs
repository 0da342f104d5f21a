//! Finds the logs in a file, a folder or a stream.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use perftrail_text::{MAX_TEXT_BYTES, TextError, printable};
use walkdir::{DirEntry, WalkDir};

use crate::formats::{criterion_folder, gungraun};
use crate::log::{Content, Log};

/// The folder among a side's logs that holds its profiles, and so no logs.
pub const PROFILES_FOLDER: &str = "profiles";

/// The logs of one side of a comparison. Their names are unique.
#[derive(Debug, Default)]
pub struct LogSet {
    /// How messages refer to the whole set: usually the path that the user gave.
    pub label: String,
    pub logs: Vec<Log>,
    /// Where Criterion's folder has more runs than the one that was taken by default: how to pick one.
    pub choice: Option<String>,
}

/// A file, folder or stream whose logs could not be got.
#[derive(Debug, thiserror::Error)]
#[error("{label}: {problem}")]
pub struct InputError {
    label: String,
    problem: String,
}

impl LogSet {
    /// Finds the logs at `path`, and leaves regular files on disk, to be streamed when they are read.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::find(path, false)
    }

    /// Finds the logs at `path`, and reads them into memory. That way the bytes that are compared are the
    /// bytes that get saved, even if a file is still growing.
    pub fn load(path: &Path) -> Result<Self, InputError> {
        Self::find(path, true)
    }

    /// Reads standard input to its end, as one log.
    pub fn from_stdin() -> Result<Self, InputError> {
        let label = "standard input".to_owned();
        let bytes = read_bounded(io::stdin()).map_err(|error| InputError::new(&label, error))?;
        let log = Log { name: "stdin.txt".to_owned(), label: label.clone(), content: Content::Bytes(bytes) };
        Ok(Self { label, logs: vec![log], choice: None })
    }

    /// Makes one side of several sets, renaming logs where they would clash.
    pub fn join(sets: Vec<Self>) -> Self {
        let mut labels = Vec::new();
        let mut joined: Vec<Log> = Vec::new();
        let mut names = HashSet::new();
        let mut first_choice = None;
        for (position, Self { label, mut logs, choice }) in (1..).zip(sets) {
            if let Some(last_pair) = joined.iter().filter_map(|log| Log::pair_in_name(&log.name)).max() {
                renumber_pairs(&mut logs, last_pair);
            }
            // Files of several folders may share a name.
            while logs.iter().any(|log| names.contains(&log.name)) {
                for log in &mut logs {
                    log.name = format!("{position}/{}", log.name);
                }
            }
            names.extend(logs.iter().map(|log| log.name.clone()));
            joined.extend(logs);
            labels.push(label);
            first_choice = first_choice.or(choice);
        }
        Self { label: labels.join(", "), logs: joined, choice: first_choice }
    }

    fn find(given: &Path, in_memory: bool) -> Result<Self, InputError> {
        let (path, wanted_run) = split_run_name(given);
        let mut logs = Vec::new();
        let mut real_paths = HashSet::new();
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_hidden(entry) && !holds_profiles(entry)) {
            let entry = entry.map_err(|error| InputError::of_walk(path, &error))?;
            // A link such as `latest` must not count its log twice.
            if entry.path().canonicalize().is_ok_and(|real_path| !real_paths.insert(real_path)) {
                continue;
            }
            let is_regular = entry.file_type().is_file();
            // A pipe counts only when it is named itself, as by `<(go test -bench .)`.
            let is_named_stream = entry.depth() == 0 && !entry.file_type().is_dir();
            if !is_regular && !is_named_stream {
                continue;
            }
            let name = log_name(&entry);
            let label = entry.path().display().to_string();
            let content = if is_regular && !in_memory {
                Content::File(entry.into_path())
            } else {
                Content::Bytes(read_file(entry.path()).map_err(|error| InputError::new(&label, error))?)
            };
            logs.push(Log { name, label, content });
        }
        let label = given.display().to_string();
        gungraun::drop_byproducts(&mut logs);
        let choice = criterion_folder::keep_one_run(&mut logs, path, wanted_run)
            .map_err(|problem| InputError::new(&label, problem))?;
        Ok(Self { label, logs, choice })
    }
}

/// Splits `target/criterion@main` into Criterion's folder and the name of a baseline that it has saved.
fn split_run_name(given: &Path) -> (&Path, Option<&str>) {
    match given.to_str().and_then(|text| text.rsplit_once('@')) {
        Some((folder, run)) if !given.exists() && Path::new(folder).is_dir() => {
            (Path::new(folder), Some(run))
        }
        _ => (given, None),
    }
}

impl InputError {
    fn new(label: &str, problem: impl ToString) -> Self {
        Self { label: label.to_owned(), problem: problem.to_string() }
    }

    fn of_walk(root: &Path, error: &walkdir::Error) -> Self {
        let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
        Self {
            label: error.path().unwrap_or(root).display().to_string(),
            problem: format!("{cause}; give a benchmark log, a folder of logs, or `-` for standard input"),
        }
    }
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// Criterion names its folders after benchmark groups, so one of them may be called `profiles` too.
fn holds_profiles(entry: &DirEntry) -> bool {
    entry.depth() == 1 && entry.file_name() == PROFILES_FOLDER && !Log::is_criterions(entry.path())
}

/// The path below the folder that was given, or the name of a file that was given itself.
fn log_name(entry: &DirEntry) -> String {
    let last_parts = entry.path().iter().rev().take(entry.depth().max(1));
    let mut parts: Vec<_> = last_parts.map(|part| part.to_string_lossy()).collect();
    parts.reverse();
    printable(&parts.join("/")).into_owned()
}

/// Each measurement numbers its pairs from 1, so those of a further one have to count on from `last_pair`.
fn renumber_pairs(logs: &mut [Log], last_pair: u32) {
    for log in logs {
        if let Some(pair) = Log::pair_in_name(&log.name)
            && let Some((_, rest)) = log.name.split_once('/')
        {
            log.name = format!("pair-{:03}/{rest}", last_pair.saturating_add(pair));
        }
    }
}

fn read_file(path: &Path) -> io::Result<Bytes> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_TEXT_BYTES {
        return Err(io::Error::other(TextError::TooLarge));
    }
    read_bounded(file)
}

fn read_bounded(source: impl Read) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::other(TextError::TooLarge));
    }
    Ok(bytes.into())
}
