// The profile explorer. Its view, search, marked function, order and zoom are all in the address.

import { calleesOf, callersOf, functionSums, inverted, isDiff, within } from "./calls.js";
import { darkScheme, MARKED, painter } from "./colours.js";
import { addressWith, find, make, pageData, setting } from "./dom.js";
import { csv, folded, save } from "./export.js";
import { Flame } from "./flame.js";
import { chartLayout, graphLayout, markedSpots, sandwichLayout, widthOf } from "./frames.js";
import {
  COST_COLUMNS,
  DIFF_COLUMNS,
  FUNCTION_COLUMNS,
  functionName,
  showTable,
  withChanges,
} from "./tables.js";
import { amount, counted, displayName, identity, percent, place, shortName, threadName } from "./words.js";

/**
 * @typedef {import("./calls.js").Tree} Tree
 * @typedef {import("./calls.js").TreeFunction} TreeFunction
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./frames.js").Spot} Spot
 * @typedef {import("./tables.js").Table} Table
 */

const MAX_NAME_CHARS = 300;
/** A frame that is narrower than this share of the picture is zoomed towards when it is stepped to. */
const LEAST_VISIBLE_SHARE = 1 / 150;
const explorer = find("#explorer", HTMLElement);
const status = find("#status", HTMLElement);
const search = find("#search", HTMLInputElement);

/** @param {{package: string, name: string}} own */
function functionPage(own) {
  const address = explorer.dataset.functionPage;
  return address && addressWith({ function: identity(own) }, address);
}

/**
 * A link that changes the explorer's settings, without loading the page again.
 * @param {string} text @param {Record<string, string>} changes
 */
const settingLink = (text, changes) => make("a", { href: addressWith(changes), className: "setting" }, text);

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
  zoomTimer = 0;

  /** @param {Tree} tree */
  constructor(tree) {
    this.tree = tree;
    this.sums = functionSums(tree).map(withChanges);
    this.views = ["graph", "inverted", "sandwich", "table"];
    if (tree.timeline.length > 0) this.views.unshift("chart");
    if (explorer.dataset.lines) this.views.push("lines");
    this.paint = painter(tree.functions);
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
      position: (value) => this.position(value),
      onChoose: (spot) => this.describe(spot),
      onHover: (frame, event) => this.showTip(frame, event),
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
      history.replaceState(null, "", addressWith({ q: search.value }));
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
      this.paint = painter(this.tree.functions);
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
    select.append(new Option("Profiled threads", ""), ...options);
    select.value = this.tree.thread_id ?? "";
    select.addEventListener("change", () => location.assign(addressWith({ thread: select.value, zoom: "" })));
  }

  /** @param {boolean} reveals Whether to bring the marked function into view. */
  render(reveals) {
    const { functions } = this.tree;
    this.view = this.views.includes(setting("view")) ? setting("view") : this.views[0];
    this.focus = this.findFocus();
    search.value = setting("q");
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
      const { selfChange, self, charged } = this.sums[index];
      if (isDiff(this.tree.nodes)) return selfChange;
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
    const { total, unit, profiles, matching, nodes, functions } = this.tree;
    const extent = matching ? ` in the latest ${profiles} of ${counted(matching, "profile")}` : "";
    const sentences = [
      `${amount(total, unit)} of ${this.tree.sample_type}${extent}.`,
      matching && this.tree.meaning === "snapshot" && "It is their mean.",
      isDiff(nodes) && "Widths are from after; red got slower and green faster.",
      this.tree.is_estimate && "The file has only callers and callees, so this tree is an estimate.",
      this.tree.truncated && "It is too large, and was cut.",
      this.view === "inverted" && "The top row is what was running, with its callers below.",
      this.view === "sandwich" && "Callers are above the function, and callees below.",
      this.focus < 0 && setting("function") && "These samples do not have the function that was asked for.",
    ];
    status.replaceChildren(make("span", { className: "faint" }, sentences.filter(Boolean).join(" ")));
    if (!functions[this.focus]) return;
    const { charged, self, total: own, totalBefore } = this.sums[this.focus];
    const figures = isDiff(nodes)
      ? `${amount(totalBefore, unit)} before, ${amount(own, unit)} after`
      : `charged ${amount(charged, unit)}, self ${amount(self, unit)}, total ${amount(own, unit)} (${percent(own, total)})`;
    const name = functionName(functions[this.focus], functionPage(functions[this.focus]));
    status.prepend(make("span", { id: "focus" }, name, ` ${figures}`));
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
    if (!this.flame.chosen) this.showHint();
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

  /** @param {number} value */
  position(value) {
    // Three digits would not tell the ticks of a zoomed timeline apart.
    const scale = this.tree.unit === "ns" && [1e9, 1e6].find((size) => value >= size);
    if (!scale) return amount(value, this.tree.unit);
    return `${Number((value / scale).toPrecision(9))} ${scale === 1e9 ? "s" : "ms"}`;
  }

  /** @param {Frame} frame */
  size({ start, end, node }) {
    const { unit, total } = this.tree;
    if (node.baseline !== undefined) return `${amount(node.baseline, unit)} → ${amount(node.total, unit)}`;
    if (this.view === "chart") return `${amount(end - start, unit)}, from ${amount(start, unit)}`;
    return `${amount(node.total, unit)}, ${percent(node.total, total)}`;
  }

  showHint() {
    const hint = "Click a frame to zoom in, drag to move, and hold Ctrl with the wheel to scale.";
    find("#frame", HTMLElement).replaceChildren(make("span", { className: "faint" }, hint));
  }

  /** @param {Spot} spot */
  describe({ frame }) {
    const own = this.tree.functions[frame.node.function];
    const viewOf = (/** @type {string} */ view) => ({ view, focus: identity(own), q: "", zoom: "" });
    find("#frame", HTMLElement).replaceChildren(
      functionName(own, functionPage(own)),
      make("span", {}, this.size(frame)),
      make("span", { className: "faint place" }, place(own)),
      settingLink("Callers and callees", viewOf("sandwich")),
      ...(this.views.includes("lines") ? [settingLink("Its lines", viewOf("lines"))] : []),
    );
    this.showMatches();
  }

  /** @param {Frame | undefined} frame @param {MouseEvent} event */
  showTip(frame, event) {
    const tip = find("#flame .tip", HTMLElement);
    tip.hidden = !frame;
    if (!frame) return;
    const own = this.tree.functions[frame.node.function];
    tip.replaceChildren(
      make("strong", {}, displayName(own).slice(0, MAX_NAME_CHARS)),
      make("span", {}, this.size(frame)),
      make("span", { className: "faint" }, place(own).slice(0, MAX_NAME_CHARS)),
    );
    const room = this.flame.canvas.clientWidth - tip.offsetWidth;
    tip.style.left = `${Math.max(0, Math.min(room, event.offsetX + 14))}px`;
    tip.style.top = `${event.offsetY + 18}px`;
  }

  /** @param {boolean} isBesideFlame There, a name marks its function instead of leading to its page. */
  showFunctions(isBesideFlame) {
    const { functions, nodes, unit, total } = this.tree;
    const row = (/** @type {typeof this.sums[0]} */ sums) => {
      const own = functions[sums.function];
      const cell = () => {
        if (!isBesideFlame) return [functionName(own, functionPage(own)), make("small", {}, place(own))];
        const zoom = this.view === "sandwich" ? "" : setting("zoom");
        return [settingLink(displayName(own), { focus: identity(own), q: "", zoom })];
      };
      return { texts: [own.name, own.package], values: sums, isChosen: sums.function === this.focus, cell };
    };
    const listed = this.sums.filter((sums) => sums.total !== 0 || sums.totalBefore !== 0);
    const rows = listed.filter((sums) => !search.value || this.marked[sums.function]).map(row);
    const columns = isDiff(nodes) ? DIFF_COLUMNS : FUNCTION_COLUMNS;
    this.show({ headings: ["Function", "Package"], columns, rows, unit, whole: total }, isBesideFlame);
  }

  async showLines() {
    if (!this.lines) {
      find("#table", HTMLElement).hidden = true;
      this.lines = await fetchJson(explorer.dataset.lines ?? "").catch(showFailure);
      if (this.lines) this.render(false);
      return;
    }
    const { lines, commit } = this.lines;
    const focus = this.tree.functions[this.focus];
    const isListed = (/** @type {typeof lines[0]} */ line) =>
      search.value ? this.isSought(line) : !focus || identity(line) === identity(focus);
    const row = (/** @type {typeof lines[0]} */ line) => ({
      texts: [place(line), line.name],
      values: { self: line.self, total: line.total },
      isChosen: false,
      cell: () => [
        make(line.url ? "a" : "span", line.url ? { href: line.url } : {}, make("code", {}, place(line))),
        make("small", {}, line.name),
      ],
    });
    const rows = lines.filter(isListed).map(row);
    const { unit, total } = this.tree;
    this.show({ headings: ["Line", "Function"], columns: COST_COLUMNS, rows, unit, whole: total }, false);
    let note = "To link lines into the repository, pick one release that is named after a tag or a commit.";
    if (commit) note = `Lines link to the repository at ${commit}.`;
    status.append(
      make("span", { className: "faint" }, lines.length > 0 ? note : "This format has no lines."),
    );
    if (focus && !search.value) status.append(settingLink("All lines", { focus: "none" }));
  }

  /** @param {Table} table @param {boolean} isBesideFlame */
  show(table, isBesideFlame) {
    this.table = table;
    const leftOut = showTable(table, isBesideFlame);
    if (leftOut > 0 && !isBesideFlame)
      status.append(make("span", { className: "faint" }, `Search for the ${counted(leftOut, "other row")}.`));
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
