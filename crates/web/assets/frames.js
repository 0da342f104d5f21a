// From a call tree to rows of frames, and its values in words.

/**
 * @typedef {{fingerprint: string, package: string, name: string, file: string | null, line: number | null, in_app: boolean}} TreeFunction
 * @typedef {{parent: number | null, function: number, self: number, total: number, baseline?: number}} TreeNode
 * @typedef {{thread_id: string | null, name: string | null, stretches: {node: number, depth: number, start: number, end: number}[]}} Thread
 * @typedef {{
 *   sample_type: string, unit: string, total: number, profiles: number, matching?: number, truncated: boolean,
 *   meaning: string, is_estimate?: boolean,
 *   thread_id?: string | null, threads?: Record<string, string | null>,
 *   functions: TreeFunction[], nodes: TreeNode[], timeline: Thread[],
 * }} Tree
 * @typedef {{start: number, end: number, node: number}} Frame
 * @typedef {{frames: Frame[], heading?: string}} Row Its frames are in order, and do not overlap.
 * @typedef {{rows: Row[], extent: number}} Layout
 */

/**
 * Callers above callees, the heaviest on the left.
 * @param {Tree} tree
 * @returns {Layout}
 */
export function graphLayout({ nodes }) {
  /** @type {number[][]} The last entry holds the roots. */
  const children = Array.from({ length: nodes.length + 1 }, () => []);
  nodes.forEach((node, index) => {
    if (node.total > 0) children[node.parent ?? nodes.length].push(index);
  });
  const rows = [];
  for (let callers = [{ start: 0, end: Infinity, node: nodes.length }]; ; ) {
    const frames = [];
    for (const caller of callers) {
      let start = caller.start;
      for (const node of children[caller.node].sort((a, b) => nodes[b].total - nodes[a].total)) {
        const end = Math.min(caller.end, start + nodes[node].total);
        frames.push({ start, end, node });
        start = end;
      }
    }
    if (frames.length === 0) return { rows, extent: rows[0]?.frames.at(-1)?.end ?? 1 };
    rows.push({ frames });
    callers = frames;
  }
}

/**
 * Each thread in order of time, one below the other.
 * @param {Tree} tree
 * @returns {Layout}
 */
export function chartLayout({ timeline }) {
  /** @type {Row[]} */
  const rows = [];
  let extent = 1;
  for (const thread of timeline) {
    if (timeline.length > 1) rows.push({ frames: [], heading: threadName(thread.thread_id, thread.name) });
    const top = rows.length;
    for (const stretch of thread.stretches) {
      rows[top + stretch.depth] ??= { frames: [] };
      rows[top + stretch.depth].frames.push(stretch);
      extent = Math.max(extent, stretch.end);
    }
  }
  return { rows, extent };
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

/**
 * Each function's self and total, with recursion counted once.
 * @param {Tree} tree
 */
export function functionTotals(tree) {
  const totals = tree.functions.map((_, index) => ({ function: index, self: 0, total: 0 }));
  const frames = graphLayout(tree).rows.flatMap((row) => row.frames);
  const coveredUntil = tree.functions.map(() => 0);
  // The sort is stable, so callers stay before their callees.
  for (const { start, end, node } of frames.sort((a, b) => a.start - b.start)) {
    const { function: own, self } = tree.nodes[node];
    totals[own].self += self;
    if (start >= coveredUntil[own]) {
      totals[own].total += end - start;
      coveredUntil[own] = end;
    }
  }
  return totals;
}

/** @param {string | null} id @param {string | null} name */
export const threadName = (id, name) =>
  name ? `${name}${id && id !== name ? ` (${id})` : ""}` : `Thread ${id ?? ""}`;

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** @param {number} value @param {string} unit */
export function amount(value, unit) {
  const names = { ns: [" ns", " µs", " ms", " s"], bytes: [" B", " KiB", " MiB", " GiB"] }[unit] ?? [
    "",
    "k",
    "M",
    "G",
  ];
  const base = unit === "bytes" ? 1024 : 1000;
  const step = Math.max(0, Math.min(3, Math.floor(Math.log(Math.abs(value) / 0.9995) / Math.log(base))));
  return value === 0
    ? "0"
    : (value / base ** step).toLocaleString("en", { maximumSignificantDigits: 3 }) + names[step];
}
