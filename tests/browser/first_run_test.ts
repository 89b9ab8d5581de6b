import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { startModel } from "../support/model.ts";
import { createClient, PASSWORD, startBulkhead, waitUntil } from "../support/server.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  getComposer,
  getLink,
  restartServer,
  sendMessage,
  submitForm,
  waitForFocus,
  waitForText,
} from "../support/workspace.ts";

/** The shared server has the starter config, and so no model. */
const test = createBrowserSuite(async (resources) => ({ server: resources.use(await startBulkhead()) }));

const NEW_CHAT = "/workspace/chats/new";

async function openAccountPage(openTab, username) {
  const page = await openTab({ as: username });
  await getLink(page, `Account: ${username}`).click();
  return page;
}

/** Submits the token form. Returns the dialog that shows the token, and the token. */
async function createToken(page, name) {
  await submitForm(page, { "Token name": name });
  const dialog = page.getByRole("dialog", { name: "Your new token" });
  return { dialog, token: await dialog.locator("pre").first().innerText() };
}

test("the set-up link creates the first admin", async ({ openTab }) => {
  await using server = await startBulkhead({ users: false });
  const page = await openTab({ server, path: "/setup" });
  await waitForText(page, "There is no administrator yet.");
  await assertAccessibleInBothThemes(page);
  await page.goto(await waitUntil(() => server.stdout.join("\n").match(/http\S+\/setup#token=\S+/)?.[0]));
  await waitForText(page, "Create the first administrator.");
  await submitForm(page, { Username: "ada", Password: PASSWORD, "Confirm password": "another one" });
  await waitForText(page.getByRole("alert"), "The two passwords are not the same.");
  await assertAccessibleInBothThemes(page);
  await submitForm(page, { "Confirm password": PASSWORD });
  await waitForText(page, "No model is connected yet");
  assert.equal(page.url(), server.url + NEW_CHAT);
});

test("without a model, the chat shows how to add one and keeps an unsent message", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: NEW_CHAT });
  await waitForText(page, "provider: openai-compatible");
  await sendMessage(page, "Hello");
  await waitForText(page.getByRole("alert"), "No model is connected");
  assert.equal(await getComposer(page).inputValue(), "Hello");
  await assertAccessibleInBothThemes(page);
});

test("without a model, a tool's result is the answer and can be saved as a bookmark", async ({ openTab }) => {
  const page = await openTab({ as: "alice", path: NEW_CHAT });
  await sendMessage(page, "/tool");
  await page.getByRole("button", { name: /^search_bookmarks/ }).click();
  await getButton(page, "Run tool").click();
  await waitForText(page.getByRole("log"), '"total": 0');
  assert.equal(await page.locator("h1").innerText(), "search_bookmarks");
  await getButton(page, "Bookmarks").click();
  await page.getByRole("menuitem", { name: "Save last answer" }).click();
  await waitForText(page.getByRole("status"), /saved/i);
  await getLink(page, "My bookmarks").click();
  await waitForText(page.frameLocator("main iframe"), '{"items":[],"total":0}');
});

test("a new API token is shown in a dialog with its MCP settings", async ({ openTab, server }) => {
  const page = await openAccountPage(openTab, "alice");
  const { dialog, token } = await createToken(page, "Editor");
  await dialog.getByLabel("Client").selectOption("VS Code");
  assert.deepEqual(JSON.parse(await dialog.locator("pre").last().innerText()).servers.bulkhead, {
    type: "http",
    url: `${server.url}/mcp`,
    headers: { Authorization: `Bearer ${token}` },
  });
  await assertAccessibleInBothThemes(page);
  await getButton(dialog, "Done").click();
  await waitForFocus(page.getByLabel("Token name"));
});

test("a new API token has the selected expiry", async ({ openTab }) => {
  const page = await openAccountPage(openTab, "alice");
  await page.getByLabel("Expires").selectOption("90");
  await createToken(page, "Expiring");
  const tokens = await page.evaluate(async () => (await fetch("/api/auth/tokens")).json());
  const { created_at, expires_at } = tokens.find(({ name }) => name === "Expiring");
  assert.equal(Math.round((Date.parse(expires_at) - Date.parse(created_at)) / 86_400_000), 90);
});

test("an API token works until it is revoked", async ({ openTab, server }) => {
  const page = await openAccountPage(openTab, "alice");
  const { dialog, token } = await createToken(page, "Script");
  await getButton(dialog, "Done").click();
  const client = createClient(server.url, token);
  assert.equal((await client.get("/api/tools")).status, 200);
  await assertAccessibleInBothThemes(page);
  await getButton(page, "Revoke Script").click();
  await waitForText(page, "Revoke this token?");
  await assertAccessibleInBothThemes(page);
  await getButton(page.getByRole("dialog"), "Revoke").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await waitUntil(async () => (await client.get("/api/tools")).status === 401);
});

// No other test signs in as bob.
test("after a password change, only the new password signs in", async ({ openTab }) => {
  const page = await openAccountPage(openTab, "bob");
  const newPassword = "a new pass phrase";
  await submitForm(page, {
    "Current password": PASSWORD,
    "New password": newPassword,
    "Confirm password": newPassword,
  });
  await waitForText(page.getByRole("status"), "Your password was changed.");
  await getButton(page, "Sign out").click();
  await page.waitForURL("**/login");
  await submitForm(page, { Username: "bob", Password: PASSWORD });
  await waitForText(page.getByRole("alert"), "Wrong username or password.");
  await submitForm(page, { Password: newPassword });
  await getLink(page, "Account: bob").waitFor();
});

test("the selected language and theme persist across a reload", async ({ openTab }) => {
  const page = await openAccountPage(openTab, "alice");
  await page.getByLabel("Theme").selectOption("dark");
  await page.getByLabel("Language").selectOption("zh-CN");
  await getLink(page, "我的书签").waitFor();
  await page.reload();
  await getButton(page, "退出登录").waitFor();
  assert.equal(await page.locator("html[lang=zh-CN][data-theme=dark]").count(), 1);
});

test("a model that is added while a page is open answers the next message", async ({ openTab }) => {
  await using server = await startBulkhead({ config: {} });
  const page = await openTab({ server, as: "admin", path: NEW_CHAT });
  await waitForText(page, "No model is connected yet");
  await using model = startModel();
  model.script("Here now");
  await using _restarted = await restartServer(server, () => server.home.configure({ model: model.config }));
  await sendMessage(page, "Hello");
  await waitForText(page.getByRole("log"), "Here now");
});
