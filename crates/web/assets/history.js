// A benchmark's charts: a tooltip for the nearest point.

import { find, make, pageData } from "./dom.js";

/**
 * @typedef {[x: number, y: number, source: number, commit: number, value: string]} Point
 * @typedef {[
 *   commit: string, second: number, page: string | null,
 *   subject: string | null, author: string | null, tags: string[],
 * ]} Commit
 */

/**
 * @type {{
 *   sources: [name: string, repository: string | null][],
 *   commits: Commit[],
 *   charts: Point[][],
 * }}
 */
const data = pageData("points");
const SIDE = 1000;

/** @param {Point} point */
function describe([, , source, commitIndex, value]) {
  const [name, repository] = data.sources[source];
  const [commit, second, page, subject, author, tags] = data.commits[commitIndex];
  const short = make("code", {}, /^[0-9a-f]{13,}$/.test(commit) ? commit.slice(0, 10) : commit);
  const time = `${new Date(second * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;
  return [
    make("strong", {}, value),
    repository ? make("a", { href: `${repository}/commit/${encodeURIComponent(commit)}` }, short) : short,
    ...(subject ? [make("span", {}, subject)] : []),
    make("span", { className: "faint" }, [author, ...tags, time].filter(Boolean).join(" · ")),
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
  const cursor = svg.appendChild(document.createElementNS(svg.namespaceURI, "circle"));
  const tip = plot.appendChild(make("div", { className: "tip", hidden: true, role: "status" }));
  let shown = points.length;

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

  /** @param {MouseEvent} event */
  function nearest({ clientX, clientY }) {
    const { left, top, width, height } = svg.getBoundingClientRect();
    const x = (SIDE * (clientX - left)) / width;
    const y = (SIDE * (clientY - top)) / height;
    const distances = points.map((point) => Math.abs(point[0] - x) + Math.abs(point[1] - y) / 50);
    return distances.indexOf(Math.min(...distances));
  }

  svg.addEventListener("pointermove", (event) => tip.matches(".pinned") || show(nearest(event), false));
  svg.addEventListener("click", (event) => show(nearest(event), true));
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
