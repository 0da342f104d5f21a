//! Call trees and timelines, of one profile or of many merged.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::function::Function;
use crate::lines::{LineRanking, LineUsage};
use crate::model::{FunctionInfo, Profile, Role, Sample, Selection, StackId, Track};
use crate::sample_type::SampleType;
use crate::usage::mean;
use crate::walk::{Visitor, walk};

/// Once a tree has this many nodes, the cost of a new call stays with its caller.
const MAX_NODES: usize = 1_000_000;
/// Once a timeline has this many stretches, it ends early.
const MAX_STRETCHES: usize = 500_000;

/// Samples merged by their path of calls: the data of a flame graph. It is flat, with indexes for links,
/// so that a deep stack needs no deep recursion.
#[derive(Debug)]
pub struct CallTree {
    pub sample_type: SampleType,
    /// How many profiles or chunks were merged.
    pub profiles: usize,
    /// The value of all samples, including those without a stack.
    pub total: i64,
    pub functions: Vec<TreeFunction>,
    /// A parent always comes before its children.
    pub nodes: Vec<Node>,
    /// The calls of each thread over time. It is empty unless it was asked for and the format has times.
    pub timeline: Vec<Thread>,
    /// The limit of 1,000,000 nodes or 500,000 stretches was reached.
    pub truncated: bool,
    /// A profile had only callers and callees, so the paths of calls are an estimate.
    pub is_estimate: bool,
    /// The costliest first. It is empty unless the profiles have kept their lines.
    pub lines: Vec<LineUsage>,
}

/// A function in a call tree or a diff, with its place in the source.
#[derive(Debug, Clone)]
pub struct TreeFunction {
    /// The 32-bit hash of the package and name, in decimal.
    pub fingerprint: String,
    pub package: Arc<str>,
    pub name: Arc<str>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// At least one of its frames is application code.
    pub in_app: bool,
}

/// A function as it is reached by one path of calls: one box of a flame graph.
#[derive(Debug)]
pub struct Node {
    /// An index into `nodes`; `None` for a root.
    pub parent: Option<usize>,
    /// An index into `functions`.
    pub function: usize,
    /// The value of the samples that end in this node.
    pub own: i64,
    /// The value of the samples that end in this node or below it.
    pub total: i64,
    /// Its part of the function's [`Usage::charged`](crate::Usage::charged).
    pub charged: i64,
}

/// One thread's row of a timeline.
#[derive(Debug)]
pub struct Thread {
    pub thread_id: Option<Arc<str>>,
    pub name: Option<String>,
    /// The stretches in the order of their start, with callers before their callees.
    pub stretches: Vec<Stretch>,
}

/// A time for which a call stayed on the stack without interruption: one bar of a timeline.
/// Its times are nanoseconds from the start of the part that was opened.
#[derive(Debug)]
pub struct Stretch {
    /// An index into `nodes`.
    pub node: usize,
    /// How many callers are above it.
    pub depth: usize,
    pub start: i64,
    pub end: i64,
}

impl TreeFunction {
    /// `in_app` starts as false, because only the function's frames can tell.
    pub(crate) fn new(info: &FunctionInfo) -> Self {
        Self {
            fingerprint: info.function.fingerprint().to_string(),
            package: info.function.package.clone(),
            name: info.function.name.clone(),
            file: if info.file.is_empty() { None } else { Some(info.file.clone()) },
            line: info.line,
            in_app: false,
        }
    }

    /// Whether [`Self::new`] would make the same of `info`.
    pub(crate) fn describes(&self, info: &FunctionInfo) -> bool {
        (&self.name, &self.package, self.line) == (&info.function.name, &info.function.package, info.line)
            && self.file.as_deref().unwrap_or_default() == &*info.file
    }

    pub fn function(&self) -> Function {
        Function { package: self.package.clone(), name: self.name.clone() }
    }
}

/// A [`CallTree`] under construction, to which any number of profiles of one sample type are added.
pub struct TreeBuilder {
    tree: CallTree,
    function_ids: HashMap<Function, usize>,
    /// The index of each node, by its parent and its function.
    node_ids: HashMap<(Option<usize>, usize), usize>,
    timeline_start: Option<i64>,
    threads: IndexMap<Option<Arc<str>>, Thread>,
    /// How many stretches have begun in all threads, including those beyond the limit.
    stretch_count: usize,
    lines: LineRanking,
}

impl TreeBuilder {
    /// With `timeline_start`, in nanoseconds since 1970, the tree also gets a timeline that begins then.
    pub fn new(sample_type: SampleType, timeline_start: Option<i64>) -> Self {
        let tree = CallTree {
            sample_type,
            profiles: 0,
            total: 0,
            functions: Vec::new(),
            nodes: Vec::new(),
            timeline: Vec::new(),
            truncated: false,
            is_estimate: false,
            lines: Vec::new(),
        };
        Self {
            tree,
            function_ids: HashMap::default(),
            node_ids: HashMap::default(),
            timeline_start,
            threads: IndexMap::new(),
            stretch_count: 0,
            lines: LineRanking::default(),
        }
    }

    /// Merges the selected samples into the tree. For a timeline, chunks must be added in the order of time.
    pub fn add(&mut self, profile: &Profile, selection: &Selection) {
        self.tree.profiles += 1;
        self.tree.is_estimate |= profile.has_estimated_stacks();
        self.lines.add(profile, selection);
        let mut function_ids = vec![None; profile.functions.len()];
        let shift = self.timeline_start.map(|start| profile.start.unwrap_or(start).saturating_sub(start));
        for (track, samples) in profile.select(selection) {
            let mut visitor = TrackVisitor {
                builder: self,
                profile,
                function_ids: &mut function_ids,
                open_frames: Vec::new(),
                stretches: Vec::new(),
                shift: if track.is_timeline { shift } else { None },
                started_stretches: 0,
                now: 0,
            };
            walk(profile, samples, &mut visitor);
            let stretches = visitor.stretches;
            if !stretches.is_empty() {
                self.thread(track).stretches.extend(stretches);
            }
        }
    }

    /// Snapshots are averaged.
    pub fn finish(mut self) -> CallTree {
        self.tree.lines = self.lines.finish();
        if self.tree.sample_type.is_snapshot() {
            let profiles = self.tree.profiles as u64;
            self.tree.total = mean(self.tree.total, profiles);
            for node in &mut self.tree.nodes {
                node.own = mean(node.own, profiles);
                node.charged = mean(node.charged, profiles);
            }
            for line in &mut self.tree.lines {
                line.own = mean(line.own, profiles);
                line.total = mean(line.total, profiles);
            }
        }
        // Children come after their parents, so going backwards completes each total before it is passed up.
        let nodes = &mut self.tree.nodes;
        for index in (0..nodes.len()).rev() {
            nodes[index].total = nodes[index].total.saturating_add(nodes[index].own);
            if let Some(parent) = nodes[index].parent {
                nodes[parent].total = nodes[parent].total.saturating_add(nodes[index].total);
            }
        }
        CallTree { timeline: self.threads.into_values().collect(), ..self.tree }
    }

    fn thread(&mut self, track: &Track) -> &mut Thread {
        self.threads.entry(track.thread_id.clone()).or_insert_with(|| Thread {
            thread_id: track.thread_id.clone(),
            name: track.thread_name.clone(),
            stretches: Vec::new(),
        })
    }

    fn intern_function(&mut self, info: &FunctionInfo) -> usize {
        *self.function_ids.entry(info.function.clone()).or_insert_with(|| {
            self.tree.functions.push(TreeFunction::new(info));
            self.tree.functions.len() - 1
        })
    }

    /// Returns `None` for a new node that the tree has no room for.
    fn intern_node(&mut self, parent: Option<usize>, function: usize) -> Option<usize> {
        if self.tree.nodes.len() == MAX_NODES && !self.node_ids.contains_key(&(parent, function)) {
            self.tree.truncated = true;
            return None;
        }
        Some(*self.node_ids.entry((parent, function)).or_insert_with(|| {
            self.tree.nodes.push(Node { parent, function, own: 0, total: 0, charged: 0 });
            self.tree.nodes.len() - 1
        }))
    }
}

/// Adds the samples of one track to a tree.
struct TrackVisitor<'a> {
    builder: &'a mut TreeBuilder,
    profile: &'a Profile,
    /// The tree's index of each of the profile's functions, so that each name is hashed only once.
    function_ids: &'a mut [Option<usize>],
    open_frames: Vec<OpenFrame>,
    stretches: Vec<Stretch>,
    /// What turns a sample's offset into a time on the timeline; `None` if the track gets no timeline.
    shift: Option<i64>,
    /// How many of the stretches know their start. The others get it from the next sample.
    started_stretches: usize,
    /// When the latest sample ended.
    now: i64,
}

/// A frame on the current stack.
struct OpenFrame {
    /// The node that gets the frame's samples: its own, or its caller's if the tree is full.
    node: Option<usize>,
    /// The nodes that are charged with the frame's samples: its own if it is a library's, and the nearest
    /// application frame's.
    library_node: Option<usize>,
    application_node: Option<usize>,
    /// The frame's index in `stretches`, if it is on the timeline.
    stretch: Option<usize>,
}

impl TrackVisitor<'_> {
    fn current_node(&self) -> Option<usize> {
        self.open_frames.last()?.node
    }

    /// Returns the new stretch's index, unless there is no timeline or no room on it.
    fn begin_stretch(&mut self, node: usize) -> Option<usize> {
        self.shift?;
        self.builder.stretch_count += 1;
        if self.builder.stretch_count > MAX_STRETCHES {
            self.builder.tree.truncated = true;
            return None;
        }
        self.stretches.push(Stretch { node, depth: self.open_frames.len(), start: 0, end: 0 });
        Some(self.stretches.len() - 1)
    }
}

impl Visitor for TrackVisitor<'_> {
    fn enter(&mut self, stack: StackId) {
        let frame = self.profile.leaf(stack);
        let index = frame.function as usize;
        let function = *self.function_ids[index]
            .get_or_insert_with(|| self.builder.intern_function(&self.profile.functions[index]));
        self.builder.tree.functions[function].in_app |= frame.role == Role::Application;

        let parent = self.current_node();
        let node = self.builder.intern_node(parent, function);
        let stretch = node.and_then(|node| self.begin_stretch(node));
        let above = self.open_frames.last().and_then(|caller| caller.application_node);
        let (library_node, application_node) = match frame.role {
            Role::Application => (None, node.or(above)),
            Role::Library => (node, above),
            Role::Skipped => (None, above),
        };
        self.open_frames.push(OpenFrame { node: node.or(parent), library_node, application_node, stretch });
    }

    fn sample(&mut self, sample: Sample) {
        let node = self.current_node();
        let tree = &mut self.builder.tree;
        tree.total = tree.total.saturating_add(sample.value);
        if let Some(node) = node {
            tree.nodes[node].own = tree.nodes[node].own.saturating_add(sample.value);
        }
        let payers = self.open_frames.last().map(|leaf| [leaf.library_node, leaf.application_node]);
        for node in payers.into_iter().flatten().flatten() {
            tree.nodes[node].charged = tree.nodes[node].charged.saturating_add(sample.value);
        }

        let start = sample.offset.saturating_add(self.shift.unwrap_or(0));
        for stretch in &mut self.stretches[self.started_stretches..] {
            stretch.start = start;
        }
        self.started_stretches = self.stretches.len();
        self.now = start.saturating_add(sample.value);
    }

    fn leave(&mut self) {
        if let Some(OpenFrame { stretch: Some(stretch), .. }) = self.open_frames.pop() {
            self.stretches[stretch].end = self.now;
        }
    }
}
