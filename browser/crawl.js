// Follows the links and forms of a dashboard, from within the browser, and reports what goes wrong.

import assert from "node:assert/strict";

const PROFILE_FILTERS = "since until release environment service transaction labels sample_type";
/** The pages that hand their filters on to each other, and those filters. */
const GROUPS = [
  ["inbox change triage", "state find repository branch machine pkg owner sort"],
  ["benchmarks benchmark", "stream since until"],
  ["runs compare compare.csv samples log", "repository branch machine since until"],
  [
    "functions functions.csv function labels diff profile tree.json lines.json profile.pb.gz profile.speedscope.json",
    PROFILE_FILTERS,
  ],
].map((lists) => lists.map((list) => list.split(" ")));

/**
 * Crawls from `starts`, which are relative to the open page, and fails on any error page or lost filter.
 *
 * Filters combine without end, so an address is visited only if it has a value that its page has not had under
 * the same parameters. `valuesPerKey` limits how many values of one parameter count.
 */
export async function crawl(page, starts, valuesPerKey = Infinity) {
  const { faults, visited } = await page.evaluate(crawlInBrowser, { starts, valuesPerKey, groups: GROUPS });
  assert.deepEqual(faults.slice(0, 10), []);
  return visited;
}

async function crawlInBrowser({ starts, valuesPerKey, groups }) {
  const faults = [];
  const visited = {};
  const queue = [];
  const seenValues = new Map();
  const nameOf = (url) =>
    url.pathname
      .replace(/.*\/projects\/\d+\/(profiles|runs)\/.*/, "api")
      .split("/")
      .at(-1);
  const filtersOf = (url) => groups.find(([pages]) => pages.includes(nameOf(url)))?.[1] ?? [];

  function isNew(url, start) {
    const isApi = nameOf(url) === "api";
    const pairs = [["", isApi ? url.pathname : ""], ...url.searchParams];
    // These only place a window or a bar, and have a new value in almost every link.
    const isEndless = (key) => /^(from|to|min|max|cursor|after)$/.test(key);
    let hasNews = false;
    for (const [key, value] of pairs) {
      const slot = `${start} ${nameOf(url)} ${isApi ? url.pathname.replace(/[0-9a-f-]{2,}|\d/g, "") : ""} ${key}`;
      const values = seenValues.get(slot) ?? seenValues.set(slot, new Set()).get(slot);
      if (values.size >= (isEndless(key) ? 2 : valuesPerKey) || values.has(value)) continue;
      values.add(value);
      hasNews = true;
    }
    return hasNews;
  }

  function add(from, { address, body, clearsFilters, replaces }, start) {
    const url = new URL(address, from);
    if (url.origin !== location.origin) return;
    if (!url.pathname.startsWith(location.pathname.replace(/projects\/.*/, "")))
      faults.push(`${from} leads outside the server's prefix, to ${url}`);
    if (!clearsFilters && filtersOf(url) === filtersOf(from)) {
      for (const key of filtersOf(from))
        if (key !== replaces && from.searchParams.has(key) && !url.searchParams.has(key))
          faults.push(`${from} loses ${key} in ${url}`);
    }
    url.hash = "";
    if (body ? isNew(new URL(`?id=${body.get("id")}`, url), start) : isNew(url, start))
      queue.push({ url, body, start });
  }

  function submissions(form) {
    const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
    const action = form.getAttribute("action");
    // Without a button this only saves the note as it is.
    if (form.method === "post") return form.matches(".triage") ? [{ address: action, body: fields }] : [];
    const choices = [...form.querySelectorAll("option")].filter((option) => option.value);
    const withChoice = (option) => {
      const field = option.closest("select") ?? form.querySelector(`[list="${option.parentElement.id}"]`);
      const chosen = new URLSearchParams(fields);
      chosen.set(field.name, option.value);
      return chosen;
    };
    let queries = [fields, ...choices.map(withChoice)];
    if (action === "compare" && !fields.has("baseline") && form.querySelector("[name=baseline]")) {
      for (const query of queries) if (query.has("baseline")) query.set("experiment", query.get("baseline"));
      queries = queries.filter((query) => query.has("baseline"));
    }
    return queries.map((query) => ({ address: `${action}?${query}` }));
  }

  async function explorerLinks(document, url) {
    const data = document.querySelector("#explorer")?.dataset;
    if (!data) return [];
    const tree = data.tree
      ? await (await fetch(new URL(data.tree, url))).json()
      : JSON.parse(document.querySelector("#tree").text);
    if (!tree.functions) faults.push(`${url} has no tree: ${tree.detail}`);
    // A run's profile is none of production's, so its functions open without production's filters.
    const clearsFilters = url.searchParams.has("file");
    const functionPages = (tree.functions ?? []).map((own) => {
      const target = new URL(data.functionPage, url);
      target.searchParams.set("function", `${own.package}:${own.name}`);
      return { address: target.href, clearsFilters };
    });
    return [...[data.tree, data.lines].filter(Boolean).map((address) => ({ address })), ...functionPages];
  }

  async function visit({ url, body, start }) {
    const response = await fetch(url, {
      method: body ? "POST" : "GET",
      body,
      headers: { Accept: "text/html" },
    });
    const content = await response.text();
    visited[nameOf(url)] = (visited[nameOf(url)] ?? 0) + 1;
    if (!response.ok) return faults.push(`${response.status} from ${url}`);
    if (!response.headers.get("content-type").startsWith("text/html")) return;
    const document = new DOMParser().parseFromString(content, "text/html");
    const from = new URL(response.url);
    const alert = document.querySelector("[role=alert]:not(:empty), img, iframe");
    if (alert) faults.push(`${url} has ${alert.outerHTML}`);
    const links = [...document.querySelectorAll("a[href]:not([href^='#'])")].map((link) => ({
      address: link.getAttribute("href"),
      clearsFilters: /^(clear the filters|Show all times|Its profile|from \d.* to \d.*)$/i.test(
        link.textContent,
      ),
      // The default state has no parameter.
      replaces: link.matches("#states a") && "state",
    }));
    const forms = [...document.forms].flatMap(submissions);
    for (const target of [...links, ...forms, ...(await explorerLinks(document, from))])
      add(from, target, start);
  }

  for (const address of starts) {
    const url = new URL(address, location.href);
    // A start with filters has its own crawl, or its pages would count as seen.
    const start = filtersOf(url).some((key) => url.searchParams.has(key)) ? address : "";
    add(url, { address }, start);
  }
  while (queue.length > 0 && faults.length < 10) {
    const batch = queue
      .splice(0, 4)
      .filter(({ url, start }) => !start || filtersOf(url) === filtersOf(new URL(start, url)));
    await Promise.all(batch.map(visit));
  }
  return { faults, visited };
}
