// Histories, comparisons and runs: on a server, and in the files that need none.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { sender, timings } from "./data.js";
import {
  assertHas,
  checkAccessible,
  enter,
  follow,
  pick,
  query,
  shared,
  visitor,
  workspace,
} from "./support.js";

const twoPackages = (level) =>
  `pkg: shop/cart\n${timings("Parse", 100 * level)}pkg: shop/search\n${timings("Parse", 7000)}${timings("Rank", 50)}`;

/** A feature branch was saved before `main`, and `main` runs on two machines. */
const store = shared(async () => {
  const space = workspace();
  const url = await space.start("serve");
  const send = sender(url);
  await send.run(
    { branch: "feature", commit: "f1", commit_time: "2026-01-01T00:00:00Z" },
    { experiment: twoPackages(9) },
  );
  const runs = await send.historyWithStep(twoPackages);
  await send.historyWithStep((level) => twoPackages(level ** 2), { machine_type: "large" });
  return { space, send, runs, pages: `${url}/projects/1` };
});
const PARSE = "benchmark?name=Parse&pkg=shop/cart";
const pointsDrawn = (page) =>
  page.evaluate(() =>
    JSON.parse(document.querySelector("#points").text).charts.map((points) => points.length),
  );
const rowTexts = (page) => page.locator("tbody td.name").allInnerTexts();

test("a benchmark opens on the default branch, and Until includes its day", async (t) => {
  const { page, open, text } = await visitor(t);
  await open(`${(await store()).pages}/${PARSE}`);
  assert.equal(await text(".key"), "shop · main · small");
  assert.deepEqual(await pointsDrawn(page), [12]);
  await enter(page.getByLabel("Until"), "2026-01-12");
  assert.deepEqual(await pointsDrawn(page), [3]);
});

test("points with only a value, only a ratio, or both are all drawn, on either scale", async (t) => {
  const url = await workspace().start("serve");
  const send = sender(url);
  const commit = (day) => ({
    commit: `c${day}`,
    commit_time: `2026-01-${day}T00:00:00Z`,
    baseline_commit: "v1",
  });
  const ratio = { pkg: "", name: "Parse", unit: "sec/op", low: 0.9, center: 1, high: 1.1 };
  for (const day of [10, 11]) await send.import(commit(day), [ratio]);
  await send.run(commit(12), { baseline: timings("Parse", 100), experiment: timings("Parse", 101) });
  for (const day of [13, 14, 15, 16]) await send.run(commit(day), { experiment: timings("Parse", 100) });
  const { page, open, link } = await visitor(t);
  await open(`${url}/projects/1/benchmark?name=Parse`);
  assert.deepEqual(await pointsDrawn(page), [5, 3]);
  await follow(link("Against the baseline"));
  assert.deepEqual(await pointsDrawn(page), [3, 5]);
  assert.equal(await page.locator("path.dots").count(), 2);
});

test("two commits are compared on the machine that is chosen, and a wrong commit keeps the form", async (t) => {
  const { page, open, text, problems } = await visitor(t);
  await open(`${(await store()).pages}/runs`);
  await page.getByLabel("Baseline commit").fill("c11");
  await enter(page.getByLabel("Experiment commit"), "c99");
  assert.match(await text(".problem"), /^Experiment commit: No run has the commit c99/);
  assert.match(problems.splice(0).join(), /404/);
  await enter(page.getByLabel("Experiment commit"), "c21");
  assert.match(await text("tbody tr"), /^regressed Parse .* \+300%/);
  await pick(page.getByLabel("Branch and machine"), { label: "shop · main · small" });
  assert.match(await text("tbody tr"), /^regressed Parse .* \+100%/);
  await checkAccessible(page);
});

test("a result leads to its own lines of the raw log, also in JSON", async (t) => {
  const { pages, runs, send } = await store();
  const { page, open, link, text } = await visitor(t);
  await open(`${pages}/compare?run=${runs[0]}&q=search+parse`);
  await follow(page.locator("tbody td.figure a"));
  await follow(link("Its lines in the raw log"));
  assert.match(await text("pre"), /^(\d+ BenchmarkParse 1 70\d\d(\.\d+)? ns\/op ?){6}$/);
  await checkAccessible(page);

  const command = (name, time) => ({ command: name, mean: time, median: time, times: [time, time, time] });
  const experiment = JSON.stringify({ results: [command('grep "a"', 0.25), command('rg "a"', 0.125)] });
  const run = await send.run(
    { repository: "tools", commit: "j1", commit_time: "2026-01-01T00:00:00Z" },
    { experiment },
  );
  await open(`${pages}/compare?run=${run}&q=rg`);
  await follow(page.locator("tbody td.figure a"));
  await follow(link("Its lines in the raw log"));
  assert.match(await text("pre"), /"rg \\"a\\"".*0\.125/);
  assert.doesNotMatch(await text("pre"), /grep/);
});

test("a recorded run has no verdicts, on its page or in its report", async (t) => {
  const { space, pages, runs } = await store();
  const { page, open, text } = await visitor(t);
  space.write("recorded.html", space.run(["runs", "show", `${runs[0]}`, "--format=html"]));
  for (const address of [`${pages}/compare?run=${runs[0]}`, `file://${space.path("recorded.html")}`]) {
    await open(address);
    assert.equal((await rowTexts(page)).length, 3);
    assert.doesNotMatch(await text("main"), /added|verdict/i);
  }
});

test("a report says that its run is retracted, and searches as the live page does", async (t) => {
  const { space, send, pages } = await store();
  const commit = {
    repository: "other",
    commit: "r2",
    baseline_commit: "r1",
    commit_time: "2026-01-01T00:00:00Z",
  };
  const run = await send.run(commit, { baseline: twoPackages(1), experiment: twoPackages(2) });
  space.run(["runs", "retract", `${run}`, "--note=the machine was busy"]);
  space.write("report.html", space.run(["runs", "show", `${run}`, "--format=html"]));
  const [live, file] = [await visitor(t), await visitor(t)];
  await live.open(`${pages}/compare?run=${run}`);
  await file.open(`file://${space.path("report.html")}`);
  assert.match(await file.text("p.notice"), /^This run was retracted on .* the machine was busy$/);
  for (const [words, rows] of [
    ["BenchmarkParse", 2],
    ["SEARCH parse", 1],
    ["shop/search", 2],
  ]) {
    await enter(live.page.getByRole("searchbox"), words);
    await file.page.getByLabel("Search").fill(words);
    assert.deepEqual(await rowTexts(file.page), await rowTexts(live.page));
    assert.equal((await rowTexts(file.page)).length, rows);
  }
});

test("a report searches and sorts thousands of rows", async (t) => {
  const space = workspace();
  const many = Array.from({ length: 3000 }, (_, n) => timings(`Op${n}`, n + 1)).join("");
  space.write("old.txt", timings("Slow", 1) + many);
  space.write(
    "report.html",
    space.run(["compare", "old.txt", "-", "--format=html"], timings("Slow", 2) + many),
  );
  const { page, open, link, text } = await visitor(t);
  await open(`file://${space.path("report.html")}`);
  assert.deepEqual([await text("tbody td.name a"), await text("#shown")], ["Slow", "200 of 3,001"]);
  await page.getByLabel("Search").fill("op299");
  assert.equal(await page.locator("tbody tr").count(), 11);
  await link("Experiment").click();
  await page.locator("th[aria-sort]", { hasText: "Experiment" }).waitFor();
  assert.equal(await text("tbody td.name a"), "Op2999");
  await checkAccessible(page);
});

test("a static site works from disk, with search, scripts and every link", async (t) => {
  const { space, pages } = await store();
  space.run(["report", "--output=site"]);
  const files = readdirSync(space.path("site"), { recursive: true });
  for (const file of files.filter((name) => name.endsWith(".html"))) {
    const html = readFileSync(space.path(`site/${file}`), "utf8");
    for (const [, target] of html.matchAll(/(?:href|src)=\\?"([^"#\\]+)/g))
      assert.ok(target.startsWith("data:") || files.includes(target), `${file} links to ${target}`);
  }
  const [live, { page, open, link, text }] = [await visitor(t), await visitor(t)];
  await open(`file://${space.path("site/index.html")}`);
  await page.getByLabel("Search").fill("large parse");
  await live.open(`${pages}/inbox?find=large+parse`);
  assert.deepEqual(
    [await page.locator("article").count(), await text("article h2")],
    [1, await live.text("article h2")],
  );
  await checkAccessible(page);

  await follow(link("Benchmarks"));
  await page.getByLabel("Search").fill("BenchmarkParse cart");
  assert.equal(await text("#shown"), "1 of 1");
  await follow(page.locator(".tile"));
  await page.locator(".plot").press("End");
  assert.match(await text(".tip"), /^20\d ns .* c21 /);
  await follow(link("Open its run"));
  await page.getByLabel("Search").fill("rank");
  assert.deepEqual(await rowTexts(page), ["Rank shop/search"]);
  await follow(link("Runs"));
  await page.getByLabel("Search").fill("feature");
  assert.equal(await page.locator("tbody tr").count(), 1);
});

test("a bad time keeps each form, and marks the field", async (t) => {
  const { pages } = await store();
  const { page, open, text, problems } = await visitor(t);
  for (const address of ["runs?branch=main", PARSE]) {
    await open(`${pages}/${address}`);
    const before = query(page);
    await enter(page.getByLabel("Since"), "last tuesday");
    assert.match(await text("[role=alert]"), /^Since: This is no time; write an age like 7d/);
    assert.equal(await page.locator("[aria-invalid]:focus").inputValue(), "last tuesday");
    assert.match(problems.splice(0).join(), /400/);
    await checkAccessible(page);
    await enter(page.getByLabel("Since"), "2026-01-20 11:30");
    assertHas(query(page), before);
  }
  assert.deepEqual(await pointsDrawn(page), [2]);
});
