// Picks a range of time by dragging across a chart. The fields Since and Until do the same from the keyboard.

import { addressWith, find } from "./dom.js";

/** A shorter move, in pixels, is a click. */
const LEAST_DRAG = 8;

export function enableRangePicking() {
  for (const plot of document.querySelectorAll("[data-range]")) {
    if (plot instanceof HTMLElement) followDrags(plot);
  }
}

/** @param {HTMLElement} plot */
function followDrags(plot) {
  const svg = find("svg", SVGSVGElement, plot);
  const selection = svg.appendChild(document.createElementNS(svg.namespaceURI, "rect"));
  selection.setAttribute("class", "selection");
  selection.setAttribute("height", "100%");
  /** @type {number | undefined} */
  let startX;

  /**
   * The ends of the drag as shares of the chart's width, or nothing while it is only a click.
   * @param {PointerEvent} event
   */
  function dragged({ clientX }) {
    if (startX === undefined || Math.abs(clientX - startX) < LEAST_DRAG) return undefined;
    const { left, width } = svg.getBoundingClientRect();
    const share = (/** @type {number} */ x) => Math.max(0, Math.min(1, (x - left) / width));
    return [share(Math.min(startX, clientX)), share(Math.max(startX, clientX))];
  }

  function stop() {
    startX = undefined;
    selection.setAttribute("width", "0");
  }

  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("pointerdown", (event) => (startX = event.button === 0 ? event.clientX : undefined));
  svg.addEventListener("pointermove", (event) => {
    const ends = event.buttons === 1 ? dragged(event) : undefined;
    if (!ends) return;
    // Only now, since a captured pointer clicks no link.
    svg.setPointerCapture(event.pointerId);
    selection.setAttribute("x", `${100 * ends[0]}%`);
    selection.setAttribute("width", `${100 * (ends[1] - ends[0])}%`);
  });
  svg.addEventListener("pointerup", (event) => {
    const ends = dragged(event);
    stop();
    if (ends) location.assign(addressOfRange(plot, ends));
  });
  svg.addEventListener("pointercancel", stop);
}

/** @param {HTMLElement} plot @param {number[]} shares */
function addressOfRange({ dataset: { range = "", prefix = "", address } }, shares) {
  const [first, last] = range.split(" ").map(Number);
  const [since, until] = shares.map((share) => first + share * (last - first));
  // Whole minutes are easier to read and to edit, where the chart is too coarse to tell them apart.
  const step = last - first > 86_400 ? 60 : 1;
  const written = (/** @type {number} */ steps) =>
    new Date(1000 * step * steps)
      .toISOString()
      .slice(0, step === 60 ? 16 : 19)
      .replace("T", " ");
  const times = {
    [`${prefix}since`]: written(Math.floor(since / step)),
    [`${prefix}until`]: written(Math.ceil(until / step)),
  };
  return addressWith({ ...times, cursor: "", zoom: "" }, address);
}
