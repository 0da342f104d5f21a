// The profile viewer. Its view, search, order and zoom are all in the address.

import { addressWith, find, make } from "./dom.js";
import { Flame } from "./flame.js";
import { amount, chartLayout, functionTotals, graphLayout, percent, threadName } from "./frames.js";

/**
 * @typedef {import("./frames.js").Tree} Tree
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./frames.js").TreeFunction} TreeFunction
 */

const MAX_TABLE_ROWS = 500;
const viewer = find("#viewer", HTMLElement);
const status = find("#status", HTMLElement);
const search = find("#search", HTMLInputElement);
const dark = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} key */
const setting = (key) => new URLSearchParams(location.search).get(key) ?? "";
/** @param {TreeFunction} own */
const identity = (own) => `${own.package}:${own.name}`;

/** @param {TreeFunction} own */
function functionLink(own) {
  if (!viewer.dataset.functionPage) return make("strong", {}, own.name);
  const url = new URL(viewer.dataset.functionPage, location.href);
  url.searchParams.set("function", identity(own));
  return make("a", { href: url.href }, own.name);
}

/**
 * Application code is blue and library code grey. Against a baseline, slower is red and faster green.
 * @param {TreeFunction} own @param {import("./frames.js").TreeNode} node @param {boolean} isMarked
 * @returns {[string, string]}
 */
function colours(own, { total, baseline }, isMarked) {
  if (isMarked) return ["#ffc933", "#1b2028"];
  const change =
    baseline === undefined ? 0 : Math.min(1, (3 * Math.abs(total - baseline)) / Math.max(total, baseline));
  const [hue, saturation, depth] =
    baseline === undefined
      ? [218, own.in_app ? 65 : 8, (Number(own.fingerprint) % 4) * 2 + (own.in_app ? 4 : 0)]
      : [total > baseline ? 3 : 145, 75 * change, 14 * change];
  return dark.matches
    ? [`hsl(${hue} ${0.7 * saturation}% ${24 + depth}%)`, "#f2f4f7"]
    : [`hsl(${hue} ${saturation}% ${90 - depth}%)`, "#1b2028"];
}

class Viewer {
  /** @type {boolean[]} Whether each function is sought. */
  marked = [];
  /** @type {Record<string, import("./frames.js").Layout>} */
  layouts = {};
  /** @type {ReturnType<typeof functionTotals> | undefined} */
  totals;
  zoomTimer = 0;

  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.views = [...(tree.timeline.length > 0 ? ["chart"] : []), "graph", "table"];
    this.flame = new Flame(find(".frames", HTMLElement), {
      label: (frame) => this.functionOf(frame).name.replace(/^[\w.-]+\.\w+\/([\w.-]+\/)*/, ""),
      colours: (frame) =>
        colours(this.functionOf(frame), tree.nodes[frame.node], this.marked[tree.nodes[frame.node].function]),
      position: (value) =>
        tree.unit === "ns" && value >= 1e9
          ? `${Number((value / 1e9).toFixed(6))} s`
          : amount(value, tree.unit),
      onPoint: (frame) => this.describe(frame),
      onZoom: (range, isStep) => this.zoom(range, isStep),
    });
    viewer.addEventListener("click", (event) => {
      if (
        !(event.target instanceof HTMLAnchorElement && event.target.matches("[data-view], [data-sort]")) ||
        event.ctrlKey ||
        event.metaKey
      )
        return;
      event.preventDefault();
      history.pushState(null, "", event.target.href);
      this.render(true);
    });
    search.addEventListener("input", () => {
      history.replaceState(null, "", addressWith({ q: search.value }));
      this.render(false);
    });
    find("#reset", HTMLElement).addEventListener("click", () =>
      this.zoom([0, this.flame.layout.extent], true),
    );
    addEventListener("popstate", () => this.render(false));
    this.offerThreads();
    this.render(true);
  }

  /** @param {Frame} frame */
  functionOf(frame) {
    return this.tree.functions[this.tree.nodes[frame.node].function];
  }

  offerThreads() {
    const threads = Object.entries(this.tree.threads ?? {});
    const select = find("#threads select", HTMLSelectElement);
    find("#threads", HTMLElement).hidden = threads.length < 2;
    select.append(
      new Option("Those profiled", ""),
      ...threads.map(([id, name]) => new Option(threadName(id, name), id)),
    );
    select.value = this.tree.thread_id ?? "";
    select.addEventListener("change", () => location.assign(addressWith({ thread: select.value, zoom: "" })));
  }

  /** @param {[number, number]} range @param {boolean} isStep Whether Back should undo it. */
  zoom(range, isStep) {
    this.flame.show(this.flame.layout, range);
    const address = addressWith({ zoom: this.flame.range.map(Math.round).join("-") });
    clearTimeout(this.zoomTimer);
    if (isStep) history.pushState(null, "", address);
    // Browsers limit how often the address may change.
    else this.zoomTimer = setTimeout(() => history.replaceState(null, "", address), 200);
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { unit, nodes } = this.tree;
    const [own, length, { baseline }] = [this.functionOf(frame), frame.end - frame.start, nodes[frame.node]];
    const size =
      baseline === undefined
        ? `${amount(length, unit)}, ${percent(length, this.flame.layout.extent)}`
        : `${amount(baseline, unit)} → ${amount(length, unit)}`;
    const place = own.file ? `${own.file}${own.line ? `:${own.line}` : ""}` : own.package;
    find("#frame", HTMLElement).replaceChildren(
      functionLink(own),
      ` ${size} `,
      make("span", { className: "faint" }, place),
    );
  }

  /** @param {boolean} reveals Whether to bring the marked function into view. */
  render(reveals) {
    const view = this.views.includes(setting("view")) ? setting("view") : this.views[0];
    const query = setting("q").toLowerCase();
    search.value = setting("q");
    this.marked = this.tree.functions.map((own) =>
      query ? identity(own).toLowerCase().includes(query) : identity(own) === setting("function"),
    );
    for (const link of viewer.querySelectorAll("a")) {
      if (link.dataset.view) {
        Object.assign(link, {
          href: addressWith({ view: link.dataset.view, zoom: "" }),
          hidden: !this.views.includes(link.dataset.view),
        });
        link.ariaCurrent = link.dataset.view === view ? "true" : null;
      }
      if (link.dataset.sort) link.href = addressWith({ sort: link.dataset.sort });
    }
    find("#table", HTMLElement).hidden = view !== "table";
    for (const selector of ["#flame", "#reset"]) find(selector, HTMLElement).hidden = view === "table";
    status.textContent = this.summary(view);
    if (view === "table") this.renderTable(query);
    else this.renderFlame(view, reveals);
  }

  /** @param {string} view */
  summary(view) {
    const { nodes, total, unit, profiles, matching, truncated } = this.tree;
    /** @type {boolean[]} */
    const isWithin = [];
    let marked = 0;
    for (const node of nodes) {
      isWithin.push(this.marked[node.function] || (node.parent !== null && isWithin[node.parent]));
      if (isWithin.at(-1)) marked += node.self;
    }
    const sentences = [
      `${amount(total, unit)} of ${this.tree.sample_type}${matching ? ` in the latest ${profiles} of ${matching.toLocaleString("en")} profiles` : ""}.`,
      (setting("q") || setting("function")) && `Highlighted: ${percent(marked, total)}.`,
      nodes[0]?.baseline !== undefined && "Widths are from after; red got slower and green faster.",
      matching && this.tree.meaning === "snapshot" && "It is their mean.",
      this.tree.is_estimate && "The file has only callers and callees, so this tree is an estimate.",
      truncated && "It is too large, and was cut.",
      view !== "table" && "Click to zoom, drag to move, Ctrl and the wheel to scale.",
    ];
    return sentences.filter(Boolean).join(" ");
  }

  /** @param {string} view @param {boolean} reveals */
  renderFlame(view, reveals) {
    this.layouts[view] ??= (view === "chart" ? chartLayout : graphLayout)(this.tree);
    const layout = this.layouts[view];
    const [from, to] = setting("zoom").split("-").map(Number);
    this.flame.show(layout, from < to ? [from, to] : [0, layout.extent]);
    if (!reveals) return;
    /** @type {import("./flame.js").Spot | undefined} */
    let longest;
    let length = 0;
    for (const [row, { frames }] of layout.rows.entries()) {
      for (const frame of frames) {
        if (!this.marked[this.tree.nodes[frame.node].function] || frame.end - frame.start <= length) continue;
        [longest, length] = [{ row, frame }, frame.end - frame.start];
      }
    }
    if (!longest) return;
    if (!(from < to) && length < layout.extent / 40)
      this.zoom([longest.frame.start - 4 * length, longest.frame.end + 4 * length], false);
    this.flame.choose(longest);
  }

  /** @param {string} query */
  renderTable(query) {
    const { functions, unit, total } = this.tree;
    const key = setting("sort") === "total" ? "total" : "self";
    this.totals ??= functionTotals(this.tree);
    const sorted = this.totals
      .filter((sums) => !query || this.marked[sums.function])
      .sort((a, b) => b[key] - a[key]);
    const rows = sorted
      .filter((sums, rank) => rank < MAX_TABLE_ROWS || (!query && this.marked[sums.function]))
      .map((sums) => {
        const own = functions[sums.function];
        const figures = [sums.self, sums.total].flatMap((value) => [
          make("td", { className: "figure" }, amount(value, unit)),
          make("td", { className: "figure faint" }, percent(value, total)),
        ]);
        const name = make(
          "td",
          { className: "name" },
          functionLink(own),
          " ",
          make("span", { className: "faint" }, own.name.startsWith(own.package) ? "" : own.package),
        );
        return make(
          "tr",
          { className: !query && this.marked[sums.function] ? "chosen" : "" },
          name,
          ...figures,
        );
      });
    find("#table tbody", HTMLElement).replaceChildren(...rows);
    for (const heading of viewer.querySelectorAll("th"))
      heading.ariaSort = heading.querySelector(`[data-sort=${key}]`) ? "descending" : null;
    if (rows.length < sorted.length)
      status.append(` The first ${MAX_TABLE_ROWS} functions are listed; search for the others.`);
  }
}

try {
  const response = await fetch(viewer.dataset.source ?? "");
  const answer = { timeline: [], ...(await response.json()) };
  if (response.ok) new Viewer(answer);
  else status.textContent = `This cannot be opened: ${answer.detail}.`;
} catch (error) {
  status.textContent = "The profile could not be loaded. Reload the page.";
  throw error;
}
