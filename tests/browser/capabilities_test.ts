import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { startBulkhead } from "../support/server.ts";
import {
  assertAccessibleInBothThemes,
  createDeskEntry,
  createDeskFiles,
  getLink,
  MARKUP,
  PHONE,
  waitForText,
} from "../support/workspace.ts";

const EXTENSIONS_PATH = "/workspace/capabilities?tab=extensions";
const getCard = (page, name) => page.getByRole("article", { name });

const test = createBrowserSuite(async (resources) => {
  const plugins = [
    createDeskEntry("desk", { suffix: MARKUP }, {
      permissions: { net: ["api.example.com:443"], read: ["/srv/payroll"] },
    }),
    createDeskEntry("off", { enabled: false }),
    createDeskEntry("bad", { code: "export default {};" }),
    { name: "broken", use: "./broken.ts" },
  ];
  const files = { ...createDeskFiles("desk", "off", "bad"), "broken.ts": `throw new Error("${MARKUP}");` };
  return { server: resources.use(await startBulkhead({ files, config: { plugins } })) };
});

test("a read-only card gives an admin each plugin's state, grants and health", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: EXTENSIONS_PATH });
  await waitForText(getCard(page, "Plugin off"), "Disabled · Managed by your administrator");
  await waitForText(getCard(page, "Plugin bad"), "No access to the network, files or environment");
  await waitForText(getCard(page, "Plugin desk"), "Running");
  const text = await getCard(page, `Plugin desk${MARKUP}`).innerText();
  assert.ok(text.includes(`About desk${MARKUP}`));
  assert.match(
    text,
    /Enabled · Managed by your administrator.*Connects to api\.example\.com:443.*Running.*0 restarts/s,
  );
  assert.equal(await getCard(page, "Plugin").getByRole("button").count(), 0);
});

test("an admin sees which plugins and browser modules failed to load", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: EXTENSIONS_PATH });
  await waitForText(getCard(page, "Plugin bad"), "Page module unavailable");
  await waitForText(getCard(page, "broken"), "Failed to load");
  await waitForText(getCard(page, "broken"), MARKUP);
  await assertAccessibleInBothThemes(page);
});

test("the Tools tab lists descriptions as text", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: EXTENSIONS_PATH });
  await getLink(page, "Tools").click();
  await waitForText(page, `Repeats a text.${MARKUP}`);
  await assertAccessibleInBothThemes(page);
});

test("a known icon is drawn, and any other name is a puzzle piece", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: EXTENSIONS_PATH });
  await getLink(page, `My desk${MARKUP}`).locator(".lucide-bell").waitFor();
  await getCard(page, "Plugin desk").locator(".lucide-puzzle").waitFor();
});

test("a member sees no health or load errors", async ({ openTab }) => {
  const page = await openTab({ as: "bob", path: EXTENSIONS_PATH });
  await waitForText(getCard(page, "Plugin bad"), "Page module unavailable");
  assert.doesNotMatch(await page.getByRole("main").innerText(), /Running|broken/);
});

test("a member's plugin card names kinds of access only, in each language", async ({ openTab }) => {
  for (const [locale, expected] of [["en-US", "Connects to the network"], ["zh-CN", "可连接网络"]]) {
    const card = getCard(await openTab({ as: "alice", path: EXTENSIONS_PATH, locale }), "Plugin desk");
    await waitForText(card, expected);
    assert.doesNotMatch(await card.innerText(), /api\.example|payroll/);
  }
});

test("the cards fit the width of a phone", async ({ openTab }) => {
  const page = await openTab({ as: "bob", path: EXTENSIONS_PATH, ...PHONE });
  await waitForText(getCard(page, "Plugin bad"), "Page module unavailable");
  assert.equal(await page.locator(".scroll").evaluate((view) => view.scrollWidth), PHONE.viewport.width);
});
