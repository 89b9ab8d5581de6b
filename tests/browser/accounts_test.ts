import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { startOidcProvider } from "../support/oidc.ts";
import { createClient, PASSWORD, startBulkhead, waitUntil } from "../support/server.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  getLink,
  PHONE,
  submitForm,
  waitForFocus,
  waitForText,
} from "../support/workspace.ts";

const USERS_PAGE = "/workspace/admin/users";

const test = createBrowserSuite(async (resources) => {
  const provider = resources.use(
    await startOidcProvider({ ada: { preferred_username: "ada", groups: ["staff"] } }),
  );
  const config = {
    auth: { oidc: provider.config, tokens: { max_days: 60 } },
    agents: { hr: { access: { roles: ["hr"] } } },
  };
  const server = resources.use(await startBulkhead({ config }));
  provider.serveClient(server.url);
  return { server };
});

async function openUserDialog(page, username, action) {
  await getButton(page, `Actions for ${username}`).click();
  await page.getByRole("menuitem", { name: action }).click();
  return page.getByRole("dialog");
}

async function submitDialog(dialog, label) {
  await getButton(dialog, label).click();
  await dialog.waitFor({ state: "detached" });
}

test("an invited user chooses a password with a link that works once", async ({ openTab, server }) => {
  const admin = await openTab({ as: "admin", path: USERS_PAGE, ...PHONE });
  await getButton(admin, "Invite a user").click();
  await admin.getByRole("checkbox", { name: "hr", exact: true }).check();
  await assertAccessibleInBothThemes(admin);
  await submitForm(admin.getByRole("dialog"), { Username: "carol", "Other roles": "sales, " });
  const url = await admin.getByRole("dialog", { name: "Link for carol" }).locator("pre").innerText();
  await getButton(admin, "Done").click();
  await waitForText(admin, "Has not used their link yet");
  await assertAccessibleInBothThemes(admin);

  const page = await openTab({ path: url.slice(server.url.length) });
  await waitForText(page, "For the account carol.");
  await submitForm(page, { "New password": PASSWORD, "Confirm password": PASSWORD });
  await getLink(page, "Account: carol").waitFor();
  assert.deepEqual((await page.evaluate(async () => (await fetch("/api/auth/me")).json())).roles, [
    "hr",
    "sales",
  ]);
  await page.goto(url);
  await waitForText(page.getByRole("alert"), "This link is wrong, used or expired.");
});

test("an admin changes a user's roles and revokes their token", async ({ openTab, server }) => {
  const page = await openTab({ as: "admin", path: USERS_PAGE });
  const dialog = await openUserDialog(page, "bob", "Edit roles");
  await dialog.getByRole("checkbox", { name: "hr", exact: true }).check();
  await submitDialog(dialog, "Save");
  assert.deepEqual((await server.as("bob").get("/api/agent")).body.agents, ["default", "hr"]);
  await openUserDialog(page, "bob", "API tokens");
  await getButton(page, "Revoke command line").click();
  await getButton(page.getByRole("dialog", { name: "Revoke this token?" }), "Revoke").click();
  await waitForText(page, "No API tokens.");
  assert.equal((await server.as("bob").get("/api/agent")).status, 401);
});

test("the page explains why the last admin cannot be removed", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: USERS_PAGE });
  const dialog = await openUserDialog(page, "admin", "Remove");
  await getButton(dialog, "Remove").click();
  await waitForText(dialog.getByRole("alert"), "This is the only admin who can sign in.");
});

test("after a cancelled single sign-on, the next attempt opens the requested page", async ({ openTab, server }) => {
  const page = await openTab({ path: "/workspace/account?from=mail#tokens", locale: "zh-CN" });
  const startSignIn = () => page.locator('a[href*="/oidc/login"]').click();
  await startSignIn();
  await getButton(page, "Cancel").click();
  await waitForText(page.getByRole("alert"), "登录已取消");
  await startSignIn();
  await submitForm(page, { Account: "ada" });
  await getButton(page, "退出登录").waitFor();
  assert.equal(page.url(), `${server.url}/workspace/account?from=mail#tokens`);
});

test("wrong and short passwords are explained in Chinese", async ({ openTab }) => {
  const page = await openTab({ path: "/workspace/account", locale: "zh-CN" });
  await waitForText(page, "忘记密码？");
  await submitForm(page, { 用户名: "alice", 密码: "not the password" });
  await waitForText(page.getByRole("alert"), "用户名或密码错误。");
  await submitForm(page, { 密码: PASSWORD });
  await submitForm(page, { 当前密码: PASSWORD, 新密码: "short", 确认密码: "short" });
  await waitForText(page.getByRole("alert"), "密码至少需要 8 个字符。");
  await submitForm(page, { 当前密码: "not the password", 新密码: PASSWORD, 确认密码: PASSWORD });
  await waitForText(page.getByRole("alert"), "当前密码错误。");
});

test("a form's error is scrolled into view and focused, each time", async ({ openTab }) => {
  const page = await openTab({ as: "alice", path: "/workspace/account", ...PHONE });
  for (let attempt = 0; attempt < 2; attempt++) {
    await submitForm(page, {
      "Current password": PASSWORD,
      "New password": PASSWORD,
      "Confirm password": "other",
    });
    await waitForFocus(page.getByRole("alert"));
    const { y, height } = await page.getByRole("alert").boundingBox();
    assert.ok(y >= 0 && y + height <= PHONE.viewport.height, `the error is at ${y}`);
  }
});

test("the token form offers only the expiries that auth.tokens allows", async ({ openTab }) => {
  const page = await openTab({ as: "alice", path: "/workspace/account" });
  const options = page.getByLabel("Expires").locator("option");
  await waitUntil(async () => await options.count() === 2);
  assert.deepEqual(await options.allInnerTexts(), ["In 30 days", "In 60 days"]);
});

test("revoking a token that is already revoked removes its row", async ({ openTab, server }) => {
  const page = await openTab({ as: "alice", path: "/workspace/account" });
  await getButton(page, "Revoke command line").click();
  const alice = createClient(server.url, server.tokens.alice);
  await alice.call("DELETE", `/api/auth/tokens/${(await alice.get("/api/auth/tokens")).body[0].id}`);
  await submitDialog(page.getByRole("dialog"), "Revoke");
  assert.equal(await getButton(page, "Revoke command line").count(), 0);
});

test("an unknown path and a used set-up link get a page that explains", async ({ openTab, server }) => {
  const page = await openTab({ path: "/foo" });
  await waitForText(page, "There is nothing at this address.");
  await page.goto(`${server.url}/login/`);
  await waitForText(page, "Sign in to Bulkhead");
  await page.goto(`${server.url}/setup#token=bh_setup_used`);
  await waitForText(page.getByRole("alert"), "This set-up link no longer works");
});
