//! Runs that did not finish, in every format but Go's: what they lack has failed, and was not removed.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::failures::{WHOLE_RUN, row_without_results};
use crate::identity::Source;
use crate::results::Results;
use crate::row::Row;
use crate::trouble::{Abort, Sign};
use crate::verdict::Verdict;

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
    let has_finished = |name: &str| {
        let source = baseline.identities.get(name).and_then(|identity| identity.source.as_ref());
        source.is_some_and(|source| finished.contains(source.file_name()))
    };
    let mut measured: HashSet<_> = experiment.series.keys().map(|key| (&key.pkg, &key.name)).collect();
    // The output may have stopped between the units of its last benchmark.
    if let Some((last, _)) = experiment.series.last() {
        measured.remove(&(&last.pkg, &last.name));
    }
    let note: Arc<str> = format!("not run: {abort}").into();
    for row in rows.iter_mut().filter(|row| row.verdict == Verdict::Removed) {
        if !measured.contains(&(&row.pkg, &row.name)) && !has_finished(&row.name) {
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

fn finished_sources(side: &Results) -> HashSet<&str> {
    let aborted: HashSet<_> =
        side.aborts.iter().filter_map(|abort| abort.source.as_ref()).map(Source::file_name).collect();
    let sources = side.identities.values().filter_map(|identity| identity.source.as_ref());
    sources.map(Source::file_name).filter(|name| !aborted.contains(name)).collect()
}
