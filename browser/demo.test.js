// A newcomer's paths through the demo.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { checkAccessible, follow, highlighted, pixels, visitor, workspace } from "./support.js";

async function demo(t) {
  const { page } = await visitor(t);
  const url = await workspace(t).start("demo");
  await page.goto(url);
  return { page, url, link: (name) => page.getByRole("link", { name, exact: true }) };
}

test("triage happens in place, and survives a reload", async (t) => {
  const { page } = await demo(t);
  await checkAccessible(page);
  const first = page.locator("article").first();
  assert.match(await first.innerText(), /regression\s+Checksum-8 sec\/op \+/);
  const [id, before] = [await first.getAttribute("id"), await page.locator("article").count()];
  await first.getByLabel("Note").fill("agreed with the team");
  await first.getByRole("button", { name: "Accept" }).click();
  await first.getByRole("button", { name: "Reopen" }).waitFor();
  assert.match(page.url(), /inbox$/);
  await page.reload();
  assert.equal(await page.locator("article").count(), before - 1);
  await follow(page.getByRole("link", { name: /^Accepted/ }));
  assert.match(await page.locator(`#${id}`).innerText(), /agreed with the team/);
  await Promise.all([page.waitForEvent("load"), page.getByLabel("Owner").selectOption("@catalog")]);
  assert.match(page.url(), /inbox\?state=accepted&owner=%40catalog$/);
  assert.deepEqual(await page.locator("article").evaluateAll((all) => all.map((card) => card.id)), [id]);
  await page.goBack();
  await page.waitForFunction(() => document.querySelector("[name=owner]").value === "");
  await follow(page.locator(`#${id} h2 a`));
  await checkAccessible(page);
});

test("a comparison leads to its samples, its log and a benchmark's history", async (t) => {
  const { page, link } = await demo(t);
  await follow(link("Compare the commits"));
  await checkAccessible(page);
  await page.getByRole("searchbox").fill("checksum sec/op");
  await follow(page.getByRole("button", { name: "Apply" }));
  assert.match(await page.locator("tbody").innerText(), /^\s*regressed\s+Checksum-8[^\n]*\n?[^C]*$/);
  const [download] = await Promise.all([page.waitForEvent("download"), link("Download CSV").click()]);
  assert.match(
    readFileSync(await download.path(), "utf8"),
    /^pkg,.*\nexample.com\/shop\/catalog,Checksum-8,sec\/op,lower,regressed,.*\n$/,
  );

  await follow(page.locator("tbody td.bad a"));
  assert.equal(await page.locator("tbody tr").count(), 8);
  await checkAccessible(page);
  await follow(link("Its lines in the raw log"));
  assert.equal((await page.locator("pre").innerText()).match(/BenchmarkChecksum-8/g).length, 8);
  await checkAccessible(page);
  await page.goBack();
  await page.goBack();

  await follow(link("Checksum-8"));
  assert.deepEqual(await page.locator("figcaption h2").allInnerTexts(), ["sec/op", "B/op", "allocs/op"]);
  await checkAccessible(page);
  const chart = page.locator(".plot").first();
  await chart.press("ArrowLeft");
  assert.match(await chart.locator(".tip").innerText(), /µs.*\n[0-9a-f]{10}\n/);
  const points = () => page.evaluate(() => JSON.parse(document.querySelector("#data").text).charts[0].length);
  const { x, y, width } = await chart.boundingBox();
  await page.mouse.move(x + 0.7 * width, y + 100);
  await page.mouse.down();
  await page.mouse.move(x + 0.9 * width, y + 100, { steps: 3 });
  await Promise.all([page.waitForEvent("load"), page.mouse.up()]);
  assert.ok((await points()) > 20 && (await points()) < 30);
  await page.goBack();
  assert.equal(await points(), 120);
  await Promise.all([page.waitForEvent("load"), page.getByLabel("Overlay").selectOption({ index: 1 })]);
  await follow(link("Against the baseline"));
  assert.equal(await chart.locator("path.line").count(), 2);
  assert.match(await chart.locator(".y-axis").textContent(), /%/);
  for (const section of ["Benchmarks", "Runs", "Set-up"]) {
    await follow(link(section));
    await checkAccessible(page);
  }
});

for (const kind of ["transaction", "continuous"]) {
  test(`a bar of a function's distribution leads to its frame in a ${kind} profile`, async (t) => {
    const { page, link } = await demo(t);
    await follow(link("Functions"));
    await checkAccessible(page);
    await follow(link("Checksum"));
    await checkAccessible(page);
    // A chunk holds several requests, so chunks make the last bars.
    const bar = page.locator("#distribution a").nth(kind === "continuous" ? -1 : 3);
    const count = Number((await bar.textContent()).match(/(\d+) profile/)[1]);
    await follow(bar);
    assert.equal(await page.locator("#examples tbody tr").count(), Math.min(count, 20));
    await follow(page.locator("#examples tr", { hasText: kind }).getByRole("link"));
    assert.match(await page.locator("#frame").innerText(), /^example.com\/shop\/catalog.Checksum /);
    assert.equal(await link("Flame chart").getAttribute("aria-current"), "true");
    const whole = await highlighted(page);
    assert.ok(whole > 200);
    await checkAccessible(page);
    await page.locator(".frames").press("Enter");
    assert.ok((await highlighted(page)) > whole);
    await page.goBack();
    await page.getByRole("searchbox").fill("no such function");
    assert.equal(await highlighted(page), 0);
    await page.getByRole("searchbox").fill("respond");
    await link("Table").click();
    await page.reload();
    await page.locator("#table tr", { hasText: "api.Respond" }).waitFor();
    assert.equal(await page.locator("#table tbody tr").count(), 1);
  });
}

test("an empty time says where the data is, and any filter has a merged flame graph", async (t) => {
  const { page, url, link } = await demo(t);
  await page.goto(`${url}/projects/1/functions?until=2001-01-01`);
  await follow(page.locator(".empty a"));
  await Promise.all([page.waitForEvent("load"), page.getByLabel("Transaction").selectOption("GET /search")]);
  await follow(link("Merged flame graph"));
  await page.getByRole("searchbox").fill("search.Rank");
  assert.ok((await highlighted(page)) > 1000);
  await page.getByRole("searchbox").fill("api.Checkout");
  assert.equal(await highlighted(page), 0);
});

test("the top regression leads to its function, the differential flame graph and a production example", async (t) => {
  const { page, link } = await demo(t);
  const top = page.locator("article").first();
  assert.match(
    await top.locator(".cause").innerText(),
    /^catalog.Checksum explains \d+%\. It is .* of production, so an estimated/,
  );
  await follow(top.locator(".cause a"));
  assert.match(
    await page.locator("#benchmarks").innerText(),
    /in production.*Benchmarks that run it.*Lookup/s,
  );
  await follow(page.locator("#benchmarks").getByRole("link", { name: /^Checksum-8/ }));
  assert.match(
    await page.locator("#cause > h2").first().innerText(),
    /^catalog.Checksum explains \d+% of \+4/,
  );
  assert.ok((await pixels(page, (red, green) => red > green + 40)) > 1000);
  await checkAccessible(page);
  await follow(page.getByRole("link", { name: /^Production / }).last());
  assert.match(await page.locator(".facts").innerText(), /shop@2.4.0/);
  assert.ok((await highlighted(page)) > 200);
  await follow(link("Functions"));
  await follow(link("Without a benchmark"));
  assert.match(await page.locator("tbody tr").first().innerText(), /Thumbnail/);
  await follow(link("Compare releases"));
  assert.match(await page.locator("#cause > h2").first().innerText(), /^catalog.Checksum explains/);
  await checkAccessible(page);
});
