//! Which results an experiment's failures concern.
//!
//! `go test` names a failure loosely: without its `-N` ending, by its parent, only by package, or,
//! when it is killed, not at all.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::comparison::Row;
use crate::results::{Failed, Failure, SeriesKey};
use crate::unit::Better;
use crate::verdict::Verdict;

/// Stands in for the name when a package fails and none of its benchmarks is known.
const WHOLE_PACKAGE: &str = "(package)";
/// Bounds the work on a name that is all slashes.
const MAX_PARENTS: usize = 32;

/// A package and a benchmark's name, where known.
type Key<'a> = (Option<&'a str>, Option<&'a str>);

/// `rows` are in the baseline's order, which is the order in which Go runs benchmarks.
pub fn mark_failed(rows: &mut Vec<Row>, failures: &[Failure]) {
    if failures.is_empty() {
        return;
    }
    let causes = Causes::new(rows, failures);
    let found: Vec<_> = rows.iter().enumerate().map(|(index, row)| causes.of(index, row)).collect();
    let mut unreported: Vec<usize> = causes.failures.values().copied().collect();
    unreported.sort_unstable();

    let notes: Vec<Arc<str>> =
        failures.iter().map(|failure| format!("{} ({})", failure.reason, failure.place).into()).collect();
    let shown: HashSet<usize> = found.iter().flatten().flatten().copied().collect();
    for (row, causes) in rows.iter_mut().zip(found) {
        let Some(cause) = causes.into_iter().flatten().next() else { continue };
        let never_ran = failures[cause].name().is_none() && row.experiment.is_none();
        row.note =
            Some(if never_ran { format!("not run: {}", notes[cause]).into() } else { notes[cause].clone() });
        // A failure that may be another package's must not hide a regression.
        if failures[cause].pkg.is_some() || lost_samples(row) || row.verdict != Verdict::Regressed {
            row.verdict = Verdict::Failed;
        }
    }
    // A parent or package fails along with its benchmark, and that is no further news.
    let mut covered: HashSet<Key> = HashSet::default();
    for (pkg, name) in failures.iter().filter_map(|failure| Some((failure.pkg.as_deref(), failure.name()?))) {
        covered.extend(parents(name).map(Some).chain([None]).map(|parent| (pkg, parent)));
    }
    for index in unreported {
        let failure = &failures[index];
        if failure.what != Failed::CutOff && !covered.contains(&key(failure)) && !shown.contains(&index) {
            rows.push(row_without_results(failure, notes[index].clone()));
        }
    }
}

pub fn without_cpu_suffix(name: &str) -> &str {
    name.rsplit_once('-').filter(|(_, cores)| cores.parse::<u16>().is_ok()).map_or(name, |(stem, _)| stem)
}

fn key(failure: &Failure) -> Key<'_> {
    (failure.pkg.as_deref(), failure.name())
}

fn parents(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').take(MAX_PARENTS).map(|(end, _)| &name[..end])
}

struct Causes<'a> {
    /// The index of the most telling failure of each package and name.
    failures: HashMap<Key<'a>, usize>,
    measured: HashSet<(&'a str, &'a str)>,
    /// The names, without `-N`, of what the experiment lacks.
    missing_stems: HashSet<(&'a str, &'a str)>,
    /// For each package, the last row that both sides reached, and its name.
    last_reached: HashMap<&'a str, (usize, &'a str)>,
    /// Names that lost samples somewhere, which narrows down a failure that names no package.
    short_of_samples: HashSet<&'a str>,
    /// The last row that both sides reached at all, if the log is cut off after it.
    cut_off: Option<(usize, usize)>,
}

impl<'a> Causes<'a> {
    fn new(rows: &'a [Row], failures: &'a [Failure]) -> Self {
        let mut by_name = HashMap::default();
        for (index, failure) in failures.iter().enumerate() {
            let kept: &mut usize = by_name.entry(key(failure)).or_insert(index);
            if failures[*kept].place.line.is_none() || failures[*kept].what == Failed::CutOff {
                *kept = index;
            }
        }
        let name = |row: &'a Row| (&*row.pkg, &*row.name);
        let measured: HashSet<_> = rows.iter().filter(|row| row.experiment.is_some()).map(name).collect();
        let missing = rows.iter().map(name).filter(|name| !measured.contains(name));
        let paired = || rows.iter().enumerate().filter(|(_, row)| row.medians().is_some());
        let ends_cut_off = failures.last().is_some_and(|last| last.what == Failed::CutOff);
        Self {
            failures: by_name,
            missing_stems: missing
                .filter_map(|(pkg, name)| {
                    Some((pkg, without_cpu_suffix(name))).filter(|(_, stem)| *stem != name)
                })
                .collect(),
            measured,
            last_reached: paired().map(|(index, row)| (&*row.pkg, (index, &*row.name))).collect(),
            short_of_samples: rows
                .iter()
                .filter(|row| lost_samples(row))
                .map(|row| top_level(&row.name))
                .collect(),
            cut_off: paired()
                .next_back()
                .filter(|_| ends_cut_off)
                .map(|(index, _)| (index, failures.len() - 1)),
        }
    }

    /// The failures that concern a row, the most specific first.
    fn of(&self, index: usize, row: &Row) -> [Option<usize>; 6] {
        let (pkg, name, stem) = (&*row.pkg, &*row.name, without_cpu_suffix(&row.name));
        let in_package = |name| self.failures.get(&(Some(pkg), name)).copied();
        let is_missing = !self.measured.contains(&(pkg, name));
        let last_reached = self.last_reached.get(pkg);
        let was_interrupted = last_reached.is_some_and(|(_, last)| *last == name) && lost_samples(row);
        [
            // `S/v-2` may be the stem of a missing `S/v-2-2`, and not `S/v` on two cores.
            in_package(Some(name)).filter(|_| is_missing || !self.missing_stems.contains(&(pkg, name))),
            // With `-cpu 1,2`, the stem is a benchmark of its own.
            in_package(Some(stem)).filter(|_| is_missing || !self.measured.contains(&(pkg, stem))),
            parents(name).filter(|_| is_missing).find_map(|parent| in_package(Some(parent))),
            self.failures
                .get(&(None, Some(top_level(name))))
                .copied()
                .filter(|_| lost_samples(row) || !self.short_of_samples.contains(top_level(name))),
            in_package(None).filter(|_| {
                was_interrupted || is_missing && last_reached.is_none_or(|(last, _)| index > *last)
            }),
            self.cut_off.filter(|(last, _)| is_missing && index > *last).map(|(_, failure)| failure),
        ]
    }
}

fn top_level(name: &str) -> &str {
    parents(name).next().unwrap_or(without_cpu_suffix(name))
}

fn lost_samples(row: &Row) -> bool {
    row.experiment.map(|side| side.n) < row.baseline.map(|side| side.n)
}

fn row_without_results(failure: &Failure, note: Arc<str>) -> Row {
    let key = SeriesKey {
        pkg: failure.pkg.clone().unwrap_or_default(),
        name: failure.name().unwrap_or(WHOLE_PACKAGE).into(),
        unit: "sec/op".into(),
    };
    Row { verdict: Verdict::Failed, note: Some(note), ..Row::empty(key, Better::Lower) }
}
