// Searches, sorts and pages the rows of a self-contained comparison. They come already escaped.

/** @type {{rows: [html: string, verdict: string, text: string][], orders: Record<string, number[]>, pageSize: number}} */
const { rows, orders, pageSize } = JSON.parse(document.querySelector("#data")?.textContent ?? "");
const search = /** @type {HTMLInputElement} */ (document.querySelector("#search"));
const [body, more, shown] = ["tbody", "#more", "#shown"].map(
  (selector) => /** @type {HTMLElement} */ (document.querySelector(selector)),
);
const links = [...document.querySelectorAll("a")].filter((link) =>
  link.matches("[data-sort], [data-verdict]"),
);
let limit = pageSize;

const settings = () => new URLSearchParams(location.hash.slice(1));

/** @param {Record<string, string | undefined>} changes */
function hashWith(changes) {
  const changed = Object.entries({ ...Object.fromEntries(settings()), ...changes });
  return `#${new URLSearchParams(changed.flatMap(([key, value]) => (value ? [[key, value]] : [])))}`;
}

function render() {
  const [sort, verdict, query] = ["sort", "verdict", "q"].map((key) => settings().get(key) ?? "");
  const words = query.toLowerCase().split(/\s+/);
  const listed = (Object.hasOwn(orders, sort) ? orders[sort] : orders[""])
    .map((index) => rows[index])
    .filter((row) => (!verdict || row[1] === verdict) && words.every((word) => row[2].includes(word)));
  body.innerHTML = listed
    .slice(0, limit)
    .map((row) => row[0])
    .join("");
  shown.textContent = `${Math.min(limit, listed.length).toLocaleString("en")} of ${listed.length.toLocaleString("en")}`;
  more.hidden = listed.length <= limit;
  search.value = query;
  for (const link of links) {
    link.href = hashWith({ ...link.dataset });
    link.ariaCurrent = link.dataset.verdict === verdict ? "true" : null;
    const heading = link.closest("th");
    if (heading) heading.ariaSort = link.dataset.sort === sort ? "other" : null;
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
