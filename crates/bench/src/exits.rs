//! Commands that failed in every run.
//!
//! Such a command may be timed on purpose, as is a search that finds nothing. So its times count if it ended
//! alike before. Otherwise it has broken, and its times say nothing.

use foldhash::HashMap;

use crate::results::Results;
use crate::row::Row;
use crate::verdict::Verdict;

/// Notes how each failing command ended, and takes back the verdicts of those that ended otherwise before.
pub(crate) fn judge_exits(rows: &mut [Row], baseline: &Results, experiment: &Results) {
    if baseline.exits.is_empty() && experiment.exits.is_empty() {
        return;
    }
    for row in rows.iter_mut().filter(|row| row.experiment.is_some() && row.verdict != Verdict::Failed) {
        let [before, after] = [baseline, experiment].map(|side| side.exits.get(&*row.name));
        if let Some(exit) = after {
            row.ending = Some(exit.as_str().into());
            if row.baseline.is_some() && before != after {
                fail(row);
            }
        } else if let Some(exit) = before {
            let note = Some(format!("in the baseline, every run ended with {exit}").into());
            *row = Row { experiment: row.experiment, note, ..Row::empty(row.key(), row.better) };
        }
    }
}

/// Whether this is a command that failed in every run, with no baseline to say whether that is new.
pub fn is_failing_command(row: &Row) -> bool {
    row.verdict == Verdict::Added && row.ending.is_some()
}

/// Fails each failing command that an `earlier` run has too, unless it was timed there with the same ending.
/// Of earlier rows with one key, the last counts.
pub fn fail_broken_commands(rows: &mut [Row], earlier: &[Row]) {
    let earlier: HashMap<_, _> = earlier.iter().map(|row| (row.key(), row)).collect();
    for row in rows.iter_mut().filter(|row| is_failing_command(row)) {
        let is_alike = |before: &&Row| before.verdict != Verdict::Failed && before.ending == row.ending;
        if earlier.get(&row.key()).is_some_and(|before| !is_alike(before)) {
            fail(row);
        }
    }
}

fn fail(row: &mut Row) {
    let empty = Row::empty(row.key(), row.better);
    let note = row.ending.as_ref().map(|ending| format!("every run ended with {ending}").into());
    *row = Row { verdict: Verdict::Failed, baseline: row.baseline, note, ..empty };
}
