//! Runs that did not finish, in every format but Go's: what they lack has failed, and was not removed.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::failures::{WHOLE_RUN, row_without_results};
use crate::identity::Source;
use crate::results::{Results, SeriesKey};
use crate::row::Row;
use crate::trouble::{Abort, Sign};
use crate::verdict::Verdict;

/// The early end of a run, for when history stands in for the baseline.
#[derive(Debug)]
pub struct Unfinished {
    /// What the log says, with the place.
    pub(crate) reason: String,
    /// The last series of the benchmark that may have been interrupted.
    pub(crate) interrupted: Option<SeriesKey>,
}

/// The last series of a run that ended early, unless its own binary or file ran to its end.
pub(crate) fn interrupted_series(side: &Results) -> Option<&SeriesKey> {
    let (last, _) = side.series.last()?;
    (!is_of_source(side, &last.name, &finished_sources(side))).then_some(last)
}

/// Of the `measured` packages and names, those that gave all their units. The output may have stopped between
/// the units of the `interrupted` one.
pub(crate) fn completed_benchmarks<'a>(
    measured: impl Iterator<Item = (&'a Arc<str>, &'a Arc<str>)>,
    interrupted: Option<&SeriesKey>,
) -> HashSet<(&'a Arc<str>, &'a Arc<str>)> {
    let interrupted = interrupted.map(|key| (&key.pkg, &key.name));
    measured.filter(|benchmark| Some(*benchmark) != interrupted).collect()
}

/// The experiment's abort that best explains missing benchmarks. A doubtful sign that the baseline has too
/// is none.
pub(crate) fn telling_abort<'a>(baseline: &Results, experiment: &'a Results) -> Option<&'a Abort> {
    let usual: HashSet<_> = baseline.aborts.iter().map(|abort| &abort.reason).collect();
    let is_telling = |abort: &&Abort| match abort.sign {
        Sign::Certain => true,
        Sign::Likely | Sign::Doubtful => !usual.contains(&abort.reason),
        Sign::NoEnding => !usual.contains(&abort.reason) && !baseline.series.is_empty(),
        Sign::Names(_) => false,
    };
    experiment.aborts.iter().filter(is_telling).min_by_key(|abort| !abort.fails_the_run())
}

/// Marks the benchmarks that the experiment lacks, unless their own binary or file ran to its end. If the
/// run certainly ended early and no row shows that, it gets one.
pub(crate) fn mark_not_run(rows: &mut Vec<Row>, baseline: &Results, experiment: &Results) {
    mark_named(rows, &experiment.aborts);
    let Some(abort) = telling_abort(baseline, experiment) else { return };
    let finished = finished_sources(experiment);
    let measured = experiment.series.keys().map(|key| (&key.pkg, &key.name));
    let completed = completed_benchmarks(measured, interrupted_series(experiment));
    let note: Arc<str> = format!("not run: {abort}").into();
    for row in rows.iter_mut().filter(|row| row.verdict == Verdict::Removed) {
        if !completed.contains(&(&row.pkg, &row.name)) && !is_of_source(baseline, &row.name, &finished) {
            row.verdict = Verdict::Failed;
            row.note = Some(note.clone());
        }
    }
    if abort.fails_the_run() && rows.iter().all(|row| row.verdict != Verdict::Failed) {
        rows.push(row_without_results(Arc::default(), WHOLE_RUN, abort.to_string().into()));
    }
}

fn mark_named(rows: &mut [Row], aborts: &[Abort]) {
    let mut by_name = HashMap::default();
    for abort in aborts {
        if let Sign::Names(name) = &abort.sign {
            by_name.insert(name.as_str(), abort);
        }
    }
    for row in rows.iter_mut().filter(|row| row.verdict == Verdict::Removed) {
        if let Some(abort) = by_name.get(&*row.name) {
            row.verdict = Verdict::Failed;
            row.note = Some(abort.to_string().into());
        }
    }
}

/// Whether a side has this benchmark in one of the binaries or files that are called `file_names`.
fn is_of_source(side: &Results, name: &str, file_names: &HashSet<&str>) -> bool {
    let source = side.identities.get(name).and_then(|identity| identity.source.as_ref());
    source.is_some_and(|source| file_names.contains(source.file_name()))
}

fn finished_sources(side: &Results) -> HashSet<&str> {
    let aborted: HashSet<_> =
        side.aborts.iter().filter_map(|abort| abort.source.as_ref()).map(Source::file_name).collect();
    let sources = side.identities.values().filter_map(|identity| identity.source.as_ref());
    sources.map(Source::file_name).filter(|name| !aborted.contains(name)).collect()
}
