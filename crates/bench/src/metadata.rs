//! What was measured, where and when.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perftrail_text::{TimeError, excerpt, parse_instant};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_VALUE_BYTES: usize = 1024;
const MAX_TAGS: usize = 64;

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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Metadata {
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub baseline_commit: Option<String>,
    pub benchmarks_commit: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub commit_time: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub run_time: Option<Timestamp>,
    pub goos: Option<String>,
    pub goarch: Option<String>,
    pub machine_type: Option<String>,
    pub cpu: Option<String>,
    pub tags: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Repository,
    Branch,
    Commit,
    BaselineCommit,
    BenchmarksCommit,
    CommitTime,
    RunTime,
    Goos,
    Goarch,
    MachineType,
    Cpu,
}

#[derive(Debug, thiserror::Error)]
pub enum MetadataError {
    #[error("saving and publishing need to know more about the run; give {}", .0.iter().map(|field| format!("--{}", field.key())).collect::<Vec<_>>().join(", "))]
    Missing(Vec<Field>),
    #[error(transparent)]
    Time(#[from] TimeError),
    #[error("{key}: {problem}")]
    Invalid { key: String, problem: &'static str },
}

impl Field {
    /// The first name of each is its flag; the others are what logs and roachprod-microbench call it.
    const NAMES: [(Self, &'static [&'static str]); 11] = [
        (Self::Repository, &["repository"]),
        (Self::Branch, &["branch"]),
        (Self::Commit, &["commit", "experiment-commit"]),
        (Self::BaselineCommit, &["baseline-commit"]),
        (Self::BenchmarksCommit, &["benchmarks-commit"]),
        (Self::CommitTime, &["commit-time", "experiment-commit-time"]),
        (Self::RunTime, &["run-time", "upload-time"]),
        (Self::Goos, &["goos"]),
        (Self::Goarch, &["goarch"]),
        (Self::MachineType, &["machine-type", "machine"]),
        (Self::Cpu, &["cpu"]),
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES.iter().map(|(field, _)| *field)
    }

    pub fn named(key: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, names)| names.contains(&key)).map(|(field, _)| *field)
    }

    pub fn json_key(self) -> String {
        self.key().replace('-', "_")
    }

    pub fn key(self) -> &'static str {
        Self::NAMES[self as usize].1[0]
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

    /// For messages: `key=value, …`.
    pub fn describe(&self) -> String {
        Vec::from_iter(self.entries().map(|(key, value)| format!("{key}={value}"))).join(", ")
    }

    /// Every known field by its flag's name, then the tags.
    pub fn entries(&self) -> impl Iterator<Item = (&str, String)> {
        let fields = Field::all().filter_map(|field| Some((field.key(), self.get(field)?)));
        fields.chain(self.tags.iter().map(|(key, value)| (key.as_str(), value.clone())))
    }

    pub fn set(&mut self, field: Field, value: &str) -> Result<(), MetadataError> {
        let time = || parse_instant(value).map(Some);
        let text = Some(value.to_owned());
        match field {
            Field::Repository => self.repository = text,
            Field::Branch => self.branch = text,
            Field::Commit => self.commit = text,
            Field::BaselineCommit => self.baseline_commit = text,
            Field::BenchmarksCommit => self.benchmarks_commit = text,
            Field::CommitTime => self.commit_time = time()?,
            Field::RunTime => self.run_time = time()?,
            Field::Goos => self.goos = text,
            Field::Goarch => self.goarch = text,
            Field::MachineType => self.machine_type = text,
            Field::Cpu => self.cpu = text,
        }
        Ok(())
    }

    /// Checks that a run with this metadata can be saved and published.
    pub fn check_complete(&self, has_baseline: bool) -> Result<(), MetadataError> {
        let needed =
            [Field::Repository, Field::Branch, Field::Commit, Field::CommitTime, Field::BaselineCommit];
        let missing: Vec<_> = needed
            .into_iter()
            .filter(|&field| self.get(field).is_none() && (has_baseline || field != Field::BaselineCommit))
            .collect();
        if !missing.is_empty() {
            return Err(MetadataError::Missing(missing));
        }
        let invalid = |key: &str, problem| Err(MetadataError::Invalid { key: excerpt(key, 60), problem });
        let is_plain = |text: &str| {
            !text.is_empty() && text.len() <= MAX_VALUE_BYTES && !text.contains(char::is_control)
        };
        if let Some((key, _)) = self.entries().find(|(key, value)| !is_plain(key) || !is_plain(value)) {
            let flag =
                Field::named(key).map_or(format!("--tag `{key}`"), |field| format!("--{}", field.key()));
            return invalid(&flag, "give 1 to 1,024 bytes of text on one line");
        }
        if let Some(key) = self.tags.keys().find(|key| {
            key.starts_with('_') || Field::named(key).is_some() || RESERVED_TAGS.contains(&key.as_str())
        }) {
            return invalid(key, "this tag's name is taken by the published schema; choose another");
        }
        if self.tags.len() > MAX_TAGS {
            return invalid("tags", "a run can have at most 64");
        }
        // InfluxDB counts nanoseconds in 64 bits.
        if self.commit_time.is_some_and(|time| !(0..9_000_000_000).contains(&time.as_second())) {
            return invalid(Field::CommitTime.key(), "give a time between the years 1970 and 2254");
        }
        Ok(())
    }

    /// Only what tells series apart: the code line, platform, machine type and tags.
    pub fn stream_key(&self) -> Self {
        let Self { repository, branch, goos, goarch, machine_type, tags, .. } = self.clone();
        Self { repository, branch, goos, goarch, machine_type, tags, ..Self::default() }
    }

    /// None stands for any.
    pub fn is_on(&self, repository: &Option<String>, branch: &Option<String>) -> bool {
        (repository.is_none() || *repository == self.repository)
            && (branch.is_none() || *branch == self.branch)
    }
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
