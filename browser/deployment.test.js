// The dashboard as a company runs it: behind a proxy, and on ClickHouse with a bucket.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { crawl } from "./crawl.js";
import { chunk, HOUR, sender, span, timings, transactionProfile } from "./data.js";
import { assertHas, drag, exported, follow, highlighted, pick, visitor, workspace } from "./support.js";

const PREFIX = "/tools/perf";

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/** Ends TLS, takes the prefix off, and renames the host, as nginx does by default. */
function proxy(space, target) {
  const [key, cert] = ["key.pem", "cert.pem"].map(space.path);
  const flags = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -days 1".split(" ");
  execFileSync("openssl", [...flags, "-keyout", key, "-out", cert], { stdio: "pipe" });
  return createHttpsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (incoming, outgoing) => {
    if (!incoming.url.startsWith(`${PREFIX}/`)) return outgoing.writeHead(404).end();
    const { host, ...headers } = incoming.headers;
    const address = target() + incoming.url.slice(PREFIX.length);
    const onward = request(address, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
}

/** Two days of requests, in which `parse` doubles with the second release. */
function requests(start) {
  const profile = (_, hour) => {
    const level = hour < 24 ? 1 : 2;
    const stacks = { "main;load;parse": 30 * level + (hour % 3), "main;load;store": 60 + (hour % 4) };
    return transactionProfile(start + hour * HOUR, "GET /cart", stacks, { release: `v${level}` });
  };
  return Array.from({ length: 48 }, profile);
}
const twoDaysAgo = () => (Math.floor(Date.now() / 1000 / HOUR) - 49) * HOUR;

test("a webhook's link leads through an HTTPS proxy with a prefix, past signing in, to a decision", async (t) => {
  const space = workspace();
  let url;
  const publicUrl = `https://${await listen(
    t,
    proxy(space, () => url),
  )}${PREFIX}`;
  const hook = createServer();
  const message = once(hook, "request").then(([incoming, outgoing]) =>
    json(incoming).finally(() => outgoing.end()),
  );
  const { token } = space.json("token", "create", "--scope=write");
  url = await space.start("serve", `--public-url=${publicUrl}`, `--webhook=http://${await listen(t, hook)}/`);
  const send = sender(url, { token });
  await send.historyWithStep((level) => timings("Parse", 100 * level), {}, { is_backfill: false });
  const [sentence, address] = (await message).text.split("\n");
  assert.match(sentence, /^Regression 1 in c15\.\.c16 .*Parse sec\/op \+100%/);
  assert.equal(address, `${publicUrl}/projects/1/change?id=1`);
  await send.envelope(requests(twoDaysAgo()));

  const { page, open, link, button, text } = await visitor(t, { ignoreHTTPSErrors: true });
  await open(address);
  await page.getByLabel("Token").fill(token);
  await follow(button("Sign in"));
  assert.equal(page.url(), address);
  assertHas((await page.context().cookies())[0], { secure: true, path: PREFIX });
  assert.ok((await text(".command")).includes(`--server ${publicUrl} --token`));
  await button("Accept").click();
  await page.getByText("Accepted by token 1 on").waitFor();

  await follow(link("Functions"));
  await follow(link("parse"));
  await follow(page.locator("#examples tbody a"));
  assert.ok((await highlighted(page)) > 1000);
  assert.ok((await exported(page, "as pprof")).length > 100);
  t.diagnostic(JSON.stringify(await crawl(page, ["inbox"], 2)));
  await follow(button("Sign out"));
  assert.equal(page.url(), `${publicUrl}/sign-in`);
});

test("on ClickHouse with a bucket, a change in production leads to its chart, its cause and its profiles", async (t) => {
  const { TEST_CLICKHOUSE_URL, TEST_S3_URL } = process.env;
  assert.ok(TEST_CLICKHOUSE_URL && TEST_S3_URL, "run this test through scripts/browser.sh");
  const space = workspace({
    AWS_ACCESS_KEY_ID: "tester",
    AWS_SECRET_ACCESS_KEY: "loopback-only",
    PERFTRAIL_CLICKHOUSE_PASSWORD: "loopback-only",
  });
  const archive = `s3://archives/dashboard?endpoint=${TEST_S3_URL}&region=us-east-1`;
  const clickhouse = `--clickhouse=${TEST_CLICKHOUSE_URL}`;
  space.run(["migrate", "up", clickhouse]);
  const url = await space.start("serve", clickhouse, `--archive=${archive}`);
  const start = twoDaysAgo();
  const chunks = [0, 10].map((second) =>
    chunk(start + second, { "main;serve;wait": 1000 }, { release: "v1" }),
  );
  await sender(url).envelope([...requests(start), ...chunks, span("GET /slow", start + 8, start + 13)]);

  const { page, open, link, text } = await visitor(t);
  await open(url);
  await follow(page.locator("article h2 a", { hasText: "parse" }));
  assert.equal(await page.locator("#curve path.line").count(), 1);
  assert.match(await text(".finding"), /^parse explains/);
  await follow(page.locator(".cause a"));
  await drag(page.locator(".plot").first(), 0.6, 1);
  const listed = await text("#examples td.figure");
  await follow(page.locator("#examples tbody a"));
  assert.ok((await text("#focus")).startsWith(`parse charged ${listed},`));

  await open(`${url}/projects/1/functions`);
  await pick(page.getByLabel("Transaction"), "GET /slow");
  await follow(link("wait"));
  assert.deepEqual(await page.locator("#examples tbody td.figure:nth-child(2)").allInnerTexts(), ["5 s"]);
  t.diagnostic(JSON.stringify(await crawl(page, ["inbox"], 1)));
});
