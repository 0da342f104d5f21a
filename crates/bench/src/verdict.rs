//! From evidence to verdicts, with the whole suite in view.

use perftrail_stats::NOISE_FLOOR;
use std::fmt;
use std::str::FromStr;

use perftrail_stats::{benjamini_hochberg_cutoff, smallest_p};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::comparison::Row;

const SIGNIFICANCE: f64 = 0.05;
const FALSE_DISCOVERY_RATE: f64 = 0.01;
/// The fewest samples a side with which the rank test can reach [`SIGNIFICANCE`].
pub(crate) const MIN_SAMPLES: usize = 4;

/// In order of importance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Regressed,
    Failed,
    Suspect,
    Improved,
    Removed,
    Added,
    Inconclusive,
    Unchanged,
}

impl Verdict {
    pub const ALL: [Self; 8] = [
        Self::Regressed,
        Self::Failed,
        Self::Suspect,
        Self::Improved,
        Self::Removed,
        Self::Added,
        Self::Inconclusive,
        Self::Unchanged,
    ];

    pub fn as_str(self) -> &'static str {
        ["regressed", "failed", "suspect", "improved", "removed", "added", "inconclusive", "unchanged"]
            [self as usize]
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Verdict {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|verdict| verdict.as_str().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| format!("the verdicts are {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}

/// What a verdict can rest on.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Evidence {
    OneSided,
    /// A counter without noise: any difference is real.
    Exact,
    TooFewSamples,
    Sampled {
        trimmed_means_p: f64,
        /// A smaller change is at most a suspect.
        min_change: f64,
    },
}

impl Evidence {
    pub fn sampled(trimmed_means_p: f64) -> Self {
        Self::Sampled { trimmed_means_p, min_change: NOISE_FLOOR }
    }
}

pub(crate) fn enough_samples(baseline: usize, experiment: usize) -> bool {
    baseline.min(experiment) >= MIN_SAMPLES
        || baseline.min(experiment) >= 2 && smallest_p(baseline, experiment) <= SIGNIFICANCE
}

pub(crate) fn judge(rows: &mut [Row], evidence: &[Evidence]) {
    let tested = evidence.iter().filter_map(|evidence| match evidence {
        Evidence::Sampled { trimmed_means_p, .. } => Some(*trimmed_means_p),
        _ => None,
    });
    let cutoff = benjamini_hochberg_cutoff(tested.collect(), FALSE_DISCOVERY_RATE);
    for (row, evidence) in rows.iter_mut().zip(evidence) {
        let changed = if row.is_worse() { Verdict::Regressed } else { Verdict::Improved };
        let stands_out = row.p.is_some_and(|p| p <= SIGNIFICANCE) && row.distance() >= NOISE_FLOOR - ROUNDING;
        row.verdict = match *evidence {
            Evidence::OneSided if row.baseline.is_some() => Verdict::Removed,
            Evidence::OneSided => Verdict::Added,
            Evidence::TooFewSamples => Verdict::Inconclusive,
            Evidence::Exact if row.medians().is_some_and(|(baseline, experiment)| baseline != experiment) => {
                changed
            }
            Evidence::Sampled { trimmed_means_p, min_change }
                if stands_out
                    && row.distance() >= min_change - ROUNDING
                    && Some(trimmed_means_p) <= cutoff =>
            {
                changed
            }
            Evidence::Sampled { .. } if stands_out => Verdict::Suspect,
            Evidence::Exact | Evidence::Sampled { .. } => Verdict::Unchanged,
        };
    }
}

/// Keeps a ratio such as 110/100 from landing on the wrong side of a limit of exactly 10%.
pub(crate) const ROUNDING: f64 = 1e-12;
