// Signing in at a real OpenID provider on loopback.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import Provider from "oidc-provider";
import { sender, timings } from "./data.js";
import { assertHas, checkAccessible, follow, shared, visitor, workspace } from "./support.js";

const PREFIX = "/perf";
const SECRET = "loopback-only";
const ACCOUNTS = {
  member: { email: "member@other.test", email_verified: true, groups: ["staff", "perf"] },
  reader: { email: "reader@example.com", email_verified: true, groups: [] },
  unverified: { email: "unverified@example.com", email_verified: false, groups: [] },
  outsider: { email: "outsider@other.test", email_verified: true, groups: ["perf-guests"] },
};

const listening = [];
after(() => {
  for (const server of listening) server.close().closeAllConnections();
});

async function listen(server) {
  listening.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** A provider for one client, whose page asks only for a name. Returns its issuer. */
async function startProvider(redirectUri) {
  const server = createServer();
  const issuer = await listen(server);
  const provider = new Provider(issuer, {
    clients: [{ client_id: "perftrail", client_secret: SECRET, redirect_uris: [redirectUri] }],
    jwks: {
      keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })],
    },
    cookies: { keys: [SECRET] },
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"], profile: ["groups"] },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 60, Grant: 600, IdToken: 60, Interaction: 600, Session: 600 },
    findAccount: (_, accountId) => ({
      accountId,
      claims: () => ({ sub: accountId, ...ACCOUNTS[accountId] }),
    }),
  });
  const interact = async (incoming, outgoing) => {
    if (incoming.method === "GET") {
      const form =
        '<link rel="icon" href="data:,"><form method="post"><input name="name"><button>Continue</button>';
      return outgoing.writeHead(200, { "Content-Type": "text/html" }).end(form);
    }
    const accountId = new URLSearchParams(await text(incoming)).get("name");
    if (!accountId) return provider.interactionFinished(incoming, outgoing, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: "perftrail" });
    grant.addOIDCScope("openid email profile");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(incoming, outgoing, result);
  };
  const protocol = provider.callback();
  server.on("request", (incoming, outgoing) =>
    (incoming.url.startsWith("/interaction/") ? interact : protocol)(incoming, outgoing),
  );
  return issuer;
}

/** A server behind a proxy with a prefix, with a change in the project `shop`. Returns its public address. */
async function deployment(...flags) {
  let url;
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    const onward = request(url + incoming.url.slice(PREFIX.length), { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  const publicUrl = (await listen(proxy)) + PREFIX;
  const space = workspace({ PERFTRAIL_OIDC_CLIENT_SECRET: SECRET });
  space.run(["project", "create", "shop"]);
  const { token } = space.json("token", "create", "--scope=write", "--project=shop");
  url = await space.start(
    "serve",
    `--public-url=${publicUrl}`,
    `--oidc-issuer=${await startProvider(`${publicUrl}/oidc-callback`)}`,
    "--oidc-client-id=perftrail",
    "--oidc-allow=group:perf=shop:write",
    "--oidc-allow=domain:example.com=*:read",
    ...flags,
  );
  await sender(url, { project: 2, token }).historyWithStep((level) => timings("Parse", 100 * level));
  return publicUrl;
}
const usual = shared(deployment);

/** Goes from `address` through the form and the provider. */
async function signIn({ page, open, link, button }, address, name) {
  await open(address);
  await follow(link("Sign in with your account"));
  await page.locator("input").fill(name);
  await follow(button("Continue"));
}

/** The page has been refused with this status and text, and the browser is not signed in. */
async function assertRefused({ page, problems, open, text }, url, status, message) {
  assert.match(await text("[role=alert]"), message);
  assert.match(problems.splice(0).join("\n"), new RegExp(`^${status}: .*oidc-callback`, "m"));
  await open(`${url}/projects/2/inbox`);
  assert.match(page.url(), /sign-in\?next=/);
}

test("a member of a group comes back to the page, decides under their own name, and signs out", async (t) => {
  const url = await usual();
  const member = await visitor(t);
  const { page, problems, open, button, text } = member;
  await open(`${url}/sign-in`);
  await checkAccessible(page);
  await signIn(member, `${url}/projects/2/change?id=1`, "member");
  assert.equal(page.url(), `${url}/projects/2/change?id=1`);
  assert.equal(await text("#person"), "member@other.test");
  await checkAccessible(page);
  await button("Accept").click();
  await page.getByText("Accepted by member@other.test on").waitFor();

  await open(`${url}/projects/1/inbox`);
  assert.match(await text("[role=alert]"), /no group or domain of member@other.test/);
  assert.match(problems.splice(0).join("\n"), /^403: /m);
  await open(`${url}/`);
  assert.equal(page.url(), `${url}/projects/2/inbox`);

  const cookie = (await page.context().cookies()).find(({ name }) => name === "perftrail_session");
  assertHas(cookie, { httpOnly: true, path: PREFIX, sameSite: "Lax" });
  const withCookie = (method, path) =>
    fetch(`${url}/api/v1/projects/2/${path}`, {
      method,
      headers: { Cookie: `${cookie.name}=${cookie.value}` },
    });
  assert.equal((await withCookie("GET", "runs")).status, 200);
  assert.equal((await withCookie("GET", "tokens")).status, 403);
  assert.match(await (await withCookie("POST", "runs/1/retract")).text(), /not sent from the dashboard/);
  await follow(button("Sign out"));
  assert.equal((await withCookie("GET", "runs")).status, 401);
});

test("a verified domain may read every project, and decide nothing", async (t) => {
  const url = await usual();
  const reader = await visitor(t);
  await signIn(reader, `${url}/projects/1/inbox`, "reader");
  await reader.open(`${url}/projects/2/change?id=1`);
  assert.match(await reader.text("main"), /Parse/);
  assert.equal(await reader.page.locator("main form[method=post]").count(), 0);
  const status = await reader.page.request.post(`${url}/api/v1/projects/2/runs/1/retract`, {
    data: {},
    headers: { Origin: new URL(url).origin },
  });
  assert.match(await status.text(), /needs the scope `write`/);
});

test("someone of no group, an unverified address and a refusal at the provider get no session", async (t) => {
  const url = await usual();
  const cases = [
    ["outsider", /outsider@other.test is in no group or domain/i],
    ["unverified", /unverified@example.com \(unverified\) is in no group or domain/i],
    ["", /did not sign you in: access_denied/],
  ];
  for (const [name, message] of cases) {
    const person = await visitor(t);
    await signIn(person, `${url}/projects/2/inbox`, name);
    await assertRefused(person, url, 403, message);
  }
});

test("a wrong state, a code from another browser and a code that was used before get no session", async (t) => {
  const url = await usual();
  const first = await visitor(t);
  let callback;
  first.page.on("request", (sent) => {
    if (sent.url().includes("/oidc-callback?")) callback = new URL(sent.url());
  });
  await signIn(first, `${url}/projects/2/inbox`, "member");

  const second = await visitor(t);
  await second.open(callback.href);
  await assertRefused(second, url, 400, /not started in this browser/);

  let state;
  second.page.on("request", (sent) => {
    if (sent.url().includes("/auth?")) state = new URL(sent.url()).searchParams.get("state");
  });
  await follow(second.link("Sign in with your account"));
  await second.open(callback.href);
  await assertRefused(second, url, 400, /not started in this browser/);

  callback.searchParams.set("state", state);
  await second.open(callback.href);
  await assertRefused(second, url, 502, /did not take the code/);
});

test("a session ends on the server, whatever the browser keeps", async (t) => {
  const url = await deployment("--session-lifetime=4s");
  const member = await visitor(t);
  const { page, open, link } = member;
  await signIn(member, `${url}/projects/2/runs`, "member");
  assert.equal(page.url(), `${url}/projects/2/runs`);
  const cookies = await page.context().cookies();
  await page.context().addCookies(cookies.map((cookie) => ({ ...cookie, expires: -1 })));
  await sleep(4000);
  assert.ok((await page.context().cookies()).some(({ name }) => name === "perftrail_session"));
  await open(`${url}/projects/2/runs`);
  assert.match(page.url(), /sign-in\?next=/);

  // The provider still knows them, so one click is enough.
  await follow(link("Sign in with your account"));
  assert.equal(page.url(), `${url}/projects/2/runs`);
});
