// The inbox and a change's page, with two people at work.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { dirname } from "node:path";
import { test } from "node:test";
import { HOUR, sender, timings, transactionProfile } from "./data.js";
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

/** A store with one regression for each of `streams`, which differ only by a tag. */
async function inbox(streams) {
  const space = workspace();
  const url = await space.start("serve");
  const history = (_, shard) =>
    sender(url).historyWithStep((level) => timings("Parse", 100 * level), { tags: { shard: `${shard}` } });
  await Promise.all(Array.from({ length: streams }, history));
  return { space, url, pages: `${url}/projects/1`, stateOf: (id) => space.json("changes", "show", `${id}`) };
}
const crowded = shared(() => inbox(28));
const cardIds = (page) => page.locator("article").evaluateAll((cards) => cards.map((card) => card.id));

async function signedIn(t, name, address) {
  const person = await visitor(t);
  await person.open(address);
  await person.page.getByPlaceholder("Your name").fill(name);
  return person;
}

test("a double click on Accept accepts, however slow it is", async (t) => {
  const { pages, stateOf } = await inbox(2);
  const { page, open, button } = await visitor(t);
  await open(`${pages}/change?id=1`);
  const { x, y } = await button("Accept").boundingBox();
  await page.mouse.click(x + 10, y + 10);
  await button("Reopen").waitFor();
  await page.mouse.click(x + 10, y + 10, { clickCount: 2 });
  await button("Reopen").dispatchEvent("click", { detail: 2 });

  // Without scripts, the browser sends the same form twice.
  const form = new URLSearchParams({ id: 2, revision: 0, state: "accepted" });
  for (const _ of [1, 2])
    assert.equal((await fetch(`${pages}/triage`, { method: "POST", body: form })).status, 200);
  assert.deepEqual([stateOf(1).state, stateOf(2).state], ["accepted", "accepted"]);
});

test("a stale page undoes nothing, and says who decided what meanwhile", async (t) => {
  const { pages, stateOf } = await inbox(1);
  const address = `${pages}/change?id=1`;
  const [first, noting, deciding] = await Promise.all(
    ["First shift", "Second shift", "Third shift"].map((name) => signedIn(t, name, address)),
  );
  await first.button("Accept").click();
  await first.button("Reopen").waitFor();

  await noting.page.getByLabel("Note").fill("known cost");
  await noting.page.getByLabel("Note").press("Enter");
  await noting.button("Reopen").waitFor();
  assert.match(await noting.text(".problem"), /^Saved\. Meanwhile: Accepted by First shift on 20.* UTC\.$/);

  await deciding.page.getByLabel("Note").fill("noise");
  await deciding.button("Dismiss").click();
  await deciding.button("Reopen").waitFor();
  assert.match(
    await deciding.text(".problem"),
    /^Not saved\. .*Accepted by First shift.*edited by Second shift/,
  );
  assert.equal(await deciding.page.getByLabel("Note").inputValue(), "noise");
  assert.match(deciding.problems.splice(0).join(), /409/);
  await checkAccessible(deciding.page);
  assert.deepEqual([stateOf(1).state, stateOf(1).note], ["accepted", "known cost"]);
  await deciding.button("Dismiss anyway").click();
  await deciding.page.getByText("Dismissed by Third shift").waitFor();
  assert.deepEqual([stateOf(1).state, stateOf(1).note], ["dismissed", "noise"]);
});

test("a note that is left alone stays as it is, even if someone has removed it meanwhile", async (t) => {
  const { pages, space, stateOf } = await inbox(1);
  space.run(["changes", "accept", "1", "--note=two\nlines"]);
  const { page, open, button } = await visitor(t);
  await open(`${pages}/change?id=1`);
  await button("Reopen").click();
  await button("Accept").waitFor();
  assert.equal(stateOf(1).note, "two\nlines");

  space.run(["changes", "accept", "1", "--note="]);
  await page.getByLabel("Link").fill("https://tickets.example/7");
  await button("Save").click();
  await button("Reopen").waitFor();
  assertHas(stateOf(1), { state: "accepted", note: null, link: "https://tickets.example/7" });
});

test("a note can be edited and removed, and a bad link keeps what was typed", async (t) => {
  const { pages, stateOf } = await inbox(1);
  const { page, open, button, text } = await visitor(t);
  await open(`${pages}/inbox`);
  for (const note of ["tpyo", "typo", ""]) {
    await page.getByLabel("Note", { exact: true }).fill(note);
    await button("Save").click();
    await page.locator("form:not([aria-busy]) [name=revision]").waitFor({ state: "attached" });
    assert.deepEqual([stateOf(1).state, stateOf(1).note], ["open", note || null]);
  }
  const plain = await visitor(t, { javaScriptEnabled: false });
  await plain.page.goto(`${pages}/inbox`);
  await plain.page.getByLabel("Note", { exact: true }).fill("see the ticket");
  await plain.page.getByLabel("Link").fill("https://tickets.example/a b");
  await plain.button("Accept").click();
  assert.match(await plain.text(".problem:not(:empty)"), /^Not saved: a link .* no spaces/);
  assert.equal(await plain.page.getByLabel("Note").inputValue(), "see the ticket");
  assert.equal(await plain.page.getByLabel("Link").getAttribute("aria-invalid"), "true");
  assert.match(plain.problems.splice(0).join(), /400/);
  assert.equal(await text("#states [aria-current]"), "Open 1");
});

test("after a decision, Next skips no change, in the inbox and on a change's page", async (t) => {
  const { pages } = await crowded();
  const { page, open, link, button, text } = await visitor(t);
  await open(`${pages}/inbox?page=2`);
  const secondPage = await cardIds(page);
  await open(`${pages}/inbox`);
  const firstPage = await cardIds(page);
  await button("Dismiss").first().click();
  await button("Reopen").waitFor();
  assert.equal(await text("#states [aria-current]"), "Open 27");
  await follow(link("Next →"));
  assert.deepEqual(await cardIds(page), secondPage);

  await open(`${pages}/change?id=${firstPage[1].split("-")[1]}&find=parse`);
  await button("Accept").click();
  await button("Reopen").waitFor();
  await follow(link("Next →"));
  assert.deepEqual([await cardIds(page), query(page).find], [[firstPage[2]], "parse"]);
});

test("series that differ only by their own tags show them", async (t) => {
  const { page, open } = await visitor(t);
  await open(`${(await crowded()).pages}/inbox`);
  const facts = await page.locator("article .facts").allInnerTexts();
  assert.equal(new Set(facts.map((text) => text.match(/shard=\d+/)[0])).size, 25);
});

test("several changes are decided at once, by keyboard, except one that someone else has decided", async (t) => {
  const { pages, space, stateOf } = await inbox(4);
  const { page, open, text, problems } = await visitor(t);
  await open(`${pages}/inbox`);
  space.run(["changes", "accept", "2", "--note=worth it"]);
  await page.getByLabel("Select all").press("Space");
  await page.getByLabel("Select change 4").press("Space");
  assert.equal(await text("#bulk output"), "3 selected");
  await checkAccessible(page);
  await page.getByLabel("Note for the selected").fill("new machine");
  await page.locator("#bulk").getByRole("button", { name: "Dismiss" }).press("Enter");
  await page.locator("#change-2:focus").waitFor();
  assert.match(await text("#change-2 .problem"), /^Not saved\. Meanwhile: Accepted/);
  assert.match(problems.splice(0).join(), /409/);
  assert.deepEqual(
    [1, 2, 3, 4].map(stateOf).map(({ state, note }) => `${state} ${note}`),
    ["dismissed new machine", "accepted worth it", "dismissed new machine", "open null"],
  );
});

test("any of 400 packages can be picked, and so can the only owner", async (t) => {
  const url = await workspace().start("serve");
  const log = (level) =>
    Array.from({ length: 400 }, (_, n) => `pkg: shop/p${1000 + n}\n${timings("Parse", 100 * level)}`).join(
      "",
    );
  const policy = "[[rule]]\npkg = 'p1399'\nowners = ['@last']\n";
  await sender(url).historyWithStep(log, {}, { policy });
  await sender(url).historyWithStep((level) => timings("Other", 100 * level), { machine_type: "large" });
  const { page, open } = await visitor(t);
  await open(`${url}/projects/1/inbox`);
  assert.equal((await cardIds(page)).length, 2);
  await page.getByLabel("Package").fill("399");
  await page.locator("option[value='shop/p1399']").waitFor({ state: "attached" });
  await enter(page.getByLabel("Package"), "shop/p1399");
  assert.equal((await cardIds(page)).length, 1);
  await open(`${url}/projects/1/inbox`);
  await pick(page.getByLabel("Owner"), "@last");
  assert.equal((await cardIds(page)).length, 1);
});

test("a cause has its before, after and change, and counts once in production", async (t) => {
  const url = await workspace().start("serve");
  const send = sender(url);
  // `parse` takes 20 of 100 and doubles, in the benchmark and in half of production's profiles.
  const now = Math.floor(Date.now() / 1000 / HOUR) * HOUR;
  const profiles = [];
  for (let step = 0; step < 12; step++) {
    const [second, level] = [now - (12 - step) * HOUR, step < 6 ? 1 : 2];
    const commit = { commit: `c${step}`, commit_time: new Date(1000 * second).toISOString() };
    const run = await send.run(commit, { experiment: timings("Load", 800 + 200 * level) });
    const stacks = (scale) => ({ "main;load;parse": 20 * level * scale, "main;load;store": 80 * scale });
    if (step === 5 || step === 6)
      await send.attach(run, JSON.stringify(transactionProfile(second, "", stacks(20))[1]));
    profiles.push(transactionProfile(second + 60, "GET /", stacks(1)));
  }
  await send.envelope(profiles);
  const { page, open, link, text } = await visitor(t);
  await open(`${url}/projects/1/inbox?find=Load+sec`);
  assert.match(
    await text(".cause"),
    /^parse explains 100%\. It is 27\.3% of production, so an estimated \+20\.0% there/,
  );
  await follow(page.locator("article h2 a"));
  assert.match(await text(".suspects tbody tr"), /^parse .* 20\d ns 40\d ns \+20\d ns/);
  await link("Table").click();
  assert.match(await text("#table thead"), /Before After Change$/);
  assert.match(await text("#table tbody tr"), /^parse \S+ \+20\d ns 20\d ns\S+ 40\d ns\S+ \+20\d ns$/);
});

test("a copied command, and the snippet for Pyroscope, reach this server and project", async (t) => {
  const space = workspace();
  space.run(["project", "create", "second", "--data=elsewhere"]);
  const url = await space.start("serve", "--data=elsewhere");
  await sender(url, { project: 2 }).historyWithStep((level) => timings("Parse", 100 * level));
  const { page, open } = await visitor(t);
  const commands = async () =>
    (await page.locator(".command code").allInnerTexts()).join("\n").replace(/\\\n */g, "");
  await open(`${url}/projects/2/change?id=1`);
  const ofChange = await commands();
  await open(`${url}/projects/2/setup`);
  const ofSetup = await commands();
  const calls = `${ofChange}\n${ofSetup}`.split("\n").filter((line) => line.startsWith("perftrail "));
  assert.deepEqual(
    calls.filter((line) => !line.includes(`--server ${url} --project 2`)),
    [],
  );
  assert.match(ofChange, /^perftrail bisect 1 /m);

  const laptop = workspace();
  laptop.write("run.prof", "main;parse 5\n");
  const env = { PATH: `${dirname(process.env.TEST_PERFTRAIL)}:${process.env.PATH}` };
  execSync(
    calls.find((line) => line.includes("--run ")),
    { cwd: laptop.path(""), env, stdio: "pipe" },
  );
  const fetched = async (path) => (await fetch(`${url}/api/v1/projects/${path}`)).json();
  assert.equal((await fetched("2/runs/6/profiles")).profiles.length, 1);

  const [, user, password] = ofSetup.match(/basic_auth_username="(.*)", basic_auth_password="(.*)"/);
  const headers = { Authorization: `Basic ${btoa(`${user}:${password}`)}` };
  await fetch(`${url}/ingest?name=shop.cpu&format=folded`, {
    method: "POST",
    body: "main;pushed 5\n",
    headers,
  });
  assert.deepEqual(
    [(await fetched("1/functions")).profiles, (await fetched("2/functions")).profiles],
    [0, 1],
  );
});
