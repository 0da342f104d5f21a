// Takes the manual's pictures of the demo: TEST_FILES=pictures.js scripts/browser.sh

import { test } from "node:test";
import { follow, visitor, workspace } from "./support.js";

test("pictures", async (t) => {
  const url = await workspace().start("demo");
  const { page, open, link } = await visitor(t, { viewport: { width: 1360, height: 800 } });
  const take = async (name) => {
    await page.mouse.move(0, 0);
    await page.screenshot({ path: `docs/images/${name}.png` });
  };
  await open(url);
  await take("inbox");
  await follow(page.locator("article h2 a"));
  await take("cause");
  await follow(page.locator(".cause a"));
  await follow(link("Merged flame graph"));
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 1360, height: 920 });
  await take("explorer");
});
