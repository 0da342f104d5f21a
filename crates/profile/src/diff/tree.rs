//! The tree behind a differential flame graph.

use super::amount::EXPERIMENT;
use super::merge::{MergedTree, ROOT};
use crate::sample_type::SampleType;
use crate::tree::TreeFunction;

/// Calls up to this share of the total on both sides are too thin to draw, and are left out.
const MIN_DRAWN_SHARE: f64 = 1e-5;

/// A call tree of the experiment in which each node also has its total in the baseline, on the same scale.
#[derive(Debug)]
pub struct DiffTree {
    pub sample_type: SampleType,
    /// The cost of the whole experiment.
    pub total: f64,
    pub functions: Vec<TreeFunction>,
    /// A parent always comes before its children.
    pub nodes: Vec<DiffNode>,
}

/// A function as it is reached by one path of calls, with its cost on both sides of a diff.
#[derive(Debug)]
pub struct DiffNode {
    /// An index into `nodes`; `None` for a root.
    pub parent: Option<usize>,
    /// An index into `functions`.
    pub function: usize,
    /// The cost of the function's own code in the experiment.
    pub own: f64,
    /// The cost of the function and all that it calls, in the experiment.
    pub total: f64,
    /// The same total in the baseline.
    pub baseline: f64,
}

impl DiffTree {
    /// `factors` bring each side of the merged tree to the common scale.
    pub(super) fn new(merged: MergedTree, sample_type: SampleType, factors: [f64; 2]) -> Self {
        let mut totals: Vec<_> = merged.nodes.iter().map(|node| node.self_amount.scaled(factors)).collect();
        for (index, node) in merged.nodes.iter().enumerate().skip(1).rev() {
            totals[node.parent] = totals[node.parent] + totals[index];
        }
        let total = totals[ROOT].experiment();

        let mut nodes = Vec::new();
        // The index in `nodes` of each merged node that is drawn.
        let mut drawn = vec![None; totals.len()];
        for (index, node) in merged.nodes.iter().enumerate().skip(1) {
            if totals[index].experiment().max(totals[index].baseline()) > MIN_DRAWN_SHARE * total {
                drawn[index] = Some(nodes.len());
                nodes.push(DiffNode {
                    parent: drawn[node.parent],
                    function: node.function,
                    own: node.self_amount.experiment() * factors[EXPERIMENT],
                    total: totals[index].experiment(),
                    baseline: totals[index].baseline(),
                });
            }
        }
        let functions = merged.functions.into_values().map(|function| function.shown).collect();
        Self { sample_type, total, functions, nodes }
    }
}
