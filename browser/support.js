// A real server and a real browser. Any console error or failed request fails the test that caused it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { TEST_PERFTRAIL: binary, TEST_CHROMIUM: executablePath, PATH } = process.env;

const servers = [];
const stopServers = () =>
  Promise.all(servers.splice(0).map((server) => server.kill() && once(server, "exit")));

export function workspace(test) {
  const folder = mkdtempSync(join(tmpdir(), "perftrail-browser-"));
  const options = { cwd: folder, env: { PATH, PERFTRAIL_RETENTION_DAYS: "36500" } };
  test.after(async () => {
    await stopServers();
    rmSync(folder, { recursive: true });
  });
  return {
    path: (name) => join(folder, name),
    run: (args, input) =>
      execFileSync(binary, args, { ...options, input, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 }),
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

export async function visitor(test, settings = {}) {
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
  ];
  const browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...settings });
  page.setDefaultTimeout(15_000);
  const problems = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(`a dialog: ${dialog.message()}`));
  // Chromium calls the request of a download aborted.
  const downloads = new Set();
  page.on(
    "response",
    (response) => response.headers()["content-disposition"] && downloads.add(response.url()),
  );
  page.on(
    "requestfailed",
    (request) => downloads.has(request.url()) || problems.push(`failed: ${request.url()}`),
  );
  page.on(
    "request",
    (request) => /^(http:\/\/127\.0\.0\.1:|file:|data:)/.test(request.url()) || problems.push(request.url()),
  );
  page.on(
    "response",
    (response) => response.status() >= 400 && problems.push(`${response.status()}: ${response.url()}`),
  );
  test.after(async () => {
    await browser.close();
    // A hook that fails skips those after it, and a server would stay.
    await stopServers();
    assert.deepEqual(problems, []);
  });
  return { page, problems };
}

/** Clicks, and waits for the page that follows. */
export async function follow(locator) {
  const page = locator.page();
  await Promise.all([page.waitForEvent("load"), locator.first().click()]);
  await page.waitForLoadState("networkidle");
}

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
