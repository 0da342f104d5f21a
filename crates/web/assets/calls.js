// The call tree that the server sends, and the other trees and the sums that follow from it.

/**
 * @typedef {{fingerprint: string, package: string, name: string, file: string | null, line: number | null, in_app: boolean}} TreeFunction
 * @typedef {{parent: number | null, function: number, self: number, total: number, charged?: number, baseline?: number}} TreeNode
 *   A parent comes before its children. In a diff, `baseline` is the total before.
 * @typedef {{thread_id: string | null, name: string | null, stretches: {node: number, depth: number, start: number, end: number}[]}} Thread
 * @typedef {{
 *   sample_type: string, unit: string, total: number, profiles: number, matching?: number, truncated: boolean,
 *   meaning: string, is_estimate?: boolean,
 *   thread_id?: string | null, threads?: Record<string, string | null>,
 *   functions: TreeFunction[], nodes: TreeNode[], timeline: Thread[],
 * }} Tree
 * @typedef {{node: number, value: number, baseline: number}} Path A node, and what it stands for on each side.
 * @typedef {{function: number, charged: number, self: number, total: number, selfBefore: number, totalBefore: number}} Sums
 */

/** An inverted tree can be far larger than its original, so it ends at the depth that passes this. */
const MAX_INVERTED_NODES = 1_000_000;

/** @param {TreeNode[]} nodes */
export const isDiff = (nodes) => nodes[0]?.baseline !== undefined;

/**
 * The children of each node. The last entry holds the roots.
 * @param {TreeNode[]} nodes
 */
export function childrenOf(nodes) {
  /** @type {number[][]} */
  const children = Array.from({ length: nodes.length + 1 }, () => []);
  for (const [index, node] of nodes.entries()) children[node.parent ?? nodes.length].push(index);
  return children;
}

/**
 * What each node's own code cost in the baseline.
 * @param {TreeNode[]} nodes
 */
export function selfBefore(nodes) {
  const own = nodes.map((node) => node.baseline ?? 0);
  for (const node of nodes) if (node.parent !== null) own[node.parent] -= node.baseline ?? 0;
  return own;
}

/**
 * The tree whose roots are the functions that were running, with their callers below them.
 * @param {TreeNode[]} nodes
 */
export function inverted(nodes) {
  const before = selfBefore(nodes);
  const paths = nodes.map((node, index) => ({ node: index, value: node.self, baseline: before[index] }));
  const running = paths.filter((path) => path.value !== 0 || path.baseline > 1e-6);
  return towardsTheRoots(nodes, running);
}

/**
 * The tree of one function's callers. In a recursion, they are those of the outermost call.
 * @param {TreeNode[]} nodes @param {number} wanted
 */
export function callersOf(nodes, wanted) {
  const isWithin = within(nodes, (own) => own === wanted);
  const paths = [];
  for (const [index, { parent, total, baseline = 0 }] of nodes.entries()) {
    if (isWithin[index] && (parent === null || !isWithin[parent]))
      paths.push({ node: index, value: total, baseline });
  }
  return towardsTheRoots(nodes, paths);
}

/**
 * All that one function calls, wherever it is called from, merged into one tree below it.
 * @param {TreeNode[]} nodes @param {number} wanted
 */
export function calleesOf(nodes, wanted) {
  /** @type {TreeNode[]} */
  const merged = [];
  /** @type {Map<string, number>} */
  const known = new Map();
  /** @type {(number | null)[]} For each node, the one in `merged` that it went into. */
  const targets = [];
  for (const node of nodes) {
    const parent = node.parent === null ? null : targets[node.parent];
    if (parent === null && node.function !== wanted) {
      targets.push(null);
      continue;
    }
    const key = `${parent} ${node.function}`;
    const index = known.get(key) ?? merged.push({ parent, function: node.function, self: 0, total: 0 }) - 1;
    known.set(key, index);
    targets.push(index);
    merged[index].self += node.self;
    merged[index].total += node.total;
    if (node.baseline !== undefined) merged[index].baseline = (merged[index].baseline ?? 0) + node.baseline;
  }
  return merged;
}

/**
 * Merges paths by the functions that they pass on their way up, a level at a time.
 * @param {TreeNode[]} nodes @param {Path[]} paths Are used up.
 */
function towardsTheRoots(nodes, paths) {
  /** @type {TreeNode[]} */
  const merged = [];
  /** @type {Path[][]} For each merged node, the paths that go on above it. */
  const above = [];
  /** @param {number | null} parent @param {Path[]} group */
  function split(parent, group) {
    /** @type {Map<number, number>} */
    const byFunction = new Map();
    for (const path of group) {
      const { function: own, parent: caller } = nodes[path.node];
      let index = byFunction.get(own);
      if (index === undefined) {
        index = merged.push({ parent, function: own, self: 0, total: 0 }) - 1;
        byFunction.set(own, index);
        above.push([]);
      }
      merged[index].total += path.value;
      if (isDiff(nodes)) merged[index].baseline = (merged[index].baseline ?? 0) + path.baseline;
      if (caller === null) merged[index].self += path.value;
      else above[index].push(Object.assign(path, { node: caller }));
    }
  }
  split(null, paths);
  for (let index = 0; index < merged.length && merged.length < MAX_INVERTED_NODES; index++) {
    split(index, above[index]);
    above[index] = [];
  }
  return merged;
}

/**
 * Whether each node, or one of its callers, is of a function that `isWanted`.
 * @param {TreeNode[]} nodes @param {(own: number) => boolean} isWanted
 */
export function within(nodes, isWanted) {
  /** @type {boolean[]} */
  const isWithin = [];
  for (const node of nodes)
    isWithin.push(isWanted(node.function) || (node.parent !== null && isWithin[node.parent]));
  return isWithin;
}

/**
 * Each function's sums, with recursion counted once.
 * @param {Tree} tree
 * @returns {Sums[]}
 */
export function functionSums({ functions, nodes }) {
  const zero = { charged: 0, self: 0, total: 0, selfBefore: 0, totalBefore: 0 };
  const sums = functions.map((_, index) => ({ function: index, ...zero }));
  const children = childrenOf(nodes);
  const before = selfBefore(nodes);
  const depths = functions.map(() => 0);
  // A node is entered as its index, and left as the complement of that.
  const pending = [...children[nodes.length]];
  for (let index = pending.pop(); index !== undefined; index = pending.pop()) {
    if (index < 0) {
      depths[nodes[~index].function]--;
      continue;
    }
    const node = nodes[index];
    const own = sums[node.function];
    own.charged += node.charged ?? 0;
    own.self += node.self;
    own.selfBefore += before[index];
    if (depths[node.function]++ === 0) {
      own.total += node.total;
      own.totalBefore += node.baseline ?? 0;
    }
    pending.push(~index);
    for (const child of children[index]) pending.push(child);
  }
  return sums;
}
