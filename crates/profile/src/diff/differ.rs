//! Collects both sides of a diff, checks that they can be compared, and runs the steps in order.

use super::calls::Calls;
use super::edits::Edits;
use super::hunk::Hunk;
use super::merge::{MergedTree, Side, Source};
use super::patch::Patch;
use super::scale::{Basis, Scale};
use super::suspects::{self, Suspect};
use super::tree::DiffTree;
use super::{blame, moves};
use crate::sample_type::SampleType;

/// The sample type of a diff whose profiles have counted each instruction.
const INSTRUCTIONS: &str = "instructions";
const SIDE_NAMES: [&str; 2] = ["baseline", "experiment"];
/// With fewer samples on a side, even the order of the functions is chance.
const MIN_SAMPLES: f64 = 10.0;

/// A diff under construction, to which any number of profiles are added for each side.
#[derive(Default)]
pub struct Differ<'a> {
    merged: MergedTree,
    patch: Option<&'a Patch>,
}

/// The difference between two sets of profiles, and the functions that explain it.
#[derive(Debug, Clone)]
pub struct Diff {
    pub sample_type: SampleType,
    /// The amount of work that all the values are for.
    pub per: Per,
    /// The cost of the whole baseline.
    pub baseline: f64,
    /// The cost of the whole experiment, on the same scale.
    pub experiment: f64,
    /// About how many samples the baseline and the experiment have.
    pub samples: [u64; 2],
    /// A profile had only callers and callees, so its paths of calls are an estimate.
    pub is_estimate: bool,
    /// Up to 100 functions, with the likeliest cause first.
    pub functions: Vec<Suspect>,
}

/// The amount of work that the values of a diff are for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Per {
    /// One operation of a benchmark.
    Operation,
    /// One average transaction.
    Transaction,
    /// One second that was profiled.
    Second,
    /// One average snapshot.
    Snapshot,
    /// The baseline's profiles as they are, with the experiment's scaled to them.
    Baseline,
    /// The baseline's profiles as they are, with the experiment's scaled to a ratio that was measured.
    Ratio,
}

/// Why two sets of profiles cannot be compared. A `&str` in a variant is the name of the side at fault.
#[derive(Debug, thiserror::Error)]
pub enum Incomparable {
    /// The sample types differ. The texts describe those of the baseline and those of the experiment.
    #[error(
        "the baseline has {0} but the experiment {1}, so they cannot be compared; \
         profile both sides alike, or choose with --sample-type"
    )]
    OtherUnits(String, String),
    #[error(
        "the two sides have almost no function in common; \
         check that both are of the same program, with symbols"
    )]
    NothingInCommon,
    #[error(
        "the {side} has too few samples to compare: about {samples:.0}, where {MIN_SAMPLES} are the least; \
         profile for longer, or give more profiles"
    )]
    TooFewSamples { side: &'static str, samples: f64 },
    #[error(
        "the {0} has no sample of the work to compare; \
         check that its profiles were taken while the benchmark or the application ran"
    )]
    NoSamples(&'static str),
    #[error("the {0} has negative values, as a difference of profiles has; give the profiles themselves")]
    Negative(&'static str),
}

impl Diff {
    /// The function that caused the slowdown, if one stands out from chance.
    pub fn cause(&self) -> Option<&Suspect> {
        self.functions.first().filter(|first| first.is_cause)
    }

    /// The functions to show to a person: the likeliest cause, and then those that changed most. Of a
    /// benchmark, whose slowdown is the question, those that got faster are left out.
    pub fn notable_functions(&self, limit: usize) -> Vec<&Suspect> {
        let mut notable: Vec<_> = self.functions.iter().collect();
        let is_production = matches!(self.per, Per::Transaction | Per::Second | Per::Snapshot);
        let others = notable.split_off(notable.len().min(1));
        notable.extend(others.into_iter().filter(|suspect| is_production || suspect.change > 0.0));
        if is_production {
            let causes = notable.iter().take_while(|suspect| suspect.is_cause).count();
            notable[causes..].sort_by(|a, b| b.change.abs().total_cmp(&a.change.abs()));
        }
        notable.truncate(limit);
        notable
    }

    pub fn is_of_counted_instructions(&self) -> bool {
        self.sample_type.name == INSTRUCTIONS && self.per == Per::Operation
    }

    /// The costliest edit in the likeliest function, if that function got slower.
    pub fn hunk(&self) -> Option<&Hunk> {
        self.functions.first().filter(|first| first.change > 0.0)?.hunk.as_ref()
    }
}

impl<'a> Differ<'a> {
    /// `patch` is how the source changed, if that is known.
    pub fn new(patch: Option<&'a Patch>) -> Self {
        Self { merged: MergedTree::default(), patch }
    }

    /// Adds samples to a side: 0 for the baseline, or 1 for the experiment. It helps if they have kept their lines.
    pub fn add(&mut self, side: usize, source: Source) {
        self.merged.add(side, source);
    }

    /// The stable key of each of the baseline's functions that can be a cause, with the share of the baseline
    /// that the function and its callees take. It needs no experiment.
    pub fn shares(&self) -> Vec<(&str, f64)> {
        let calls = Calls::new(&self.merged, &[]);
        let total = calls.total().baseline();
        let mut shares = Vec::new();
        for ((key, function), amount) in self.merged.functions.iter().zip(calls.totals_by_function()) {
            if function.is_blamable && amount.baseline() > 0.0 {
                shares.push((key.as_str(), amount.baseline() / total));
            }
        }
        shares
    }

    /// Compares the sides, and gives the functions that explain the difference, and a tree to draw it.
    pub fn finish(self, basis: Basis) -> Result<(Diff, DiffTree), Incomparable> {
        let merged = self.merged;
        let mut sample_type = check_comparable(&merged.sides, basis)?;
        if matches!(basis, Basis::Instructions(_)) {
            sample_type.name = INSTRUCTIONS.to_owned();
        }
        let calls = Calls::new(&merged, &[]);
        // Something that is held or waited for may be all that there is on its side.
        let may_be_alone = basis == Basis::Snapshot || basis == Basis::Time && sample_type.is_contention();
        if !may_be_alone && !calls.sides_overlap() {
            return Err(Incomparable::NothingInCommon);
        }
        let known_scale = Scale::known(basis, calls.total(), merged.relative_variance_of_totals());
        // More traffic makes every second cost more, so a cause must also have grown against the other functions.
        let (known_scale, per_second) =
            if basis == Basis::Time && !may_be_alone { (None, known_scale) } else { (known_scale, None) };
        let shows_removals = matches!(basis, Basis::Snapshot | Basis::Time) && !sample_type.is_run_time();
        let calls = Calls::new(&merged, &moves::moved_functions(&calls, known_scale, shows_removals));
        let edits = self.patch.map(|patch| Edits::new(patch, &merged));
        let blame = blame::assign(&merged, &calls, known_scale, edits.as_ref());
        let scale = per_second.unwrap_or(blame.scale);
        let total = scale.apply(calls.total());
        let diff = Diff {
            sample_type: sample_type.clone(),
            per: match basis {
                Basis::Operation(_) | Basis::Instructions(_) => Per::Operation,
                Basis::Transaction => Per::Transaction,
                Basis::Time => Per::Second,
                Basis::Snapshot => Per::Snapshot,
                Basis::Ratio(_) => Per::Ratio,
                Basis::Unknown => Per::Baseline,
            },
            baseline: total.baseline(),
            experiment: total.experiment(),
            samples: merged.sides.each_ref().map(|side| side.samples.round() as u64),
            is_estimate: merged.is_estimate,
            functions: suspects::rank(&merged, &calls, &blame, edits.as_ref(), per_second),
        };
        Ok((diff, DiffTree::new(merged, sample_type, scale.factors)))
    }
}

/// Checks that both sides have enough samples of one sample type, and returns that type.
fn check_comparable(sides: &[Side; 2], basis: Basis) -> Result<SampleType, Incomparable> {
    for (name, side) in SIDE_NAMES.into_iter().zip(sides) {
        if side.has_negative {
            return Err(Incomparable::Negative(name));
        }
    }
    let [baseline, experiment] = sides;
    if let Some(first) = baseline.sample_types.first()
        && baseline.sample_types.iter().chain(&experiment.sample_types).any(|other| !other.is_like(first))
    {
        return Err(Incomparable::OtherUnits(describe_types(baseline), describe_types(experiment)));
    }
    // An empty snapshot, or a time without any wait, is a measurement too.
    let may_be_empty =
        |it: &&SampleType| basis == Basis::Snapshot || basis == Basis::Time && it.is_contention();
    if let Some(sample_type) = baseline.sample_types.first().filter(may_be_empty)
        && baseline.samples + experiment.samples > 0.0
    {
        return Ok(sample_type.clone());
    }
    for (name, side) in SIDE_NAMES.into_iter().zip(sides) {
        if side.samples == 0.0 {
            return Err(Incomparable::NoSamples(name));
        }
        if side.samples < MIN_SAMPLES {
            return Err(Incomparable::TooFewSamples { side: name, samples: side.samples });
        }
    }
    Ok(baseline.sample_types[0].clone())
}

fn describe_types(side: &Side) -> String {
    let describe = |SampleType { name, unit, .. }: &SampleType| format!("`{name}` in {}", unit.as_str());
    side.sample_types.iter().map(describe).collect::<Vec<_>>().join(" and ")
}
