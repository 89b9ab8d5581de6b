/** The workspace's shell: failed requests, the sidebar, and the end of a session. */
import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { PASSWORD, startBulkhead } from "../support/server.ts";
import { createThread } from "../support/threads.ts";
import {
  assertAccessibleInBothThemes,
  createDeskEntry,
  createDeskFiles,
  getButton,
  getComposer,
  getLink,
  MARKUP,
  PHONE,
  submitForm,
  waitForFocus,
  waitForText,
} from "../support/workspace.ts";

const test = createBrowserSuite(async (resources) => {
  const plugins = [createDeskEntry("desk", { suffix: MARKUP })];
  const files = createDeskFiles("desk");
  return { server: resources.use(await startBulkhead({ files, config: { plugins } })) };
});

test("a failed session request can be retried", async ({ openTab }) => {
  const page = await openTab({ as: "admin" });
  await waitForText(page, "No model is connected yet");
  await page.route("**/api/auth/me", (route) => route.fulfill({ status: 502, body: "Bad gateway" }), {
    times: 1,
  });
  await page.reload();
  await waitForText(page.getByRole("alert"), "The server answered with error 502.");
  await assertAccessibleInBothThemes(page);
  await getButton(page, "Try again").click();
  await waitForText(page, "No model is connected yet");
});

test("an unknown path shows that the page was not found", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: "/workspace/nowhere" });
  await waitForText(page, "Page not found");
  await assertAccessibleInBothThemes(page);
});

test("failed requests for the plugins and the model can be retried", async ({ openTab, server }) => {
  const page = await openTab({ as: "admin" });
  await getLink(page, `My desk${MARKUP}`).waitFor();
  await page.route("**/api/{agent,plugins}", (route) => route.abort(), { times: 2 });
  await page.goto(server.url);
  await getButton(page.getByRole("main"), "Try again").click();
  await waitForText(page, "No model is connected yet");
  await getButton(page.getByLabel("Workspace"), "Try again").click();
  await getLink(page, `My desk${MARKUP}`).waitFor();
});

test("the first Tab reaches a link that skips the sidebar", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: "/workspace/extensions/test.missing/home" });
  await waitForText(page, "Extension page unavailable");
  await page.keyboard.press("Tab");
  await waitForFocus(getLink(page, "Skip to content"));
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await waitForFocus(getLink(page, "See extensions"));
});

test("conversations are listed 40 at a time", async ({ openTab, server }) => {
  await Promise.all(Array.from({ length: 45 }, () => createThread(server.as("bob"))));
  const page = await openTab({ as: "bob" });
  const rows = page.getByLabel("Conversations").getByRole("link");
  await getButton(page, "Show more").waitFor();
  assert.equal(await rows.count(), 40);
  await getButton(page, "Show more").click();
  await getButton(page, "Show more").waitFor({ state: "detached" });
  assert.equal(await rows.count(), 45);
});

test("on a phone the sidebar is a drawer, which Escape or a link closes", async ({ openTab }) => {
  const page = await openTab({ as: "bob", ...PHONE });
  await getButton(page, "Open sidebar").click();
  await waitForFocus(getButton(page, "Close sidebar"));
  await assertAccessibleInBothThemes(page);
  await page.keyboard.press("Escape");
  await waitForFocus(getButton(page, "Open sidebar"));
  await page.keyboard.press("Enter");
  await getLink(page, "Capabilities").click();
  await page.getByLabel("Conversations").waitFor({ state: "hidden" });
});

test("an expired session unloads plugins, and signing in again restores the draft", async ({ openTab }) => {
  const page = await openTab({ as: "admin" });
  await getComposer(page).fill("Half a thought");
  await page.context().clearCookies();
  // Any request detects the expiry. One already in flight may have removed the button.
  await page.evaluate(() => document.querySelector(".composer button")?.click());
  await waitForText(page, "Your session has ended.");
  assert.equal(await page.locator("iframe").count(), 0);
  await submitForm(page, { Username: "admin", Password: PASSWORD });
  assert.equal(await getComposer(page).inputValue(), "Half a thought");
});

test("signing in as another user in another tab discards the first account's state", async ({ openTab, server }) => {
  const page = await openTab({ as: "admin" });
  await getComposer(page).fill("Half a thought");
  await getLink(page, `My desk${MARKUP}`).click();
  const iframe = await page.locator("main iframe").elementHandle();
  const other = await page.context().newPage();
  await page.context().clearCookies();
  await other.goto(`${server.url}/login`);
  await page.evaluate(() => {
    const key = "bulkhead.module.test.desk";
    localStorage[key] = localStorage[key].replace("My desk", "The first account's desk");
  });
  await submitForm(other, { Username: "bob", Password: PASSWORD });
  await getLink(page, "Account: bob").waitFor();
  await getLink(page, `My desk${MARKUP}`).waitFor();
  await other.close();
  assert.equal(await iframe.evaluate((element) => element.isConnected), false);
  await getLink(page.getByLabel("Workspace"), "New chat").click();
  assert.equal(await getComposer(page).inputValue(), "");
});

test("signing out in another tab discards this tab's drafts", async ({ openTab, server }) => {
  const page = await openTab({ as: "admin" });
  await getComposer(page).fill("Private");
  const other = await page.context().newPage();
  await other.goto(`${server.url}/workspace/account`);
  await getButton(other, "Sign out").click();
  await waitForText(page, "Sign in to Bulkhead");
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(sessionStorage)), /Private/);
});
