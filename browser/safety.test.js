// Signing in, other sites, and text that looks like markup.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { checkAccessible, follow, highlighted, visitor, workspace } from "./support.js";

const MARKUP = "</script><img/src=x/onerror=alert(1)>'\"";

const log = (level) =>
  [0, 1, 2, 3, 4, 5]
    .map((noise) => `pkg: ${MARKUP}\nBenchmarkA${MARKUP} 1 ${level + noise} ns/op 3 ${MARKUP}\n`)
    .join("");

function fill(space) {
  for (let day = 10; day < 22; day++) {
    const flags = ["repository", "branch", "machine-type"].map((flag) => `--${flag}=${MARKUP}`);
    const commit = [`--commit=${day}${MARKUP}`, `--commit-time=2026-01-${day}`, `--tag=${MARKUP}=x`];
    space.run(
      ["record", "-", ...flags, ...commit, "--repository-url=https://forge.example/shop"],
      log(day < 16 ? 1000 : 2000),
    );
  }
  space.run(
    ["profile", "add", "-", `--release=${MARKUP}`, `--service=${MARKUP}`],
    `main;${MARKUP} 5\nmain;other 3\n`,
  );
}

test("markup in names, notes and tags stays text on every page", async (t) => {
  const [{ page }, space] = [await visitor(t), workspace(t)];
  fill(space);
  const url = await space.start("serve");
  await page.goto(url);
  const card = page.locator("article").first();
  await card.getByLabel("Note").fill(MARKUP);
  await card.getByLabel("Note").press("Enter");
  assert.equal((await card.locator(".note").innerText()).trim(), MARKUP);

  const pending = new Map([["inbox", page.url()]]);
  for (const [name, address] of pending) {
    await page.goto(address, { waitUntil: "networkidle" });
    if (name === "benchmark") {
      await page.locator(".plot").first().press("End");
      assert.match(
        await page.locator(".tip a").first().getAttribute("href"),
        /^https:\/\/forge.example\/shop\/commit\/21%3C/,
      );
    }
    if (name === "profile") await page.getByRole("link", { name: "Table" }).click();
    assert.equal(await page.locator("img").count(), 0, name);
    assert.ok(name === "setup" || (await page.locator("body").innerText()).includes(MARKUP), name);
    for (const link of await page
      .locator("a[href]")
      .evaluateAll((links) => links.map((a) => new URL(a.getAttribute("href"), location).href))) {
      const next = link.match(/\/projects\/1\/([a-z]+)(\?|$)/)?.[1];
      if (next && !pending.has(next)) pending.set(next, link);
    }
  }
  assert.equal(pending.size, 12);
});

test("a self-contained report searches and sorts thousands of rows", async (t) => {
  const [{ page }, space] = [await visitor(t), workspace(t)];
  const many = Array.from({ length: 3000 }, (_, n) => `BenchmarkOp${n} 1 ${n + 1} ns/op\n`.repeat(6)).join(
    "",
  );
  writeFileSync(space.path("old.txt"), log(1000) + many);
  writeFileSync(
    space.path("report.html"),
    space.run(["compare", "old.txt", "-", "--format=html"], log(2000) + many),
  );
  await page.goto(`file://${space.path("report.html")}`);
  const first = () => page.locator("tbody td.name a").first().innerText();
  assert.equal(await first(), `A${MARKUP}`);
  await checkAccessible(page);
  await page.getByLabel("Search").fill("op299");
  assert.equal(await page.locator("tbody tr").count(), 11);
  await page.getByRole("link", { name: "Experiment" }).click();
  await page.locator("th[aria-sort]", { hasText: "Experiment" }).waitFor();
  assert.equal(await first(), "Op2999");
});

test("signing in leads to the page that was asked for, and no other site can triage", async (t) => {
  const [{ page, problems }, space] = [await visitor(t), workspace(t)];
  fill(space);
  const token = (scope) =>
    JSON.parse(space.run(["token", "create", `--scope=${scope}`, "--format=json"])).token;
  const [ingest, write] = [token("ingest"), token("write")];
  const url = await space.start("serve");
  const signIn = async (secret) => {
    await page.getByLabel("Token").fill(secret);
    await follow(page.getByRole("button", { name: "Sign in" }));
  };
  await page.goto(`${url}/projects/default/profile?q=other`);
  await checkAccessible(page);
  await signIn(ingest);
  assert.match(await page.getByRole("alert").innerText(), /only sends profiles/);
  assert.match(problems.splice(0).join(), /403/);
  await signIn(write);
  assert.ok((await highlighted(page)) > 1000);
  const [{ httpOnly, sameSite }] = await page.context().cookies();
  assert.deepEqual([httpOnly, sameSite], [true, "Lax"]);

  // Another port is the same site to a cookie, so only the check of the origin stops this form.
  const form = `<link rel=icon href=data:,><form method=post action="${url}/projects/1/triage"><input name=id value=1><button name=state value=dismissed>Go</button>`;
  const other = createServer((_, response) =>
    response.setHeader("Content-Type", "text/html").end(form),
  ).listen(0, "127.0.0.1");
  t.after(() => other.close().closeAllConnections());
  await once(other, "listening");
  await page.goto(`http://127.0.0.1:${other.address().port}/`);
  await follow(page.getByRole("button"));
  assert.match(await page.getByRole("alert").innerText(), /not sent from the dashboard/);
  assert.match(problems.splice(0).join(), /403/);
  assert.equal(JSON.parse(space.run(["changes", "show", "1", "--format=json"])).state, "open");

  await page.goto(url);
  await follow(page.getByRole("button", { name: "Sign out" }));
  await page.goto(url);
  assert.match(page.url(), /sign-in/);
});

test("empty pages say what to run", async (t) => {
  const { page } = await visitor(t);
  const url = await workspace(t).start("serve");
  for (const name of ["inbox", "benchmarks", "runs", "functions"]) {
    await page.goto(`${url}/projects/1/${name}`);
    assert.ok((await page.locator(".command").first().innerText()).includes(`--server ${url}`));
    await checkAccessible(page);
  }
});
