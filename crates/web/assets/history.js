// A benchmark's charts: a tooltip for the nearest point, and dragging to zoom.

import { addressWith, find, make } from "./dom.js";

/** @typedef {[x: number, y: number, source: number, commit: number, value: string]} Point */

/**
 * @type {{
 *   sources: [name: string, repository: string | null][],
 *   commits: [commit: string, second: number, page: string | null][],
 *   charts: Point[][],
 *   seconds: [number, number],
 * }}
 */
const data = JSON.parse(find("#data", HTMLScriptElement).text);
const SIDE = 1000;
const LEAST_DRAG = 8;

/** @param {number} second */
const instant = (second) => new Date(second * 1000).toISOString().replace(".000", "");

/** @param {Point} point */
function describe([, , source, commitIndex, value]) {
  const [name, repository] = data.sources[source];
  const [commit, second, page] = data.commits[commitIndex];
  const short = make("code", {}, /^[0-9a-f]{13,}$/.test(commit) ? commit.slice(0, 10) : commit);
  return [
    make("strong", {}, value),
    repository ? make("a", { href: `${repository}/commit/${encodeURIComponent(commit)}` }, short) : short,
    make(
      "span",
      { className: "faint" },
      instant(second)
        .replace("T", " ")
        .replace(/:\d\dZ/, " UTC"),
    ),
    ...(data.sources.length > 1 ? [make("span", { className: "faint" }, name)] : []),
    ...(page ? [make("a", { href: page }, "Open its run")] : []),
  ];
}

/**
 * @param {HTMLElement} plot
 * @param {Point[]} points
 */
function enliven(plot, points) {
  const svg = find("svg", SVGSVGElement, plot);
  const [selection, cursor] = ["rect", "circle"].map((tag) =>
    svg.appendChild(document.createElementNS(svg.namespaceURI, tag)),
  );
  selection.setAttribute("class", "selection");
  selection.setAttribute("height", "100%");
  const tip = plot.appendChild(make("div", { className: "tip", hidden: true, role: "status" }));
  let shown = points.length;
  /** @type {number | null} */
  let dragStart = null;

  /** @param {number} index @param {boolean} isPinned */
  function show(index, isPinned) {
    shown = Math.max(0, Math.min(index, points.length - 1));
    const [x, y, source] = points[shown];
    const attributes = { class: `cursor series-${source}`, r: "4", cx: `${x / 10}%`, cy: `${y / 10}%` };
    for (const [name, value] of Object.entries(attributes)) cursor.setAttribute(name, value);
    tip.replaceChildren(...describe(points[shown]));
    tip.hidden = false;
    tip.classList.toggle("pinned", isPinned);
    const box = svg.getBoundingClientRect();
    const left = box.left - plot.getBoundingClientRect().left + (box.width * x) / SIDE;
    tip.style.left = `${Math.max(0, x > SIDE / 2 ? left - tip.offsetWidth - 12 : left + 12)}px`;
  }

  function hide() {
    tip.hidden = true;
    tip.classList.remove("pinned");
    cursor.setAttribute("r", "0");
  }

  /** @param {PointerEvent} event */
  function place({ clientX, clientY }) {
    const { left, top, width, height } = svg.getBoundingClientRect();
    return [
      Math.max(0, Math.min(SIDE, (SIDE * (clientX - left)) / width)),
      (SIDE * (clientY - top)) / height,
    ];
  }

  /** @param {PointerEvent} event */
  function nearest(event) {
    const [x, y] = place(event);
    const distances = points.map((point) => Math.abs(point[0] - x) + Math.abs(point[1] - y) / 50);
    return distances.indexOf(Math.min(...distances));
  }

  svg.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || (event.target instanceof Element && event.target.closest("a[href] text")))
      return;
    dragStart = place(event)[0];
    svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointermove", (event) => {
    if (dragStart !== null) {
      selection.setAttribute("x", `${Math.min(dragStart, place(event)[0]) / 10}%`);
      selection.setAttribute("width", `${Math.abs(dragStart - place(event)[0]) / 10}%`);
    } else if (!tip.matches(".pinned")) {
      show(nearest(event), false);
    }
  });
  svg.addEventListener("pointerup", (event) => {
    if (dragStart === null) return;
    const ends = [dragStart, place(event)[0]].sort((a, b) => a - b);
    // A static site has no filters, and so no zoom.
    if (ends[1] - ends[0] < LEAST_DRAG || !document.querySelector("form.filters"))
      return show(nearest(event), true);
    const [since, until] = ends.map(
      (x) => data.seconds[0] + ((data.seconds[1] - data.seconds[0]) * x) / SIDE,
    );
    location.assign(addressWith({ since: instant(Math.floor(since)), until: instant(Math.ceil(until)) }));
  });
  svg.addEventListener("lostpointercapture", () => {
    dragStart = null;
    selection.setAttribute("width", "0");
  });
  plot.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && hide());
  plot.addEventListener("focusout", ({ relatedTarget }) => {
    if (!(relatedTarget instanceof Node && plot.contains(relatedTarget))) hide();
  });
  plot.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: shown - 1, ArrowRight: shown + 1, Home: 0, End: points.length }[event.key];
    if (event.key === "Escape") hide();
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    show(next, true);
  });
}

document.querySelectorAll(".plot.history").forEach((plot, index) => {
  if (plot instanceof HTMLElement && data.charts[index].length > 0) enliven(plot, data.charts[index]);
});
