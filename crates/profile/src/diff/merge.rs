//! Merges both sides' samples into one tree, in which a function is known by its stable key.

use std::collections::BTreeMap;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::amount::Amount;
use super::keys::Keys;
use super::names::{benchmark_of, is_collector, is_criterion_loop, is_runtime};
use super::tick::tick_weight;
use crate::lines::innermost_lines;
use crate::model::{FunctionInfo, Profile, Role, Selection, StackId};
use crate::sample_type::SampleType;
use crate::tree::TreeFunction;

/// The index of the root among a tree's nodes. The root is its own parent, and is no function.
pub const ROOT: usize = 0;
/// What the root has in place of a function's index.
pub const NO_FUNCTION: usize = usize::MAX;

/// A profile, or a part of one, to be added to one side of a diff.
pub struct Source<'a> {
    pub profile: &'a Profile,
    pub selection: Selection,
    /// The factor for its values, with which a caller can give both sides the same mix of work.
    pub weight: f64,
    /// If a Go profile covers several benchmarks, only this one's samples count. It is the name without
    /// `Benchmark`.
    pub benchmark: Option<&'a str>,
    /// The samples are of one transaction's own thread, where waiting is part of the latency.
    pub is_transaction: bool,
}

/// The call tree of both sides together.
pub struct MergedTree {
    /// The functions, by their stable keys.
    pub functions: IndexMap<String, MergedFunction>,
    /// The first is the root, and a parent comes before its children.
    pub nodes: Vec<MergedNode>,
    pub sides: [Side; 2],
    pub is_estimate: bool,
    keys: Keys,
    /// The index of each node, by its parent and its function.
    node_ids: HashMap<(usize, usize), usize>,
}

/// All the functions that share a stable key, such as a function and its closures.
pub struct MergedFunction {
    /// The one among them that is shown to the user.
    pub shown: TreeFunction,
    /// It can be named as a cause, which a runtime's own work cannot.
    pub is_blamable: bool,
    pub places: [Place; 2],
}

/// Where a function is in one side's source, as far as the profiles tell.
#[derive(Default)]
pub struct Place {
    /// The line at which it begins, in a format that has that.
    pub start: Option<u32>,
    /// The weighted cost of each line, with all that it calls.
    pub costs: BTreeMap<u32, f64>,
}

/// A function as it is reached by one path of calls, on either side.
pub struct MergedNode {
    pub parent: usize,
    pub function: usize,
    /// The weighted value of the samples that end in this node.
    pub self_amount: Amount,
}

/// What has been added to one side, as far as it decides whether and how well the sides can be compared.
#[derive(Default)]
pub struct Side {
    /// The distinct sample types of its sources. There should be only one.
    pub sample_types: Vec<SampleType>,
    /// About how many ticks of the profiler its values stand for.
    pub samples: f64,
    pub has_negative: bool,
    source_totals: Vec<SourceTotal>,
}

struct SourceTotal {
    weight: f64,
    /// The unweighted value of the source's samples that counted.
    total: f64,
}

/// What is known about one of a profile's functions once it is in the tree.
#[derive(Clone, Copy)]
struct FunctionTraits {
    /// The function's index in the merged tree.
    index: usize,
    is_collector: bool,
    is_benchmark: bool,
    is_criterion_loop: bool,
}

/// The node of one of a profile's stacks, and which kinds of function are anywhere on that stack.
#[derive(Clone, Copy, Default)]
struct StackTraits {
    node: usize,
    has_app: bool,
    has_collector: bool,
    has_benchmark: bool,
}

impl<'a> Source<'a> {
    /// All of a profile's samples of one type, with a weight of 1.
    pub fn whole(profile: &'a Profile, sample_type: usize) -> Self {
        Self {
            profile,
            selection: Selection { sample_type, ..Selection::default() },
            weight: 1.0,
            benchmark: None,
            is_transaction: false,
        }
    }
}

impl Default for MergedTree {
    fn default() -> Self {
        Self {
            functions: IndexMap::new(),
            nodes: vec![MergedNode { parent: ROOT, function: NO_FUNCTION, self_amount: Amount::default() }],
            sides: Default::default(),
            is_estimate: false,
            keys: Keys::default(),
            node_ids: HashMap::default(),
        }
    }
}

impl MergedTree {
    /// Adds a source's samples to a side, except for those that are not part of the work being compared.
    pub fn add(&mut self, side: usize, source: Source) {
        let Source { profile, selection, weight, benchmark, is_transaction } = source;
        let sample_type = &profile.sample_types[selection.sample_type];
        // A profile in which no benchmark appears counts whole.
        let has_benchmarks = || profile.functions().any(|function| benchmark_of(function).is_some());
        let benchmark = if benchmark.is_some() && has_benchmarks() { benchmark } else { None };
        let keyed = profile.functions.iter().zip(self.keys.of_functions(&profile.functions));
        let functions: Vec<_> = keyed.map(|(info, key)| self.intern_function(info, key, benchmark)).collect();
        self.is_estimate |= profile.has_estimated_stacks();
        let stacks = self.intern_stacks(profile, &functions);
        let tick = tick_weight(profile, selection.sample_type);
        let is_wall_with_app = sample_type.name == "wall" && stacks.iter().any(|stack| stack.has_app);
        let waits: Vec<bool> =
            profile.functions().map(|function| function.is_waiting() && sample_type.is_run_time()).collect();

        let summary = &mut self.sides[side];
        let mut total = 0.0;
        let has_lines = profile.has_lines();
        let mut counted = Vec::new();
        for sample in profile.selected_samples(&selection) {
            if sample.stack == StackId::EMPTY {
                continue;
            }
            let stack = stacks[sample.stack.0 as usize];
            let is_idle =
                waits[profile.leaf(sample.stack).function as usize] && !(is_transaction && stack.has_app);
            // In wall time, every thread of the runtime and of the profiler would count in full.
            let is_other_thread = is_wall_with_app && !stack.has_app && !stack.has_collector;
            let is_other_benchmark = benchmark.is_some() && !stack.has_benchmark;
            if is_idle || is_other_thread || is_other_benchmark {
                continue;
            }
            let value = sample.value as f64;
            let tick = tick.unwrap_or(value);
            let amount = &mut self.nodes[stack.node].self_amount;
            amount.value[side] += weight * value;
            amount.variance[side] += weight * weight * value * tick;
            summary.has_negative |= sample.value < 0;
            summary.samples += value / tick;
            total += value;
            counted.extend(has_lines.then_some(sample));
        }
        summary.source_totals.push(SourceTotal { weight, total });
        if !summary.sample_types.iter().any(|known| known.is_like(sample_type)) {
            summary.sample_types.push(sample_type.clone());
        }
        if has_lines {
            let indexes: Vec<_> = functions.iter().map(|function| function.index).collect();
            for ((index, line), value) in innermost_lines(profile, counted.into_iter(), &indexes) {
                *self.functions[index].places[side].costs.entry(line).or_default() += weight * value as f64;
            }
            for (info, index) in profile.functions.iter().zip(indexes) {
                let start = &mut self.functions[index].places[side].start;
                // A closure begins after the function around it.
                *start =
                    info.line.filter(|_| profile.format.has_start_lines()).into_iter().chain(*start).min();
            }
        }
    }

    /// The relative variance of the ratio of the sides' totals, from how each side's sources differ.
    pub fn relative_variance_of_totals(&self) -> f64 {
        self.sides.iter().map(Side::relative_variance_of_total).sum()
    }

    /// Gives each of the profile's stacks a node, and returns the traits of each by its id.
    fn intern_stacks(&mut self, profile: &Profile, functions: &[FunctionTraits]) -> Vec<StackTraits> {
        let mut stacks = vec![StackTraits::default()];
        for stack in &profile.stacks[1..] {
            let caller = stacks[stack.parent.0 as usize];
            let frame = profile.frame(stack.frame);
            let function = functions[frame.function as usize];
            let merged = &mut self.functions[function.index];
            let is_app = frame.role == Role::Application && merged.is_blamable;
            merged.shown.in_app |= is_app;
            // Criterion divides its time between warming up and measuring differently in each run.
            let parent = if function.is_criterion_loop { ROOT } else { caller.node };
            stacks.push(StackTraits {
                node: self.intern_node(parent, function.index),
                has_app: caller.has_app || is_app,
                has_collector: caller.has_collector || function.is_collector,
                has_benchmark: caller.has_benchmark || function.is_benchmark,
            });
        }
        stacks
    }

    fn intern_function(
        &mut self,
        info: &FunctionInfo,
        key: String,
        benchmark: Option<&str>,
    ) -> FunctionTraits {
        let function = &info.function;
        let entry = self.functions.entry(key);
        let index = entry.index();
        let merged = entry.or_insert_with(|| MergedFunction {
            shown: TreeFunction::new(info),
            is_blamable: !is_runtime(&function.name),
            places: Default::default(),
        });
        // The shortest name is not a closure's. Of equal ones, the later knows where the code is now.
        if function.name.len() <= merged.shown.name.len() && !merged.shown.describes(info) {
            merged.shown = TreeFunction { in_app: merged.shown.in_app, ..TreeFunction::new(info) };
        }
        FunctionTraits {
            index,
            is_collector: is_collector(&function.name),
            is_criterion_loop: is_criterion_loop(&function.name),
            is_benchmark: benchmark.is_some() && benchmark_of(function).map(|(_, name)| name) == benchmark,
        }
    }

    fn intern_node(&mut self, parent: usize, function: usize) -> usize {
        *self.node_ids.entry((parent, function)).or_insert_with(|| {
            self.nodes.push(MergedNode { parent, function, self_amount: Amount::default() });
            self.nodes.len() - 1
        })
    }
}

impl Side {
    /// The variance of the weighted sum of the sources' totals, over the square of that sum.
    fn relative_variance_of_total(&self) -> f64 {
        let mut weights = 0.0;
        let mut total = 0.0;
        for source in &self.source_totals {
            weights += source.weight;
            total += source.weight * source.total;
        }
        let mean = total / weights;
        let squares = self.source_totals.iter().map(|source| (source.weight * (source.total - mean)).powi(2));
        squares.sum::<f64>() / (total * total).max(f64::MIN_POSITIVE)
    }
}
