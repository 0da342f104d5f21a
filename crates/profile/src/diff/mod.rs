//! Which functions explain the difference between two sets of profiles.
//!
//! 1. Merge both sides into one tree, under names that survive a recompilation ([`merge`]).
//! 2. Keep only application code and the library functions that it calls ([`calls`]).
//! 3. Bring the experiment to the baseline's scale ([`scale`]).
//! 4. Cancel time that only moved, and give each increase to the function that caused it ([`blame`]).

mod blame;
mod calls;
mod merge;
mod names;
mod scale;

use perftrail_stats::NOISE_FLOOR;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::calls::Calls;
pub use self::merge::{DiffTree, Differ, Source};
pub use self::names::{benchmark_of, stable_key};
use crate::model::SampleType;
use crate::tree::TreeFunction;

/// With fewer on a side, even the order of the functions is chance.
const MIN_SAMPLES: f64 = 10.0;
/// Of the slowdown, for a function to be called its cause.
const MIN_SHARE: f64 = 0.25;
const MAX_FUNCTIONS: usize = 100;

/// What makes the two sides' values comparable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis {
    /// Each side's total is this, as measured by a benchmark.
    Operation([f64; 2]),
    /// The weights of the profiles already make them so.
    Transaction,
    TypicalFunction,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    Operation,
    Transaction,
    /// The baseline's profiles as they are, with the experiment's scaled to them.
    Baseline,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    #[serde(flatten)]
    pub sample_type: SampleType,
    /// What the values are per.
    pub per: Per,
    pub baseline: f64,
    pub experiment: f64,
    /// About how many samples the baseline and the experiment have.
    pub samples: [u64; 2],
    /// The likeliest cause first.
    pub functions: Vec<Suspect>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Suspect {
    #[serde(flatten)]
    pub function: TreeFunction,
    /// With `experiment` and `change`: what it answers for, which is its own code, the library code
    /// that it calls, and the functions that it calls more often.
    pub baseline: f64,
    pub experiment: f64,
    pub change: f64,
    /// The standard error of `change`.
    pub error: f64,
    /// Of the slowdown; null if there is none.
    pub share: Option<f64>,
    /// Its total, with all that it calls, over the same in the baseline; null for a new function.
    pub ratio: Option<f64>,
    /// It is beyond chance, and explains at least a quarter of the slowdown.
    pub is_cause: bool,
    pub is_new: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Incomparable {
    #[error(
        "the baseline has {0} but the experiment {1}, so they cannot be compared; profile both sides alike, or choose with --sample-type"
    )]
    OtherUnits(String, String),
    #[error(
        "the two sides have almost no function in common; check that both are of the same program, with symbols"
    )]
    NothingInCommon,
    #[error(
        "the {side} has too few samples to compare: about {samples:.0}, where {MIN_SAMPLES} are the least; profile for longer, or give more profiles"
    )]
    TooFewSamples { side: &'static str, samples: f64 },
    #[error(
        "the {0} has no sample of the work to compare; check that its profiles were taken while the benchmark or the application ran"
    )]
    NoSamples(&'static str),
    #[error("the {0} has negative values, as a difference of profiles has; give the profiles themselves")]
    Negative(&'static str),
}

impl Diff {
    pub fn cause(&self) -> Option<&Suspect> {
        self.functions.first().filter(|first| first.is_cause)
    }
}

impl Differ {
    pub fn finish(self, basis: Basis) -> Result<(Diff, DiffTree), Incomparable> {
        let sample_type = self.check()?;
        let mut calls = Calls::of(&self);
        if !calls.sides_overlap() {
            return Err(Incomparable::NothingInCommon);
        }
        let factors = scale::apply(&mut calls, basis, self.relative_variance_of_totals());
        let [baseline, experiment] = calls.totals()[0].value;
        let blamed = blame::assign(&calls);
        // Chance takes one of this many functions beyond `needed` standard errors in about 1% of comparisons.
        let candidates =
            blamed.iter().filter(|found| found.amount.value[1] >= NOISE_FLOOR * baseline).count();
        let needed = (2.0 * (15.0 * candidates.max(2) as f64).ln()).sqrt();
        let (slowdown, inclusive) = (experiment - baseline, calls.by_function());
        let suspect = |found: blame::Blamed| {
            let share = (slowdown > 0.0).then(|| found.change / slowdown.max(found.change));
            let (error, function) = (calls.error(&found.amount), &self.functions[found.function]);
            let is_cause = function.is_blamable
                && found.change >= (needed * error).max(NOISE_FLOOR * baseline)
                && slowdown >= NOISE_FLOOR * baseline
                && share >= Some(MIN_SHARE);
            let [before, after] = inclusive[found.function].value;
            // A change counts for less the more of it could be error.
            let trusted =
                found.change.powi(3) / (found.change.powi(2) + error * error).max(f64::MIN_POSITIVE);
            let rank = (is_cause, function.is_blamable && found.change > 0.0, trusted);
            let suspect = Suspect {
                function: function.shown.clone(),
                baseline: (found.amount.value[1] - found.change).max(0.0),
                experiment: found.amount.value[1],
                change: found.change,
                error,
                share,
                ratio: (before > 0.0).then(|| after / before),
                is_cause,
                is_new: before == 0.0 && found.change >= 0.75 * found.amount.value[1],
            };
            (rank, suspect)
        };
        let mut ranked: Vec<_> = blamed.into_iter().map(suspect).collect();
        ranked.sort_by(|(a, _), (b, _)| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal));
        let diff = Diff {
            sample_type: sample_type.clone(),
            per: match basis {
                Basis::Operation(_) => Per::Operation,
                Basis::Transaction => Per::Transaction,
                Basis::TypicalFunction => Per::Baseline,
            },
            baseline,
            experiment,
            samples: self.samples.map(|samples| samples.round() as u64),
            functions: ranked.into_iter().take(MAX_FUNCTIONS).map(|(_, suspect)| suspect).collect(),
        };
        Ok((diff, self.into_tree(sample_type, factors)))
    }
}
