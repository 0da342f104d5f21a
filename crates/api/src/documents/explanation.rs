//! The functions behind a slowdown.

use std::sync::Arc;

use perftrail_model::{self as model, BySide, Convert};
use perftrail_profile::diff;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::changes::ChangedSeries;
use super::examples::Example;
use super::runs::Attachment;
use super::trees::{SampleType, TreeFunction};
use crate::documented::documented;

/// What to explain: a change, a run's regression, or the difference between two releases.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ExplainQuery {
    change: Option<u64>,
    /// A position in the change's `series`. Default: the first that has a cause, else profiles.
    series: Option<usize>,
    /// A run that has the profiles of both its sides.
    run: Option<u64>,
    baseline: Option<String>,
    experiment: Option<String>,
}
documented!(struct ExplainQuery = model::ExplainQuery { change, series, run, baseline, experiment });

/// The functions behind a slowdown, with the profiles that show them.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// The answer in one sentence.
    summary: String,
    /// For a change of benchmarks: the series that is explained.
    series: Option<ChangedSeries>,
    #[serde(flatten)]
    diff: Diff,
    /// The benchmark's profiles, from before and after.
    profiles: Sides<Attachment>,
    /// Production profiles with the first function, from before and after.
    examples: Sides<Example>,
}
documented!(struct Explanation = model::Explanation { summary, series, diff, profiles, examples });

/// One list from before a slowdown, and one from after it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Sides<T> {
    baseline: Vec<T>,
    experiment: Vec<T>,
}

/// Rust allows no generic implementation here, since neither the trait nor `BySide` is this crate's.
macro_rules! sides_of {
    ($document:ty = $model:ty) => {
        impl Convert<Sides<$document>> for BySide<$model> {
            fn convert(&self) -> Sides<$document> {
                Sides { baseline: self.baseline.convert(), experiment: self.experiment.convert() }
            }
        }

        impl Convert<BySide<$model>> for Sides<$document> {
            fn convert(&self) -> BySide<$model> {
                BySide { baseline: self.baseline.convert(), experiment: self.experiment.convert() }
            }
        }
    };
}
sides_of!(Attachment = model::Attachment);
sides_of!(Example = model::Example);

/// The difference between two sets of profiles, and the functions that explain it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Diff {
    #[serde(flatten)]
    sample_type: SampleType,
    /// The amount of work that all the values are for.
    per: Per,
    /// The cost of the whole baseline.
    baseline: f64,
    /// The cost of the whole experiment, on the same scale.
    experiment: f64,
    /// About how many samples the baseline and the experiment have.
    samples: [u64; 2],
    /// A profile had only callers and callees, so its paths of calls are an estimate.
    #[serde(default)]
    is_estimate: bool,
    /// Up to 100 functions, with the likeliest cause first.
    functions: Vec<Suspect>,
}
documented!(struct Diff = diff::Diff { sample_type, per, baseline, experiment, samples, is_estimate, functions });

/// The amount of work that the values of a diff are for.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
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
documented!(enum Per = diff::Per { Operation, Transaction, Second, Snapshot, Baseline, Ratio });

/// A function that may explain a diff.
///
/// Its figures cover what it answers for: its own code, the library code that it calls, and the functions
/// that it calls anew or more often. Two suspects may answer for the same time, where either could be the cause.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Suspect {
    #[serde(flatten)]
    function: TreeFunction,
    /// The cost of what it answers for, in the baseline.
    baseline: f64,
    /// The cost of what it answers for, in the experiment.
    experiment: f64,
    /// How much that cost grew.
    change: f64,
    /// The standard error of `change`.
    error: f64,
    /// The share of the slowdown that `change` explains, at most 1; null if there is no slowdown.
    share: Option<f64>,
    /// Its total, with all that it calls, over the same in the baseline; null for a new function.
    ratio: Option<f64>,
    /// Its change is real, explains at least a quarter of the slowdown, and fits no other function as well.
    is_cause: bool,
    /// The baseline does not run it, and its time did not just move there from another function.
    is_new: bool,
    /// Whether the source's diff touches it; null without one.
    #[serde(default)]
    is_edited: Option<bool>,
    /// With a diff of the source: its lines that have a cost.
    #[serde(default)]
    lines: Vec<LineCost>,
    /// The edit in it that costs most. Where no function was edited, it is an edit in its file.
    #[serde(default)]
    hunk: Option<Hunk>,
}
documented!(struct Suspect = diff::Suspect {
    function, baseline, experiment, change, error, share, ratio, is_cause, is_new, is_edited, lines, hunk,
});

/// What one line of the source costs on each side, with all that it calls.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct LineCost {
    file: Arc<str>,
    /// Its number in the experiment; null if it was removed or rewritten.
    line: Option<u32>,
    /// Its number in the baseline; null if it is new, or had no cost there.
    old_line: Option<u32>,
    baseline: f64,
    experiment: f64,
}
documented!(struct LineCost = diff::LineCost { file, line, old_line, baseline, experiment });

/// An edit with the lines around it. Their numbers jump where lines between are left out.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Hunk {
    file: Arc<str>,
    lines: Vec<HunkLine>,
}
documented!(struct Hunk = diff::Hunk { file, lines });

/// A line of a hunk. One whose `old_line` is null was added, and one whose `line` is null removed.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct HunkLine {
    line: Option<u32>,
    old_line: Option<u32>,
    text: String,
    baseline: f64,
    experiment: f64,
}
documented!(struct HunkLine = diff::HunkLine { line, old_line, text, baseline, experiment });

/// A call tree of the experiment in which each node also has its total in the baseline, on the same scale.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct DiffTree {
    #[serde(flatten)]
    sample_type: SampleType,
    /// The cost of the whole experiment.
    total: f64,
    functions: Vec<TreeFunction>,
    /// A parent always comes before its children.
    nodes: Vec<DiffNode>,
}
documented!(struct DiffTree = diff::DiffTree { sample_type, total, functions, nodes });

/// A function as it is reached by one path of calls, with its cost on both sides of a diff.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct DiffNode {
    /// An index into `nodes`; null for a root.
    parent: Option<usize>,
    /// An index into `functions`.
    function: usize,
    /// The cost of the function's own code in the experiment.
    #[serde(rename = "self")]
    own: f64,
    /// The cost of the function and all that it calls, in the experiment.
    total: f64,
    /// The same total in the baseline.
    baseline: f64,
}
documented!(struct DiffNode = diff::DiffNode { parent, function, own, total, baseline });
