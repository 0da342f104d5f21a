// Measures how smoothly the explorer zooms. `benchmarks/dashboard.py` runs it; it is no test.

import { test } from "node:test";
import { secondOf, sender, transactionProfile } from "./data.js";
import { visitor, workspace } from "./support.js";

const FRAMES = 100_000;
const DEPTH = 30;
const FUNCTIONS = 5000;
const STEPS = 120;

/** Stacks of 30 calls that branch at every depth, until their tree has 100,000 frames. */
function stacks() {
  let seed = 1;
  const random = (below) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % below;
  };
  const counts = {};
  const stack = [];
  for (let frames = 0; frames < FRAMES; ) {
    stack.length = Math.min(stack.length, 1 + random(DEPTH - 1));
    for (; stack.length < DEPTH; frames++) stack.push(`example.com/shop.function${random(FUNCTIONS)}`);
    counts[stack.join(";")] = 1 + random(4);
  }
  return counts;
}

/** Turns the wheel once for each picture, in and then out, and returns the milliseconds that each took. */
async function zoomInAndOut(steps) {
  const canvas = document.querySelector("canvas");
  const { left, top, width } = canvas.getBoundingClientRect();
  const times = [];
  let last = await new Promise(requestAnimationFrame);
  for (let step = 0; step < 2 * steps; step++) {
    const wheel = {
      ctrlKey: true,
      deltaY: step < steps ? -12 : 12,
      clientX: left + width / 2,
      clientY: top + 50,
    };
    canvas.dispatchEvent(new WheelEvent("wheel", wheel));
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times;
}

test("zooming 100,000 frames", async (t) => {
  const url = await workspace().start("serve");
  const profile = transactionProfile(secondOf("2026-01-10T00:00:00Z"), "GET /", stacks());
  await sender(url).envelope([profile]);
  const { page, open } = await visitor(t, { viewport: { width: 1920, height: 1080 } });
  for (const view of ["chart", "graph", "inverted"]) {
    const started = performance.now();
    await open(`${url}/projects/1/profile?id=${profile[1].event_id}&view=${view}`);
    const openingMs = performance.now() - started;
    const times = await page.evaluate(zoomInAndOut, STEPS);
    const sumOf = (some) => some.reduce((sum, time) => sum + time);
    const slowestThirty = Math.max(
      ...times.slice(30).map((_, first) => sumOf(times.slice(first, first + 30))),
    );
    const rates = { mean: (1000 * times.length) / sumOf(times), least: 30_000 / slowestThirty };
    console.log(`zoom ${JSON.stringify({ view, openingMs, ...rates })}`);
  }
});
