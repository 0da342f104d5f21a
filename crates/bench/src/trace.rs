//! Notes where the readers find one series, while logs are read for that purpose.
//!
//! Ordinary reading has no [`Trace`], and pays one untaken branch for each figure. A series gets its final name
//! and unit only once both sides are read. So a trace cites every series that could become the wanted one, and
//! its citations are renamed along with their series.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::log::Log;
use crate::metric::Metric;
use crate::names::stem_of;
use crate::origin::{Origin, Span};
use crate::warning::Place;

/// Bounds the memory that the logs of one run can claim.
const MAX_CITATIONS: usize = 200_000;

/// The text that a reader takes its present figures from.
#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    /// The first line and the last.
    Lines(u64, u64),
    /// The entries of a JSON document that were last given to [`Trace::enter`], or else the whole document.
    Entries,
    WholeLogs(&'a [&'a Log]),
    /// The figures were cited when they were read, and are only added now.
    Nothing,
}

impl Extent<'_> {
    pub fn of(place: &Place) -> Self {
        place.line.map_or(Self::Nothing, |line| Self::Lines(line, line))
    }
}

/// A part of a log that gave samples to a series.
#[derive(Debug, PartialEq)]
pub(crate) struct Citation {
    pub name: Arc<str>,
    pub unit: Arc<str>,
    run: usize,
    /// The log's label.
    log: Arc<str>,
    span: Span,
}

/// The search for one series in the logs of one side.
#[derive(Debug)]
pub(crate) struct Trace {
    /// The package, the name's stem and the base unit, which no renaming or conversion changes.
    pub pkg: Arc<str>,
    stem: String,
    base_unit: String,
    /// The position of the run that is being read.
    run: usize,
    pub citations: Vec<Citation>,
    /// Citations were dropped, for being too many.
    pub is_partial: bool,
    /// The paths of the entries that are being read, as `json_locator.rs` takes them.
    entries: Vec<String>,
    /// The citations in the present document, each with the path that is yet to be turned into its span.
    unlocated: Vec<(Citation, String)>,
}

impl Trace {
    pub fn new(pkg: &str, name: &str, unit: &str, run: usize) -> Self {
        Self {
            pkg: pkg.into(),
            stem: stem_of(name).to_owned(),
            base_unit: Metric::of(unit).base.into_owned(),
            run,
            citations: Vec::new(),
            is_partial: false,
            entries: Vec::new(),
            unlocated: Vec::new(),
        }
    }

    /// Notes that a series has figures in the log of `place`, if it could become the wanted one.
    pub fn cite(&mut self, pkg: &str, name: &str, unit: &str, place: &Place, extent: Extent) {
        if *self.pkg != *pkg || self.stem != stem_of(name) || self.base_unit != Metric::of(unit).base {
            return;
        }
        if self.citations.len() + self.unlocated.len() >= MAX_CITATIONS {
            self.is_partial = true;
            return;
        }
        let run = self.run;
        let citation = |log, span| Citation { name: name.into(), unit: unit.into(), run, log, span };
        match extent {
            Extent::Lines(first, last) => {
                self.citations.push(citation(place.file.clone(), Span::of_lines(first, last)));
            }
            Extent::WholeLogs(logs) => {
                self.citations
                    .extend(logs.iter().map(|log| citation(log.label.as_str().into(), Span::WHOLE_LOG)));
            }
            Extent::Entries => {
                let paths = if self.entries.is_empty() { &[String::new()][..] } else { &self.entries };
                for path in paths {
                    let entry = (citation(place.file.clone(), Span::WHOLE_LOG), path.clone());
                    // An entry's processes are added one by one.
                    if self.unlocated.last() != Some(&entry) {
                        self.unlocated.push(entry);
                    }
                }
            }
            Extent::Nothing => {}
        }
    }

    /// Says which entries of the present JSON document the next figures are from.
    pub fn enter(&mut self, paths: Vec<String>) {
        self.entries = paths;
    }

    /// Ends a JSON document. `locate` finds the entry that a path leads to.
    pub fn end_document(&mut self, mut locate: impl FnMut(&str) -> Span) {
        self.entries.clear();
        for (citation, path) in self.unlocated.drain(..) {
            self.citations.push(Citation { span: locate(&path), ..citation });
        }
    }

    /// Takes over what was found in another run of the same side.
    pub fn absorb(&mut self, other: Self) {
        self.citations.extend(other.citations);
        self.is_partial |= other.is_partial;
    }

    /// The origins of the series that now has this name, and a unit that `is_wanted`. `runs` are the logs
    /// that were read.
    pub fn origins(&self, name: &str, is_wanted: impl Fn(&str) -> bool, runs: &[Vec<Log>]) -> Vec<Origin> {
        let mut positions = HashMap::default();
        for (run, logs) in runs.iter().enumerate() {
            positions.extend(logs.iter().enumerate().map(|(position, log)| ((run, &*log.label), position)));
        }
        let mut spans_by_log = BTreeMap::<_, Vec<_>>::new();
        for citation in self.citations.iter().filter(|it| *it.name == *name && is_wanted(&it.unit)) {
            if let Some(&log) = positions.get(&(citation.run, &*citation.log)) {
                spans_by_log.entry((citation.run, log)).or_default().push(citation.span);
            }
        }
        spans_by_log.into_iter().map(|((run, log), spans)| Origin::new(run, log, spans)).collect()
    }
}
