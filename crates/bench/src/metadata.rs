//! What was measured, where and when.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use perftrail_text::{TimeError, parse_instant};
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::quote;

const MAX_VALUE_BYTES: usize = 1024;
const MAX_TAGS: usize = 64;
/// The commit times, in Unix seconds, that can be published. InfluxDB counts nanoseconds in 64 bits.
const PUBLISHABLE_SECONDS: Range<i64> = 0..9_000_000_000;

/// Names that InfluxDB or the published schema already use, beside those of [`Field`].
const RESERVED_TAGS: [&str; 11] = [
    "name",
    "unit",
    "pkg",
    "time",
    "low",
    "center",
    "high",
    "p",
    "upload-time",
    "baseline-median",
    "experiment-median",
];

/// The description of a run: which code was measured, on what machine, and when.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Metadata {
    pub repository: Option<String>,
    pub branch: Option<String>,
    /// The commit that the experiment measured.
    pub commit: Option<String>,
    pub baseline_commit: Option<String>,
    /// The commit that the benchmarks' own code came from.
    pub benchmarks_commit: Option<String>,
    pub commit_time: Option<Timestamp>,
    pub run_time: Option<Timestamp>,
    /// The operating system, as Go spells it.
    pub goos: Option<String>,
    /// The processor architecture, as Go spells it.
    pub goarch: Option<String>,
    pub machine_type: Option<String>,
    pub cpu: Option<String>,
    /// Further labels. Runs with different tags have separate histories.
    pub tags: BTreeMap<String, String>,
}

/// One of the fixed fields of [`Metadata`], for code that treats them all alike.
///
/// A field's name is its flag. Each `serialize` adds what logs and roachprod-microbench call it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Field {
    Repository,
    Branch,
    #[strum(to_string = "commit", serialize = "experiment-commit")]
    Commit,
    BaselineCommit,
    BenchmarksCommit,
    #[strum(to_string = "commit-time", serialize = "experiment-commit-time")]
    CommitTime,
    #[strum(to_string = "run-time", serialize = "upload-time")]
    RunTime,
    Goos,
    Goarch,
    #[strum(to_string = "machine-type", serialize = "machine")]
    MachineType,
    Cpu,
}

/// The reason why a run's metadata cannot be saved or published.
#[derive(Debug, thiserror::Error)]
pub enum MetadataError {
    #[error("saving and publishing need to know more about the run; give {}", list_flags(.0))]
    Missing(Vec<Field>),
    #[error(transparent)]
    Time(#[from] TimeError),
    #[error("{key}: {problem}")]
    Invalid { key: String, problem: &'static str },
}

fn list_flags(fields: &[Field]) -> String {
    let flags: Vec<_> = fields.iter().map(|field| field.flag()).collect();
    flags.join(", ")
}

impl Field {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    /// Finds a field by its flag's name, or by a name that logs use for it.
    pub fn named(key: &str) -> Option<Self> {
        key.parse().ok()
    }

    pub fn json_key(self) -> String {
        self.key().replace('-', "_")
    }

    /// The name of the field's flag, such as `commit-time`.
    pub fn key(self) -> &'static str {
        self.into()
    }

    fn flag(self) -> String {
        format!("--{}", self.key())
    }
}

impl Metadata {
    pub fn get(&self, field: Field) -> Option<String> {
        match field {
            Field::Repository => self.repository.clone(),
            Field::Branch => self.branch.clone(),
            Field::Commit => self.commit.clone(),
            Field::BaselineCommit => self.baseline_commit.clone(),
            Field::BenchmarksCommit => self.benchmarks_commit.clone(),
            Field::CommitTime => self.commit_time.map(|time| time.to_string()),
            Field::RunTime => self.run_time.map(|time| time.to_string()),
            Field::Goos => self.goos.clone(),
            Field::Goarch => self.goarch.clone(),
            Field::MachineType => self.machine_type.clone(),
            Field::Cpu => self.cpu.clone(),
        }
    }

    /// Lists all that is known, as `key=value, …`, for a message.
    pub fn describe(&self) -> String {
        let entries: Vec<_> = self.entries().map(|(key, value)| format!("{key}={value}")).collect();
        entries.join(", ")
    }

    /// Every known field by its flag's name, then the tags.
    pub fn entries(&self) -> impl Iterator<Item = (&str, String)> {
        let fields = Field::all().filter_map(|field| Some((field.key(), self.get(field)?)));
        fields.chain(self.tags.iter().map(|(key, value)| (key.as_str(), value.clone())))
    }

    /// Sets a field from text. Only a time can be refused.
    pub fn set(&mut self, field: Field, value: &str) -> Result<(), MetadataError> {
        let text = Some(value.to_owned());
        match field {
            Field::Repository => self.repository = text,
            Field::Branch => self.branch = text,
            Field::Commit => self.commit = text,
            Field::BaselineCommit => self.baseline_commit = text,
            Field::BenchmarksCommit => self.benchmarks_commit = text,
            Field::CommitTime => self.commit_time = Some(parse_instant(value)?),
            Field::RunTime => self.run_time = Some(parse_instant(value)?),
            Field::Goos => self.goos = text,
            Field::Goarch => self.goarch = text,
            Field::MachineType => self.machine_type = text,
            Field::Cpu => self.cpu = text,
        }
        Ok(())
    }

    /// Checks that a run with this metadata can be saved and published.
    pub fn check_complete(&self, has_baseline: bool) -> Result<(), MetadataError> {
        let mut missing = vec![Field::Repository, Field::Branch, Field::Commit, Field::CommitTime];
        if has_baseline {
            missing.push(Field::BaselineCommit);
        }
        missing.retain(|&field| self.get(field).is_none());
        if !missing.is_empty() {
            return Err(MetadataError::Missing(missing));
        }
        self.check_values()
    }

    fn check_values(&self) -> Result<(), MetadataError> {
        let invalid = |key: &str, problem| Err(MetadataError::Invalid { key: quote::label(key), problem });
        for (key, value) in self.entries() {
            if !is_short_line(key) || !is_short_line(&value) {
                let flag = Field::named(key).map_or(format!("--tag `{key}`"), Field::flag);
                return invalid(&flag, "give 1 to 1,024 bytes of text on one line");
            }
        }
        if let Some(key) = self.tags.keys().find(|key| is_reserved(key)) {
            return invalid(key, "this tag's name is taken by the published schema; choose another");
        }
        if self.tags.len() > MAX_TAGS {
            return invalid("tags", "a run can have at most 64");
        }
        if self.commit_time.is_some_and(|time| !PUBLISHABLE_SECONDS.contains(&time.as_second())) {
            return invalid(Field::CommitTime.key(), "give a time between the years 1970 and 2254");
        }
        Ok(())
    }

    /// Keeps only what tells one history from another: repository, branch, platform, machine type and tags.
    pub fn stream_key(&self) -> Self {
        let Self { repository, branch, goos, goarch, machine_type, tags, .. } = self.clone();
        Self { repository, branch, goos, goarch, machine_type, tags, ..Self::default() }
    }

    /// Whether the run is of this repository and branch. `None` matches any.
    pub fn is_on(&self, repository: &Option<String>, branch: &Option<String>) -> bool {
        (repository.is_none() || *repository == self.repository)
            && (branch.is_none() || *branch == self.branch)
    }
}

fn is_short_line(text: &str) -> bool {
    !text.is_empty() && text.len() <= MAX_VALUE_BYTES && !text.contains(char::is_control)
}

/// InfluxDB keeps the names that start with an underscore for itself.
fn is_reserved(tag: &str) -> bool {
    tag.starts_with('_') || Field::named(tag).is_some() || RESERVED_TAGS.contains(&tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_is_found_by_its_key_and_keeps_its_value() {
        for field in Field::all() {
            let mut metadata = Metadata::default();
            metadata.set(field, "2026-01-31T00:00:00Z").unwrap();
            assert_eq!(Field::named(field.key()), Some(field));
            assert_eq!(
                Field::all().filter(|&other| metadata.get(other).is_some()).collect::<Vec<_>>(),
                [field]
            );
        }
    }
}
