// The profile explorer. Its view, search, marked function, order and zoom are all in the address.

import { calleesOf, callersOf, functionSums, inverted, isDiff, within } from "./calls.js";
import { faint, focusCaption, showChosen, showTip, treeCaption } from "./captions.js";
import { darkScheme, MARKED, painter } from "./colours.js";
import { addressWith, FRAME_SEARCH, find, pageData, setting } from "./dom.js";
import { csv, folded, save } from "./export.js";
import { Flame } from "./flame.js";
import { chartLayout, graphLayout, markedSpots, sandwichLayout, widthOf } from "./frames.js";
import { settingLink } from "./links.js";
import { functionTable, lineTable, showTable } from "./tables.js";
import { counted, displayName, identity, percent, shortName, threadName, tickLabel } from "./words.js";

/**
 * @typedef {import("./calls.js").Tree} Tree
 * @typedef {import("./frames.js").Spot} Spot
 * @typedef {import("./tables.js").Table} Table
 */

const MAX_NAME_CHARS = 300;
/** A frame that is narrower than this share of the picture is zoomed towards when it is stepped to. */
const LEAST_VISIBLE_SHARE = 1 / 150;
const explorer = find("#explorer", HTMLElement);
const status = find("#status", HTMLElement);
const search = find("#search", HTMLInputElement);

/** @param {string} address */
async function fetchJson(address) {
  const response = await fetch(address);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

class Explorer {
  view = "";
  /** The function that was picked or that led here, as an index. It is -1 if there is none. */
  focus = -1;
  /** @type {boolean[]} Whether each function matches the search, or without one, is the focus. */
  marked = [];
  /** @type {Map<string, import("./frames.js").Layout>} */
  layouts = new Map();
  /** @type {Table | undefined} */
  table;
  /** @type {import("./tables.js").Lines | undefined} */
  lines;
  /** @type {Promise<import("./tables.js").Lines | undefined> | undefined} */
  linesRequest;
  zoomTimer = 0;

  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.sums = functionSums(tree);
    this.views = ["graph", "inverted", "sandwich", "table"];
    if (tree.timeline.length > 0) this.views.unshift("chart");
    if (explorer.dataset.lines) this.views.push("lines");
    this.paint = painter(tree);
    /** @type {[string, string][]} */
    const names = [];
    this.flame = new Flame(find(".frames", HTMLElement), {
      names: ({ node }) => {
        const own = tree.functions[node.function];
        names[node.function] ??= [
          displayName(own).slice(0, MAX_NAME_CHARS),
          shortName(own).slice(0, MAX_NAME_CHARS),
        ];
        return names[node.function];
      },
      paint: ({ node }) => (this.marked[node.function] ? MARKED : this.paint(node)),
      tickBase: tree.unit === "bytes" ? 1024 : 1000,
      tickLabel: (value) => tickLabel(value, tree.unit),
      onChoose: () => this.showChosen(),
      onHover: (frame, event) => showTip(tree, this.view, frame, event),
      onZoom: (range, isStep) => this.zoom(range, isStep),
    });
    this.listen();
    this.offerThreads();
    this.render(true);
  }

  listen() {
    explorer.addEventListener("click", (event) => {
      const { target } = event;
      if (target instanceof HTMLElement && target.dataset.export) this.export(target.dataset.export);
      if (!(target instanceof HTMLAnchorElement && target.matches("[data-view], .setting"))) return;
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.follow(target);
    });
    search.addEventListener("input", () => {
      history.replaceState(null, "", addressWith({ [FRAME_SEARCH]: search.value }));
      this.render(false);
    });
    search.addEventListener(
      "keydown",
      (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1),
    );
    find("#next", HTMLElement).addEventListener("click", () => this.step(1));
    find("#previous", HTMLElement).addEventListener("click", () => this.step(-1));
    find("#reset", HTMLElement).addEventListener("click", () =>
      this.zoom([0, this.flame.layout.extent], true),
    );
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      search.focus();
    });
    darkScheme.addEventListener("change", () => {
      this.paint = painter(this.tree);
      this.flame.redraw();
    });
    addEventListener("popstate", () => this.render(false));
  }

  /** @param {HTMLAnchorElement} link */
  follow(link) {
    clearTimeout(this.zoomTimer);
    const text = link.textContent;
    history.pushState(null, "", link.href);
    this.render(!link.closest("th"));
    // The tables are made anew, and the keyboard must not lose its place with them.
    if (link.isConnected) return;
    const twin = [...explorer.querySelectorAll("a")].find(
      (other) => other.textContent === text && other.closest("#table"),
    );
    (twin ?? search).focus({ preventScroll: true });
  }

  offerThreads() {
    const threads = Object.entries(this.tree.threads ?? {});
    const select = find("#threads", HTMLSelectElement);
    select.hidden = threads.length < 2;
    const options = threads.map(([id, name]) => new Option(threadName(id, name), id));
    select.append(new Option("Profiled threads", "*"), ...options);
    select.value = this.tree.thread_id ?? "*";
    select.addEventListener("change", () => location.assign(addressWith({ thread: select.value, zoom: "" })));
  }

  /** @param {boolean} reveals Whether to bring the marked function into view. */
  render(reveals) {
    const { functions } = this.tree;
    this.view = this.views.includes(setting("view")) ? setting("view") : this.views[0];
    this.focus = this.findFocus();
    search.value = setting(FRAME_SEARCH);
    this.marked = functions.map((own, index) => (search.value ? this.isSought(own) : index === this.focus));

    const hasFlame = !["table", "lines"].includes(this.view);
    explorer.classList.toggle("has-flame", hasFlame);
    for (const selector of ["#flame", "#reset", "[data-export=png]", "[data-export=folded]"])
      find(selector, HTMLElement).hidden = !hasFlame;
    find("#table", HTMLElement).hidden = false;
    this.showStatus();
    if (hasFlame) this.showFlame(reveals);
    else this.flame.marked = [];
    if (this.view === "lines") this.showLines();
    else this.showFunctions(hasFlame);
    this.showMatches();
    this.showTabs();
  }

  /** A sandwich needs a function, and takes the costliest of the application's if none is asked for. */
  findFocus() {
    const { functions } = this.tree;
    const wanted = setting("focus") || setting("function");
    const named = functions.findIndex((own) => identity(own) === wanted);
    if (named >= 0 || this.view !== "sandwich") return named;
    const weight = (/** @type {number} */ index) => {
      const { selfBefore, self, charged } = this.sums[index];
      if (isDiff(this.tree.nodes)) return self - selfBefore;
      return functions[index].in_app ? Math.max(self, charged) : 0;
    };
    return functions.reduce((best, _, index) => (weight(index) > weight(best) ? index : best), 0);
  }

  /** @param {{package: string, name: string, file: string | null}} own */
  isSought(own) {
    return `${identity(own)} ${own.file ?? ""}`.toLowerCase().includes(search.value.trim().toLowerCase());
  }

  showTabs() {
    for (const link of explorer.querySelectorAll("a")) {
      const { view } = link.dataset;
      if (!view) continue;
      link.href = addressWith({ view, zoom: "" });
      link.hidden = !this.views.includes(view);
      link.ariaCurrent = view === this.view ? "true" : null;
    }
  }

  showStatus() {
    status.replaceChildren(treeCaption(this.tree, this.view));
    if (this.sums[this.focus]) status.prepend(focusCaption(this.tree, this.sums[this.focus]));
    const asked = setting("focus") ? "" : setting("function");
    if (asked && !this.tree.functions.some((own) => identity(own) === asked))
      status.append(faint("These samples do not have the function that was asked for."));
  }

  showChosen() {
    showChosen(this.tree, this.view, this.flame.chosen?.frame, this.views.includes("lines"));
    this.showMatches();
  }

  showMatches() {
    const { nodes, total } = this.tree;
    const spots = this.flame.marked;
    const isWithin = within(nodes, (own) => this.marked[own]);
    const matched = nodes.reduce((sum, node, index) => sum + (isWithin[index] ? node.self : 0), 0);
    const position = spots.findIndex(({ frame }) => frame === this.flame.chosen?.frame);
    const hasFlame = explorer.matches(".has-flame");
    const found = hasFlame ? counted(spots.length, "frame") : counted(this.table?.rows.length ?? 0, "row");
    const text = `${position < 0 ? "" : `${position + 1} of `}${found}, ${percent(matched, total)}`;
    find("#matches", HTMLElement).textContent = search.value || spots.length > 0 ? text : "";
    for (const selector of ["#previous", "#next"]) find(selector, HTMLElement).hidden = spots.length === 0;
  }

  layout() {
    const { nodes } = this.tree;
    const key = this.view === "sandwich" ? `${this.focus}` : this.view;
    const build = {
      chart: () => chartLayout(this.tree),
      inverted: () => graphLayout(inverted(nodes)),
      sandwich: () => sandwichLayout(callersOf(nodes, this.focus), calleesOf(nodes, this.focus)),
    }[this.view];
    const layout = this.layouts.get(key) ?? build?.() ?? graphLayout(nodes);
    this.layouts.set(key, layout);
    return layout;
  }

  /** @param {boolean} reveals */
  showFlame(reveals) {
    const layout = this.layout();
    const [from, to] = setting("zoom").split("-").map(Number);
    this.flame.show(layout, from < to ? [from, to] : [0, layout.extent]);
    this.flame.marked = markedSpots(layout, this.marked);
    const widest = this.flame.marked[0];
    if (this.view === "chart") this.flame.marked.sort((a, b) => a.frame.start - b.frame.start);
    this.showChosen();
    if (!reveals) return;
    const anchor = layout.anchor === undefined ? undefined : layout.rows[layout.anchor]?.frames[0];
    if (anchor) this.flame.choose({ row: layout.anchor ?? 0, frame: anchor });
    else if (widest && from < to) this.flame.choose(widest);
    else if (widest) this.reveal(widest);
  }

  /** @param {number} direction */
  step(direction) {
    const spots = this.flame.marked;
    const position = spots.findIndex(({ frame }) => frame === this.flame.chosen?.frame);
    const next = spots.at(position < 0 ? Math.min(direction, 0) : (position + direction) % spots.length);
    if (next) this.reveal(next);
  }

  /** @param {Spot} spot */
  reveal(spot) {
    const { start, end } = spot.frame;
    const [from, to] = this.flame.range;
    const isTooThin = widthOf(spot) < LEAST_VISIBLE_SHARE * (to - from);
    if (isTooThin || end <= from || start >= to) {
      const margin = isTooThin ? 4 * widthOf(spot) : Math.max(0, to - from - widthOf(spot)) / 2;
      this.zoom([start - margin, end + margin], false);
    }
    this.flame.choose(spot);
  }

  /** @param {[number, number]} range @param {boolean} isStep Whether Back should undo it. */
  zoom(range, isStep) {
    this.flame.show(this.flame.layout, range);
    const ends = this.flame.range.map((end) => Number(end.toPrecision(12)));
    const isWhole = ends[0] === 0 && this.flame.range[1] === this.flame.layout.extent;
    /** @param {"pushState" | "replaceState"} method */
    const remember = (method) => {
      history[method](null, "", addressWith({ zoom: isWhole ? "" : ends.join("-") }));
      this.showTabs();
    };
    clearTimeout(this.zoomTimer);
    if (isStep) remember("pushState");
    // Browsers limit how often the address may change.
    else this.zoomTimer = setTimeout(() => remember("replaceState"), 200);
  }

  /** @param {boolean} isBesideFlame */
  showFunctions(isBesideFlame) {
    const listed = this.sums.filter(
      (sums) => (sums.total !== 0 || sums.totalBefore !== 0) && (!search.value || this.marked[sums.function]),
    );
    /** @type {Record<string, string>} Another function has another sandwich, where the zoom means nothing. */
    const settings = this.view === "sandwich" ? { [FRAME_SEARCH]: "", zoom: "" } : { [FRAME_SEARCH]: "" };
    this.show(
      functionTable(this.tree, listed, this.focus, isBesideFlame ? settings : undefined),
      isBesideFlame,
    );
  }

  async showLines() {
    if (!this.lines) {
      this.table = undefined;
      find("#table", HTMLElement).hidden = true;
      this.linesRequest ??= fetchJson(explorer.dataset.lines ?? "").catch(showFailure);
      this.lines = await this.linesRequest;
      if (this.lines) this.render(false);
      return;
    }
    const { lines, commit } = this.lines;
    const focus = search.value ? undefined : this.tree.functions[this.focus];
    const listed = lines.filter((line) => (focus ? identity(line) === identity(focus) : this.isSought(line)));
    this.show(lineTable(this.tree, listed), false);
    if (lines.length === 0) status.append(faint("These profiles have no lines."));
    else if (commit) status.append(faint(`Lines link to the repository at ${commit}.`));
    else
      status.append(
        faint("Lines link to the repository for one release that is named after a tag or a commit."),
      );
    if (focus) status.append(settingLink("All lines", { focus: "none" }));
  }

  /** @param {Table} table @param {boolean} isBesideFlame */
  show(table, isBesideFlame) {
    this.table = table;
    const leftOut = showTable(table, isBesideFlame);
    if (leftOut > 0 && !isBesideFlame)
      status.append(faint(`Search for the ${counted(leftOut, "other row")}.`));
  }

  /** @param {string} format */
  export(format) {
    const name = `perftrail-${this.view}.${format}`;
    if (format === "png") this.flame.canvas.toBlob((picture) => save(name, picture));
    if (format === "folded") save(name, folded(this.flame.layout.nodes, this.tree.functions));
    if (format === "csv" && this.table) save(name, csv(this.table));
  }
}

/** @param {Error} error */
function showFailure(error) {
  status.textContent = `This cannot be opened: ${error.message}.`;
}

const treeAddress = explorer.dataset.tree;
const tree = treeAddress ? await fetchJson(treeAddress).catch(showFailure) : pageData("tree");
if (tree) new Explorer({ timeline: [], ...tree });
