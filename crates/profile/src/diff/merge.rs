//! Both sides' samples in one tree, each with the variance that sampling gives it.

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::calls::Amount;
use super::names::{benchmark_of, is_collector, is_runtime, stable_key};
use super::{Incomparable, MIN_SAMPLES};
use crate::model::{Format, Profile, Role, SampleType, Selection, StackId, Unit};
use crate::tree::TreeFunction;

const SIDES: [&str; 2] = ["baseline", "experiment"];
/// Go samples one allocation in this many bytes, unless told otherwise.
const HEAP_SAMPLE_BYTES: f64 = 512.0 * 1024.0;
/// A drawing leaves out calls below this share of the total.
const LEAST_DRAWN: f64 = 1e-5;

/// Samples to add to one side.
pub struct Source<'a> {
    pub profile: &'a Profile,
    pub selection: Selection,
    pub weight: f64,
    /// Where a Go profile covers several benchmarks: the one whose samples count, without `Benchmark`.
    pub benchmark: Option<&'a str>,
    /// It is one transaction's own thread, where waiting is part of the latency.
    pub is_transaction: bool,
}

impl<'a> Source<'a> {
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

pub(super) struct MergedFunction {
    pub shown: TreeFunction,
    pub is_blamable: bool,
}

pub(super) struct MergedNode {
    pub parent: usize,
    pub function: usize,
    pub own: Amount,
}

/// Side 0 is the baseline, and side 1 the experiment.
pub struct Differ {
    pub(super) functions: IndexMap<String, MergedFunction>,
    /// The first is the root, which is no function. A parent comes before its children.
    pub(super) nodes: Vec<MergedNode>,
    pub(super) samples: [f64; 2],
    node_ids: HashMap<(usize, usize), usize>,
    sample_types: [Vec<SampleType>; 2],
    /// Each source's weight and total.
    totals: [Vec<(f64, f64)>; 2],
    has_negative: [bool; 2],
}

/// Shaped like a call tree of the experiment, with the baseline beside each total.
#[derive(Debug, Serialize, ToSchema)]
pub struct DiffTree {
    #[serde(flatten)]
    sample_type: SampleType,
    total: f64,
    functions: Vec<TreeFunction>,
    nodes: Vec<DiffNode>,
}

#[derive(Debug, Serialize, ToSchema)]
struct DiffNode {
    parent: Option<usize>,
    function: usize,
    #[serde(rename = "self")]
    own: f64,
    total: f64,
    baseline: f64,
}

/// What is on one of a profile's stacks.
#[derive(Clone, Copy, Default)]
struct Path {
    node: usize,
    has_app: bool,
    has_collector: bool,
    has_benchmark: bool,
}

impl Default for Differ {
    fn default() -> Self {
        Self {
            functions: IndexMap::new(),
            nodes: vec![MergedNode { parent: 0, function: usize::MAX, own: Amount::default() }],
            samples: [0.0; 2],
            node_ids: HashMap::default(),
            sample_types: Default::default(),
            totals: Default::default(),
            has_negative: [false; 2],
        }
    }
}

impl Differ {
    pub fn add(
        &mut self,
        side: usize,
        Source { profile, selection, weight, benchmark, is_transaction }: Source,
    ) {
        let sample_type = &profile.sample_types[selection.sample_type];
        if !self.sample_types[side].contains(sample_type) {
            self.sample_types[side].push(sample_type.clone());
        }
        let benchmark =
            benchmark.filter(|_| profile.functions.iter().any(|info| benchmark_of(&info.function).is_some()));
        let (paths, quantum) = (self.paths(profile, benchmark), quantum(profile, &selection));
        let is_wall_with_app = sample_type.name == "wall" && paths.iter().any(|path| path.has_app);
        let is_idle = Vec::from_iter(
            profile
                .functions
                .iter()
                .map(|info| info.function.is_waiting() && sample_type.unit != Unit::Bytes),
        );
        let mut total = 0.0;
        for sample in profile
            .select(&selection)
            .flat_map(|(_, samples)| samples)
            .filter(|sample| sample.stack != StackId::EMPTY)
        {
            let path = paths[sample.stack.0 as usize];
            let is_waiting =
                is_idle[profile.leaf(sample.stack).function as usize] && !(is_transaction && path.has_app);
            // In wall time, every thread of the runtime and of the profiler would count in full.
            let is_foreign = is_wall_with_app && !path.has_app && !path.has_collector;
            if is_waiting || is_foreign || benchmark.is_some() && !path.has_benchmark {
                continue;
            }
            self.has_negative[side] |= sample.value < 0;
            let (value, own) = (sample.value as f64, &mut self.nodes[path.node].own);
            let quantum = quantum.unwrap_or(value);
            own.value[side] += weight * value;
            own.variance[side] += weight * weight * value * quantum;
            self.samples[side] += value / quantum;
            total += value;
        }
        self.totals[side].push((weight, total));
    }

    /// The functions that can be a cause, each by its stable key, with its share of side 0.
    pub fn shares(&self) -> Vec<(&str, f64)> {
        let calls = super::Calls::of(self);
        let (total, inclusive) = (calls.totals()[0].value[0], calls.by_function());
        let present = self
            .functions
            .iter()
            .zip(inclusive)
            .filter(|((_, function), amount)| function.is_blamable && amount.value[0] > 0.0);
        present.map(|((key, _), amount)| (key.as_str(), amount.value[0] / total)).collect()
    }

    fn paths(&mut self, profile: &Profile, benchmark: Option<&str>) -> Vec<Path> {
        let mut merged = Vec::new();
        for info in &profile.functions {
            let function = &info.function;
            let entry = self.functions.entry(stable_key(&function.package, &function.name));
            let index = entry.index();
            let shown = TreeFunction::of(info);
            let known = entry
                .or_insert(MergedFunction { shown: shown.clone(), is_blamable: !is_runtime(&function.name) });
            // The later side knows where the code is now, and the shortest name is no closure's.
            if shown.name.len() <= known.shown.name.len() {
                known.shown = TreeFunction { in_app: known.shown.in_app, ..shown };
            }
            merged.push((
                index,
                is_collector(&function.name),
                benchmark.is_some() && benchmark_of(function).map(|(_, name)| name) == benchmark,
            ));
        }
        let mut paths = vec![Path::default()];
        for stack in &profile.stacks[1..] {
            let (above, frame) = (paths[stack.parent.0 as usize], profile.frames[stack.frame.0 as usize]);
            let (function, is_collector, is_benchmark) = merged[frame.function as usize];
            let is_app = frame.role == Role::Application && self.functions[function].is_blamable;
            self.functions[function].shown.in_app |= is_app;
            let node = *self.node_ids.entry((above.node, function)).or_insert_with(|| {
                self.nodes.push(MergedNode { parent: above.node, function, own: Amount::default() });
                self.nodes.len() - 1
            });
            paths.push(Path {
                node,
                has_app: above.has_app || is_app,
                has_collector: above.has_collector || is_collector,
                has_benchmark: above.has_benchmark || is_benchmark,
            });
        }
        paths
    }

    /// The sample type that all sources share.
    pub(super) fn check(&self) -> Result<SampleType, Incomparable> {
        if let Some(side) = self.has_negative.iter().position(|has| *has) {
            return Err(Incomparable::Negative(SIDES[side]));
        }
        let [baseline, experiment] = &self.sample_types;
        if baseline.iter().chain(experiment).any(|other| Some(other) != baseline.first())
            && !baseline.is_empty()
        {
            let named = |types: &[SampleType]| {
                Vec::from_iter(
                    types.iter().map(|found| format!("`{}` in {}", found.name, found.unit.as_str())),
                )
                .join(" and ")
            };
            return Err(Incomparable::OtherUnits(named(baseline), named(experiment)));
        }
        match SIDES.into_iter().zip(self.samples).find(|(_, samples)| *samples < MIN_SAMPLES) {
            Some((side, 0.0)) => Err(Incomparable::NoSamples(side)),
            Some((side, samples)) => Err(Incomparable::TooFewSamples { side, samples }),
            None => Ok(baseline[0].clone()),
        }
    }

    /// Of the ratio of the sides' totals, from how their sources differ among themselves.
    pub(super) fn relative_variance_of_totals(&self) -> f64 {
        let of_side = |sources: &Vec<(f64, f64)>| {
            let (weights, total) = sources
                .iter()
                .fold((0.0, 0.0), |sums, (weight, total)| (sums.0 + weight, sums.1 + weight * total));
            sources.iter().map(|(weight, own)| (weight * (own - total / weights)).powi(2)).sum::<f64>()
                / (total * total)
        };
        self.totals.iter().map(of_side).sum()
    }

    pub(super) fn into_tree(self, sample_type: SampleType, factors: [f64; 2]) -> DiffTree {
        let mut totals = Vec::from_iter(self.nodes.iter().map(|node| node.own.scaled(factors)));
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            totals[node.parent] = totals[node.parent] + totals[index];
        }
        let (mut kept, mut nodes) = (vec![None; totals.len()], Vec::new());
        for (index, node) in self
            .nodes
            .iter()
            .enumerate()
            .skip(1)
            .filter(|(index, _)| totals[*index].value[1] > LEAST_DRAWN * totals[0].value[1])
        {
            let [baseline, total] = totals[index].value;
            kept[index] = Some(nodes.len());
            nodes.push(DiffNode {
                parent: kept[node.parent],
                function: node.function,
                own: node.own.value[1] * factors[1],
                total,
                baseline,
            });
        }
        DiffTree {
            sample_type,
            total: totals[0].value[1],
            functions: self.functions.into_values().map(|function| function.shown).collect(),
            nodes,
        }
    }
}

/// What one tick of the profiler weighs, in a format that adds up equal stacks.
/// None where each sample is one tick.
fn quantum(profile: &Profile, selection: &Selection) -> Option<f64> {
    let values = |sample_type: usize| {
        profile
            .tracks
            .iter()
            .filter(move |track| track.sample_type == sample_type)
            .flat_map(|track| &track.samples)
            .map(|sample| sample.value.abs() as f64)
    };
    let (own, total) =
        (&profile.sample_types[selection.sample_type], values(selection.sample_type).sum::<f64>());
    let least =
        |sample_type: usize| values(sample_type).filter(|value| *value > 0.0).fold(f64::MAX, f64::min);
    let sibling = |name: &str| profile.sample_types.iter().position(|other| other.name == name);
    let quantum = match own.unit {
        Unit::Samples if profile.format != Format::PerfScript => 1.0,
        Unit::Bytes => least(selection.sample_type).min(HEAP_SAMPLE_BYTES),
        Unit::Objects => match sibling(&own.name.replace("objects", "space"))
            .filter(|space| *space != selection.sample_type)
        {
            Some(space) => total * least(space).min(HEAP_SAMPLE_BYTES) / values(space).sum::<f64>(),
            None => least(selection.sample_type),
        },
        _ if matches!(profile.format, Format::Pprof | Format::Folded) => match sibling("samples") {
            Some(ticks) => total / values(ticks).sum::<f64>(),
            None => least(selection.sample_type),
        },
        _ => return None,
    };
    Some(if quantum.is_finite() { quantum.max(1.0) } else { 1.0 })
}
