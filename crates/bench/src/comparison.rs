//! A whole comparison: its rows, their totals and its warnings.

use foldhash::HashSet;

use crate::geomeans::{Geomean, geomeans};
use crate::judge::NOISE_MULTIPLE;
use crate::metadata::Metadata;
use crate::row::{PastNoise, Row};
use crate::unit::{TIME, is_throughput};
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
}

impl Comparison {
    /// Sums up rows that have been judged. The metadata starts empty.
    pub fn new(results: Vec<Row>, warnings: Vec<Warning>) -> Self {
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
    pub fn set_beside_history(&mut self, history_of: impl Fn(&Row) -> Option<PastNoise>) {
        for row in &mut self.results {
            row.history = history_of(row);
            if matches!(row.verdict, Verdict::Regressed | Verdict::Improved)
                && let Some(PastNoise { noise: Some(noise), .. }) = row.history
                && let Some(ratio) = row.ratio
                && ratio.ln().abs() < NOISE_MULTIPLE * noise
            {
                row.verdict = Verdict::Suspect;
            }
        }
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
        rows.sort_by(|a, b| is_time(b).cmp(&is_time(a)).then(a.cmp_importance(b)));
        rows
    }

    /// Brings the summary and the geomeans up to date after the results have changed.
    pub fn update_totals(&mut self) {
        self.summary = Summary::of(&self.results);
        self.geomeans = geomeans(&self.results);
    }
}

impl Summary {
    fn of(rows: &[Row]) -> Self {
        let count = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
        Self {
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

    /// Each verdict with its count, the most important first.
    pub fn counts(&self) -> impl Iterator<Item = (Verdict, usize)> {
        Verdict::ALL.map(|verdict| (verdict, self.count(verdict))).into_iter()
    }

    fn count(&self, verdict: Verdict) -> usize {
        match verdict {
            Verdict::Regressed => self.regressed,
            Verdict::Failed => self.failed,
            Verdict::Suspect => self.suspect,
            Verdict::Improved => self.improved,
            Verdict::Removed => self.removed,
            Verdict::Added => self.added,
            Verdict::Inconclusive => self.inconclusive,
            Verdict::Unchanged => self.unchanged,
        }
    }
}
