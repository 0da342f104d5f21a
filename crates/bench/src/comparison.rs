//! A whole comparison: its rows, their totals and its warnings.

use foldhash::HashSet;

use rayon::prelude::*;

use crate::derived::{Movement, find_derived};
use crate::geomeans::{Geomean, geomeans};
use crate::judge::NOISE_MULTIPLE;
use crate::metadata::Metadata;
use crate::metric::{TIME, is_throughput};
use crate::row::{PastNoise, Row};
use crate::verdict::Verdict;
use crate::warning::Warning;

/// The judged results of an experiment against its baseline, with their totals and any warnings.
#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    pub metadata: Metadata,
    /// The stored run, if the comparison was saved.
    pub run_id: Option<u64>,
    /// The address of the comparison's page, if it has one.
    pub url: Option<String>,
    pub summary: Summary,
    pub geomeans: Vec<Geomean>,
    pub warnings: Vec<Warning>,
    pub results: Vec<Row>,
    /// See [`Sides::scatter`](crate::Sides::scatter). Only history keeps it.
    pub scatter: Option<f64>,
}

/// How many results got each verdict.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Summary {
    pub total: usize,
    pub regressed: usize,
    pub failed: usize,
    pub suspect: usize,
    pub improved: usize,
    pub removed: usize,
    pub added: usize,
    pub inconclusive: usize,
    pub unchanged: usize,
    /// How many of those only repeat another result, if any does.
    pub derived: Option<Derived>,
}

/// How many results of each verdict are rates that follow from their benchmark's time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Derived {
    pub regressed: usize,
    pub suspect: usize,
    pub improved: usize,
}

impl Comparison {
    /// Sums up rows that have been judged. The metadata starts empty.
    pub fn new(mut results: Vec<Row>, warnings: Vec<Warning>) -> Self {
        mark_derived(&mut results);
        Self {
            metadata: Metadata::default(),
            run_id: None,
            url: None,
            summary: Summary::of(&results),
            geomeans: geomeans(&results),
            warnings,
            results,
            scatter: None,
        }
    }

    /// Gives each row its history. A change within three times its series' past noise becomes a suspect.
    pub fn set_beside_history(&mut self, history_of: impl Fn(&Row) -> Option<PastNoise> + Sync) {
        self.results.par_iter_mut().for_each(|row| row.history = history_of(row));
        for row in &mut self.results {
            if matches!(row.verdict, Verdict::Regressed | Verdict::Improved)
                && let Some(PastNoise { noise: Some(noise), .. }) = row.history
                && let Some(ratio) = row.ratio
                && ratio.ln().abs() < NOISE_MULTIPLE * noise
            {
                row.verdict = Verdict::Suspect;
            }
        }
        mark_derived(&mut self.results);
        self.summary = Summary::of(&self.results);
    }

    /// The regressions that are worth following up: times first, and then the worst first. A throughput is
    /// left out if its benchmark's time is among them, since it only follows from that.
    pub fn regressions(&self) -> Vec<&Row> {
        let is_time = |row: &Row| &*row.unit == TIME;
        let mut rows: Vec<_> = self.results.iter().filter(|row| row.verdict == Verdict::Regressed).collect();
        let timed: HashSet<_> =
            rows.iter().filter(|row| is_time(row)).map(|row| (&row.pkg, &row.name)).collect();
        rows.retain(|row| !is_throughput(&row.unit) || !timed.contains(&(&row.pkg, &row.name)));
        rows.retain(|row| row.derived_from.is_none());
        rows.sort_by(|a, b| is_time(b).cmp(&is_time(a)).then(a.cmp_importance(b)));
        rows
    }

    /// Brings the summary and the geomeans up to date after the results have changed.
    pub fn update_totals(&mut self) {
        mark_derived(&mut self.results);
        self.summary = Summary::of(&self.results);
        self.geomeans = geomeans(&self.results);
    }
}

/// A muted time fails no gate, so it cannot stand for its rate.
fn mark_derived(rows: &mut [Row]) {
    let derived = find_derived(rows.iter().map(|Row { pkg, name, unit, verdict, ratio, muted, .. }| {
        muted.is_none().then_some(Movement { pkg, name, unit, verdict: *verdict, ratio: *ratio })
    }));
    for (row, origin) in rows.iter_mut().zip(derived) {
        row.derived_from = origin.map(Into::into);
    }
}

impl Summary {
    fn of(rows: &[Row]) -> Self {
        let count = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
        let derived =
            |verdict| rows.iter().filter(|row| row.verdict == verdict && row.derived_from.is_some()).count();
        let derived = Derived {
            regressed: derived(Verdict::Regressed),
            suspect: derived(Verdict::Suspect),
            improved: derived(Verdict::Improved),
        };
        Self {
            derived: (derived != Derived::default()).then_some(derived),
            total: rows.len(),
            regressed: count(Verdict::Regressed),
            failed: count(Verdict::Failed),
            suspect: count(Verdict::Suspect),
            improved: count(Verdict::Improved),
            removed: count(Verdict::Removed),
            added: count(Verdict::Added),
            inconclusive: count(Verdict::Inconclusive),
            unchanged: count(Verdict::Unchanged),
        }
    }

    /// Each verdict with its count, the most important first. Derived results are left out.
    pub fn counts(&self) -> impl Iterator<Item = (Verdict, usize)> {
        Verdict::ALL.map(|verdict| (verdict, self.count(verdict))).into_iter()
    }

    pub fn derived_total(&self) -> usize {
        self.derived.map_or(0, |derived| derived.regressed + derived.suspect + derived.improved)
    }

    fn count(&self, verdict: Verdict) -> usize {
        let derived = self.derived.unwrap_or_default();
        match verdict {
            Verdict::Regressed => self.regressed.saturating_sub(derived.regressed),
            Verdict::Failed => self.failed,
            Verdict::Suspect => self.suspect.saturating_sub(derived.suspect),
            Verdict::Improved => self.improved.saturating_sub(derived.improved),
            Verdict::Removed => self.removed,
            Verdict::Added => self.added,
            Verdict::Inconclusive => self.inconclusive,
            Verdict::Unchanged => self.unchanged,
        }
    }
}
