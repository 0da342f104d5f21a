//! One result of a comparison.

use std::cmp::Ordering;
use std::sync::Arc;

use perftrail_stats::{median, median_interval, mode};

use crate::metric::Better;
use crate::results::SeriesKey;
use crate::verdict::Verdict;

/// Keeps a ratio such as 110/100 from landing on the wrong side of a limit of exactly 10%.
pub(crate) const ROUNDING: f64 = 1e-12;

/// The result for one benchmark in one unit: both sides' medians, their ratio and the verdict.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub pkg: Arc<str>,
    pub name: Arc<str>,
    pub unit: Arc<str>,
    pub better: Better,
    pub verdict: Verdict,
    /// The experiment's median over the baseline's; `None` for a change from zero.
    pub ratio: Option<f64>,
    /// With `center` and `high`: the ratio's 95% interval. For independent samples these are the 2.5, 50 and
    /// 97.5% points of its bootstrap distribution.
    pub low: Option<f64>,
    pub center: Option<f64>,
    pub high: Option<f64>,
    /// The probability that noise alone would make the sides differ this much.
    pub p: Option<f64>,
    /// The smallest slowdown, as a ratio, that would have been shown. `None` where nothing could be tested.
    pub detectable: Option<f64>,
    pub baseline: Option<Estimate>,
    pub experiment: Option<Estimate>,
    /// The experiment's fastest sample, or one near it where there are many. Only history keeps it.
    pub best: Option<f64>,
    /// How a command ended that failed in every run of the experiment, like `exit code 2`. It is not stored.
    pub ending: Option<Arc<str>>,
    /// Why the result failed, or what it needs to be decided.
    pub note: Option<Arc<str>>,
    /// Why the policy mutes the result; no gate counts it.
    pub muted: Option<Arc<str>>,
    /// The function that explains a regression, where both sides were profiled.
    pub cause: Option<Arc<str>>,
    /// The unit of the same benchmark whose change this row only repeats. Reports and gates count that one.
    pub derived_from: Option<Arc<str>>,
    /// The series' recent past, where the comparison was saved or was checked against history.
    pub history: Option<PastNoise>,
}

/// The recent values of a result's series, and how much they vary from run to run.
#[derive(Debug, Clone, PartialEq)]
pub struct PastNoise {
    /// At up to 20 earlier commits, oldest first: the medians, or ratios where only those were imported.
    /// A check has only the runs that it trusts, without their bursts.
    pub values: Vec<f32>,
    pub are_ratios: bool,
    /// The usual relative difference of one run from its level; `None` while the history is too short.
    pub noise: Option<f64>,
}

/// The median of one side's samples, with its 95% interval where there are six samples or more.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// The number of samples.
    pub n: usize,
    pub median: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Row {
    /// A row without figures, which is inconclusive until it is judged.
    pub fn empty(SeriesKey { pkg, name, unit }: SeriesKey, better: Better) -> Self {
        Self {
            pkg,
            name,
            unit,
            better,
            verdict: Verdict::Inconclusive,
            ratio: None,
            low: None,
            center: None,
            high: None,
            p: None,
            detectable: None,
            baseline: None,
            experiment: None,
            best: None,
            ending: None,
            note: None,
            muted: None,
            cause: None,
            derived_from: None,
            history: None,
        }
    }

    pub fn key(&self) -> SeriesKey {
        SeriesKey { pkg: self.pkg.clone(), name: self.name.clone(), unit: self.unit.clone() }
    }

    /// The baseline's median and the experiment's, where both exist.
    pub fn medians(&self) -> Option<(f64, f64)> {
        Some((self.baseline?.median, self.experiment?.median))
    }

    /// How far the ratio is from 1. That is infinite for a change from zero, and 0 with only one side.
    pub fn distance(&self) -> f64 {
        match (self.ratio, self.medians()) {
            (Some(ratio), _) => (ratio - 1.0).abs(),
            (None, Some(_)) => f64::INFINITY,
            (None, None) => 0.0,
        }
    }

    /// Whether the experiment moved in the bad direction, by however little.
    pub fn is_worse(&self) -> bool {
        let Some((baseline, experiment)) = self.medians() else { return false };
        match self.ratio {
            // Within pairs the ratio is the better witness: a burst of load can move one side's median.
            Some(ratio) if baseline > 0.0 && ratio != 1.0 => self.better.is_worse(1.0, ratio),
            _ => self.better.is_worse(baseline, experiment),
        }
    }

    /// The verdict that this row gets if its change is real.
    pub(crate) fn verdict_if_changed(&self) -> Verdict {
        if self.is_worse() { Verdict::Regressed } else { Verdict::Improved }
    }

    /// Orders what matters most first: by verdict, then the worse before the better, then by size.
    pub fn cmp_importance(&self, other: &Self) -> Ordering {
        let by_verdict = self.verdict.cmp(&other.verdict);
        if by_verdict.is_ne() || !self.verdict.is_change() {
            return by_verdict;
        }
        other.is_worse().cmp(&self.is_worse()).then(other.magnitude().total_cmp(&self.magnitude()))
    }

    /// The size of the change as a factor, so that half the throughput weighs as much as twice the time.
    fn magnitude(&self) -> f64 {
        match self.ratio {
            Some(ratio) if ratio >= 0.0 => ratio.ln().abs(),
            _ => self.distance(),
        }
    }
}

impl Estimate {
    pub fn of(sorted: &[f64]) -> Self {
        let (low, high) = median_interval(sorted).unzip();
        Self { n: sorted.len(), median: median(sorted), low, high }
    }

    /// For a unit with `assume=exact`: the commonest sample, with the whole range as its interval.
    pub(crate) fn assumed_exact(sorted: &[f64]) -> Self {
        let low = sorted.first().copied();
        let high = sorted.last().copied();
        Self { n: sorted.len(), median: mode(sorted), low, high }
    }

    pub(crate) fn interval(&self) -> Option<(f64, f64)> {
        self.low.zip(self.high)
    }
}

/// The experiment's median over the baseline's. From 0 to 0 that is 1, and from 0 to anything else `None`.
pub(crate) fn ratio_of(baseline: f64, experiment: f64) -> Option<f64> {
    finite(if baseline == experiment { 1.0 } else { experiment / baseline })
}

/// JSON has no NaN or infinity, so a row holds `None` in their place.
pub(crate) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}
