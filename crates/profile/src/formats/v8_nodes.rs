//! The nodes of V8's call tree, which later profiles list and older ones nest under `head`.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{Capped, Text, parse};
use crate::error::ProfileError;

pub const FORMAT: &str = ".cpuprofile";
pub const MAX_NODES: usize = 4_000_000;

/// serde would refuse a tree of 64 levels, so each level is parsed on its own. That reads a node once for
/// each of its callers, up to this many bytes in all.
const MAX_PARSED_BYTES: usize = 2 << 30;

/// A function as it is reached by one path of calls.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Node<'a> {
    pub id: u32,
    pub call_frame: CallFrame<'a>,
    pub children: Option<Vec<u32>>,
    pub parent: Option<u32>,
    /// It disagrees with the list of samples, so it counts only where there is none.
    pub hit_count: Option<i64>,
    pub position_ticks: Option<Vec<LineTicks>>,
}

/// How many of a node's own samples were on one line, which counts from 1.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct LineTicks {
    pub line: i64,
    pub ticks: i64,
}

/// A node's function.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct CallFrame<'a> {
    pub function_name: Text<'a>,
    pub url: Text<'a>,
    /// It counts from 0, and is -1 if the line is unknown.
    pub line_number: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct NestedNode<'a> {
    id: u32,
    function_name: Text<'a>,
    #[serde(default)]
    url: Text<'a>,
    /// Here it counts from 1.
    line_number: Option<i64>,
    hit_count: Option<i64>,
    #[serde(default)]
    children: Capped<&'a RawValue, MAX_NODES>,
}

/// Lists the nodes of a nested tree.
pub fn flatten(head: &RawValue) -> Result<Vec<Node<'_>>, ProfileError> {
    let mut nodes = Vec::new();
    let mut unread = vec![(head, None)];
    let mut parsed_bytes = 0;
    while let Some((json, parent)) = unread.pop() {
        parsed_bytes += json.get().len();
        if parsed_bytes > MAX_PARSED_BYTES || nodes.len() + unread.len() > MAX_NODES {
            return Err(ProfileError::TooMany("4 million nodes, or fewer in a deep tree"));
        }
        let NestedNode { id, function_name, url, line_number, hit_count, children } =
            parse(FORMAT, json.get())?;
        let call_frame =
            CallFrame { function_name, url, line_number: line_number.map(|line| line.saturating_sub(1)) };
        nodes.push(Node { id, call_frame, parent, hit_count, children: None, position_ticks: None });
        unread.extend(children.0.into_iter().map(|child| (child, Some(id))));
    }
    Ok(nodes)
}
