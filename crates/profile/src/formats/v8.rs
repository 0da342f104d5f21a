//! Reads V8's `.cpuprofile`: a tree of nodes, and the node of each sample.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{Capped, lossy, parse};
use super::options::ReadOptions;
use super::v8_nodes::{self, CallFrame, FORMAT, LineTicks, MAX_NODES, Node};
use crate::builder::{Builder, NewFrame, weigh_by_gaps};
use crate::error::{Notice, ProfileError, Reason};
use crate::in_app;
use crate::limits::MAX_SAMPLES;
use crate::model::{Format, FrameId, Profile, Sample, StackId, Track};
use crate::sample_type::SampleType;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Document<'a> {
    nodes: Capped<Node<'a>, MAX_NODES>,
    /// The id of each sample's node.
    samples: Capped<u32, MAX_SAMPLES>,
    /// The microseconds from the previous sample to each one. They are sometimes negative.
    time_deltas: Capped<f64, MAX_SAMPLES>,
    /// Older versions have this instead of `nodes`, and each sample's own time instead of `time_deltas`.
    head: Option<&'a RawValue>,
    timestamps: Capped<f64, MAX_SAMPLES>,
    /// The inspector's answer to `Profiler.stop` has all of the above in here.
    profile: Option<Box<Document<'a>>>,
}

/// For each node, the stacks of its lines that still have samples to take, each with their number.
type LineStacks = HashMap<u32, Vec<(StackId, i64)>>;

pub fn read(
    content: &[u8],
    options: &ReadOptions,
    notices: &mut Vec<Notice>,
) -> Result<Profile, ProfileError> {
    let json = lossy(content);
    let mut document: Document = parse(FORMAT, &json)?;
    let document = document.profile.take().map_or(document, |inner| *inner);
    let nodes = document.head.map_or(Ok(document.nodes.0), v8_nodes::flatten)?;
    // Even a profile without samples has its root.
    if nodes.is_empty() {
        return Err(ProfileError::Unrecognised);
    }
    let Capped(mut deltas) = document.time_deltas;
    if let [first, ..] = document.timestamps.0[..] {
        let steps = document.timestamps.0.windows(2).map(|pair| pair[1] - pair[0]);
        deltas = [first].into_iter().chain(steps).collect();
    }

    let mut builder = Builder::new(&options.in_app, options.keeps_lines);
    let has_only_counts = deltas.is_empty() && nodes.iter().any(|node| node.hit_count > Some(0));
    let (sample_type, samples) = if has_only_counts {
        let stacks = intern_nodes(&mut builder, &nodes)?;
        let sample =
            |node: &Node| Sample { stack: stacks[&node.id], offset: 0, value: node.hit_count.unwrap_or(0) };
        (SampleType::samples(), nodes.iter().map(sample).collect())
    } else {
        (SampleType::wall(), timeline(&mut builder, &nodes, &document.samples.0, &deltas, 0.0, notices)?)
    };
    let mut tracks = vec![Track { is_timeline: !has_only_counts, samples, ..Track::default() }];
    start_at_zero(&mut tracks);
    let mut profile = builder.finish(Format::V8, vec![sample_type], tracks)?;
    profile.origin.platform = Some("javascript".to_owned());
    Ok(profile)
}

/// The samples in the order of time, each lasting until the next. `microseconds` is when the deltas begin.
pub fn timeline(
    builder: &mut Builder,
    nodes: &[Node],
    node_ids: &[u32],
    deltas: &[f64],
    mut microseconds: f64,
    notices: &mut Vec<Notice>,
) -> Result<Vec<Sample>, ProfileError> {
    if node_ids.len() != deltas.len() {
        let problem = format!("it has {} samples but {} timeDeltas", node_ids.len(), deltas.len());
        return Err(ProfileError::malformed(FORMAT, problem));
    }
    let stacks = intern_nodes(builder, nodes)?;
    let mut lines = intern_lines(builder, nodes, &stacks)?;

    let mut samples = Vec::with_capacity(node_ids.len());
    for (&id, delta) in node_ids.iter().zip(deltas) {
        microseconds += delta;
        // A bad sample stays, without a stack, so that its time is not given to the one before.
        let stack = take_line(&mut lines, id).or(stacks.get(&id).copied()).unwrap_or_else(|| {
            Notice::add(notices, Reason::BadSample, || {
                format!("dropped a sample of node {id}, which does not exist")
            });
            StackId::EMPTY
        });
        samples.push(Sample { stack, offset: (microseconds * 1e3).round() as i64, value: 0 });
    }
    weigh_by_gaps(&mut samples);
    Ok(samples)
}

/// Times all samples from the earliest, since V8's clock starts anywhere.
pub fn start_at_zero(tracks: &mut [Track]) {
    let start = tracks.iter().filter_map(|track| Some(track.samples.first()?.offset)).min().unwrap_or(0);
    for sample in tracks.iter_mut().flat_map(|track| &mut track.samples) {
        sample.offset = sample.offset.saturating_sub(start);
    }
}

/// Gives the stack of each node, by the node's id. Nodes may come in any order.
fn intern_nodes(builder: &mut Builder, nodes: &[Node]) -> Result<HashMap<u32, StackId>, ProfileError> {
    let by_id: HashMap<_, _> = nodes.iter().map(|node| (node.id, node)).collect();
    let parents = find_parents(nodes, &by_id)?;

    let mut stacks = HashMap::default();
    let mut path = Vec::new();
    for node in nodes {
        // Climb to a node that has its stack already, or past the root, then intern the way back down.
        let mut ancestor = Some(node.id);
        while let Some(id) = ancestor
            && !stacks.contains_key(&id)
        {
            if path.len() == nodes.len() {
                return Err(not_a_tree(id, "is part of a cycle"));
            }
            path.push(id);
            ancestor = parents.get(&id).copied();
        }
        let mut stack = ancestor.map_or(StackId::EMPTY, |id| stacks[&id]);
        while let Some(id) = path.pop() {
            let call_frame = &by_id[&id].call_frame;
            if &*call_frame.function_name != "(root)" {
                let frame = intern_frame(builder, call_frame, None)?;
                stack = builder.push(stack, frame)?;
            }
            stacks.insert(id, stack);
        }
    }
    Ok(stacks)
}

/// V8 has lines only for a stack's last frame, and only as counts.
fn intern_lines(
    builder: &mut Builder,
    nodes: &[Node],
    stacks: &HashMap<u32, StackId>,
) -> Result<LineStacks, ProfileError> {
    let mut lines = LineStacks::default();
    for node in nodes.iter().filter(|node| stacks[&node.id] != StackId::EMPTY) {
        for LineTicks { line, ticks } in node.position_ticks.iter().flatten() {
            if builder.keeps_lines && *ticks > 0 {
                let frame = intern_frame(builder, &node.call_frame, u32::try_from(*line).ok())?;
                let stack = builder.push(builder.parent(stacks[&node.id]), frame)?;
                lines.entry(node.id).or_default().push((stack, *ticks));
            }
        }
    }
    Ok(lines)
}

/// Which sample was on which line is unknown, so the lines take them in turn.
fn take_line(lines: &mut LineStacks, node: u32) -> Option<StackId> {
    let left = lines.get_mut(&node)?;
    let (stack, ticks) = left.pop()?;
    if ticks > 1 {
        left.push((stack, ticks - 1));
    }
    Some(stack)
}

/// Gives each node's parent. A node may name its parent or its children; a link to no node is ignored.
fn find_parents(nodes: &[Node], by_id: &HashMap<u32, &Node>) -> Result<HashMap<u32, u32>, ProfileError> {
    let mut parents = HashMap::default();
    let mut link = |child: u32, parent: u32| {
        if by_id.contains_key(&child)
            && by_id.contains_key(&parent)
            && parents.insert(child, parent).is_some_and(|other| other != parent)
        {
            return Err(not_a_tree(child, "has two parents, or is part of a cycle"));
        }
        Ok(())
    };
    for node in nodes {
        for &child in node.children.iter().flatten() {
            link(child, node.id)?;
        }
        if let Some(parent) = node.parent {
            link(node.id, parent)?;
        }
    }
    Ok(parents)
}

fn intern_frame(
    builder: &mut Builder,
    frame: &CallFrame,
    line: Option<u32>,
) -> Result<FrameId, ProfileError> {
    builder.frame(NewFrame {
        package: &frame.url,
        name: if frame.function_name.is_empty() { "(anonymous)" } else { &frame.function_name },
        file: &frame.url,
        line,
        start_line: frame.line_number.and_then(|from_zero| u32::try_from(from_zero).ok()?.checked_add(1)),
        in_app: in_app::by_source_file(&frame.url),
        ..NewFrame::default()
    })
}

fn not_a_tree(id: u32, problem: &str) -> ProfileError {
    ProfileError::malformed(FORMAT, format_args!("node {id} {problem}"))
}
