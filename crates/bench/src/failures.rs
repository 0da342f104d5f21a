//! Which results an experiment's failures concern.
//!
//! `go test` names a failure loosely: without its `-N` ending, by its parent, or only by package.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::comparison::Row;
use crate::results::Failure;
use crate::unit::Better;
use crate::verdict::Verdict;

/// Stands in for the name when a package fails and none of its benchmarks is known.
const WHOLE_PACKAGE: &str = "(package)";
/// Bounds the work on a name that is all slashes.
const MAX_PARENTS: usize = 32;

/// `rows` are in the baseline's order, which is the order in which Go runs benchmarks.
pub fn mark_failed(rows: &mut Vec<Row>, failures: &[Failure]) {
    if failures.is_empty() {
        return;
    }
    let causes = Causes::new(rows, failures);
    let found: Vec<_> = rows.iter().enumerate().map(|(index, row)| causes.of(index, row)).collect();
    let mut unreported: Vec<usize> = causes.failures.values().copied().collect();
    unreported.sort_unstable();

    let notes: Vec<Arc<str>> = failures.iter().map(note).collect();
    let mut shown: HashSet<usize> = found.iter().flatten().copied().collect();
    for (row, cause) in rows.iter_mut().zip(found) {
        if let Some(cause) = cause {
            (row.verdict, row.note) = (Verdict::Failed, Some(notes[cause].clone()));
        }
    }
    // A parent or package fails along with its benchmark, and that is no further news.
    let mut covered: HashSet<(Option<&str>, Option<&str>)> = HashSet::default();
    for (pkg, name) in
        failures.iter().filter_map(|failure| Some((failure.pkg.as_deref(), failure.name.as_deref()?)))
    {
        covered.extend(parents(name).map(Some).chain([None]).map(|parent| (pkg, parent)));
    }
    for index in unreported {
        let failure = &failures[index];
        if !covered.contains(&(failure.pkg.as_deref(), failure.name.as_deref())) && shown.insert(index) {
            rows.push(row_without_results(failure, notes[index].clone()));
        }
    }
}

pub fn without_cpu_suffix(name: &str) -> &str {
    name.rsplit_once('-').filter(|(_, cores)| cores.parse::<u16>().is_ok()).map_or(name, |(stem, _)| stem)
}

fn parents(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').take(MAX_PARENTS).map(|(end, _)| &name[..end])
}

struct Causes<'a> {
    /// The index of the most telling failure of each package and name.
    failures: HashMap<(Option<&'a str>, Option<&'a str>), usize>,
    measured: HashSet<(&'a str, &'a str)>,
    /// For each package, the last row that both sides reached.
    last_reached: HashMap<&'a str, usize>,
    /// Names that lost samples somewhere, which narrows down a failure that names no package.
    short_of_samples: HashSet<&'a str>,
}

impl<'a> Causes<'a> {
    fn new(rows: &'a [Row], failures: &'a [Failure]) -> Self {
        let mut by_name = HashMap::default();
        for (index, failure) in failures.iter().enumerate() {
            let kept: &mut usize =
                by_name.entry((failure.pkg.as_deref(), failure.name.as_deref())).or_insert(index);
            if failures[*kept].place.line.is_none() {
                *kept = index;
            }
        }
        let paired = rows.iter().enumerate().filter(|(_, row)| row.medians().is_some());
        Self {
            failures: by_name,
            measured: rows
                .iter()
                .filter(|row| row.experiment.is_some())
                .map(|row| (&*row.pkg, &*row.name))
                .collect(),
            last_reached: paired.map(|(index, row)| (&*row.pkg, index)).collect(),
            short_of_samples: rows
                .iter()
                .filter(|row| lost_samples(row))
                .map(|row| top_level(&row.name))
                .collect(),
        }
    }

    fn of(&self, index: usize, row: &Row) -> Option<usize> {
        let in_package = |name| self.failures.get(&(Some(&*row.pkg), name)).copied();
        let is_missing = !self.measured.contains(&(&*row.pkg, &*row.name));
        let stem = without_cpu_suffix(&row.name);
        // With `-cpu 1,2`, the stem is a benchmark of its own.
        let by_stem =
            || in_package(Some(stem)).filter(|_| is_missing || !self.measured.contains(&(&*row.pkg, stem)));
        let by_parent =
            || parents(&row.name).filter(|_| is_missing).find_map(|parent| in_package(Some(parent)));
        let in_any_package = || {
            let name = top_level(&row.name);
            self.failures
                .get(&(None, Some(name)))
                .copied()
                .filter(|_| lost_samples(row) || !self.short_of_samples.contains(name))
        };
        let never_reached =
            || in_package(None).filter(|_| is_missing && Some(&index) > self.last_reached.get(&*row.pkg));
        in_package(Some(&row.name))
            .or_else(by_stem)
            .or_else(by_parent)
            .or_else(in_any_package)
            .or_else(never_reached)
    }
}

fn top_level(name: &str) -> &str {
    parents(name).next().unwrap_or(without_cpu_suffix(name))
}

fn lost_samples(row: &Row) -> bool {
    row.experiment.map(|side| side.n) < row.baseline.map(|side| side.n)
}

fn note(failure: &Failure) -> Arc<str> {
    let prefix = if failure.name.is_none() { "not run: " } else { "" };
    format!("{prefix}{} ({})", failure.reason, failure.place).into()
}

fn row_without_results(failure: &Failure, note: Arc<str>) -> Row {
    let key = crate::results::SeriesKey {
        pkg: failure.pkg.as_deref().unwrap_or_default().into(),
        name: failure.name.as_deref().unwrap_or(WHOLE_PACKAGE).into(),
        unit: "sec/op".into(),
    };
    Row { verdict: Verdict::Failed, note: Some(note), ..Row::empty(key, Better::Lower) }
}
