//! Doubts that travel with an answer.

use std::fmt;
use std::sync::Arc;

use perftrail_text::printable;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    pub code: WarningCode,
    pub message: String,
    pub file: Option<Arc<str>>,
    pub line: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    BadLine,
    BadValue,
    SkippedFile,
    CutOff,
    UnitConflict,
    MixedConfiguration,
    DifferentConfiguration,
    BaselineFailed,
    InexactCounter,
    TooFewSamples,
    MachineDrift,
    CachedBaseline,
    FewProcesses,
    SummaryOnly,
    Undecided,
    NoHistory,
    OlderBaseline,
    ShortHistory,
    Unfinished,
}

/// A line of a log, or the whole log.
#[derive(Debug, Clone)]
pub struct Place {
    pub file: Arc<str>,
    pub line: Option<u64>,
}

impl Warning {
    pub fn new(code: WarningCode, message: String) -> Self {
        Self { code, message, file: None, line: None }
    }

    pub(crate) fn at(place: &Place, code: WarningCode, message: String) -> Self {
        Self { code, message, file: Some(place.file.clone()), line: place.line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", printable(&self.file))?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{}: ", Place { file: file.clone(), line: self.line })?;
        }
        f.write_str(&printable(&self.message))
    }
}

/// Keeps the first warnings of each kind and counts the rest, so that a broken log cannot flood.
#[derive(Debug, Default)]
pub(crate) struct Warnings {
    kept: Vec<Warning>,
    counts: std::collections::BTreeMap<WarningCode, usize>,
}

impl Warnings {
    const KEPT_PER_KIND: usize = 20;

    pub fn push(&mut self, warning: Warning) {
        let count = self.counts.entry(warning.code).or_default();
        *count += 1;
        if *count <= Self::KEPT_PER_KIND {
            self.kept.push(warning);
        }
    }

    pub fn first(&self) -> Option<&Warning> {
        self.kept.first()
    }

    pub fn into_vec(mut self) -> Vec<Warning> {
        for (code, count) in self.counts.into_iter().filter(|(_, count)| *count > Self::KEPT_PER_KIND) {
            let after_last =
                self.kept.iter().rposition(|warning| warning.code == code).map_or(0, |last| last + 1);
            let rest = perftrail_text::count(count - Self::KEPT_PER_KIND, "more warning");
            self.kept.insert(after_last, Warning::new(code, format!("and {rest} of this kind")));
        }
        self.kept
    }
}
