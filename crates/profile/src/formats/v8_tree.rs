//! Reads the nested tree that V8's older profiles have under `head`, as the list of nodes that later ones have.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{Capped, Text, parse};
use super::v8::{CallFrame, FORMAT, MAX_NODES, Node};
use crate::error::ProfileError;

/// serde would refuse a tree of 64 levels, so each level is parsed on its own. That reads a node once for
/// each of its callers, up to this many bytes in all.
const MAX_PARSED_BYTES: usize = 2 << 30;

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
