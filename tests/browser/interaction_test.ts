/** What holds on every screen: double clicks, focus, stale data and touch. Also the tool picker's errors. */
import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { findToolName, getTranscript, waitForRunEnd } from "../support/chat.ts";
import { startModel } from "../support/model.ts";
import { startBulkhead, waitUntil } from "../support/server.ts";
import { createThread, getThread, runThread } from "../support/threads.ts";
import {
  assertAccessibleInBothThemes,
  createDeskEntry,
  createDeskFiles,
  getButton,
  getComposer,
  getLink,
  PHONE,
  sendMessage,
  waitForFocus,
  waitForText,
} from "../support/workspace.ts";

const TOUCH_PHONE = { ...PHONE, hasTouch: true, isMobile: true };
const REFUND_PLUGIN = `export const install = (host) => host.registerTool({
  name: "refund",
  description: "Refunds an order.",
  approval: "required",
  inputSchema: { type: "object", properties: { amount: { type: "number" } } },
  handler: () => "refunded",
});`;

const test = createBrowserSuite(async (resources) => {
  const model = resources.use(startModel());
  const server = resources.use(
    await startBulkhead({
      files: { ...createDeskFiles("desk", "spare"), "refund.ts": REFUND_PLUGIN },
      config: {
        model: model.config,
        agents: { default: {}, poet: { instructions: "Rhyme." } },
        plugins: [
          { use: "./refund.ts" },
          createDeskEntry("desk"),
          createDeskEntry("spare", {}, { enabled: false }),
        ],
        mcp_servers: { tracker: { command: "/opt/tracker/server", enabled: false } },
      },
    }),
  );
  return { model, server, alice: server.as("alice") };
});

const getPicker = (page) => page.getByRole("dialog", { name: "Run a tool" });
const getThreadId = (page) => new URL(page.url()).pathname.split("/").at(-1);
const returnToPage = (page) => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));

async function getCenter(locator) {
  await locator.click({ trial: true });
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** The second click follows `waitForChange`, and has the count that the system gives it in a double click. */
async function doubleClick(locator, waitForChange) {
  const { mouse } = locator.page();
  const center = await getCenter(locator);
  await mouse.click(center.x, center.y);
  await waitForChange(center);
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

/** The taps' timestamps are 200 ms apart, however long `waitForChange` takes. */
async function doubleTap(locator, waitForChange) {
  const page = locator.page();
  const session = await page.context().newCDPSession(page);
  const center = await getCenter(locator);
  async function sendTap(timestamp) {
    await session.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [center], timestamp });
    await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [], timestamp });
  }
  const startTime = Date.now() / 1000;
  await sendTap(startTime);
  await waitForChange(center);
  await sendTap(startTime + 0.2);
}

const waitForButtonAt = (page, center, name) =>
  page.waitForFunction(([{ x, y }, name]) => {
    const button = document.elementFromPoint(x, y).closest("button");
    return (button?.ariaLabel ?? button?.textContent) === name;
  }, [center, name]);

async function createTitledThread(user, title) {
  const threadId = await createThread(user);
  await user.fetch(`/api/threads/${threadId}`, {
    method: "PATCH",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ title }),
  }).then((response) => response.json());
  return threadId;
}

async function submitPicker(page, command) {
  await sendMessage(page, command);
  await getPicker(page).locator(".tool-list button").first().click();
  await getButton(getPicker(page), "Run tool").click();
}

test("a double click on the lower of two approvals approves only that call", async ({ openTab, model, alice }) => {
  const page = await openTab({ as: "alice", viewport: { width: 1000, height: 500 } });
  const name = await findToolName(alice, "send_mail");
  model.script({ calls: [{ name, args: { to: "upper" } }, { name, args: { to: "lower" } }] }, "All done");
  await sendMessage(page, "Mail both\n".repeat(30));
  await doubleClick(getButton(page, "Approve").nth(1), async (center) => {
    await getButton(page, "Approve").nth(1).waitFor({ state: "detached" });
    await waitForButtonAt(page, center, "Approve");
  });
  await getButton(page, "Deny").click();
  await waitForText(page, "All done");
  assert.deepEqual(await page.locator(".tool-status").allInnerTexts(), ["Denied", "Done"]);
});

for (
  const [gesture, activateTwice, options] of [["click", doubleClick, {}], ["tap", doubleTap, TOUCH_PHONE]]
) {
  test(`a double ${gesture} on Send does not stop the run`, async ({ openTab, model, alice }) => {
    const page = await openTab({ as: "alice", ...options });
    model.script({ calls: [{ name: await findToolName(alice, "send_mail"), args: {} }] }, "All done");
    await getComposer(page).fill("Mail it");
    await activateTwice(getButton(page, "Send"), (center) => waitForButtonAt(page, center, "Stop"));
    await getButton(page, "Approve").press("Enter");
    await waitForText(page, "All done");
    assert.equal((await getThread(alice, getThreadId(page))).last_run.status, "completed");
  });
}

test("a double click does not confirm the dialog that its first click opened", async ({ openTab, server }) => {
  await server.home.run(["tokens", "create", "bob", "--name", "double"]);
  const page = await openTab({ as: "bob", path: "/workspace/account" });
  const dialog = page.getByRole("dialog");
  await doubleClick(getButton(page, "Revoke double"), async (center) => {
    // Some window size puts the button here.
    const { x, y } = await getCenter(getButton(dialog, "Revoke"));
    await dialog.evaluate(
      (element, offset) => element.style.translate = offset,
      `${center.x - x}px ${center.y - y}px`,
    );
    await page.mouse.move(center.x, center.y);
    await waitForButtonAt(page, center, "Revoke");
  });
  await getButton(dialog, "Cancel").click();
  await page.reload();
  await getButton(page, "Revoke double").waitFor();
});

test("the text after /tool is in the composer when the picker is closed", async ({ openTab }) => {
  const page = await openTab({ as: "alice" });
  await getComposer(page).fill("/tool is not working");
  await page.keyboard.press("Enter");
  await getPicker(page).press("Escape");
  await waitForFocus(getComposer(page));
  assert.equal(await getComposer(page).inputValue(), "/tool is not working");
});

test("the picker names a wrong argument, and closes when the corrected call succeeds", async ({ openTab }) => {
  const page = await openTab({ as: "alice" });
  const picker = getPicker(page);
  await submitPicker(page, '/tool echo {"text": "a", "times": "two"}');
  await waitForText(picker.getByRole("alert"), /times.*must be integer/);
  await picker.getByLabel("Arguments").fill('{"text": "a", "times": 2}');
  await getButton(picker, "Run tool").click();
  await waitForText(getTranscript(page), '"said": "aa"');
  await picker.waitFor({ state: "detached" });
  assert.equal(await getComposer(page).inputValue(), "");
});

test("the picker closes for an approval", async ({ openTab }) => {
  const page = await openTab({ as: "alice" });
  await submitPicker(page, "/tool send_mail");
  await getButton(page, "Deny").click();
  await waitForRunEnd(page);
  assert.equal(await getPicker(page).count(), 0);
});

test("the picker reopens when the arguments are rejected after an approval", async ({ openTab }) => {
  const page = await openTab({ as: "alice" });
  await submitPicker(page, '/tool refund {"amount": "ten"}');
  await getButton(page, "Approve").click();
  await waitForText(getPicker(page).getByRole("alert"), /amount.*must be number/);
  assert.deepEqual(JSON.parse(await getPicker(page).getByLabel("Arguments").inputValue()), { amount: "ten" });
});

test("the picker refuses an integer that would be rounded", async ({ openTab }) => {
  const page = await openTab({ as: "alice" });
  await submitPicker(page, '/tool send_mail {"id": 1234567890123456789}');
  await waitForText(getPicker(page).getByRole("alert"), "The number 1234567890123456789 would be rounded.");
  assert.equal(getThreadId(page), "new");
});

for (const path of ["/workspace/capabilities?tab=extensions", "/workspace/admin/plugins"]) {
  test(`${path} has a card for each disabled entry`, async ({ openTab }) => {
    const page = await openTab({ as: "admin", path });
    await waitForText(page.getByRole("article", { name: "spare" }), "Plugin · ./spare.ts");
    await waitForText(page.getByRole("article", { name: "tracker" }), "MCP server");
    await assertAccessibleInBothThemes(page);
  });
}

test("a member cannot list the disabled entries", async ({ alice }) => {
  assert.equal((await alice.get("/api/admin/disabled-extensions")).status, 403);
});

test("returning to the page shows the conversations that were added and deleted elsewhere", async ({ openTab, alice }) => {
  const threadId = await createTitledThread(alice, "Deleted elsewhere");
  const page = await openTab({ as: "alice", path: `/workspace/chats/${threadId}` });
  await waitForText(page, "What are we working on?");
  await getLink(page, "Deleted elsewhere").waitFor();
  await alice.fetch(`/api/threads/${threadId}`, { method: "DELETE" }).then((response) => response.json());
  await createTitledThread(alice, "Added elsewhere");
  await waitUntil(() => returnToPage(page).then(() => getLink(page, "Added elsewhere").count()));
  assert.equal(await getLink(page, "Deleted elsewhere").count(), 0);
  await getComposer(page).waitFor({ state: "detached" });
});

test("returning to a list shows a row that was added elsewhere", async ({ openTab, server }) => {
  const page = await openTab({ as: "admin", path: "/workspace/admin/users" });
  await waitForText(page.getByRole("main"), "alice");
  await server.home.addUser("newcomer");
  await returnToPage(page);
  await waitForText(page, "newcomer");
});

test("a connection error clears itself when the network returns", async ({ openTab }) => {
  const page = await openTab({ as: "alice", path: "/workspace/capabilities?tab=extensions" });
  await waitForText(page, "Plugin desk");
  await page.context().setOffline(true);
  await getLink(page, "Tools").click();
  await page.getByRole("main").getByRole("alert").waitFor();
  await page.context().setOffline(false);
  await waitForText(page, "Repeats a text.");
  assert.equal(await page.getByRole("main").getByRole("alert").count(), 0);
});

test("the focus stays in the list when a dialog deletes its own row", async ({ openTab, alice }) => {
  await createTitledThread(alice, "Short-lived");
  const page = await openTab({ as: "alice" });
  await page.getByRole("button", { name: /Short-lived/ }).press("Enter");
  await page.getByRole("menuitem", { name: "Delete" }).press("Enter");
  await getButton(page.getByRole("dialog"), "Delete").press("Enter");
  await waitForFocus(page.getByRole("navigation", { name: "Conversations" }));
});

test("the focus stays in the screen when its control is replaced", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: "/workspace/admin/plugins" });
  await page.getByRole("article", { name: "desk" }).getByRole("link").press("Enter");
  await page.getByRole("article", { name: "desk" }).waitFor({ state: "detached" });
  assert.ok(await page.getByRole("main").evaluate((main) => main.contains(document.activeElement)));
});

test("on a phone Enter starts a new line", async ({ openTab }) => {
  const page = await openTab({ as: "alice", ...TOUCH_PHONE });
  await getComposer(page).pressSequentially("a\nb");
  assert.equal(await getComposer(page).inputValue(), "a\nb");
  assert.equal(getThreadId(page), "new");
});

/** Describes the visible controls under 44 px, except links within text, and the page if it is too wide. */
const listSmallTargets = (page) =>
  page.evaluate(() =>
    [...document.querySelectorAll("button, a[href], summary, select, textarea, input")]
      .filter((control) => control.checkVisibility({ visibilityProperty: true }) && !control.matches("p a"))
      .map((control) => control.closest("label") ?? control)
      .filter(({ offsetWidth, offsetHeight }) => Math.min(offsetWidth, offsetHeight) < 44)
      .map(({ outerHTML }) => outerHTML.slice(0, 150))
      .concat(document.documentElement.scrollWidth > 375 ? ["horizontal overflow"] : [])
  );

test("on a phone every screen's touch targets are at least 44 px", async ({ openTab, server, model }) => {
  const admin = server.as("admin");
  model.script(
    { calls: [{ name: await findToolName(admin, "echo"), args: { text: "a" } }] },
    "```\ncode\n```",
  );
  const { threadId } = await runThread(admin, "Measure");
  const page = await openTab({ as: "admin", ...TOUCH_PHONE });
  const findings = [];
  async function inspectScreen(name) {
    await page.locator("h1").first().waitFor();
    await page.waitForFunction(() => !document.querySelector(".busy"));
    findings.push(...(await listSmallTargets(page)).map((target) => `${name}: ${target}`));
  }
  await inspectScreen("new chat");
  await getButton(page, "Tools").tap();
  await getPicker(page).locator(".tool-list button").first().waitFor();
  await inspectScreen("tool picker");
  const adminPaths = ["plugins", "users", "events", "usage"].map((name) => `admin/${name}`);
  for (const path of ["capabilities", "connections", "account", ...adminPaths, `chats/${threadId}`]) {
    await page.goto(`${server.url}/workspace/${path}`);
    await inspectScreen(path);
  }
  await page.locator("#open-drawer").click();
  await page.getByRole("button", { name: /Measure/ }).click();
  await page.getByRole("menuitem").first().waitFor();
  await inspectScreen("drawer and menu");
  await page.context().clearCookies();
  await page.reload();
  await inspectScreen("sign-in");
  assert.deepEqual(findings, []);
});
