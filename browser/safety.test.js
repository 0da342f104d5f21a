// Signing in, other sites, and text that looks like markup.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { crawl } from "./crawl.js";
import { HOUR, sender, timings, transactionProfile } from "./data.js";
import { checkAccessible, exported, follow, highlighted, visitor, workspace } from "./support.js";

/** It breaks out of an element, an attribute, a script, a query, a path, a label and a spreadsheet's cell. */
const MARKUP = "=</script><img/src=x/onerror=alert(1)>'\"&a=b#%2F+?,\\:é";

async function fill(space, url) {
  const send = sender(url);
  const log = (level) =>
    `pkg: ${MARKUP}\n${timings(`A${MARKUP}`, 1000 * level).replaceAll("\n", ` 3 ${MARKUP}\n`)}`;
  const stacks = (level) => ({ [`main;${MARKUP}`]: 50 * level, "main;other": 30, "main;other;..": 20 });
  const names = {
    repository: MARKUP,
    branch: MARKUP,
    machine_type: MARKUP,
    tags: { [MARKUP.slice(1)]: MARKUP },
  };
  const now = Math.floor(Date.now() / 1000);
  const profiles = [];
  for (let day = 10; day < 22; day++) {
    const [commit, level] = [`${day}${MARKUP}`, day < 16 ? 1 : 2];
    const story = {
      id: commit,
      parents: [`${day - 1}${MARKUP}`],
      subject: MARKUP,
      author: MARKUP,
      tags: [commit],
    };
    const context = { repository_url: "https://forge.example/shop", lineage: { commits: [story] } };
    const metadata = { ...names, commit, commit_time: `2026-01-${day}T00:00:00Z` };
    const run = await send.run(metadata, { experiment: log(level) }, context);
    const fields = { release: `${level + 14}${MARKUP}`, environment: MARKUP };
    profiles.push(transactionProfile(now - (22 - day) * HOUR, MARKUP, stacks(level), fields));
    if (day === 15 || day === 16) await send.attach(run, JSON.stringify(profiles.at(-1)[1]));
  }
  await send.envelope(profiles);
  space.run(["profile", "add", "-", `--service=${MARKUP}`, `--label=key=${MARKUP}`], `main;${MARKUP} 5\n`);
}

test("markup in names, notes and tags stays text on every page, and breaks no link", async (t) => {
  const [{ page, open, link, text }, space] = [await visitor(t), workspace()];
  const url = await space.start("serve");
  await fill(space, url);
  await open(url);
  const card = page.locator("article").first();
  await card.getByLabel("Note").fill(MARKUP);
  await card.getByLabel("Note").press("Enter");
  assert.equal(await text(".note"), MARKUP);

  const pending = new Map([["inbox", page.url()]]);
  for (const [name, address] of pending) {
    await open(address);
    if (name === "benchmark") {
      await page.locator(".plot").first().press("End");
      assert.match(
        await page.locator(".tip a").first().getAttribute("href"),
        /^https:\/\/forge.example\/shop\/commit\/21%3D%3C/,
      );
    }
    if (name === "profile") {
      await link("Table").click();
      assert.match(`${await exported(page, "CSV")}`, /^"'=<\/script>/m);
    }
    assert.equal(await page.locator("img").count(), 0, name);
    assert.ok(name === "setup" || (await text("body")).includes(MARKUP), name);
    const links = await page
      .locator("a[href]")
      .evaluateAll((all) => all.map((a) => new URL(a.getAttribute("href"), location).href));
    for (const target of links) {
      const next = target.match(/\/projects\/1\/([a-z]+)(\?|$)/)?.[1];
      if (next && !pending.has(next)) pending.set(next, target);
    }
  }
  assert.equal(pending.size, 14);
  const filtered = `functions?${new URLSearchParams({ environment: MARKUP, transaction: MARKUP })}`;
  t.diagnostic(JSON.stringify(await crawl(page, ["inbox", filtered])));
});

test("signing in leads to the page that was asked for, and no other site can triage", async (t) => {
  const [{ page, problems }, space] = [await visitor(t), workspace()];
  const url = await space.start("serve");
  await fill(space, url);
  const token = (scope) => space.json("token", "create", `--scope=${scope}`).token;
  const [ingest, write] = [token("ingest"), token("write")];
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
  assert.equal(space.json("changes", "show", "1").state, "open");

  await page.goto(url);
  await follow(page.getByRole("button", { name: "Sign out" }));
  await page.goto(url);
  assert.match(page.url(), /sign-in/);
});

test("empty pages say what to run", async (t) => {
  const { page } = await visitor(t);
  const url = await workspace().start("serve");
  for (const name of ["inbox", "benchmarks", "runs", "functions"]) {
    await page.goto(`${url}/projects/1/${name}`);
    assert.ok((await page.locator(".command").first().innerText()).includes(`--server ${url}`));
    await checkAccessible(page);
  }
});
