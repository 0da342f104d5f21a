//! Call trees and timelines, of one profile or of many merged.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::function::Function;
use crate::model::{FunctionInfo, Profile, Role, Sample, SampleType, Selection, StackId};
use crate::walk::{Visitor, walk};

/// Beyond these, calls stay with their caller and the timeline ends early.
const MAX_NODES: usize = 1_000_000;
const MAX_STRETCHES: usize = 500_000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CallTree {
    #[serde(flatten)]
    pub sample_type: SampleType,
    /// How many profiles or chunks were merged.
    pub profiles: usize,
    pub total: i64,
    pub functions: Vec<TreeFunction>,
    /// A parent always comes before its children.
    pub nodes: Vec<Node>,
    /// Empty unless asked for, and for formats without one.
    pub timeline: Vec<Thread>,
    /// The limit of 1,000,000 nodes or 500,000 stretches was reached.
    pub truncated: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct TreeFunction {
    pub fingerprint: String,
    pub package: Arc<str>,
    pub name: Arc<str>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub in_app: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Node {
    /// An index into `nodes`; null for a root.
    pub parent: Option<usize>,
    /// An index into `functions`.
    pub function: usize,
    #[serde(rename = "self")]
    pub own: i64,
    pub total: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Thread {
    pub thread_id: Option<Arc<str>>,
    pub name: Option<String>,
    /// In order of their start, callers first.
    pub stretches: Vec<Stretch>,
}

/// Times are nanoseconds from the start of the part that was opened.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Stretch {
    pub node: usize,
    pub depth: usize,
    pub start: i64,
    pub end: i64,
}

impl TreeFunction {
    pub(crate) fn of(info: &FunctionInfo) -> Self {
        let Function { package, name } = info.function.clone();
        let file = Some(info.file.clone()).filter(|file| !file.is_empty());
        Self {
            fingerprint: info.function.fingerprint().to_string(),
            package,
            name,
            file,
            line: info.line,
            in_app: false,
        }
    }
}

pub struct TreeBuilder {
    tree: CallTree,
    function_ids: HashMap<Function, usize>,
    node_ids: HashMap<(Option<usize>, usize), usize>,
    /// Nanoseconds since 1970; none when no timeline is wanted.
    timeline_start: Option<i64>,
    threads: IndexMap<Option<Arc<str>>, Thread>,
    stretch_count: usize,
}

impl TreeBuilder {
    pub fn new(sample_type: SampleType, timeline_start: Option<i64>) -> Self {
        let tree = CallTree {
            sample_type,
            profiles: 0,
            total: 0,
            functions: Vec::new(),
            nodes: Vec::new(),
            timeline: Vec::new(),
            truncated: false,
        };
        Self {
            tree,
            function_ids: HashMap::default(),
            node_ids: HashMap::default(),
            timeline_start,
            threads: IndexMap::new(),
            stretch_count: 0,
        }
    }

    /// For a timeline, add chunks in order.
    pub fn add(&mut self, profile: &Profile, selection: &Selection) {
        self.tree.profiles += 1;
        let mut functions = vec![None; profile.functions.len()];
        for (track, samples) in profile.select(selection) {
            let shift = self
                .timeline_start
                .filter(|_| track.is_timeline)
                .map(|start| profile.start.unwrap_or(start).saturating_sub(start));
            let mut adder = Adder {
                builder: self,
                profile,
                functions: &mut functions,
                open: Vec::new(),
                stretches: Vec::new(),
                shift,
                started: 0,
                now: 0,
            };
            walk(profile, samples, &mut adder);
            let stretches = adder.stretches;
            if !stretches.is_empty() {
                let thread = || Thread {
                    thread_id: track.thread_id.clone(),
                    name: track.thread_name.clone(),
                    stretches: Vec::new(),
                };
                self.threads
                    .entry(track.thread_id.clone())
                    .or_insert_with(thread)
                    .stretches
                    .extend(stretches);
            }
        }
    }

    pub fn finish(mut self) -> CallTree {
        let nodes = &mut self.tree.nodes;
        for index in (0..nodes.len()).rev() {
            nodes[index].total = nodes[index].total.saturating_add(nodes[index].own);
            if let Some(parent) = nodes[index].parent {
                nodes[parent].total = nodes[parent].total.saturating_add(nodes[index].total);
            }
        }
        CallTree { timeline: self.threads.into_values().collect(), ..self.tree }
    }

    fn function_id(&mut self, profile: &Profile, function: usize) -> usize {
        let info = &profile.functions[function];
        *self.function_ids.entry(info.function.clone()).or_insert_with(|| {
            self.tree.functions.push(TreeFunction::of(info));
            self.tree.functions.len() - 1
        })
    }

    fn node_id(&mut self, parent: Option<usize>, function: usize) -> Option<usize> {
        if self.tree.nodes.len() == MAX_NODES && !self.node_ids.contains_key(&(parent, function)) {
            self.tree.truncated = true;
            return None;
        }
        Some(*self.node_ids.entry((parent, function)).or_insert_with(|| {
            self.tree.nodes.push(Node { parent, function, own: 0, total: 0 });
            self.tree.nodes.len() - 1
        }))
    }
}

struct Adder<'a> {
    builder: &'a mut TreeBuilder,
    profile: &'a Profile,
    /// The tree's index of each of the profile's functions.
    functions: &'a mut [Option<usize>],
    /// The node and stretch of each frame on the stack.
    open: Vec<(Option<usize>, Option<usize>)>,
    stretches: Vec<Stretch>,
    shift: Option<i64>,
    /// Stretches before this index have their start.
    started: usize,
    now: i64,
}

impl Visitor for Adder<'_> {
    fn enter(&mut self, stack: StackId) {
        let frame = self.profile.leaf(stack);
        let function = *self.functions[frame.function as usize]
            .get_or_insert_with(|| self.builder.function_id(self.profile, frame.function as usize));
        self.builder.tree.functions[function].in_app |= frame.role == Role::Application;
        let parent = self.open.last().and_then(|(node, _)| *node);
        let node = self.builder.node_id(parent, function);

        let stretch = node.filter(|_| self.shift.is_some()).and_then(|node| {
            self.builder.stretch_count += 1;
            self.builder.tree.truncated |= self.builder.stretch_count > MAX_STRETCHES;
            (self.builder.stretch_count <= MAX_STRETCHES).then(|| {
                self.stretches.push(Stretch { node, depth: self.open.len(), start: 0, end: 0 });
                self.stretches.len() - 1
            })
        });
        self.open.push((node.or(parent), stretch));
    }

    fn sample(&mut self, sample: Sample) {
        let tree = &mut self.builder.tree;
        tree.total = tree.total.saturating_add(sample.value);
        if let Some(&(Some(node), _)) = self.open.last() {
            tree.nodes[node].own = tree.nodes[node].own.saturating_add(sample.value);
        }
        let start = sample.offset.saturating_add(self.shift.unwrap_or(0));
        self.stretches[self.started..].iter_mut().for_each(|stretch| stretch.start = start);
        (self.started, self.now) = (self.stretches.len(), start.saturating_add(sample.value));
    }

    fn leave(&mut self) {
        if let Some((_, Some(stretch))) = self.open.pop() {
            self.stretches[stretch].end = self.now;
        }
    }
}
