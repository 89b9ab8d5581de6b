import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { startModel } from "../support/model.ts";
import { startBulkhead } from "../support/server.ts";
import { runThread } from "../support/threads.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  getLink,
  MARKUP,
  PHONE,
  submitForm,
  waitForFocus,
  waitForText,
} from "../support/workspace.ts";

const PLUGIN = `export function install(host) {
  console.log(${JSON.stringify(MARKUP)});
  host.registerTool({ name: "echo", description: "Echoes.", inputSchema: { type: "object" }, handler: () => "" });
  host.registerSchedule({ name: "sync", cron: "0 0 1 1 *", handler() {} });
}`;

const test = createBrowserSuite(async (resources) => {
  const model = resources.use(startModel({ price: { input: 2, output: 10 } }));
  const config = {
    model: model.config,
    budgets: { default: { tokens_per_day: 50_000 } },
    plugins: [{ name: "orders", use: "./orders.ts", permissions: { triggers: ["schedules"] } }],
  };
  const server = resources.use(await startBulkhead({ config, files: { "orders.ts": PLUGIN } }));
  for (let count = 0; count < 110; count++) await server.as("bob").tool("echo");
  model.script({ calls: [{ name: `=${MARKUP}` }] }, "Hello");
  await runThread(server.as("alice"), "Hi");
  return { model, server };
});

const openAdminPage = (openTab, name, options = {}) =>
  openTab({ as: "admin", path: `/workspace/admin/${name}`, ...options });

test("the plugins page shows state and log lines, and runs a schedule", async ({ openTab }) => {
  const page = await openTab({ as: "admin" });
  await getLink(page, "Administration").click();
  const card = page.getByRole("article", { name: "orders" });
  await card.getByText("Running", { exact: true }).waitFor();
  await card.getByText("Recent log lines").press("Enter");
  await waitForText(card, MARKUP);
  await getButton(card, "Run now: sync").press("Enter");
  await card.getByText("ok", { exact: true }).waitFor();
  await assertAccessibleInBothThemes(page);
});

test("the events page loads more, and keeps its filters in the URL", async ({ openTab }) => {
  const page = await openAdminPage(openTab, "events?user=bob&type=tool.call");
  await waitForText(page, "100 events shown");
  await getButton(page, "Show more").click();
  await waitForText(page, "110 events shown");
  await submitForm(page, { User: "alice" });
  await page.getByRole("cell", { name: `=${MARKUP}` }).waitFor();
  await waitForFocus(page.getByLabel("User", { exact: true }));
  assert.equal(new URL(page.url()).search, "?user=alice&type=tool.call");
  await assertAccessibleInBothThemes(page);
});

test("the CSV export has the filtered events, and no formula", async ({ openTab }) => {
  const today = new Date().toLocaleDateString("sv");
  const page = await openAdminPage(openTab, `events?user=alice&type=tool.call&from=${today}&to=${today}`);
  const [download] = await Promise.all([page.waitForEvent("download"), getLink(page, "Export CSV").click()]);
  const [_heading, ...lines] = (await Deno.readTextFile(await download.path())).trim().split("\r\n");
  assert.equal(lines.length, 1);
  assert(lines[0].includes(`"'=${MARKUP}"`));
});

test("the usage page charts days, users, models and plugins, and marks estimates", async ({ openTab }) => {
  const page = await openAdminPage(openTab, "usage");
  await page.getByRole("img", { name: "Tokens by day" }).waitFor();
  const getRow = (table, name) =>
    page.getByRole("group", { name: table }).getByRole("row", { name }).innerText();
  assert.match(await getRow("By user", "alice"), /≈[\d,]+/);
  assert.match(await getRow("By model", "default"), /≈[\d,]+/);
  assert.match(await getRow("By plugin", "orders"), /110/);
  await page.getByLabel("Chart").selectOption("Calls");
  await page.getByRole("img", { name: "Calls by day. The highest value is 110." }).waitFor();
  await assertAccessibleInBothThemes(page);
});

test("the usage page shows the 100 largest users, and then more", async ({ openTab }) => {
  const page = await openAdminPage(openTab, "events");
  await page.route(/usage\?by=user/, async (route) => {
    const [item] = (await (await route.fetch()).json()).items;
    const items = Array.from(
      { length: 101 },
      (_, index) => ({ ...item, key: `user${index}`, input_tokens: index }),
    );
    await route.fulfill({ json: { items } });
  });
  await getLink(page.locator("main"), "Usage").click();
  const rows = page.getByRole("group", { name: "By user" }).locator("tbody tr");
  await rows.first().getByText("user100").waitFor();
  assert.equal(await rows.count(), 100);
  await getButton(page, "Show more").click();
  await rows.nth(100).getByText("user0").waitFor();
});

test("a member sees their own usage and budget, and no admin area", async ({ openTab }) => {
  const page = await openTab({ as: "alice", path: "/workspace/admin/events" });
  await waitForText(page, "Page not found");
  assert.equal(await getLink(page, "Administration").count(), 0);
  await getLink(page, "Account: alice").click();
  await waitForText(page, /^[1-9][\d,]* of 50,000 tokens used today$/);
  await assertAccessibleInBothThemes(page);
});

test("each page fits a phone, in Chinese", async ({ openTab }) => {
  const page = await openAdminPage(openTab, "plugins", { ...PHONE, locale: "zh-CN" });
  for (const [tab, text] of [["插件", "立即运行"], ["事件", "导出 CSV"], ["用量", "按模型"]]) {
    await getLink(page, tab).click();
    await waitForText(page, text);
    assert.equal(
      await page.locator("main .scroll").evaluate((element) => element.scrollWidth - element.clientWidth),
      0,
    );
  }
});

test("on a phone, the filter buttons are wide enough for their labels", async ({ openTab }) => {
  const page = await openAdminPage(openTab, "events", PHONE);
  const overflowWidth = await page.locator("main button[type=submit]").evaluate((button) => {
    const range = document.createRange();
    range.selectNodeContents(button);
    return range.getBoundingClientRect().width + 16 - button.offsetWidth;
  });
  assert.ok(overflowWidth <= 0, `${overflowWidth}`);
});

test("past the budget, the chat says so in the user's language", async ({ openTab, model, server }) => {
  model.script("Done");
  await runThread(server.as("bob"), "x".repeat(160_000));
  const page = await openTab({ as: "bob", locale: "zh-CN" });
  await page.locator("main textarea").fill("你好");
  await page.keyboard.press("Enter");
  await waitForText(page, /词元预算已用完，将于 \d{4}年/);
});
