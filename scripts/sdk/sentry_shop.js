// Profiles a program in which `slow_function` takes most of the time, continuously.
import * as Sentry from "@sentry/node";
import { nodeProfilingIntegration } from "@sentry/profiling-node";

/** @param {number} milliseconds */
function slow_function(milliseconds) {
  const end = Date.now() + milliseconds;
  while (Date.now() < end);
}

/** @param {number} milliseconds */
function quick_function(milliseconds) {
  const end = Date.now() + milliseconds;
  while (Date.now() < end);
}

Sentry.init({
  release: "shop@1",
  integrations: [nodeProfilingIntegration()],
  tracesSampleRate: 1,
  profileSessionSampleRate: 1,
});
Sentry.profiler.startProfiler();
for (let round = 0; round < 3; round++) {
  Sentry.startSpan({ name: "checkout" }, () => {
    quick_function(50);
    slow_function(400);
  });
}
Sentry.profiler.stopProfiler();
await Sentry.flush(10_000);
// The main thread's id.
console.log("0");
