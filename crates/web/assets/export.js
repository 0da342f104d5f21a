// Saves what the explorer shows as a file.

import { selfBefore } from "./calls.js";
import { make } from "./dom.js";

/** @param {string} name @param {Blob | null} content */
export function save(name, content) {
  if (!content) return;
  const href = URL.createObjectURL(content);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * A line for each stack, as flame graph tools read it. A diff has the value before, and then the one after.
 * @param {import("./calls.js").TreeNode[]} nodes @param {import("./calls.js").TreeFunction[]} functions
 */
export function folded(nodes, functions) {
  const before = selfBefore(nodes);
  /** @type {string[]} */
  const stacks = [];
  const lines = [];
  for (const [index, node] of nodes.entries()) {
    const name = functions[node.function].name.replace(/[;\r\n]/g, " ");
    stacks.push(node.parent === null ? name : `${stacks[node.parent]};${name}`);
    const values = (node.baseline === undefined ? [node.self] : [before[index], node.self]).map(Math.round);
    if (values.some((value) => value !== 0)) lines.push(`${stacks[index]} ${values.join(" ")}\n`);
  }
  return new Blob(lines, { type: "text/plain" });
}

/**
 * Every row, with exact values.
 * @param {import("./tables.js").Table} table
 */
export function csv({ headings, columns, rows, unit }) {
  // A spreadsheet would run a text that starts like a formula.
  const quoted = (/** @type {string} */ text) =>
    `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const lines = [[...headings, ...columns.map(({ title }) => `${title} (${unit})`)].map(quoted).join()];
  for (const { texts, values } of rows)
    lines.push([...texts.map(quoted), ...columns.map(({ key }) => values[key])].join());
  return new Blob([`${lines.join("\n")}\n`], { type: "text/csv" });
}
