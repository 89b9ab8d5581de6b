import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { startBulkhead } from "../support/server.ts";
import {
  assertAccessibleInBothThemes,
  createDeskEntry,
  createDeskFiles,
  getButton,
  getLink,
  MARKUP,
  waitForText,
} from "../support/workspace.ts";

const EXTENSIONS_PATH = "/workspace/capabilities?tab=extensions";
const getCard = (page, name) => page.getByRole("article", { name });
const getDeskLink = (page) => getLink(page, `My desk${MARKUP}`);
const blockModule = (page) => page.route("**/frames/test.desk/*/files/**", (route) => route.abort());

const test = createBrowserSuite(async (resources) => {
  const site = resources.use(
    Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => new Response("Elsewhere")),
  );
  const targetUrl = `http://127.0.0.1:${site.addr.port}/page?q=1`;
  const plugins = [
    createDeskEntry("desk", { suffix: MARKUP, link: targetUrl }),
    createDeskEntry("off", { enabled: false }),
  ];
  const files = createDeskFiles("desk", "off");
  return { targetUrl, server: resources.use(await startBulkhead({ files, config: { plugins } })) };
});

/** Asserts that the blocked module is requested again, and is available once it is unblocked. */
async function assertCacheMiss(page, server) {
  await page.goto(server.url + EXTENSIONS_PATH);
  await waitForText(getCard(page, "Plugin desk"), "Page module unavailable");
  assert.equal(await getDeskLink(page).count(), 0);
  await page.unrouteAll();
  await page.reload();
  await getDeskLink(page).waitFor();
}

test("a plugin's link opens only after the user confirms it", async ({ openTab, targetUrl }) => {
  const page = await openTab({ as: "admin" });
  const pageCount = page.context().pages().length;
  await getDeskLink(page).click();
  await page.getByRole("heading", { name: `Desk page${MARKUP}` }).waitFor();
  await getButton(page.frameLocator("main iframe"), "Visit").click();
  await waitForText(page.getByRole("dialog"), targetUrl);
  await assertAccessibleInBothThemes(page);
  assert.equal(page.context().pages().length, pageCount);
  const opening = page.context().waitForEvent("page");
  await getButton(page, "Open link").click();
  const opened = await opening;
  await waitForText(opened, "Elsewhere");
  assert.equal(await opened.evaluate(() => opener), null);
});

test("a cached description is evicted when its module fails", async ({ openTab, server }) => {
  const page = await openTab({ as: "admin" });
  await getDeskLink(page).waitFor();
  await blockModule(page);
  await getDeskLink(page).click();
  await waitForText(page, "Extension page unavailable");
  await assertCacheMiss(page, server);
});

test("a cached description expires after an hour", async ({ openTab, server }) => {
  const page = await openTab({ as: "admin" });
  await getDeskLink(page).waitFor();
  await blockModule(page);
  await page.evaluate(() => {
    const entry = JSON.parse(localStorage["bulkhead.module.test.desk"]);
    localStorage["bulkhead.module.test.desk"] = JSON.stringify({ ...entry, time: entry.time - 3_600_000 });
  });
  await assertCacheMiss(page, server);
});

test("the page of a disabled plugin is unavailable, and mounts nothing", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: "/workspace/extensions/test.off/home" });
  await waitForText(page, "Extension page unavailable");
  assert.equal(await page.locator("main iframe").count(), 0);
  await assertAccessibleInBothThemes(page);
});

test("a page whose plugin has changed offers a reload", async ({ openTab }) => {
  await using server = await startBulkhead({
    files: createDeskFiles("desk"),
    config: { plugins: [createDeskEntry("desk", { suffix: MARKUP })] },
  });
  const page = await openTab({ as: "bob", server });
  await getDeskLink(page).waitFor();
  await server.home.configure({ plugins: [createDeskEntry("desk")] });
  await server.home.run(["reload"]);
  await getDeskLink(page).click();
  await getButton(page, "Reload").waitFor();
  await assertAccessibleInBothThemes(page);
  await getButton(page, "Reload").click();
  await page.getByRole("heading", { name: "Desk page", exact: true }).waitFor();
});
