//! Works out which results an experiment's failures concern.
//!
//! `go test` names a failure loosely: without its `-N` ending, by its parent, only by package, or,
//! when it is killed, not at all. Failures and rows are referred to by their indexes throughout.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::metric::{Better, TIME};
use crate::names::{parents, top_level, without_cpu_suffix};
use crate::results::SeriesKey;
use crate::row::Row;
use crate::trouble::{Failure, FailureKind};
use crate::verdict::Verdict;

/// Stands in for the name when a package fails and none of its benchmarks is known.
pub(crate) const WHOLE_PACKAGE: &str = "(package)";
/// The same for a run of a harness that has no packages.
pub(crate) const WHOLE_RUN: &str = "(run)";

/// What a failure names: a package and a benchmark, either of which may be unknown.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Target<'a> {
    pkg: Option<&'a str>,
    name: Option<&'a str>,
}

impl<'a> Target<'a> {
    fn of(failure: &'a Failure) -> Self {
        Self { pkg: failure.pkg.as_deref(), name: failure.name() }
    }
}

/// Marks the rows that a failure concerns, and adds a row for each failure that concerns none.
///
/// `rows` are in the baseline's order, which is the order in which Go runs benchmarks.
pub fn mark_failed(rows: &mut Vec<Row>, failures: &[Failure]) {
    if failures.is_empty() {
        return;
    }
    let matcher = Matcher::new(rows, failures);
    let causes: Vec<_> = rows.iter().enumerate().map(|(index, row)| matcher.causes(index, row)).collect();
    let matched: HashSet<usize> = causes.iter().flatten().flatten().copied().collect();
    let mut unmatched: Vec<usize> =
        matcher.by_target.into_values().filter(|index| !matched.contains(index)).collect();
    unmatched.sort_unstable();

    let notes: Vec<Arc<str>> =
        failures.iter().map(|failure| format!("{} ({})", failure.reason, failure.place).into()).collect();
    for (row, causes) in rows.iter_mut().zip(causes) {
        if let Some(cause) = causes.into_iter().flatten().next() {
            mark_row(row, &failures[cause], &notes[cause]);
        }
    }
    let implied = implied_failures(failures);
    for index in unmatched {
        let failure = &failures[index];
        if failure.kind != FailureKind::CutOff && !implied.contains(&Target::of(failure)) {
            let name = failure.name().unwrap_or(WHOLE_PACKAGE);
            rows.push(row_without_results(
                failure.pkg.clone().unwrap_or_default(),
                name,
                notes[index].clone(),
            ));
        }
    }
}

fn mark_row(row: &mut Row, failure: &Failure, note: &Arc<str>) {
    let never_ran = failure.name().is_none() && row.experiment.is_none();
    row.note = Some(if never_ran { format!("not run: {note}").into() } else { note.clone() });
    // A failure that may be another package's must not hide a regression.
    if failure.pkg.is_some() || lost_samples(row) || row.verdict != Verdict::Regressed {
        row.verdict = Verdict::Failed;
    }
}

/// The parents and packages of failed benchmarks. They fail along with them, which is no further news.
fn implied_failures(failures: &[Failure]) -> HashSet<Target<'_>> {
    let mut implied = HashSet::default();
    for failure in failures {
        if let Target { pkg, name: Some(name) } = Target::of(failure) {
            implied.insert(Target { pkg, name: None });
            implied.extend(parents(name).map(|parent| Target { pkg, name: Some(parent) }));
        }
    }
    implied
}

/// Indexes over the rows and failures, with which a row finds its failures without a search.
#[derive(Default)]
struct Matcher<'a> {
    /// The most telling failure of each target.
    by_target: HashMap<Target<'a>, usize>,
    /// The packages and names that the experiment has in some unit.
    measured: HashSet<(&'a str, &'a str)>,
    /// The packages and names, without `-N`, of what the experiment lacks.
    missing_stems: HashSet<(&'a str, &'a str)>,
    /// For each package, the last row that both sides reached, and its name.
    last_reached: HashMap<&'a str, (usize, &'a str)>,
    /// Top-level names that lost samples somewhere, which narrows down a failure that names no package.
    short_of_samples: HashSet<&'a str>,
    cut_off: Option<CutOff>,
}

/// The place at which the experiment's last log stops without an ending.
struct CutOff {
    /// The last row that both sides reached.
    last_row: usize,
    failure: usize,
}

impl<'a> Matcher<'a> {
    fn new(rows: &'a [Row], failures: &'a [Failure]) -> Self {
        let mut matcher = Self::default();
        for (index, failure) in failures.iter().enumerate() {
            // The first failure stays, unless it has no line to point at or is only a missing ending.
            let kept = matcher.by_target.entry(Target::of(failure)).or_insert(index);
            if failures[*kept].place.line.is_none() || failures[*kept].kind == FailureKind::CutOff {
                *kept = index;
            }
        }
        for (index, row) in rows.iter().enumerate() {
            if row.experiment.is_some() {
                matcher.measured.insert((&row.pkg, &row.name));
            }
            if row.medians().is_some() {
                matcher.last_reached.insert(&row.pkg, (index, &row.name));
            }
            if lost_samples(row) {
                matcher.short_of_samples.insert(top_level(&row.name));
            }
        }
        for row in rows {
            let stem = without_cpu_suffix(&row.name);
            if stem != &*row.name && !matcher.measured.contains(&(&*row.pkg, &*row.name)) {
                matcher.missing_stems.insert((&row.pkg, stem));
            }
        }
        if failures.last().is_some_and(|last| last.kind == FailureKind::CutOff)
            && let Some(last_row) = rows.iter().rposition(|row| row.medians().is_some())
        {
            matcher.cut_off = Some(CutOff { last_row, failure: failures.len() - 1 });
        }
        matcher
    }

    /// The failures that concern the row at `index`, the most specific first.
    fn causes(&self, index: usize, row: &Row) -> [Option<usize>; 6] {
        let is_missing = !self.measured.contains(&(&*row.pkg, &*row.name));
        [
            self.by_name(row, is_missing),
            self.by_stem(row, is_missing),
            self.by_parent(row, is_missing),
            self.by_name_in_any_package(row),
            self.by_package(index, row, is_missing),
            self.by_cut_off(index, is_missing),
        ]
    }

    fn by_name(&self, row: &Row, is_missing: bool) -> Option<usize> {
        // `S/v-2` may be the stem of a missing `S/v-2-2`, and not `S/v` on two cores.
        if !is_missing && self.missing_stems.contains(&(&*row.pkg, &*row.name)) {
            return None;
        }
        self.find(Some(&row.pkg), Some(&row.name))
    }

    fn by_stem(&self, row: &Row, is_missing: bool) -> Option<usize> {
        // With `-cpu 1,2`, the stem is a benchmark of its own.
        let stem = without_cpu_suffix(&row.name);
        if !is_missing && self.measured.contains(&(&*row.pkg, stem)) {
            return None;
        }
        self.find(Some(&row.pkg), Some(stem))
    }

    fn by_parent(&self, row: &Row, is_missing: bool) -> Option<usize> {
        if !is_missing {
            return None;
        }
        parents(&row.name).find_map(|parent| self.find(Some(&row.pkg), Some(parent)))
    }

    /// A failure without a package concerns the rows of that name that lost samples, or all if none did.
    fn by_name_in_any_package(&self, row: &Row) -> Option<usize> {
        let name = top_level(&row.name);
        if !lost_samples(row) && self.short_of_samples.contains(name) {
            return None;
        }
        self.find(None, Some(name))
    }

    /// A package's failure concerns the benchmark that was running, and those that were still to come.
    fn by_package(&self, index: usize, row: &Row, is_missing: bool) -> Option<usize> {
        let last_reached = self.last_reached.get(&*row.pkg);
        let was_running = last_reached.is_some_and(|(_, name)| *name == &*row.name) && lost_samples(row);
        let was_to_come = is_missing && last_reached.is_none_or(|(last_row, _)| index > *last_row);
        if was_running || was_to_come { self.find(Some(&row.pkg), None) } else { None }
    }

    fn by_cut_off(&self, index: usize, is_missing: bool) -> Option<usize> {
        let cut_off = self.cut_off.as_ref()?;
        (is_missing && index > cut_off.last_row).then_some(cut_off.failure)
    }

    fn find(&self, pkg: Option<&str>, name: Option<&str>) -> Option<usize> {
        self.by_target.get(&Target { pkg, name }).copied()
    }
}

/// Whether the experiment has fewer samples than the baseline, or none.
fn lost_samples(row: &Row) -> bool {
    row.experiment.map(|side| side.n) < row.baseline.map(|side| side.n)
}

pub(crate) fn row_without_results(pkg: Arc<str>, name: &str, note: Arc<str>) -> Row {
    let key = SeriesKey { pkg, name: name.into(), unit: TIME.into() };
    Row { verdict: Verdict::Failed, note: Some(note), ..Row::empty(key, Better::Lower) }
}
