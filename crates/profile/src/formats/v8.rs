//! V8's `.cpuprofile`: a tree of nodes, and the node of each sample.

use foldhash::HashMap;
use serde::Deserialize;

use super::ReadOptions;
use super::json::{Capped, Text, lossy, parse};
use crate::builder::{Builder, MAX_SAMPLES, NewFrame, weigh_by_gaps};
use crate::error::{Notice, ProfileError, Reason};
use crate::in_app;
use crate::model::{Format, Profile, Sample, SampleType, StackId, Track};

const FORMAT: &str = ".cpuprofile";
const MAX_NODES: usize = 4_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Document<'a> {
    nodes: Capped<Node<'a>, MAX_NODES>,
    #[serde(default)]
    samples: Capped<u32, MAX_SAMPLES>,
    /// Microseconds, and sometimes negative.
    #[serde(default)]
    time_deltas: Capped<f64, MAX_SAMPLES>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Node<'a> {
    id: u32,
    call_frame: CallFrame<'a>,
    children: Option<Vec<u32>>,
    parent: Option<u32>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct CallFrame<'a> {
    function_name: Text<'a>,
    url: Text<'a>,
    line_number: Option<i64>,
}

pub fn read(
    content: &[u8],
    options: &ReadOptions,
    notices: &mut Vec<Notice>,
) -> Result<Profile, ProfileError> {
    let json = lossy(content);
    let Document { nodes: Capped(nodes), samples: Capped(node_ids), time_deltas: Capped(deltas) } =
        parse(FORMAT, &json)?;
    if node_ids.len() != deltas.len() {
        return Err(ProfileError::malformed(
            FORMAT,
            format_args!("it has {} samples but {} timeDeltas", node_ids.len(), deltas.len()),
        ));
    }
    let mut builder = Builder::new(&options.in_app);
    let stacks = intern_nodes(&mut builder, &nodes)?;

    let mut microseconds = 0.0;
    let to_sample = |(id, delta): (u32, f64)| {
        microseconds += delta;
        // The sample stays without a stack, so that its time is not given to the one before.
        let stack = stacks.get(&id).copied().unwrap_or_else(|| {
            Notice::add(notices, Reason::BadSample, || {
                format!("dropped a sample of node {id}, which does not exist")
            });
            StackId::EMPTY
        });
        Sample { stack, offset: (microseconds * 1e3).round() as i64, value: 0 }
    };
    let mut samples: Vec<_> = node_ids.into_iter().zip(deltas).map(to_sample).collect();
    weigh_by_gaps(&mut samples);
    let first = samples.first().map_or(0, |sample| sample.offset);
    samples.iter_mut().for_each(|sample| sample.offset = sample.offset.saturating_sub(first));

    let track = Track { is_timeline: true, samples, ..Track::default() };
    let mut profile = builder.finish(Format::V8, vec![SampleType::wall()], vec![track])?;
    profile.origin.platform = Some("javascript".to_owned());
    Ok(profile)
}

/// Nodes may come in any order, and name their parent or their children.
fn intern_nodes(builder: &mut Builder, nodes: &[Node]) -> Result<HashMap<u32, StackId>, ProfileError> {
    let not_a_tree =
        |id: u32, problem: &str| ProfileError::malformed(FORMAT, format_args!("node {id} {problem}"));
    let by_id: HashMap<_, _> = nodes.iter().map(|node| (node.id, node)).collect();
    let mut parents = HashMap::default();
    for node in nodes {
        let links = node
            .children
            .iter()
            .flatten()
            .map(|&child| (child, node.id))
            .chain(node.parent.map(|parent| (node.id, parent)));
        for (child, parent) in
            links.filter(|(child, parent)| by_id.contains_key(child) && by_id.contains_key(parent))
        {
            if parents.insert(child, parent).is_some_and(|other| other != parent) {
                return Err(not_a_tree(child, "has two parents, or is part of a cycle"));
            }
        }
    }

    let (mut stacks, mut path) = (HashMap::default(), Vec::new());
    for node in nodes {
        let mut next = Some(node.id);
        while let Some(id) = next.filter(|id| !stacks.contains_key(id)) {
            if path.len() == nodes.len() {
                return Err(not_a_tree(id, "is part of a cycle"));
            }
            path.push(id);
            next = parents.get(&id).copied();
        }
        let mut stack = next.map_or(StackId::EMPTY, |known| stacks[&known]);
        while let Some(id) = path.pop() {
            let CallFrame { function_name: name, url, line_number } = &by_id[&id].call_frame;
            if &**name != "(root)" {
                let frame = builder.frame(NewFrame {
                    package: url,
                    name: if name.is_empty() { "(anonymous)" } else { name },
                    file: url,
                    line: line_number.and_then(|from_zero| u32::try_from(from_zero).ok()?.checked_add(1)),
                    in_app: in_app::by_source_file(url),
                    ..NewFrame::default()
                })?;
                stack = builder.push(stack, frame)?;
            }
            stacks.insert(id, stack);
        }
    }
    Ok(stacks)
}
