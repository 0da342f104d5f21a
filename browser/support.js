// A real server and a real browser. Any console error or failed request fails the test that caused it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { TEST_PERFTRAIL: binary, TEST_CHROMIUM: executablePath, PATH } = process.env;
const BROWSER_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
];

// The tests of one file share a browser, and their servers last until the file ends.
const servers = [];
const folders = [];
let browser;
after(async () => {
  await (await browser)?.close();
  await Promise.all(servers.map((server) => server.kill() && once(server, "exit")));
  for (const folder of folders) rmSync(folder, { recursive: true });
});

/** A folder with a store of its own, and the binary to run in it. */
export function workspace(settings = {}) {
  const folder = mkdtempSync(join(tmpdir(), "perftrail-browser-"));
  folders.push(folder);
  const options = { cwd: folder, env: { PATH, PERFTRAIL_RETENTION_DAYS: "36500", ...settings } };
  const run = (args, input) =>
    execFileSync(binary, args, { ...options, input, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
  return {
    path: (name) => join(folder, name),
    write: (name, content) => writeFileSync(join(folder, name), content),
    run,
    json: (...args) => JSON.parse(run([...args, "--format=json"])),
    async start(...args) {
      const server = spawn(binary, [...args, "--listen=127.0.0.1:0"], {
        ...options,
        stdio: ["ignore", "pipe", "ignore"],
      });
      servers.push(server);
      for await (const url of createInterface(server.stdout)) return url;
      throw new Error("the server did not start");
    },
  };
}

/** Makes something when a test first asks for it, and gives later tests the same. */
export function shared(make) {
  let made;
  return () => (made ??= make());
}

/** A new person at the browser. A test that expects an error takes it out of `problems`. */
export async function visitor(test, settings = {}) {
  browser ??= chromium.launch({ executablePath, args: BROWSER_FLAGS });
  const page = await (await browser).newPage({ viewport: { width: 1280, height: 800 }, ...settings });
  page.setDefaultTimeout(30_000);
  const problems = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(`a dialog: ${dialog.message()}`));
  // Chromium calls the request of a download aborted, and one that a new page has made needless.
  page.on("requestfailed", (request) => {
    if (request.failure().errorText !== "net::ERR_ABORTED") problems.push(`failed: ${request.url()}`);
  });
  page.on("request", (request) => {
    if (!/^(https?:\/\/127\.0\.0\.1:|file:|data:|blob:)/.test(request.url())) problems.push(request.url());
  });
  page.on(
    "response",
    (response) => response.status() >= 400 && problems.push(`${response.status()}: ${response.url()}`),
  );
  test.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  return {
    page,
    problems,
    link: (name) => page.getByRole("link", { name, exact: true }),
    button: (name) => page.getByRole("button", { name, exact: true }),
    text: async (selector) => (await page.locator(selector).first().innerText()).replace(/\s+/g, " ").trim(),
    open: (address) => navigate(page, () => page.goto(address)),
  };
}

/** Does something that leads to another page, and waits until that has its explorer, if any. */
export async function navigate(page, act) {
  await Promise.all([page.waitForEvent("load"), act()]);
  await page.waitForFunction(() => document.querySelector("#status")?.textContent !== "Loading…");
}

/** Clicks, and waits for the page that follows. */
export const follow = (locator) => navigate(locator.page(), () => locator.first().click());

/** Picks one of a drop-down list's options, which applies at once. */
export const pick = (field, option) => navigate(field.page(), () => field.selectOption(option));

/** Types into a field, and submits its form. */
export async function enter(field, text) {
  await field.fill(text);
  await navigate(field.page(), () => field.press("Enter"));
}

/** Drags across a chart, between two shares of its width. */
export async function drag(chart, from, to) {
  const page = chart.page();
  await chart.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await chart.locator("svg").first().boundingBox();
  await page.mouse.move(x + from * width, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + height / 2, { steps: 3 });
  await navigate(page, () => page.mouse.up());
}

/** Clicks, and returns the bytes of the file that the browser saves. */
export async function download(locator) {
  const [file] = await Promise.all([locator.page().waitForEvent("download"), locator.click()]);
  return readFileSync(await file.path());
}

/** Picks an entry of the explorer's menu of exports. */
export async function exported(page, title) {
  await page.getByText("Export", { exact: true }).click();
  return download(page.locator("#explorer .menu").getByText(title));
}

/** The query of the page's address. */
export const query = (page) => Object.fromEntries(new URL(page.url()).searchParams);

/** No serious finding of axe-core in either scheme, and nothing wider than a phone. */
export async function checkAccessible(page) {
  await page.evaluate(axe.source);
  const size = page.viewportSize();
  for (const [colorScheme, width] of [
    ["dark", 375],
    ["light", size.width],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ ...size, width });
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(
      serious.map(({ id, nodes }) => `${id} at ${page.url()} (${colorScheme}): ${nodes[0].html}`),
      [],
    );
    assert.ok(
      await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
      `${page.url()} is too wide`,
    );
  }
}

/** How many pixels of the flame graph satisfy `isCounted(red, green, blue)`, once it is drawn. */
export async function pixels(page, isCounted) {
  const colours = await page.locator("canvas").evaluate(async (canvas) => {
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    const counts = new Map();
    for (const colour of new Uint32Array(
      canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer,
    )) {
      counts.set(colour, (counts.get(colour) ?? 0) + 1);
    }
    return [...counts];
  });
  return colours.reduce(
    (sum, [c, count]) => sum + (isCounted(c & 255, (c >> 8) & 255, (c >> 16) & 255) ? count : 0),
    0,
  );
}

export const highlighted = (page) => pixels(page, (...colour) => `${colour}` === "255,201,51");

/** Asserts that `actual` has these keys with these values, whatever else it has. */
export function assertHas(actual, expected) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, actual[key]])), expected);
}
