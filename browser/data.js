// Benchmark logs and profiles for the tests, and the ways to store them.

import assert from "node:assert/strict";

export const HOUR = 3600;
export const SAMPLE_SECONDS = 0.01;

/** Go's lines for six samples within half a percent of `level` nanoseconds. */
export const timings = (name, level) =>
  [0, 3, 1, 4, 2, 5].map((noise) => `Benchmark${name} 1 ${level * (1 + noise / 1000)} ns/op\n`).join("");

async function post(address, body, headers = {}) {
  const response = await fetch(address, { method: "POST", body, headers });
  const answer = await response.text();
  assert.ok(response.ok, answer);
  return answer && JSON.parse(answer);
}

/** Sends data to the server at `url`, which is much quicker than a command for each run. */
export function sender(url, { project = 1, token } = {}) {
  const api = `${url}/api/v1/projects/${project}`;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const complete = (metadata) => ({ repository: "shop", branch: "main", machine_type: "small", ...metadata });
  return {
    /** Saves one run, and returns its id. `logs` has the experiment's text, and may have the baseline's. */
    async run(metadata, logs, context = {}) {
      const form = new FormData();
      form.append("metadata", JSON.stringify(complete(metadata)));
      form.append("context", JSON.stringify({ is_backfill: true, ...context }));
      for (const [side, text] of Object.entries(logs)) form.append(side, new Blob([text]), `${side}.txt`);
      return (await post(`${api}/runs`, form, headers)).run_id;
    },
    /** Twelve daily runs from 2026-01-10, of the commits `c10` to `c21`. `logAt` gets 1, and from `c16` on 2. */
    async historyWithStep(logAt, metadata = {}, context = {}) {
      const ids = [];
      for (let day = 10; day < 22; day++) {
        const commit = { commit: `c${day}`, commit_time: `2026-01-${day}T12:00:00Z`, ...metadata };
        ids.push(await this.run(commit, { experiment: logAt(day < 16 ? 1 : 2) }, context));
      }
      return ids;
    },
    attach: (run, profile) => post(`${api}/runs/${run}/profiles`, profile, headers),
    import: (metadata, rows) =>
      post(`${api}/imports`, JSON.stringify({ metadata: complete(metadata), rows }), {
        ...headers,
        "Content-Type": "application/json",
      }),
    /** Sends the items of [`transactionProfile`], [`chunk`] and [`span`] as one of Sentry's envelopes. */
    envelope(items) {
      const lines = items.flatMap(([type, payload]) => [{ type }, payload]);
      const body = [{}, ...lines].map((line) => JSON.stringify(line)).join("\n");
      return post(`${url}/api/${project}/envelope/`, body, headers);
    },
  };
}

let lastId = 0;
const newId = () => (++lastId).toString(16).padStart(32, "0");

/**
 * `stacks` maps each stack, written like `main;parse`, to its number of samples. Names that start with `lib.` are
 * a library's. A last sample only ends the one before it.
 */
function samplesOf(stacks, timeOf) {
  const names = [...new Set(Object.keys(stacks).flatMap((stack) => stack.split(";")))];
  const ids = Object.values(stacks).flatMap((count, id) => Array(count).fill(id));
  const frame = (name, index) => ({
    function: name,
    module: "app",
    filename: "app/main.go",
    lineno: 10 + index,
    in_app: !name.startsWith("lib."),
  });
  return {
    frames: names.map(frame),
    stacks: Object.keys(stacks).map((stack) =>
      stack
        .split(";")
        .map((name) => names.indexOf(name))
        .reverse(),
    ),
    samples: [...ids, ids.at(-1)].map((stack_id, index) => ({
      stack_id,
      thread_id: "1",
      ...timeOf(index * SAMPLE_SECONDS),
    })),
  };
}

/** `second` counts from 1970. */
export function transactionProfile(second, name, stacks, fields = {}) {
  const profile = samplesOf(stacks, (elapsed) => ({ elapsed_since_start_ns: Math.round(1e9 * elapsed) }));
  const timestamp = new Date(1000 * second).toISOString();
  const transaction = { name, active_thread_id: "1" };
  return [
    "profile",
    { version: "1", platform: "go", event_id: newId(), timestamp, transaction, profile, ...fields },
  ];
}

const PROFILER = "f".repeat(32);

export function chunk(second, stacks, fields = {}) {
  const profile = samplesOf(stacks, (elapsed) => ({ timestamp: second + elapsed }));
  return [
    "profile_chunk",
    { version: "2", platform: "go", profiler_id: PROFILER, chunk_id: newId(), profile, ...fields },
  ];
}

export function span(transaction, start, end) {
  const trace = { trace_id: newId(), span_id: newId().slice(16), data: { "thread.id": "1" } };
  const contexts = { profile: { profiler_id: PROFILER }, trace };
  return [
    "transaction",
    { event_id: newId(), transaction, start_timestamp: start, timestamp: end, contexts },
  ];
}

export const secondOf = (time) => Date.parse(time) / 1000;
