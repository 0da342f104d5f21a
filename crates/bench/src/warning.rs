//! Warnings, which travel with an answer and say what was dropped from it or makes it less sure.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use perftrail_text::printable;

/// A problem that did not stop a comparison, with the file and line of its cause where it has one.
#[derive(Debug, Clone, PartialEq)]
pub struct Warning {
    pub code: WarningCode,
    pub message: String,
    pub file: Option<Arc<str>>,
    pub line: Option<u64>,
}

/// The kind of a warning. Scripts can rely on it, whereas a message may be reworded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum WarningCode {
    /// A line or a JSON document could not be read.
    BadLine,
    /// A value is not finite, or comes from a run that failed or was skipped.
    BadValue,
    /// A file holds no results.
    SkippedFile,
    /// The experiment's log stops without `PASS` or `FAIL`.
    CutOff,
    /// Two `Unit` lines contradict each other.
    UnitConflict,
    /// A setting changes within one side.
    MixedConfiguration,
    /// The sides ran on different machines, or the baseline is not the one that the experiment names.
    DifferentConfiguration,
    BaselineFailed,
    /// A value varies although its unit has `assume=exact`.
    InexactCounter,
    TooFewSamples,
    /// The machine's speed wandered during the runs.
    MachineDrift,
    /// The baseline's log is the same as in the previous run.
    CachedBaseline,
    /// Too few processes ran to show the noise between runs.
    FewProcesses,
    /// There are too few samples, because the harness keeps only one figure of each run.
    SummaryOnly,
    /// `measure` stopped before it could show a regression or rule it out.
    Undecided,
    /// `check` found no stored run to use as the baseline.
    NoHistory,
    /// `check` used commits before the merge base, which has no run that can be trusted.
    OlderBaseline,
    /// `check` has too few points of history to judge some results.
    ShortHistory,
    /// `measure` ended early, and the comparison covers only the rounds before that.
    Unfinished,
    /// The samples scatter as they do when other work disturbs the machine.
    DisturbedMachine,
    /// `check --confirm` could not measure some results again, so their verdicts stand.
    Unconfirmed,
    /// Several benchmarks have one name, or seem to.
    SameName,
}

/// A place that a message points at: a line of a log, or the whole log.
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
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        Ok(())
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

/// A list that keeps the first warnings of each kind and counts the rest, so that a broken log cannot flood.
#[derive(Debug, Default)]
pub(crate) struct Warnings {
    kept: Vec<Warning>,
    counts: BTreeMap<WarningCode, usize>,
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

    pub fn count(&self, code: WarningCode) -> usize {
        self.counts.get(&code).copied().unwrap_or(0)
    }

    pub fn first(&self) -> Option<&Warning> {
        self.kept.first()
    }

    pub fn extend(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        for warning in warnings {
            self.push(warning);
        }
    }

    /// The kept warnings. After the last of a kind comes one that says how many more there were.
    pub fn into_vec(mut self) -> Vec<Warning> {
        for (code, count) in self.counts {
            if count <= Self::KEPT_PER_KIND {
                continue;
            }
            let after_last =
                self.kept.iter().rposition(|warning| warning.code == code).map_or(0, |last| last + 1);
            let rest = perftrail_text::count(count - Self::KEPT_PER_KIND, "more warning");
            self.kept.insert(after_last, Warning::new(code, format!("and {rest} of this kind")));
        }
        self.kept
    }
}
