//! The document that describes a comparison. Its JSON keys are a contract.

use std::cmp::Ordering;
use std::sync::Arc;

use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::geomeans::geomeans;
use crate::metadata::Metadata;
use crate::results::SeriesKey;
use crate::unit::Better;
use crate::verdict::Verdict;
use crate::warning::Warning;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub metadata: Metadata,
    pub run_id: Option<u64>,
    pub url: Option<String>,
    pub summary: Summary,
    pub geomeans: Vec<Geomean>,
    pub warnings: Vec<Warning>,
    pub results: Vec<Row>,
}

/// One benchmark in one unit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Row {
    pub pkg: Arc<str>,
    pub name: Arc<str>,
    pub unit: Arc<str>,
    pub better: Better,
    pub verdict: Verdict,
    /// The experiment's median over the baseline's; null from zero.
    pub ratio: Option<f64>,
    /// With `center` and `high`: the 2.5, 50 and 97.5% points of the ratio's bootstrap distribution.
    pub low: Option<f64>,
    pub center: Option<f64>,
    pub high: Option<f64>,
    pub p: Option<f64>,
    pub baseline: Option<Estimate>,
    pub experiment: Option<Estimate>,
    /// Why the result failed.
    pub note: Option<Arc<str>>,
    /// Why the policy mutes the result; no gate counts it.
    pub muted: Option<Arc<str>>,
    /// The function that explains a regression, where both sides were profiled.
    #[serde(default)]
    pub cause: Option<Arc<str>>,
    /// Only in a saved comparison.
    pub history: Option<PastNoise>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PastNoise {
    /// At up to 20 earlier commits, oldest first: the medians, or ratios where only those were imported.
    pub values: Vec<f32>,
    pub are_ratios: bool,
    /// The usual relative difference of one run from its level; null with fewer than eight points.
    pub noise: Option<f64>,
}

/// A median and its 95% interval, which needs six samples.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Estimate {
    pub n: usize,
    pub median: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

/// Geometric means over one package and unit; null where a value is not positive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Geomean {
    pub pkg: Arc<str>,
    pub unit: Arc<str>,
    pub better: Better,
    /// How many benchmarks are on both sides; only they enter `ratio`.
    pub n: usize,
    pub baseline: Option<f64>,
    pub experiment: Option<f64>,
    pub ratio: Option<f64>,
}

/// How many results got each verdict.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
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
    pub fn new(results: Vec<Row>, warnings: Vec<Warning>) -> Self {
        let (summary, geomeans) = (Summary::of(&results), geomeans(&results));
        Self { metadata: Metadata::default(), run_id: None, url: None, summary, geomeans, warnings, results }
    }

    /// A change within three times its series' past noise becomes a suspect.
    pub fn set_beside_history(&mut self, history_of: impl Fn(&Row) -> Option<PastNoise>) {
        for row in &mut self.results {
            row.history = history_of(row);
            let noise = row.history.as_ref().and_then(|past| past.noise);
            if matches!(row.verdict, Verdict::Regressed | Verdict::Improved)
                && noise.zip(row.ratio).is_some_and(|(noise, ratio)| ratio.ln().abs() < 3.0 * noise)
            {
                row.verdict = Verdict::Suspect;
            }
        }
        self.summary = Summary::of(&self.results);
    }

    /// Keeps the results whose `Name`, `BenchmarkName` or `pkg.Name` matches. Verdicts stay as they
    /// were judged in the whole suite.
    pub fn retain_matching(&mut self, pattern: &Regex) {
        self.results.retain(|row| {
            pattern.is_match(&row.name)
                || pattern.is_match(&format!("{}.{}", row.pkg, row.name))
                || pattern.as_str().contains("Benchmark")
                    && pattern.is_match(&format!("Benchmark{}", row.name))
        });
        (self.summary, self.geomeans) = (Summary::of(&self.results), geomeans(&self.results));
    }
}

impl Row {
    pub fn empty(SeriesKey { pkg, name, unit }: SeriesKey, better: Better) -> Self {
        let verdict = Verdict::Inconclusive;
        Self {
            pkg,
            name,
            unit,
            better,
            verdict,
            ratio: None,
            low: None,
            center: None,
            high: None,
            p: None,
            baseline: None,
            experiment: None,
            note: None,
            muted: None,
            cause: None,
            history: None,
        }
    }

    pub fn key(&self) -> SeriesKey {
        SeriesKey { pkg: self.pkg.clone(), name: self.name.clone(), unit: self.unit.clone() }
    }

    /// The baseline's and the experiment's, where both exist.
    pub fn medians(&self) -> Option<(f64, f64)> {
        Some((self.baseline?.median, self.experiment?.median))
    }

    /// How far the ratio is from 1; infinite from zero.
    pub fn distance(&self) -> f64 {
        match (self.ratio, self.medians()) {
            (Some(ratio), _) => (ratio - 1.0).abs(),
            (None, Some(_)) => f64::INFINITY,
            (None, None) => 0.0,
        }
    }

    pub fn is_worse(&self) -> bool {
        // Within pairs the ratio is the better witness: a burst of load can move one side's median.
        let ends = |(baseline, experiment): (f64, f64)| {
            self.ratio
                .filter(|ratio| baseline > 0.0 && *ratio != 1.0)
                .map_or((baseline, experiment), |ratio| (1.0, ratio))
        };
        self.medians().map(ends).is_some_and(|(baseline, experiment)| match self.better {
            Better::Lower => experiment > baseline,
            Better::Higher => experiment < baseline,
        })
    }

    /// What matters first: by verdict, then the worse before the better, then by size.
    pub fn cmp_importance(&self, other: &Self) -> Ordering {
        // As factors, half the throughput weighs as much as twice the time.
        let size = |row: &Self| {
            row.ratio.filter(|ratio| *ratio >= 0.0).map_or(row.distance(), |ratio| ratio.ln().abs())
        };
        self.verdict.cmp(&other.verdict).then_with(|| match self.verdict {
            Verdict::Regressed | Verdict::Suspect | Verdict::Improved => {
                other.is_worse().cmp(&self.is_worse()).then(size(other).total_cmp(&size(self)))
            }
            _ => Ordering::Equal,
        })
    }
}

impl Summary {
    pub(crate) fn of(rows: &[Row]) -> Self {
        let count = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
        let [regressed, failed, suspect, improved, removed, added, inconclusive, unchanged] =
            Verdict::ALL.map(count);
        Self {
            total: rows.len(),
            regressed,
            failed,
            suspect,
            improved,
            removed,
            added,
            inconclusive,
            unchanged,
        }
    }

    /// Each verdict with its count, the most important first.
    pub fn counts(&self) -> impl Iterator<Item = (Verdict, usize)> {
        let counts = [
            self.regressed,
            self.failed,
            self.suspect,
            self.improved,
            self.removed,
            self.added,
            self.inconclusive,
            self.unchanged,
        ];
        Verdict::ALL.into_iter().zip(counts)
    }
}
