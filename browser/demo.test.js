// A newcomer's paths through the demo.

import assert from "node:assert/strict";
import { test } from "node:test";
import { crawl } from "./crawl.js";
import {
  assertHas,
  checkAccessible,
  download,
  drag,
  enter,
  follow,
  highlighted,
  navigate,
  pick,
  pixels,
  query,
  shared,
  visitor,
  workspace,
} from "./support.js";

const space = workspace();
const server = shared(() => space.start("demo"));

async function demo(t, address = "inbox") {
  const person = await visitor(t);
  await person.open(`${await server()}/projects/1/${address}`);
  return person;
}

/** Presses Tab until the focus is on `target`, so that only what a keyboard can reach is used. */
async function tabTo(target) {
  for (let presses = 0; presses < 150; presses++) {
    if (await target.first().evaluate((element) => element === document.activeElement)) return;
    await target.page().keyboard.press("Tab");
  }
  assert.fail(`${target} cannot be reached by keyboard`);
}

test("the top regression leads to its commit, its hunk and a production example", async (t) => {
  const { page, link, text } = await demo(t);
  await checkAccessible(page);
  assert.match(
    await text(".cause"),
    /^catalog.Checksum explains \d+%\. It is .* of production, so an estimated/,
  );
  assert.match(
    await text(".commits"),
    /^[0-9a-f]{10} catalog: ignore capitals in checksums by Catalog team bisected/,
  );
  await follow(page.locator("article h2 a"));
  assert.match(await text(".finding"), /^catalog.Checksum explains \d+% of \+[34]/);
  assert.match(await text(".hunk tr:has(.costliest)"), /^21 \S+ µs \+ if 'A' <= b/);
  const commit = (await page.locator(".commits a").getAttribute("href")).split("/").at(-1);
  assert.equal(
    await link("21").getAttribute("href"),
    `https://git.example.com/shop/blob/${commit}/catalog/checksum.go#L21`,
  );
  assert.ok((await pixels(page, (red, green) => red > green + 40)) > 1000);
  await checkAccessible(page);

  await follow(page.getByRole("link", { name: /^Production / }).last());
  assert.match(await text(".facts"), /shop@2.4.0/);
  assert.ok((await highlighted(page)) > 200);
  await link("Lines").click();
  await page.getByText("Lines link to the repository at").waitFor();
  const line = await page.locator("#table tbody a").first().getAttribute("href");
  assert.match(line, /^https:\/\/git.example.com\/shop\/blob\/[0-9a-f]{40}\/catalog\/checksum.go#L\d+$/);
  await follow(page.locator("#focus a"));
  assert.match(await text("#benchmarks"), /in production.*Benchmarks that run it.*Lookup/);
});

test("a range lists its candidates, and each change in production has a chart", async (t) => {
  const { page, open, text } = await demo(t, "inbox?find=pricing.Tax");
  await follow(page.locator("article h2 a"));
  assert.match(await text("main > h2"), /^5 candidates$/);
  assert.match(await text(".scroll tbody tr"), /^[0-9a-f]{10} \S+.* (team|bot)$/);
  for (const [words, caption] of [
    ["leaks", /^Growth of inuse_space/],
    ["wall production", /^Cost in wall per profile/],
  ]) {
    await open(`${await server()}/projects/1/inbox?find=${words}`);
    assert.equal(await page.locator("article .spark").count(), 1);
    await follow(page.locator("article h2 a"));
    assert.match(await text("#curve figcaption"), caption);
    const heights = (await page.locator("#curve path.line").getAttribute("d"))
      .match(/\d+/g)
      .filter((_, n) => n % 2);
    assert.ok(heights.length > 20 && Number(heights.at(-1)) < Number(heights[0]));
    await checkAccessible(page);
  }
});

test("a comparison leads to its samples and a benchmark's history, with the story of each commit", async (t) => {
  const { page, link, text } = await demo(t);
  await follow(link("Compare the commits"));
  await checkAccessible(page);
  assert.match(await text(".hunk"), /catalog\/checksum.go/);
  await enter(page.getByLabel("Search", { exact: true }), "checksum sec/op");
  assert.match(
    `${await download(link("Download CSV"))}`,
    /^pkg,.*\nexample.com\/shop\/catalog,Checksum-8,sec\/op,lower,regressed,.*\n$/,
  );
  await follow(page.locator("tbody td.bad a"));
  await checkAccessible(page);

  await follow(link("Benchmarks"));
  await checkAccessible(page);
  await follow(page.locator(".tile", { hasText: "Checksum-8" }));
  assert.deepEqual(await page.locator("figcaption h2").allInnerTexts(), ["sec/op", "B/op", "allocs/op"]);
  await checkAccessible(page);
  const chart = page.locator(".plot").first();
  assert.match(await chart.locator(".rule").allTextContents().then(String), /#7 \+.*v2\.4\.0/);
  await chart.press("ArrowLeft");
  assert.match(await text(".tip"), /µs.* [0-9a-f]{10} \S+.* (team|bot) · .* UTC Open its run$/);
  const points = () =>
    page.evaluate(() => JSON.parse(document.querySelector("#points").text).charts[0].length);
  await drag(chart, 0.5, 0.7);
  assert.ok((await points()) > 20 && (await points()) < 30);
  await page.goBack();
  assert.equal(await points(), 120);
  await page.waitForFunction(() => document.querySelector("[name=since]").value === "");
  await pick(page.getByLabel("Overlay"), { index: 1 });
  await follow(link("Against the baseline"));
  assert.equal(await chart.locator("path.line").count(), 2);
  assert.match(await chart.locator(".y-axis").textContent(), /%/);
  for (const section of ["Runs", "Set-up"]) {
    await follow(link(section));
    await checkAccessible(page);
  }
});

test("two tags can be compared", async (t) => {
  const { page, link, text } = await demo(t);
  await follow(link("Runs"));
  await page.getByLabel("Baseline commit").fill("v2.3.2");
  await enter(page.getByLabel("Experiment commit"), "v2.4.0");
  assert.match(await text("#rows tr"), /^regressed Checksum-8/);
});

test("a function's page and its merged graph repeat the list's figure, and a bar lists its profiles", async (t) => {
  const { page, link, text } = await demo(t, "functions");
  await checkAccessible(page);
  await drag(page.locator("#activity .plot"), 0.8, 1);
  assert.deepEqual(Object.keys(query(page)), ["since", "until"]);
  const charged = await text("tbody td.figure");
  await follow(link("Checksum"));
  await checkAccessible(page);
  assert.equal(await text(".figures dd"), charged);
  for (const column of [page.locator("#distribution a").nth(3), page.locator(".plot a.column").first()]) {
    const count = Number((await column.textContent()).match(/(\d+) profile/)[1]);
    await follow(column);
    assert.equal(await page.locator("#examples tbody tr").count(), Math.min(count, 20));
  }
  await follow(link("Merged flame graph"));
  assert.ok((await text("#focus")).startsWith(`catalog.Checksum charged ${charged},`));
  await checkAccessible(page);
});

test("labels lead to what is slow in one region, and an empty time says where the data is", async (t) => {
  const { page, link, text } = await demo(t, "functions?until=2001-01-01");
  await follow(page.locator(".empty a"));
  await follow(link("Without a benchmark"));
  assert.match(await text("tbody tr"), /^Thumbnail/);
  await follow(link("Labels"));
  await follow(link("Compare with ap-south"));
  assert.match(await text(".finding"), /^pricing.Convert explains/);
});

test("the keyboard alone gets from the inbox to a frame's callers, and to a decision", async (t) => {
  const { page, link, button, text } = await demo(t);
  const press = (key) => page.keyboard.press(key);
  async function use(target) {
    await tabTo(target);
    await navigate(page, () => press("Enter"));
  }
  await use(page.locator(".cause a"));
  await tabTo(page.getByLabel("Since"));
  await page.keyboard.type("5d");
  await tabTo(page.getByLabel("Transaction"));
  await page.keyboard.type("POST");
  await use(button("Apply"));
  assertHas(query(page), { since: "5d", transaction: "POST /checkout" });
  await use(page.locator("#examples tbody a"));

  await tabTo(page.locator(".frames"));
  const whole = await highlighted(page);
  await press("Enter");
  assert.ok((await highlighted(page)) > whole);
  await press("Escape");
  assert.equal(await highlighted(page), whole);
  await press("ArrowUp");
  assert.match(await text("#frame"), /^api.Checkout /);
  await tabTo(link("Callers and callees"));
  await press("Enter");
  assertHas(query(page), {
    view: "sandwich",
    focus: "example.com/shop/api:example.com/shop/api.Checkout",
  });
  await tabTo(page.locator("#explorer summary"));
  await press("Enter");
  await tabTo(button("These stacks, folded"));
  await Promise.all([page.waitForEvent("download"), press("Enter")]);

  await page.reload();
  await use(link("Inbox"));
  await tabTo(button("Accept"));
  await press("Enter");
  await page.locator("article:focus", { hasText: "Accepted on" }).waitFor();
  await tabTo(button("Reopen"));
  await press("Enter");
  await page.locator("article:focus", { hasText: "Reopened on" }).waitFor();
});

test("its static site has the cause and the explorer, from disk", async (t) => {
  space.run(["report", "--output=site", `--server=${await server()}`]);
  const { page, open, link, text } = await visitor(t);
  await open(`file://${space.path("site/index.html")}`);
  await follow(page.locator("article h2 a"));
  assert.match(await text(".finding"), /^catalog.Checksum explains/);
  await link("Inverted").click();
  await page.getByRole("searchbox").fill("catalog.Checksum");
  assert.ok((await highlighted(page)) > 1000);
  await checkAccessible(page);
});

test("no link or form leads to an error, or loses a filter", async (t) => {
  const { page } = await demo(t);
  const filtered = [
    "inbox?state=all&owner=@checkout&sort=impact",
    "benchmarks?stream=1&since=30d",
    "runs?machine=n2-standard-8&since=10d",
    "functions?since=5d&release=shop@2.4.0&service=shop&transaction=GET /search&labels=region=eu-west&sample_type=wall",
  ];
  // Every profile, run and function takes minutes, so that is for a run with TEST_CRAWL_ALL.
  const visited = await crawl(page, ["inbox"], process.env.TEST_CRAWL_ALL ? Infinity : 9);
  assert.equal(visited.change >= 9 && Object.keys(visited).length, 23, JSON.stringify(visited));
  t.diagnostic(JSON.stringify([visited, await crawl(page, filtered, 2)]));
});
