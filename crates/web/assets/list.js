// Searches, sorts and pages the rows of a report or a static site. They come already escaped.

import { find, pageData } from "./dom.js";

/** @type {{rows: [html: string, tab: string, text: string][], orders: Record<string, number[]>, pageSize: number}} */
const { rows, orders, pageSize } = pageData("listing");
const search = find("#list-search", HTMLInputElement);
const more = find("#more", HTMLElement);
const links = [...document.querySelectorAll("a")].filter((link) =>
  link.matches("[data-order], [data-verdict]"),
);
let limit = pageSize;

const settings = () => new URLSearchParams(location.hash.slice(1));

/** @param {Record<string, string | undefined>} changes */
function hashWith(changes) {
  const changed = Object.entries({ ...Object.fromEntries(settings()), ...changes });
  return `#${new URLSearchParams(changed.flatMap(([key, value]) => (value ? [[key, value]] : [])))}`;
}

/**
 * The same words as the server's search, so `BenchmarkParse` finds `Parse`.
 * @param {string} query
 */
const wordsOf = (query) =>
  query
    .toLowerCase()
    .split(/\s+/)
    .map((word) => word.replace(/^benchmark/, ""));

function render() {
  const [order, verdict, query] = ["sort", "verdict", "q"].map((key) => settings().get(key) ?? "");
  const words = wordsOf(query);
  const listed = (Object.hasOwn(orders, order) ? orders[order] : orders[""])
    .map((index) => rows[index])
    .filter(([, tab, text]) => (!verdict || tab === verdict) && words.every((word) => text.includes(word)));
  const shown = listed.slice(0, limit);
  find("#rows", HTMLElement).innerHTML = shown.map(([html]) => html).join("");
  find("#shown", HTMLElement).textContent = [shown, listed]
    .map((list) => list.length.toLocaleString("en"))
    .join(" of ");
  more.hidden = listed.length <= limit;
  search.value = query;
  for (const link of links) {
    const heading = link.closest("th");
    link.href = hashWith(heading ? { sort: link.dataset.order } : { verdict: link.dataset.verdict });
    if (heading) heading.ariaSort = link.dataset.order === order ? "other" : null;
    else link.ariaCurrent = link.dataset.verdict === verdict ? "true" : null;
  }
}

search.addEventListener("input", () => {
  history.replaceState(null, "", hashWith({ q: search.value }));
  render();
});
more.addEventListener("click", () => {
  limit += pageSize;
  render();
});
addEventListener("hashchange", render);
render();
