// From the list of functions to a profile, and within the explorer.

import assert from "node:assert/strict";
import { test } from "node:test";
import { chunk, HOUR, secondOf, sender, span, transactionProfile } from "./data.js";
import {
  assertHas,
  checkAccessible,
  download,
  drag,
  enter,
  exported,
  follow,
  highlighted,
  pick,
  query,
  shared,
  visitor,
  workspace,
} from "./support.js";

const DAY = secondOf("2026-01-10T00:00:00Z");
/** `parse` is charged with 300 ms and has a total of 400 ms, of 1 s in all. */
const REQUEST = {
  "main;load;parse": 10,
  "main;load;parse;lib.copy": 15,
  "main;load": 20,
  "main;save;parse": 5,
  "main;save;parse;check": 10,
  "main;save": 40,
};

async function serve(fill) {
  const space = workspace();
  const url = await space.start("serve");
  await fill(sender(url), space);
  return { space, pages: `${url}/projects/1` };
}

/** Two releases of one day, the later of which sorts first by name, and a slower `check` in it. */
const shop = shared(() =>
  serve((send) => {
    const profile = (_, hour) => {
      const stacks = hour < 10 ? REQUEST : { ...REQUEST, "main;save;parse;check": 60 };
      const fields = { release: hour < 10 ? "v9" : "v10", environment: "production" };
      return transactionProfile(DAY + hour * HOUR, "GET /cart", stacks, fields);
    };
    return send.envelope(Array.from({ length: 20 }, profile));
  }),
);

async function example(t) {
  const person = await visitor(t);
  await person.open(`${(await shop()).pages}/function?function=parse&release=v9`);
  const listed = await person.text("#examples td.figure");
  await follow(person.page.locator("#examples tbody a"));
  return { ...person, listed };
}

/** The names that the flame graph draws, from the top. */
const drawnNames = (page) =>
  page.evaluate(async () => {
    const context = document.querySelector("canvas").getContext("2d");
    const names = [];
    context.fillText = (text, _, y) => y > 22 && names.push(text);
    document.querySelector(".frames").dispatchEvent(new Event("scroll"));
    await new Promise(requestAnimationFrame);
    delete context.fillText;
    return names;
  });

test("each of 150 releases and transactions can be picked, and so can a lone one", async (t) => {
  const profile = (_, n) =>
    transactionProfile(DAY + 60 * n, `GET /${1000 + n}`, { "main;f": 2 }, { release: `r${1000 + n}` });
  const { pages } = await serve((send) => send.envelope(Array.from({ length: 150 }, profile)));
  const { page, open, text } = await visitor(t);
  for (const [label, typed, value] of [
    ["Release", "1000", "r1000"],
    ["Transaction", "1149", "GET /1149"],
  ]) {
    await open(`${pages}/functions`);
    await page.getByLabel(label).fill(typed);
    await page.locator(`option[value='${value}']`).waitFor({ state: "attached" });
    await enter(page.getByLabel(label), value);
    assert.match(await text(".title"), /wall in 1 profile /);
  }
  await open(`${(await shop()).pages}/functions`);
  await pick(page.getByLabel("Transaction"), "GET /cart");
  assert.deepEqual(query(page), { transaction: "GET /cart" });
});

test("two releases of one day compare older against newer, and so do two times that are dragged", async (t) => {
  const { page, open, link, text } = await visitor(t);
  await open(`${(await shop()).pages}/functions`);
  await follow(link("Compare"));
  const releases = await page
    .getByLabel("Release")
    .evaluateAll((fields) => fields.map((field) => field.value));
  assert.deepEqual(releases, ["", "v9", "v10"]);
  assert.equal(await text(".finding"), "check explains 100% of +50.0%.");
  await checkAccessible(page);

  await drag(page.locator(".baseline .plot"), 0.76, 1);
  assert.match(await text(".finding"), /^No clear cause/);
  await drag(page.locator(".experiment .plot"), 0, 0.24);
  assert.deepEqual(Object.keys(query(page)).sort(), [
    "baseline_since",
    "baseline_until",
    "experiment_since",
    "experiment_until",
  ]);
  assert.match(await text(".experiment legend"), /5 profiles/);
  assert.match(await text(".finding"), /-33\.3%/);
});

test("a release is compared with the one before it, or with any time", async (t) => {
  const { page, open, link, text } = await visitor(t);
  const { pages } = await shop();
  await open(`${pages}/releases?baseline=v9`);
  assert.match(await text(".experiment legend"), /10 profiles/);
  await open(`${pages}/functions?release=v10`);
  await follow(link("Compare"));
  assert.equal(await text(".finding"), "check explains 100% of +50.0%.");
  await drag(page.locator(".baseline .plot"), 0, 0.24);
  assert.match(await text(".baseline legend"), /5 profiles/);
  assert.equal(query(page).experiment, "v10");
});

test("services with other sample types and releases are found and compared", async (t) => {
  const { pages } = await serve(async (send, space) => {
    const profile = (release, hour) => transactionProfile(DAY + hour * HOUR, "GET /", REQUEST, { release });
    await send.envelope([profile("web-1", 0), profile("web-2", 1)]);
    for (const [n, release] of ["api-1", "api-1", "api-2"].entries()) {
      space.write("api.txt", `main;route;serve ${100 + n}\n`);
      const time = new Date(1000 * (DAY - 9 * HOUR + n * HOUR)).toISOString();
      space.run(["profile", "add", "api.txt", "--service=api", `--release=${release}`, `--at=${time}`]);
    }
  });
  const { page, open, link, text } = await visitor(t);
  await open(`${pages}/diff`);
  assert.match(await text(".experiment legend"), /1 profile/);
  await pick(page.getByLabel("Service").first(), "api");
  assert.match(await text(".baseline legend"), /2 profiles/);
  await open(`${pages}/functions?q=serve`);
  await follow(link("samples"));
  await link("serve").waitFor();
});

test("a function that only calls others has its total, and labels add up to the whole", async (t) => {
  const { pages } = await serve((_, space) => {
    for (const [n, labels] of [["--label=tenant=a"], []].entries()) {
      space.write("api.txt", `main;route;serve ${100 + n}\n`);
      space.run(["profile", "add", "api.txt", ...labels]);
    }
  });
  const { page, open, text } = await visitor(t);
  await open(`${pages}/function?function=route`);
  assert.equal(await text(".figures"), "Charged 0 Total 201 Profiles 2");
  await checkAccessible(page);
  await open(`${pages}/labels`);
  assert.equal(await text("tbody tr:last-child"), "None of these 101");
  await open(`${pages}/function?function=serve&labels=tenant = a`);
  assert.match(await text(".figures"), /^Charged 100 /);
});

test("a sandwich says if it lacks the function that was asked for", async (t) => {
  const { open, text } = await visitor(t);
  await open(`${(await shop()).pages}/profile?view=sandwich&function=shop:absent`);
  assert.match(await text("#status"), /do not have the function/);
});

test("filters and the sample type stay through links, forms and exports", async (t) => {
  const { pages } = await serve((_, space) => {
    for (const [region, samples] of [
      ["eu", 30],
      ["us", 70],
    ])
      space.run(
        ["profile", "add", "-", "--release=v1", `--label=region=${region}`],
        `main;parse ${samples}\n`,
      );
  });
  const { page, open, link, text, problems } = await visitor(t);
  const view = { since: "7d", release: "v1", labels: "region=eu", sample_type: "samples" };
  await open(`${pages}/functions?${new URLSearchParams(view)}`);
  assert.match(`${await download(link("Download CSV"))}`, /^,parse,samples,30,30,30,1,/m);
  const steps = [
    link("parse"),
    page.locator("#examples tbody a"),
    page.locator("#focus a"),
    link("Sandwich"),
    link("Functions"),
  ];
  for (const step of steps) {
    await follow(step);
    assertHas(query(page), view);
  }
  await follow(link("Flame graph"));
  await link("Inverted").click();
  assert.equal(`${await exported(page, "folded")}`, "parse;main 30\n");
  await enter(page.getByLabel("Labels"), "eu");
  assert.match(await text("[role=alert]"), /^Labels: Write labels as KEY=VALUE/);
  assert.match(problems.splice(0).join(), /400/);
  await enter(page.getByLabel("Labels"), "");
  assertHas(query(page), { view: "inverted", release: "v1" });
  await follow(link("Labels"));
  assert.match(await text("tbody"), /^us 70 1 parse 70 .* eu 30 1 parse 30 /);
  await checkAccessible(page);
});

test("an example opens on its function's thread, or on all if it ran on several", async (t) => {
  const [type, sent] = chunk(DAY, { "main;parse": 30, "main;save": 10 });
  const { samples } = sent.profile;
  const saving = samples.map((sample) => ({ ...sample, thread_id: "2", stack_id: 1 }));
  samples.push(...saving);
  const { pages } = await serve((send) => send.envelope([[type, sent]]));
  const { page, open, link, text } = await visitor(t);
  const threads = page.locator("#threads");
  const openExample = async (name) => {
    await open(`${pages}/functions`);
    await follow(link(name));
    await follow(page.locator("#examples tbody a"));
  };

  await openExample("save");
  assert.equal(await threads.inputValue(), "*");
  assert.match(await text("#focus"), /^save charged 500 ms.*\(62.5%\)/);
  await openExample("parse");
  assert.equal(await threads.inputValue(), "1");
  assert.match(await text("#focus"), /^parse charged 300 ms.*\(75.0%\)/);
  await pick(threads, "Profiled threads");
  assert.match(await text("#focus"), /^parse charged 300 ms.*\(37.5%\)/);
});

test("a time finds the chunks that overlap it, and a span across two is one example", async (t) => {
  const chunks = [0, 10].map((second) => chunk(DAY + second, { "main;serve;parse": 1000 }));
  const { pages, space } = await serve((send) =>
    send.envelope([...chunks, span("GET /slow", DAY + 8, DAY + 13)]),
  );
  const { page, open, link, text } = await visitor(t);
  await open(`${pages}/functions?since=2026-01-10 00:00:04&until=2026-01-10 00:00:06`);
  assert.match(await text(".title"), /in 1 profile /);

  await open(`${pages}/functions?transaction=GET /slow`);
  await follow(link("parse"));
  assert.equal(await page.locator("#examples tbody tr").count(), 1);
  assert.match(await text(".figures"), /^Charged 5 s Total 5 s Profiles 1 /);
  assert.equal(await text("#examples td.figure"), "5 s");
  await follow(page.locator("#examples tbody a"));
  assert.match(await text("#focus"), /^parse charged 5 s/);
  space.write("span.pb.gz", await exported(page, "as pprof"));
  assert.equal(Math.round(space.json("profile", "top", "span.pb.gz").total / 1e6), 5000);
});

test("an example marks the function, with the list's time", async (t) => {
  const { page, text, listed } = await example(t);
  assert.equal(listed, "300 ms");
  assert.equal(await text("#focus"), "parse charged 300 ms, self 150 ms, total 400 ms (40.0%)");
  assert.ok((await highlighted(page)) > 1000);
  await checkAccessible(page);
});

test("a search has a count, its share, next and previous", async (t) => {
  const { page, text, button } = await example(t);
  await page.keyboard.press("/");
  await page.keyboard.type("a");
  await page.getByRole("searchbox").fill("CHECK");
  assert.equal(await text("#matches"), "1 frame, 10.0%");
  await page.getByRole("searchbox").fill("parse");
  await page.keyboard.press("Enter");
  assert.equal(await text("#matches"), "2 of 2 frames, 40.0%");
  assert.match(await text("#frame"), /^parse 150 ms, starting at 450 ms/);
  await button("Previous match").click();
  assert.match(await text("#frame"), /^parse 250 ms, starting at 0/);
  await button("Previous match").click();
  assert.match(await text("#matches"), /^2 of 2/);
  await page.getByRole("searchbox").fill("nothing");
  assert.deepEqual([await text("#matches"), await highlighted(page)], ["0 frames, 0.0%", 0]);
});

test("inverted, sandwich, table and lines agree, and each can be exported", async (t) => {
  const { page, link, text } = await example(t);
  await link("Inverted").click();
  assert.deepEqual((await drawnNames(page)).slice(0, 5), ["save", "load", "parse", "lib.copy", "check"]);
  assert.match(`${await exported(page, "folded")}`, /^lib\.copy;parse;load;main 150000000$/m);
  await link("Sandwich").click();
  assert.deepEqual(await drawnNames(page), ["main", "main", "load", "save", "parse", "lib.copy", "check"]);
  assert.equal(
    `${await exported(page, "folded")}`,
    "parse 150000000\nparse;lib.copy 150000000\nparse;check 100000000\n",
  );
  assert.equal((await exported(page, "PNG")).toString("latin1", 1, 4), "PNG");
  await page.locator("#table").getByRole("link", { name: "save" }).press("Enter");
  assert.deepEqual(await drawnNames(page), ["main", "save", "parse", "check"]);
  await page.goBack();
  await link("Table").click();
  assert.match(`${await exported(page, "CSV")}`, /^"parse","app",150000000,400000000,300000000$/m);
  await checkAccessible(page);
  await link("Lines").click();
  await page.getByText("app/main.go:12").waitFor();
  assert.equal(await text("#table tbody"), "app/main.go:12 parse 150 ms15.0% 400 ms40.0%");
  await checkAccessible(page);
});

test("the root, and a function beyond the 1,000 heaviest, lead to a page", async (t) => {
  const heavy = Object.fromEntries(Array.from({ length: 1100 }, (_, n) => [`main;f${n}`, 2]));
  const { pages } = await serve((send) =>
    send.envelope([transactionProfile(DAY, "GET /", { ...heavy, "main;light": 1 })]),
  );
  const { page, open, link, text } = await visitor(t);
  for (const name of ["main", "light"]) {
    await open(`${pages}/profile?q=:${name}`);
    await page.getByRole("searchbox").press("Enter");
    await follow(page.locator("#frame a"));
    assert.equal(await text("h1"), name);
    await follow(link("Look for it in their flame graph"));
    assert.match(await text("#focus"), new RegExp(`^${name} charged`));
  }
});

test("a narrow frame names the function around a closure", async (t) => {
  const closures = {
    "example.com/shop/api.(*Server).Serve.func1.1": "Serve.func1.1",
    "example.com/shop/api.Map[go.shape.struct { A int }].func2": "Map.func2",
    "shop::pricing::taxes::apply::{{closure}}": "apply::{{closure}}",
    "<lambda>": "main.go:14",
  };
  const stacks = Object.fromEntries(Object.keys(closures).map((name) => [`main;${name}`, 10]));
  const { pages } = await serve((send) =>
    send.envelope([transactionProfile(DAY, "GET /", { ...stacks, main: 35 })]),
  );
  const { page, open } = await visitor(t);
  await open(`${pages}/profile`);
  assert.deepEqual(await drawnNames(page), ["main", ...Object.values(closures)]);
});

test("a merged graph holds the rare function that led to it, and can be exported", async (t) => {
  const profile = (_, n) =>
    transactionProfile(DAY + n, "GET /", n === 0 ? { "main;rare": 7 } : { "main;usual": 1 });
  const profiles = Array.from({ length: 1100 }, profile);
  const { pages, space } = await serve((send) =>
    Promise.all([0, 1].map((half) => send.envelope(profiles.slice(550 * half, 550 * (half + 1))))),
  );
  const { page, open, link, text } = await visitor(t);
  await open(`${pages}/functions`);
  await follow(link("rare"));
  await follow(link("Merged flame graph"));
  assert.match(await text("#focus"), /^rare charged 70\.0 ms/);
  for (const title of ["as pprof", "for speedscope"]) {
    space.write("merged", await exported(page, title));
    assertHas(space.json("profile", "top", "merged").functions[0], {
      name: "rare",
      self: 7e7,
    });
  }
});
