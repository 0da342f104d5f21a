// The texts around a flame graph: what it shows, and what one of its frames is.

import { isDiff } from "./calls.js";
import { FRAME_SEARCH, find, make } from "./dom.js";
import { functionLink, settingLink } from "./links.js";
import { amount, counted, displayName, identity, percent, place } from "./words.js";

/**
 * @typedef {import("./calls.js").Tree} Tree
 * @typedef {import("./frames.js").Frame} Frame
 */

const MAX_TIP_CHARS = 300;
const VIEW_NOTES = new Map([
  ["inverted", "The top row is what was running, with its callers below."],
  ["sandwich", "Callers are above the function, and callees below."],
]);

/** @param {string} text */
export const faint = (text) => make("span", { className: "faint" }, text);

/** @param {Tree} tree @param {string} view */
export function treeCaption(tree, view) {
  const { total, unit, profiles, matching } = tree;
  let extent = "";
  if (matching)
    extent = ` in ${profiles < matching ? `the latest ${profiles} of ` : ""}${counted(matching, "profile")}`;
  const sentences = [
    `${amount(total, unit)} of ${tree.sample_type}${extent}.`,
    matching && tree.meaning === "snapshot" && "It is their mean.",
    isDiff(tree.nodes) && view !== "table" && "Widths are from after; red rose and green fell.",
    tree.is_estimate && "The file has only callers and callees, so this tree is an estimate.",
    tree.truncated && "It is too large, and was cut.",
    VIEW_NOTES.get(view),
  ];
  return faint(sentences.filter(Boolean).join(" "));
}

/**
 * The figures of the marked function. Those of an example are the same as in the list that led here.
 * @param {Tree} tree @param {import("./calls.js").Sums} sums
 */
export function focusCaption(tree, { function: index, charged, self, total, totalBefore }) {
  const of = (/** @type {number} */ value) => amount(value, tree.unit);
  const figures = isDiff(tree.nodes)
    ? `${of(totalBefore)} before, ${of(total)} after`
    : `charged ${of(charged)}, self ${of(self)}, total ${of(total)} (${percent(total, tree.total)})`;
  return make("span", { id: "focus" }, functionLink(tree.functions[index]), ` ${figures}`);
}

/** @param {Tree} tree @param {string} view @param {Frame} frame */
function frameSize({ unit, total }, view, { start, end, node }) {
  if (node.baseline !== undefined) return `${amount(node.baseline, unit)} → ${amount(node.total, unit)}`;
  if (view === "chart") return `${amount(end - start, unit)}, starting at ${amount(start, unit)}`;
  return `${amount(node.total, unit)}, ${percent(node.total, total)}`;
}

/**
 * Fills the line below the graph: with the chosen frame and where it leads, or else with a hint.
 * @param {Tree} tree @param {string} view @param {Frame | undefined} frame @param {boolean} hasLines
 */
export function showChosen(tree, view, frame, hasLines) {
  const line = find("#frame", HTMLElement);
  if (!frame) {
    line.replaceChildren(
      faint("Click a frame to zoom in, drag to move, and hold Ctrl with the wheel to scale."),
    );
    return;
  }
  const own = tree.functions[frame.node.function];
  const linkTo = (/** @type {string} */ other, /** @type {string} */ text) =>
    settingLink(text, { view: other, focus: identity(own), [FRAME_SEARCH]: "", zoom: "" });
  line.replaceChildren(
    functionLink(own),
    make("span", {}, frameSize(tree, view, frame)),
    make("span", { className: "faint place" }, place(own)),
    linkTo("sandwich", "Callers and callees"),
  );
  if (hasLines) line.append(linkTo("lines", "Its lines"));
}

/** @param {Tree} tree @param {string} view @param {Frame | undefined} frame @param {MouseEvent} pointer */
export function showTip(tree, view, frame, { offsetX, offsetY }) {
  const tip = find("#flame .tip", HTMLElement);
  tip.hidden = !frame;
  if (!frame) return;
  const own = tree.functions[frame.node.function];
  tip.replaceChildren(
    make("strong", {}, displayName(own).slice(0, MAX_TIP_CHARS)),
    make("span", {}, frameSize(tree, view, frame)),
    faint(place(own).slice(0, MAX_TIP_CHARS)),
  );
  const room = find("#flame", HTMLElement).clientWidth - tip.offsetWidth;
  tip.style.left = `${Math.max(0, Math.min(room, offsetX + 14))}px`;
  tip.style.top = `${offsetY + 18}px`;
}
