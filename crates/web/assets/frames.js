// From call trees to rows of frames.

import { childrenOf } from "./calls.js";
import { threadName } from "./words.js";

/**
 * @typedef {import("./calls.js").TreeNode} TreeNode
 * @typedef {{start: number, end: number, node: TreeNode}} Frame
 * @typedef {{frames: Frame[], heading?: string}} Row Its frames are in order, and do not overlap.
 * @typedef {{rows: Row[], extent: number, nodes: TreeNode[], anchor?: number}} Layout
 *   `nodes` is the tree that an export holds, and `anchor` the row to scroll to.
 * @typedef {{row: number, frame: Frame}} Spot
 */

/**
 * Parents above their children, the heaviest on the left.
 * @param {TreeNode[]} nodes
 * @returns {Layout}
 */
export function graphLayout(nodes) {
  const children = childrenOf(nodes);
  /** @type {Row[]} */
  const rows = [];
  for (let parents = [{ start: 0, end: Infinity, index: nodes.length }]; ; ) {
    const frames = [];
    for (const parent of parents) {
      let start = parent.start;
      for (const index of children[parent.index].sort((a, b) => nodes[b].total - nodes[a].total)) {
        if (nodes[index].total <= 0) break;
        const end = Math.min(parent.end, start + nodes[index].total);
        frames.push({ start, end, index, node: nodes[index] });
        start = end;
      }
    }
    if (frames.length === 0) return { rows, extent: rows[0]?.frames.at(-1)?.end ?? 1, nodes };
    rows.push({ frames });
    parents = frames;
  }
}

/**
 * One function in the middle, with its callers above it and its callees below.
 * @param {TreeNode[]} callers @param {TreeNode[]} callees
 * @returns {Layout}
 */
export function sandwichLayout(callers, callees) {
  const above = graphLayout(callers).rows.slice(1).reverse();
  const { rows, extent } = graphLayout(callees);
  return { rows: [...above, ...rows], extent, nodes: callees, anchor: above.length };
}

/**
 * Each thread in order of time, one below the other.
 * @param {import("./calls.js").Tree} tree
 * @returns {Layout}
 */
export function chartLayout({ timeline, nodes }) {
  /** @type {Row[]} */
  const rows = [];
  let extent = 1;
  for (const thread of timeline) {
    if (timeline.length > 1) rows.push({ frames: [], heading: threadName(thread.thread_id, thread.name) });
    const top = rows.length;
    for (const { node, depth, start, end } of thread.stretches) {
      rows[top + depth] ??= { frames: [] };
      rows[top + depth].frames.push({ start, end, node: nodes[node] });
      extent = Math.max(extent, end);
    }
  }
  return { rows, extent, nodes };
}

/**
 * The first frame that ends after `position`.
 * @param {Frame[]} frames
 * @param {number} position
 */
export function firstAfter(frames, position, low = 0) {
  for (let high = frames.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (frames[middle].end > position) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @param {Spot} spot */
export const widthOf = ({ frame }) => frame.end - frame.start;

/**
 * The frames of the marked functions, the widest first.
 * @param {Layout} layout @param {boolean[]} marked
 */
export function markedSpots({ rows }, marked) {
  /** @type {Spot[]} */
  const spots = [];
  for (const [row, { frames }] of rows.entries()) {
    for (const frame of frames) if (marked[frame.node.function]) spots.push({ row, frame });
  }
  return spots.sort((a, b) => widthOf(b) - widthOf(a));
}
