//! Call trees and timelines, and the units that profiles count in.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use perftrail_model as model;
use perftrail_profile as profile;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::documented::documented;

/// Samples merged by their path of calls: the data of a flame graph. It is flat, with indexes for links,
/// so that a deep stack needs no deep recursion.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct CallTree {
    #[serde(flatten)]
    sample_type: SampleType,
    /// How many profiles or chunks were merged.
    profiles: usize,
    /// The value of all samples, including those without a stack.
    total: i64,
    functions: Vec<TreeFunction>,
    /// A parent always comes before its children.
    nodes: Vec<Node>,
    /// The calls of each thread over time. It is empty unless it was asked for and the format has times.
    timeline: Vec<Thread>,
    /// The limit of 1,000,000 nodes or 500,000 stretches was reached.
    truncated: bool,
    /// A profile had only callers and callees, so the paths of calls are an estimate.
    #[serde(default)]
    is_estimate: bool,
}
documented!(struct CallTree = profile::CallTree {
    sample_type, profiles, total, functions, nodes, timeline, truncated, is_estimate,
} without { lines });

/// A function in a call tree or a diff, with its place in the source.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TreeFunction {
    /// The 32-bit hash of the package and name, in decimal.
    fingerprint: String,
    package: Arc<str>,
    name: Arc<str>,
    file: Option<Arc<str>>,
    line: Option<u32>,
    /// At least one of its frames is application code.
    in_app: bool,
}
documented!(struct TreeFunction = profile::TreeFunction { fingerprint, package, name, file, line, in_app });

/// A function as it is reached by one path of calls: one box of a flame graph.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Node {
    /// An index into `nodes`; null for a root.
    parent: Option<usize>,
    /// An index into `functions`.
    function: usize,
    /// The value of the samples that end in this node.
    #[serde(rename = "self")]
    own: i64,
    /// The value of the samples that end in this node or below it.
    total: i64,
    /// Its part of the function's `charged`.
    #[serde(default)]
    charged: i64,
}
documented!(struct Node = profile::Node { parent, function, own, total, charged });

/// One thread's row of a timeline.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Thread {
    thread_id: Option<Arc<str>>,
    name: Option<String>,
    /// The stretches in the order of their start, with callers before their callees.
    stretches: Vec<Stretch>,
}
documented!(struct Thread = profile::Thread { thread_id, name, stretches });

/// A time for which a call stayed on the stack without interruption: one bar of a timeline.
/// Its times are nanoseconds from the start of the part that was opened.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Stretch {
    /// An index into `nodes`.
    node: usize,
    /// How many callers are above it.
    depth: usize,
    start: i64,
    end: i64,
}
documented!(struct Stretch = profile::Stretch { node, depth, start, end });

/// What a sample's value measures, such as `cpu` in nanoseconds. Values of different types never add up.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SampleType {
    #[serde(rename = "sample_type")]
    name: String,
    unit: Unit,
    #[serde(default)]
    meaning: Meaning,
}
documented!(struct SampleType = profile::SampleType { name, unit, meaning });

/// How the values of several profiles combine.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    /// What was spent while a profile ran. Flows add up.
    #[default]
    Flow,
    /// What was held at one moment. Snapshots are averaged.
    Snapshot,
    /// What was spent since the process began. Stored totals are differenced, and so become flows.
    Total,
}
documented!(enum Meaning = profile::Meaning { Flow, Snapshot, Total });

/// The unit of a sample type. Other units, such as milliseconds, are converted when a profile is read.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Ns,
    Bytes,
    Objects,
    Samples,
}
documented!(enum Unit = profile::Unit { Ns, Bytes, Objects, Samples });

/// Which part of an example to open.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct ProfileWindow {
    /// Default: the transaction's thread, else all.
    thread: Option<String>,
    /// With `until`: a continuous profile opens on this time, across its chunks. Default: the example's own.
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    sample_type: Option<String>,
}
documented!(struct ProfileWindow = model::ProfileWindow { thread, since, until, sample_type } without { keeps_lines });

/// An example as a call tree with a timeline.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct OpenedProfile {
    id: String,
    thread_id: Option<String>,
    /// All that can be opened: each thread's id and name.
    threads: BTreeMap<String, Option<String>>,
    /// Times on the timeline count from here.
    #[schema(value_type = String, format = DateTime)]
    start: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    end: Timestamp,
    #[serde(flatten)]
    tree: CallTree,
}
documented!(struct OpenedProfile = model::OpenedProfile { id, thread_id, threads, start, end, tree });

/// The latest profiles that match a filter, merged into one call tree.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct MergedTree {
    /// How many profiles match; `profiles` of them, the latest, are merged.
    matching: u64,
    #[serde(flatten)]
    tree: CallTree,
}
documented!(struct MergedTree = model::MergedTree { matching, tree } without { release });

/// A file format to export an example in. The original is the bytes as they were sent.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExportFormat {
    #[default]
    Original,
    Pprof,
    Speedscope,
}
documented!(enum ExportFormat = model::ExportFormat { Original, Pprof, Speedscope });
